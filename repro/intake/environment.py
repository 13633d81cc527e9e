"""The reporter's machine and packages, from dumps, tables, tracebacks and prose."""

import re

from repro.intake import cues, prose
from repro.intake.gpus import Card, find_cards
from repro.intake.report import ReportedEnvironment
from repro.intake.versions import VERSION, Release, find_commit, find_package, find_release, other_versions

_GAP = r"[ \t:=|(`*v]{0,40}"
_PYTHON = (
    r"-Python Info-+\n(?:\(')?Version *:[ ',]*([23]\.\d+(?:\.\d+)?)",
    rf"(?i)\bpython(?: version)?(?: \(e\.g\.[^)\n]*\))?{_GAP}([23]\.\d{{1,2}}(?:\.\d+)?)(?![\d/])",
    r"(?m)(?:^|[ ',])([23]\.\d+\.\d+) (?:\((?:default|main|tags/|v3)|\| ?(?:packaged|Anaconda))",
    r"(?i)[/\\]python([23]\.\d{1,2})[/\\]",
)
_CUDA = (
    r"CUDA used to build PyTorch: (\d+\.\d+)",
    r"(?i)(?<!Driver )(?<!   )\bcuda(?:/cudnn)?[ _-]?(?:toolkit|runtime)?(?: version)?"
    + _GAP
    + r"(\d{1,2}[.,]\d|1\d(?![\d.:]))(?!\d)",
    r"Cuda compilation tools, release (\d+\.\d+)",
)
_CUDNN = (
    rf"(?i)\bcudnn(?: version)?(?<!/cudnn version){_GAP}(\d(?:\.\d+){{0,2}})(?![\d])",
    r"libcudnn\.so\.(\d+\.\d+\.\d+)",
)
_OS = (
    r"(?m)^[ |*-]*OS(?: \(e\.g\.[^)\n]*\))?[ *]*[:|][ *]*([^|\n]{2,80}?)[ |]*$",
    r"(?i)\b((?:ubuntu|centos|debian|rhel|fedora|amazon linux|mac ?os(?: ?x)?|windows) ?\d+(?:\.\d+){0,2})",
    r"\b(Ubuntu|CentOS|Debian|Fedora|macOS|Windows|Linux|Darwin)\b",
)
_PINNED = (
    "numpy|scipy|onnx|jaxlib|torchvision|torchaudio|gluoncv|gluonnlp|apache-tvm-ffi|flax|ml[-_]dtypes|triton|"
    "torch|mxnet"
)
_PIN = re.compile(rf"(?i)(?<![\w./-])({_PINNED})(?: version)?[ \t:=|(`*]{{1,60}}{VERSION}")
_FROM_SOURCE = re.compile(
    r"(?i)\b(?:(?:built|compiled|build|installed)(?: \w+){0,2} (?:from (?:the )?(?:source|master|main)|"
    r"(?:by )?myself)|self-(?:built|compiled)|source build)"
)
_DUMPED_CARD = re.compile(r"(?m)\bGPU \d+: .{0,60}|^\| +\d+ +(?:NVIDIA|Tesla|GeForce).{0,40}")
_NIGHTLY = re.compile(
    r"(?i)\b(?:on|with|using|latest|current|today's) (?:the )?(?:\w+ )?(?:nightly|master|main branch)\b"
)


