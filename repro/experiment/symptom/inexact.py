"""The symptom of a report that does not say what it expected, where float64 prints other figures."""

import math
import re
from collections.abc import Iterable

from repro.experiment.run import Run
from repro.experiment.symptom.alignment import OTHER_PROCESSOR_SLACK, Pasted, Rows
from repro.experiment.symptom.base import GROSS, REAL_FACTOR, Reading, narrowest_type
from repro.experiment.symptom.discrepancy import DEFINITE, Kind, candidates, present_in
from repro.experiment.symptom.figures import COLLAPSE, PrintedSymptom, shown
from repro.experiment.symptom.printed import NUMBER, RowKey, distance, magnitude, matches, rows_of
from repro.intake.report import Report
from repro.verdict import State

Place = tuple[RowKey, int]
NEARER = 1000  # times, than the pasted figure is
LAST_DIGITS = 1e-3
NUMBER_WORDS = {"zero": 0.0, "zeros": 0.0, "one": 1.0, "ones": 1.0}
MAX_NAMED = 500
SMALLEST_NORMAL = {"bfloat16": 2.0**-126, "float16": 2.0**-14, "float32": 2.0**-126, "float64": 0.0}
NEAR_THE_LIMIT = 1e308
LOST_AT_MOST = 1e-8  # of the smallest normal number


class InexactFigures(PrintedSymptom):
    stated = False

    def __init__(self, pasted: Rows, baseline: Rows, exact: Rows, places: list[Place], lost: bool = False) -> None:
        self.lost_to_zero = lost
        self.keys, self._baseline, self._exact, self._places = list(pasted), baseline, exact, places
        self._key = max(places, key=lambda place: self._off(baseline, place))[0]
        self.reported = shown(pasted[self._key])
        self.description = f"the script prints {self.reported}, where exact arithmetic gives {shown(exact[self._key])}"

    def _off(self, rows: Rows, place: Place) -> float:
        key, index = place
        return distance(rows[key].values[index : index + 1], self._exact[key].values[index : index + 1])

    def _read(self, run: Run, rows: Rows) -> Reading:
        relative = max(
            self._off(rows, place) / (magnitude(self._baseline[place[0]].values, self._exact[place[0]].values) or 1)
            for place in self._places
        )
        if all(self._off(rows, place) * COLLAPSE < self._off(self._baseline, place) for place in self._places):
            state = State.ABSENT
        else:
            state = State.SHOWS if all(matches(rows[key], self._baseline[key]) for key in self.keys) else State.OTHER
        return Reading(state, shown(rows[self._key]), relative, relative=relative)


def inexact_figures(report: Report, pasted: Pasted, first: Run, wide: Run) -> InexactFigures | None:
    """None unless the figures that float64 changes land on named numbers, or move far."""
    baseline, exact = rows_of(first.outputs), rows_of(wide.outputs)
    if not all(key in exact and len(exact[key].values) == len(baseline[key].values) for key in pasted.got):
        return None
    changed = [
        (key, index)
        for key in pasted.got
        if baseline[key].kind != "truth" and (baseline[key].kind == "real" or baseline[key].arrays)
        for index, value in enumerate(baseline[key].values)
        if distance((value,), (exact[key].values[index],)) > baseline[key].precision[index]
    ]
    values = {(key, index): (baseline[key].values[index], exact[key].values[index]) for key, index in changed}
    material = [place for place, (was, now) in values.items() if _is_material(was, now)]
    lost = [place for place in material if _is_lost(baseline[place[0]].values, values[place][1], first)]
    if lost and prints_pasted(pasted.got, baseline):
        return InexactFigures(pasted.got, baseline, exact, lost, lost=True)
    # Figures that are all noise differ between processors. Others must be the reporter's own.
    if not prints_pasted(pasted.got, baseline) and not _is_like_pasted(pasted.got, baseline, material):
        return None
    # A script's literals are too many to explain a change in the last digits, which any figure has.
    named = _numbers_in([_prose(report), *([report.script or ""] if material else [])])
    real = [baseline[key] for key in pasted.got if baseline[key].kind == "real"]
    if len(changed) == sum(len(row.values) for row in real) and all(_is_residue(*each) for each in values.values()):
        named.append(0.0)  # nothing was pasted but what is left of a zero
    # A row that float64 leaves alone may be the script's own reference.
    steady = set(pasted.got) - {key for key, _ in changed}
    if material and any(exact[key].values == exact[moved].values for key in steady for moved, _ in material):
        return InexactFigures(pasted.got, baseline, exact, material)
    landed = [place for place in material or changed if any(_lands(*values[place], each) for each in named)]
    expected = [each[0] for each in pasted.constants if len(each) == 1]
    meets_expected = any(_lands(*values[place], each) for place in material for each in expected)
    if not landed or (2 * len(landed) < len(material or changed) and not meets_expected):
        return _dominated(pasted, baseline, exact, material)
    if not material and _is_still_wrong(pasted, exact, baseline):
        return None
    return InexactFigures(pasted.got, baseline, exact, landed)


