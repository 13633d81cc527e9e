"""What each framework is installed from, and which other packages a script may bring in."""

from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from repro.intake.report import ReportedEnvironment


@dataclass(frozen=True)
class Rule:
    """What some releases need, where their metadata is silent or wrong."""

    releases: str
    python: str = ""
    numpy: str = ""
    requires: tuple[str, ...] = ()  # `{release}` stands for the framework's release


@dataclass(frozen=True)
class Recipe:
    package: str
    oldest: str
    rules: tuple[Rule, ...] = ()
    broken: tuple[str, ...] = ()  # wheels that install and do not load
    unpinned: tuple[str, ...] = ()  # dependencies whose declared bounds are ignored
    contemporaries: tuple[str, ...] = ()  # installed in a release that the framework already knew
    conda_package: str | None = None  # conda-forge's CPU build

    def needs(self, version: Version) -> Rule:
        """All the rules for one release, merged."""
        release = version.base_version
        rules = [rule for rule in self.rules if release in SpecifierSet(rule.releases)]
        return Rule(
            releases=f"=={release}",
            python=",".join(rule.python for rule in rules if rule.python),
            numpy=",".join(rule.numpy for rule in rules if rule.numpy),
            requires=tuple(line.format(release=release) for rule in rules for line in rule.requires),
        )


RECIPES = {
    "mxnet": Recipe(
        "mxnet",
        oldest="1.2",  # 1.0 needs a libgfortran that systems no longer have
        rules=(
            Rule("", python="<3.12", numpy=">=1.14,<1.24"),  # it uses np.bool, and such a numpy stops at Python 3.11
            Rule("<1.3", python="<3.8"),
            Rule(">=1.6", numpy=">=1.16.1"),
        ),
        broken=(
            "mxnet==1.2.0",  # its OpenBLAS exits without System V shared memory, which the sandbox denies
            "mxnet==1.8.0",  # it lacks its OpenBLAS, which 1.8.0.post0 has
        ),
        unpinned=("numpy", "requests"),  # the old pins have no wheels for later Pythons
    ),
    "torch": Recipe(
        "torch",
        oldest="1.13",  # the first with the function and dispatch modes through which a run is observed
        rules=(
            Rule("<2.3", numpy="<2"),
            Rule("", requires=("setuptools",)),
            Rule("<2.3", requires=("setuptools<70",)),  # its compiler imports `pkg_resources.packaging`
            # These install on a later Python, where `torch.compile` refuses to run.
            Rule("==2.0.*", python="<3.11"),
            Rule("<2.4", python="<3.12"),
            Rule("<2.6", python="<3.13"),
        ),
        conda_package="pytorch-cpu",
    ),
    "jax": Recipe(
        "jax",
        oldest="0.4.18",
        rules=(
            Rule("", requires=("jaxlib<={release}", "scipy")),  # the audit's reference; newer releases do without it
            Rule("<0.4.26", numpy="<2", requires=("scipy<1.12",)),
        ),
    ),
    "onnxruntime": Recipe(
        "onnxruntime",
        oldest="1.8",
        rules=(Rule("<1.19", numpy="<2"), Rule("<1.13", numpy="<1.24", requires=("protobuf<3.21",))),
        contemporaries=("onnx",),  # a later onnx writes models in a format that the runtime refuses
    ),
    "tvm": Recipe(
        "apache-tvm",
        oldest="0.9",
        rules=(  # with a later apache-tvm-ffi, its library fails to load or crashes
            Rule("==0.25.*", requires=("apache-tvm-ffi<=0.1.12",)),
            Rule(">=0.26,<0.28", requires=("apache-tvm-ffi<0.1.15",)),
        ),
    ),
    "numpy": Recipe("numpy", oldest="1.14.5"),
}

# Module -> distribution. Nothing else is installed on a report's word.
ALLOWLIST = {
    **{module: recipe.package for module, recipe in RECIPES.items()},
    "PIL": "pillow",
    "cv2": "opencv-python-headless",
    "einops": "einops",
    "expecttest": "expecttest",
    "h5py": "h5py",
    "jaxlib": "jaxlib",
    "ml_dtypes": "ml-dtypes",
    "mpmath": "mpmath",
    "onnx": "onnx",
    "onnxscript": "onnxscript",
    "opt_einsum": "opt-einsum",
    "packaging": "packaging",
    "pandas": "pandas",
    "pytest": "pytest",
    "safetensors": "safetensors",
    "scipy": "scipy",
    "six": "six",
    "sklearn": "scikit-learn",
    "sympy": "sympy",
    "tabulate": "tabulate",
    "torchaudio": "torchaudio",
    "torchvision": "torchvision",
    "tqdm": "tqdm",
    "typing_extensions": "typing-extensions",
    "yaml": "pyyaml",
}

# Their ordinary wheels are CUDA builds, so only a wheel marked `+cpu` will do.
CUDA_BY_DEFAULT = frozenset({"torch", "torchvision", "torchaudio"})

MXNET_MKL = "mxnet-mkl"
MKLDNN_IN_PLAIN_MXNET = Version("1.7")


def reported_mkldnn(reported: ReportedEnvironment) -> bool | None:
    """Whether the reporter's MXNet has MKLDNN, where the report reveals it."""
    package = (reported.package or "").lower().replace("_", "-")
    if package.endswith("mkl"):
        return True
    if reported.mkldnn is not None:
        return reported.mkldnn
    return False if package.startswith("mxnet") else None


def torch_sibling_release(package: str, torch: Version) -> str:
    """The one release of torchvision or torchaudio that loads beside this torch."""
    if package != "torchvision":
        return torch.base_version
    return f"0.{torch.minor + (15 if torch.major == 2 else 1)}.{torch.micro}"
