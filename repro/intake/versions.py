"""The framework's version and package, from the most trustworthy place in which the report gives them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from repro.intake import cues, prose

VERSION = r"v?(\d{1,3}\.\d{1,3}(?:\.\d{1,3})?(?:\.post\d+|\.?(?:a|b|rc|dev)\d*)*)(\+[\w.]+)?(?![\w]|\.[\dx])"
MAX_LINE_CHARACTERS = 300
_PACKAGES = {
    "mxnet": r"mxnet(?:[-_](?:cu\d{2,3}(?:mkl)?|mkl|native))?",
    "torch": r"(?:py)?torch",
    "jax": r"jax(?:\[\w+\])?",
    "onnxruntime": r"onnx ?runtime(?:[-_](?:gpu|directml|openvino))?|ort",
    "tvm": r"(?:apache-)?tvm",
    "numpy": r"numpy",
}
_BETWEEN = r"(?:[\s:=|(),`*'\"@-]|version|wheel|package|release|build|from pip|is|>=){0,40}?"
_DUMP_ROWS = {
    "mxnet": rf"-MXNet Info-+\n(?:[^-\n].*\n){{0,3}}?(?:\(')?Version *:[ ',]*{VERSION}",
    "torch": rf"PyTorch version(?: \(e\.g\.[^)\n]*\))?: *{VERSION}",
    "jax": rf"(?m:^ *jax: +|jaxlib version are you using\?\s+){VERSION}",
    "onnxruntime": rf"ONNX Runtime Version(?: or Commit ID)?"
    rf"[\s:*]+(?:[\d.]+ ?(?:/|->|vs\.?) ?)?{VERSION}",
    "numpy": rf"(?:NumPy Versions|NumPy/Python version information|Runtime information|'numpy_version'|full_version =)"
    rf"[\s:*`'(]+(?!3\.){VERSION}",
}
_PLAUSIBLE_MAJORS = {"mxnet": "012", "torch": "0123", "jax": "01", "onnxruntime": "012", "tvm": "01", "numpy": "123"}
_BARE = re.compile(
    rf"(?i)(?:\b(?:on|in|with|since|to|version(?::| is)?|release|using|running) |^|\(|[.?!] (?=v\d))`?{VERSION}"
)
_OTHER_PRODUCT = re.compile(
    r"(?i)(?:python|cuda|cudnn|numpy|ubuntu|gcc|driver|"
    r"onnx|opset|scipy|vision|jaxlib|pip|os|os ?x|clang|llvm|cmake|rocm|"
    r"tensorflow|keras|transformers|tensorrt)\W{0,3}(?:\w+:? ){0,2}$"
)
_PYTHON_BUILD = re.compile(r" *(?:\((?:main|default|tags/|v3\.)|\| ?(?:packaged|Anaconda))")  # as in `sys.version`
_COMMIT = re.compile(
    r"(?i)(?:commit(?: hash| id)?|git ?hash|\bsha|\+git|\.dev\d* \(|\b(?:master|main) (?:at|"
    r"@))[\s:(`@]{0,8}([0-9a-f]{7,40})\b"
)


@dataclass(frozen=True)
class Release:
    version: str
    local: str = ""
    package: str | None = None

    @property
    def nightly(self) -> bool:
        return bool(re.search(r"dev|b\d{8}|a0", self.version))

    @property
    def public(self) -> str:
        return re.sub(r"\.?(?:dev\d*|b\d{8}|a0)", "", self.version)


def find_release(framework: str, text: str, sentences: list[str]) -> Release | None:
    plausible = (
        release
        for release in _releases(framework, text, sentences)
        if release.version.partition(".")[0] in set(_PLAUSIBLE_MAJORS[framework])
    )
    return next(plausible, None)


def other_versions(release: Release | None, sentences: list[str]) -> tuple[str, ...]:
    """Of the same major release, and not said to be another product's."""
    found = (
        each[1]
        for sentence in sentences
        for each in re.finditer(rf"(?<![\w.]){VERSION}", sentence)
        if each[1].count(".") > 1 and not _OTHER_PRODUCT.search(sentence[max(0, each.start(1) - 30) : each.start(1)])
    )
    major = release.version.partition(".")[0] if release else None
    return tuple(
        dict.fromkeys(each for each in found if release and each != release.version and each.partition(".")[0] == major)
    )