def _dominated(pasted: Pasted, baseline: Rows, exact: Rows, material: list[Place]) -> InexactFigures | None:
    """The reporter's own figures are so far from float64's that this must be the complaint, whatever they expected."""
    far = [
        (key, index)
        for key, index in material
        if not baseline[key].gap
        and GROSS * magnitude(baseline[key].values, exact[key].values)
        < distance(baseline[key].values[index : index + 1], exact[key].values[index : index + 1])
    ]
    rows = {key: exact[key] for key in pasted.got}
    left = present_in(candidates(pasted, rows, baseline), rows, {**rows, **pasted.on_cpu})
    still_wrong = any(each.kind in DEFINITE and (each.reported or 0) > GROSS for each in left)
    if not far or still_wrong or not prints_pasted(pasted.got, baseline):
        return None
    return InexactFigures(pasted.got, baseline, exact, far)


def prints_pasted(pasted: Rows, rows: Rows) -> bool:
    return bool(pasted) and all(matches(rows[key], row, OTHER_PROCESSOR_SLACK) for key, row in pasted.items())


def _is_material(was: float, now: float) -> bool:
    """Not the last digits, and not the noise that stands for a zero."""
    if abs(now) > NEAR_THE_LIMIT:  # a stand-in for inf, which is no more exact than the narrower type's
        return False
    if not math.isfinite(was) or not was or (was.is_integer() and now.is_integer()):
        return math.isfinite(now)
    return abs(was - now) > LAST_DIGITS * max(abs(was), abs(now)) and max(abs(was), abs(now)) > LAST_DIGITS / 10


def _is_residue(was: float, now: float) -> bool:
    return abs(now) * NEARER**2 < abs(was) < math.inf


def _is_lost(row: tuple[float, ...], exact: float, first: Run) -> bool:
    """Zeros, where the exact value is just too small for the type. A far smaller one is noise."""
    smallest = SMALLEST_NORMAL[narrowest_type(first)]
    return not any(row) and smallest * LOST_AT_MOST < abs(exact) < smallest


def _is_like_pasted(pasted: Rows, baseline: Rows, material: list[Place]) -> bool:
    noisy = {key for key, _ in material}
    same = prints_pasted({key: row for key, row in pasted.items() if key not in noisy}, baseline) or noisy == set(
        pasted
    )
    ratios = [magnitude(baseline[key].values) / (magnitude(pasted[key].values) or math.inf) for key in noisy]
    return bool(noisy) and same and all(1 / REAL_FACTOR <= ratio <= REAL_FACTOR for ratio in ratios)


def _lands(was: float, now: float, named: float) -> bool:
    if not math.isfinite(was) or not was:
        return bool(named) and math.isclose(now, named, rel_tol=LAST_DIGITS)
    return abs(now - named) * NEARER < abs(was - named)


def _is_still_wrong(pasted: Pasted, exact: Rows, baseline: Rows) -> bool:
    """Something gross remains in float64, so the last digits are not what the report is about."""
    real = {key: exact[key] for key in pasted.got if exact[key].kind == "real"}
    found = candidates(pasted, real, baseline)
    left = [each for each in present_in(found, real, {**real, **pasted.on_cpu}) if (each.reported or 0) > GROSS]
    # An expected number may be meant for a count.
    constants = [each for each in found if each.kind is Kind.CONSTANT and len(real) == len(pasted.got)]
    all_missed = constants and sum(each.kind is Kind.CONSTANT for each in left) == len(constants)
    return bool(all_missed) or any(each.kind is not Kind.CONSTANT for each in left)


def _prose(report: Report) -> str:
    pasted = [claim.text for claim in report.claims if claim.role == "got" and not claim.in_prose]
    known = {line.strip() for text in (report.script or "", *pasted) for line in text.splitlines()}
    return "\n".join(line for line in report.text.splitlines() if line.lstrip("#>. \t").strip() not in known)


def _numbers_in(texts: Iterable[str]) -> list[float]:
    text = re.sub(r"\d+\.\d+\.\d+\S*", " ", "\n".join(texts))
    numbers = [float(token) for token in NUMBER.findall(text) if token.lower() not in ("true", "false")]
    numbers += [NUMBER_WORDS[word] for word in re.findall(r"[a-z]+", text.lower()) if word in NUMBER_WORDS]
    return [each for each in dict.fromkeys(numbers) if math.isfinite(each)][:MAX_NAMED]
