"""Fills and removes the folders in which scripts write.

A confined parent may still be running, and may swap any entry for a link. So each folder is held open while it
is worked on, and no link in scratch is ever followed.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

COPY_BYTES = 1 << 24


@contextmanager
def _held(folder: str) -> Iterator[str]:
    """A path that stays bound to this folder."""
    fd = os.open(folder, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield f"/proc/self/fd/{fd}"
    finally:
        os.close(fd)


def stage(source: str, folder: str) -> None:
    """Copies the content of `source`. Links stay links, so the sandbox decides what they may reach."""
    with _held(folder) as held, os.scandir(source) as entries:
        for entry in entries:
            target = os.path.join(held, entry.name)
            if entry.is_symlink():
                os.symlink(os.readlink(entry.path), target)
            elif entry.is_dir():
                os.mkdir(target)
                stage(entry.path, target)
            elif entry.is_file():
                with open(entry.path, "rb") as original, open(target, "xb") as copy:
                    os.fchmod(copy.fileno(), 0o700 if entry.stat().st_mode & stat.S_IXUSR else 0o600)
                    while os.sendfile(copy.fileno(), original.fileno(), None, COPY_BYTES):
                        pass


def wipe(folder: str) -> None:
    """Removes a folder, however deep or locked its content is.

    What a live parent or a second wipe gets in the way of is left to the last wipe, when the parent is gone.
    """
    with suppress(OSError):
        with _held(folder) as top:
            os.chmod(top, 0o700)
            pending = _empty(top, top)
            while pending:
                current = pending.pop()
                with suppress(FileNotFoundError):
                    with _held(current) as held:
                        pending += _empty(held, top)
                    os.rmdir(current)
        os.rmdir(folder)


def _empty(folder: str, top: str) -> list[str]:
    """Deletes the files, and moves the subfolders into `top`, which keeps every path short."""
    with os.scandir(folder) as listing:
        entries = list(listing)
    moved = []
    for entry in entries:
        with suppress(FileNotFoundError):
            if entry.is_dir(follow_symlinks=False):
                with _held(entry.path) as held:
                    os.chmod(held, 0o700)
                moved.append(os.path.join(top, os.urandom(16).hex()))
                os.rename(entry.path, moved[-1])
            else:
                os.unlink(entry.path)
    return moved
