"""200 deliveries into `repro serve` while its processes are killed and GitHub misbehaves. Run: make faults

Everything is on loopback, and only the service's own processes are signalled. Leases, sweeps and attempts keep their
defaults. A delivery that gets no 202 is left for the bot to ask for again.
"""

import argparse
import os
import random
import sys
import tempfile
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
from redis import RedisError

from bot.marker import read_marker
from tests.support.app_hooks import HookedGitHub
from tests.support.service import Service
from tests.support.waiting import wait_until

EXPERIMENT_SHARE = 0.125  # the rest have no script, and are answered by the GitHub worker alone
REPORT = (
    "The float32 sum is wrong.\n\n```python\nimport numpy as np\nassert np.float32(0.1) * 3 == np.float64(0.3)\n```"
)
SETTINGS = {
    "REPRO_GITHUB_TIMEOUT_SECONDS": "3",
    "REPRO_GITHUB_WRITE_GAP_SECONDS": "0",
    "REPRO_REDELIVERY_SECONDS": "10",
}
# What to kill: the words in a program's command line, whether its child is meant, and the queue whose job it holds.
TARGETS = {
    "web master": ("gunicorn", False, None),
    "web process": ("gunicorn", True, None),
    "GitHub worker": ("workers github", False, "github"),
    "GitHub worker's child": ("workers github", True, "github"),
    "CPU worker": ("workers cpu", False, "cpu"),
    "CPU worker's child": ("workers cpu", True, "cpu"),
    "runner": (" runner ", False, "cpu"),
}
GITHUB_FAULTS = {
    "502": {"status": 502},
    "502 after storing": {"status": 502, "after_acting": True},
    "timeout after storing": {"delay": 3.5},
    "rate limit": {
        "status": 403,
        "message": "You have exceeded a secondary rate limit",
        "headers": {"Retry-After": "2"},
    },
}
SECONDS_PER_DELIVERY, SECONDS_PER_KILL, AIM_SECONDS, FREEZE_SECONDS = 0.8, 3, 3, 4
SETTLE_SECONDS, MAX_RESUME_SECONDS = 900, 60


class Saboteur:
    def __init__(self, service: Service, chance: random.Random) -> None:
        self.service, self.chance = service, chance
        self.done = Counter()
        self.resumed: list[float] = []  # seconds from a kill until the job in hand went on
        self.watchers: list[threading.Thread] = []

    def run(self, seconds: float) -> None:
        started = time.monotonic()
        planned = [(0.3, self.kill_redis), (0.5, self.freeze_redis), (0.7, self.kill_redis)]
        while (part := (time.monotonic() - started) / seconds) < 1 or planned:
            time.sleep(self.chance.uniform(0, 2 * SECONDS_PER_KILL))
            with suppress(StopIteration, IndexError, psutil.Error, RedisError):  # it has not come back yet
                if planned and part > planned[0][0]:
                    planned[0][1]()
                    planned.pop(0)
                else:
                    self.kill(self.chance.choice(list(TARGETS)))
            name = self.chance.choice(list(GITHUB_FAULTS))
            self.service.github.fail("POST", r"/issues/\d+/comments$", **GITHUB_FAULTS[name])
            self.done[f"GitHub: {name}"] += 1

    def kill(self, name: str) -> None:
        """It waits a little for the victim to hold a job, since killing an idle one proves less."""
        words, is_child, queue = TARGETS[name]
        process = self.service.find_process(words)
        process = process.children()[0] if is_child else process
        before, deadline = self._leases(queue), time.monotonic() + AIM_SECONDS
        while queue and not self._leases(queue) - before and time.monotonic() < deadline:
            time.sleep(0.005)
        process.kill()
        self.done[f"killed {name}"] += 1
        for held in self._leases(queue) - before:
            self.watchers.append(threading.Thread(target=self._watch, args=held, daemon=True))
            self.watchers[-1].start()

    def kill_redis(self) -> None:
        self.service.find_process("redis-server").kill()
        self.done["killed Redis"] += 1

    def freeze_redis(self) -> None:
        redis = self.service.find_process("redis-server")
        redis.suspend()
        time.sleep(FREEZE_SECONDS)
        redis.resume()
        self.done["froze Redis"] += 1

    def _leases(self, queue: str | None) -> set[tuple[str, str]]:
        redis = self.service.store.redis
        return {(id_, self._lease(id_)) for id_ in redis.zrange(f"reprobot:leased:{queue}", 0, -1)}

    def _lease(self, job_id: str) -> str:
        return self.service.store.redis.hget(f"reprobot:job:{job_id}", "lease")

    def _watch(self, job_id: str, lease: str) -> None:
        killed = time.monotonic()
        while lease:
            time.sleep(0.2)
            with suppress(RedisError):
                if self._lease(job_id) != lease:
                    self.resumed.append(time.monotonic() - killed)
                    return


