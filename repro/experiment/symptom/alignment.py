"""Finds which printed row each pasted row is."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from repro.experiment.symptom.base import GROSS
from repro.experiment.symptom.printed import MAX_ROWS, PrintedRow, RowKey, magnitude, matches, split_rows
from repro.intake.report import Claim, Report

OTHER_PROCESSOR_SLACK = 1e-5
# A figure with this many digits is not hit by chance.
LONG_FIGURE = re.compile(r"(?<![\w.])-?\d{1,40}\.\d{5,40}(?:e[-+]?\d{1,3})?")
TELLING = 1e-5
FINDS_A_FAULT = re.compile(r"!=|>|\bnot\b|not_equal|\.ne\(|isnan|isinf")  # so True is the complaint
Rows = dict[RowKey, PrintedRow]


@dataclass
class Pasted:
    got: Rows = field(default_factory=dict)
    expected: Rows = field(default_factory=dict)
    on_cpu: Rows = field(default_factory=dict)  # the same statement's output from the reporter's CPU
    again: Rows = field(default_factory=dict)  # its output in another run
    constants: list[tuple[float, ...]] = field(default_factory=list)  # expected, but of no one row


def _score(pasted: PrintedRow, claim: Claim, key: RowKey, ours: PrintedRow) -> float:
    """Zero rules the pairing out."""
    if (claim.line is not None and claim.line not in key[:2]) or (pasted.kind == "truth") != (ours.kind == "truth"):
        return 0
    shared = len(pasted.words & ours.words) / len(pasted.words | ours.words) if pasted.words | ours.words else 1
    close = matches(ours, pasted, OTHER_PROCESSOR_SLACK)
    tied = claim.line is not None
    if len(pasted.values) != len(ours.values):
        shortened = len(pasted.values) < len(ours.values) and (close or tied or (pasted.words and shared == 1))
        return 1 + close if shortened else 0
    if pasted.words and ours.words and not shared and not (close or tied):
        return 0
    return 2 + 2 * shared + 2 * close + (claim.in_prose and ours.gap)


def _align(claims: Sequence[Claim], rows: Rows) -> tuple[Rows, list[tuple[Claim, PrintedRow]]]:
    """The best pairing that keeps the order, and the pasted rows that it leaves over."""
    pasted = [(claim, row) for claim in claims for row in split_rows(claim.text)][:MAX_ROWS]
    ours = list(rows.items())
    best = [[0.0] * (len(ours) + 1) for _ in range(len(pasted) + 1)]
    for i in reversed(range(len(pasted))):
        for j in reversed(range(len(ours))):
            score = _score(pasted[i][1], pasted[i][0], *ours[j])
            best[i][j] = max(best[i + 1][j], best[i][j + 1], score + best[i + 1][j + 1])
    placed: Rows = {}
    left_over = []
    j = 0
    for i, (claim, row) in enumerate(pasted):
        for at in range(j, len(ours)):
            score = _score(row, claim, *ours[at])
            if score and best[i][j] == score + best[i + 1][at + 1]:
                placed[ours[at][0]], j = row, at + 1
                break
        else:
            left_over.append((claim, row))
    return placed, left_over


def align(report: Report, rows: Rows) -> Pasted:
    claims = [claim for claim in report.claims if not claim.raised and not claim.setting]
    got = [claim for claim in claims if claim.role == "got"]
    pasted = Pasted()
    pasted.got, left_over = _align(got, rows)
    good = [claim for claim in got if claim.judged == "right" or (claim.device == "cpu" and report.device != "cpu")]
    if left_over and 0 < len(good) < len(got):
        # More was pasted than one run prints: the script was run once where it is right and once where it is not.
        bad, over = _align([claim for claim in got if claim not in good], rows)
        counterpart = _align(good, rows)[0]
        if set(bad) & set(counterpart):
            pasted.got, left_over = bad, over
            (pasted.on_cpu if report.device in ("gpu", "tpu") else pasted.expected).update(counterpart)
    for claim, row in left_over:
        # Pasted out of order, or from another run.
        alone = [claim.model_copy(update={"text": row.text})]
        free = _align(alone, {key: ours for key, ours in rows.items() if key not in pasted.got})[0]
        again = {} if free else _align(alone, {key: rows[key] for key in pasted.got})[0]
        pasted.got.update(free)
        pasted.again.update(again)
    _sort_repeats(report, rows, pasted)
    _place_expected([claim for claim in claims if claim.role == "expected"], rows, pasted)
    _place_named_figures(report, rows, pasted)
    return pasted


def _sort_repeats(report: Report, rows: Rows, pasted: Pasted) -> None:
    """Of two results of one statement, find the one that the reporter is content with."""
    for key, again in list(pasted.again.items()):
        both = (pasted.got[key], again)
        from_cpu = [row for row in both if "cpu" in row.words] or [row for row in both if matches(rows[key], row)]
        if rows[key].gap and again.kind == "truth":
            statement = "".join((report.script or "").split("\n")[key[0] - 1 : key[0]])
            is_bad = float(bool(FINDS_A_FAULT.search(statement)))
            pasted.again[key], pasted.got[key] = sorted(both, key=lambda row: row.values[0] == is_bad)
        elif rows[key].gap:
            pasted.again[key], pasted.got[key] = sorted(both, key=lambda row: magnitude(row.values))
        elif report.device in ("gpu", "tpu") and len(from_cpu) == 1:
            pasted.on_cpu[key], pasted.got[key] = from_cpu[0], both[both[0] is from_cpu[0]]
            del pasted.again[key]


def _place_expected(claims: Sequence[Claim], rows: Rows, pasted: Pasted) -> None:
    loose = [claim for claim in claims if claim.in_prose and claim.line is None]
    placed, left_over = _align([claim for claim in claims if claim not in loose], rows)
    pasted.expected.update(placed)
    unplaced = [row for _, row in left_over] + [row for claim in loose for row in split_rows(claim.text)]
    pasted.constants = [row.values for row in unplaced if row.kind != "truth"]


def _place_named_figures(report: Report, rows: Rows, pasted: Pasted) -> None:
    """Our row is the right one if, wherever it differs from the pasted row, it has a figure that the prose gives."""
    if report.device in ("gpu", "tpu") or report.intermittent:
        return
    printed = " ".join([report.script or "", *(claim.text for claim in report.claims if claim.role == "got")])
    named = [float(each) for each in LONG_FIGURE.findall(report.text)[:MAX_ROWS] if each not in printed]
    for key, row in pasted.got.items():
        pairs = zip(rows[key].values, row.values, strict=False)
        changed = [ours for ours, theirs in pairs if not math.isclose(ours, theirs, rel_tol=GROSS)]
        if changed and all(any(math.isclose(ours, each, rel_tol=TELLING) for each in named) for ours in changed):
            pasted.expected.setdefault(key, rows[key])
