import pytest

from repro.sandbox import policy, selftest, syscalls
from repro.sandbox.local import LocalRunner
from repro.sandbox.protocol import SandboxUnavailableError
from repro.sandbox.selftest import check_sandbox
from tests.sandbox.support import request


@pytest.fixture(autouse=True)
def unproven(monkeypatch):
    monkeypatch.setattr(selftest, "_proven", set())


@pytest.mark.parametrize("abi", range(1, 8))
def test_every_version_of_landlock_passes(abi):
    check_sandbox(abi)
    assert selftest._proven == {selftest.usable_abi(abi)}


def test_a_host_without_landlock_runs_nothing():
    with LocalRunner(max_abi=0) as runner, pytest.raises(SandboxUnavailableError, match="lacks Landlock"):
        runner.run(request("pass"))


def test_a_leak_is_found_and_nothing_runs(monkeypatch, tmp_path):
    monkeypatch.setattr(policy, "_HARDWARE", policy._HARDWARE + " /proc")
    with LocalRunner(scratch=tmp_path) as runner:
        with pytest.raises(SandboxUnavailableError, match="could read another process's arguments"):
            runner.run(request("pass"))
        assert not any(tmp_path.iterdir())


def test_an_old_landlock_needs_its_filter(monkeypatch):
    newer = syscalls.program(3, False)
    monkeypatch.setattr(syscalls, "program", lambda *_: newer)
    with pytest.raises(SandboxUnavailableError, match="truncate a read-only file, truncate a file by opening it"):
        check_sandbox(1)


def test_a_kernel_that_refuses_the_filter_is_named(monkeypatch):
    monkeypatch.setattr(syscalls, "program", lambda *_: b"\xff" * 8)
    with pytest.raises(SandboxUnavailableError, match="seccomp"):
        check_sandbox()
