import pytest

from repro.render import releases
from repro.render.markdown import render_comment
from tests.render.verdicts import full_verdict, timeline

GITHUB_LIMIT = 65536


def said(standings, fixed_in=None, **fields):
    return releases.summary(full_verdict("", timeline=timeline(standings, **fields), fixed_in=fixed_in))


def test_a_bisection_names_both_ends_merges_equal_rows_and_links_the_commits():
    comment = render_comment(full_verdict(""))
    assert comment.splitlines()[0].endswith("; fixed in 1.5.0")
    assert "Fixed in 1.5.0. It is gone in 1.9.1, the newest release. It began in 1.4.0." in comment
    assert "| 1.4.0, 1.4.1 | bad | shows |\n| 1.5.0, 1.9.1 | good | right |" in comment
    assert "/apache/mxnet/compare/1.3.0...1.4.0)" in comment and "/apache/mxnet/compare/1.4.1...1.5.0)" in comment
    assert "`repro run report.md --bisect --minimize`" in comment


@pytest.mark.parametrize(
    ("standing", "words"),
    [("bad", "still there in"), ("hidden", "only hidden in"), ("other", "another result in"), ("skipped", "tested in")],
)
def test_the_newest_release_is_named_with_what_it_did(standing, words):
    assert f"{words} 1.9.1" in said({"1.4.0": "bad", "1.9.1": standing})


def test_a_bisection_that_was_cut_short_gives_a_range_and_says_so():
    sentence = said({"1.4.0": "bad", "1.9.1": "good"}, bisected=True, partial=True, good_after="1.9.1")
    assert sentence.startswith("Fixed after 1.4.0, in 1.9.1 at the latest.")
    assert sentence.endswith("Partial: the time budget ran out.")


def test_a_confidence_is_never_rounded_up_to_certainty():
    assert "99%" in said({"1.4.0": "bad", "1.9.1": "good"}, good_after="1.9.1", confidence=0.9999)


def test_only_plain_version_numbers_reach_a_link():
    ends = {"good_before": "1.3.0", "good_after": "1.5.0)[x](http://x.example"}
    links = releases.compare_links(full_verdict("", framework="torch", timeline=timeline({}, bisected=True, **ends)))
    assert [link.url for link in links] == ["https://github.com/pytorch/pytorch/compare/v1.3.0...v1.4.0"]


def test_long_scripts_still_fit_in_a_comment():
    long = "x = 1\n" * GITHUB_LIMIT
    test = {"source": long, "tolerance": "", "fails_on": "a", "passes_on": None}
    assert len(render_comment(full_verdict("", script=long, minimal_script=long, regression_test=test))) < GITHUB_LIMIT