def deliver_all(github: HookedGitHub, count: int, chance: random.Random) -> dict:
    issues = {}
    with ThreadPoolExecutor(32) as senders:
        for number in range(count):
            body = REPORT if chance.random() < EXPERIMENT_SHARE else None
            issue = github.open_issue("Wrong sum" if body else "Help", body, repository=f"acme/r{number % 4}")
            event, guid = github.comment_event(issue, github.comment(issue, "/repro")), str(uuid.uuid4())
            issues[guid] = issue
            for _ in range(chance.choice((1, 1, 1, 4))):
                senders.submit(github.send, event, guid=guid)
            time.sleep(chance.uniform(0, 2 * SECONDS_PER_DELIVERY))
    return issues


def judge(service: Service, issues: dict, saboteur: Saboteur) -> bool:
    def outcomes() -> Counter:
        time.sleep(1)
        with suppress(RedisError):
            return Counter(job["outcome"] for job in service.store.summaries() if job["stage"] == "done")
        return Counter()

    with suppress(AssertionError):
        wait_until(lambda: outcomes().total() == len(issues), SETTLE_SECONDS)
    for watcher in saboteur.watchers:
        watcher.join(1)
    comments = [issue.bot_comments for issue in issues.values()]
    lost = sum(not some or read_marker(some[0].body).status == "running" for some in comments)
    twice = sum(len(some) > 1 for some in comments)
    accepted = Counter(attempt.status_code for attempt in service.github.attempts)
    slowest = max(saboteur.resumed, default=0)
    for name, times in sorted(saboteur.done.items()):
        print(f"{times:4} {name}")
    print(f"answers to deliveries (0 is none): {dict(accepted)}")
    print(f"asked for again: {service.store.board.read_counters().get('redelivered', 0):.0f}")
    print(f"outcomes: {dict(outcomes())}")
    print(f"kills that caught a job in hand: {len(saboteur.resumed)}; the slowest went on after {slowest:.1f} s")
    print(f"{len(issues)} deliveries: {lost} lost, {twice} posted twice; load average {os.getloadavg()[1]:.1f}")
    return not lost and not twice and outcomes().total() == len(issues) and slowest < MAX_RESUME_SECONDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deliveries", type=int, default=200)
    parser.add_argument("--seed", type=int, default=random.randrange(10_000))
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}")
    with (
        tempfile.TemporaryDirectory() as folder,
        HookedGitHub() as github,
        Service(github, Path(folder), quick=False, **SETTINGS) as service,
    ):
        github.webhook_url = f"{service.url}/webhook"
        saboteur = Saboteur(service, random.Random(arguments.seed))
        with ThreadPoolExecutor(1) as pool:
            sabotage = pool.submit(saboteur.run, arguments.deliveries * SECONDS_PER_DELIVERY)
            issues = deliver_all(github, arguments.deliveries, random.Random(arguments.seed + 1))
            sabotage.result()
        passed = judge(service, issues, saboteur)
        if not passed:
            print(service.read_log()[-20_000:])
    sys.exit(not passed)


if __name__ == "__main__":
    main()
