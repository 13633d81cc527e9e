"""The bot's one comment on an issue."""

from github import UnknownObjectException
from github.Issue import Issue
from github.IssueComment import IssueComment

from bot.client import Client
from bot.errors import RetryableError
from bot.marker import read_marker, write_marker

MAX_COMMENT_BYTES = 65_536
_CUT_NOTE = "\n\n(Cut to fit GitHub's size limit.)"


def write_comment(client: Client, issue: Issue, order: str, text: str) -> None:
    """Post or edit the comment, unless it already answers a later request.

    It always looks first, so a repeat after an unclear failure posts nothing twice.
    The caller must keep other writers off this issue meanwhile.
    """
    body = fit(f"{write_marker(order)}\n{text}".rstrip())
    existing = _find_own_comment(client, issue)
    if existing is None:
        # PyGithub does not follow a 307, and returns an empty comment in place of an error.
        if "id" not in issue.create_comment(body).raw_data:
            raise RetryableError("GitHub did not confirm the comment")
    elif existing.body != body and (read_marker(existing.body) or "") <= order:
        try:
            existing.edit(body)
        except UnknownObjectException as error:
            raise RetryableError("the comment was deleted just before the edit") from error


def fit(body: str) -> str:
    """Keep the top, where the verdict is. Only whole lines, since half a code span would let its text act."""
    encoded = body.encode(errors="replace")
    if len(encoded) <= MAX_COMMENT_BYTES:
        return encoded.decode()
    whole_lines, _, _ = encoded[: MAX_COMMENT_BYTES - len(_CUT_NOTE)].rpartition(b"\n")
    return whole_lines.decode() + _CUT_NOTE


def _find_own_comment(client: Client, issue: Issue) -> IssueComment | None:
    for comment in issue.get_comments():
        if read_marker(comment.body or "") and comment.user and comment.user.login == client.login:
            return comment
    return None
