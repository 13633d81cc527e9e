"""Decides which blocks of code make one program, which are alternatives, and which program shows the fault."""

import ast
import re
from dataclasses import dataclass, field, replace

from repro.intake import cues, outputs, shell
from repro.intake.aliases import alias_imports
from repro.intake.context import DEVICE_NAMES
from repro.intake.frameworks import framework_of, is_foreign
from repro.intake.grouping import FRAMEWORK_IMPORT
from repro.intake.listing import Line, Segment, source_of
from repro.intake.names import USUAL_NAMES, Names, names_in
from repro.intake.syntax import parse, split_comment
from repro.intake.typos import misspellings

MAX_PROGRAMS = 20
MAX_CLASS_LINES = 200  # the class is read again for each block that adds to it
MAX_WISH_LEAD_CHARACTERS = 40

_OBSERVES = re.compile(r"^[^#\n]*(?:\bprint\b|assert|allclose|\braise\b|gradcheck|check_\w+\()", re.M)
_ENDS_IN_EXPRESSION = re.compile(r"(?!import |from |return )[\w(][^=]*(?:[=!<>]=.*|\(.*)?$")
_PREFERRED = re.compile(
    r"(?i)minimal|simple[rs]|smaller|shorter|reduced|correct(?:ed|ion)|\b(?:edit|update)d?\b|whole|full|complete"
)
_GENERATED = re.compile(r"async_compile|triton_(?:poi|red|per)_fused")
_KILLED = re.compile(r"core dumped|Segmentation fault")
_NO_NAMES = Names(frozenset(), frozenset(), (), (), star_import=False)


@dataclass
class Program:
    parts: list[Segment] = field(default_factory=list)
    outputs: list[Segment] = field(default_factory=list)
    wishes: list[Segment] = field(default_factory=list)  # code shown with the results that it ought to give
    bound: set[str] = field(default_factory=set)
    imported: set[str] = field(default_factory=set)
    undefined: set[str] = field(default_factory=set)
    repairable: set[str] = field(default_factory=set)  # undefined names that a repair will supply
    statements: set[str] = field(default_factory=set)
    observes: bool = False
    broken: bool = False

    @property
    def lines(self) -> list[Line]:
        return [line for index, part in enumerate(self.parts) for line in [Line("")][:index] + part.lines]

    @property
    def source(self) -> str:
        return source_of(self.lines)

    @property
    def runnable(self) -> bool:
        return self.undefined <= DEVICE_NAMES | self.repairable and not self.broken

    @property
    def is_answered(self) -> bool:
        return bool(self.outputs) or any(line.pasted for part in self.parts for line in part.lines)

    @property
    def label(self) -> str:
        return self.parts[0].lead

    def add(self, part: Segment, names: Names, first: bool = False) -> None:
        self.parts.insert(0 if first else len(self.parts), part)
        if first:
            self.undefined -= names.bound
        if not names.star_import and "*" not in self.bound:
            slips = re.findall(r"NameError: name '(\w+)'", "\n".join(line.pasted for line in part.lines))
            self.undefined |= set(names.needed) - self.bound - USUAL_NAMES - set(slips)
        if self.undefined and (tree := parse(part.text)):
            self.repairable |= {*misspellings(tree), *alias_imports(tree, framework_of(names.modules, part.text))}
        self.bound |= names.bound
        self.imported |= names.imported
        self.statements |= _statements(part)
        self.observes = self.observes or _observes(part)
        self.broken = self.broken or names is _NO_NAMES


def find_programs(segments: list[Segment]) -> tuple[list[Program], list[Segment]]:
    """Return the programs in order, and the outputs that come before them all."""
    own_code = any(s.kind == "code" and not s.quoted and (s.fenced or _observes(s)) for s in segments)
    programs: list[Program] = []
    early: list[Segment] = []
    skipping = answers_another = False
    for segment in segments:
        if segment.kind == "code":
            skipping = (segment.quoted and own_code) or not _place(segment, programs)
            answers_another = skipping and bool(programs) and _has_its_own_output(segment, programs[-1])
        elif segment.kind == "output" and answers_another and not cues.says_expected(segment.lead):
            answers_another = False
        elif segment.kind == "output" and not (skipping and (segment.quoted or not segment.lead)):
            (programs[-1].outputs if programs else early).append(segment)
    return programs, early


