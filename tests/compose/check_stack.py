"""The real stack in a real Docker engine. Run by `make test-compose`; the name keeps it out of `make test`."""

import json
import os
import secrets
import shutil
import subprocess
import time
from types import SimpleNamespace

import pytest
import requests

from tests.compose.stack import INPUTS, ROOT, Project
from tests.support.app_hooks import HookedGitHub
from tests.support.deliveries import SECRET
from tests.support.nvidia import CARD_NAME, write_nvidia_smi
from tests.support.waiting import wait_until
from workers.redis_server import find_free_port

pytestmark = pytest.mark.timeout(1800)

IMAGE = f"reprobot-test:{secrets.token_hex(4)}"  # new each time, so that `up` must build it
PASSWORD = secrets.token_hex(24)
WORKERS = ("cpu-worker", "cpu-worker-2")
JOB_SECONDS = 400
TITLE, _, REPORT = (ROOT / "tests/service/deconvolution-gradient.md").read_text().removeprefix("# ").partition("\n")
# Workers build their environments from this folder, so that no container needs the internet.
SHELF = {
    "environment": {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "/shelf", "REPRO_CONDA": "off"},
    "volumes": [f"{INPUTS / 'shelf'}:/shelf:ro"],
}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("main"))
    services = dict.fromkeys(WORKERS, SHELF)
    if os.environ.get("OFFLINE"):
        shutil.copytree(INPUTS / "vendor", project.folder / "vendor")
        services["redis"] = {"build": {"network": "none"}}
    project.override(services)
    listen = f"127.0.0.1:{find_free_port()}"
    project.fill_in(GITHUB_WEBHOOK_SECRET=SECRET, REDIS_PASSWORD=PASSWORD, REPRO_REPOSITORIES="acme")
    project.fill_in(REPRO_IMAGE=IMAGE, REPRO_LISTEN=listen, COMPOSE_PROFILES="second-pair")
    try:
        project.compose("up", "--no-start")
        with HookedGitHub(project.host_address()) as github:
            github.webhook_url = f"http://{listen}/webhook"
            project.fill_in(**github.app_settings(project.folder))
            project.up()
            yield SimpleNamespace(project=project, github=github, url=f"http://{listen}")
    finally:
        print(project.compose("logs", "--no-color", "--tail", "40", check=False))
        project.down()
        subprocess.run(["docker", "rmi", "--no-prune", IMAGE], capture_output=True)


def say(stack, body, title="Wrong sum", command="/repro"):
    issue = stack.github.open_issue(title, body)
    attempt = stack.github.send(stack.github.comment_event(issue, stack.github.comment(issue, command)))
    assert attempt.status_code == 202
    return issue, attempt.guid


def show(stack, job_id):
    return json.loads(stack.project.run_in("github-worker", "repro", "jobs", "show", job_id))


def wait_for(stack, job_id, condition=lambda job: job["stage"] == "done"):
    def met():
        time.sleep(2)
        return condition(job := show(stack, job_id)) and job

    return wait_until(met, JOB_SECONDS, stack.project.read_log)


def report(script, expected, python="3.11", numpy="1.23.5"):
    """A report whose script fails its check, and so is reproduced, only if it sets `found` to `expected`."""
    check = f"assert np.float32(0.1) * 3 == 0.3 or found != {expected!r}"
    about = f"The float32 sum is wrong with numpy {numpy} on Python {python}: this raises AssertionError."
    return f"{about}\n\n```python\nimport numpy as np\n{script}\n{check}\n```"


def workers_alive(stack):
    try:
        return requests.get(f"{stack.url}/healthz", timeout=5).json().get("workers", {})
    except requests.RequestException:
        return {}


