"""Recognises program output: values, tracebacks, and the logs and dumps that are not results."""

import re
from collections.abc import Sequence

from repro.intake.report import Raised
from repro.intake.syntax import kind_of

MAX_TRACEBACK_LINES = 600
MAX_LABEL_WORDS = 6
MAX_PRINTED_LABELS = 50

NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
VALUE = re.compile(rf"(?<![\w.])(?:{NUMBER}(?![\w.]{0, 20}\.\d)(?![a-ik-zA-Z_\d])|(?:nan|inf|NaN|Inf|True|False)\b)")
EXCEPTION = re.compile(
    r"(?:E {2,8}|\s{0,8})(?:\w{1,40}\.){0,8}"
    r"((?:_?[A-Z]\w{0,60})?(?:Error|Exception)|KeyboardInterrupt|Fail|NotImplemented|InvalidArgument|InvalidGraph|"
    r"BackendCompilerFailed|Unsupported|GuardOnDataDependentSymNode|FailOnRecompileLimitHit|RecompileLimitExceeded|"
    r"FutureWarning|DeprecationWarning)(?::(?: |$)(.*)|$)"
)
_TRACEBACK = re.compile(
    r"\s*(?:Traceback \(most recent|File \"[^\"]+\", line\b|\w+ +Traceback \(most recent|-{70,}$|"
    r"={3,} (?:FAILURES|ERRORS) |_{3,} \S*test\S* _{3,}|(?:FAIL|ERROR): test)"
)
_AFTER_MESSAGE = re.compile(
    r"Stack trace|Error in atexit|During handling|The above exception|Traceback \(most|-{20,}$|={5,}|Ran \d+ test|"
    r"\[bt\]|\S+\.py:\d+: \w+$|Process finished|To execute this test"
)
_NOISE = re.compile(
    r"\s*(?:\[\d\d:\d\d:\d\d\] |"
    r"\[?\d{4}-\d\d-\d\d[ T]\d\d:|[IWE]\d{4} \d\d:|\[[WIE]\d* |(?:INFO|WARNING|DEBUG)\b(?! ?=)|"
    r"Downloading\b|\S+:\d+: \w*Warning|\w+://\S+$|/\S+/\S+$|\d+%\||(?:mkl|one|)dnnl?_verbose|"
    r"Python \d\.\d+\.\d+ [(|]|\[(?:GCC|Clang) |Type [\"']|IPython \d|<[\w.]+ (?:object )?at 0x|\[bt\]|"
    r"\d+\.\d+\.\d+[\w.+]*$|[\w.]*__version__='|"
    r"Process finished|No GPU/TPU found|An NVIDIA GPU may|(?:real|user|sys)\s+\d+m)"
)
_DUMP = re.compile(
    r"^\s*(?:-{4,}[A-Za-z ]{4,20}-{4,}$|Collecting environment info|PyTorch version:|\| NVIDIA-SMI|jaxlib: |"
    r"Architecture: |nvcc: NVIDIA|\[(?:pip3?|conda)\] |Versions of relevant|Name: [\w-]+$|\[\{'numpy_version)",
    re.M,
)
_SETUP = re.compile(
    r"(?i)\d\.\d{1,3}\.(?:\d|dev|x\b)|\b(?:tvm|jax):? v?0\.\d\d?$|\b(?:ubuntu|centos|debian|windows|macos|python|"
    r"cuda|cudnn|gcc|driver|version|mxnet[\w-]{0,12}|"
    r"(?:py)?torch|numpy|jax\w*|tvm|onnx\w*)(?:[ (]v?|: |==?)[1-9]\d?(?:\.\d\d?)?(?![\d.]|e-| +-?\d)|"
    r"\b(?:[GR]TX|GeForce|Tesla|Xeon)\b"
)
_ABOUT_SETUP = re.compile(
    r"__version__|version\.|get_device_name|is_available\(|num_gpus\(|feature_list|sys\.version|jax\.devices\(\)\)?$|"
    r"show_runtime|show_config|print_environment_info"
)
_PRINTED_LABEL = re.compile(r"\b(?:print|log\w{0,4}\.info)[( ] ?f?[\"']([^\W\d][^\"'{%\\\n]{2,80})")
_NOT_OUTPUT = re.compile(
    r"(?i:outputs?|results?|logs?) \((?:\d+ )?[a-z]{3}[\w ]*\)$|"
    r"[#*|!]|- |.*\d\^\d|[a-z] [<>]=? \d+$|"
    r"\d\.(?: [^\W\d]|$)|(?i:cell|example|case|script|snippet|part|option) \d\.?$"
)
_ARRAYS = ("tensor(", "array(", "Array(")
_WORD = re.compile(r"[^\W\d_]{2,}")
_GRAMMAR = re.compile(
    r"(?i)\b(?:i|we|the|this|that|it|you|my|our|but|which|when|should|would|are|was|have|has|and|with|if)\b"
)
_SENTENCE_OPENING = re.compile(
    r"(?i) *(?:i|we|it|this|that|which|but|and)(?:['\u2019](?:d|s|m|ve))? [a-z]{2}|(?:gives|prints|returns|should|"
    r"instead) |the .*\.$|"
    r"got [^ ]+, [a-z]+ |output [^ ]+, expected |(?:expected|actual|correct) [a-z]+ (?:is|was) |(?:for comparison|"
    r"compared (?:to|with)|"
    r"per the|according to)\b"
)
_COMPLAINT = re.compile(
    r" (?:returns|gives|yields) \S+, (?:but )?(?:expected|should|instead|not) |^[\w ]+ should be |"
    r"^[\w .]{1,200} should [a-z]+ [^:=]{1,200}\.$"
)
_CJK = re.compile("[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]")
REMARK = re.compile(r"\s(?:<-{1,9}|<={2,9}|<<<+|\u2190|\u2014|#+|//)\s?(.*)$")


