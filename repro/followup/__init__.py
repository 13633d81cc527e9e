"""What comes after the cause: other releases, a smaller script and a regression test."""

from repro.followup.start import follow_up
from repro.followup.wanted import explain_no_follow_up, wants_follow_up

__all__ = ["explain_no_follow_up", "follow_up", "wants_follow_up"]
