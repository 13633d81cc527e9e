"""Unpacks zip, tar and gzip files in memory, within limits. Sizes that an archive declares are not believed."""

import gzip
import io
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from bot.file_names import collides, quoted, safe_name

ENTRIES_PER_FILE = 4  # folders and the like that an archive may hold for each file allowed
TAR_OVERHEAD_BYTES = 1_000_000

Members = Iterator[tuple[str, IO[bytes] | None]]  # None for an entry that holds no data of ours


class ArchiveError(Exception):
    """The message completes "... was not unpacked: "."""


def unpack(name: str, content: bytes, *, max_bytes: int, max_files: int) -> dict[str, bytes]:
    """All of an archive's files or an error; nothing for another kind of file.

    The name decides, since `.npz` and `.pt` files are zips that must stay whole. Inner archives stay packed.
    """
    files: dict[str, bytes] = {}
    try:
        for count, (member, stream) in enumerate(_members(name, content, max_bytes), 1):
            if count > max_files * ENTRIES_PER_FILE or (stream and len(files) >= max_files):
                raise ArchiveError("it holds too many files")
            if stream:
                path = safe_name(member)
                if not path or collides(path, files):
                    raise ArchiveError(f"it holds the unsafe or repeated name {quoted(member)}")
                files[path] = _read(stream, max_bytes)
                max_bytes -= len(files[path])
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, OSError, EOFError, ValueError, RuntimeError) as error:
        raise ArchiveError("it is damaged or encrypted") from error
    return files


def _members(name: str, content: bytes, max_bytes: int) -> Members:
    lower = name.lower()
    if lower.endswith(".zip"):
        yield from _zip_members(content)
    elif lower.endswith((".tgz", ".tar.gz")):
        yield from _tar_members(_read(gzip.GzipFile(fileobj=io.BytesIO(content)), max_bytes + TAR_OVERHEAD_BYTES))
    elif lower.endswith(".tar"):
        yield from _tar_members(content)
    elif lower.endswith(".gz"):
        yield name[: -len(".gz")], io.BufferedReader(gzip.GzipFile(fileobj=io.BytesIO(content)))


def _zip_members(content: bytes) -> Members:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for member in archive.infolist():
            if stat.S_ISLNK(member.external_attr >> 16):
                raise ArchiveError(f"{quoted(member.filename)} in it is a link")
            # zipfile expands the other methods without a bound.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ArchiveError("it uses another compression method than deflate")
            skip = member.filename.endswith("/") or _is_litter(member.filename)
            yield member.filename, None if skip else archive.open(member)


def _tar_members(content: bytes) -> Members:
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
        for member in archive:
            if not (member.isfile() or member.isdir()):
                raise ArchiveError(f"{quoted(member.name)} in it is a link or a device")
            yield member.name, None if _is_litter(member.name) else archive.extractfile(member)


def _is_litter(name: str) -> bool:
    return any(part in ("__MACOSX", ".DS_Store") or part.startswith("._") for part in name.split("/"))


def _read(stream: IO[bytes] | gzip.GzipFile, max_bytes: int) -> bytes:
    content = stream.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise ArchiveError("it is too large when unpacked")
    return content
