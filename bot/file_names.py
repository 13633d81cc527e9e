"""Names that strangers give to files."""

import re
from collections.abc import Collection

NAME_BYTES = 200
PATH_PARTS = 8


def safe_name(name: str) -> str | None:
    """The name as a relative path that cannot leave its folder; None if it is no such thing."""
    name = name.replace("\\", "/")
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.startswith("/") or re.match(r"[A-Za-z]:", name) or not name.isprintable():
        return None
    if not 0 < len(parts) <= PATH_PARTS or any(part == ".." or len(part.encode()) > NAME_BYTES for part in parts):
        return None
    return "/".join(parts)


def collides(name: str, taken: Collection[str]) -> bool:
    """Whether the name is taken, or would have to be both a file and a folder."""
    return any(name == other or other.startswith(f"{name}/") or name.startswith(f"{other}/") for other in taken)


def quoted(name: str) -> str:
    """For a note: short, on one line and unable to end its code span."""
    return "`" + "".join(char if char.isprintable() and char != "`" else "?" for char in name[:80]) + "`"
