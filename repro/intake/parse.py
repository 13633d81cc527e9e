"""Reads a report into a Report. Nothing in it is run."""

import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType

from repro.intake import cues, outputs, prose, runs, shell
from repro.intake.claims import disown_expected, script_claims
from repro.intake.devices import device_in_prose, device_of_fault, gpu_is_the_reference, with_gpu_as_reference
from repro.intake.environment import read_environment
from repro.intake.files import find_attachments
from repro.intake.frameworks import framework_of
from repro.intake.listing import Segment, lines_of
from repro.intake.measured import measured_claims
from repro.intake.notebook import read_code
from repro.intake.programs import Program
from repro.intake.quoted import quoted_claims
from repro.intake.report import Claim, Report, Trial
from repro.intake.script import Script, build_script
from repro.intake.segments import read_segments
from repro.intake.stated import expects_match, prose_claims, remarked_expectations, with_section_roles
from repro.intake.syntax import parse
from repro.intake.tables import compared_claims, table_claims
from repro.intake.text import ODD_SPACES, NotTextError, ReportTooLargeError, check_size, clean, decode, plain_characters
from repro.intake.thread import Choice, choose
from repro.intake.topic import is_numerical
from repro.intake.trials import find_trials, variables_in_force

__all__ = ["NotTextError", "ReportTooLargeError", "decode", "parse_report", "parse_script"]

MAX_TITLE_CHARACTERS = 256  # GitHub's own limit
MAX_ALTERNATIVES = 4
NO_SCRIPT = (
    "A short, complete Python script that shows the problem, with the output that it gives and the one you expect."
)

_NO_FILES: Mapping[str, bytes] = MappingProxyType({})
_STRUCK_OUT = re.compile(r"~~[^~\n]{1,600}~~")
_BOILERPLATE = re.compile(
    r"(?i)\((?:paste|list|brief|if you|please|a clear|provide|put)\b|- \[[ x]\]|_No response_|please (?:run|paste|"
    r"provide|copy|feel free)\b|"
    r"a clear and concise|thanks? (?:you )?for (?:taking part|participating)|we recommend using|"
    r"this is an automated|#+ "
)


def parse_report(
    text: str, *, command: str | None = None, follow_ups: Sequence[str] = (), files: Mapping[str, bytes] = _NO_FILES
) -> Report:
    """`command` is the body of a /repro comment, `follow_ups` the reporter's comments, `files` attachments."""
    raw = [text, *follow_ups, command or ""]
    check_size(sum(map(len, raw)))
    texts = [clean(part) for part in raw]
    body, *later, commanded = (read_segments(part) for part in texts)
    whole_text = "\n\n".join(part for part in texts[:-1] if part)
    title = texts[0].partition("\n")[0].lstrip("# ")[:MAX_TITLE_CHARACTERS] if body and body[0].kind == "prose" else ""
    segments = [segment for part in (body, *later) for segment in part]
    own = [segment for segment in segments if not segment.quoted]
    sentences = _sentences(own, title)

    choice = choose(body, later, commanded, files)
    told = device_in_prose(sentences)
    script = build_script(choice.program, whole_text, files, told) if choice.program else None
    source = script.source if script else ""
    framework = script.framework if script else framework_of((), whole_text)
    device = device_of_fault(source, told, framework, whole_text)

    # Someone else's quoted words count only where the reporter's own give no version.
    written = _without_printed_figures(_as_written(own, whole_text, segments), own, source)
    environment = read_environment(written, sentences, framework, source)
    trials = find_trials(sentences, framework, device, environment.capability)
    variables, claims = _read_runs(choice, script, own, sentences, trials, environment.version)
    if script and script.tree and not any(claim.role == "got" for claim in claims):
        claims += compared_claims(own) or table_claims(own, script.tree)
    # A heading only sums up. A first line that ends like a sentence is the start of a report that has none.
    opening = cues.clauses(title) if title.endswith(".") and not texts[0].startswith("#") else []
    told_in, has_pasted_output = opening + sentences[bool(title) :], any(claim.role == "got" for claim in claims)
    claims += with_section_roles(prose_claims(told_in, framework, has_pasted_output), own, framework)
    if script and script.tree and not has_pasted_output:
        claims += quoted_claims(told_in, script.tree, claims)
    if not any(claim.role == "got" for claim in claims):
        claims += measured_claims(told_in, source, claims)
    claims += remarked_expectations(source, claims)
    claims = disown_expected(claims, prose_claims(sentences[:1], framework, has_pasted_output=False))
    if cues.device_in_code(source) and gpu_is_the_reference(sentences, claims, source):
        device, claims = "cpu", with_gpu_as_reference(claims, source)
    numerical = is_numerical(title, "\n".join(sentences), whole_text, source or None, claims)
    report = Report(
        title=title,
        text=whole_text,
        numerical=numerical,
        framework=framework,
        environment=environment.model_copy(update={"variables": variables}),
        device=device,
        intermittent=prose.is_intermittent(sentences),
        results_differ=prose.complains_of_change(sentences),
        expects_match=expects_match(sentences),
        claims=tuple(claims),
        trials=tuple(trials),
        attachments=find_attachments("\n".join(texts)),
        missing=(NO_SCRIPT,) if numerical else (),
    )
    if script is None:
        return report
    script.repairs = [note for note in (choice.origin, _spacing_repair(raw, source), *script.repairs) if note]
    others = [other for other in choice.others if other.runnable and other.observes][:MAX_ALTERNATIVES]
    alternatives = dict.fromkeys(build_script(other, whole_text, device=told).source for other in others)
    return _with_script(report, script, tuple(other for other in alternatives if other != source))


