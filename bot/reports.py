"""From an issue and its comments to a report with its files."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from github.IssueComment import IssueComment

from bot.attachments import fetch_attachments
from bot.client import Repository
from bot.config import Config
from bot.file_store import FileStoreError, open_store
from bot.marker import has_marker
from bot.trigger import Issue
from bot.work import Work
from repro.intake.parse import parse_report
from repro.intake.report import Report
from repro.intake.text import MAX_CHARACTERS

MAX_FOLLOW_UPS = 20


class UnreadableReportError(Exception):
    """The parser failed, which is the bot's fault."""


@dataclass(frozen=True)
class Telling:
    """All that was said of one problem."""

    issue: Issue
    follow_ups: tuple[str, ...] = ()
    command: str | None = None

    def parse(self, files: Mapping[str, bytes] | None = None) -> Report:
        text = f"# {self.issue.title}\n\n{self.issue.body}"
        kept = list(self.follow_ups[-MAX_FOLLOW_UPS:])
        while kept and sum(map(len, [text, self.command or "", *kept])) > MAX_CHARACTERS:
            kept.pop(0)
        try:
            return parse_report(text, command=self.command, follow_ups=kept, files=files or {})
        except Exception as error:
            raise UnreadableReportError from error


def follow_ups(issue: Issue, comments: Iterable[IssueComment]) -> dict[int, str]:
    """The reporter's own comments, by id."""
    return {
        comment.id: comment.body
        for comment in comments
        if comment.user and comment.user.login == issue.author and comment.body and not has_marker(comment.body)
    }


def fingerprint(report: Report) -> object:
    """What makes an edit worth a new run. Rewording is not."""
    return report.numerical, report.script, report.environment, report.device, report.attachments, report.missing


def gather(telling: Telling, repository: Repository, config: Config) -> Work:
    """Fetches and stores the files that the report links to, and fills in the repository's defaults."""
    report, files = telling.parse(), {}
    caveats: list[str] = []
    if report.attachments:
        fetched = fetch_attachments(
            report.attachments, api_url=repository.api_url, needed=lambda files: telling.parse(files).needed_files
        )
        caveats += fetched.notes
        try:
            files = open_store().put(fetched.files) if fetched.files else {}
            report = telling.parse(fetched.files)
        except FileStoreError as error:
            caveats.append(str(error))
    framework = report.framework or config.framework
    report = report.model_copy(update={"framework": framework})
    if config.default_version(framework) and not report.reported_version:
        environment = report.environment.model_copy(update={"version": config.version})
        report = report.model_copy(update={"environment": environment})
        caveats.append(f"The report names no version, so this repository's default, {config.version}, stands in.")
    return Work(report=report, files=files, caveats=tuple(caveats))
