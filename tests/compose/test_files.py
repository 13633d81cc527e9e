"""What can be told of the stack without a Docker engine, including its GPU services."""

import re

import pytest
import yaml

from bot.settings import SECRET_VARIABLES, LimitSettings
from tests.compose.stack import ROOT
from workers.settings import QueueSettings, RedisServerSettings

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_is_confined(name):
    service = SERVICES[name]
    assert (service["read_only"], service["cap_drop"], service["user"]) == (True, ["ALL"], "1000:1000")
    assert service.keys() >= {"mem_limit", "pids_limit", "healthcheck", "restart"}
    assert not service.keys() & {"privileged", "cap_add", "pid"}
    assert "docker.sock" not in str(service)
    assert "REDIS_" not in str(service["command"])
    assert ("ports" in service, "env_file" in service) == (name == "web", name == "github-worker")
    if name not in ("web", "github-worker"):
        assert not service["environment"].keys() & set(SECRET_VARIABLES)


@pytest.mark.parametrize("name", [name for name in SERVICES if "runner" in name])
def test_a_runner_sees_its_workers_files_at_the_same_paths_and_nothing_else(name):
    runner, worker = SERVICES[name], SERVICES[name.replace("runner", "worker")]
    assert (runner["network_mode"], set(runner["environment"])) == ("none", {"REPRO_RUNNER_SOCKET", "TMPDIR"})
    assert "size=" in runner["tmpfs"][0]
    mounts = [{volume.removesuffix(":ro") for volume in service["volumes"]} for service in (runner, worker)]
    assert mounts[0] == mounts[1]
    [socket] = [volume for volume in runner["volumes"] if not volume.endswith(":ro")]
    assert sum(socket in service.get("volumes", ()) for service in SERVICES.values()) == 1


def test_experiment_workers_get_every_setting_that_the_engine_reads():
    sources = "".join(path.read_text() for path in (ROOT / "repro").rglob("*.py"))
    read = set(re.findall(r'"(REPRO_[A-Z_]+)"', sources)) - {"REPRO_CACHE_DIR"}  # which the image sets
    assert "REPRO_GPU_PYTHONS" in read
    for name in ("cpu-worker", "gpu-worker"):
        assert read - SERVICES[name]["environment"].keys() == set()


def test_the_guide_has_every_setting_of_the_service():
    names = {
        name.upper()
        for settings in (QueueSettings, RedisServerSettings, LimitSettings)
        for name in settings.model_fields
    }
    names |= set(re.findall(r"\$\{(\w+)", "".join(map(str, SERVICES.values()))))
    guide = "".join((ROOT / "docs" / page).read_text() for page in ("self-hosting.md", "configuration.md"))
    assert not [name for name in names if name not in guide]
