"""How often `repro run` gives the labelled verdict on the corpus. Run: make accuracy [CASES="mxnet- torch-conv"]"""

import argparse
import subprocess
import sys
import time
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel, ValidationError

CORPUS = Path(__file__).parent.parent / "corpus"
REPRO = Path(sys.executable).with_name("repro")
SYMPTOM_SHOWN = ("reproduced", "emulated")
CONFIDENT = ("confirmed", "likely")
# One row shows the symptom, and it takes another to isolate its cause.
MIN_ROWS = 2
MIN_SHARE_RIGHT = 0.9
# Well over a job's budget, since the first use of a release also builds its environment.
TIMEOUT_SECONDS = 900


class Mark(StrEnum):
    RIGHT = "right"
    MISS = "miss"
    WRONG = "WRONG"


class Label(BaseModel):
    """A case's expect.json; corpus/README.md describes the fields."""

    framework: str | None
    outcome: str
    also_outcome: str | None = None
    causes: list[str]
    op: str | None
    suspect: str | None = None
    missing: list[str] = []


class Cause(BaseModel):
    id: str | None = None
    confidence: str | None = None
    operator: str | None = None


class Row(BaseModel):
    runs: int = 0


class Answer(BaseModel):
    """The part of `repro run --json` that is judged."""

    outcome: str
    causes: list[Cause] = []
    matrix: list[Row] = []
    missing: list[str] = []

    @property
    def best(self) -> Cause:
        return self.causes[0] if self.causes else Cause()


@dataclass(frozen=True)
class Score:
    framework: str
    mark: Mark
    operator_named: bool | None


def mark(answer: Answer, label: Label) -> Mark:
    best = answer.best
    confident = best.confidence in CONFIDENT
    confirmed_by_emulation = answer.outcome == "emulated" and best.confidence == "confirmed"
    if confirmed_by_emulation or (confident and best.id not in label.causes):
        return Mark.WRONG
    isolated = confident and sum(row.runs > 0 for row in answer.matrix) >= MIN_ROWS
    requirements = (
        answer.outcome in (label.outcome, label.also_outcome),
        isolated or label.outcome not in SYMPTOM_SHOWN,
        label.suspect in (None, best.id),
        all(name in " ".join(answer.missing) for name in label.missing),
    )
    return Mark.RIGHT if all(requirements) else Mark.MISS


def operator_named(answer: Answer, label: Label) -> bool | None:
    """None where the case has no operator. Layers spell names differently, so either may contain the other."""
    if label.outcome not in SYMPTOM_SHOWN or not label.op:
        return None
    given, wanted = (name.lower().replace("_", "") for name in (answer.best.operator or "", label.op))
    return bool(given) and (given in wanted or wanted in given)


def triage(report: Path) -> Answer:
    """The report goes in on stdin, so that neither its label nor its folder's name can be seen."""
    try:
        done = subprocess.run(
            [REPRO, "run", "-", "--json", "--no-newest"],
            input=report.read_bytes(),
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return Answer(outcome="timed out")
    try:
        return Answer.model_validate_json(done.stdout)
    except ValidationError:
        sys.stderr.write(done.stderr.decode(errors="replace"))
        return Answer(outcome="no verdict")


def score(case: Path, width: int) -> Score:
    label = Label.model_validate_json((case / "expect.json").read_bytes())
    start = time.monotonic()
    answer = triage(case / "issue.md")
    result = Score(label.framework or "none", mark(answer, label), operator_named(answer, label))
    words = [answer.outcome, answer.best.id, answer.best.confidence, answer.best.operator]
    if result.mark is not Mark.RIGHT or result.operator_named is False:
        wanted = (label.outcome, " or ".join(label.causes) or label.suspect, label.op)
        words.append(f"(label: {', '.join(filter(None, wanted))})")
    verdict = " ".join(filter(None, words))
    print(f"{case.name:<{width}}  {result.mark:<5}{time.monotonic() - start:>9.1f}  {verdict}", flush=True)
    return result


def totals(name: str, scores: list[Score]) -> str:
    counts = [sum(each.mark is kind for each in scores) for kind in Mark]
    named = [each.operator_named for each in scores if each.operator_named is not None]
    operators = f"{sum(named)}/{len(named)}"
    return f"{name:<12}{len(scores):>6}{counts[0]:>7}{counts[1]:>6}{counts[2]:>19}{operators:>16}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", nargs="*", default=[""], help="only the cases whose name starts with one of these")
    prefixes = tuple(parser.parse_args().prefixes)
    cases = sorted(label.parent for label in CORPUS.glob("*/expect.json") if label.parent.name.startswith(prefixes))
    if not cases:
        parser.error(f"no case in {CORPUS} starts with {' or '.join(prefixes)}")

    width = max(len(case.name) for case in cases)
    print(f"{'case':<{width}}  mark   seconds  verdict")
    scores = [score(case, width) for case in cases]
    print(f"\n{'framework':<12}{'cases':>6}{'right':>7}{'miss':>6}{'confidently wrong':>19}{'operator named':>16}")
    for framework in sorted({each.framework for each in scores}):
        print(totals(framework, [each for each in scores if each.framework == framework]))
    print(totals("all", scores))
    marks = [each.mark for each in scores]
    return int(Mark.WRONG in marks or marks.count(Mark.RIGHT) < MIN_SHARE_RIGHT * len(marks))


if __name__ == "__main__":
    sys.exit(main())
