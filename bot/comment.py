"""The bot's one comment on an issue, and its short replies.

Every write looks first, so a repeat after an unclear failure posts nothing twice. The caller must keep other writers
off the issue meanwhile.
"""

import re
from dataclasses import replace
from functools import cached_property

from github import UnknownObjectException
from github.Issue import Issue
from github.IssueComment import IssueComment

from bot.client import Client
from bot.errors import RetryableError
from bot.marker import Marker, read_marker

MAX_COMMENT_BYTES = 65_535  # also the limit of a check run's summary
CLOSING_BYTES = 1000
_CUT_NOTE = "\n\n(Cut to fit GitHub's size limit.)"
_FENCE = re.compile(r"(`{3,})(\w*)")


class Thread:
    """An issue's comments, fetched once. Use it within `Client.open_issue`."""

    def __init__(self, client: Client, issue: Issue) -> None:
        self._client = client
        self._issue = issue

    @cached_property
    def comments(self) -> list[IssueComment]:
        return list(self._issue.get_comments())

    @property
    def marker(self) -> Marker | None:
        return self._result[1] if self._result else None

    def has_later_answer(self, order: str) -> bool:
        return bool(self.marker and self.marker.order > order)

    def write_result(self, marker: Marker, text: str) -> None:
        if self.has_later_answer(marker.order):
            return
        body = fit(f"{marker}\n{text}".rstrip())
        if self._result is None:
            self._post(body)
        elif self._result[0].body != body:
            try:
                self._result[0].edit(body)
            except UnknownObjectException as error:
                raise RetryableError("the comment was deleted just before the edit") from error

    def write_status(self, order: str, status: str, line: str) -> None:
        """One line above the earlier result, which a cancelled run must not cost."""
        marker, earlier = Marker(order), ""
        if self._result:
            comment, marker = self._result
            earlier = "\n".join(comment.body.split("\n")[2 if marker.status else 1 :]).strip()
        self.write_result(replace(marker, order=order, status=status), f"{line}\n\n{earlier}")

    def reply(self, order: str, text: str) -> None:
        marker = Marker(order, is_reply=True)
        if marker not in (each for _, each in self._own):
            self._post(fit(f"{marker}\n{text}"))

    def _post(self, body: str) -> None:
        # PyGithub does not follow a 307, and returns an empty comment in place of an error.
        if "id" not in self._issue.create_comment(body).raw_data:
            raise RetryableError("GitHub did not confirm the comment")

    @cached_property
    def _own(self) -> list[tuple[IssueComment, Marker]]:
        return [
            (comment, marker)
            for comment in self.comments
            if (marker := read_marker(comment.body or "")) and comment.user and comment.user.login == self._client.login
        ]

    @property
    def _result(self) -> tuple[IssueComment, Marker] | None:
        return next((pair for pair in self._own if not pair[1].is_reply), None)


def fit(body: str) -> str:
    """Keep the top, where the verdict is. Only whole lines, since half a code span would let its text act."""
    encoded = body.encode(errors="replace")
    if len(encoded) <= MAX_COMMENT_BYTES:
        return encoded.decode()
    kept = encoded[: MAX_COMMENT_BYTES - CLOSING_BYTES].rpartition(b"\n")[0].decode()
    closing = _closing(kept) + _CUT_NOTE
    return kept + (closing if len(closing) <= CLOSING_BYTES else _CUT_NOTE)


def _closing(text: str) -> str:
    """What ends the code block and the folded section that a cut left open."""
    fence, folded = "", False
    for line in text.split("\n"):
        if fence:
            fence = "" if line == fence else fence
        elif opening := _FENCE.fullmatch(line):
            fence = opening[1]
        elif line.startswith(("<details>", "</details>")):
            folded = line.startswith("<details>")
    return (f"\n{fence}" if fence else "") + ("\n\n</details>" if folded else "")
