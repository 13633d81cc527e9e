"""Which framework a report is about."""

import re
from collections.abc import Iterable

# A compiler or runtime comes before the front end whose models it imports.
_RANKED = ("tvm", "onnxruntime", "mxnet", "jax", "torch")
_UNSUPPORTED = frozenset({"tensorflow", "keras", "paddle", "cupy", "mindspore", "mlx", "oneflow", "chainer", "theano"})
_STANDS_FOR = {
    "mx": "mxnet",
    "nd": "mxnet",
    "gluon": "mxnet",
    "gluoncv": "mxnet",
    "gluonnlp": "mxnet",
    "npx": "mxnet",
    "HybridBlock": "mxnet",
    "torchvision": "torch",
    "torchaudio": "torch",
    "jnp": "jax",
    "lax": "jax",
    "flax": "jax",
    "ort": "onnxruntime",
    "relay": "tvm",
    "relax": "tvm",
    "te": "tvm",
    "tf": "tensorflow",
}
_MENTIONS = {
    "tvm": r"(?<![a-z])tvm(?![a-z])|\brelay\.",
    "onnxruntime": r"onnx ?runtime|ExecutionProvider",
    "mxnet": r"mxnet|gluon|\bmx\.\w|hybridize|\bnd\.\w",
    "jax": r"(?<![a-z])jax(?:lib)?(?![a-z])|\bjnp\.",
    "torch": r"torch|\bnn\.Module|\baten\b",
}


def is_foreign(names: Iterable[str]) -> bool:
    """Code with these imports and undefined names uses a framework that has no adapter, and none that has."""
    used = {_STANDS_FOR.get(name, name) for name in names}
    return bool(used & _UNSUPPORTED) and used.isdisjoint(_RANKED)


def framework_of(names: Iterable[str], text: str) -> str | None:
    """`names` are the script's imports and undefined names. The text decides only when they do not."""
    used = {_STANDS_FOR.get(name, name) for name in names}
    if found := next((framework for framework in _RANKED if framework in used), None):
        return found
    if used & _UNSUPPORTED:
        return None
    if "numpy" in used and not used & {"nn", "F", "autograd"}:
        return "numpy"
    counts = {framework: len(re.findall(pattern, text, re.I)) for framework, pattern in _MENTIONS.items()}
    most = max(counts.values())
    if most and ("np" not in used or used & {"nn", "F", "autograd"}):
        return next(framework for framework in _RANKED if 2 * counts[framework] >= most)
    if re.search(r"(?i)tensorflow|keras|paddle", text) and "np" not in used:
        return None
    return "numpy" if "np" in used or re.search(r"(?i)numpy|\bnp\.\w", text) else None
