import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.file_store import FileStore, FileStoreError


def blobs(folder):
    return {path.name: path for path in folder.glob("*/sha256/*")}


def test_another_worker_stages_what_one_stored(tmp_path):
    manifest = FileStore(tmp_path).put({"a.npy": b"same", "data/b.npy": b"same", "c": b""})
    assert len(blobs(tmp_path)) == 2
    with FileStore(tmp_path).staged(manifest) as folder:
        assert (folder / "data/b.npy").read_bytes() == b"same"
        (folder / "a.npy").write_bytes(b"changed")
    assert not folder.exists()
    assert FileStore(tmp_path).read(manifest["a.npy"]) == b"same"


def test_a_full_store_refuses_rather_than_lose_a_queued_jobs_files(tmp_path):
    store = FileStore(tmp_path, max_bytes=10)
    kept = store.put({"a": b"123456"})
    with pytest.raises(FileStoreError, match="full"):
        store.put({"b": b"x", "c": b"abcdef"})
    assert set(blobs(tmp_path)) == {kept["a"]}
    assert store.put({"again": b"123456"})["again"] == kept["a"]


def test_the_least_recently_used_makes_room(tmp_path):
    store = FileStore(tmp_path, max_bytes=10)
    manifest = store.put({"read": b"111", "oldest": b"222", "old": b"333"})
    for age, digest in enumerate(manifest.values()):
        os.utime(blobs(tmp_path)[digest], (age, age))
    store.read(manifest["read"])
    store.put({"new": b"4444"})
    assert [name for name, digest in manifest.items() if digest not in blobs(tmp_path)] == ["oldest"]
    with pytest.raises(FileStoreError, match="expired"), store.staged(manifest):
        pass
    assert not list(tmp_path.glob("*/staged/*"))


@pytest.mark.parametrize("names", [["../a"], ["/a"], [""], ["a\0"], ["a", "a/b"]])
def test_a_manifest_cannot_name_a_path_outside(tmp_path, names):
    store = FileStore(tmp_path)
    digest = store.put({"a": b"1"})["a"]
    with pytest.raises(FileStoreError, match="name"), store.staged(dict.fromkeys(names, digest)):
        pass


def test_digests_are_checked(tmp_path):
    store = FileStore(tmp_path)
    with pytest.raises(FileStoreError, match="not a digest"):
        store.read("../lock")
    digest = store.put({"a": b"1"})["a"]
    blobs(tmp_path)[digest].write_bytes(b"2")
    with pytest.raises(FileStoreError, match="damaged"):
        store.read(digest)
    store.put({"a": b"1"})
    assert store.read(digest) == b"1"


def test_a_killed_workers_folder_is_swept(tmp_path):
    store = FileStore(tmp_path)
    with store.staged({}) as abandoned:
        os.utime(abandoned, (0, 0))
        with store.staged({}):
            assert not abandoned.exists()


def test_concurrent_writers(tmp_path):
    contents = [bytes([number % 5]) * 50_000 for number in range(20)]
    with ThreadPoolExecutor(4) as pool:
        manifests = list(pool.map(lambda content: FileStore(tmp_path).put({"a": content}), contents))
    assert [FileStore(tmp_path).read(manifest["a"]) for manifest in manifests] == contents
