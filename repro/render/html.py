"""The full report: one page that loads nothing and runs nothing."""

import base64
import hashlib
from importlib import resources

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from repro.figures import counted, figure
from repro.render import charts, releases, words
from repro.render.escaping import CODE_SPAN, printable
from repro.verdict import Verdict


def render_html(verdict: Verdict) -> str:
    style = (resources.files("repro.render") / "page" / "report.css").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    pages = Environment(
        loader=PackageLoader("repro.render", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    pages.filters |= {"prose": _prose, "figure": figure, "counted": counted}
    return pages.get_template("report.html").render(
        verdict=verdict,
        style=Markup(style),
        policy=f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'",
        charts=charts,
        releases=releases,
        words=words,
    )


def _printable(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _prose(sentence: str) -> Markup:
    pieces = CODE_SPAN.split(printable(sentence))
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if index % 2 else escape(piece) for index, piece in enumerate(pieces)
    )