def read_environment(text: str, sentences: list[str], framework: str | None, script: str) -> ReportedEnvironment:
    """`text` is all that the reporter wrote; `sentences` is its prose."""
    release = find_release(framework, text, sentences) if framework else None
    package = find_package(framework, release, text) if framework else None
    pins = {found[1].lower(): found[2] for found in reversed(list(_PIN.finditer(text))) if _is_pin(found, script)}
    card = _faulty_card(text, sentences, script)
    stated = [sentence for sentence in sentences if not re.search(r"(?i)\bif\b|not tried|n't tried", sentence)]
    return ReportedEnvironment(
        package=package,
        version=release.public if release else None,
        other_versions=other_versions(release, sentences),
        commit=find_commit(text),
        nightly=release.nightly if release else any(_NIGHTLY.search(sentence) for sentence in stated),
        from_source=any(_FROM_SOURCE.search(sentence) for sentence in stated)
        or bool(release and "git" in release.local),
        mkldnn=_has_mkldnn(text, package) if framework == "mxnet" else None,
        python=_first(_PYTHON, text),
        numpy=release.public if release and framework == "numpy" else pins.get("numpy"),
        os=_first(_OS, text),
        cuda=(_first(_CUDA[:1], text) or _cuda_of_build(package, release) or _first(_CUDA, text) or "").replace(
            ",", "."
        )
        or None,
        cudnn=_first(_CUDNN, text),
        gpu=card.name if card else None,
        capability=card.capability if card else _stated_capability(text),
        pins={name: version for name, version in sorted(pins.items()) if name not in ("numpy", framework)},
    )


def _is_pin(found: re.Match[str], script: str) -> bool:
    """An output line such as `numpy 1.326` is a labelled result, not a version."""
    return found[2].count(".") > 1 or "=" in found[0] or not re.search(rf"[\"']{found[1]}\b", script)


def _first(patterns: tuple[str, ...], text: str) -> str | None:
    return next((found[1] for pattern in patterns if (found := re.search(pattern, text))), None)


def _cuda_of_build(package: str | None, release: Release | None) -> str | None:
    found = re.search(r"cu(\d{1,2})(\d)(?!\d)", f"{package} {release.local if release else ''}")
    return f"{found[1]}.{found[2]}" if found else None


def _has_mkldnn(text: str, package: str | None) -> bool | None:
    if found := re.search(r"([\u2714\u2716]) (?:MKLDNN|ONEDNN)|USE_(?:MKLDNN|ONEDNN) ?= ?(\w+)", text):
        return found[1] == "\u2714" or (found[2] or "").upper() in ("1", "ON")
    return True if package and package.endswith("mkl") else None


def _stated_capability(text: str) -> tuple[int, int] | None:
    found = re.search(r"(?i)\bsm_?(\d{1,2})(\d)\b|compute capability:? \(?(\d{1,2})[.,] ?(\d)", text)
    return (int(found[1] or found[3]), int(found[2] or found[4])) if found else None


def _faulty_card(text: str, sentences: list[str], script: str) -> Card | None:
    """Cards on which the prose says that all is well are passed over, wherever else they are listed."""
    healthy: set[Card] = set()
    named: list[Card] = []
    blamed = False
    for sentence in sentences:
        if find_cards(sentence):
            for part, outcome in prose.parts_with_outcome(sentence):
                (healthy.update if outcome else named.extend)(find_cards(part))
                blamed |= bool(find_cards(part)) and (outcome is False or cues.judgement(part) == "wrong")
    rows = re.findall(r"(?im)^.{0,80}(?:gpu|nvidia|tesla|geforce|device info|\b[gr]tx).{0,200}", text)
    code = re.sub(r"(?m)#.*", "", script)
    listed = [card for row in rows if not row.lstrip().startswith("#") for card in find_cards(row)]
    in_code = [
        card
        for literal in re.findall(r"[\"']([^\"'\n]{2,60})[\"']", code)
        if len(literal) > 3
        for card in find_cards(literal)
    ]
    # The card that a tool printed is the one on which the script ran, unless the prose blames another.
    dumped = [card for row in _DUMPED_CARD.findall(text) for card in find_cards(row) if card not in healthy]
    if dumped and not blamed and not set(dumped) & set(named):
        return dumped[0]
    candidates = [card for card in [*named, *listed, *in_code] if card not in healthy or card in named]
    # "Differs between a 2080 and a 3090" blames neither, and the newer card is the one with more modes of arithmetic.
    first_two = [card for card in named[:2] if card in candidates]
    if len(first_two) == 2 and first_two[0].capability[0] < 8 <= first_two[1].capability[0]:
        return first_two[1]
    return candidates[0] if candidates else None