def parse_script(source: str) -> Report:
    """Read a bare Python file. Valid Python keeps its line numbers unless an import has to be added."""
    check_size(len(source))
    text = plain_characters(source).rstrip()
    parts = [Segment("code", lines_of(text))] if parse(text) else [s for s in read_code(text) if s.kind == "code"]
    if not text or not parts:
        return Report(text=text, numerical=True, missing=(NO_SCRIPT,))
    script = build_script(Program(parts), text)
    comments = [line.partition("#")[2].strip() for line in text.split("\n") if "#" in line]
    environment = read_environment("\n".join(comments), comments, script.framework, script.source)
    variables = runs.variables_before_import(script.tree, script.framework)
    report = Report(
        text=text,
        numerical=True,
        framework=script.framework,
        environment=environment.model_copy(update={"variables": variables}),
        device=cues.device_in_code(script.source),
        claims=tuple(script_claims(script)),
    )
    return _with_script(report, script, ())


def _with_script(report: Report, script: Script, alternatives: tuple[str, ...]) -> Report:
    return report.model_copy(
        update={
            "script": script.source,
            "alternatives": alternatives,
            "imports": script.imports,
            "echo_lines": tuple(number for number, line in enumerate(script.lines, 1) if line.echo),
            "repairs": tuple(script.repairs),
            "needed_files": script.needed_files,
            "missing": tuple(script.missing) if report.numerical else (),
        }
    )


def _sentences(segments: list[Segment], title: str) -> list[str]:
    lines = [line for segment in segments if segment.kind == "prose" for line in f"{segment.text}\n".split("\n")]
    kept = [line for line in lines[bool(title) :] if not _BOILERPLATE.match(line.strip())]
    return [title] * bool(title) + cues.clauses(_STRUCK_OUT.sub("", "\n".join(kept)))


def _as_written(own: list[Segment], text: str, segments: list[Segment]) -> str:
    if len(own) == len(segments) or not any(segment.kind == "code" for segment in own):
        return text
    return re.sub(r"(?m)^ {0,3}>(?!>>).*", "", text)


def _without_printed_figures(text: str, segments: list[Segment], source: str) -> str:
    """`torch: 1.5` is a result, and no version, where the script prints that label and asks for none."""
    labels = () if "version" in source else outputs.printed_labels(source)
    rows = (line.text for segment in segments if segment.kind == "output" for line in segment.lines)
    printed = {row for row in rows if row.startswith(labels) and not re.search(r"\d\.\d+\.\d", row)}
    return "\n".join(row for row in text.split("\n") if row not in printed)


def _read_runs(
    choice: Choice,
    script: Script | None,
    segments: list[Segment],
    sentences: list[str],
    trials: list[Trial],
    version: str | None,
) -> tuple[dict[str, str], list[Claim]]:
    """The variables in force in the failing run, and the claims of every run."""
    pasted = runs.runs_of(choice.outputs, script.source if script else "")
    tried = {trial.setting for trial in trials}
    answered = {command for other in choice.others for command in other.parts[0].command.split("; ")}
    stated: dict[str, str] = {}
    for segment in segments:
        is_plain_command = segment.kind == "command" and segment.text not in answered
        listed = shell.listed_variables(segment.text) if segment.kind in ("other", "output", "prose") else {}
        found = shell.variables_in(segment.text) if is_plain_command else listed
        if found and prose.outcome_of(f"{segment.lead} {segment.remark}") is None:
            stated |= {} if re.search(r"(?i)tried", f"{segment.heading} {segment.lead}") else found
    stated = {
        name: value
        for name, value in (variables_in_force(sentences) | stated).items()
        if f"{name}={value}" not in tried
    }
    on_runs = {name for run in pasted for name in run.variables}
    variables = {name: value for name, value in stated.items() if name not in on_runs}
    variables |= runs.failing_variables(pasted, trials)
    claims = []
    if script and choice.program:
        variables |= runs.own_variables(choice.program) | runs.variables_before_import(script.tree, script.framework)
        claims = script_claims(script)
        pasted += runs.other_runs(choice.program, [o for o in choice.others if o.runnable and o.observes], trials)
    claims += runs.claims_with_settings(runs.of_this_script(pasted, version, bool(claims)), variables)
    return variables, claims + (runs.wished_claims(choice.program, script, claims) if script and choice.program else [])


def _spacing_repair(raw: list[str], source: str) -> str:
    statements = {line.strip() for line in source.split("\n")} - {""}
    odd = (line for text in raw for line in text.split("\n") if ODD_SPACES.search(line))
    return (
        "Replaced non-breaking spaces."
        if any(plain_characters(line).lstrip("> ").strip() in statements for line in odd)
        else ""
    )