def is_dump(text: str) -> bool:
    return bool(_DUMP.search(text))


def is_noise(line: str) -> bool:
    return bool(_NOISE.match(line))


def is_setup(line: str) -> bool:
    """Whether a line names a version or a machine."""
    return bool(_SETUP.search(line))


def asks_about_setup(statement: str) -> bool:
    return bool(_ABOUT_SETUP.search(statement))


def is_sentence(line: str) -> bool:
    line = REMARK.sub("", line)
    words = len(_WORD.findall(line))
    if len(_CJK.findall(line)) > MAX_LABEL_WORDS:
        return True
    if _SENTENCE_OPENING.match(line) or re.search(r"(?i)\b(?:is|was) \S+ (?:but )?(?:expected|should|instead)", line):
        return True
    if _COMPLAINT.search(line):
        return True
    ends_in_word = bool(re.search(r"[^\W\d][.!?]$|^[^:=\[(]*[a-z]{2} [a-z]+ -?\d+(?:\.\d+)?(?:e-?\d+)?\.$", line))
    return (words > 3 and len(_GRAMMAR.findall(line)) > 1) or (words > 1 and ends_in_word)


def looks_like_output(line: str) -> bool:
    """For a line that no fence or prompt marks as output."""
    line = REMARK.sub("", line).strip()
    if re.fullmatch(r"\.\.\.,|\.\.\. +\u22f1 +\.\.\.", line):  # rows that a long array leaves out
        return True
    if line.startswith(("<NDArray", "[", *_ARRAYS, *(f"({name}" for name in _ARRAYS))) and "](" not in line:
        return bool(VALUE.search(line)) and not is_sentence(line) and not re.match(r"\[[^\W\d]{3,} ?\w*\] [A-Z]", line)
    if not VALUE.search(line) or is_sentence(line) or is_setup(line) or _NOT_OUTPUT.match(line):
        return False
    ends_in_value = re.search(r"(?:[\d\])%]|\d[.j]|[\d\]],|nan|inf|True|False)$", line)
    return (
        bool(ends_in_value)
        and "`" not in line
        and len(_WORD.findall(re.sub(r"\b\w++=\S+", "", line))) <= MAX_LABEL_WORDS
    )


