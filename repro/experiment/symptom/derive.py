"""Chooses the symptom from what the reporter pasted and what the first run did."""

import ast
import math
import re
from collections.abc import Callable
from dataclasses import replace

from repro.experiment.run import Run
from repro.experiment.symptom.alignment import Pasted, Rows, align
from repro.experiment.symptom.audited import OperatorFault
from repro.experiment.symptom.base import Symptom, rounding_level
from repro.experiment.symptom.discrepancy import CLOSE_COLUMNS, DEFINITE, Kind, candidates, columns_in, present_in
from repro.experiment.symptom.figures import AnyGap, PrintedSymptom, SameFigures, WrongFigures, beyond_rounding
from repro.experiment.symptom.printed import rows_of
from repro.experiment.symptom.raised import CHECK_ERRORS, FailedCheck, OperatorError, is_failed_check, size_in
from repro.experiment.symptom.varying import VaryingFigures, VaryingPasses
from repro.intake.report import Raised, Report
from repro.intake.syntax import parse
from repro.intake.topic import names_a_value
from repro.verdict import State

ASSERTS = re.compile(r"\bassert|\bcheck_(?:consistency|numeric|symbolic)|gradcheck")
MAY_CHECK = re.compile(r"assert|check|test|verif|compar|valid|\braise\b", re.IGNORECASE)


def derive_symptom(report: Report, baseline: Run, audited: Callable[[], Run]) -> Symptom:
    raised = next((claim.raised for claim in report.claims if claim.raised and not claim.setting), None)
    script = report.script or ""
    if raised and raised.type not in CHECK_ERRORS and not _is_scripts_own(raised, baseline, script):
        return OperatorError(raised)
    if raised and _is_a_librarys_assertion(raised, script):
        return OperatorError(raised, is_about_values=False)
    rows = rows_of(baseline.outputs)
    pasted = align(_without_good_results(report), rows)
    if raised or is_failed_check(baseline.raised, script):
        check = FailedCheck(raised, baseline, script)
        # A bare assertion gives emulation no size to match, where the gap printed before it does.
        if check.size is not None or baseline.raised or not any(rows[key].gap for key in pasted.got):
            return check
    if pasted.got and not _shows_only_what_works(report, pasted, rows):
        symptom = _from_figures(report, pasted, baseline, audited)
        handlers = _lines_handling_a_check(script)
        if isinstance(symptom, PrintedSymptom) and {key[0] for key in symptom.keys} <= handlers:
            symptom.handler_lines = frozenset(handlers)
        return symptom
    if ASSERTS.search(script):
        return FailedCheck(None, baseline, script)
    return _from_first_run(report, pasted, baseline, audited)


def _lines_handling_a_check(script: str) -> set[int]:
    tree = parse(script)
    attempts = [node for node in ast.walk(tree) if isinstance(node, ast.Try)] if tree else []
    handlers = [
        each
        for node in attempts
        if any(ASSERTS.search(ast.unparse(step)) for step in node.body)
        for each in node.handlers
    ]
    return {line for each in handlers for line in range(each.lineno, (each.end_lineno or each.lineno) + 1)}


def _is_a_librarys_assertion(raised: Raised, script: str) -> bool:
    says_something_else = raised.message.strip() and not size_in(raised.message) and not names_a_value(raised)
    return bool(says_something_else) and not MAY_CHECK.search(script)


def _shows_only_what_works(report: Report, pasted: Pasted, rows: Rows) -> bool:
    """A gap of zero, where the accelerator's fault is told in words."""
    are_zero = all(rows[key].gap and row.kind != "truth" and not any(row.values) for key, row in pasted.got.items())
    return are_zero and report.device in ("gpu", "tpu") and not (pasted.expected or pasted.constants or pasted.on_cpu)


