"""Runs one test under many seeds. It is copied into the sandbox and runs there, so it must suit Python 3.7."""

from __future__ import annotations

import contextlib
import json
import os
import random
import sys
import time
from typing import Any

MAX_MESSAGE_CHARACTERS = 400


def main(test: str, seeds: list[int], seconds: float, on_accelerator: bool) -> None:
    import pytest

    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    os.environ["MXNET_MODULE_SEED"] = "0"
    if on_accelerator and "mxnet" in sys.modules:  # as MXNet's own GPU suite does
        mxnet = sys.modules["mxnet"]
        mxnet.test_utils.set_default_context(mxnet.gpu(0))
    plugin = _Seeds(seeds, time.monotonic() + seconds)
    options = ["-s", "--assert=plain", "--tb=line", "-p", "no:cacheprovider", "-p", "no:faulthandler"]
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere), contextlib.redirect_stderr(nowhere):
        pytest.main([test, "--rootdir=.", "-c", os.devnull, "--confcutdir=.", *options], plugins=[plugin])
    if not plugin.began:
        plugin.say(trouble=plugin.failure or "pytest could not load it, or found no such test")


class _Seeds:
    """A pytest plugin."""

    def __init__(self, seeds: list[int], deadline: float) -> None:
        self.began = False
        self.failure = ""
        self._seeds = seeds
        self._deadline = deadline
        self._output = sys.stdout

    def say(self, **fields: object) -> None:
        self._output.write(json.dumps(fields) + "\n")

    def pytest_runtest_makereport(self, call: Any) -> None:
        if call.excinfo:
            self.failure = _describe(call.excinfo.value)

    def pytest_exception_interact(self, call: Any) -> None:
        if call.when == "collect":
            error = call.excinfo.value
            self.failure = _describe(error.__cause__ or error)

    def pytest_runtestloop(self, session: Any) -> bool:
        from _pytest.runner import runtestprotocol

        for seed in self._seeds if session.items else ():
            if self.began and time.monotonic() > self._deadline:
                break
            self.began = True
            self.say(seed=seed, state="started")
            state = "skipped"
            for item in session.items:
                _seed_everything(seed)
                reports = {report.when: report for report in runtestprotocol(item, log=False)}
                if reports["setup"].failed:
                    self.say(trouble=f"its set-up raised {self.failure}")
                    return True
                if any(report.failed for report in reports.values()):
                    state = "failed"
                    break
                if "call" in reports and reports["call"].passed:
                    state = "passed"
            self.say(seed=seed, state=state, message="" if state == "passed" else self.failure)
        return True


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:MAX_MESSAGE_CHARACTERS]}".rstrip(": ")


def _seed_everything(seed: int) -> None:
    random.seed(seed)
    os.environ["MXNET_TEST_SEED"] = str(seed)  # MXNet's `with_seed` would otherwise draw its own
    for name in ("numpy", "mxnet"):
        if name in sys.modules:
            sys.modules[name].random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)
