import time

import pytest

from bot import redelivery
from bot.client import Client
from bot.errors import RetryableError
from bot.settings import GitHubSettings
from tests.support.app_hooks import HookedGitHub


@pytest.fixture
def github():
    with HookedGitHub() as server:
        yield server


@pytest.fixture
def look(github, tmp_path):
    """Gives the deliveries that one look asked for, and where the next would start."""
    values = {name.lower(): value for name, value in github.app_settings(tmp_path).items()}
    client = Client(GitHubSettings(**values, repro_github_write_gap_seconds=0))

    def once(since=0):
        github.log.clear()
        settled = redelivery.redeliver_missed(client, since, lambda guid: guid == "stored", lambda: None)
        guids = {f"/app/hook/deliveries/{attempt.id}/attempts": attempt.guid for attempt in github.attempts}
        return [guids[each.path] for each in github.requests("POST", "/attempts$")], settled

    return once


def test_only_what_never_arrived_is_asked_for_oldest_first(github, look):
    github.record("too old", 503, seconds_ago=redelivery.REACH_SECONDS + 60)
    for guid, status in [("no answer", 0), ("outage", 503), ("full", 429), ("stored", 0), ("later", 502), ("bad", 400)]:
        github.record(guid, status, seconds_ago=5000)
    github.record("of no use", 503, "installation", seconds_ago=5000)
    for number in range(250):
        github.record(f"fine {number}", 204)
    github.record("later", 202)
    assert look()[0] == ["no answer", "outage", "full"]


def test_the_wait_doubles_while_redeliveries_fail(github, look):
    for guid, repeats in (("once", 1), ("twice", 2)):
        for _ in range(1 + repeats):
            github.record(guid, 503, seconds_ago=redelivery.FIRST_WAIT_SECONDS * 1.5)
    assert look()[0] == ["once"]


def test_the_next_look_starts_at_the_oldest_delivery_still_missing(github, look):
    github.record("missed", 503, seconds_ago=5000)
    asked, since = look()
    assert asked == look(since)[0] == ["missed"]
    github.record("missed", 202)
    assert look(since)[1] == pytest.approx(time.time() - redelivery.OVERLAP_SECONDS, abs=60)


def test_one_refusal_does_not_stop_the_rest_but_an_outage_does(github, look):
    github.record("a", 503)
    github.record("b", 503)
    github.fail("POST", "/attempts$", 422)
    assert look()[0] == ["a", "b"]
    github.fail("POST", "/attempts$", 502)
    with pytest.raises(RetryableError):
        look()
