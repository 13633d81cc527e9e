import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.environments.shelf import Shelf


@pytest.fixture
def shelf(tmp_path, monkeypatch):
    """An empty cache, and no source of packages but one folder."""
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_", "REPRO_")):
            monkeypatch.delenv(name)
    shelf = Shelf(tmp_path / "wheels", tmp_path / "cache")
    shelf.folder.mkdir()
    settings = {
        "REPRO_CACHE_DIR": shelf.cache,
        "REPRO_CONDA": "off",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": 1,
        "PIP_FIND_LINKS": shelf.folder,
        "UV_NO_CONFIG": 1,
        "UV_PYTHON_DOWNLOADS": "never",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    shelf.add("numpy", "1.19.2", "1.19.5", "1.23.5", "2.4.6")
    shelf.add("setuptools", "80.0")
    return shelf


@pytest.fixture
def index(shelf, monkeypatch):
    """The shelf as a loopback index in place of the folder. It logs requests, and fails while `down` is set."""

    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            server.requests.append((self.command, self.path))
            if server.down:
                return self.send_error(503)
            self.path = "/" + self.path.rpartition("/")[2]  # every project's page lists the whole shelf
            return super().send_head()

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=shelf.folder))
    server.requests, server.down, server.url = [], False, f"http://127.0.0.1:{server.server_port}/simple"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.delenv("PIP_FIND_LINKS")
    monkeypatch.setenv("PIP_INDEX_URL", server.url)
    yield server
    server.shutdown()
    server.server_close()