def test_a_signed_command_gets_its_matrix(stack):
    issue, job_id = say(stack, REPORT, TITLE)
    job = wait_for(stack, job_id)
    [comment] = issue.bot_comments
    matrix = [line for line in comment.body.splitlines() if line.startswith("|")]
    assert job["outcome"] == "emulated", comment.body
    assert any("float64" in row for row in matrix) and any("emulated" in row for row in matrix), comment.body


def test_every_container_is_locked_down_and_holds_only_its_own_secrets(stack):
    containers = stack.project.inspect()
    assert len(containers) == 7
    for name, container in containers.items():
        host = container["HostConfig"]
        assert (host["ReadonlyRootfs"], host["Privileged"], host["CapDrop"]) == (True, False, ["ALL"]), name
        assert host["Memory"] and host["PidsLimit"] and host["RestartPolicy"]["Name"] == "unless-stopped", name
        assert container["State"]["Health"]["Status"] == "healthy", name
        assert stack.project.run_in(name, "id", "-u") == "1000\n"

    def having(text, part):
        return {name for name, container in containers.items() if text in json.dumps(part(container))}

    assert having("app.pem", lambda each: each) == {"github-worker"}
    assert having(SECRET, lambda each: each) == {"web", "github-worker"}
    assert having(PASSWORD, lambda each: each) == set(containers) - {"cpu-runner", "cpu-runner-2"}
    assert having("HostPort", lambda each: each["HostConfig"]["PortBindings"]) == {"web"}
    assert stack.project.run_in("cpu-runner", "ls", "/sys/class/net").split() == ["lo"]
    assert PASSWORD not in stack.project.compose("top")
    assert not [secret for secret in (PASSWORD, SECRET, *stack.github.tokens) if secret in stack.project.read_log()]


def test_a_script_has_the_old_python_and_a_compiler(stack):
    script = (
        "import subprocess, sys\n"
        "open('a.cc', 'w').write('#include <iostream>\\nint main() { std::cout << 6 * 7; }')\n"
        "subprocess.check_call(['g++', 'a.cc'])\n"
        "found = 'minor_%d_says_%s' % (sys.version_info[1], subprocess.check_output(['./a.out']).decode())"
    )
    job = wait_for(stack, say(stack, report(script, "minor_7_says_42", python="3.7", numpy="1.21.6"))[1])
    assert job["outcome"] == "reproduced", job


def test_a_script_cannot_reach_its_runner_or_leave_anything(stack):
    script = (
        "import socket\n"
        "def refused(act):\n    try:\n        act()\n    except OSError:\n        return 1\n    return 0\n"
        "open('left', 'w').close()\n"
        "count = refused(lambda: socket.socket(socket.AF_UNIX).connect('/run/repro/runner.sock'))\n"
        "for folder in ('/run/repro', '/scratch', '/cache', '/data', '/dev/shm'):\n"
        "    count += refused(lambda: open(folder + '/left', 'w'))\n"
        "found = 'refused_%d_times' % count"
    )
    job = wait_for(stack, say(stack, report(script, "refused_6_times"))[1])
    assert job["outcome"] == "reproduced", job
    for runner in ("cpu-runner", "cpu-runner-2"):
        assert stack.project.run_in(runner, "find", "/scratch", "/dev/shm", "-mindepth", "1") == ""


def test_two_pairs_work_at_once_and_a_killed_runner_costs_only_time(stack):
    jobs = [say(stack, report("import time\ntime.sleep(3)\nfound = 1", 1)) for _ in WORKERS]

    def is_busy(runner):
        return stack.project.run_in(runner, "repro", "runner", "--check") == "busy\n"

    wait_until(lambda: is_busy("cpu-runner-2") and is_busy("cpu-runner"), JOB_SECONDS, stack.project.read_log)
    stack.project.compose("restart", "--no-deps", "--timeout", "0", "cpu-runner")
    ended = [wait_for(stack, job_id) for _, job_id in jobs]
    assert [job["outcome"] for job in ended] == ["reproduced"] * 2
    assert sorted(bool(job["error"]) for job in ended) == [False, True]
    assert [len(issue.bot_comments) for issue, _ in jobs] == [1, 1]