def _without_good_results(report: Report) -> Report:
    """If a report about an accelerator pastes only what its CPU printed, that is the good result and no symptom."""
    got = [claim for claim in report.claims if claim.role == "got"]
    if report.device == "cpu" and {claim.device for claim in got} == {"cpu", "gpu"}:  # and the other way round
        elsewhere = [claim for claim in got if claim.device == "gpu" and claim.in_prose and claim.judged != "wrong"]
        return report.model_copy(update={"claims": tuple(claim for claim in report.claims if claim not in elsewhere)})
    if report.device in ("gpu", "tpu") and all(claim.device == "cpu" and claim.judged != "wrong" for claim in got):
        return report.model_copy(update={"claims": tuple(claim for claim in report.claims if claim not in got)})
    return report


def _is_scripts_own(raised: Raised, baseline: Run, script: str) -> bool:
    if baseline.raised:
        return baseline.raised.type == raised.type and is_failed_check(baseline.raised, script)
    first_words = " ".join(raised.message.split()[:2])
    return f"raise {raised.type}" in script and first_words in script


def _from_figures(report: Report, pasted: Pasted, baseline: Run, audited: Callable[[], Run]) -> Symptom:
    rows = rows_of(baseline.outputs)
    found = present_in(candidates(pasted, pasted.got, rows), pasted.got, pasted.on_cpu)
    varied = any(row.values != pasted.got[key].values for key, row in pasted.again.items() if key in pasted.got)
    if report.intermittent and (not found or (varied and not any(each.kind in DEFINITE for each in found))):
        return VaryingFigures(list(pasted.got))
    one_statement = len({(key[:2], row.words) for key, row in pasted.got.items()}) == 1 and len(pasted.got) > 2
    if report.intermittent and one_statement and not any(each.kind in (*DEFINITE, Kind.TRUTH) for each in found):
        return VaryingPasses(list(pasted.got))
    if varied and not found:
        # Two results of one statement, from settings that the report does not tie to them: either may be right.
        pasted.constants += [row.values for row in pasted.again.values()]
        found = present_in(candidates(pasted, pasted.got, rows), pasted.got, pasted.on_cpu)
    if found:
        return WrongFigures(pasted.got, found, rows, gemms=baseline.trace.posed_gemms)
    same = SameFigures(pasted.got, rows)
    matched = same.read(baseline).state is State.SHOWS
    if (fault := audited().fault) and (matched or not fault.is_marginal):
        return OperatorFault(fault, stated=matched)
    # With nothing else to go on, two figures side by side were printed to be compared, however far apart.
    apart = present_in(columns_in(pasted.got, within=math.inf), pasted.got, {}) if matched else []
    return WrongFigures(pasted.got, apart, rows) if apart else same


def _from_first_run(report: Report, pasted: Pasted, baseline: Run, audited: Callable[[], Run]) -> Symptom:
    """Nothing that was pasted can be placed, so only what is wrong on its face counts."""
    rows, level = rows_of(baseline.outputs), rounding_level(baseline)
    watched = [
        replace(each, target=(0.0,)) if each.kind is Kind.TRUTH else each
        for each in candidates(pasted, rows, rows)
        if each.kind is not Kind.TRUTH or rows[each.keys[0]].gap
    ]
    wrong = [
        each for each in present_in(watched, rows, {}) if beyond_rounding(each, each.reported or 0, baseline, level)
    ]
    right = [each for each in watched if each.keys not in [bad.keys for bad in wrong if bad.kind is each.kind]]
    if any(each.kind in (*DEFINITE, Kind.TRUTH) for each in wrong):
        return WrongFigures(rows, wrong, rows, stated=False)
    if (fault := audited().fault) and not fault.is_marginal:
        return OperatorFault(fault, stated=False)
    # Columns that were printed to be compared, and are far apart.
    if apart := [each for each in wrong if each.kind is Kind.COLUMNS and (each.reported or 0) > CLOSE_COLUMNS]:
        return WrongFigures(rows, apart, rows, stated=False)
    if (
        report.intermittent
        and rows
        and not any(each.kind in (Kind.GAP, Kind.TRUTH, Kind.PAIR, Kind.COLUMNS) for each in right)
    ):
        return VaryingFigures(list(rows))
    if any(each.kind is not Kind.NOT_FINITE for each in right):
        return AnyGap(right, baseline)
    return OperatorFault(None, stated=False)
