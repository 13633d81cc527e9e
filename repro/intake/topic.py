"""Whether a report is about a computed value or a dtype. Precision vocabulary alone does not make it so."""

import re

from repro.intake.report import Claim, Raised, Report

MIN_WORDS_TO_JUDGE = 12

_DTYPE = re.compile(
    r"(?i)b?float\d*\b|\bhalf\b|\bdouble\b|dtype|\b[fb]p?(?:16|32|64)\b|bf16|\bu?int\d+|scalar type|type enum|"
    r"(?:Half|Float|Double|Long|Byte)Tensor|find an implementation for|data type|\d\d-bit (?:floating|integer)|"
    r"long long|floating.point type|type_flag|complex\d+|'(?:Long|Int|Char|Byte|Bool)'"
)
_COMPARISON = re.compile(
    r"(?i)\bnan\b|\binf\b|tolerance|not (?:almost )?(?:equal|close)|mismatch(?:ed)? el|jacobian|overflow|singular|"
    r"converge|positive.(?:semi.?)?definite|\bfinite\b|sum to (?:1|one)\b|satisfy the constraint|within the support|"
    r"between 0 and 1|probability tensor|element < 0"
)
_NEVER_NUMERICAL = frozenset(
    {
        "ImportError",
        "ModuleNotFoundError",
        "OSError",
        "FileNotFoundError",
        "MemoryError",
        "OutOfMemoryError",
        "SyntaxError",
        "NameError",
        "FutureWarning",
        "DeprecationWarning",
    }
)
_ABOUT_A_LAYOUT = re.compile(r"(?i)\bexpected (?:size|shape|stride|rank)\b|\b(?:size|stride) \d+==\d+")
_ABOUT_A_NAME = re.compile(
    r"(?i)\b(?:missing|unexpected|unknown|unrecogni[sz]ed|no such|has no) (?:\w+ ){0,2}"
    r"(?:key|keyword|argument|attribute|parameter|name)s?\b|\bis missing in\b"
)
_WRONG_VALUE = re.compile(
    r"(?i)\b(?:(?:wrong|incorrect)(?:ly)?(?! number of (?:input|output|arg|param|dim))|inaccura\w+|"
    r"inconsisten\w+\b(?! behaviou?r)|mismatch\w*|discrepanc\w+|nans?|infs?|"
    r"garbage|diverg\w+|"
    r"(?<!buffer[- ])(?<!stack[- ])(?:over|under)flows?|"
    r"off by|disagree\w*|(?:non-?|un|in)determinis\w+|race condition|flaky|(?:precision|"
    r"accuracy) (?:loss|issue|problem|drop|error)s?|"
    r"los(?:s of|es) (?:precision|accuracy)|numerical(?:ly)? (?:error|issue|differen|unstable|instab)\w*|all zeros?|"
    r"(?:not|\w+n't) (?:\w+ )?(?:match|equal|agree|correct|close|repeatable|deterministic|the same)|"
    r"differ\w* (?:\w+ ){0,2}(?:results?|outputs?|values?|answers?|gradients?|numbers?|predictions?|scores)|"
    r"(?:results?|outputs?|values?|gradients?|boxes|predictions?|loss|logits|accuracy) "
    r"(?:(?:of|in|for|from) (?:\w+ ){1,3})?(?:\w+ ){0,4}(?:differ\w*|changes?|"
    r"var(?:y|ies))|"
    r"negative (?:loss|variance|probabilit)\w*|unexpected (?:results?|values?|outputs?|gradients?)|"
    r"(?:another|gives other|changes the) (?:results?|outputs?|values?|answers?|gradients?|scores)|"
    r"less (?:accurate|precise)|(?:is|are) (?:far|way|wildly|completely) off|"
    r"falsch\w*|incorrect[oa]s?|errad[oa]s?|faux|fausses?)\b|不一[致样]|不对|不正确|结果错误|精度(?:问题|损失|下降)|"
    r"误差|неверн|неправильн"
)
_FEATURE = re.compile(
    r"(?i)feature request|\[(?:feature|rfc|proposal|enhancement|docs?|question)\b|^\W*(?:rfc|enh|docs?|feat)\b|"
    r"^\W*(?:please )?(?:add|support|implement|allow|expose|provide)\b(?!.*\b(?:gives|returns|broken)\b)|"
    r"^\W*(?:please document|document (?:that|the|how|why|which|when|what))\b|"
    r"would be (?:\w+ )?(?:nice|good|great|useful|"
    r"helpful)|"
    r"\bcould (?:you|we|the \w+) (?:\w+ )?(?:add|support|emit|expose|allow|implement)\b|"
    r"please add|any plans? (?:to|for)|\btypo\b|^\W*how (?:to|do|can)\b|功能请求|希望(?:支持|增加)"
)
_FEATURE_FORM = re.compile(
    r"(?im)^#+ .{0,4}(?:the feature, motivation|feature(?: request)?$|describe the feature|proposed new feature)"
)
_DENIED = re.compile(
    r"(?i)\b(?:no|without(?: any)?|nor) (?:[\w-]+ ){0,2}(?:loss|nans?|mismatch\w*|overflows?|differen\w+)(?: or \w+)?"
)
_NO_SLOWER = re.compile(r"(?i)\b(?:no|not|hardly|barely)(?: much| any)? slower\b")
_LEARNS_SLOWLY = re.compile(r"(?i)\b(?:learn|converg|decay|updat)\w* (?:\w+ ){0,2}?(?:slow\w*|faster)\b")
_DOES_NOT_BUILD = re.compile(r"CppCompileError|C\+\+ compile error")
_FLOAT_WARNING = re.compile(r"RuntimeWarning: (?:overflow|underflow|invalid value|divide by zero) encountered")
_DOCUMENTATION = re.compile(
    r"(?i)^\W*(?:docs?|documentation|docstring)\b|\bin (?:the )?(?:docs|documentation|docstring)\b"
)
_MISBEHAVES = re.compile(r"(?i)\b(?:gives|returns|produces|yields|outputs|broken|fails|differs?)\b")
_BUILD = re.compile(
    r"(?i)\b(?:build|compil\w+|install\w*|import|link\w*|cmake)\b.{0,40}\b(?:fail\w*|error|broken)|"
    r"\b(?:fail\w*|cannot|can't|unable|error)\b.{0,20}\b(?:build\w*|install\w*|import\w*|compil(?:e|ing) (?:from|on|"
    r"with))\b|\[build\]|"
    r"undefined (?:reference|symbol)|make(?:\[\d\])?: \*\*\*|ninja: build stopped|CMake Error|\.(?:cc|cu|cpp|"
    r"h)[:(]\d+[:)\d]*:? error|"
    r"No matching distribution|编译(?:失败|错误|报错)|安装失败"
)
_LEAK = r"(?<!gradient )(?<!gradients )leaks?(?! (?:an? |the )?(?:gradient|value|nan|information|into|through))"
_SPEED = re.compile(
    r"(?i)\b(?:slow\w*|faster|speed-?ups?|speed|latency|throughput|perf(?:ormance)?|recompil\w+|graph breaks?|"
    r"takes? (?:ages|forever|"
    r"(?:\S+ ){1,2}(?:ms|seconds|minutes|longer))|"
    r"(?:takes?|uses?|holds?|occup\w+|allocat\w+|consum\w+) (?:\w+ ){0,3}\d[\d.,]* ?[mg]i?b|wast\w+ (?:\w+ )?memory|"
    r"memory (?:leak|use|usage|footprint|grows|keeps|increas\w+|consumption)|out of memory|oom|"
    rf"{_LEAK}|"
    r"(?:cpu|core|processor)s? (?:load|usage|(?:\w+ ){1,2}(?:busy|100 ?(?=%)))|langsam\w*|lent[oae]?)\b|慢|性能|耗时"
)
_MEMORY = re.compile(
    r"(?i)\b(?:(?:resident|host|system|gpu|device) memory(?![ _-](?:format|layout|order))|v?ram|rss|"
    r"memory (?:climbs|rises|creeps|balloons|goes up|is (?:never|not) (?:freed|released)))\b"
)
_CRASH = re.compile(
    r"(?i)\b(?:seg(?:mentation )?fault\w*|sigsegv|core dumped|crash\w*|hangs?(?! (?:over|off|out)\b)|deadlock\w*|"
    r"freezes|illegal (?:instruction|memory)|abort\w*|"
    r"(?:sig)?fpe|floating[- ]point exception|buffer[- ]overflow|AddressSanitizer)\b"
)
_RAISES = re.compile(
    r"\b(?:raises|throws|fails with) (?:an? )?`?(?!Assertion|Overflow|Float|Zero|Grad|LinAlg)\w+Error\b"
)
_KILLED = re.compile(r"(?i)seg(?:mentation )?fault|sigsegv|core dumped|AddressSanitizer")
_TIMING_CODE = re.compile(
    r"\btime\.(?:time|perf_counter|monotonic)|\btimeit\b|\bperf_counter\(|elapsed_time|benchmark\.Timer"
)
_MEMORY_CODE = re.compile(r"getrusage|memory_info\(|tracemalloc|memory_(?:allocated|reserved)")
_MEASURES = re.compile(f"{_TIMING_CODE.pattern}|{_MEMORY_CODE.pattern}")
_VALUES_ARE_FINE = re.compile(
    r"(?im)(?:^|[.!?] )(?:the )?(?:values|results|outputs|accuracy) (?:of (?:the two|both) )?(?:is|are) "
    r"(?:identical|the same|correct|fine)\b"
    r"(?![^.]*\b(?:but|except|only|until|unless|when|if|on)\b)"
)
_COST_CODE = re.compile(
    r"(?i)\btime|perf_counter|elapsed|memory_(?!format)|rss|rusage|malloc|profil|benchmark\b(?! ?=)"
)
_COST = re.compile(
    r"(?i)\d ?(?:[mnu\u00b5\u03bc]?s|sec\w*|min\w*s|it/s|[kmg]i?b|[gt]?flops)\b|"
    r"slow|\b(?:memory(?![ _-](?:format|layout|order))|v?ram|rss|oom)\b|latency|throughput|%time"
)
_ONLY_STRIDES = re.compile(
    r"^\s*print\((?:(['\"])[^'\"]*\1, )?[^,]*(?:\.stride\(\)|\.strides|\.is_contiguous\([^()]*\))\)\s*$"
)
_CARD_SIZE = re.compile(r"(?i)(?<=\w)-\d+gb\b")
_COMPARING_CODE = re.compile(r"allclose|assert|\babs\(|isnan|\.equal\(|array_equal")
_REFUSAL = re.compile(
    r"(?i)not (?:support|implement)|n't support|unsupported|cannot|can't|"
    r"raises|throws|fails|error|rejects|dtype|promot|returns"
)
_ABOUT_RESULTS = re.compile(
    r"(?i)\b(?:differ\w*|accuracy|results?|outputs?|gradients?|loss|values?|top-?[15]|(?-i:mAP)|bleu|perplexity|predictions?|"
    r"logits|round\w*|precision)\b"
)
_SURPRISE = re.compile(
    r"(?i)\b(?:differ\w*|should|unexpected\w*|instead of|too (?:large|big|small|high|low)|drifts?|depends? on|"
    r"errors?|lose|loses|accura\w+|(?:far|way|is|are) off)\b"
)
_ENGLISH = re.compile(r"(?i)\b(?:the|is|to|and|of|it|this|with|i|for)\b")
_PRECISION = re.compile(r"(?i)b?float(?:16|32|64)|\b[fb]p?(?:16|32|64)\b|half|dtype|\bu?int(?:8|16|32|64)")


