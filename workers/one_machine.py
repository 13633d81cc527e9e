"""The programs of `repro serve`, each with only the secrets that it needs."""

import fcntl
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bot.settings import CREDENTIAL_VARIABLES, SECRET_VARIABLES
from repro.hardware.card import visible_card
from workers.job import CPU_QUEUE, GPU_QUEUE
from workers.redis_server import PrivateRedis, private_directory
from workers.settings import QueueSettings
from workers.supervisor import Program, supervise

PYTHON = (sys.executable, "-P")  # -P: a stray app.py in the current folder must not be imported
RUNNER_VARIABLES = ("PATH", "LANG", "LD_LIBRARY_PATH", "PYTHONPATH", "TMPDIR", "CUDA_VISIBLE_DEVICES")
STOP_MARGIN_SECONDS = 10  # beyond what an experiment gets, for handing it back
LOCK_SECONDS = 3  # the Redis of a service that was killed needs a moment to end


def run_service(address: str, cpu_workers: int) -> None:
    """Returns when told to stop. Raises ProgramFailedError if a part cannot start."""
    environment = dict(os.environ)
    with ExitStack() as stack:
        below, above = [], []
        if not environment.get("REDIS_URL"):
            redis = PrivateRedis(private_directory())
            lock = stack.enter_context(_sole_use(redis.directory))
            below.append(Program("Redis", redis.prepare(), _without(environment, SECRET_VARIABLES), (lock,)))
            environment["REDIS_URL"] = redis.url
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="reprobot-", ignore_cleanup_errors=True)))
        for number, queue in enumerate([CPU_QUEUE] * cpu_workers + [GPU_QUEUE] * bool(visible_card()), 1):
            runner, worker = _pair(queue, number, folder, environment)
            below.append(runner)
            above.append(worker)
        web = [*PYTHON, "-m", "gunicorn", "--config", "python:workers.web_server", "--bind", address]
        above.append(Program("the GitHub worker", [*PYTHON, "-m", "workers", "github"], environment))
        above.append(Program("the web server", web, _without(environment, CREDENTIAL_VARIABLES)))
        supervise([below, above], QueueSettings.load().repro_stop_seconds + STOP_MARGIN_SECONDS)


def _pair(queue: str, number: int, folder: Path, environment: Mapping[str, str]) -> tuple[Program, Program]:
    socket = {"REPRO_RUNNER_SOCKET": str(folder / f"{number}.sock")}
    harmless = {name: environment[name] for name in RUNNER_VARIABLES if name in environment}
    runner = [*PYTHON, "-c", "from cli.main import main; main()", "runner", "--scratch", str(folder)]
    worker = [*PYTHON, "-m", "workers", queue]
    return (
        Program(f"runner {number}", runner, harmless | socket),
        Program(f"worker {number} ({queue})", worker, _without(environment, SECRET_VARIABLES) | socket),
    )


def _without(environment: Mapping[str, str], names: tuple[str, ...]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name not in names}


@contextmanager
def _sole_use(directory: Path) -> Iterator[int]:
    """Two Redis servers that append to one file would ruin it. Whoever inherits the descriptor holds the lock too."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    deadline = time.monotonic() + LOCK_SECONDS
    with (directory / "lock").open("w") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise OSError(f"another `repro serve` is using {directory}; set another REPRO_DATA_DIR") from None
                time.sleep(0.1)
        yield lock.fileno()
