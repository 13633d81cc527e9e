"""A value is cast to an integer type that has no room for it."""

import re

from repro.causes import overflow
from repro.causes.base import Case, Judgement, Shown
from repro.experiment.cell import Role
from repro.frameworks.base import by_option
from repro.verdict import Confidence

ID, EXPLANATION = overflow.ID, overflow.EXPLANATION
WORKAROUND = (
    "Cast to an integer type that holds every value, or clamp first. What a float becomes outside the type's range is "
    "undefined, and differs between processors."
)
CASTS = re.compile(r"""\.(?:astype|to|type|type_as|int|long|short|byte|char)\(|["']Cast["']""")
CONTROL = by_option("casts widened after they wrap", Role.ROOM, "unfit_casts", "control")
WITH_ROOM = by_option("casts given an integer type with room", Role.ROOM, "unfit_casts")


def judge(case: Case) -> Judgement:
    script = case.evidence.report.script or ""
    if case.evidence.symptom.is_error or not case.anchor.steady or not CASTS.search(script):
        return None
    if case.anchor.cell.switches or case.audit().fault:
        return None
    (roomy,) = case.evidence.test(case.anchor, [WITH_ROOM])
    if not (roomy.cured or overflow.moves_guessed_figures(case, roomy)):
        return None
    # The wider type also changes what later operators compute in, and what an index means.
    (control,) = case.evidence.test(case.anchor, [CONTROL])
    if control.cured or control.signatures == roomy.signatures:
        return None
    casts = list(roomy.runs[0].trace.acted["unfit_casts"])
    first = f"{' and '.join(f'`{name}`' for name in casts)} meets a value that its integer type cannot hold."
    cure = case.cure(roomy) if roomy.cured else f"With {roomy.label} it gives {case.result(roomy)}."
    return Shown((first, cure), Confidence.LIKELY, casts[0] if len(casts) == 1 else None, workaround=WORKAROUND)