def printed_labels(text: str) -> tuple[str, ...]:
    """The words with which the text's print statements begin."""
    labels = dict.fromkeys(found[1].strip() for found in _PRINTED_LABEL.finditer(text))
    return tuple(labels)[:MAX_PRINTED_LABELS]


def starts_with_label(line: str, labels: tuple[str, ...]) -> bool:
    """However much it reads like a sentence. One word could also open a real one, so then only an indent tells."""
    label = max((label for label in labels if line.lstrip().startswith(label)), key=len, default="")
    return bool(label and (" " in label or line.startswith("    ")) and VALUE.search(line.lstrip()[len(label) :]))


def is_printed_row(line: str, labels: tuple[str, ...]) -> bool:
    return line.startswith(labels) and looks_like_output(line)


def starts_traceback(line: str) -> bool:
    found = EXCEPTION.match(line)
    is_plain_word = (
        found and found[1] in ("Error", "Exception", "Fail", "Unsupported") and "." not in line[: found.start(1)]
    )
    return bool(_TRACEBACK.match(line) or (found and not is_plain_word and not found[1].endswith("Warning")))


def opens_frames(line: str) -> bool:
    return "Traceback (most recent" in line


def traceback_end(lines: Sequence[str], start: int) -> int:
    """Where a traceback that no fence encloses ends."""
    limit = min(len(lines), start + MAX_TRACEBACK_LINES)
    index = start
    while index < limit and not EXCEPTION.match(lines[index]):
        if index > start and not lines[index - 1] and (is_sentence(lines[index]) or lines[index].startswith("#")):
            return index
        index += 1
    index += 1
    while index < limit:
        line = lines[index]
        resumes = line and (VALUE.search(line) and ":" in line and not is_sentence(line) and not is_setup(line))
        if line.startswith(("#", ">>>")) or (line and not lines[index - 1] and not resumes):
            break
        if is_sentence(line) and re.match(r"(?i)(?:i|we|which|this|it|but|any|so)\b", line):
            break
        index += 1
    return min(index, limit)


def find_raised(text: str) -> tuple[str, Raised] | None:
    """Return what was printed before a traceback, and the exception that ended the program."""
    lines = text.split("\n")
    at_exit = next((index for index, line in enumerate(lines) if index and "Error in atexit" in line), len(lines))
    lines = lines[:at_exit]
    start = next((index for index, line in enumerate(lines) if starts_traceback(line)), None)
    if start is None:
        return None
    heads = [(index, found) for index in range(start, len(lines)) if (found := EXCEPTION.match(lines[index]))]
    if not heads:
        return None
    index, head = heads[-1]
    message = [head[2] or ""]
    by_pytest = lines[index].startswith("E ")
    for line in lines[index + 1 :]:
        if _AFTER_MESSAGE.match(line) or (by_pytest and not line.startswith("E")):
            break
        message.append(line[head.start(1) :] if by_pytest else line)
    return "\n".join(lines[:start]), Raised(type=head[1], message="\n".join(message).strip())


def _resumes_output(line: str) -> bool:
    if re.match(r" {2,}[^-\[\d\s]", line):
        return False
    return line.endswith(":") or (looks_like_output(line) and kind_of(line) != "code")


def without_noise(text: str) -> str:
    kept: list[str] = []
    in_noise = False
    for line in text.split("\n"):
        # A log message may wrap, or quote the source line that caused it.
        in_noise = is_noise(line) or (in_noise and not _resumes_output(line))
        if not in_noise:
            kept.append(line)
    return "\n".join(kept).strip("\n")
