"""Spellings that newer releases dropped, each with one that has always meant the same.

An old report often has to run on a newer release, because it names none or one that cannot be had.
"""

import re
from functools import lru_cache

_NUMPY = {
    "float": "float",
    "int": "int",
    "complex": "complex",
    "float_": "{}.float64",
    "complex_": "{}.complex128",
    "product": "{}.prod",
    "alltrue": "{}.all",
    "Inf": "{}.inf",
    "infty": "{}.inf",
    "NaN": "{}.nan",
    "NAN": "{}.nan",
}
_NUMPY_NAME = re.compile(rf"(?<![\w.'\"])(np|onp|numpy)\.({'|'.join(_NUMPY)})\b")
_JAX = (
    (re.compile(r"\bfrom jax\.config import config\b"), "from jax import config"),
    (re.compile(r"\btree_multimap\b"), "tree_map"),
    (re.compile(r"\bjax\.experimental(?=(?:\.| import )(?:optimizers|stax)\b)"), "jax.example_libraries"),
    (re.compile(r"\bfrom jax\.api import\b"), "from jax import"),
    (re.compile(r"\bjax\.(tree_(?:map|leaves|flatten|unflatten))\b"), r"jax.tree_util.\1"),
)


def respelled(code: str, framework: str | None, text: str = "") -> str:
    # MXNet always gets a numpy that has the old names, and a report about numpy may be about those very names.
    if framework == "mxnet" or (framework == "numpy" and _NUMPY_NAME.search(code) and _is_about_names(text)):
        return code
    for old, new in _JAX if framework == "jax" else ():
        code = old.sub(new, code)
    return _NUMPY_NAME.sub(lambda found: _NUMPY[found[2]].format(found[1]), code)


@lru_cache(maxsize=1)  # each line asks about the same report
def _is_about_names(text: str) -> bool:
    title = text.lstrip().partition("\n")[0]
    return bool(_NUMPY_NAME.search(title) or re.search(r"AttributeError|[Dd]eprecat|\balias", text))
