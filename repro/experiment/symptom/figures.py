"""Symptoms of scripts that only print."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from repro.experiment.cell import Role
from repro.experiment.run import Run, Site
from repro.experiment.symptom.alignment import OTHER_PROCESSOR_SLACK, Rows
from repro.experiment.symptom.base import GROSS, Reading, Symptom, compared_gap, fits, rounding_level
from repro.experiment.symptom.discrepancy import DEFINITE, Discrepancy, Kind
from repro.experiment.symptom.printed import PrintedRow, RowKey, distance, magnitude, matches, rows_of
from repro.figures import figure
from repro.verdict import State

# A discrepancy is gone once it has shrunk this many times.
COLLAPSE = 20
GARBAGE = 1e15  # a gap this large says nothing of the values' own size
# Pairs this close to the closest are the ones that the reporter meant to agree.
SAME_ORDER = 100
MAX_SHOWN_CHARS = 70
SAME_INPUTS_FACTOR = 2.2  # the largest gap may be one step of the type here, and two there
OTHER_ORDER = 30  # unseeded inputs do not move a result's size this many times
COUNTS_NOT_FINITE = re.compile(r"(?<![a-z])(?:is|has|any|num|n)?(?:nan|inf|finite)s?(?![a-z])", re.IGNORECASE)
UNITS = {Kind.GAP: "gap", Kind.NOT_FINITE: "", Kind.TRUTH: "", Kind.CONSTANT: ""}


def shown(row: PrintedRow) -> str:
    text = row.text.replace("`", "'")
    return f"`{text if len(text) <= MAX_SHOWN_CHARS else text[:MAX_SHOWN_CHARS] + '…'}`"


def signature(rows: Rows, keys: Sequence[RowKey]) -> str:
    return repr([rows[key].values for key in keys])


class PrintedSymptom(Symptom):
    keys: Sequence[RowKey] = ()
    handler_lines: frozenset[int] = frozenset()  # where its rows are printed only on catching a failed check

    def read(self, run: Run) -> Reading:
        rows = rows_of(run.outputs)
        if self.handler_lines and not run.trouble and not any(each.line in self.handler_lines for each in run.outputs):
            return Reading(State.ABSENT, "the check passes", 0.0)
        if not all(key in rows for key in self.keys):
            return Reading(State.FAILED, run.trouble) if run.trouble else self._read_part(rows)
        trials = max(rows[key].trials for key in self.keys)
        return replace(self._read(run, rows), signature=signature(rows, self.keys), trials=trials)

    def _read(self, run: Run, rows: Rows) -> Reading:
        raise NotImplementedError

    def _read_part(self, rows: Rows) -> Reading:
        return Reading(State.OTHER, "prints something else")


class WrongFigures(PrintedSymptom):
    """The pasted rows, and the discrepancies that make them wrong."""

    def __init__(
        self, pasted: Rows, found: list[Discrepancy], baseline: Rows, stated: bool = True, gemms: Sequence[Site] = ()
    ) -> None:
        """`gemms` are those on the posed GPU."""
        self.keys, self.stated, self._gemms = list(pasted), stated, gemms
        self._pasted, self._baseline, self._all = pasted, baseline, found
        self._definite = [each for each in found if each.kind in DEFINITE]
        self.is_guess = not self._definite
        self._guessed = [each for each in found if each.kind not in DEFINITE]
        pairs = [each for each in found if each.kind in (Kind.PAIR, Kind.COLUMNS)]
        closest = min((each.reported or 0 for each in pairs), default=0)
        self._tight = [each for each in pairs if (each.reported or 0) <= closest * SAME_ORDER]
        self._truths = [each for each in found if each.kind is Kind.TRUTH]
        self._sizing = (self._definite + self._truths + self._tight) or self._guessed
        sized = self._definite or self._tight or self._truths or self._guessed
        self._main = max(sized, key=lambda each: (not math.isinf(each.reported or 0), each.reported or 0))
        self.counts_not_finite = self._main.kind in (Kind.GAP, Kind.TRUTH) and any(
            (baseline[key].counts_not_finite or COUNTS_NOT_FINITE.search(pasted[key].text))
            and pasted[key].kind != "real"
            for key in self._main.keys
        )
        self.size = self._main.reported if stated and self._main.kind is not Kind.TRUTH else None
        # Where it is not known which rows should agree, the rows themselves say more than any one gap.
        several = self._main.kind is Kind.PAIR and len(self._tight) > 1 and (self._main.reported or 0) > GROSS
        self._shows_rows = several or self._main.kind is Kind.CONSTANT
        self.unit = "" if several else UNITS.get(self._main.kind, "relative gap")
        self.reported = self._describe(pasted, self._main.reported or 0) if stated else ""
        self.description = "the script prints " + " and ".join(shown(pasted[key]) for key in self._worst_keys(pasted))

    def _worst_keys(self, rows: Rows) -> Sequence[RowKey]:
        if self._main.kind in (Kind.GAP, Kind.COLUMNS):
            return [self._main.worst_key(rows)]
        if self._shows_rows:
            changed = [key for key in self.keys if not matches(rows[key], self._pasted[key], OTHER_PROCESSOR_SLACK)]
            involved = {key for each in self._guessed for key in each.keys}
            return [key for key in changed or self.keys if key in involved or changed][-2:]
        return self._main.keys

    def _describe(self, rows: Rows, size: float) -> str:
        if self._shows_rows:
            return ", ".join(shown(rows[key]) for key in self._worst_keys(rows))
        if self._main.kind in UNITS or math.isinf(size):
            return shown(rows[self._worst_keys(rows)[0]])
        return f"{self.unit} {figure(size)}"

    def _read(self, run: Run, rows: Rows) -> Reading:
        sizes = {each: each.measure(rows, self._baseline) for each in self._all}
        size = sizes[self._main]
        relative = compared_gap(run) if self._main.kind in (Kind.GAP, Kind.TRUTH) else size
        from_zero = self._main.floor if self._main.kind is not Kind.COLUMNS else 0
        reading = Reading(State.OTHER, self._describe(rows, size), size, relative=relative, from_zero=from_zero or None)
        exact = all(matches(rows[key], row) for key, row in self._pasted.items())
        gone = {each for each, size in sizes.items() if _collapsed(each, size)}
        if self._cured(rows, gone):
            return replace(reading, state=State.ABSENT)
        # Where the plain run gives the pasted figures themselves, a switch that gives others has changed the answer.
        by_size = not (run.cell.switches and self._is_pasted(self._baseline)) or self._is_pasted(rows)
        if exact or (by_size and all(self._fits(each, sizes[each], rows, run) for each in self._sizing)):
            return replace(reading, state=State.SHOWS, exact=exact and self.stated)
        return replace(reading, maybe_right=bool(self._definite) and gone >= set(self._definite))

    def _read_part(self, rows: Rows) -> Reading:
        """A list of the wrong elements has no figures once their count is zero."""
        gaps = [each for each in self._definite if each.kind is Kind.GAP and set(each.keys) <= set(rows)]
        if self._main not in gaps or not all(_collapsed(each, each.measure(rows, {})) for each in gaps):
            return super()._read_part(rows)
        size = self._main.measure(rows, {})
        return Reading(State.ABSENT, self._describe(rows, size), size)

    def _is_pasted(self, rows: Rows) -> bool:
        real = [key for key, row in self._pasted.items() if row.kind == "real"]
        return bool(real) and all(matches(rows[key], self._pasted[key], OTHER_PROCESSOR_SLACK) for key in real)

    def _fits(self, discrepancy: Discrepancy, size: float, rows: Rows, run: Run) -> bool:
        if discrepancy.kind is Kind.GAP and rows[discrepancy.keys[0]].kind == "count" and not run.cell.emulated:
            return size > 0
        if discrepancy.kind is Kind.EXPECTED and not self._same_inputs(rows):
            return False
        # A number in the prose may be meant for one element, and then the others are somewhat off it in any run.
        if discrepancy.kind is Kind.CONSTANT and self._only_one_is_meant(discrepancy, rows):
            return False
        if discrepancy.kind is Kind.NOT_FINITE and not self._gemms and self._has_inf_for_nan(rows, discrepancy.keys[0]):
            return False
        if discrepancy.kind is Kind.GAP and self._is_short_of_a_narrow_sum(size, discrepancy.reported or 0, run):
            return False
        # A relative gap ends at 1, so by itself it cannot tell noise from a GPU's far larger error.
        if discrepancy.kind in (Kind.PAIR, Kind.COLUMNS, Kind.CPU) and self._gemms:
            ours, theirs = (magnitude(*(each[key].values for key in discrepancy.keys)) for each in (rows, self._pasted))
            if ours * OTHER_ORDER < theirs:
                return False
        return fits(size, discrepancy.reported or 0, run.cell)

    def _only_one_is_meant(self, constant: Discrepancy, rows: Rows) -> bool:
        ours, pasted = rows[constant.keys[0]], self._pasted[constant.keys[0]]
        changed = [
            now
            for now, was in zip(ours.values, pasted.values, strict=False)
            if not math.isclose(now, was, rel_tol=GROSS)
        ]
        are_met = all(math.isclose(each, constant.target[0], rel_tol=GROSS) for each in changed)
        return len(constant.target) == 1 and 0 < len(changed) < len(ours.values) and are_met

    def _has_inf_for_nan(self, rows: Rows, key: RowKey) -> bool:
        """With the same figures around it. That inf may be the very answer that the reporter wanted."""
        ours, pasted = rows[key], self._pasted[key]
        as_nan = replace(ours, values=tuple(math.nan if math.isinf(each) else each for each in ours.values))
        is_same = magnitude(pasted.values) > 0 and matches(as_nan, pasted, OTHER_PROCESSOR_SLACK)
        return is_same and not any(map(math.isnan, ours.values))

    def _is_short_of_a_narrow_sum(self, size: float, reported: float, run: Run) -> bool:
        """In half precision such a sum errs only a few times more than rounding. On the same inputs, that tells."""
        is_half = any({"float16", "bfloat16"} & set(site.dtypes) for site in self._gemms)
        if not is_half or any(switch.role is Role.GEMM for switch in run.cell.switches):
            return False
        precise = [key for key, row in self._pasted.items() if row.kind == "real" and all(row.precision)]
        is_seeded = any(matches(self._baseline[key], self._pasted[key]) for key in precise)
        return is_seeded and size * SAME_INPUTS_FACTOR < reported

    def _same_inputs(self, rows: Rows) -> bool:
        """Expected figures mean nothing for other inputs: unless they are a constant, some must have been hit."""
        expected = [each for each in self._definite if each.kind is Kind.EXPECTED]
        return all(
            len(set(each.target)) == 1
            or each.measure(rows, {}) < GROSS
            or any(
                distance((a,), (b,)) <= 1e-4 * abs(b)
                for a, b in zip(rows[each.keys[0]].values, each.target, strict=False)
            )
            or matches(rows[each.keys[0]], self._pasted[each.keys[0]], OTHER_PROCESSOR_SLACK)
            for each in expected
        )

    def _is_premise(self, truth: Discrepancy) -> bool:
        return all(truth.target) and self._baseline[truth.keys[0]].gap

    def _cured(self, rows: Rows, gone: set[Discrepancy]) -> bool:
        if self._definite and gone >= set(self._definite):
            # Finite is not yet right, where a row beside it says what right is.
            only_finite = all(each.kind is Kind.NOT_FINITE for each in self._definite)
            partners = [each for each in self._guessed if math.isinf(each.reported or 0) and _says_right(each, rows)]
            return not (only_finite and partners) or bool(gone & set(partners))
        if any(each.kind is not Kind.GAP for each in set(self._definite) - gone):
            return False
        # A pasted check that passes is the reporter's premise, where there are figures to object to.
        complaints = {each for each in self._truths if not (self._tight and self._is_premise(each))}
        if gone & complaints or (self._tight and gone >= set(self._tight)):
            return True
        agreed = [each for each in gone if each.kind in (Kind.PAIR, Kind.CONSTANT)]
        if not agreed or self._definite:
            return False
        # Each row that moved must have moved to one that stayed: two wrong rows may agree too.
        threshold = min(1.0, *(each.reported or 0 for each in agreed)) / COLLAPSE
        moved = {key for key in self.keys if _moved(rows[key], self._baseline[key]) > threshold}
        return all(any(key in each.keys and len(set(each.keys) & moved) == 1 for each in agreed) for key in moved)


def _says_right(discrepancy: Discrepancy, rows: Rows) -> bool:
    """A lone number in the prose may be meant for one element only, and the rows of a table are not meant to agree."""
    first = discrepancy.keys[0]
    if discrepancy.kind is Kind.CONSTANT:
        return len(discrepancy.target) == len(rows[first].values)
    in_table = discrepancy.keys[-1][:2] == first[:2] and sum(key[:2] == first[:2] for key in rows) > 2
    return discrepancy.kind is Kind.COLUMNS or not in_table


def _collapsed(discrepancy: Discrepancy, size: float) -> bool:
    reported = discrepancy.reported or 0
    if discrepancy.kind is Kind.GAP:
        return size <= (GROSS if reported > GARBAGE else reported / COLLAPSE) and not (size >= 1 and size.is_integer())
    return size <= min(reported, 0.2) / COLLAPSE


def _moved(row: PrintedRow, before: PrintedRow) -> float:
    return distance(row.values, before.values) / (magnitude(row.values, before.values) or 1)


class SameFigures(PrintedSymptom):
    """Pasted figures with nothing to say what the right ones are."""

    knows_right = False

    def __init__(self, pasted: Rows, baseline: Rows) -> None:
        self.keys, self._pasted, self._baseline = list(pasted), pasted, baseline
        self._baseline_matches = all(matches(baseline[key], row, OTHER_PROCESSOR_SLACK) for key, row in pasted.items())
        self.reported = shown(pasted[self.keys[-1]])
        self.description = f"the script prints {self.reported}"

    def _read(self, run: Run, rows: Rows) -> Reading:
        wanted = self._baseline if self._baseline_matches else self._pasted
        differing = [key for key in self.keys if not matches(rows[key], wanted[key])]
        relative = max(_moved(rows[key], self._pasted[key]) for key in self.keys)
        state = State.OTHER if differing else State.SHOWS
        text = shown(rows[(differing or self.keys)[-1]])
        return Reading(state, text, exact=not differing, relative=relative, maybe_right=bool(differing))


class AnyGap(PrintedSymptom):
    """Nothing was pasted and the first run looks right: the symptom is whatever would look wrong."""

    stated = False
    description = "a gap beyond rounding, a failed comparison or a NaN in what the script prints"

    def __init__(self, watched: list[Discrepancy], baseline: Run) -> None:
        self._baseline, self._level = rows_of(baseline.outputs), rounding_level(baseline)
        self._watched = watched
        self._quiet = {each: each.measure(self._baseline, self._baseline) for each in watched}
        self.keys = list(dict.fromkeys(key for each in watched for key in each.keys))

    def _read(self, run: Run, rows: Rows) -> Reading:
        for each in self._watched:
            size = each.measure(rows, self._baseline)
            if beyond_rounding(each, size, run, self._level) and size > COLLAPSE * self._quiet[each]:
                return Reading(State.SHOWS, shown(rows[each.keys[-1]]), size, relative=compared_gap(run))
        key = next((each.keys[-1] for each in self._watched if each.kind in (Kind.GAP, Kind.TRUTH)), self.keys[-1])
        return Reading(State.ABSENT, shown(rows[key]), 0.0)


def beyond_rounding(discrepancy: Discrepancy, size: float, run: Run, level: float) -> bool:
    if discrepancy.kind is Kind.GAP and rows_of(run.outputs)[discrepancy.keys[0]].kind == "real":
        compared = compared_gap(run)
        return size > 0 and (size if compared is None else compared) > level
    return size > level
