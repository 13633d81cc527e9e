"""Repairs to one statement that is not Python 3 as it was pasted."""

import re
from keyword import iskeyword

from repro.intake.syntax import indent_of, kind_of, parse_statement, scan, split_comment

UNDERSCORES_RESTORED = "Restored the double underscores that Markdown took for bold."

_TYPOGRAPHY = str.maketrans(
    "\u201c\u201d\u201e\u2018\u2019\u2013\u2212\uff08\uff09\uff0c\uff1a\uff1d", '"""' + "''" + "--(),:="
) | {0x2026: "..."}
_PRINT = re.compile(
    r"(\s*(?:(?:if|for|else)\b[^:'\"]{0,200}: ?)?)print(?: +(?![(=])|(?=[\"'])| (?=\(.*\) *[%.,]))(.*)", re.S
)
_EXCEPT = re.compile(r"(\s*except [\w.]+), *(\w+):")
_RAISE = re.compile(r"^(\s*raise \w+), *(.+)")
# Outside brackets and strings, Python puts two words side by side only where one is a keyword.
_WORD_GAP = re.compile(r"""'[^']*'|"[^"]*"|[(\[{]|[)\]}]|(?<=[\w)\]'"]) +(?=([A-Za-z_]\w*))""")
_MAGIC = re.compile(r"\s*(?:%%?[a-z_]{2,}(?: |$)|![a-z./]|get_ipython\(\))")
_TIMED = re.compile(r"(\s*)%time(?:it)? +(?:-\w ?\d* +)*(.+)")
_ENV_MAGIC = re.compile(r"(\s*)%(?:set_)?env +(\w+)[= ]+[\"']?([^\"']*)[\"']?")
_SLASHES = re.compile(r"(?:^|(?<=[\s;]))//")
# Valid as floor division, but nobody divides a string or a print, or sets the operator off so widely.
_SLASHED_REMARK = re.compile(
    r"^[^/\n]{1,300}?(?:\S {3,40}|['\"] ?)//(?= ?[^\W\d])|^ *print\([^/\n]{0,300}\) *//(?!.*\)$)"
)
_ARROW = re.compile(r" (?:<-{1,9}|<={2,9}|\u2190|-{1,9}>|={1,9}>) ?")
_QUESTION = re.compile(r" ?==? ?\?{1,5}$")
_FULL_STOP = re.compile(r"(?<=\)) \.( +#.*|)$")  # some keyboards type it for two spaces
_MANGLED_IMPORT = re.compile(
    r"^(?:(?:Import|mport|improt|imoprt)(?= [a-z][\w.]*(?: as \w+)?$)|(From|rom)(?= [a-z][\w.]* import ))"
)
_HEADER = re.compile(r"\s*(?:def \w+\(.*\)|class \w+\([\w.]+\)|with \w+\.[\w.]+\(.*\)|for \w+ in range\(.*\))")
_ESCAPED = re.compile(r"\\([_*#\[\]])")
_PROSE_PRINT = re.compile(r"\s*print (?:it|this|that|them|out|is|of)\b")
_MAX_MARKS_TRIED = 3