def _releases(framework: str, text: str, sentences: list[str]) -> Iterator[Release]:
    named = rf"(?<![\w./-])({_PACKAGES[framework]}){_BETWEEN}{VERSION}"
    if framework in _DUMP_ROWS and (row := re.search(_DUMP_ROWS[framework], text, re.I)):
        yield Release(row[1], row[2] or "")
    alias = {"mxnet": "mx", "numpy": "np", "onnxruntime": "ort"}.get(framework, framework)
    if shown := re.findall(
        rf"\b(?:{alias}|{framework})\.__version__(?:(?:,|\); print\() ?sys\.version)?"
        rf"[)\"' ]*(?:#|[-=:]>?|\n(?:Out\[\d+\]:|#)?)[ '\"]*{VERSION}",
        text,
    ):
        yield Release(*shown[-1])  # an earlier one is the release that still worked
    yield from _printed_releases((alias, framework), text)
    for listed in re.finditer(rf"(?im)^[ |*-]{{0,8}}(?:\[\w+\] )?{named}(?: +\w+_\w+ +\w+| \(\w+\))?[ |`]*$", text):
        yield Release(listed[2], listed[3] or "", listed[1])
    if described := re.search(rf"(?i)Name: ({_PACKAGES[framework]})\nVersion: {VERSION}", text):
        yield Release(described[2], described[3] or "", described[1])
    faulty = list(_parts_about_the_fault(sentences))
    for part in faulty:
        if found := re.search(named, part, re.I):
            later = re.match(
                rf"\W*? ?(?: to|->|=>|\u2192) ?(?:{_PACKAGES[framework]})? ?{VERSION}", part[found.end() :], re.I
            )
            yield Release(later[1], "", found[1]) if later else Release(found[2], found[3] or "", found[1])
    if found := re.search(rf"(?i)(?:install [^\n]{{0,200}}?|/|# ?)({_PACKAGES[framework]})(?:==|-| ){VERSION}", text):
        yield Release(found[2], found[3] or "", found[1])
    for part in faulty:
        for found in reversed(list(_BARE.finditer(part))):
            is_full = found[1].count(".") > 1 or re.search(r"(?i)version|release|v\d", found[0])
            is_other = _OTHER_PRODUCT.search(part[max(0, found.start(1) - 30) : found.start(1)])
            if is_full and not is_other and not _PYTHON_BUILD.match(part, found.end()):
                yield Release(found[1], found[2] or "")
    yield from _in_any_line(framework, named, text)


def _in_any_line(framework: str, named: str, text: str) -> Iterator[Release]:
    """One that was taken for a command or an output. Only a full version is sure not to be a labelled result."""
    lines = [line[:MAX_LINE_CHARACTERS] for line in text.split("\n") if framework in line.lower()]
    for part in _parts_about_the_fault(lines):
        if (found := re.search(named, part, re.I)) and found[2].count(".") > 1:
            yield Release(found[2], found[3] or "", found[1])


def _printed_releases(modules: tuple[str, ...], text: str) -> list[Release]:
    """Where a script prints versions, they come out in its order, each on a line of its own."""
    asked = re.findall(r"(?m)^print\((\w+)\.__version__\)", text)
    printed = re.findall(rf"(?m)^(?=\d+\.\d+\.\d){VERSION}$", text) if asked else []
    return [Release(*version) for module, version in zip(asked, printed, strict=False) if module in modules]


def _parts_about_the_fault(sentences: list[str]) -> Iterator[str]:
    """Leaves out versions that work, that were not tried, or that only someone else mentions."""
    for sentence in sentences:
        if not re.search(r"\d\.\d", sentence) or re.search(r"(?i)not (?:yet )?tried|n't tried|\(e\.g\.", sentence):
            continue
        if not any(outcome for _, outcome in prose.parts_with_outcome(sentence)):
            yield sentence
            continue
        for part, outcome in prose.parts_with_outcome(sentence):
            main = re.split(r" \(| and (?=the|it|I)", part)[0]
            if main != part and prose.outcome_of(main) is None and prose.outcome_of(part):
                yield main
            is_about_something_else = re.search(r"(?i)\bwith `|float|cpu|gpu", part)
            if not outcome or cues.judgement(part) == "wrong" or is_about_something_else:
                yield part


def find_package(framework: str, release: Release | None, text: str) -> str | None:
    """The flavour as pip names it, where the report tells."""
    if framework not in ("mxnet", "onnxruntime"):
        return {"tvm": "apache-tvm"}.get(framework, framework)
    if release and release.package and re.search(r"[-_]", release.package):
        return release.package.lower().replace("_", "-")
    flavoured = (found[0].lower() for found in re.finditer(rf"(?i)(?<![a-z])(?:{_PACKAGES[framework]})\b", text))
    pinned_plain = release and release.package and re.search(rf"(?i){framework}==", text)
    return (
        framework
        if pinned_plain
        else next((name.replace("_", "-") for name in flavoured if re.search("[-_]", name)), framework)
    )


def find_commit(text: str) -> str | None:
    found = _COMMIT.search(text)
    return found[1] if found else None
