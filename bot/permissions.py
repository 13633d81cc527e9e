"""Who may have the bot run code. A payload's `author_association` is no permission, so GitHub is asked."""

from enum import IntEnum
from functools import cached_property
from urllib.parse import quote

from github import UnknownObjectException

from bot.client import Repository
from bot.config import Permissions, Role
from bot.plan import Host
from bot.settings import LimitSettings
from bot.trigger import Trigger

_DAY_SECONDS = 24 * 60 * 60


class Access(IntEnum):
    NONE = 0  # includes read, which anyone has on a public repository
    TRIAGE = 1
    WRITE = 2
    ADMIN = 3


class Sender:
    """The person behind a trigger."""

    def __init__(self, trigger: Trigger, repository: Repository, rules: Permissions, host: Host) -> None:
        self._trigger = trigger
        self._repository = repository
        self._rules = rules
        self._host = host

    @property
    def is_collaborator(self) -> bool:
        return self._has(self._rules.run)

    @property
    def may_use_gpu(self) -> bool:
        return self._has(self._rules.gpu)

    def may_run(self, *, on_gpu: bool = False) -> bool:
        if on_gpu and not self.may_use_gpu:
            return False
        if self._trigger.issue.is_pull_request:
            return self._has(self._rules.pull_requests)
        return self.is_collaborator or self._spend_as_author("author")

    def may_cancel(self) -> bool:
        if self._trigger.issue.is_pull_request:
            return self._has(self._rules.pull_requests)
        return self.is_collaborator or self._is_author

    def may_be_answered(self) -> bool:
        """Replies have a quota of their own, so that a typing mistake costs no run."""
        return self.is_collaborator or self._spend_as_author("replies")

    @property
    def _is_author(self) -> bool:
        return self._rules.author and self._trigger.sender == self._trigger.issue.author

    def _spend_as_author(self, kind: str) -> bool:
        limit = min(self._rules.author_runs_per_day, LimitSettings.load().repro_max_author_runs)
        quota = f"{kind}:{self._trigger.issue.repository}:{self._trigger.sender}"
        return self._is_author and self._host.spend(quota, limit=limit, seconds=_DAY_SECONDS)

    def _has(self, role: Role) -> bool:
        return self._access >= Access[role.upper()]

    @cached_property
    def _access(self) -> Access:
        # PyGithub returns one field per request, and both are needed: triage shows as `read`, and roles can be custom.
        try:
            grant = self._repository.get(f"collaborators/{quote(self._trigger.sender, safe='')}/permission")
        except UnknownObjectException:
            return Access.NONE
        if grant.get("permission") in ("admin", "write"):
            return Access[grant["permission"].upper()]
        return Access.TRIAGE if grant.get("role_name") == "triage" else Access.NONE
