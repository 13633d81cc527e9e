"""The search itself, on made-up lines of releases."""

import math

from hypothesis import given, settings
from hypothesis import strategies as st

from repro.followup.bisection import MAX_SILENT, bounds, next_release
from repro.followup.chance import MISS_ALLOWED, Rate
from repro.followup.timeline import fixed_in
from repro.verdict import Release, Standing, Timeline


def search(truth):
    line, known = [str(at) for at in range(len(truth))], {}
    while release := next_release(line, known):
        known[release] = truth[int(release)]
    return bounds(line, known), len(known)


def test_every_boundary_is_found_in_logarithmically_many_tries():
    for count in range(1, 40):
        for faulty in range(count + 1):
            found, tries = search([Standing.BAD] * faulty + [Standing.GOOD] * (count - faulty))
            assert found == (faulty - 1, faulty)
            assert tries <= math.log2(count) + 1


SILENT = [Standing.SKIPPED, Standing.OTHER]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([Standing.BAD, Standing.HIDDEN, *SILENT]), max_size=12),
    st.lists(st.sampled_from([Standing.GOOD, *SILENT]), max_size=12),
)
def test_only_a_release_that_was_seen_to_be_right_counts_as_good(before, after):
    truth = before + after
    (bad, good), _ = search(truth)
    assert good == len(truth) or truth[good] is Standing.GOOD
    assert bad == -1 or truth[bad] in (Standing.BAD, Standing.HIDDEN)
    assert good == len(truth) or set(truth[bad + 1 : good]) <= set(SILENT)


def test_a_long_stretch_that_cannot_run_the_script_is_not_installed_whole():
    assert search([Standing.SKIPPED] * 6)[1] == MAX_SILENT


def test_a_rarer_fault_needs_more_clean_runs():
    often, seldom = Rate(hits=7, runs=8), Rate(hits=5, runs=40)
    assert 2 <= often.runs_needed < seldom.runs_needed
    assert seldom.miss(seldom.runs_needed) <= MISS_ALLOWED < seldom.miss(seldom.runs_needed - 1)


def test_a_fix_is_named_only_when_nothing_before_it_is_left_to_try():
    def timeline(*tried, confidence=None):
        return Timeline(
            releases=[Release(version=version, standing=standing) for version, standing in tried],
            installable=("1", "2", "3"),
            first_bad="1",
            last_bad="1",
            good_after="3",
            confidence=confidence,
        )

    everything = (("1", "bad"), ("2", "skipped"), ("3", "good"))
    assert fixed_in(timeline(*everything)) == "3"
    assert fixed_in(timeline(("1", "bad"), ("3", "good"))) is None
    assert fixed_in(timeline(*everything, confidence=0.5)) is None
