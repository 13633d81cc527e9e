"""Which names a piece of code binds and needs, and the import that each usual name stands for."""

import ast
import builtins
import sys
from dataclasses import dataclass
from functools import lru_cache

_BUILTINS = frozenset(dir(builtins)) | {"__file__", "__class__"}


def _from(module: str, names: str) -> dict[str, str]:
    return {name: f"from {module} import {name}" for name in names.split()}


_MODULES = (
    "mxnet torch torchvision jax numpy onnx onnxruntime tvm scipy pytest os sys math time random copy itertools "
    "functools re json pickle struct unittest warnings logging collections io gc tempfile"
)
_ANYWHERE = {
    **{name: f"import {name}" for name in _MODULES.split()},
    "np": "import numpy as np",
    "onp": "import numpy as onp",
    "_np": "import numpy as _np",
    "mx": "import mxnet as mx",
    "jnp": "import jax.numpy as jnp",
    "ort": "import onnxruntime as ort",
    "th": "import torch as th",
    "tf": "import tensorflow as tf",
    "pd": "import pandas as pd",
    "plt": "import matplotlib.pyplot as plt",
    **_from("numpy.testing", "assert_allclose assert_array_equal assert_almost_equal assert_array_almost_equal"),
    **_from("scipy", "special stats signal"),
    **_from("functools", "partial reduce"),
    **_from("copy", "deepcopy"),
    **_from("collections", "OrderedDict namedtuple defaultdict"),
    **_from("typing", "List Tuple Dict Optional Union Callable Any"),
    **_from("math", "inf nan"),
    **_from("itertools", "permutations combinations"),
    **_from("fractions", "Fraction"),
    **_from("decimal", "Decimal"),
    **_from("io", "BytesIO"),
    **_from("pprint", "pprint"),
    **_from("unittest", "TestCase"),
}
DISTRIBUTIONS = (
    "Bernoulli Beta Binomial Categorical Cauchy Chi2 Dirichlet Exponential Gamma Geometric Gumbel HalfNormal "
    "Laplace LogNormal Multinomial MultivariateNormal NegativeBinomial Normal Pareto Poisson StudentT Uniform VonMises "
    "Weibull"
)
CALLED_NUMPY = "array asarray arange linspace zeros ones eye dot sqrt exp log sin cos allclose isclose finfo"
_ONNX = {
    **_from("onnx", "helper TensorProto numpy_helper checker"),
    **_from("onnx.helper", "make_node make_graph make_model make_tensor make_tensor_value_info make_opsetid"),
    **_from("onnx.reference", "ReferenceEvaluator"),
}
_BY_FRAMEWORK = {
    "mxnet": {
        **_from("mxnet", "nd sym gluon autograd init npx ndarray symbol cpu gpu util test_utils"),
        **_from("mxnet.gluon", "nn rnn Block HybridBlock Trainer Parameter"),
        **_from(
            "mxnet.gluon.nn",
            "Dense Conv1D Conv2D Conv3D Conv1DTranspose Conv2DTranspose BatchNorm LayerNorm InstanceNorm Dropout "
            "Embedding Activation Flatten MaxPool2D AvgPool2D GlobalAvgPool2D Sequential HybridSequential "
            "HybridLambda Conv3DTranspose GroupNorm MaxPool1D AvgPool1D GlobalMaxPool2D LeakyReLU PReLU GELU",
        ),
        **_from("mxnet.autograd", "record"),
        **_from(
            "mxnet.test_utils",
            "assert_almost_equal almost_equal same default_context rand_ndarray check_numeric_gradient "
            "check_consistency check_symbolic_forward check_symbolic_backward use_np",
        ),
        **_from("mxnet.gluon.model_zoo", "vision"),
        **_from("mxnet.contrib", "amp"),
    },
    "torch": {
        **_from("torch", "nn optim Tensor tensor autograd autocast"),
        **_from("torch.autograd", "Variable gradcheck"),
        **_from(
            "torch.nn",
            "Parameter Module Sequential Linear Conv1d Conv2d Conv3d ConvTranspose2d BatchNorm1d BatchNorm2d "
            "LayerNorm GroupNorm Embedding ReLU LSTM GRU MultiheadAttention CrossEntropyLoss MSELoss",
        ),
        **_from(
            "torch", "randn rand randint zeros ones arange linspace eye manual_seed no_grad FloatTensor LongTensor"
        ),
        **_from("torch.optim", "SGD Adam AdamW"),
        **_from("torch.func", "vmap jacfwd jacrev"),
        **_from("torch.autograd", "grad gradgradcheck Function"),
        **_from("torch.utils.checkpoint", "checkpoint"),
        **_from("torch.utils.data", "DataLoader TensorDataset"),
        **_from("torch.testing", "assert_close"),
        **_from("torch.distributions", f"{DISTRIBUTIONS} kl_divergence"),
        "F": "import torch.nn.functional as F",
    },
    "numpy": _from("numpy", f"{CALLED_NUMPY} float16 float32 float64 int8 int16 int32 int64 uint8 uint64 pi newaxis"),
    "jax": {
        **_from(
            "jax",
            "lax jit grad vmap random jacfwd jacrev jacobian hessian value_and_grad jvp vjp custom_jvp custom_vjp "
            "device_put pmap tree_util",
        ),
        **_from("jax.random", "PRNGKey"),
        **_from("jax.lax", "scan fori_loop while_loop stop_gradient"),
        **_from("jax.scipy.special", "logsumexp"),
        **_from("jax.test_util", "check_grads"),
    },
    "onnxruntime": {**_ONNX, "rt": "import onnxruntime as rt", **_from("onnxruntime", "InferenceSession")},
    "tvm": {
        **_ONNX,
        **_from("tvm", "te relay relax tir topi"),
        **_from("tvm.contrib", "graph_executor"),
        "T": "from tvm.script import tir as T",
        "R": "from tvm.script import relax as R",
        "I": "from tvm.script import ir as I",
    },
}
# `T = 5` in one block and `T` in the next is a variable, not a forgotten import.
_VARIABLES_TOO = "T R I same grad tensor init stats signal log rand util record scan checkpoint jacobian hessian"
USUAL_NAMES = frozenset(_ANYWHERE).union(*_BY_FRAMEWORK.values()) - set(_VARIABLES_TOO.split())


