"""Keeps this host's folders out of a public comment. A script's errors and a build's log quote them."""

import os
import re
from typing import Any, TypeVar

from repro.environments.settings import cache_root
from repro.values import Value

V = TypeVar("V", bound=Value)
_CODE_FIELDS = ("script", "minimal_script", "source", "gpu_probe")  # to be run as they are


def without_host_paths(value: V) -> V:
    names = {str(cache_root()): "<cache>", os.path.expanduser("~"): "~"}  # the cache first, as it may be in the home
    folders = re.compile(rf"(?<![\w./-])({'|'.join(map(re.escape, names))})(?=/\S)")

    def hidden(item: Any) -> Any:
        if isinstance(item, dict):
            return {name: each if name in _CODE_FIELDS else hidden(each) for name, each in item.items()}
        if isinstance(item, tuple):
            return tuple(map(hidden, item))
        return folders.sub(lambda found: names[found[1]], item) if isinstance(item, str) else item

    return value.model_validate(hidden(value.model_dump()))
