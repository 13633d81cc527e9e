"""Chooses the program to run among the body, the reporter's follow-ups, a command's own block and attached files."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from repro.intake import cues
from repro.intake.frameworks import framework_of
from repro.intake.inline import added_tests, inline_calls, inline_code
from repro.intake.listing import Segment
from repro.intake.notebook import attached_scripts
from repro.intake.programs import Program, find_programs, rank


@dataclass
class Choice:
    program: Program | None
    others: list[Program]
    outputs: list[Segment]
    origin: str = ""  # said among the repairs where the script is not the body's


def choose(
    body: list[Segment], follow_ups: list[list[Segment]], command: list[Segment], files: Mapping[str, bytes]
) -> Choice:
    later = [segment for follow_up in follow_ups for segment in follow_up if not segment.quoted]
    original = _best(body)
    if (chosen := _best([segment for segment in command if not segment.quoted])).program:
        joined = _best([*body, *command])
        if not _is_whole(chosen) and _is_whole(joined):
            return joined
        return _inherit(chosen, original, [], "Took the script from the /repro comment.")
    for index in reversed(range(len(follow_ups))):
        chosen = _best([segment for segment in follow_ups[index] if not segment.quoted])
        if chosen.program and _is_whole(chosen) and not _is_workaround(chosen.program.label):
            after = [segment for follow_up in follow_ups[index + 1 :] for segment in _loose_outputs(follow_up)]
            return _inherit(chosen, original, after, "Took the script from the reporter's later comment.")
    original.outputs += [segment for follow_up in follow_ups for segment in _loose_outputs(follow_up)]
    if original.program and not original.program.observes and (calls := inline_calls(body, original.program)):
        return _inherit(_best([*original.program.parts, *calls]), original, [], "Added the call that a sentence gives.")
    if _is_whole(original):
        return original
    if later and _is_whole(joined := _best([*body, *later])):
        return joined
    for name, segments in attached_scripts(files).items():
        is_imported = original.program and re.search(
            rf"(?:import|from) {re.escape(name.partition('.')[0])}\b", original.program.source
        )
        if (chosen := _best(segments)).program and not is_imported and (_is_whole(chosen) or not original.program):
            return _inherit(chosen, original, [], f"Took the script from the attached {name}.")
    if original.program is None and _is_whole(inline := _best(inline_code(body))):
        return _inherit(inline, original, [], "Took the script from code inside sentences.")
    if original.program is None and _is_whole(added := _best(added_tests(body))):
        return _inherit(added, original, [], "Took the test that a pasted diff adds.")
    return original


def _best(segments: list[Segment]) -> Choice:
    programs, early = find_programs(segments)
    if not programs:
        return Choice(None, [], early)
    prose = "\n".join(segment.text for segment in segments if segment.kind in ("prose", "other"))
    subject = framework_of((), prose) if len(programs) > 1 else None
    program = max(programs, key=lambda program: rank(program, subject))
    others = [other for other in programs if other is not program]
    # Outputs that follow a mere excerpt still belong to the script, unless each has its own.
    excerpts = [other for other in others if not (other.observes and (other.runnable or program.is_answered))]
    strays = [output for other in excerpts for output in other.outputs]
    return Choice(program, others, [*early, *program.outputs, *strays])


def _is_whole(choice: Choice) -> bool:
    program = choice.program
    return bool(program and program.runnable and (program.observes or program.imported))


def _is_workaround(label: str) -> bool:
    return (
        bool(re.search(r"(?i)work-?around", label))
        or cues.judgement(re.sub(r"(?i)correct\w*|working|right", "", label)) == "right"
    )


def _inherit(chosen: Choice, original: Choice, after: list[Segment], origin: str) -> Choice:
    """A replacement script that comes without output is held to the output pasted earlier."""
    answered = chosen.outputs or after or (chosen.program and any(line.pasted for line in chosen.program.lines))
    return Choice(chosen.program, chosen.others, [*chosen.outputs, *after] if answered else original.outputs, origin)


def _loose_outputs(segments: list[Segment]) -> list[Segment]:
    """Outputs in a follow-up, up to any code of its own."""
    end = next(
        (index for index, segment in enumerate(segments) if segment.kind == "code" and not segment.quoted),
        len(segments),
    )
    return [segment for segment in segments[:end] if segment.kind == "output" and not segment.quoted]
