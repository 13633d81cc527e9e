"""Lines of output that a sentence quotes between backticks, known by the words that the script prints."""

import ast
import itertools
import re

from repro.intake import cues, outputs, prose
from repro.intake.report import Claim
from repro.intake.syntax import dotted_name, nodes_of, parse

MIN_PHRASE_CHARACTERS = 5
MIN_LABEL_CHARACTERS = 3  # of a quotation that stands by itself

_SPAN = re.compile(r"`([^`\n]{1,300})`")
_PLACEHOLDER = re.compile(r"%[-+ #.\d]{0,12}[a-z]|\{[^{}]{0,40}\}")
_JOINT = re.compile(r"[,;]|\b(?:and|but|while|whereas|against|versus|vs)\b")
_WITH_CODE = re.compile(r"(?i)\bwith `(\w+ ?= ?[^`\n]{1,80})`")
_CONDITION = re.compile(r"(?i)\b(?:with|without|if|when|after|before|once|used to|version|release)\b|\d\.\d|=")


def quoted_claims(sentences: list[str], tree: ast.Module, known: list[Claim]) -> list[Claim]:
    """Only those of the script as it stands: a sentence that names a change or a release is passed over."""
    phrases = _printed_phrases(tree)
    seen = {claim.text for claim in known}
    claims = []
    for sentence in sentences if phrases else ():
        words = _SPAN.sub("", _WITH_CODE.sub(lambda found: "" if _is_in(found[1], tree) else found[0], sentence))
        if _CONDITION.search(words) or prose.outcome_of(words) or prose.is_guess(words):
            continue
        telling = [each for each in phrases if len(each) >= MIN_PHRASE_CHARACTERS or not re.search(r"\w", words)]
        spans = [span for span in _SPAN.finditer(sentence) if _is_printed(span[1], telling)]
        for span, clause in zip(spans, _clauses(sentence, spans), strict=False):
            if (text := span[1].strip()) not in seen:
                seen.add(text)
                claims.append(_claim(text, _SPAN.sub("", sentence[: span.start()]), _SPAN.sub("", clause)))
    return claims


def _is_in(code: str, tree: ast.Module) -> bool:
    quoted = parse(code)
    assignments = (ast.dump(node) for node in tree.body if isinstance(node, ast.Assign))
    return quoted is not None and ast.dump(quoted.body[0]) in assignments


def _is_printed(text: str, phrases: list[str]) -> bool:
    is_code = re.search(r"\w\(.*[\"']", text)
    return bool(outputs.VALUE.search(text)) and any(phrase in text for phrase in phrases) and not is_code


def _clauses(sentence: str, spans: list[re.Match[str]]) -> list[str]:
    """Each quotation's own part of the sentence, since two of them are seldom from one device."""
    cuts = [0]
    for left, right in itertools.pairwise(spans):
        joint = _JOINT.search(sentence, left.end(), right.start())
        cuts.append(joint.start() if joint else left.end())
    return [sentence[start:end] for start, end in itertools.pairwise([*cuts, len(sentence)])]


def _claim(text: str, before: str, words: str) -> Claim:
    if cues.says_expected(before):
        return Claim(text=text, role="expected", in_prose=True)
    return Claim(text=text, in_prose=True, device=cues.device_in_label(words))


def _literal(node: ast.expr) -> str:
    """A string, or the template of `%` or `format`."""
    if isinstance(node, ast.BinOp):
        return _literal(node.left) if not isinstance(node.left, ast.BinOp) else ""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "format":
        node = node.func.value
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _printed_phrases(tree: ast.Module) -> list[str]:
    prints = (node for node in nodes_of(tree) if isinstance(node, ast.Call) and dotted_name(node.func) == "print")
    parts = (
        part
        for call in prints
        for argument in call.args
        for part in (argument.values if isinstance(argument, ast.JoinedStr) else [argument])
    )
    texts = (piece.strip() for part in parts for piece in _PLACEHOLDER.split(_literal(part)))
    phrases = dict.fromkeys(text for text in texts if len(text) >= MIN_LABEL_CHARACTERS)
    return list(phrases)[: outputs.MAX_PRINTED_LABELS]
