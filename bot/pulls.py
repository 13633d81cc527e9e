"""A pull request: which head was meant, what it changes, and what reproduces its problem."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from github import GithubException

from bot.arguments import TEST_ID, Arguments
from bot.client import Repository, raise_if_retryable
from bot.config import Config
from bot.events import read_issue
from bot.reports import Telling, follow_ups, gather
from bot.snapshots import SnapshotError
from bot.work import Work
from repro.intake.parse import parse_script
from repro.intake.report import Report
from repro.reading import Reading, read_diff
from repro.reading.diffs import diff_signs
from repro.revisions.request import short

MAX_LISTED_FILES = 300  # GitHub lists no more for a comparison
MAX_LINKED_ISSUES = 3
MAX_MENTIONED = 20
MAX_DIFF_NOTES = 6
_FIXES = (
    r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?:(?:{0})?#|https?://[^/\s]+/{0}/issues/)([0-9]{{1,9}})\b"
)
_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)  # a template's own examples


@dataclass(frozen=True)
class Pull:
    head: str
    base: str
    branch: str
    source: dict[str, Any] | None  # the head's repository; None once it is deleted


@dataclass(frozen=True)
class PullChanges:
    merge_base: str
    paths: tuple[str, ...]
    reading: Reading


@dataclass(frozen=True)
class Reproduction:
    work: Work
    origin: str = ""
    tests: tuple[str, ...] = ()
    mentioned: tuple[str, ...] = ()


def fetch_pull(repository: Repository, number: int) -> Pull:
    pull = repository.get(f"pulls/{number}")
    return Pull(pull["head"]["sha"], pull["base"]["sha"], pull["head"]["ref"], pull["head"].get("repo"))


def was_head_at(pull: Pull, moment: datetime, repository: Repository) -> bool:
    """A comment's delivery names no head. A commit's own dates can be forged, so the times of pushes decide."""
    if pull.source is None:  # a deleted fork takes the record of its pushes with it
        return False
    if _is_before(pull.source.get("pushed_at"), moment):
        return True
    try:
        source = replace(repository, name=pull.source["full_name"])
        pushes = source.get("activity", ref=f"refs/heads/{pull.branch}", per_page=1)
    except GithubException as error:
        raise_if_retryable(error)
        return False
    return bool(pushes) and pushes[0]["after"] == pull.head and _is_before(pushes[0]["timestamp"], moment)


def fetch_changes(repository: Repository, pull: Pull) -> PullChanges:
    """By commit and not by number, so that a push meanwhile changes nothing."""
    try:
        compared = repository.get(f"compare/{pull.base}...{pull.head}", per_page=1)
    except GithubException as error:
        raise_if_retryable(error)
        raise SnapshotError(f"GitHub could not compare `{short(pull.head)}` with its base.") from None
    files = compared.get("files") or []
    paths = tuple(name for file in files for name in (file["filename"], file.get("previous_filename")) if name)
    diff = "\n".join(f"--- a/{file['filename']}\n+++ b/{file['filename']}\n{file.get('patch', '')}" for file in files)
    causes = read_diff(diff)
    told = {sentence for cause in causes for sentence in cause.evidence}
    notes = [*dict.fromkeys(sign.sentence for sign in diff_signs(diff) if sign.sentence not in told)][:MAX_DIFF_NOTES]
    notes += [f"Only the first {len(files)} files were read."] if len(files) >= MAX_LISTED_FILES else []
    return PullChanges(compared["merge_base_commit"]["sha"], paths, Reading(causes=causes, findings=tuple(notes)))


def choose_reproduction(telling: Telling, arguments: Arguments, repository: Repository, config: Config) -> Reproduction:
    """The first whole script: in the command, the description or an issue that it fixes. Otherwise, tests."""
    description = _HIDDEN.sub("", f"{telling.issue.title}\n{telling.issue.body}")
    texts = [description]
    passed_over: list[str] = []
    undefaulted = config.model_copy(update={"version": None})  # a pull request has a release of its own
    for origin, candidate in () if arguments.test else _candidates(telling, description, repository):
        work = gather(candidate, repository, undefaulted)
        report = work.report
        texts.append(candidate.issue.title)
        if report.script:
            missing = report.missing if report.numerical or work.files else parse_script(report.script).missing
            if not missing:
                report = report.model_copy(update={"numerical": True})
                return Reproduction(
                    work.model_copy(update={"report": report, "caveats": (*passed_over, *work.caveats)}), origin
                )
            passed_over.append(f"The script in {origin} was passed over, for lack of this: {missing[0]}")
    told = Telling(telling.issue).parse()
    report = Report(numerical=True, framework=config.framework, device=told.device)
    tests = [arguments.test] if arguments.test else re.findall(rf"(?<![\w./-]){TEST_ID}", description)
    mentioned = dict.fromkeys(re.findall(r"\btest_\w+\b(?!\.py)", "\n".join(texts)))
    work = Work(report=report, caveats=tuple(passed_over))
    return Reproduction(work, tests=tuple(dict.fromkeys(tests)), mentioned=tuple(mentioned)[:MAX_MENTIONED])


def _candidates(telling: Telling, description: str, repository: Repository) -> Iterator[tuple[str, Telling]]:
    if telling.command:
        yield "the comment", Telling(telling.issue.model_copy(update={"body": ""}), command=telling.command)
    yield "the description", Telling(telling.issue)
    numbers = dict.fromkeys(map(int, re.findall(_FIXES.format(re.escape(repository.name)), description)))
    for number in list(numbers)[:MAX_LINKED_ISSUES]:
        try:
            issue = read_issue(repository.name, fields := repository.get(f"issues/{number}"))
            # A transferred issue is now another repository's, and may be private.
            if f"/repos/{repository.name}/issues/".lower() not in fields["url"].lower():
                continue
            later = follow_ups(issue, repository.issue(number).get_comments())
        except GithubException as error:
            raise_if_retryable(error)
            continue
        yield f"issue {number}", Telling(issue, tuple(later.values()))


def _is_before(timestamp: object, moment: datetime) -> bool:
    """Both have whole seconds, so a tie could be either way round."""
    return isinstance(timestamp, str) and datetime.fromisoformat(timestamp) < moment
