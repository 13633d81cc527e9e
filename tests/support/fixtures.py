"""Fixtures for the service's tests. A conftest.py imports those that its folder uses."""

import pytest

from bot.client import Client
from bot.settings import GitHubSettings
from tests.support.github import FakeGitHub
from tests.support.redis_server import RedisServer
from workers.settings import QueueSettings
from workers.store import JobStore


@pytest.fixture
def github():
    with FakeGitHub() as server:
        yield server


@pytest.fixture
def client(github, tmp_path):
    """The bot's client, signed in to the stand-in as the App."""
    settings = {name.lower(): value for name, value in github.app_settings(tmp_path).items()}
    return Client(GitHubSettings(**settings, repro_github_write_gap_seconds=0))


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis_server(shared_redis):
    shared_redis.client.flushall()
    return shared_redis


@pytest.fixture
def store(redis_server):
    return JobStore(QueueSettings(redis_url=redis_server.url, repro_retry_seconds=1e-6))
