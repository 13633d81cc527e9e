import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.errors import RetryableError
from bot.file_store import FileStore, FileStoreError
from tests.support.waiting import wait_until
from workers import parcels


def test_a_remote_worker_gets_only_the_files_that_it_lacks(store, tmp_path, monkeypatch):
    monkeypatch.setattr(parcels, "PIECE_BYTES", 1000)
    files = {"long": os.urandom(2500), "exact": os.urandom(1000), "empty": b"", "held": b"already there"}
    home, remote = FileStore(tmp_path / "home"), FileStore(tmp_path / "remote")
    manifest, expired = home.put(files), "0" * 64
    remote.put({"held": files["held"]})
    asked = []

    def serve():
        if job := store.claim("github"):
            asked.append(job.work.split()[0])
            parcels.send_piece(store, home, job)
        return fetching.done()

    with ThreadPoolExecutor(1) as pool:
        fetching = pool.submit(parcels.fetch_missing, store, remote, [*manifest.values(), expired])
        wait_until(serve)
    assert {name: remote.read(digest) for name, digest in manifest.items()} == files
    assert manifest["held"] not in asked
    assert not store.redis.keys("reprobot:note:*")
    with pytest.raises(FileStoreError):
        remote.read(expired)


def test_with_no_github_worker_the_job_waits(store, tmp_path, monkeypatch):
    monkeypatch.setattr(parcels, "PIECE_SECONDS", 0.01)
    with pytest.raises(RetryableError):
        parcels.fetch_missing(store, FileStore(tmp_path), ["0" * 64])
    assert store.count_unfinished("github") == 0
