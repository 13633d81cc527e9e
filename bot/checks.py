"""The check run on the commit that was tested."""

from bot.client import Repository
from bot.comment import fit
from repro.render.comparison import HEADLINES
from repro.revisions.comparison import Change

NAME = "reprobot"
CONCLUSIONS = {Change.FIXED: "success", Change.STILL_FAILING: "failure", Change.NEWLY_BROKEN: "failure"}


def write_check(repository: Repository, app_id: str, commit: str, order: str, change: Change, text: str) -> None:
    """One run for each commit, updated by later requests and never by earlier ones."""
    runs = repository.get(f"commits/{commit}/check-runs", check_name=NAME)["check_runs"]
    own = next((run for run in runs if app_id in _names_of(run.get("app"))), None)
    fields = {
        "name": NAME,
        "external_id": order,
        "status": "completed",
        "conclusion": CONCLUSIONS.get(change, "neutral"),
        "output": {"title": HEADLINES[change], "summary": fit(text)},
    }
    if own is None:
        repository.send("POST", "check-runs", {**fields, "head_sha": commit})
    elif (own.get("external_id") or "") <= order:
        repository.send("PATCH", f"check-runs/{own['id']}", fields)


def _names_of(app: dict[str, object] | None) -> set[str]:
    """An App may be configured by either."""
    return {str(app.get("id")), str(app.get("client_id"))} if app else set()
