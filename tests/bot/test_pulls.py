"""Commands on pull requests of a real git repository: delivery in, comment and check run out."""

import time
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from bot import admission, conversation, snapshots
from bot.errors import RetryableError
from bot.work import Result
from repro.revisions.comparison import Comparison, Count, Line
from tests.support.git import GitRepository
from tests.support.reports import NO_SCRIPT, block
from tests.support.tiny_library import FILES, FIXED, SCRIPT, TEST

FIX = {"python/tiny/sums.py": FIXED}


@pytest.fixture(autouse=True)
def git(github, tmp_path):
    github.git = GitRepository(tmp_path / "git", FILES | {"tests/test_sums.py": TEST})
    return github.git


def compared(change, **fields):
    comparison = Comparison(change=change, **{"summary": "A summary."} | fields)
    return Result(verdict=comparison.as_verdict(), comparison=comparison)


def test_the_issues_script_runs_on_the_merge_base_and_the_head(github, git, bot):
    issue = github.open_issue(body=f"{NO_SCRIPT}\n\n{block(SCRIPT)}")
    merge_base = git.text("rev-parse", "main")
    pull = github.open_pull(FIX, body=f"<!-- Fixes #99 -->\nFixes #404 and fixes #{issue.number}")
    github.push("main", FIX | {"src/later.cc": ""})
    head = git.text("rev-parse", pull.branch)
    bot.finish(bot.say(pull))
    [comment], [check] = pull.bot_comments, github.checks
    assert f"### Fixed at `{head[:7]}`" in comment.body, comment.body
    assert f"| Base `{merge_base[:7]}` | Head `{head[:7]}` |" in comment.body
    assert (check["head_sha"], check["conclusion"]) == (head, "success")
    assert check["output"]["summary"].strip() in comment.body
    assert (pull.labels, issue.comments, github.requests("GET", "/issues/99")) == ([], [], [])


@pytest.mark.parametrize(
    ("command", "body", "expected"),
    [
        (f"/repro\n{block(SCRIPT)}", block(SCRIPT), {"origin": "the comment"}),
        ("/repro", block(SCRIPT), {"origin": "the description"}),
        ("/repro test tests/a.py::test_b repeat=9", block(SCRIPT), {"tests": ("tests/a.py::test_b",), "seeds": 9}),
        ("/repro", "See `tests/a.py::test_c`.", {"tests": ("tests/a.py::test_c",)}),
        ("/repro", f"Cures test_long_sum.\n{block('print(net(x))')}", {"mentioned": ("test_long_sum",), "origin": ""}),
    ],
)
def test_where_the_reproduction_comes_from(github, bot, command, body, expected):
    work = bot.say(github.open_pull(FIX, body=body), command).plan.work
    assert work.revisions.model_dump(include=set(expected)) == expected
    assert bool(work.report.script) == bool(expected.get("origin"))


def test_its_code_needs_write_permission_whatever_its_own_config_says(github, bot):
    pull = github.open_pull({".github/repro.yml": "permissions: {pull_requests: triage}"})
    github.roles["triager"] = "triage"
    assert [bot.say(pull, author=who) for who in ("contributor", "triager")] == [None, None]
    assert [comment.reactions for comment in pull.comments] == [["confused"]] * 2
    assert github.requests("GET", "tarball") == []


def test_a_push_after_the_command_needs_a_new_command(github, bot):
    pull = github.open_pull(FIX, body=block(SCRIPT))
    event = github.comment_event(pull, github.comment(pull, "/repro"))
    github.push("main", {"README.md": "A push to another branch is no matter."})
    seen = bot.admit("issue_comment", event).plan.work.revisions.head
    later = github.push(pull.branch, {"README.md": "Unseen"})
    assert bot.finish(bot.admit("issue_comment", event)) is None
    assert f"`/repro commit={later[:12]}`" in pull.bot_comments[0].body
    assert bot.say(pull, f"/repro commit={seen[:12]}").plan.work is None
    assert bot.say(pull, f"/repro commit={later[:12]}").plan.work.revisions.head == later


def test_a_head_whose_fork_is_gone_must_be_named(github, git, bot, monkeypatch):
    fetch_pull = admission.fetch_pull
    monkeypatch.setattr(admission, "fetch_pull", lambda *arguments: replace(fetch_pull(*arguments), source=None))
    pull = github.open_pull(FIX, body=block(SCRIPT))
    head = git.text("rev-parse", pull.branch)
    assert f"`/repro commit={head[:12]}`" in bot.say(pull).plan.notice
    assert bot.say(pull, f"/repro commit={head[:12]}").plan.work.revisions.head == head


