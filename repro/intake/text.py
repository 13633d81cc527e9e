"""Turns bytes and web text into plain text, so that the rest of the intake sees one spelling of everything."""

import codecs
import html
import re
import unicodedata

MAX_CHARACTERS = 1_000_000  # fifteen times the largest body that GitHub accepts
MAX_BYTES = 4 * MAX_CHARACTERS

ODD_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]{0,20}[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff\ud800-\udfff]"
)
_LINE_END = re.compile("\r\r?\n|[\r\x85\u2028\u2029]")
_ENTITY = re.compile(r"&(?:amp;)?([a-zA-Z]{2,8}|#\d{1,6}|#[xX][0-9a-fA-F]{1,5});")
# What a distributed launcher or a CI service puts before every line.
_LOG_PREFIX = re.compile(r"^(?:\[rank\d{1,4}\]: ?|\[?\d{4}-\d\d-\d\dT[\d:.]{8,18}Z\]? )", re.M)
_LEADING_SPACE = re.compile(r"^[ \t]+", re.M)
_HTML = (
    (re.compile(r"<pre\b[^<>\n]{0,200}>(?:\s{0,8}<code\b[^<>\n]{0,200}>)?\n?", re.I), "\n```\n"),
    (re.compile(r"\n?(?:</code>\s{0,8})?</pre>", re.I), "\n```\n"),
    (re.compile(r"^ {0,8}</?code> {0,8}$", re.I | re.M), "```"),
    (re.compile(r"<h[1-6]>([^<>\n]{0,300})</h[1-6]>", re.I), r"# \1\n"),
    (re.compile(r"</?(?:code|tt)>", re.I), "`"),
    (re.compile(r"<br ?/?>\n?|</?(?:details|summary|p|div|blockquote)(?: [^<>\n]{0,200})?>", re.I), "\n"),
    (re.compile(r"</?(?:b|i|em|strong|span)(?: [a-z]{1,20}=[^<>\n]{0,200})?>", re.I), ""),
)
# Escaped so that Markdown shows a prompt and a comment, and no quote or heading.
_ESCAPED = ((re.compile(r"^\\>(?:\\?>){0,2} ", re.M), ">>> "), (re.compile(r"^\\#", re.M), "#"))
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SNIFFED_BYTES = 4096
_MAX_CONTROL_SHARE = 0.02


class ReportTooLargeError(ValueError):
    """The input is far larger than any real report."""


class NotTextError(ValueError):
    """The input is an image, an archive or other binary data."""


def check_size(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise ReportTooLargeError(f"the report has {characters:,} characters; the limit is {MAX_CHARACTERS:,}")


def decode(data: bytes) -> str:
    """Read UTF-8, UTF-16, UTF-32 or Windows-1252. Raises NotTextError for binary data."""
    if len(data) > MAX_BYTES:
        raise ReportTooLargeError(f"the report is larger than {MAX_BYTES:,} bytes")
    encoding = next((name for mark, name in _BOMS if data.startswith(mark)), None) or _unmarked_utf16(data)
    text = data.decode(encoding, "replace") if encoding else _decode_narrow(data)
    sample = text[:_SNIFFED_BYTES]
    controls = sum(character < " " and character not in "\t\n\r\f\x1b" for character in sample)
    if controls > max(1, _MAX_CONTROL_SHARE * len(sample)):
        raise NotTextError("it holds binary data, not text")
    return text.removeprefix("\ufeff")


def _unmarked_utf16(data: bytes) -> str | None:
    sample = data[:_SNIFFED_BYTES]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) / 4 and min(even, odd) < len(sample) / 20:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _decode_narrow(data: bytes) -> str:
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        lenient = data.decode("utf-8", "replace")
    # One damaged byte in a UTF-8 file must not turn all its other characters into Windows-1252.
    damaged = lenient.count("\ufffd")
    intact = sum(character > "\x7f" for character in lenient) - damaged
    return lenient if intact > damaged else data.decode("cp1252", "replace")


def plain_characters(text: str) -> str:
    text = unicodedata.normalize("NFC", text)
    text = ODD_SPACES.sub(" ", _INVISIBLE.sub("", _LINE_END.sub("\n", text)))
    return _LEADING_SPACE.sub(lambda space: space[0].expandtabs(4), text) if "\t" in text else text


def clean(text: str) -> str:
    text = _LOG_PREFIX.sub("", _without_html_comments(_LINE_END.sub("\n", text)))
    pieces = text.split("```")
    for tag, replacement in _HTML:
        pieces[::2] = [tag.sub(replacement, outside) if "<" in outside else outside for outside in pieces[::2]]
    for escaped, meant in _ESCAPED:
        pieces[::2] = [escaped.sub(meant, outside) for outside in pieces[::2]]
    text = "```".join(pieces)
    text = plain_characters(_ENTITY.sub(lambda entity: html.unescape(f"&{entity[1]};"), text))
    return "\n".join(line.rstrip() for line in text.split("\n")).strip("\n")


def _without_html_comments(text: str) -> str:
    kept, position = [], 0
    while (start := text.find("<!--", position)) >= 0 and (end := text.find("-->", start)) >= 0:
        kept.append(text[position:start])
        position = end + len("-->")
    return "".join([*kept, text[position:]])
