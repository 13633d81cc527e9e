"""Ways to run a script in the sandbox, and to watch it from outside."""

import textwrap
import time

import psutil

from repro.sandbox.protocol import Ending, Limits, RunRequest
from repro.sandbox.selftest import host_environment


def request(script, *, limits=None, **fields):
    task = {"script": textwrap.dedent(script)}
    fields.setdefault("environment", host_environment())
    return RunRequest(task=task, limits=Limits(**(limits or {})), **fields)


def raised(result):
    """The name of the exception that ended the script, if one did."""
    return next((record["type"] for record in result.records if record.get("kind") == "raised"), None)


def printed(runner, script, **fields):
    """The output of a script that must end well."""
    result = runner.run(request(script, **fields))
    assert (result.ending, raised(result)) == (Ending.FINISHED, None), result
    return result.stdout.strip()


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


# Starts a daemon in the classic way, lists its own, its parent's and the daemon's numbers in `pids`, and goes on.
DAEMON = """
import os, time
reader, writer = os.pipe()
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        os.setpgid(0, 0)
        os.write(writer, str(os.getpid()).encode())
        time.sleep(60)
    os._exit(0)
pids = [os.getpid(), os.getppid(), int(os.read(reader, 20))]
"""
LINGER = DAEMON + "open('new', 'w').write(' '.join(map(str, pids))); os.rename('new', 'pids'); time.sleep(60)"


def lingering_pids(scratch):
    """The run, its parent and its daemon, once a run of LINGER has got that far."""
    file = wait_for(lambda: next(scratch.glob("repro-run-*/*/pids"), None))
    return [int(word) for word in file.read_text().split()]
