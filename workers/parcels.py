"""Brings a job's files to a worker on another machine, through Redis, a piece at a time and only when asked."""

import base64
from collections.abc import Iterable
from contextlib import suppress

from bot.errors import RetryableError
from bot.file_store import FileStore, FileStoreError
from workers.asking import answer, ask
from workers.job import GITHUB_QUEUE, Job, Stage
from workers.store import JobStore

PIECE_BYTES = 8_000_000  # small enough that Redis answers webhooks meanwhile
PIECE_SECONDS = 120


def fetch_missing(store: JobStore, files: FileStore, digests: Iterable[str]) -> None:
    """What cannot be had stays missing, and the experiment then says so. Content is stored under its own digest."""
    for digest in digests:
        try:
            files.read(digest)
        except FileStoreError:
            with suppress(FileStoreError):
                files.put({"fetched": _fetch(store, digest)})


def send_piece(store: JobStore, files: FileStore, job: Job) -> None:
    digest, _, start = job.work.partition(" ")
    try:
        piece = files.read(digest)[int(start) : int(start) + PIECE_BYTES]
    except (FileStoreError, ValueError):
        piece = b""
    answer(store, job, base64.b64encode(piece).decode())


def _fetch(store: JobStore, digest: str) -> bytes:
    content = bytearray()
    while True:
        text = ask(store, GITHUB_QUEUE, Stage.SEND_FILE, f"{digest} {len(content)}", seconds=PIECE_SECONDS)
        if text is None:
            raise RetryableError("the GitHub worker did not send the job's files")
        content += (piece := base64.b64decode(text))
        if len(piece) < PIECE_BYTES:
            return bytes(content)
