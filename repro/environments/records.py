"""Small JSON files in the cache, written whole or not at all."""

import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any

FORMAT = 1


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps([FORMAT, *parts], sort_keys=True, default=str).encode()).hexdigest()[:16]


def read_record(path: Path) -> dict[str, Any] | None:
    """None if the file is absent, damaged or of another format."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) and record.get("format") == FORMAT else None


def write_record(path: Path, **fields: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    partial.write_text(json.dumps({"format": FORMAT, **fields}))
    os.replace(partial, path)
