"""Waiting for another process."""

import time


def wait_until(condition, seconds=20, explain=str):
    """Return the condition's first true value. `explain` gives the text for a failure."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s\n{explain()}"
        time.sleep(0.02)
    return value
