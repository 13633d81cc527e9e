"""Commits that become wheels: built in the sandbox with a real compiler, or fetched from a stand-in for CI."""

import io
import shutil
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.tiny_library import BROKEN, FILES, FIXED, SCRIPT

METADATA = {
    "tiny-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
    "tiny-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py2-none-any\nTag: py3-none-any\n",
    "tiny-1.0.dist-info/RECORD": "",
}
KERNEL = "double total(long n) { float sum = 1 << 24; while (n--) sum += 1; return sum - (1 << 24); }\n"
NATIVE = {
    "src/sum.c": KERNEL,
    "python/tiny/__init__.py": "import ctypes\nkernel = ctypes.CDLL(__path__[0] + '/sum.so').total\n"
    "kernel.restype = ctypes.c_double\ntotal = lambda values: kernel(ctypes.c_long(len(values)))\n",
    **{f"python/{name}": content for name, content in METADATA.items()},
}
PACK = "mkdir dist && cd python && python -m zipfile -c ../dist/tiny.whl tiny tiny-1.0.dist-info"


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_native_code_is_built_in_the_sandbox_once_for_each_commit(compare, tmp_path):
    outside = tmp_path / "outside"
    command = f"touch {outside}; cc -shared -fPIC src/sum.c -o python/tiny/sum.so && {PACK}"
    steps = []
    for _ in range(2):
        change = {"src/sum.c": KERNEL.replace("float", "double")}
        comparison = compare(NATIVE, change, SCRIPT, {"build": {"command": command}}, progress=steps.append)
        assert comparison.change == "fixed", comparison
    assert (sum(step.startswith("Building") for step in steps), outside.exists()) == (2, False)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("echo no compiler >&2; exit 3", "ended with status 3. Its log ends: `no compiler`"),
        ("true", "left 0 new files"),
        ("mkdir dist; echo text > dist/a.whl", "is not a wheel"),
        ("mkdir dist; ln -s {outside} dist/a.whl", "Permission denied"),
        (PACK, "Both commits gave the same wheel"),
    ],
)
def test_a_build_that_gives_no_wheel_with_the_change_is_no_result(compare, tmp_path, command, words):
    outside = tmp_path / "outside.whl"
    outside.write_bytes(wheel_of(FIXED))
    comparison = compare(NATIVE, {"src/sum.c": ""}, SCRIPT, {"build": {"command": command.format(outside=outside)}})
    assert (comparison.change, words in comparison.summary) == ("cannot-tell", True), comparison


def wheel_of(sums):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as wheel:
        for name, text in {
            "tiny/__init__.py": FILES["python/tiny/__init__.py"],
            "tiny/sums.py": sums,
            **METADATA,
        }.items():
            wheel.writestr(name, text)
    return content.getvalue()


@pytest.fixture
def ci(monkeypatch):
    """Serves `wheels` in turn; a string among them is a redirect."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            answer = server.wheels.pop(0) if server.wheels else None
            self.send_response({bytes: 200, str: 302}.get(type(answer), 404))
            self.send_header("Location", answer if isinstance(answer, str) else "")
            self.end_headers()
            self.wfile.write(answer if isinstance(answer, bytes) else b"")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.wheels, server.paths = [], []
        server.recipe = {"wheel_url": f"http://127.0.0.1:{server.server_port}/{{commit}}/tiny.whl"}
        monkeypatch.setenv("REPRO_WHEEL_HOSTS", f"127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_wheel_from_ci_is_used_only_once_it_has_the_change(compare, ci):
    def attempt(*wheels):
        ci.wheels += wheels
        return compare(FILES, {"python/tiny/sums.py": FIXED}, SCRIPT, ci.recipe)

    assert "CI answered 404" in attempt().summary
    assert "does not have `python/tiny/sums.py`" in attempt(wheel_of(BROKEN)).summary
    comparison = attempt(wheel_of(FIXED), "/moved", wheel_of(BROKEN))
    assert comparison.change == "fixed", comparison
    assert ci.paths[-3:] == [f"/{comparison.head}/tiny.whl", f"/{comparison.base}/tiny.whl", "/moved"]


def test_only_the_operators_hosts_are_asked(compare, ci, monkeypatch):
    ci.wheels.append(f"http://localhost:{ci.server_port}/same-server-by-another-name")
    assert "REPRO_WHEEL_HOSTS" in compare(FILES, {}, SCRIPT, ci.recipe).summary
    monkeypatch.delenv("REPRO_WHEEL_HOSTS")
    assert "REPRO_WHEEL_HOSTS" in compare(FILES, {}, SCRIPT, ci.recipe).summary
    assert len(ci.paths) == 1