def respell(statement: str) -> tuple[str, str]:
    """Return the statement as Python 3, and the repair that this took. What cannot be repaired comes back as is."""
    if _MAGIC.match(statement):
        return _without_magic(statement), "Removed notebook magics and shell escapes."
    if "//" in statement and (remark := _SLASHED_REMARK.search(split_comment(statement)[0])):
        code = statement[: remark.end()][:-2].rstrip()
        if parse_statement(text := respell(code)[0]) is not None:
            return f"{text}  # {statement[remark.end() :].strip()}", "Turned // comments into # comments."
    if parse_statement(statement) is not None and not _is_print_then_operator(statement):
        return statement, ""
    plain = statement.translate(_TYPOGRAPHY)
    attempts = [
        (plain, "Replaced typographic quotes and punctuation."),
        (_print_as_call(plain), "Rewrote Python 2 print statements as calls."),
        (_RAISE.sub(r"\1(\2)", plain), "Rewrote Python 2 raise statements."),
        (re.sub(r"(?<![\w.'\"])(\d+)L\b", r"\1", _print_as_call(plain)), "Removed the L from Python 2 integers."),
        (_unflattened(plain), "Split statements that were pasted on one line."),
        (_EXCEPT.sub(r"\1 as \2:", plain), "Rewrote Python 2 except clauses."),
        (_QUESTION.sub("", plain), "Turned a question about a value into an expression that shows it."),
        (plain.removesuffix("`") if plain.count("`") == 1 and "=" in plain else statement, "Removed a stray backtick."),
        (re.sub(r"\*\*(init|name|main|call|len|getitem)\*\*", r"__\1__", plain), UNDERSCORES_RESTORED),
        (_FULL_STOP.sub(r"\1", plain), "Removed a full stop after a statement."),
        (_MANGLED_IMPORT.sub(_import_keyword, plain), "Restored the first word of an import."),
        (_with_balanced_print(plain), "Balanced the brackets of a print."),
        (f"{plain}:" if _HEADER.fullmatch(plain) else statement, "Added the colon that opens a block."),
        (_ESCAPED.sub(r"\1", plain), "Removed Markdown's backslash escapes."),
        *((text, "Turned // comments into # comments.") for text in _commented_from(_SLASHES, plain, keep=False)),
        *((text, "Turned remarks after arrows into comments.") for text in _commented_from(_ARROW, plain, keep=True)),
    ]
    for text, repair in attempts:
        if text != statement and parse_statement(text) is not None:
            return text, repair
    return statement, ""


def _unflattened(statement: str) -> str:
    """A script of simple statements whose line breaks became spaces."""
    if "\n" in statement or not re.match(r"import \w|from [\w.]+ import ", statement):
        return statement
    pieces, depth, start = [], 0, 0
    for token in _WORD_GAP.finditer(statement):
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if depth or not token[1]:
            continue
        words = statement[start : token.start()].split()
        opens = token[1] in ("from", "assert") or (token[1] == "import" and (words[0] != "from" or "import" in words))
        if not iskeyword(words[-1]) and (opens or not iskeyword(token[1])):
            pieces.append(statement[start : token.start()])
            start = token.end()
    pieces.append(statement[start:])
    return "\n".join(pieces) if all(kind_of(piece) == "code" for piece in pieces) else statement


def _import_keyword(found: re.Match[str]) -> str:
    return "from" if found[1] else "import"


def _with_balanced_print(statement: str) -> str:
    """Only a print's last bracket has one possible place."""
    code, comment = split_comment(statement)
    if "\n" in statement or not re.match(r"\s*print\(", code) or not code.endswith((")", "]")):
        return statement
    balanced = {1: f"{code})", -1: code.removesuffix(")")}.get(scan(code)[0])
    return f"{balanced}  {comment}".rstrip() if balanced else statement


def _is_print_then_operator(statement: str) -> bool:
    """`print (a - b).max()` is valid Python 3, but only Python 2 gives it a meaning."""
    return bool(re.match(r"\s*print \(.*\)\.\w+\(\)$", statement))


def _without_magic(statement: str) -> str:
    if timed := _TIMED.fullmatch(statement):
        return timed[1] + timed[2]
    if variable := _ENV_MAGIC.fullmatch(statement):
        return f"{variable[1]}os.environ[{variable[2]!r}] = {variable[3]!r}"
    indent = indent_of(statement)
    return " " * indent + ("pass  # " if indent else "# ") + " ".join(statement.split())


def _print_as_call(statement: str) -> str:
    head, newline, last = statement.rpartition("\n")
    code, comment = split_comment(last)
    found = _PRINT.fullmatch(head + newline + code)
    if not found or _PROSE_PRINT.match(statement):
        return statement
    arguments = found[2] + ' end=" "' if found[2].endswith(",") else found[2]
    return f"{found[1]}print({arguments})" + (f"  {comment}" if comment else "")


def _commented_from(mark: re.Pattern[str], statement: str, keep: bool) -> list[str]:
    attempts = []
    for found, _ in zip(mark.finditer(statement), range(_MAX_MARKS_TRIED), strict=False):
        code, rest = statement[: found.start()], statement[found.start() if keep else found.end() :].strip()
        if code.strip() and not re.search(r"\w\(| = ", code):
            continue  # "x0 -> dense" is a diagram
        if code.strip() or not keep:
            attempts.append(f"{code.rstrip()}  # {rest}" if code.strip() else f"{code}# {rest}")
    return attempts
