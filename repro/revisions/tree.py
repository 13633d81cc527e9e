"""A commit's files, unpacked from an archive that a stranger may have shaped."""

import hashlib
import os
import tarfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from repro.revisions.request import CannotCompareError, short

MAX_BYTES = 3_000_000_000
MAX_MEMBERS = 300_000
CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Tree:
    commit: str
    folder: Path
    files: dict[str, str] = field(default_factory=dict)  # path to digest; never a link, nor below one
    links: dict[str, str] = field(default_factory=dict)

    def read(self, path: str) -> bytes:
        """Empty for anything but a file, so no link is followed outside the sandbox."""
        return (self.folder / path).read_bytes() if path in self.files else b""

    def under(self, folder: str) -> list[str]:
        return [path for path in self.files if path.startswith(f"{folder}/")]

    def differences(self, other: "Tree") -> set[str]:
        pairs = (self.files.items() ^ other.files.items()) | (self.links.items() ^ other.links.items())
        return {path for path, _ in pairs}


def unpack(archive: Path, commit: str, folder: Path) -> Tree:
    """The archive has one top folder, as `git archive --prefix` makes it."""
    tree = Tree(commit, folder)
    folder.mkdir(parents=True)
    try:
        with tarfile.open(archive, "r|gz") as members:
            _write_files(members, tree)
    except (tarfile.TarError, zlib.error, EOFError, OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "its archive is damaged"
        raise CannotCompareError(f"The files of `{short(commit)}` could not be unpacked: {reason}.") from error
    # Links come last, when every folder exists, so that nothing is ever written through one.
    for path, target in tree.links.items():
        with suppress(OSError):
            os.symlink(target, folder / path)
    return tree


def _write_files(members: tarfile.TarFile, tree: Tree) -> None:
    total = 0
    for number, member in enumerate(members):
        total += member.size
        if total > MAX_BYTES or number >= MAX_MEMBERS:
            raise CannotCompareError(f"The files of `{short(tree.commit)}` are too many or too large.")
        parts = member.name.split("/")[1:]
        if not parts or {"", ".", ".."} & set(parts) or not (member.isfile() or member.issym()):
            continue
        path = "/".join(parts)
        target = tree.folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if member.issym():
            tree.links[path] = member.linkname
        elif content := members.extractfile(member):
            digest = hashlib.sha256()
            with target.open("wb") as file:
                while chunk := content.read(CHUNK_BYTES):
                    digest.update(chunk)
                    file.write(chunk)
            target.chmod(0o755 if member.mode & 0o100 else 0o644)
            tree.files[path] = digest.hexdigest()
