"""The engine: a report goes in, a verdict comes out. Only `triage` is public."""

from typing import Any

__all__ = ["triage"]


def triage(text: str, *, seconds: float = 120, memory_mb: int = 4096) -> dict[str, Any]:
    """The first verdict on a report, with the fields of `repro run --json`.

    Raises ValueError for a text that is too long, or a budget that is not positive.
    """
    # Imported here, since the sandbox's warden loads this package with no site-packages.
    from repro.engine import triage_report
    from repro.intake.parse import parse_report
    from repro.options import Options

    options = Options(seconds=seconds, memory_mb=memory_mb)
    return triage_report(parse_report(text), options).model_dump(mode="json")
