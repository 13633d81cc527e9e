import pytest

from bot.client import Client
from bot.settings import SECRET_VARIABLES, GitHubSettings, SettingsError, WebhookSettings


@pytest.fixture(autouse=True)
def no_credentials(monkeypatch):
    for name in (*SECRET_VARIABLES, "GITHUB_APP_ID"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("listed", "served"),
    [("", True), ("acme", True), ("x/y, ACME/Tensors", True), ("acme/other", False), ("acm,tensors", False)],
)
def test_repositories_are_served_by_owner_or_name(listed, served):
    assert WebhookSettings(github_webhook_secret="s", repro_repositories=listed).serves("Acme/tensors") is served


def test_credentials_are_required():
    with pytest.raises(SettingsError, match="or GITHUB_TOKEN"):
        GitHubSettings.load()


def test_half_an_app_is_refused_without_showing_a_secret(monkeypatch):
    monkeypatch.setenv("GITHUB_APP_ID", "1")
    monkeypatch.setenv("GITHUB_TOKEN", "hidden")
    with pytest.raises(SettingsError, match="together") as caught:
        GitHubSettings.load()
    assert "hidden" not in str(caught.value)


@pytest.mark.parametrize("content", ["", "not a key"])
def test_a_bad_key_is_refused_at_the_start(github, tmp_path, content):
    (tmp_path / "key").write_text(content)
    with pytest.raises(SettingsError, match="GITHUB_PRIVATE_KEY_FILE"):
        Client(GitHubSettings(github_api_url=github.url, github_app_id="1", github_private_key_file=tmp_path / "key"))
