"""Only strings are compared here: nothing is requested."""

import pytest

from bot.attachment_hosts import GitHubHosts

PUBLIC = GitHubHosts("https://api.github.com")
SERVER = GitHubHosts("https://git.example/api/v3/")


@pytest.mark.parametrize(
    ("hosts", "url"),
    [
        (PUBLIC, "https://github.com/user-attachments/files/12/data.zip"),
        (PUBLIC, "https://GitHub.com/apache/tvm/files/12/my%20model.zip"),
        (PUBLIC, "https://gist.githubusercontent.com/someone/ab12/raw/cd34/a.py"),
        (SERVER, "https://git.example/o/r/files/12/a.py"),
        (GitHubHosts("https://api.acme.ghe.com"), "https://acme.ghe.com/user-attachments/files/1/a.py"),
    ],
)
def test_files(hosts, url):
    assert hosts.is_file(url)


@pytest.mark.parametrize(
    "url",
    [
        "http://github.com/user-attachments/files/1/a",
        "https://github.com:8443/user-attachments/files/1/a",
        "https://github.com.other.example/user-attachments/files/1/a",
        "https://github.com@other.example/user-attachments/files/1/a",
        "https://other.example\\.githubusercontent.com/a",
        "https://notgithubusercontent.com/a",
        "https://github.com/o/r/files/1/%2e%2e",
        "https://git\thub.com/o/r/files/1/a",
        "https://[github.com/",
        "file:///user-attachments/files/1/a",
    ],
)
def test_lookalikes(url):
    assert not PUBLIC.serves(url)
    assert not PUBLIC.is_file(url)


def test_content_hosts_serve_redirects_but_are_no_starting_point():
    url = "https://objects.githubusercontent.com/o/r/files/1/a"
    assert (PUBLIC.serves(url), PUBLIC.is_file(url), SERVER.serves(url)) == (True, False, False)


def test_gists():
    assert PUBLIC.gist_api_url("https://gist.github.com/someone/ab12#file-x") == "https://api.github.com/gists/ab12"
    assert PUBLIC.gist_api_url(f"https://gist.github.com/s/ab/{'c' * 40}").endswith(f"/gists/ab/{'c' * 40}")
    assert SERVER.gist_api_url("https://git.example/gist/someone/ab12") == "https://git.example/api/v3/gists/ab12"
    assert SERVER.gist_api_url("https://gist.github.com/someone/ab12") is None


def test_a_bad_setting_is_refused():
    with pytest.raises(ValueError, match="GITHUB_API_URL"):
        GitHubHosts("api.github.com")
