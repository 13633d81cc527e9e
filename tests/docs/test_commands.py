"""Each command in the manual is run, or is listed here with the reason why it is not."""

import html
import json
import re
import sys
from importlib.util import find_spec

import pytest
import requests

from tests.docs.manual import PAGES, ROOT, commands_in
from tests.docs.reader import Reader
from tests.probe.torch.support import torch_environment
from tests.support.app_hooks import HookedGitHub
from tests.support.github import MANIFEST_CODE
from tests.support.github_things import REPOSITORY
from tests.support.reports import REPORT, block
from tests.support.service import Service
from tests.support.waiting import wait_until
from workers.job import Stage
from workers.redis_server import find_free_port

NOT_RUN = {
    r"(git pull && )?docker .*|make test-compose.*|scripts/vendor": "for Docker; `make test-compose` tests the stack",
    r"make test-install": "downloads every dependency twice, for minutes",
    r"sudo .*": "needs root, and changes the host",
    r"make test|\.ci/run": "runs this test",
    r"make lint": "`.ci/run` runs it after the tests",
    r"make (lock|sample-comments)": "rewrites a tracked file",
    r"make (accuracy|bench|bisection|burst|faults|minimising|releases|service-delay)( .*)?": "measures, for minutes",
    r"(\.venv/bin/)?python -m benchmarks\..*": "measures, for minutes",
    r"pip install (\.|git\+\S+)": "takes minutes, so `make test-install` runs it; test_install.py installs a wheel",
    r"python (-c|script\.py)": "stands for a reporter's command",
}
SCENES = {}


def scene(pattern):
    """Registers how the commands that match are run. The first match counts."""
    return lambda function: SCENES.setdefault(pattern, function)


@pytest.fixture(scope="module")
def github():
    with HookedGitHub() as server:
        server.open_issue(body=REPORT)
        yield server


@pytest.fixture(scope="module")
def service(github, tmp_path_factory):
    with Service(github, tmp_path_factory.mktemp("service"), REPRO_LEASE_SECONDS="30") as running:
        yield running


@scene(r"repro (backfill|run https:).*")
def reading_github(reader, command, fixture):
    github = fixture("github")
    reader.environment["GITHUB_API_URL"] = github.url
    reader.blanks = {"https://github.com/OWNER/NAME/issues/123": f"{github.url}/{REPOSITORY}/issues/1"}
    reader.blanks["OWNER/NAME"] = REPOSITORY
    said = reader.run(command)
    assert "Not reproduced" in said
    return said


@scene(r"repro (run|parse)( --\S+( PATH)?)+")
def named_without_a_source(reader, command, fixture):
    reader.blanks["PATH"] = sys.executable
    said = reader.run(f"{command} SOURCE")
    assert "numpy" in said
    return said


@scene(r"repro run report\.md.*|make demo")
def triaging_the_example(reader, command, fixture):
    reader.blanks["make"] = f"make --directory '{ROOT}'"
    said = reader.run(command)
    assert "tf32" in said
    assert (reader.folder / "report.html").exists() == ("--html" in command)
    return said


@scene(r"repro envs build .*torch.*")
def building_torch(reader, command, fixture):
    torch_environment()
    return reader.run(command)


@scene(r"repro envs prune.*")
def pruning(reader, command, fixture):
    reader.environment["REPRO_CACHE_DIR"] = str(reader.folder / "cache")  # the real one belongs to other tests
    return reader.run(command)


@scene(r"repro setup.*")
def registering(reader, command, fixture):
    reader.environment["GITHUB_API_URL"] = fixture("github").url
    address = "https://bot.example.org/webhook"
    reader.blanks = {"https://HOST/webhook": address, "WEBHOOK_URL": address, "ORG": "acme"}
    with reader.running(command, r"(http:\S+state=(\S+))\n", ends_itself=True) as start:
        manifest = json.loads(html.unescape(re.search('value="(.*?)"', requests.get(start[1], timeout=30).text)[1]))
        requests.get(manifest["redirect_url"], {"code": MANIFEST_CODE, "state": start[2]}, timeout=30)
    assert "GITHUB_APP_ID=" in (reader.folder / ".env").read_text()