def _has_its_own_output(excerpt: Segment, program: Program) -> bool:
    """Whether the output after a block that was left out is that block's, because the script's came before."""
    is_new = not _statements(excerpt) <= program.statements
    tree = parse(excerpt.text)
    is_variant = bool(tree and (bound := names_in(tree).bound) and bound <= program.bound)
    return program.is_answered and is_new and bool(is_variant or _OBSERVES.search(excerpt.text)) and not excerpt.quoted


def _place(part: Segment, programs: list[Program]) -> bool:
    """Add a block to the last program or start a new one. False if it is only an illustration."""
    tree = parse(part.text)
    if tree is not None and not tree.body:
        return False
    names = names_in(tree) if tree else _NO_NAMES
    if not programs:
        programs.append(Program())
    elif tree and _holds_methods_of(tree, programs[-1].parts[-1]):
        part = _with_methods(programs[-1].parts.pop(), part)
    elif _only_asks_about_setup(part) or _is_another_frameworks_twin(names, programs[-1]):
        return False
    elif _is_wish(part, names, programs[-1]):
        programs[-1].wishes.append(part)
        return False
    elif _comes_first(part, names, programs[-1]):
        programs[-1].add(part, names, first=True)
        return True
    elif _starts_anew(part, names, programs[-1]):
        if len(programs) >= MAX_PROGRAMS:
            return False
        programs.append(Program())
    elif _is_illustration(part, names, programs[-1]):
        return False
    programs[-1].add(part, names)
    return True


def _comes_first(part: Segment, names: Names, program: Program) -> bool:
    """Definitions or imports that the blocks before them lack."""
    if program.undefined & names.bound and not _observes(part) and not _uses(names, program):
        return True
    only_imports = bool(names.imported) and names.bound == names.imported and not _observes(part)
    return only_imports and program.runnable and not program.imported and not program.observes


def _holds_methods_of(tree: ast.Module, earlier: Segment) -> bool:
    """Whether a block goes on with the class at the end of the one before, and redefines none of its methods."""
    methods = [
        n.name for n in tree.body if isinstance(n, ast.FunctionDef) and [a.arg for a in n.args.args[:1]] == ["self"]
    ]
    before = parse(earlier.text) if len(methods) == len(tree.body) and len(earlier.lines) <= MAX_CLASS_LINES else None
    last = before.body[-1] if before and before.body else None
    if not isinstance(last, ast.ClassDef):
        return False
    own = {node.name for node in last.body if isinstance(node, ast.FunctionDef)}
    return bool(own) and own.isdisjoint(methods)


def _with_methods(whole: Segment, methods: Segment) -> Segment:
    margin = min(re.findall(r"(?m)^( +)def ", whole.text), key=len, default="    ")
    lines = [replace(line, text=(margin + line.text).rstrip()) for line in methods.lines]
    repairs = [*whole.repairs, *methods.repairs, "Put methods back in the class that the block before them opens."]
    return replace(whole, lines=[*whole.lines, *lines], repairs=repairs)


def _only_asks_about_setup(part: Segment) -> bool:
    statements = [text for text in _statements(part) if not text.startswith(("import ", "from ", "#"))]
    asks = [text for text in _statements(part) if outputs.asks_about_setup(text)]
    return bool(asks) and all(text in asks and "=" not in text.partition("#")[0] for text in statements)


def _is_another_frameworks_twin(names: Names, program: Program) -> bool:
    """The same computation in TensorFlow, say, shown for comparison after a script that is whole."""
    is_whole = program.runnable and program.observes and framework_used(program) not in (None, "numpy")
    return is_whole and is_foreign([*names.modules, *names.needed])


