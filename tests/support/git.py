"""Real git repositories, made by the tests."""

import os
import subprocess

from repro.revisions.request import archive_name

_IDENTITY = {f"GIT_{who}_{what}": "test@example.org" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


class GitRepository:
    def __init__(self, folder, files):
        self.folder = folder
        folder.mkdir(parents=True)
        self.git("init", "--initial-branch=main")
        self.commit(files)

    def git(self, *arguments):
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **_IDENTITY}
        return subprocess.run(
            ["git", *arguments], cwd=self.folder, env=environment, capture_output=True, check=True
        ).stdout

    def text(self, *arguments):
        return self.git(*arguments).decode().strip()

    def commit(self, files, branch=None):
        """A file given as None is deleted. A new branch starts from main."""
        if branch:
            self.git("switch", *([branch] if self.text("branch", "--list", branch) else ["--create", branch, "main"]))
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if content is None else path.write_text(content)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", "Change " + ", ".join(files)[:50])
        return self.text("rev-parse", "HEAD")

    def archive(self, commit):
        return self.git("archive", "--format=tar.gz", f"--prefix=acme-tensors-{commit[:7]}/", commit)

    def save_archives(self, folder, *commits):
        folder.mkdir(exist_ok=True)
        for commit in commits:
            (folder / archive_name(commit)).write_bytes(self.archive(commit))
        return folder
