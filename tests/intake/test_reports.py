"""Each file in reports/ is read and compared with the .json file beside it.

To add a case, write its .md file, run with REPRO_REFRESH=1, and check the .json file that appears.
"""

import json
import os
from pathlib import Path

import pytest

from repro.intake.parse import decode, parse_report

REPORTS = sorted((Path(__file__).parent / "reports").glob("*.md"))
ENCODINGS = {
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
}


def summary(report):
    fields = report.model_dump(mode="json", exclude_defaults=True, exclude={"text"})
    if report.script:
        fields["script"] = report.script.splitlines()
    return fields


@pytest.mark.parametrize("path", REPORTS, ids=lambda path: path.stem)
def test_report_is_read_as_expected(path):
    found = summary(parse_report(decode(path.read_bytes())))
    expected = path.with_suffix(".json")
    if os.environ.get("REPRO_REFRESH"):
        expected.write_text(json.dumps(found, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    assert found == json.loads(expected.read_text(encoding="utf-8"))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_way_a_file_was_saved_changes_nothing(encoding):
    for path in REPORTS:
        saved = ENCODINGS[encoding](path.read_text(encoding="utf-8"))
        expected = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
        assert summary(parse_report(decode(saved))) == expected, path.name
