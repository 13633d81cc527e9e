"""Puts the readers together."""

from repro.intake.report import Report
from repro.reading.diffs import diff_signs
from repro.reading.outputs import output_signs
from repro.reading.patches import split_off_diff
from repro.reading.requests import requests_for
from repro.reading.setting import hardware_signs, setting_of
from repro.reading.signs import suspects
from repro.reading.statements import statement_signs
from repro.reading.tracebacks import traceback_signs
from repro.reading.trials import trial_signs
from repro.values import Value
from repro.verdict import Cause

MAX_FINDINGS = 6


class Reading(Value):
    causes: tuple[Cause, ...] = ()  # best first
    findings: tuple[str, ...] = ()  # what was read and is no suspect's evidence
    requests: tuple[str, ...] = ()  # what to ask for besides `Report.missing`


def read_report(report: Report) -> Reading:
    prose, diff = split_off_diff(report.text)
    setting = setting_of(report)
    signs = [
        *traceback_signs(prose),
        *output_signs(report, setting),
        *diff_signs(diff),
        *trial_signs(report, setting),
        *statement_signs(prose),
    ]
    causes = suspects([*signs, *hardware_signs(report, setting)])
    told = {sentence for cause in causes for sentence in cause.evidence}
    findings = list(dict.fromkeys(sign.sentence for sign in signs if sign.sentence not in told))
    requests = tuple(requests_for(report, setting, causes))
    return Reading(causes=causes, findings=tuple(findings[:MAX_FINDINGS]), requests=requests)


def read_diff(diff: str) -> tuple[Cause, ...]:
    """The causes that a pull request's diff appears to address, best first."""
    return suspects(diff_signs(diff))