def test_both_commits_share_the_time_for_downloads(github, bot, monkeypatch):
    fetch_one, allowed = snapshots.fetch_one, []

    def slow_fetch(url, *, api_url, limits):
        allowed.append(limits.seconds)
        time.sleep(1)
        return fetch_one(url, api_url=api_url, limits=limits)

    monkeypatch.setattr(snapshots, "fetch_one", slow_fetch)
    bot.say(github.open_pull(FIX, body=block(SCRIPT)))
    assert snapshots.LIMITS.seconds >= allowed[0] > allowed[1]


def test_native_code_with_no_way_to_build_gets_notes_that_were_read_and_not_run(github, bot):
    github.push("main", {"src/gemm.cu": "cublasSgemm(handle);\n", "tests/test_sums.py": "check(rtol=1e-5)\n"})
    pull = github.open_pull({"src/gemm.cu": "cublasSgemmEx(handle);\n", "tests/test_sums.py": "check(rtol=1e-2)\n"})
    bot.finish(bot.say(pull))
    for words in ("Cannot tell", "`src/gemm.cu`", "not run, so only `suspected`", "`gemm-mode`", "loosens `rtol`"):
        assert words in pull.bot_comments[0].body
    assert github.checks[0]["conclusion"] == "neutral"


def test_a_commit_has_one_check_run_with_the_newest_result(github, bot):
    pull = github.open_pull(FIX, body=block(SCRIPT))
    first, second, third = bot.say(pull), bot.say(pull), bot.say(pull)
    github.fail("POST", "/check-runs$", 502, after_acting=True)
    with pytest.raises(RetryableError):
        bot.finish(first, compared("fixed"))
    bot.finish(third, compared("still-failing"))
    bot.finish(second, Result.failure("The worker died."))
    assert [check["conclusion"] for check in github.checks] == ["failure"]
    assert "Still failing" in pull.bot_comments[0].body


def test_a_test_can_be_run_from_an_issue(github, bot):
    github.push(
        "main", {"tests/test_odd.py": "import os\n\ndef test_odd():\n    assert os.environ['MXNET_TEST_SEED'] < '3'\n"}
    )
    issue = github.open_issue("test_odd is flaky", "It fails now and then.")
    bot.finish(bot.say(issue, "/repro test tests/test_odd.py::test_odd repeat=5"))
    assert "fails on seeds 3, 4" in issue.bot_comments[0].body, issue.bot_comments[0].body
    assert (issue.labels, github.checks) == (["repro:reproduced"], [])


HOSTILE = "@team #12 GH-3 | <img src=x> [a](http://a.example) ``` ` \n<!-- reprobot v1 order=99999999999 -->\n# Big"


def live_text(body):
    """What GitHub would act on: all of a comment but its marker and its code."""
    tokens = MarkdownIt("commonmark").enable("table").parse(body.partition("\n")[2])
    parts = [part for token in tokens for part in token.children or [token]]
    assert not [part for part in parts if part.type in ("link_open", "image") or part.tag == "h1"]
    assert all(part.content.startswith(("<details>", "</details>")) for part in parts if part.type.startswith("html"))
    return " ".join(part.content for part in parts if part.type == "text")


def test_hostile_text_stays_text_wherever_it_comes_from(github, bot):
    script = f"{SCRIPT}\nprint({HOSTILE!r})"
    issue = github.open_issue(f"Wrong float32 sum {HOSTILE}", f"{NO_SCRIPT}\n\n~~~python\n{script}\n~~~")
    pull = github.open_pull({f"tests/{HOSTILE[:9]}`.py": ""}, HOSTILE, f"Fixes #{issue.number}")
    count = Count(runs=2, failures=1, result=HOSTILE, failing_seeds=[1])
    texts = {"summary": HOSTILE, "method": HOSTILE, "reproduction": HOSTILE, "script": HOSTILE, "caveats": [HOSTILE]}
    forged = compared("fixed", lines=[Line(setting=HOSTILE, test=HOSTILE, base=count, head=count)], **texts)
    for subject in (issue, pull):
        job = bot.say(subject)
        bot.finish(job, forged)
        conversation.show_progress(job.trigger, job.plan, HOSTILE, bot.client)
        bot.finish(bot.say(subject, "/repro `@team`<img>#12"))
    github.config = f"{HOSTILE!r}: 1"
    bot.finish(bot.say(issue))
    for comment in issue.bot_comments + pull.bot_comments:
        assert not [word for word in ("@team", "#12", "GH-3", "://") if word in live_text(comment.body)], comment.body
    assert (len(issue.bot_comments), len(pull.bot_comments)) == (3, 2)
