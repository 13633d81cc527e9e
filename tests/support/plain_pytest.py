"""Runs a test file as a maintainer would: under pytest, with an environment's own interpreter."""

import importlib
import subprocess
from pathlib import Path

# Pure Python, so they are lent to the environment. One built with pytest would be another copy of the framework.
PYTEST_PACKAGES = ("_pytest", "iniconfig", "packaging", "pluggy", "py", "pygments", "pytest")


def run_pytest(python, source, folder):
    """Gives pytest's last line, such as `1 passed in 0.1s`. It is not confined: pass only the suite's own scripts."""
    lent = folder / "lent"
    lent.mkdir(parents=True)
    for name in PYTEST_PACKAGES:
        file = Path(importlib.import_module(name).__file__)
        origin = file.parent if file.name == "__init__.py" else file
        (lent / origin.name).symlink_to(origin)
    (folder / "test_offered.py").write_text(source)
    command = [python, "-B", "-m", "pytest", "--quiet", "-W", "ignore", "test_offered.py"]
    done = subprocess.run(command, cwd=folder, env={"PYTHONPATH": str(lent)}, capture_output=True, text=True)
    return (done.stdout or done.stderr).splitlines()[-1]
