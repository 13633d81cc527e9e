"""What a confined parent may read, and the environment that it starts with."""

import compileall
import os
from functools import cache
from glob import glob
from pathlib import Path

from repro.sandbox import syscalls
from repro.sandbox.protocol import Limits, RunRequest
from repro.sandbox.warden.launch import Bounds, Plan

PROBE = Path(__file__).resolve().parent.parent / "probe"
IMPORT_SECONDS = 180

# Not all of /usr: applications and their settings live in /usr/src, /usr/share and /usr/local/etc.
_LIBRARIES_AND_COMPILERS = """
    /bin /lib /lib32 /lib64 /sbin /usr/bin /usr/include /usr/lib /usr/lib32 /usr/lib64 /usr/libexec /usr/sbin
    /usr/local/bin /usr/local/include /usr/local/lib /usr/local/lib64 /usr/local/cuda*
    /usr/share/cmake* /usr/share/fonts /usr/share/locale /usr/share/zoneinfo
"""
_PUBLIC_SETTINGS = """
    /etc/ld.so.cache /etc/localtime /etc/mime.types /etc/os-release /etc/lsb-release /etc/debian_version
    /etc/python3*/sitecustomize.py
"""
_HARDWARE = """
    /dev/random /dev/urandom /proc/cpuinfo /proc/loadavg /proc/meminfo /proc/stat /proc/uptime /proc/version
    /proc/filesystems /proc/sys/vm/overcommit_memory /sys/devices/system/cpu /sys/devices/system/node
    /sys/kernel/mm/transparent_hugepage /sys/fs/cgroup/cpu.max /sys/fs/cgroup/memory.max
    /sys/fs/cgroup/cpu/cpu.cfs_*_us
"""
_DEVICES = "/dev/null /dev/zero /dev/full"
_GPU_FACTS = (
    "/proc/driver/nvidia /proc/devices /proc/sys/vm/mmap_min_addr /sys/bus/pci /sys/devices /sys/module/nvidia*"
)
_GPU_DEVICES = "/dev/nvidia[0-9]* /dev/nvidiactl /dev/nvidia-uvm /dev/nvidia-uvm-tools"

# The probe becomes a top-level package, so the rest of the installation need not be readable.
_BOOTSTRAP = """\
import importlib.util, sys
spec = importlib.util.spec_from_file_location("probe", sys.argv[1] + "/__init__.py")
sys.modules["probe"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["probe"])
import probe.server
probe.server.main(*sys.argv[1:])
"""


def bounds_of(limits: Limits) -> Bounds:
    return Bounds(limits.seconds, limits.memory_mb, limits.processes, limits.disk_mb)


def plan_for(request: RunRequest, scratch: Path, entry: str, abi: int) -> Plan:
    """`entry` names the probe's module that has `preload` and `execute`."""
    _compile_probe()
    python, home = request.environment.python.absolute(), scratch / "import"
    readable = [PROBE, *request.environment.readable, *([request.models] if request.models else [])]
    return Plan(
        command=[str(python), "-c", _BOOTSTRAP, str(PROBE), entry, ",".join(request.preload)],
        variables=_variables(python, home) | request.variables,
        scratch=str(scratch),
        home=str(home),
        readable=[
            *(str(path.absolute()) for path in readable),
            *_existing(_LIBRARIES_AND_COMPILERS + _PUBLIC_SETTINGS + _HARDWARE),
            *(_existing(_GPU_FACTS) if request.gpu else ()),
        ],
        devices=[*_existing(_DEVICES), *(_existing(_GPU_DEVICES) if request.gpu else ())],
        abi=abi,
        program=syscalls.program(abi, request.gpu).hex(),
        numbers=syscalls.numbers(),
        import_bounds=list(_import_bounds(request.limits)),
    )


def _import_bounds(limits: Limits) -> Bounds:
    """A parent serves later requests too, so the tight limits of the first must not end it."""
    usual = Limits()
    return Bounds(IMPORT_SECONDS, max(limits.memory_mb, usual.memory_mb), usual.processes, usual.disk_mb)


def _variables(python: Path, home: Path) -> dict[str, str]:
    return {
        "PATH": os.pathsep.join((str(python.parent), "/usr/local/bin", "/usr/bin", "/bin")),
        "HOME": str(home),
        "TMPDIR": str(home),
        "USER": "sandbox",
        "LOGNAME": "sandbox",
        "LANG": "C.UTF-8",
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": "0",  # sets iterate alike under every parent
        "PYTHONNOUSERSITE": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",  # what was printed survives a kill
    }


@cache
def _existing(patterns: str) -> tuple[str, ...]:
    return tuple(sorted({os.path.realpath(path) for pattern in patterns.split() for path in glob(pattern)}))


@cache
def _compile_probe() -> None:
    """Saves a parent of our own Python version the work. It cannot write bytecode itself."""
    if os.access(PROBE, os.W_OK):
        compileall.compile_dir(PROBE, quiet=2)
