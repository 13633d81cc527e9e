"""Whether `repro run --bisect` finds each labelled fix. Run: make bisection [CASES="mxnet-add"]"""

import argparse
import json
import math
import subprocess
import sys
import time
from pathlib import Path

from packaging.version import Version

from benchmarks.accuracy import CORPUS, REPRO
from repro.verdict import Standing, Verdict


def run(report: str, *flags: str) -> tuple[Verdict, float]:
    started = time.monotonic()
    done = subprocess.run([REPRO, "run", "-", "--json", *flags], input=report, capture_output=True, text=True)
    return Verdict.model_validate_json(done.stdout), time.monotonic() - started


def measure(case: Path, label: str, keep: Path | None) -> bool:
    """A label is the first good release that was tried, so an earlier one may be right too."""
    verdict, seconds = run((case / "issue.md").read_text(), "--bisect")
    if keep:
        (keep / f"{case.name}.json").write_text(verdict.model_dump_json(indent=2))
    timeline, test = verdict.timeline, verdict.regression_test
    if timeline is None:
        print(f"{case.name:<34}{label:<8} no timeline: {verdict.outcome} {' '.join(verdict.follow_up_notes)}")
        return False
    ran = Version(Version(verdict.ran_version or "0").base_version)
    newer = sum(Version(each.version) > ran for each in timeline.releases)
    older = sum(Version(each.version) < ran for each in timeline.releases)
    skipped = sum(each.standing is Standing.SKIPPED for each in timeline.releases)
    found = verdict.fixed_in is not None and Version(verdict.fixed_in) <= Version(label)
    count = len(timeline.installable)
    print(
        f"{case.name:<34}{label:<8}{verdict.fixed_in or '-':<8}{timeline.first_bad:<11}{count:>3}"
        f"{math.log2(count) + 2:>9.1f}{newer:>7}{older:>7}{skipped:>9}{'yes' if test and test.passes_on else 'no':>6}"
        f"{seconds:>9.0f}{'' if found else '  MISS'}",
        flush=True,
    )
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", nargs="*", default=[""], help="only the cases whose name starts with one of these")
    parser.add_argument("--keep", type=Path, help="a folder for the verdicts")
    arguments = parser.parse_args()
    labels = {path.parent: json.loads(path.read_text()).get("fixed_in") for path in CORPUS.glob("*/expect.json")}
    cases = sorted(case for case, label in labels.items() if label and case.name.startswith(tuple(arguments.prefixes)))
    print(f"{'case':<34}label   found   first bad    n  log2n+2  newer  older  skipped  test  seconds")
    found = [measure(case, labels[case], arguments.keep) for case in cases]
    print(f"\nThe labelled release, or an earlier one: {sum(found)} of {len(found)}")
    return int(not found or not all(found))


if __name__ == "__main__":
    sys.exit(main())
