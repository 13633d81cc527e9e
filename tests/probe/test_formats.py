import numpy as np
import pytest

from repro.probe.formats import round_to
from tests.support.oracle import LAYOUTS, hard_values, round_all, round_one


@pytest.mark.parametrize("name", LAYOUTS)
def test_rounding_equals_the_oracle_on_hard_values_and_random_bits(name):
    random_bits = np.random.RandomState(0).randint(0, 2**32, 20000, dtype=np.uint32).view(np.float32)
    values = np.concatenate([hard_values(name), random_bits])
    with np.errstate(invalid="ignore"):
        got, wanted = round_to(values, name), round_all(values, name)
    np.testing.assert_array_equal(got, wanted)
    finite = ~np.isnan(wanted)
    assert (np.signbit(got[finite]) == np.signbit(wanted[finite])).all()


def test_a_nan_with_only_low_bits_set_does_not_become_inf():
    assert np.isnan(round_to(np.array([0x7F800001, 0xFFFFFFFF], np.uint32).view(np.float32), "tf32")).all()


def test_the_oracle_gives_known_answers():
    assert round_one(1 + 3 / 4096, "tf32") == 1 + 1 / 1024
    assert round_one(1 + 1 / 2048, "tf32") == 1
    assert round_one(1 + 1 / 512, "bfloat16") == 1
    assert round_one(65519, "float16") == 65504
    assert round_one(65520, "float16") == np.inf