def test_a_backup_is_restored_and_a_delivery_missed_meanwhile_is_recovered(stack, tmp_path):
    earlier = wait_for(stack, say(stack, None, "Help")[1])
    stack.project.compose("rm", "--stop", "--force")
    in_redis = ("run", "--rm", "-T", "--no-deps", "redis")
    with (tmp_path / "redis.tar").open("wb") as backup:
        stack.project.compose(*in_redis, "tar", "-C", "/data", "-c", "redis", stdout=backup)
    stack.project.compose(*in_redis, "rm", "-r", "/data/redis")
    with (tmp_path / "redis.tar").open("rb") as backup:
        stack.project.compose(*in_redis, "tar", "-C", "/data", "-x", stdin=backup)

    issue = stack.github.open_issue("Help", None)
    missed = stack.github.send(stack.github.comment_event(issue, stack.github.comment(issue, "/repro")))
    assert missed.status_code == 0
    stack.project.up()
    wait_until(lambda: issue.bot_comments, JOB_SECONDS, stack.project.read_log)
    assert wait_for(stack, missed.guid)["outcome"] == "answered"
    assert show(stack, earlier["id"]) == earlier


def install_gpu_build(folder):
    """As the guide says, with NumPy in place of a CUDA build."""
    folder.mkdir()
    folder.chmod(0o777)
    install = "python3 -m venv /gpu/numpy && /gpu/numpy/bin/pip install --no-index --find-links /shelf numpy==1.23.5"
    volumes = ["--volume", f"{folder}:/gpu", "--volume", SHELF["volumes"][0]]
    subprocess.run(["docker", "run", "--rm", "--network", "none", *volumes, IMAGE, "sh", "-c", install], check=True)
    return folder


def test_a_gpu_host_joins_over_tls_and_adds_its_rows(stack, tmp_path):
    """The other host is a second project, which reaches the first only by its published port. Its card is a fake."""
    main, remote = stack.project, Project(tmp_path)
    address = f"{main.host_address()}:{find_free_port()}"
    subprocess.run([ROOT / "scripts/make-tls", main.host_address()], cwd=main.folder, check=True)
    main.use("compose/tls.yml")
    main.fill_in(REPRO_REDIS_LISTEN=address)
    main.up()

    shutil.copytree(main.folder / "tls/worker", remote.folder / "tls/worker")
    remote.use("compose/gpu-host.yml")
    remote.fill_in(REPRO_IMAGE=IMAGE, REDIS_PASSWORD=PASSWORD, REPRO_REDIS_ADDRESS=address)
    remote.fill_in(REPRO_GPU_DIR=install_gpu_build(tmp_path / "gpu"), REPRO_GPU_PYTHONS="/gpu/numpy/bin/python")
    volume = f"{write_nvidia_smi(tmp_path)}:/usr/local/bin/nvidia-smi:ro"
    worker = f"gpu-worker: {{deploy: !reset null, volumes: ['{volume}']}}"
    remote.override(f"services: {{{worker}, gpu-runner: {{deploy: !reset null}}}}")
    try:
        remote.up()
        assert set(remote.inspect()) == {"gpu-worker", "gpu-runner"}
        wait_until(lambda: [*workers_alive(stack).values()] == [True] * 3, 120, remote.read_log)
        findings = main.run_in("github-worker", "repro", "doctor")
        assert f"GPU: {CARD_NAME}" in remote.run_in("gpu-worker", "repro", "doctor", "--worker")
        issue, job_id = say(stack, report("found = 1", 1), command="/repro device=gpu")
        wait_for(stack, job_id)
    finally:
        remote.down()
    assert CARD_NAME in findings
    assert findings.count("round trip") == 3
    [comment] = issue.bot_comments
    assert f"on `{CARD_NAME}`: " in comment.body, comment.body
