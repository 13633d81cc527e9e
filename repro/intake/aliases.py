"""The module behind an unusual alias that a script uses and never imports."""

import ast
import re
from collections import defaultdict

from repro.intake.names import DISTRIBUTIONS, names_in, usual_import
from repro.intake.syntax import nodes_of

_CREATION = "array asarray arange linspace zeros ones eye full zeros_like ones_like float16 float32 float64 int32 int64"
_LINALG = "norm inv pinv det slogdet eig eigh eigvals eigvalsh svd qr cholesky solve lstsq matrix_power matrix_rank"
_SPECIAL = (
    "gamma gammaln gammainc gammaincc beta betaln betainc digamma polygamma erf erfc erfcx erfinv expit logit "
    "logsumexp xlogy xlog1py ndtr ndtri log_ndtr i0 i0e i1 i1e zeta expi exp1 entr rel_entr hyp1f1 factorial"
)
_SCIPY = "special linalg stats signal ndimage sparse optimize"
# Members that tell a module from an array, which has `sum` and `exp` too.
_TELLTALES = {
    "numpy": _CREATION,
    "numpy.linalg": _LINALG,
    "numpy.random": "rand randn randint seed uniform normal RandomState default_rng",
    "numpy.testing": "assert_allclose assert_array_equal assert_almost_equal assert_equal",
    "numpy.ma": "masked_array masked_where masked_invalid masked MaskedArray",
    "scipy": _SCIPY,
    "scipy.special": _SPECIAL,
    "scipy.stats": f"{DISTRIBUTIONS.lower()} norm lognorm expon binom t entropy skew kurtosis pearsonr zscore",
    "scipy.linalg": f"{_LINALG} expm sqrtm",
    "torch": f"{_CREATION} tensor Tensor FloatTensor rand randn randint manual_seed from_numpy nn no_grad",
    "torch.nn.functional": (
        "conv1d conv2d conv3d linear pad interpolate cross_entropy nll_loss mse_loss layer_norm batch_norm gelu "
        "avg_pool2d max_pool2d grid_sample softplus normalize scaled_dot_product_attention"
    ),
    "torch.linalg": f"{_LINALG} vector_norm matrix_norm",
    "torch.distributions": f"{DISTRIBUTIONS} kl_divergence",
    "torch.autograd": "Variable Function gradcheck",
    "jax.numpy": _CREATION,
    "jax.random": "PRNGKey key normal uniform",
    "jax.scipy": _SCIPY,
    "jax.scipy.special": _SPECIAL,
    "jax.numpy.linalg": _LINALG,
    "jax.tree_util": "tree_map tree_leaves tree_flatten",
    "mxnet": "nd sym gluon autograd ndarray",
    "mxnet.ndarray": "array arange zeros ones Convolution FullyConnected Pooling",
    "mxnet.numpy": _CREATION,
    "mxnet.autograd": "record pause train_mode",
    "mxnet.gluon": "nn rnn Trainer HybridBlock Block",
    "mxnet.gluon.loss": "L1Loss L2Loss SoftmaxCrossEntropyLoss CTCLoss",
    "onnxruntime": "InferenceSession SessionOptions",
    "onnx.helper": "make_node make_graph make_model make_tensor_value_info",
    "onnx.numpy_helper": "from_array to_array",
}
_METHODS_TOO = frozenset({"norm", "det", "svd", "qr", "cholesky", "slogdet", "erf", "erfc", "erfinv", "logit", "beta"})
MAX_ALIAS_CHARACTERS = 8


def alias_imports(tree: ast.Module, framework: str | None) -> dict[str, str]:
    """An alias must abbreviate exactly one module whose members the script takes from it, and have no other use."""
    needed = {name for name in names_in(tree).needed if not usual_import(name, framework)}
    if not needed:
        return {}
    members: defaultdict[str, set[str]] = defaultdict(set)
    owners = set()
    for node in nodes_of(tree):  # parents come first
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            members[node.value.id].add(node.attr)
            owners.add(id(node.value))
        elif isinstance(node, ast.Name) and id(node) not in owners:
            needed.discard(node.id)
    found = {name: _module_for(name, members[name], framework) for name in sorted(needed)}
    return {name: f"import {module} as {name}" for name, module in found.items() if module}


def _module_for(alias: str, members: set[str], framework: str | None) -> str | None:
    if len(alias) > MAX_ALIAS_CHARACTERS:
        return None
    telling = members - _METHODS_TOO if len(alias) == 1 else members
    packages = {"numpy", "scipy", "onnx", framework}
    fitting = [
        module
        for module, telltales in _TELLTALES.items()
        if module.partition(".")[0] in packages and telling & set(telltales.split())
    ]
    letters = re.compile(".*?".join(map(re.escape, alias.lower().replace("_", ""))))
    by_path = [module for module in fitting if letters.match(module)]
    by_last_part = [module for module in fitting if letters.match(module.rpartition(".")[2])]
    own = [module for module in by_last_part if module.partition(".")[0] == framework == "numpy"]
    chosen = by_path or own or by_last_part
    return chosen[0] if len(chosen) == 1 else None