def is_numerical_error(raised: Raised) -> bool:
    if raised.type in _NEVER_NUMERICAL or "out of memory" in raised.message.lower():
        return False
    if raised.type == "AssertionError" and _ABOUT_A_LAYOUT.search(raised.message[:500]):
        return names_a_value(raised)
    if raised.type in ("AssertionError", "FloatingPointError", "OverflowError", "GradcheckError", "ZeroDivisionError"):
        return not re.search(r"(?i)not compiled|install|not available|not found", raised.message)
    head = raised.message[:500]
    if raised.type == "AttributeError" or re.search(r"(?i)shapes? |dimension|same device|unexpected keyword", head):
        return bool(_COMPARISON.search(head))
    return names_a_value(raised)


def names_a_value(raised: Raised) -> bool:
    """Or a type."""
    return bool(_DTYPE.search(raised.message[:500]) or _COMPARISON.search(raised.message[:500]))


def _may_come_of_a_value(raised: Raised) -> bool:
    """A wrong index or count can raise. No value renames a key or an argument."""
    head = f"{raised.type} {raised.message[:500]}"
    return raised.type not in _NEVER_NUMERICAL and not _ABOUT_A_NAME.search(head) and not _DOES_NOT_BUILD.search(head)


def is_numerical(title: str, prose: str, text: str, script: str | None, claims: list[Claim]) -> bool:
    """The strongest evidence decides: the title, then a pasted exception, then the balance of the prose."""
    errors = [claim.raised for claim in claims if claim.raised]
    title = _LEARNS_SLOWLY.sub("goes wrong", title) if script and claims else title
    title_complains = bool(_WRONG_VALUE.search(title))
    complaints = len(_WRONG_VALUE.findall(_DENIED.sub("", prose)))
    if _FEATURE_FORM.search(text) or (_DOCUMENTATION.search(title) and not claims):
        return False
    if script and not errors and (_shows_only_strides(script) or (not claims and _only_measures(script, prose, text))):
        return False
    has_values = any(not claim.raised and not claim.in_prose for claim in claims)
    if script and has_values and title.startswith("DOC:"):  # where NumPy files results that surprise
        title, prose = title.removeprefix("DOC:"), prose.removeprefix("DOC:")
    asks = _FEATURE.search(title) and not _MISBEHAVES.search(title)
    if asks and not title_complains and not any(map(is_numerical_error, errors)):
        return False
    follows_a_warning = errors and errors[0].type in ("ValueError", "IndexError") and _FLOAT_WARNING.search(text)
    if follows_a_warning or any(map(is_numerical_error, errors)):
        return not re.search(r"(?i)feature request|\[feature", title)
    if errors and not (has_values and complaints) and not (title_complains and _may_come_of_a_value(errors[0])):
        return False
    has_figures = has_values or any(claim.role == "expected" for claim in claims)
    is_crash = _CRASH.search(title) or _KILLED.search(text)
    if script and has_figures and not is_crash and not _measures_cost(title, script, prose, claims):
        return True
    if _RAISES.search(title) and not (title_complains or complaints or claims or _DTYPE.search(f"{title} {prose}")):
        return False
    if _BUILD.search(title) or _CRASH.search(title) or _SPEED.search(title) or _MEMORY.search(title):
        return title_complains and not re.search(
            r"(?i)(?:wrong|incorrect|inconsistent) (?:\w+ )?(?:speed|tim|perf|version|flag|path)", title
        )
    quotes_output = bool(script and claims and not is_crash) and not _measures_cost(title, script or "", prose, claims)
    if not title_complains and not quotes_output and _is_about_something_else(prose, text, script or "", complaints):
        return False
    if complaints or _ABOUT_RESULTS.search(title) or (_PRECISION.search(title) and _REFUSAL.search(title)):
        return True
    # With too little to judge by, asking for a script helps more than turning the report away.
    words = len(prose.split())
    return bool(script or claims) or words < MIN_WORDS_TO_JUDGE or len(_ENGLISH.findall(prose)) < words / 20


