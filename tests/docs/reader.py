"""A reader of the manual, who types its commands into a shell in a folder of their own."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager

from tests.docs.manual import ROOT
from tests.support.reports import REPORT
from tests.support.service import JOB_SECONDS, REPRO, clean_environment
from tests.support.waiting import wait_until


class Reader:
    def __init__(self, folder):
        self.folder = folder
        self.environment = clean_environment(
            PATH=f"{REPRO.parent}{os.pathsep}{os.environ['PATH']}", REPRO_DATA_DIR=str(folder / "data")
        )
        self.blanks = {"SOURCE": "small.md"}  # what the reader writes in place of the manual's placeholders
        for name in ("examples", "scripts", "tests", ".env.example"):
            (folder / name).symlink_to(ROOT / name)
        shutil.copy(ROOT / "examples/tf32-convolution.md", folder / "report.md")
        (folder / "small.md").write_text(REPORT)

    def run(self, command):
        """Gives stdout, once the command has ended with status 0."""
        done = subprocess.run(**self._shell(command), capture_output=True, text=True, timeout=JOB_SECONDS)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    @contextmanager
    def running(self, command, until, *, ends_itself=False):
        """Gives the match of `until` in the output. After the block, the command must end with status 0."""
        log = self.folder / "running.log"

        def said():
            assert process.poll() is None, log.read_text()
            return re.search(until, log.read_text())

        with log.open("w") as file:
            process = subprocess.Popen(**self._shell(f"exec {command}"), stdout=file, stderr=file)
        try:
            yield wait_until(said, 90, log.read_text)
            if ends_itself:
                process.wait(60)
        finally:
            process.terminate()
            status = process.wait(60)
        assert status == 0, log.read_text()

    def _shell(self, command):
        command = re.sub(r"\[(--[^]]+)\]", r"\1", command)  # with every optional flag
        for blank, value in self.blanks.items():
            command = re.sub(rf"(?<![\w/]){re.escape(blank)}(?!\w)", str(value), command)
        return {"args": ["bash", "-o", "pipefail", "-c", command], "cwd": self.folder, "env": self.environment}
