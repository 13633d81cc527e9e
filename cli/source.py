"""Turns the SOURCE argument of a command into a Report."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from cli.output import refuse

if TYPE_CHECKING:
    from repro.intake.report import Report


def is_url(source: str) -> bool:
    return source.lower().startswith(("https://", "http://"))


def load_report(source: str) -> "Report":
    """Read a report file, a .py script, a notebook, `-` or a URL. Bad input ends the command with one line."""
    if is_url(source):
        from cli.preview import plan_url

        return plan_url(source)[1].report

    from repro.intake.parse import NotTextError, ReportTooLargeError, decode, parse_report, parse_script
    from repro.intake.text import MAX_BYTES

    name = "standard input" if source == "-" else source
    try:
        data = _read(source, MAX_BYTES + 1)
        text = decode(data)
        if not text.strip():
            refuse(f"cannot read {name}: it is empty")
        if source.lower().endswith(".ipynb"):
            notebook = parse_report("", files={Path(source).stem + ".ipynb": data})
            return notebook.model_copy(update={"numerical": True})
        return parse_script(text) if source.lower().endswith(".py") else parse_report(text)
    except OSError as error:
        refuse(f"cannot read {name}: {(error.strerror or str(error)).lower()}")
    except (NotTextError, ReportTooLargeError) as error:
        refuse(f"cannot read {name}: {error}")


def _read(source: str, limit: int) -> bytes:
    if source == "-":
        return sys.stdin.buffer.read(limit)
    with Path(source).open("rb") as file:
        return file.read(limit)
