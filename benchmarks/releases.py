"""Whether the probe disturbs scripts on a given release. Run: make releases RELEASES="torch==1.13.0 jax==0.4.18"

Each corpus script of that framework runs unobserved, and then under each kind of hook. An error that only a hook
brings is the probe's fault.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator

from benchmarks.accuracy import CORPUS
from repro.environments.environment import Environment, EnvironmentUnavailableError
from repro.environments.provide import environment_for
from repro.experiment.cell import UNOBSERVED, Cell
from repro.experiment.lab import Lab
from repro.experiment.run import Run
from repro.experiment.symptom.raised import is_failed_check
from repro.frameworks.base import FLOAT64
from repro.frameworks.registry import framework_for
from repro.intake.parse import parse_report
from repro.intake.report import Report
from repro.options import Options
from repro.sandbox.local import LocalRunner
from repro.sandbox.protocol import Runner

HOOKED = {"observed": Cell(), "float64": Cell(switches=(FLOAT64,)), "audit": Cell(audit="values")}
SECONDS = 60


def reports_of(framework: str, every: int) -> Iterator[tuple[str, Report]]:
    for path in sorted(CORPUS.glob(f"{framework}-*/issue.md"))[::every]:
        report = parse_report(path.read_text())
        if report.script and report.numerical and not report.missing:
            yield path.parent.name, report


def trouble(run: Run | None, report: Report) -> str:
    return "" if run is None or is_failed_check(run.raised, report.script or "") else run.trouble


def disturbances(report: Report, environment: Environment, runner: Runner) -> dict[str, str]:
    """By kind of run. Under "unobserved", why the script cannot run on this release at all."""
    lab = Lab(report, framework_for(report), Options(seconds=SECONDS), runner, lambda _: environment)
    lab.run_all([UNOBSERVED, Cell()])
    if own := trouble(lab.runs.get(UNOBSERVED), report):
        return {"unobserved": own}
    lab.run_all(HOOKED.values())
    return {kind: found for kind, cell in HOOKED.items() if (found := trouble(lab.runs.get(cell), report))}


def check(release: str, every: int) -> int:
    framework, _, version = release.partition("==")
    counts: Counter[str] = Counter()
    environment = None
    with LocalRunner() as runner:
        for name, report in reports_of(framework, every):
            environment = environment or environment_for(parse_report(f"```\nimport {framework}\n```"), release=version)
            found = disturbances(report, environment, runner)
            counts["not runnable" if "unobserved" in found else "disturbed" if found else "undisturbed"] += 1
            for kind, words in found.items():
                print(f"{release}  {name}  {kind}: {words}", flush=True)
    print(f"{release}: " + ", ".join(f"{count} {kind}" for kind, count in counts.most_common()))
    return counts["disturbed"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("releases", nargs="+", metavar="FRAMEWORK==VERSION")
    parser.add_argument("--every", type=int, default=1, help="take only every nth case")
    arguments = parser.parse_args()
    try:
        return int(sum(check(release, arguments.every) for release in arguments.releases) > 0)
    except EnvironmentUnavailableError as error:
        parser.error(str(error))


if __name__ == "__main__":
    sys.exit(main())
