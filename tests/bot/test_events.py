import json

import pytest

from bot.events import MalformedDeliveryError, read_trigger
from bot.marker import Marker
from tests.support.deliveries import make_trigger
from tests.support.github import INSTALLATION_ID


@pytest.fixture
def event(github):
    issue = github.open_issue()
    return github.comment_event(issue, github.comment(issue, "/repro"))


def read(event, name="issue_comment"):
    return read_trigger(name, json.dumps(event).encode())


def test_a_command_becomes_a_trigger(github):
    trigger = make_trigger(github, github.open_issue("Title", None), "Please\n/repro repeat=3")
    assert (trigger.issue.title, trigger.issue.body, trigger.issue.author) == ("Title", "", "reporter")
    assert (trigger.sender, trigger.command.arguments) == ("maintainer", "repeat=3")
    assert (trigger.subject, trigger.installation_id) == ("acme/tensors#1", INSTALLATION_ID)


def test_triggers_sort_as_they_were_made(event):
    def order(time, comment_id):
        event["comment"] |= {"created_at": f"2026-01-01T{time}Z", "id": comment_id}
        return read(event).order

    assert order("10:00:00", 99) < order("10:00:00", 100) < order("10:00:01", 5)


def test_bots_and_the_bots_own_comments_are_ignored(github):
    issue = github.open_issue()
    assert make_trigger(github, issue, author="helper[bot]") is None
    assert make_trigger(github, issue, f"{Marker('1.2')}\n/repro") is None


def test_other_events_and_actions_are_ignored(event):
    assert read(event, "star") is None
    assert read(event | {"action": "deleted"}) is None
    assert read(event | {"action": ["created"]}) is None


def test_deleted_accounts_are_tolerated(event):
    event["issue"]["user"] = None
    assert read(event).issue.author is None
    event["comment"]["user"] = None
    assert read(event) is None


@pytest.mark.parametrize("body", [b"", b"{", b"\xff\xfe\xfd", b"[]", b"null", b"[" * 100_000], ids=range(6))
def test_a_body_that_is_no_json_object_is_malformed(body):
    with pytest.raises(MalformedDeliveryError):
        read_trigger("issue_comment", body)


def test_a_faulty_field_is_named(event):
    del event["comment"]["id"]
    with pytest.raises(MalformedDeliveryError, match=r"comment\.id"):
        read(event)