@dataclass(frozen=True)
class Names:
    bound: frozenset[str]
    imported: frozenset[str]
    needed: tuple[str, ...]  # used and never bound, or used at the top level before being bound
    modules: tuple[str, ...]  # dotted, in order of import
    star_import: bool


def usual_import(name: str, framework: str | None) -> str | None:
    return _BY_FRAMEWORK.get(framework or "", {}).get(name) or _ANYWHERE.get(name)


def third_party(modules: tuple[str, ...]) -> tuple[str, ...]:
    tops = (module.partition(".")[0] for module in modules)
    return tuple(dict.fromkeys(top for top in tops if top and top not in sys.stdlib_module_names))


@lru_cache(maxsize=8)
def names_in(tree: ast.Module) -> Names:
    bound: set[str] = set()
    imported: set[str] = set()
    early: dict[str, None] = {}
    deferred: dict[str, None] = {}
    modules: list[str] = []
    for statement in tree.body:
        nodes = list(ast.walk(statement))
        used = [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
        binds = {name for node in nodes for name in _bound_by(node)}
        for node in nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported.update(_bound_by(node))
                modules += [node.module or ""] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
        if isinstance(statement, ast.FunctionDef | ast.ClassDef | ast.AsyncFunctionDef):
            deferred.update(dict.fromkeys(name for name in used if name not in binds))
            bound.add(statement.name)
            bound.update(name for node in nodes if isinstance(node, ast.Global) for name in node.names)
            continue
        own = binds - _rebound(statement)
        unbound = [
            name for name in [*used, *_rebound(statement, augmented=True)] if name not in bound and name not in own
        ]
        is_lazy = any(isinstance(node, ast.Lambda) for node in nodes)
        (deferred if is_lazy else early).update(dict.fromkeys(unbound))
        bound |= binds
    needed = [name for name in [*early, *(name for name in deferred if name not in bound)] if name not in _BUILTINS]
    return Names(frozenset(bound), frozenset(imported), tuple(dict.fromkeys(needed)), tuple(modules), "*" in imported)


def _rebound(statement: ast.stmt, augmented: bool = False) -> set[str]:
    """The targets of `x = f(x)` and `x += 1`, which need an earlier `x`."""
    if isinstance(statement, ast.AugAssign) and isinstance(statement.target, ast.Name):
        return {statement.target.id}
    if isinstance(statement, ast.Assign) and not augmented:
        inner = {name for node in ast.walk(statement.value) for name in _bound_by(node)}
        return {target.id for target in statement.targets if isinstance(target, ast.Name)} - inner
    return set()


def _bound_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name):
        return [] if isinstance(node.ctx, ast.Load) else [node.id]
    if isinstance(node, ast.arg):
        return [node.arg]
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in node.names]
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.ExceptHandler | ast.MatchAs):
        return [node.name] if node.name else []
    return []
