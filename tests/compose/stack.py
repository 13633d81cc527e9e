"""A compose project in a folder of its own, set up as the guide tells an operator to."""

import json
import os
import secrets
import shlex
import shutil
import subprocess
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
INPUTS = ROOT / ".tools" / "compose"  # downloaded by `make test-compose`
COMPOSE = shlex.split(os.environ.get("COMPOSE") or "docker compose")
FILES = ("Dockerfile", ".dockerignore", "docker-compose.yml", "pyproject.toml", "requirements.txt", "README.md")
FOLDERS = ("bot", "cli", "compose", "repro", "workers")


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.name = f"reprobot-test-{secrets.token_hex(3)}"
        for name in (*FILES, "LICENSE", "app.py"):
            shutil.copy(ROOT / name, folder)
        for name in FOLDERS:
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / ".env.example", folder / ".env")
        self.use()

    def use(self, *files):
        self.fill_in(COMPOSE_FILE=":".join(["docker-compose.yml", *files, "test.yml"]))

    def fill_in(self, **settings):
        path = self.folder / ".env"
        kept = [line for line in path.read_text().splitlines() if line.partition("=")[0] not in settings]
        path.write_text("\n".join([*kept, *(f"{name}={value}" for name, value in settings.items())]) + "\n")

    def override(self, services):
        text = services if isinstance(services, str) else yaml.safe_dump({"services": services})
        (self.folder / "test.yml").write_text(text)

    def compose(self, *arguments, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE):
        # The caller's own settings would win over .env.
        ours = ("GITHUB_", "REDIS_", "REPRO_", "COMPOSE_", "UV_")
        environment = {name: value for name, value in os.environ.items() if value and not name.startswith(ours)}
        command = [*COMPOSE, "--project-name", self.name, *arguments]
        streams = {"stdin": stdin, "stdout": stdout, "stderr": subprocess.PIPE}
        done = subprocess.run(command, cwd=self.folder, env=environment, text=True, **streams)
        assert not (check and done.returncode), (done.stdout or "")[-3000:] + done.stderr[-3000:]
        return done.stdout

    def up(self):
        self.compose("up", "--detach", "--no-build", "--wait", "--wait-timeout", "240")

    def down(self):
        self.compose("down", "--volumes", "--remove-orphans", "--timeout", "5", check=False)

    def run_in(self, service, *command, check=True):
        return self.compose("exec", "-T", service, *command, check=check)

    def read_log(self, *services):
        return self.compose("logs", "--no-color", *services)

    def inspect(self):
        """Docker's description of each container, by service."""
        containers = docker("inspect", *self.compose("ps", "--quiet").split())
        return {each["Config"]["Labels"]["com.docker.compose.service"]: each for each in containers}

    def host_address(self):
        """Where the containers find this machine. Nothing beyond it is routed there."""
        return docker("network", "inspect", f"{self.name}_outside")[0]["IPAM"]["Config"][0]["Gateway"]


def docker(*arguments):
    return json.loads(subprocess.check_output(["docker", *arguments]))
