"""One `repro serve`, on a host with a fake card, through kills and an operator's commands. See also `make faults`."""

import json
import os
import sys
from pathlib import Path

import pytest

from repro.sandbox.remote import check_runner
from tests.support.app_hooks import HookedGitHub
from tests.support.nvidia import CARD_NAME, write_nvidia_smi
from tests.support.service import JOB_SECONDS, Service
from tests.support.waiting import wait_until
from workers.checks import read_card
from workers.job import Stage


def report_with(pause):
    script = f"import time\nimport numpy as np\ntime.sleep({pause})\nassert np.float32(0.1) * 3 == np.float64(0.3)"
    return f"The float32 sum is wrong: this raises AssertionError.\n\n```python\n{script}\n```"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    settings = {
        "CUDA_VISIBLE_DEVICES": "0",
        "PATH": f"{write_nvidia_smi(folder).parent}{os.pathsep}{os.environ['PATH']}",
        "REPRO_GPU_PYTHONS": sys.executable,
        "REPRO_REDELIVERY_SECONDS": "1",
        "REPRO_REPOSITORIES": "acme",
        "REPRO_STOP_SECONDS": "0.2",
    }
    with HookedGitHub() as github, Service(github, folder, **settings) as running:
        github.webhook_url = f"{running.url}/webhook"
        running.environment["CUDA_VISIBLE_DEVICES"] = "-1"  # so that the operator's commands do not probe the fake
        yield running


def start_experiment(service, pause):
    """Returns once the CPU runner has the job."""
    socket = Path(service.find_process("workers cpu").environ()["REPRO_RUNNER_SOCKET"])
    wait_until(lambda: not check_runner(socket), JOB_SECONDS, service.read_log)
    issue = service.github.open_issue(body=report_with(pause))
    job_id = service.say(issue)
    wait_until(lambda: check_runner(socket), JOB_SECONDS, service.read_log)
    return issue, job_id


def test_a_missed_delivery_is_fetched_again(service):
    github = service.github
    issue = github.open_issue("Help", None)
    github.record("missed", 0, payload=github.comment_event(issue, github.comment(issue, "/repro")))
    wait_until(lambda: service.store.knows("missed"), explain=service.read_log)
    assert (service.wait_for("missed").outcome, len(issue.bot_comments)) == ("answered", 1)


def test_a_visible_card_gets_a_worker_that_adds_its_rows_to_the_cpus_answer(service):
    assert wait_until(lambda: read_card(service.store), 60).name == CARD_NAME
    issue = service.github.open_issue(body=report_with(0))
    job = service.wait_for(service.say(issue, "/repro device=gpu"))
    [comment] = issue.bot_comments
    assert (job.outcome, job.follow_ups, comment.edits) == ("reproduced", 1, 1)
    assert f"on `{CARD_NAME}`" in comment.body, comment.body
    workers = [line["service"] for line in service.read_lines(job=job.id, stage="experiment")]
    assert list(dict.fromkeys(workers)) == ["cpu-worker", "gpu-worker"]


def test_the_doctor_finds_all_well(service):
    done = service.command("doctor")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("round trip") == 3
    assert CARD_NAME in done.stdout


def test_a_runner_holds_no_way_to_redis(service):
    assert not [name for name in service.find_process(" runner ").environ() if name.startswith(("GITHUB", "REDIS"))]


@pytest.mark.parametrize("victims", [("workers cpu",), (" runner ", "redis-server", "gunicorn")])
def test_an_experiment_ends_in_one_result_whatever_is_killed(service, victims):
    processes = [service.find_process(words) for words in victims]
    issue, job_id = start_experiment(service, 0.1)
    for process in processes:
        process.kill()
    job = service.wait_for(job_id)
    assert (job.outcome, len(issue.bot_comments)) == ("reproduced", 1)
    assert service.read_lines(job=job_id, stage="experiment", message="began attempt 2")
    wait_until(service.is_ready, 60, service.read_log)


def test_sigterm_hands_a_job_back_and_the_operator_cancels_and_retries_it(service):
    issue, job_id = start_experiment(service, 50)
    lease = service.store.get(job_id).lease
    service.find_process("workers cpu").terminate()
    wait_until(lambda: service.store.get(job_id).lease not in (lease, ""), 60, service.read_log)
    assert (service.store.get(job_id).stage, service.store.get(job_id).attempts) == (Stage.EXPERIMENT, 1)
    [row] = json.loads(service.command("jobs", "list", "--state", "running", "--subject", "acme", "--json").stdout)
    assert (row["id"], row["stage"]) == (job_id, "experiment (cpu)")

    assert service.command("jobs", "cancel", job_id[:13]).returncode == 0
    assert service.wait_for(job_id).outcome == "cancelled"
    assert "operator cancelled" in issue.bot_comments[0].body
    wait_until(lambda: service.read_lines(job=job_id, message="abandoned, since its lease has passed on"))
    assert json.loads(service.command("jobs", "show", job_id).stdout)["trigger"]["issue"]["number"] == issue.number

    service.github.roles["maintainer"] = "read"
    assert service.command("jobs", "retry", job_id).returncode == 0
    assert service.wait_for(job_id).outcome == "declined"
    refusal = service.command("jobs", "retry", "no-such-job")
    assert (refusal.returncode, refusal.stderr) == (1, "repro: There is no job 'no-such-job'.\n")
