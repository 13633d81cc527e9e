"""What the service adds to the engine's time, from a delivery to its finished comment. Run: make service-delay

Each round triages one report twice: by the engine in this process, and through `repro serve`. Both start a new sandbox.
GitHub is a stand-in on loopback, and the second that it asks for between writes is left out.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from bot.work import Result
from repro.engine import triage_report
from repro.intake.parse import parse_report
from tests.support.github import FakeGitHub
from tests.support.service import JOB_SECONDS, Service
from tests.support.waiting import wait_until

REPORT = Path(__file__).parents[1] / "examples" / "tf32-convolution.md"
SETTINGS = {"REPRO_GITHUB_WRITE_GAP_SECONDS": "0", "REPRO_REDELIVERY_SECONDS": "0", "REPRO_TRY_NEWEST": "0"}
MAX_ADDED_SECONDS = 1


def time_engine(text: str) -> float:
    started = time.perf_counter()
    triage_report(parse_report(text))
    return time.perf_counter() - started


def time_service(service: Service, text: str) -> tuple[float, float]:
    """The seconds until the comment is there, and those of them that the engine counts as its own."""
    github = service.github
    title, _, body = text.removeprefix("# ").partition("\n")
    issue = github.open_issue(title, body)
    event = github.comment_event(issue, github.comment(issue, "/repro"))
    started = time.perf_counter()
    job_id = service.deliver(event).json()["job"]
    wait_until(lambda: issue.bot_comments, JOB_SECONDS, service.read_log)
    seconds = time.perf_counter() - started
    verdict = Result.model_validate_json(service.wait_for(job_id).result).verdict
    assert verdict.matrix, verdict.summary
    return seconds, verdict.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", nargs="?", type=Path, default=REPORT)
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    text = arguments.report.read_text()
    time_engine(text)  # builds the environment
    with (
        tempfile.TemporaryDirectory() as folder,
        FakeGitHub() as github,
        Service(github, Path(folder), quick=False, **SETTINGS) as service,
    ):
        rounds = [(time_engine(text), *time_service(service, text)) for _ in range(arguments.rounds)]
    print("engine  service  of which outside the engine")
    for engine, whole, inside in rounds:
        print(f"{engine:6.2f}  {whole:7.2f}  {whole - inside:6.2f}")
    added = statistics.median(whole - engine for engine, whole, _ in rounds)
    ratio = statistics.median(whole / engine for engine, whole, _ in rounds)
    outside = statistics.median(whole - inside for _, whole, inside in rounds)
    print(f"medians: {added:.2f} s added, ratio {ratio:.2f}; {outside:.2f} s outside the engine")
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    sys.exit(max(added, outside) >= MAX_ADDED_SECONDS)


if __name__ == "__main__":
    main()
