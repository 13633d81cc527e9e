"""Who may have the bot run code. A payload's `author_association` is no permission, so GitHub is asked."""

from enum import IntEnum
from urllib.parse import quote

from github import UnknownObjectException
from github.Issue import Issue

from bot.plan import Host
from bot.trigger import Trigger

AUTHOR_RUNS_PER_DAY = 10
_DAY_SECONDS = 24 * 60 * 60


class Access(IntEnum):
    NONE = 0  # includes read, which anyone has on a public repository
    TRIAGE = 1
    WRITE = 2


def may_run(trigger: Trigger, issue: Issue, host: Host) -> bool:
    if fetch_access(trigger, issue) >= Access.TRIAGE:
        return True
    if trigger.sender != trigger.issue.author:
        return False
    quota = f"author:{trigger.issue.repository}:{trigger.sender}"
    return host.spend(quota, limit=AUTHOR_RUNS_PER_DAY, seconds=_DAY_SECONDS)


def fetch_access(trigger: Trigger, issue: Issue) -> Access:
    # PyGithub returns one field per request, and both are needed: triage shows as `read`, and roles can be custom.
    path = f"/repos/{trigger.issue.repository}/collaborators/{quote(trigger.sender, safe='')}/permission"
    try:
        _, grant = issue.requester.requestJsonAndCheck("GET", path)
    except UnknownObjectException:
        return Access.NONE
    if grant.get("permission") in ("admin", "write"):
        return Access.WRITE
    return Access.TRIAGE if grant.get("role_name") == "triage" else Access.NONE
