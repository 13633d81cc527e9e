import pytest

from repro.sandbox.capture import parse_records
from repro.sandbox.protocol import Ending, RunResult


@pytest.mark.parametrize(
    "line",
    [
        b"[1]",
        b"\x80\x04K\x01.",
        b'{"cut": ',
        b'{"a": "\xff"}',
        b'{"a": ' + b"9" * 5000 + b"}",
        b'{"a": ' + b"[" * 200 + b"]" * 200 + b"}",
        b'{"a": ' + b"[" * 100_000 + b"]" * 100_000 + b"}",
    ],
    ids=["list", "pickle", "cut short", "not text", "endless number", "deep", "very deep"],
)
def test_a_line_that_is_no_record_is_skipped(line):
    assert parse_records(b'{"n": 1}\n' + line + b'\n{"n": 2}\n') == ({"n": 1}, {"n": 2})


def test_a_wide_record_is_kept():
    assert parse_records(b'{"rows": [' + b"[1]," * 500 + b"[1]]}") == ({"rows": [[1]] * 501},)


def test_any_text_can_be_stored():
    result = RunResult(ending=Ending.FINISHED, records=parse_records(rb'{"text": "\ud800 \ud83d\ude00"}'))
    assert RunResult.model_validate_json(result.model_dump_json()).records == ({"text": "? \U0001f600"},)
