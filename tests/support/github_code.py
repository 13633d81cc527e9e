"""The part of the stand-in that serves a repository's code, from a real git repository."""

import base64
import subprocess

from flask import g, redirect, request

from tests.support.github_things import APP_ID, APP_LOGIN, REPOSITORY, refuse

_REPOSITORY = "/repos/<owner>/<name>"
CODE_ROUTES = [
    ("GET", f"{_REPOSITORY}/contents/<path:path>", "_get_file", None, "ContentFile"),
    ("GET", f"{_REPOSITORY}/commits", "_list_commits", None, "Commit"),
    ("GET", f"{_REPOSITORY}/pulls/<int:number>", "_get_pull", None, "PullRequest"),
    ("GET", f"{_REPOSITORY}/activity", "_list_pushes", None, "Activity"),
    ("GET", f"{_REPOSITORY}/compare/<base>...<head>", "_compare", None, "CommitComparison"),
    ("GET", f"{_REPOSITORY}/tarball/<commit>", "_locate_archive", None, None),
    ("GET", "/codeload/<commit>", "_get_archive", None, None),
    ("GET", "/user-attachments/files/<int:number>/<name>", "_get_attachment", None, None),
    (
        "GET",
        f"{_REPOSITORY}/commits/<commit>/check-runs",
        "_list_checks",
        None,
        "ReposOwnerRepoCommitsRefCheckRunsGetResponse200",
    ),
    ("POST", f"{_REPOSITORY}/check-runs", "_create_check", "ReposOwnerRepoCheckRunsPostBodyOneof0", "CheckRun"),
    (
        "PATCH",
        f"{_REPOSITORY}/check-runs/<int:number>",
        "_update_check",
        "ReposOwnerRepoCheckRunsCheckRunIdPatchBodyAnyof0",
        "CheckRun",
    ),
]


class CodeHost:
    def __init__(self):
        self.git = None  # a tests.support.git.GitRepository
        self.config = None  # .github/repro.yml, where there is no git repository
        self.pushes = []
        self.checks = []
        self.attachments = {}

    def push(self, branch, files):
        commit = self.git.commit(files, branch)
        self.pushes.append({"ref": f"refs/heads/{branch}", "after": commit, "timestamp": self.tick()})
        return commit

    def open_pull(self, files, title="Fix the sum", body="", author="contributor"):
        branch = f"change-{len(self.issues)}"
        self.push(branch, files)
        return self.open_issue(title, body, author=author, is_pull_request=True, branch=branch)

    def attach(self, name, content):
        """Returns the link that GitHub would put in the text."""
        self.attachments[name] = content
        return f"[{name}]({self.url}/user-attachments/files/1/{name})"

    def _git(self, *arguments):
        try:
            return self.git.text(*arguments) if self.git else refuse(404, "Not Found")
        except subprocess.CalledProcessError:
            return refuse(404, "Not Found")

    def _get_file(self, owner, name, path):
        content = (self.config or self._git("show", f"{request.args.get('ref', 'main')}:{path}")).encode()
        return {
            "encoding": "base64",
            "size": len(content),
            "path": path,
            "content": base64.encodebytes(content).decode(),
        }

    def _list_commits(self, owner, name):
        return [{"sha": self._git("rev-parse", "main")}] if self.git else refuse(409, "Git Repository is empty.")

    def _get_pull(self, owner, name, number):
        branch = self._find_issue(owner, name, number).branch or refuse(404, "Not Found")
        source = {"full_name": REPOSITORY, "pushed_at": self.pushes[-1]["timestamp"]}
        return {
            "number": number,
            "head": {"ref": branch, "sha": self._git("rev-parse", branch), "repo": source},
            "base": {"ref": "main", "sha": self._git("rev-parse", "main")},
        }

    def _list_pushes(self, owner, name):
        pushes = [push for push in reversed(self.pushes) if push["ref"] == request.args.get("ref", push["ref"])]
        return pushes[: request.args.get("per_page", 30, int)]

    def _compare(self, owner, name, base, head):
        start = self._git("merge-base", base, head)
        files = [
            {"filename": path, "patch": "@@" + self._git("diff", start, head, "--", path).partition("\n@@")[2]}
            for path in self._git("diff", "--name-only", "--no-renames", start, head).splitlines()
        ]
        return {"merge_base_commit": {"sha": start}, "files": files}

    def _locate_archive(self, owner, name, commit):
        return redirect(f"{self.url}/codeload/{commit}")

    def _get_archive(self, commit):
        return self.git.archive(commit)

    def _get_attachment(self, number, name):
        return self.attachments.get(name) or refuse(404, "Not Found")

    def _list_checks(self, owner, name, commit):
        runs = [run for run in self.checks if (run["head_sha"], run["name"]) == (commit, request.args["check_name"])]
        return {"total_count": len(runs), "check_runs": runs}

    def _create_check(self, owner, name):
        if g.login != APP_LOGIN:
            refuse(403, "You must authenticate via a GitHub App.")
        self.checks.append({"id": len(self.checks) + 1, "app": {"id": int(APP_ID)}, **request.json})
        return self.checks[-1], 201

    def _update_check(self, owner, name, number):
        self.checks[number - 1].update(request.json)
        return self.checks[number - 1]
