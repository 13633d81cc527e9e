"""Tiny wheels in a find-links folder, so that uv really installs them and nothing is downloaded."""

import os
import subprocess
import zipfile

from repro.intake.report import Report, ReportedEnvironment


def report(framework=None, version=None, imports=(), **environment):
    reported = ReportedEnvironment(version=version, **environment)
    return Report(numerical=True, framework=framework, imports=imports, environment=reported)


def run(environment, code):
    return subprocess.run([environment.python, "-c", code], capture_output=True, text=True, check=True).stdout.strip()


class Shelf:
    def __init__(self, folder, cache):
        self.folder, self.cache = folder, cache

    def add(self, name, *versions, requires=(), padding=0, tag="py3-none-any"):
        module = name.replace("-", "_")
        for version in versions:
            info = f"{module}-{version}.dist-info"
            metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
            with zipfile.ZipFile(self.folder / f"{module}-{version}-{tag}.whl", "w") as wheel:
                wheel.writestr(f"{module}/__init__.py", f"__version__ = {version!r}\n")
                wheel.writestr(f"{module}/padding", os.urandom(padding))
                wheel.writestr(
                    f"{info}/METADATA", "\n".join([*metadata, *(f"Requires-Dist: {r}" for r in requires), ""])
                )
                wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
                wheel.writestr(f"{info}/RECORD", "")

    def built(self):
        return sorted(path.name for path in self.cache.glob("environments/*"))
