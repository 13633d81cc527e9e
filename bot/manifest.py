"""What the App asks of GitHub, and no more."""

PERMISSIONS = {
    "checks": "write",  # the result on a pull request's head
    "contents": "read",  # .github/repro.yml, and the files of commits
    "issues": "write",  # comments, reactions and labels
    "metadata": "read",  # who may run a command
    "pull_requests": "write",  # comments and reactions there
}
EVENTS = ("issue_comment", "issues")


def make_manifest(name: str, webhook_url: str, redirect_url: str) -> dict[str, object]:
    return {
        "name": name,
        "url": webhook_url.removesuffix("/webhook"),
        "description": "Reruns numerical bug reports and names their cause.",
        "hook_attributes": {"url": webhook_url, "active": True},
        "redirect_url": redirect_url,
        "public": False,
        "default_permissions": PERMISSIONS,
        "default_events": EVENTS,
    }
