"""Attached scripts and notebooks, as the segments that a pasted report would give."""

import json
from collections.abc import Mapping
from typing import Any

from repro.intake.chunks import Chunk
from repro.intake.listing import Segment
from repro.intake.segments import read_chunk
from repro.intake.syntax import logical_lines
from repro.intake.text import NotTextError, ReportTooLargeError, check_size, decode, plain_characters


def attached_scripts(files: Mapping[str, bytes]) -> dict[str, list[Segment]]:
    """A file that cannot be read is passed over: the report then asks for a script."""
    scripts = {}
    for name, data in files.items():
        try:
            if name.endswith((".py", ".py.txt")):
                scripts[name] = read_code(decode(data))
            elif name.endswith((".ipynb", ".ipynb.txt")):
                scripts[name] = _read_notebook(json.loads(decode(data)))
        except (NotTextError, ReportTooLargeError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
            continue
    return scripts


def read_code(source: str) -> list[Segment]:
    check_size(len(source))
    lines = [line.rstrip() for line in plain_characters(source).split("\n")]
    return read_chunk(Chunk(lines, fenced=True, tag="python"))


def _read_notebook(notebook: dict[str, Any]) -> list[Segment]:
    whole = Segment("code", [], fenced=True)
    for cell in notebook["cells"]:
        source = "".join(cell["source"])
        if cell["cell_type"] != "code" or source.startswith(("%%bash", "%%sh", "%%writefile", "%%html")):
            continue
        parts = [segment for segment in read_code(source) if segment.kind == "code"]
        lines = [line for part in parts for line in part.lines]
        starts = [
            start for start, _ in logical_lines([line.text for line in lines]) if lines[start].text[:1] not in "# "
        ]
        if starts:
            last = lines[starts[-1]]
            last.echo = True
            last.pasted = plain_characters("\n".join(map(_output_text, cell.get("outputs", [])))).strip("\n")
            last.tied = not any("print" in line.text for line in lines[: starts[-1]])
        whole.lines += lines
        whole.repairs += [repair for part in parts for repair in part.repairs]
    return [whole] if whole.lines else []


def _output_text(output: dict[str, Any]) -> str:
    if output.get("output_type") == "error":
        return f"{output['ename']}: {output['evalue']}"
    if output.get("name") == "stderr":
        return ""
    return "".join(output.get("text") or output.get("data", {}).get("text/plain", "")).rstrip("\n")