def _is_wish(part: Segment, names: Names, program: Program) -> bool:
    is_expected = cues.says_expected(part.lead) or cues.is_under_expected(part.heading, part.lead)
    has_results = any(line.pasted or outputs.VALUE.search(split_comment(line.text)[1]) for line in part.lines)
    is_section_of_its_own = part.heading != program.parts[-1].heading or len(part.lead) <= MAX_WISH_LEAD_CHARACTERS
    is_answered = bool(program.outputs) and not _uses(names, program)
    return (
        is_expected and (has_results or is_answered) and is_section_of_its_own and program.observes and program.runnable
    )


def _uses(names: Names, program: Program) -> bool:
    return any(name in program.bound and name not in program.imported for name in names.needed)


def _starts_anew(part: Segment, names: Names, program: Program) -> bool:
    if _uses(names, program):
        return False
    if set(names.needed) - USUAL_NAMES - program.imported:
        return False
    if FRAMEWORK_IMPORT.search(part.text):
        reimports = program.observes and (_observes(part) or bool(names.imported & program.imported))
        return reimports or not program.imported or not program.runnable
    if not _observes(part):
        return False
    return not program.runnable and not program.imported


def _is_illustration(part: Segment, names: Names, program: Program) -> bool:
    """An excerpt, a workaround or a piece of the framework's source, shown after a script that is whole."""
    if program.observes and cues.proposes_change(part.lead) and not program.undefined & names.bound:
        return True
    if not program.runnable:
        return False
    if program.observes and (cues.introduces_generated_code(part.lead) or _GENERATED.search(part.text)):
        return program.is_answered or not _observes(part)
    if not program.observes:
        # A script that only raises shows nothing, and yet is whole.
        is_fragment = names is _NO_NAMES or bool(set(names.needed) - program.bound - USUAL_NAMES)
        is_quoted = cues.points_into_source(part.lead) or cues.proposes_change(part.lead)
        return is_fragment and is_quoted and not _uses(names, program)
    if names is _NO_NAMES:
        return True
    # The same session, pasted again with its version, is another release's.
    is_news = any(line.pasted for line in part.lines) and "__version__" not in part.text
    if _statements(part) <= program.statements and not is_news:
        return True
    if set(names.needed) - program.bound - USUAL_NAMES:
        return True
    return not _observes(part) and names.bound <= program.bound and bool(names.bound) and part.fenced


def _statements(part: Segment) -> set[str]:
    return {line.text.strip() for line in part.lines} - {""}


def _observes(part: Segment) -> bool:
    last = next((line.text for line in reversed(part.lines) if line.text and line.text[0] not in "#)] "), "")
    return (
        any(line.pasted for line in part.lines)
        or bool(_OBSERVES.search(part.text))
        or bool(
            _ENDS_IN_EXPRESSION.match(last[:300]) and not re.match(r"(?:def|class|for|with|if) |[\w., ]+=[^=]", last)
        )
    )


def are_twins(one: Program, other: Program) -> bool:
    """Whether two programs are one program under two settings or on two devices."""
    return 3 * len(one.statements & other.statements) >= 2 * min(len(one.statements), len(other.statements))


def verdict_on(program: Program) -> str | None:
    around = [words for output in program.outputs[:1] for words in (output.lead, output.remark)]
    return next(filter(None, map(cues.judgement, [program.label, *around])), None)


def framework_used(program: Program) -> str | None:
    return framework_of(FRAMEWORK_IMPORT.findall(program.source), program.source)


def rank(program: Program, subject: str | None) -> tuple[int, ...]:
    """Higher for the program more likely to show the fault. `subject` is the framework that the prose is about."""
    verdict = verdict_on(program)
    framework = framework_used(program)
    return (
        program.runnable and program.observes,
        framework not in (None, "numpy"),
        verdict != "right",
        framework == subject,
        bool(program.imported),
        not cues.proposes_change(program.label),
        not any(_KILLED.search(output.text) for output in program.outputs),
        verdict == "wrong",
        cues.names_baseline(program.label),
        -len(set(re.findall(shell.VARIABLE_NAME, f"{program.label} {program.parts[0].command} {program.source}"))),
        program.observes,
        cues.device_in_code(program.source) is not None,
        bool(_PREFERRED.search(program.label)),
        program.is_answered,
        *cues.release_in_label(program.label),  # of one script under two releases, the later shows the regression
    )
