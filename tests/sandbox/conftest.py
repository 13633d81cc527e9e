import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest

import repro
from repro.environments.environment import Environment
from repro.sandbox import policy
from repro.sandbox.local import LocalRunner
from repro.sandbox.protocol import Runner
from repro.sandbox.remote import RemoteRunner
from repro.sandbox.selftest import host_environment
from tests.sandbox.support import request, wait_for

NOBODY = 65534
SERVICE_IMPORTS = (
    "annotated_types",
    "pydantic",
    "pydantic_core",
    "pyseccomp",
    "typing_extensions",
    "typing_inspection",
)
SERVICE = """
import pathlib, sys
from repro.sandbox.service import RunnerService
RunnerService(pathlib.Path(sys.argv[1]), scratch=pathlib.Path(sys.argv[2])).serve_forever()
"""
PLAIN_ENTRY = """
def preload(names):
    for name in names:
        __import__(name)

def execute(task, emit):
    exec(task["script"], {"emit": emit, "task": task})
"""


class Box(NamedTuple):
    """A runner, and a user whose files and processes it could reach if it were not confined."""

    runner: Runner
    environment: Environment
    user: int
    shelf: Path  # scripts may read it, as they do an environment
    scratch: Path

    def run(self, script, **fields):
        return self.runner.run(request(script, environment=self.environment, models=self.shelf, **fields))

    def folder(self, within=None):
        return self.own(Path(tempfile.mkdtemp(dir=within or self.shelf.parent)))

    def own(self, path):
        os.chown(path, self.user, -1)
        return path


@pytest.fixture
def short_tmp():
    """A socket's path must be short, and another user must be able to reach it."""
    with tempfile.TemporaryDirectory(prefix="repro-test-") as folder:
        yield Path(folder)


@pytest.fixture(scope="module")
def runner():
    with LocalRunner() as runner:
        yield runner


@pytest.fixture
def plain_probe(tmp_path, monkeypatch):
    """The real fork server, with an entry that imports any module and hands `emit` to the script."""
    probe = tmp_path / "probe"
    shutil.copytree(policy.PROBE, probe)
    (probe / "entry.py").write_text(PLAIN_ENTRY)
    monkeypatch.setattr(policy, "PROBE", probe)
    return probe


@pytest.fixture(scope="module", params=["this kernel", "Landlock of Linux 5.15", "ordinary user's service"])
def box(request):
    with tempfile.TemporaryDirectory(prefix="repro-test-") as name:
        top = Path(name)
        shelf, scratch = top / "shelf", top / "scratch"
        shelf.mkdir()
        scratch.mkdir()
        if "user" in request.param:
            yield from _service_as_nobody(top, shelf, scratch)
            return
        with LocalRunner(scratch=scratch, max_abi=1 if "5.15" in request.param else None) as runner:
            yield Box(runner, host_environment(), os.getuid(), shelf, scratch)


def _service_as_nobody(top, shelf, scratch):
    if os.getuid() != 0:
        pytest.skip("the other runners already belong to an ordinary user")
    python = _public_python()
    # The checkout may lie in root's home.
    library = top / "library"
    shutil.copytree(Path(repro.__file__).parent, library / "repro")
    for name in SERVICE_IMPORTS:
        origin = Path(find_spec(name).origin)
        if origin.name == "__init__.py":
            shutil.copytree(origin.parent, library / name)
        else:
            shutil.copy(origin, library)
    for path in (top, *top.rglob("*")):
        os.chown(path, NOBODY, NOBODY)
    socket = top / "runner.sock"
    command = [python, "-c", SERVICE, socket, scratch]
    with subprocess.Popen(command, cwd=library, env={}, user=NOBODY, group=NOBODY, extra_groups=[]) as service:
        try:
            wait_for(lambda: socket.exists() or service.poll() is not None)
            environment = Environment(python=python, readable=(python.parents[1] / "lib",), python_version="3")
            with RemoteRunner(socket) as runner:
                yield Box(runner, environment, NOBODY, shelf, scratch)
        finally:
            service.kill()
            wait_for(lambda: not any(scratch.iterdir()))


def _public_python():
    for python in (host_environment().python, Path("/usr/bin/python{}.{}".format(*sys.version_info))):
        if python.exists() and all(folder.stat().st_mode & 0o001 for folder in python.parents):
            return python
    pytest.skip("no interpreter of this version is open to other users")
