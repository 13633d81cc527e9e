"""Seeded properties: no text breaks the parser, and a mangled script is recovered."""

import ast
import html
import re
import textwrap
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from repro.intake.parse import NotTextError, decode, parse_report, parse_script
from repro.intake.report import Report

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)

REAL_LINES = sorted(
    {line for path in (Path(__file__).parent / "reports").glob("*.md") for line in path.read_text("utf-8").split("\n")}
)
MARKS = [*"\n\n\n ()[]{}'\"`#\\:;=@$%!\t\r\0", "```", "~~~", ">>> ", "... ", "> ", '"""', "<pre>", "<!--", "&#0;", "//"]
SCRIPTS = [
    """\
import torch

def gap(a, b):
    scale = a.abs().max()
    if scale > 0:
        b = b / scale
    return (a - b).abs().max()

x = torch.randn(4, 4)
for dtype in (torch.float16, torch.bfloat16):
    y = x.to(dtype)
    print("gap", gap(x, y))
""",
    """\
import mxnet as mx
from mxnet import autograd

x = mx.nd.array([[1, 2],
                 [3, 4]])
x.attach_grad()
with autograd.record():
    y = (x * x).sum()
y.backward()
print('grad', x.grad.asnumpy() < 3)
""",
    """\
import numpy as np

class Mean:
    def __init__(self):
        self.total = np.float16(0)

    def add(self, value):
        self.total += value
        return self.total

mean = Mean()
wrong = 0
for step in range(9):
    wrong += mean.add(1) != step + 1
print("wrong:", wrong)
""",
]


def as_transcript(code):
    return "\n".join(("... " if line.startswith(" ") else ">>> ") + line for line in code.splitlines() if line.strip())


def with_smart_quotes(code):
    return re.sub(r"'([^']*)'", "\u2018\\1\u2019", re.sub(r'"([^"]*)"', "\u201c\\1\u201d", code))


DAMAGE = {
    "none": lambda code: code,
    "tabs": lambda code: re.sub(r"(?m)^(?:    )+", lambda indent: "\t" * (len(indent[0]) // 4), code),
    "lost indentation": lambda code: re.sub(r"(?m)^ +", "", code),
    "non-breaking spaces": lambda code: code.replace(" ", "\u00a0"),
    "smart quotes": with_smart_quotes,
    "python 2": lambda code: re.sub(r"print\((.*)\)", r"print \1", code),
    "slashes": lambda code: re.sub(r"(?m)^(import .*)$", r"\1 // the library in question", code),
    "magics": lambda code: "%matplotlib inline\n!pip list\n" + code,
    "debugger": lambda code: code + "import pdb; pdb.set_trace()\n",
    "transcript": as_transcript,
}
CONTAINERS = {
    "fence": lambda code: f"```python\n{code}\n```",
    "untagged": lambda code: f"````\n{code}\n````",
    "wrong tag": lambda code: f"~~~text\n{code}\n~~~",
    "never closed": lambda code: f"```py\n{code}",
    "indented": lambda code: textwrap.indent(code, "    "),
    "unfenced": lambda code: code,
    "quoted": lambda code: textwrap.indent(code, "> ", lambda line: True),
    "pre": lambda code: f"<pre>{html.escape(code)}</pre>",
    "details": lambda code: f"<details><summary>code</summary>\n\n```\n{code}\n```\n</details>",
    "entities": lambda code: f"```\n{html.escape(code)}\n```",
}
PROSE = ["The result is wrong (see below).", "Das Ergebnis ist falsch:", "结果不对", "Hello,\nplease have a look"]


def check_consistent(report):
    assert Report.model_validate_json(report.model_dump_json()) == report
    if report.script is not None:
        count = report.script.count("\n")
        assert all(1 <= line <= count for line in [*report.echo_lines, *(c.line for c in report.claims if c.line)])
    if report.numerical and not report.missing:
        assert ast.parse(report.script).body


@seeded
@given(st.lists(st.sampled_from(MARKS) | st.sampled_from(REAL_LINES) | st.text(max_size=5), max_size=40))
def test_no_text_breaks_the_parser(pieces):
    check_consistent(parse_report("".join(pieces)))
    check_consistent(parse_script("".join(pieces)))


@seeded
@given(st.lists(st.sampled_from(REAL_LINES), min_size=5, max_size=40), st.integers(0, 40))
def test_no_thread_of_real_lines_breaks_the_parser(lines, cut):
    check_consistent(parse_report("\n".join(lines[:cut]), follow_ups=["\n".join(lines[cut:])]))
    check_consistent(parse_report("\n".join(lines[cut:]), command="\n".join(lines[:cut])))


@seeded
@given(st.binary(max_size=60))
def test_bytes_are_read_or_refused(data):
    try:
        text = decode(data)
    except NotTextError:
        return
    check_consistent(parse_report(text))


@settings(seeded, max_examples=200)
@given(*map(st.sampled_from, (SCRIPTS, list(DAMAGE), list(CONTAINERS), PROSE, PROSE, ["\n", "\r\n"])))
def test_a_mangled_script_is_recovered(script, damage, container, before, after, line_end):
    block = CONTAINERS[container](DAMAGE[damage](script).strip("\n"))
    report = parse_report(f"# Odd value\n\n{before}\n\n{block}\n\n{after}\n".replace("\n", line_end))
    assert ast.dump(ast.parse(report.script)) == ast.dump(ast.parse(script))
    assert report.numerical
    assert not report.missing
    assert bool(report.repairs) == (damage not in ("none", "tabs", "transcript"))


@pytest.mark.parametrize(
    "code",
    [
        pytest.param("print(" + "1+" * 5000 + "1)", id="deep sum"),
        pytest.param(
            '@pytest.mark.parametrize("a", [' + "1+" * 900 + "1])\ndef test(a): assert a", id="deep parameter"
        ),
        pytest.param('mx.model.load_checkpoint("a", 0x' + "f" * 5000 + ")", id="long integer"),
        pytest.param("p = 'a'\n" + "p = p + p\n" * 80 + "print(open(p))", id="doubling name"),
    ],
)
def test_extreme_code_is_read(code):
    report = parse_report(f"# Wrong\n\n```python\nimport mxnet as mx\n{code}\n```")
    assert report.framework == "mxnet"
    check_consistent(report)
