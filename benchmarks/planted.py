"""Plants each cause over several seeds, and prints the confusion matrix: `python -m benchmarks.planted mxnet 5`."""

import importlib
import sys
from collections import Counter

from repro.sandbox.local import LocalRunner
from tests.planted.planted import finding, triage_planted


def main(framework: str = "mxnet", seeds: str = "5", first_seed: str = "1") -> None:
    reports = importlib.import_module(f"tests.planted.reports_{framework}")
    print("| Planted | Verdicts | Operator right |\n|---|---|---|")
    with LocalRunner() as runner:
        for kind in reports.KINDS:
            cases = [reports.planted(kind, seed) for seed in range(int(first_seed), int(first_seed) + int(seeds))]
            found = [finding(triage_planted(case, runner)) for case in cases]
            verdicts = Counter(cause or f"{outcome}, no cause" for outcome, cause, _ in found)
            right = sum(operator == case.operator for case, (_, _, operator) in zip(cases, found, strict=True))
            operators = f"{right} of {len(cases)}" if cases[0].operator else ""
            listed = "; ".join(f"{count} `{name}`" for name, count in verdicts.most_common())
            print(f"| `{kind}` | {listed} | {operators} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
