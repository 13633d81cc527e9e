"""A path that only rounds luckily is not taken for the right one."""

import numpy as np
import pytest

from repro.probe.adapters.either_way import Coin
from repro.probe.formats import round_to
from tests.support.verdicts import top

# Eagerly the two products round alike and cancel. This backend rounds only one, as a fused multiply-add does.
FUSED = """torch.manual_seed(0)
x, y = torch.rand(50) + 1, torch.rand(50) + 1
def backend(graph, inputs): return lambda x, y: (({compiled}).float(),)
f = lambda x, y: (x * y - y * x) * 1e6 + x
got = torch.compile(f, backend=backend)(x, y)
print({shown})"""
FMA = "(x.double() * y - y * x) * 1e6 + x"
GAP = '"diff", (got - f(x, y)).abs().max().item()'


class Silent:
    options = {}

    def acted(self, *_):
        pass


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_toss_gives_the_other_neighbour_of_about_half_the_values(dtype):
    exact = np.concatenate([np.random.default_rng(0).normal(size=2000), [2 - 1e-9, -2 - 1e-9] * 50])
    got = round_to(exact, dtype)
    tossed = Coin(Silent()).tossed("add", got, exact, dtype)
    moved = tossed != got
    assert 0.4 < moved.mean() < 0.6
    assert (round_to(tossed, dtype) == tossed).all()
    assert ((tossed - exact) * (got - exact) < 0)[moved].all()
    halfway = round_to((tossed + got) / 2, dtype)
    assert ((halfway == got) | (halfway == tossed)).all()


def test_exact_values_and_those_out_of_range_stay():
    got, exact = np.array([1.5, 0, np.inf, np.nan, 65504, 3] * 20), np.array([1.5, 1e-30, 1e9, 1, 65510, 40] * 20)
    assert Coin(Silent()).tossed("add", got, exact, "float16") is None


def test_a_fused_product_is_not_confidently_a_fault_of_the_graph(report):
    verdict = report("The compiled one is wrong.", FUSED.format(compiled=FMA, shown=GAP))
    assert [(cause.id, cause.confidence) for cause in verdict.causes] == [
        ("rounding", "suspected"),
        ("graph-optimization", "suspected"),
    ]
    assert "by chance" in verdict.causes[0].evidence[0]
    assert "If it is `graph-optimization`" in verdict.next_step


@pytest.mark.parametrize("shown", [GAP, "torch.equal(got, f(x, y))"])
def test_a_fault_far_beyond_what_chance_gives_stands(report, shown):
    script = FUSED.format(compiled="y", shown=shown).replace("1e6", "3")
    assert top(report("The compiled one is wrong.", script))[0] == "graph-optimization"


def test_a_path_that_errs_nearly_as_much_is_no_cure(report):
    script = """torch.manual_seed(3)
x, w = (torch.rand(1, 8, 20, 50) * 13).half(), (torch.rand(8, 2, 12, 80) - 2).half()
exact = F.conv_transpose2d(x.float(), w.float(), padding=12)
print("largest gap", (F.conv_transpose2d(x, w, padding=12) - exact).abs().max().item())"""
    verdict = report("The gap is too large.", script)
    assert verdict.outcome == "reproduced"
    assert top(verdict) not in (("layout", "confirmed"), ("backend", "confirmed"))
