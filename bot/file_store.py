"""A size-capped, content-addressed store for reports' files, which several workers can share."""

import fcntl
import hashlib
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from bot.file_names import collides, quoted, safe_name

DEFAULT_MAX_BYTES = 2_000_000_000
KEEP_SECONDS = 6 * 3600  # a file used this recently may belong to a queued job, and is never evicted

_DIGEST = re.compile(r"[0-9a-f]{64}")


class FileStoreError(Exception):
    """The store is full, or a manifest is invalid or names a file that is gone."""


class FileStore:
    def __init__(self, folder: Path, max_bytes: int = DEFAULT_MAX_BYTES) -> None:
        self._root = folder.absolute() / "files-v1"
        self._blobs = self._root / "sha256"
        self._staging = self._root / "staged"
        self._max_bytes = max_bytes

    def put(self, files: Mapping[str, bytes]) -> dict[str, str]:
        """Stores all of the files or none. Returns their manifest, name to digest."""
        manifest = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        _check(manifest)
        contents = {manifest[name]: content for name, content in files.items()}
        with self._locked():
            self._make_room(contents)
            partial = self._root / "partial"
            for digest, content in contents.items():
                partial.write_bytes(content)
                os.replace(partial, self._blobs / digest)
        return manifest

    def read(self, digest: str) -> bytes:
        """The content, checked against its digest, since others can write to a shared folder."""
        if not _DIGEST.fullmatch(digest):
            raise FileStoreError(f"{quoted(digest)} is not a digest.")
        with self._locked():
            try:
                content = (self._blobs / digest).read_bytes()
            except FileNotFoundError:
                raise FileStoreError("A stored file has expired; the report's files must be fetched again.") from None
            os.utime(self._blobs / digest)
        if hashlib.sha256(content).hexdigest() != digest:
            raise FileStoreError("A stored file is damaged; the report's files must be fetched again.")
        return content

    @contextmanager
    def staged(self, manifest: Mapping[str, str]) -> Iterator[Path]:
        """A folder holding copies of the files under their names, for `RunRequest.files`. It is removed afterwards."""
        _check(manifest)
        self._sweep_staging()
        folder = self._staging / uuid.uuid4().hex
        folder.mkdir(parents=True)
        try:
            for name, digest in manifest.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(self.read(digest))
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _make_room(self, contents: Mapping[str, bytes]) -> None:
        others = [(path.stat(), path) for path in self._blobs.iterdir() if path.name not in contents]
        excess = sum(status.st_size for status, _ in others) + sum(map(len, contents.values())) - self._max_bytes
        victims = []
        for status, path in sorted(others, key=lambda blob: blob[0].st_mtime):
            if excess > 0 and _expired(status):
                victims.append(path)
                excess -= status.st_size
        if excess > 0:
            raise FileStoreError("The store for reports' files is full.")
        for path in victims:
            path.unlink()

    def _sweep_staging(self) -> None:
        """Removes the folders of workers that were killed."""
        for folder in self._staging.glob("*"):
            with suppress(FileNotFoundError):
                if _expired(folder.stat()):
                    shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._blobs.mkdir(parents=True, exist_ok=True)
        with (self._root / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def open_store() -> FileStore:
    from bot.settings import StorageSettings  # slow to import, and most runs from the command line have no files

    return FileStore(StorageSettings.load().repro_data_dir)


def _expired(status: os.stat_result) -> bool:
    return time.time() - status.st_mtime > KEEP_SECONDS


def _check(manifest: Mapping[str, str]) -> None:
    seen: list[str] = []
    for name in manifest:
        if safe_name(name) != name or collides(name, seen):
            raise FileStoreError(f"{quoted(name)} is not a usable file name.")
        seen.append(name)