@scene(r"repro serve.*")
def serving(reader, command, fixture):
    reader.environment |= fixture("github").app_settings(reader.folder) | {"GITHUB_WEBHOOK_SECRET": "a secret"}
    reader.blanks = {"--port N": f"--port {find_free_port()}", "--workers N": "--workers 1"}
    with reader.running(command, r"(?s)(?=.*Listening at: (http:\S+))(?=.*cpu@\S+ ready)(?=.*github@\S+ ready)") as up:
        assert requests.get(f"{up[1]}/healthz", timeout=30).status_code == 200


@scene(r"repro runner.*")
def running_a_runner(reader, command, fixture):
    reader.blanks = {"/run/repro/runner.sock": "runner.sock", "FOLDER": reader.folder}
    with reader.running(command.removesuffix(" --check"), "Listening"):
        assert reader.run("repro runner --socket runner.sock --check") == "idle\n"


@scene(r"python -m workers cpu")
def starting_a_worker_by_hand(reader, command, fixture):
    reader.environment["REDIS_URL"] = fixture("service").store.settings.redis_url.get_secret_value()
    reader.environment["REPRO_ALIVE_FILE"] = "alive"
    reader.environment["REPRO_SWEEP_SECONDS"] = "0.1"
    with reader.running(command, "ready"):
        wait_until((reader.folder / "alive").exists, 60)


@scene(r"repro (doctor|jobs).*")
def operating(reader, command, fixture):
    service = fixture("service")
    reader.environment = service.environment | {"PATH": reader.environment["PATH"]}
    if command.endswith(" ID"):
        # Another repository's, so that `repro backfill` does not meet it.
        endless = f"The float32 sum is wrong.\n\n{block('import numpy, time; time.sleep(100)')}"
        issue = service.github.open_issue(body=endless, repository="acme/other")
        job = reader.blanks["ID"] = service.say(issue, "/repro" if "cancel" in command else "/repro help")
        stage = Stage.EXPERIMENT if "cancel" in command else Stage.DONE
        wait_until(lambda: service.store.get(job).stage is stage, 60, service.read_log)
    return reader.run(command)


@scene(r"repro (--help|(run|parse|envs)\b.*)|(cp|echo|printf|scripts/make-tls) .*|[A-Z_]+=\S+")
def as_it_stands(reader, command, fixture):
    return reader.run(command)


def first_match(patterns, command):
    return next((pattern for pattern in patterns if re.fullmatch(pattern, command)), None)


def only_names_another(command):
    """The manual has each of these with its arguments too."""
    return command in ("repro parse", "repro run", "repro runner", "repro serve", "repro setup")


SHOWN = list(dict.fromkeys(pair for page in PAGES for pair in commands_in(page.read_text())))
TO_RUN = [pair for pair in SHOWN if not first_match(NOT_RUN, pair[0]) and not only_names_another(pair[0])]


@pytest.mark.parametrize(("command", "shown"), TO_RUN, ids=[command for command, _ in TO_RUN])
def test_the_command_runs(command, shown, tmp_path, request):
    pattern = first_match(SCENES, command)
    assert pattern, "Give this command a scene, or a reason in NOT_RUN."
    said = SCENES[pattern](Reader(tmp_path), command, request.getfixturevalue)
    assert shown is None or said == shown


def test_nothing_is_listed_for_a_command_that_the_manual_no_longer_has():
    patterns = [*NOT_RUN, *SCENES]
    assert set(patterns) - {first_match(patterns, command) for command, _ in SHOWN} == set()


def test_the_benchmarks_that_are_not_run_exist():
    modules = re.findall(r"python -m (benchmarks\.\w+)", "\n".join(command for command, _ in SHOWN))
    assert [module for module in modules if not find_spec(module)] == []


def test_commands_are_found_in_blocks_tables_and_running_text():
    text = (
        "Run `make it`, not `made`.\n```\nnew \\\nthing  # why\n```\n```yaml\na: b\n```\n```console\n$ ls\nfile\n```\n"
    )
    found = list(commands_in(text + "| A |\n|---|\n| `repro x` |"))
    assert found == [("make it", None), ("new thing", None), ("ls", "file\n"), ("repro x", None)]
