import gzip
import io
import json
import threading
import time
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bot.attachments import FetchLimits, fetch_attachments
from repro.intake.report import Attachment


class Site:
    """A loopback server. A route is (status, headers, body), and a body may be an iterable of pieces."""

    def __init__(self):
        self.routes, self.requests = {}, []
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                site.requests.append((self.path, self.headers.get("Authorization")))
                status, headers, body = site.routes.get(self.path, (404, {}, b""))
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                with suppress(OSError):
                    for piece in [body] if isinstance(body, bytes) else body:
                        self.wfile.write(piece)

            def log_message(self, *arguments):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def attach(self, name, body=b"", status=200, **headers):
        path = f"/user-attachments/files/{len(self.routes)}/file"
        self.routes[path] = (status, {key.replace("_", "-"): value for key, value in headers.items()}, body)
        return Attachment(name=name, url=self.url + path)

    def gist(self, files):
        self.routes["/gists/abc123"] = (200, {}, json.dumps({"files": files}).encode())
        return Attachment(name="gist", url=f"{self.url}/gist/someone/abc123#file-a-py")

    def fetch(self, *attachments, needed=(), **limits):
        return fetch_attachments(attachments, api_url=self.url, needed=lambda _: needed, limits=FetchLimits(**limits))


def serve():
    site = Site()
    yield site
    site.server.shutdown()
    site.server.server_close()


github = pytest.fixture(serve, name="github")
elsewhere = pytest.fixture(serve, name="elsewhere")


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def endless(pause=0.0):
    while True:
        time.sleep(pause)
        yield b"x" * (1 if pause else 65536)


def test_a_redirect_within_github_is_followed_without_credentials(github, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login operator password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    github.routes["/storage/1"] = (200, {}, b"print(1)")
    fetched = github.fetch(github.attach("a.py", endless(), 302, Location="/storage/1"))
    assert (fetched.files, fetched.notes) == ({"a.py": b"print(1)"}, ())
    assert [authorization for _, authorization in github.requests] == [None, None]


def test_another_host_is_never_contacted(github, elsewhere):
    direct = elsewhere.attach("direct.py", b"1")
    redirected = github.attach("redirected.py", status=302, Location=direct.url)
    gist = github.gist({"a.py": {"truncated": True, "raw_url": direct.url}})
    disguised = Attachment(name="disguised.py", url=direct.url.replace("//", f"//{github.url[7:]}@"))
    fetched = github.fetch(direct, redirected, gist, disguised)
    assert (fetched.files, len(fetched.notes), elsewhere.requests) == ({}, 4, [])
    assert "a host other than this GitHub" in fetched.notes[1]


def test_other_pages_of_github_are_not_fetched(github):
    fetched = github.fetch(Attachment(name="x", url=f"{github.url}/repos/o/r/contents/secret"))
    assert "only attachments and gists" in fetched.notes[0]
    assert github.requests == []


def test_a_gist_gives_every_file_whole(github):
    github.routes["/raw/big"] = (200, {}, b"whole")
    files = {
        "a.py": {"content": "é = 1"},
        "big.txt": {"content": "wh", "truncated": True, "raw_url": f"{github.url}/raw/big"},
    }
    assert github.fetch(github.gist(files)).files == {"a.py": "é = 1".encode(), "big.txt": b"whole"}
    assert github.requests == [("/gists/abc123", None), ("/raw/big", None)]


@pytest.mark.parametrize("body", [b"<html>", b"[]", b'{"files": {"a": 1}}', b'{"files": {"a": {}}}'])
def test_a_malformed_gist_is_a_note(github, body):
    gist = github.gist({})
    github.routes["/gists/abc123"] = (200, {}, body)
    assert "not a gist" in github.fetch(gist).notes[0]


def test_one_failure_loses_nothing_else(github):
    fetched = github.fetch(
        github.attach("gone.py", status=404),
        github.attach("cut.py", b"abc", Content_Length="100"),
        github.attach("../up.py", b"1"),
        github.attach("good.py", b"2"),
        github.attach("good.py", b"3"),
    )
    assert fetched.files == {"good.py": b"2"}
    for note, reason in zip(fetched.notes, ["404", "failed", "unsafe", "taken"], strict=True):
        assert reason in note


def test_a_login_page_is_not_taken_for_the_file(github):
    github.routes["/login?return_to=x"] = (200, {"Content-Type": "text/html"}, b"<html>")
    fetched = github.fetch(github.attach("a.py", status=302, Location="/login?return_to=x"))
    assert fetched.files == {}
    assert "login" in fetched.notes[0]


def test_size_is_capped_whatever_the_headers_say(github):
    bomb = github.attach("bomb.txt", gzip.compress(bytes(5_000_000)), Content_Encoding="gzip")
    fetched = github.fetch(github.attach("endless.txt", endless()), bomb, file_bytes=1_000_000)
    assert fetched.files == {}
    assert ["larger than 1 MB" in note for note in fetched.notes] == [True, True]


def test_the_total_counts_what_is_unpacked(github):
    first, second = (github.attach(f"{name}.zip", zipped({name: bytes(6000)})) for name in "ab")
    fetched = github.fetch(first, second, total_bytes=10_000)
    assert set(fetched.files) == {"a.zip", "a", "b.zip"}
    assert fetched.notes == ("`b.zip` was not unpacked: it is too large when unpacked.",)


def test_a_slow_server_runs_out_of_time(github):
    fetched = github.fetch(github.attach("slow", endless(0.01)), github.attach("next", b"1"), seconds=0.3)
    assert (fetched.files, len(fetched.notes), len(github.requests)) == ({}, 2, 1)


def test_redirects_and_links_are_counted(github):
    github.routes["/loop"] = (302, {"Location": "/loop"}, b"")
    loop = github.attach("loop", status=302, Location="/loop")
    fetched = github.fetch(loop, loop, github.attach("a", b"1"), github.attach("b", b"2"), attachments=2)
    assert list(fetched.files) == ["a"]
    assert fetched.notes == (
        "`loop` was not fetched: it redirects too often.",
        "Only the first 2 of 3 links were followed.",
    )


def test_files_are_placed_where_the_script_reads_them(github):
    archive = github.attach("case.zip", zipped({"case/x.npy": b"x", "one/y.npy": b"1", "two/y.npy": b"2"}))
    fetched = github.fetch(
        archive, github.attach("m.onnx.txt", b"m"), needed=["./x.npy", "y.npy", "w/m.onnx", "/x.npy"]
    )
    assert (fetched.files["x.npy"], fetched.files["w/m.onnx"]) == (b"x", b"m")
    assert "y.npy" not in fetched.files
    assert len(fetched.notes) == 2


def test_a_name_cannot_break_out_of_its_note(github):
    assert github.fetch(github.attach("a`\n@team", status=404)).notes[0].startswith("`a??@team` was")
