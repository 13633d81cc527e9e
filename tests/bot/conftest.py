import pytest

from tests.support.bot import Bot
from tests.support.fixtures import client, github  # noqa: F401
from tests.support.layers import private_layers  # noqa: F401


@pytest.fixture
def bot(github, client, runner, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("REPRO_DATA_DIR", str(tmp_path / "data"))
    return Bot(github, client, runner)
