"""10,000 deliveries at once into `repro serve`, beside a bare Flask route. Run: make burst

Everything is on loopback. The workers run throughout, and the run ends when every job has.
"""

import argparse
import asyncio
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
from flask import Flask, request

CONNECTIONS = 8
ROUNDS = 5  # the two servers alternate, so that a change in the machine's load touches both
PAYLOAD_BYTES = 8000  # about the size of GitHub's own
REPOSITORIES, USERS = 20, 100
DRAIN_SECONDS = 1800
MAX_P99_MS, MIN_RATIO, MAX_WEB_MB, MAX_GROWTH_MB = 100, 0.2, 120, 5


def bare_app() -> Flask:
    app = Flask(__name__)
    app.post("/webhook")(lambda: (request.get_data()[:0], 202))
    return app


def fire(port: int, messages: list[bytes]) -> tuple[float, list[tuple[int, float]]]:
    """The seconds taken, and each answer's status and delay. It runs in a process of its own."""
    pending, answers = iter(messages), []

    async def connection() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for message in pending:
            sent = time.perf_counter()
            writer.write(message)
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.findall(rb"(?i)content-length: (\d+)", head)[0]))
            answers.append((int(head.split()[1]), time.perf_counter() - sent))
        writer.close()

    async def all_connections() -> None:
        await asyncio.gather(*(connection() for _ in range(CONNECTIONS)))

    started = time.perf_counter()
    asyncio.run(all_connections())
    return time.perf_counter() - started, answers


def make_messages(github, count: int) -> list[bytes]:
    """Commands from people with no rights, so that each costs the worker a permission check and nothing more."""
    from tests.support.deliveries import make_delivery

    messages, event = [], None
    for number in range(count):
        issue = github.open_issue(body="The sum is wrong. " * 60, repository=f"acme/r{number % REPOSITORIES}")
        comment = github.comment(issue, "/repro", f"user{number // REPOSITORIES % USERS}")
        event = event or github.comment_event(issue, comment)  # made once, since checking it against the schema is slow
        event["issue"] |= github.describe_issue(issue)
        event["comment"] |= github.describe_comment(issue, comment)
        event["sender"] |= github.describe_user(comment.author)
        event["repository"]["full_name"] = issue.repository
        event["padding"] = ""
        event["padding"] = "x" * (PAYLOAD_BYTES - len(make_delivery(event)["data"]))
        delivery = make_delivery(event, delivery_id=f"burst-{number}")
        headers = delivery["headers"] | {"Host": "127.0.0.1", "Content-Length": len(delivery["data"])}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        messages.append(f"POST /webhook HTTP/1.1\r\n{head}\r\n".encode() + delivery["data"])
    return messages


def megabytes(process: psutil.Process) -> float:
    return round(process.memory_info().rss / 1e6, 1)


def p99_ms(answers: list[tuple[int, float]]) -> float:
    return statistics.quantiles([delay for _, delay in answers], n=100)[98] * 1000


def measure(service, bare_port: int, messages: list[bytes]) -> dict[str, bool]:
    from tests.support.waiting import wait_until

    [web], [worker] = (service.find_process(words).children() for words in ("gunicorn", "workers github"))
    seconds, answers, web_mb, loads = Counter(), {"bare": [], "bot": []}, [], []
    with multiprocessing.get_context("spawn").Pool(1) as client:
        for part in range(ROUNDS):
            batch = messages[part::ROUNDS]
            for name, port in (("bare", bare_port), ("bot", service.port)):
                taken, some = client.apply(fire, (port, batch))
                seconds[name] += taken
                answers[name] += some
            web_mb.append(megabytes(web))
            loads.append(os.getloadavg()[0])
    for name, some in answers.items():
        statuses = dict(Counter(status for status, _ in some))
        print(f"{name:>4}: {len(some) / seconds[name]:.0f} requests/s, p99 {p99_ms(some):.1f} ms, statuses {statuses}")
    ratio = seconds["bare"] / seconds["bot"]
    print(f"ratio {ratio:.2f}; load average {min(loads):.1f} to {max(loads):.1f} on {os.cpu_count()} cores")
    print(f"web process after each round: {web_mb} MB; Redis {service.store.redis.info('memory')['used_memory_human']}")

    worker_mb, started = megabytes(worker), time.monotonic()
    wait_until(lambda: time.sleep(1) or not service.store.count_unfinished("github"), DRAIN_SECONDS)
    outcomes = Counter(job["outcome"] for job in service.store.summaries())
    print(f"drained {time.monotonic() - started:.0f} s later: {dict(outcomes)}")
    print(f"GitHub worker: {worker_mb} MB before draining, {megabytes(worker)} MB after")
    return {
        "all accepted": all(status == 202 for status, _ in answers["bot"]),
        "all finished once": outcomes == {"declined": len(messages)}
        and service.store.board.read_counters()["outcome:declined"] == len(messages),
        f"p99 under {MAX_P99_MS} ms": p99_ms(answers["bot"]) < MAX_P99_MS,
        f"at least {MIN_RATIO} of the bare rate": ratio >= MIN_RATIO,
        f"web under {MAX_WEB_MB} MB": max(web_mb) < MAX_WEB_MB,
        "flat memory": max(web_mb[-1] - web_mb[0], megabytes(worker) - worker_mb) < MAX_GROWTH_MB,
        "no numpy in the web process": not any("numpy" in each.path for each in web.memory_maps()),
    }


def main() -> None:
    from tests.support.github import FakeGitHub
    from tests.support.service import Service
    from workers.redis_server import find_free_port

    class QuickGitHub(FakeGitHub):
        """GitHub's own work is not done on the bot's machine, so here it is kept small."""

        def _checked(self, view, *schemas):
            return view

        def _react(self, owner, name, comment_id):
            return {"id": comment_id, "content": request.json["content"]}, 201

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deliveries", type=int, default=10_000)
    count, port = parser.parse_args().deliveries, find_free_port()
    command = [sys.executable, "-m", "gunicorn", "--config", "python:workers.web_server", "--bind", f"127.0.0.1:{port}"]
    with (
        tempfile.TemporaryDirectory() as folder,
        QuickGitHub() as github,
        subprocess.Popen([*command, "benchmarks.burst:bare_app()"], stderr=subprocess.DEVNULL) as bare,
    ):
        try:
            messages = make_messages(github, count)
            settings = {"REPRO_GITHUB_WRITE_GAP_SECONDS": "0", "REPRO_REDELIVERY_SECONDS": "0"}
            with Service(github, Path(folder), quick=False, **settings) as service:
                goals = measure(service, port, messages)
        finally:
            bare.terminate()
    for goal, is_met in goals.items():
        print("met   " if is_met else "MISSED", goal)
    sys.exit(not all(goals.values()))


if __name__ == "__main__":
    main()
