"""Whole verdicts on real MXNet: the rules that keep the bot from being confidently wrong."""

import re
from pathlib import Path

import pytest

from repro.causes.gpu_probe import probed_formats
from repro.causes.registry import CAUSES
from repro.engine import triage_report
from repro.intake.parse import parse_report, parse_script
from repro.options import Options
from repro.render.markdown import render_comment
from repro.verdict import CauseId, Verdict

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / "examples/tf32-convolution.md").read_text()
UNNAMED_CARD = re.sub(r"(NVIDIA )?A100\S*|V100", "GPU", EXAMPLE)


@pytest.fixture
def triage(runner):
    return lambda text, **options: triage_report(parse_report(text), Options(**options), runner=runner)


def causes(verdict):
    return [(cause.id, cause.confidence, cause.operator) for cause in verdict.causes]


def test_the_example_is_tf32_and_says_that_no_gpu_ran(triage):
    verdict = triage(EXAMPLE)
    assert (verdict.outcome, causes(verdict)) == ("emulated", [("tf32", "likely", "Convolution")])
    assert "No GPU ran" in render_comment(verdict)
    assert Verdict.model_validate_json(verdict.model_dump_json()) == verdict


def test_rewording_renaming_and_a_wrong_guess_change_nothing(triage):
    code = (
        EXAMPLE[EXAMPLE.index("```") :].replace("on_cpu", "a").replace("on_gpu", "b").replace("largest difference", "x")
    )
    text = f"# 结果不一致\n\nThe numbers are wrong. I think it's an overflow, or uninitialised memory.\n\n{code}"
    assert causes(triage(text)) == [("tf32", "likely", "Convolution")]


def test_tf32_is_never_blamed_on_a_card_without_it(triage):
    verdict = triage(re.sub(r"(NVIDIA )?A100\S*", "GTX 1080 Ti", EXAMPLE) + "\nI think it's TF32.")
    assert (verdict.outcome, verdict.causes) == ("needs-gpu", ())


def test_an_unnamed_card_leaves_two_suspects_and_a_probe(triage):
    verdict = triage(UNNAMED_CARD)
    assert [cause[:2] for cause in causes(verdict)] == [("tf32", "suspected"), ("gemm-mode", "suspected")]
    assert "repro-probe" in verdict.gpu_probe


@pytest.mark.parametrize(("last", "cause"), [("131072.0", "tf32"), ("inf", "gemm-mode")])
def test_the_probes_pasted_output_settles_it(runner, last, cause):
    pasted = f"```\nrepro-probe Convolution 1.0009765625 1.001953125 {last}\n```"
    verdict = triage_report(parse_report(UNNAMED_CARD, follow_ups=[pasted]), runner=runner)
    assert causes(verdict) == [(cause, "likely", "Convolution")]


def test_only_the_probes_line_for_the_blamed_operator_counts(runner):
    first = {"FullyConnected": 1 + 1 / 1024, "Convolution": 1 + 3 / 4096}
    lines = "\n".join(f"repro-probe {name} {value} 1.001953125 131072.0" for name, value in first.items())
    verdict = triage_report(parse_report(UNNAMED_CARD, follow_ups=[f"```\n{lines}\n```"]), runner=runner)
    assert {confidence for _, confidence, _ in causes(verdict)} == {"suspected"}


@pytest.mark.parametrize("name", [None, "tf32", "float16", "bfloat16"])
def test_the_probe_tells_each_format(probe, name):
    from repro.frameworks.mxnet import GPU_PROBE

    run = probe(GPU_PROBE, name and {"gemm": {"data": "float32", "inputs": name}})
    found = probed_formats("".join(output.text for output in run.outputs))
    assert found == dict.fromkeys(["FullyConnected", "Convolution"], name or "float32")


def test_a_mistaken_reference_gets_no_cause(triage):
    script = (
        "import mxnet as mx, numpy as np\nx = np.arange(6, dtype='float32').reshape(2, 3)\n"
        "np.testing.assert_allclose(mx.nd.softmax(mx.nd.array(x)).asnumpy(), np.exp(x) / np.exp(x).sum(0))"
    )
    verdict = triage(f"# softmax gives the wrong result\n```python\n{script}\n```\nmxnet 1.9.1")
    assert (verdict.outcome, verdict.causes) == ("reproduced", ())
    assert "none is out of bounds" in verdict.findings[-1]


def test_rounding_gives_distances_and_a_tolerance_that_passes(triage, probe):
    script = (
        "import mxnet as mx, numpy as np\nx = np.random.RandomState(0).rand(8, 4096).astype('float32')\n"
        "np.testing.assert_allclose(mx.nd.dot(mx.nd.array(x), mx.nd.array(x.T)).asnumpy(), "
        "x.astype('float64') @ x.T, rtol=0, atol=1e-9)"
    )
    cause = triage(f"# dot gives the wrong result\n```python\n{script}\n```\nmxnet 1.9.1").causes[0]
    assert (cause.id, cause.confidence, cause.operator, cause.line) == ("rounding", "confirmed", "dot", 3)
    assert any("from float64" in sentence for sentence in cause.evidence)
    assert probe(script.replace("atol=1e-9", re.search(r"atol=[\de.-]+", cause.workaround)[0])).raised is None


