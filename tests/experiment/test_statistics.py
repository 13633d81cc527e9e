import pytest

from repro.experiment.statistics import fisher_p, rate_bound


@pytest.mark.parametrize(
    ("table", "p"), [((5, 5, 0, 5), 1 / 252), ((3, 4, 1, 4), 17 / 70), ((0, 9, 0, 9), 1), ((2, 10, 5, 10), 1)]
)
def test_fisher_gives_known_values(table, p):
    assert fisher_p(*table) == pytest.approx(p)


def test_absurd_counts_are_answered():
    assert fisher_p(10**11, 10**12, 0, 10**12) < 1e-50


def test_three_hundred_clean_tries_put_the_rate_under_one_percent():
    assert 0.0099 < rate_bound(300) < 0.01
