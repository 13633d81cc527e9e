"""How long reading a report takes, and how that grows with its size. Run: .venv/bin/python -m benchmarks.parse"""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

from repro.intake.parse import parse_report

REPORTS = Path(__file__).parent.parent / "tests" / "intake" / "reports"
GITHUB_BODY = 65_536
SCRIPT = "# Wrong sum\n\n```python\nimport torch\nx = torch.ones(3)\nprint(x.sum())\n```\n"
SHAPES: dict[str, tuple[str, Callable[[int], str]]] = {
    "prose": (SCRIPT, lambda n: f"With a batch of {n} the sum is wrong on the GPU, but it is fine on the CPU.\n"),
    "pasted array": (SCRIPT + "```\n", lambda n: f" [{n}.25 -1.5e-03 0.125 7.0625 {n}.75 3.5 nan]\n"),
    "script": (SCRIPT + "```python\n", lambda n: f"y{n} = torch.nn.functional.relu(x * {n}).sum()\n"),
    "transcript": ("# Wrong sum\n\n>>> import torch\n", lambda n: f">>> torch.ones({n}).sum()\ntensor({n}.)\n"),
    "open brackets": (SCRIPT, lambda n: f"y{n} = torch.tensor([{n},\n"),
}


def seconds(text: str) -> float:
    start = time.process_time()
    parse_report(text)
    return time.process_time() - start


def fill(opening: str, line: Callable[[int], str], size: int) -> str:
    return (opening + "".join(map(line, range(size // len(line(0))))))[:size].rpartition("\n")[0]


def main() -> None:
    parse_report(SCRIPT)
    times = [seconds(path.read_text(encoding="utf-8")) for path in sorted(REPORTS.glob("*.md"))]
    print(f"{len(times)} reports: median {statistics.median(times) * 1e3:.1f} ms, slowest {max(times) * 1e3:.1f} ms")
    print(f"{'shape':<15}{'largest body':>14}{'ten times that':>16}{'ratio':>8}")
    for name, (opening, line) in SHAPES.items():
        once, tenfold = (seconds(fill(opening, line, size)) for size in (GITHUB_BODY, 10 * GITHUB_BODY))
        print(f"{name:<15}{once:>12.2f} s{tenfold:>14.2f} s{tenfold / once:>8.1f}")


if __name__ == "__main__":
    main()
