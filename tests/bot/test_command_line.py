"""`repro setup`, `repro backfill` and URLs as sources, against the stand-in alone."""

import html
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import requests
from dotenv import dotenv_values
from typer.testing import CliRunner

from bot.client import Client
from bot.errors import PermanentError
from bot.preview import read_url
from bot.settings import GitHubSettings
from cli.main import app
from tests.support.git import GitRepository
from tests.support.github import APP_LOGIN, MANIFEST_CODE, NEW_WEBHOOK_SECRET
from tests.support.github_schemas import check
from tests.support.reports import NO_SCRIPT, REPORT, SCRIPT, block, result
from tests.support.service import REPRO


@pytest.fixture(autouse=True)
def elsewhere(github, tmp_path, monkeypatch):
    """No real `.env` and no real credentials."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("GITHUB_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GITHUB_API_URL", github.url)
    monkeypatch.setenv("REPRO_DATA_DIR", str(tmp_path / "data"))


def repro(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_setup_registers_the_app_and_writes_working_credentials(github):
    Path(".env").write_text("REPRO_CONCURRENCY=4\n")
    command = [REPRO, "setup", "https://bot.example.org", "--organization", "acme"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            page = requests.get(process.stdout.readline().strip(), timeout=30).text
            action, manifest = (html.unescape(re.search(f'{name}="(.*?)"', page)[1]) for name in ("action", "value"))
            manifest, state = json.loads(manifest), action.partition("?state=")[2]
            answers = [
                requests.get(manifest["redirect_url"], {"code": code, "state": given}, timeout=30).status_code
                for code, given in [(MANIFEST_CODE, "forged"), ("expired", state), (MANIFEST_CODE, state)]
            ]
            said = process.communicate(timeout=30)[0]
        finally:
            process.kill()
    assert (answers, process.returncode) == ([403, 502, 200], 0)
    assert action.startswith(f"{github.url}/organizations/acme/settings/apps/new")
    assert manifest["hook_attributes"]["url"] == "https://bot.example.org/webhook"
    check("AppPermissions", manifest["default_permissions"])
    assert manifest["default_permissions"]["contents"] == "read"

    written = dotenv_values(".env")
    assert (written["REPRO_CONCURRENCY"], written["REPRO_REPOSITORIES"]) == ("4", "acme")
    assert written["GITHUB_WEBHOOK_SECRET"] == NEW_WEBHOOK_SECRET not in said
    assert {Path(name).stat().st_mode & 0o777 for name in (".env", written["GITHUB_PRIVATE_KEY_FILE"])} == {0o600}
    credentials = {
        name.lower(): written[name] for name in ("GITHUB_API_URL", "GITHUB_APP_ID", "GITHUB_PRIVATE_KEY_FILE")
    }
    assert Client(GitHubSettings(**credentials)).login == APP_LOGIN
    assert "already names an App" in repro("setup", "https://bot.example.org").stderr


def test_backfill_says_what_the_bot_would_have_and_posts_nothing(github, tmp_path, monkeypatch):
    for name, value in github.app_settings(tmp_path).items():
        monkeypatch.setenv(name, value)
    github.open_issue("Too old", REPORT)
    github.open_issue("Wrong \x1b[2J sum", NO_SCRIPT, state="closed")
    github.open_issue("Add a dark theme to the docs", "It would be easier to read at night.")
    github.open_issue(is_pull_request=True)
    github.open_issue("Help", None)
    output = repro("backfill", "acme/tensors", "--limit", "3", "--output", "comments").stdout
    assert output.splitlines()[-1] == "2 no comment, 1 needs-info. Nothing was posted."
    assert "\x1b" not in output
    assert "Please supply" in Path("comments/2.md").read_text()
    assert [each.path for each in github.log if each.method != "GET"] == ["/app/installations/77/access_tokens"]


def test_an_issues_url_is_read_with_its_attachments_and_no_credentials(github):
    github.open_issue(body=f"{NO_SCRIPT}\n\n{github.attach('sum.py', SCRIPT.encode())}")
    url = f"{github.url}/acme/tensors/issues/1#issuecomment-5"
    assert json.loads(repro("parse", url, "--json").stdout)["script"].strip() == SCRIPT
    assert json.loads(repro("run", url, "--json").stdout)["outcome"] == "not-reproduced"
    assert {each.method for each in github.log} == {"GET"}


@pytest.mark.parametrize(
    ("flags", "seconds", "memory_mb", "newest"),
    [
        ((), 30, 2048, False),
        (("--seconds", "120", "--newest"), 120, 2048, True),
        (("--memory-mb", "4096"), 30, 4096, False),
    ],
)
def test_a_flag_overrides_the_repositorys_file_and_a_variable_does_not(
    github, monkeypatch, flags, seconds, memory_mb, newest
):
    github.config = "budget: {seconds: 30, memory_mb: 2048}"
    github.open_issue(body=REPORT)
    monkeypatch.setenv("REPRO_BUDGET_SECONDS", "60")
    monkeypatch.setenv("REPRO_TRY_NEWEST", "0")
    given = []
    monkeypatch.setattr("cli.triage.perform", lambda work, *_: given.append(work.options) or result("not-reproduced"))
    assert repro("run", f"{github.url}/acme/tensors/issues/1", *flags).exit_code == 0
    assert [(each.seconds, each.memory_mb, each.newest) for each in given] == [(seconds, memory_mb, newest)]


def test_a_pull_requests_url_gives_a_verdict_and_the_comparison(github, tmp_path):
    github.git = GitRepository(tmp_path / "git", {"src/sum.cc": ""})
    github.open_pull({"src/sum.cc": "int sum;"}, body=block(SCRIPT))
    ended = repro("run", f"{github.url}/acme/tensors/pull/1/files", "--json")
    answer = json.loads(ended.stdout)
    assert (answer["schema"], answer["comparison"]["change"], ended.exit_code) == (1, "cannot-tell", 1)
    assert {each.method for each in github.log} == {"GET"}


@pytest.mark.parametrize(("path", "words"), [("acme/tensors/issues/9", "404"), ("acme/tensors", "not the address")])
def test_a_bad_url_ends_with_one_line(github, path, words):
    ended = repro("parse", f"{github.url}/{path}")
    assert (ended.exit_code, len(ended.stderr.splitlines()), words in ended.stderr) == (2, 1, True)


def test_a_page_of_another_github_is_not_looked_up_on_this_one():
    assert read_url("https://git.example/a/b/pull/7", "https://git.example/api/v3") == ("a/b", 7)
    with pytest.raises(PermanentError, match="GITHUB_API_URL"):
        read_url("https://other.example/a/b/pull/7", "https://git.example/api/v3")
