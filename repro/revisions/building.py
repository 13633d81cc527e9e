"""Runs a commit's build command in the sandbox, and takes back its wheel."""

import base64
import binascii
from pathlib import Path

from repro.environments.environment import Environment
from repro.experiment.cell import Cell
from repro.experiment.run import Run
from repro.revisions.request import Build, CannotCompareError, short
from repro.revisions.tree import Tree
from repro.sandbox.protocol import Limits, Runner, RunRequest

MAX_WHEEL_BYTES = 256 << 20
DISK_MB = 20_000
PROCESSES = 256
LOG_LINES = 4
LOG_CHARACTERS = 500

# The wheel leaves as the run's output. So it is read inside the sandbox, where a link leads nowhere, and is capped.
_SCRIPT = """\
import base64, glob, os, subprocess, sys
with open(".repro-build.log", "w+b") as log:
    status = subprocess.call({command!r}, shell=True, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    log.seek(max(0, log.seek(0, 2) - 2000))
    os.write(2, log.read())
if status:
    sys.exit("its command ended with status %d" % status)
wheels = [path for path in glob.glob({wheel!r}) if path not in {committed!r}]
if len(wheels) != 1:
    sys.exit("it left %d new files that match %s, and one is needed" % (len(wheels), {wheel!r}))
with open(wheels[0], "rb") as wheel, open(1, "wb", closefd=False) as output:
    for chunk in iter(lambda: wheel.read(3 << 20), b""):
        output.write(base64.b64encode(chunk))
"""


def build_wheel(tree: Tree, build: Build, release: Environment, runner: Runner, memory_mb: int, target: Path) -> None:
    committed = [path for path in tree.files if path.endswith(".whl")]
    script = _SCRIPT.format(command=build.command, wheel=build.wheel, committed=committed)
    limits = Limits(
        seconds=build.seconds,
        memory_mb=memory_mb,
        processes=PROCESSES,
        disk_mb=DISK_MB,
        output_kb=MAX_WHEEL_BYTES * 4 // 3 // 1024,
    )
    result = runner.run(RunRequest(environment=release, task={"script": script}, files=tree.folder, limits=limits))
    run = Run.from_result(Cell(), result)
    failed = f"The build of `{short(tree.commit)}` failed"
    if run.trouble:
        reason = run.raised.message[:LOG_CHARACTERS] if run.raised else f"it {run.trouble}"
        log = " / ".join(run.stderr.strip().splitlines()[-LOG_LINES:])[-LOG_CHARACTERS:].replace("`", "'")
        raise CannotCompareError(f"{failed}: {reason}." + (f" Its log ends: `{log}`" if log else ""))
    try:
        target.write_bytes(base64.b64decode(result.stdout, validate=True))
    except (binascii.Error, ValueError):
        raise CannotCompareError(f"{failed}: its wheel did not arrive whole.") from None