def _only_measures(script: str, prose: str, text: str) -> bool:
    body = re.sub(r"(?i)^.{0,80}?mismatch", "", prose)  # a title may say that of two speeds
    is_about_cost = _MEASURES.search(text) or (_SPEED.search(prose) and not _WRONG_VALUE.search(body))
    return bool(is_about_cost and _VALUES_ARE_FINE.search(prose)) and not _COMPARING_CODE.search(script)


def _shows_only_strides(script: str) -> bool:
    shown = [line for line in script.split("\n") if re.search(r"\bprint\(|\bassert", line)]
    return bool(shown) and all(_ONLY_STRIDES.search(line.partition("  #")[0]) for line in shown)


def _measures_cost(title: str, script: str, prose: str, claims: list[Claim]) -> bool:
    """A cost in the prose alone is often an aside: "float64 cures it, but is too slow"."""
    if _COST_CODE.search(script) or any(_COST.search(claim.text) for claim in claims):
        return True
    return bool(_COST.search(_CARD_SIZE.sub("", prose)) and (_SPEED.search(title) or _MEMORY.search(title)))


def complains_of_values(report: Report) -> bool:
    """Stricter than `numerical`, which gives the benefit of the doubt: the reporter objects to a value or a dtype."""
    if not report.numerical:
        return False
    if any(claim.raised and is_numerical_error(claim.raised) for claim in report.claims):
        return True
    if report.expects_match and report.script:
        return True
    if any(claim.role == "expected" or claim.judged == "wrong" for claim in report.claims):
        return True
    if report.script and any(not claim.raised and not claim.in_prose for claim in report.claims):
        return True
    # A script may say `inf` or `mismatch` without anyone complaining. Its comments are the reporter's words.
    code = {line.strip() for script in (report.script, *report.alternatives) for line in (script or "").split("\n")}
    words = "\n".join(line.partition("#")[2] if line.strip() in code else line for line in report.text.split("\n"))
    if _WRONG_VALUE.search(_DENIED.sub("", words)):
        return True
    if _PRECISION.search(report.title) and _REFUSAL.search(report.title):
        return True
    return bool(report.claims or report.script) and bool(_SURPRISE.search(words) and _ABOUT_RESULTS.search(words))


def _is_about_something_else(prose: str, text: str, script: str, complaints: int) -> bool:
    is_timed = bool(_TIMING_CODE.search(script) or _MEMORY_CODE.search(script)) and not _COMPARING_CODE.search(script)
    speed = len(_SPEED.findall(_NO_SLOWER.sub("", prose)))
    speed += 2 * (is_timed and bool(speed or not complaints))
    if script and not is_timed:
        speed -= 1  # "I use half precision for speed" often opens a report about values
    others = (speed, len(_BUILD.findall(text)) - bool(script), len(_CRASH.findall(text)), len(_FEATURE.findall(prose)))
    return max(others) > complaints