def test_absence_is_stated_as_a_bound(triage):
    script = (
        "import mxnet as mx\nwrong = sum(mx.nd.ones(2).sum().asscalar() != 2 for _ in range(50))\n"
        "print('wrong:', wrong, 'of 50')"
    )
    verdict = triage(f"# A sum is sometimes wrong, it changes from run to run\n```python\n{script}\n```\nmxnet 1.9.1")
    assert verdict.outcome == "not-reproduced"
    assert re.match(r"0 in 600 tries over 12 processes.* under 0.5%", verdict.findings[0])


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("while True: pass", "ran out of time"),
        ("import ctypes; ctypes.string_at(0)", "crashed"),
        ("held = [np.ones(2**24) for _ in range(64)]", "ran out of memory"),
    ],
)
def test_a_script_that_hits_a_limit_is_a_labelled_cell_and_an_error(runner, script, words):
    options = Options(seconds=2 if "while" in script else 60, memory_mb=400)
    verdict = triage_report(parse_script(f"import numpy as np\n{script}"), options, runner=runner)
    assert (verdict.outcome, verdict.matrix[0].state) == ("error", "failed")
    assert words in verdict.matrix[0].result


def test_a_spent_budget_reports_what_was_learned_and_skipped(runner):
    from repro.environments.provide import environment_for
    from repro.experiment.evidence import Evidence
    from repro.experiment.lab import Lab
    from repro.frameworks.mxnet import MXNet
    from repro.planner import investigate

    class ThreeRuns(Lab):
        seconds_left = property(lambda self: 60 if len(self.runs) < 3 else 0)

    report = parse_script("import mxnet as mx\nassert mx.nd.exp(mx.nd.array([100])).asscalar() < 1e44")
    environment = environment_for(report)
    lab = ThreeRuns(report, MXNet(), Options(), runner, lambda _: environment)
    verdict, _ = investigate(lab, lambda: Evidence(report, MXNet(), environment, Options(), lab.runs), lambda _: None)
    assert (verdict.outcome, verdict.matrix[0].showed) == ("reproduced", 2)
    assert verdict.skipped and all(cause.confidence == "suspected" for cause in verdict.causes)
    assert "The time budget ran out before" in render_comment(verdict)


@pytest.mark.parametrize("cause", CauseId)
def test_each_cause_has_two_sentences_and_a_page(cause):
    assert len(re.findall(r"\.(?: |$)", CAUSES[cause].EXPLANATION)) == 2
    assert f"## `{cause}`" in (ROOT / "docs/causes.md").read_text()


@pytest.mark.parametrize(
    ("script", "pasted", "cause"),
    [
        ("x = mx.nd.empty((40, 50))\nx += 1\nprint(x.max().asscalar())", "19571.25", "uninitialized-memory"),
        ("x = mx.nd.array([200], dtype='uint8')\nprint((x + x).asscalar())", "144", "overflow"),
        ("for t in (2.0, 10.0, 100.0):\n    print(t, mx.nd.exp(mx.nd.array([t])).log().asscalar())", "", "overflow"),
        (
            "x = mx.nd.array(np.full((400000, 2), 0.1)).asnumpy()\nassert abs(x.mean(axis=0) - 0.1).max() < 1e-6",
            "",
            "rounding",
        ),
        (
            "drawn = []\nfor _ in range(2):\n    np.random.seed(1)\n"
            "    drawn.append(mx.nd.random.normal().asscalar())\n"
            "assert drawn[0] == drawn[1]",
            "",
            "unseeded-rng",
        ),
        (
            "class First(mx.gluon.HybridBlock):\n    def hybrid_forward(self, F, x):\n        return x[0].sum()\n"
            "net, x = First(), mx.nd.ones((4, 2))\nbefore = net(x).asscalar()\nnet.hybridize()\n"
            "print('before', before, 'after', net(x).asscalar())",
            "before 2.0 after 8.0",
            "graph-optimization",
        ),
        (
            "x = mx.nd.ones(3)\nx.attach_grad('add')\nfor _ in range(2):\n    with mx.autograd.record():\n"
            "        y = mx.nd.cumsum(x, axis=0)\n    y.backward()\nassert x.grad[0].asscalar() == 6",
            "",
            "kernel-bug",
        ),
        (
            "t = mx.nd.arange(900, 901, 0.001)\nassert abs((t[1:] - t[:-1]).asnumpy() - 0.001).max() < 1e-9",
            "",
            "rounding",
        ),
        (
            "x = mx.nd.ones(2)\na, b = (mx.nd.sample_normal(x, x).asnumpy() for _ in range(2))\nassert (a == b).all()",
            "",
            "unseeded-rng",
        ),
    ],
    ids=[
        "garbage of another size",
        "no expected value",
        "rows of a loop",
        "a sum in numpy",
        "one seed",
        "tracing",
        "a copy hides it",
        "made narrow",
        "a layer that samples",
    ],
)
def test_a_cause_is_found_where_the_paste_says_little(triage, script, pasted, cause):
    code = f"```python\nimport mxnet as mx, numpy as np\n{script}\n```\n"
    verdict = triage(f"# The result is wrong\n{code}" + (f"```\n{pasted}\n```\n" if pasted else "") + "mxnet 1.9.1")
    assert [(each.id, each.confidence != "suspected") for each in verdict.causes] == [(cause, True)]
