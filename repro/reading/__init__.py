"""What can be told from a report without running it. Every cause found here is only `suspected`."""

from repro.reading.read import Reading, read_diff, read_report

__all__ = ["Reading", "read_diff", "read_report"]
