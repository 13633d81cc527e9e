"""NumPy: wider types, its SIMD and BLAS kernels, and threads. A framework with no adapter gets the same."""

from repro.experiment.cell import Role, Switch
from repro.experiment.run import ROUNDOFF, Failure
from repro.frameworks.base import FLOAT64, FLOAT64_INPUTS, POISONS, Framework, Situation, held_to_avx2, release_of
from repro.verdict import CauseId

LONG_DOUBLE = Switch(label="long double", role=Role.WIDER, options={"widen": "longdouble"}, counts="widen")
WIDE_INTEGERS = Switch(label="integers widened", role=Role.INTEGERS, options={"integers": "int64"}, counts="integers")
PLAIN_LAYOUT = Switch(
    label="inputs copied to the plain layout",
    role=Role.LAYOUT,
    options={"contiguous": True},
    counts="contiguous",
    workaround="Pass the operator `np.ascontiguousarray` of its input.",
)
ONE_THREAD = Switch(
    label="one BLAS thread",
    role=Role.THREADS,
    variables={"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
    measures="BLAS thread count",
    workaround="Set `OPENBLAS_NUM_THREADS=1`.",
)
OLD_BLAS_KERNEL = Switch(
    label="OpenBLAS's SSE kernels",
    role=Role.BACKEND,
    variables={"OPENBLAS_CORETYPE": "Nehalem"},
    measures="BLAS kernel",
    workaround="Set `OPENBLAS_CORETYPE=Nehalem`.",
)
BLAS_OPERATORS = frozenset(
    """matmul dot vdot inner tensordot multi_dot norm cov corrcoef solve inv pinv det slogdet lstsq svd eig eigh eigvals
    eigvalsh qr cholesky matrix_power polyfit""".split()  # noqa: SIM905
)
# 2.4 renamed its dispatch targets.
SIMD_FEATURES = "AVX F16C FMA3 AVX2 AVX512F AVX512CD AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL"
SIMD_LEVELS = "X86_V3 X86_V4 AVX512_ICL AVX512_SPR"
KNOWN_LIBRARIES = frozenset(["numpy", "matplotlib", "pytest", "mpmath", "sympy", "tqdm", "tabulate", "ml_dtypes"])


class NumPy(Framework):
    name = "NumPy"
    adapters = ("numpy_subject",)
    workarounds = {
        CauseId.ROUNDING: "Where more digits are needed, use a wider `dtype`; reductions take `dtype=` too.",
        CauseId.OVERFLOW: "Cast the operator's input with `astype` to a wider type, or rescale it first.",
        CauseId.UNINITIALIZED_MEMORY: "`np.empty`, and a ufunc with `where=` and no `out=`, leave elements unset. "
        "Start from `np.zeros`, and pass it as `out=`.",
    }

    def switches(self, situation: Situation) -> list[Switch]:
        types = {dtype for site in situation.trace.sites for dtype in site.dtypes}
        is_narrow = bool(types & {*ROUNDOFF, "complex64"} - {"float64"}) or not types
        uses_blas = bool(situation.trace.operators & BLAS_OPERATORS)
        return [
            *([FLOAT64, FLOAT64_INPUTS] if is_narrow else []),
            *([LONG_DOUBLE, LONG_DOUBLE.narrowed("inputs too", widen_inputs=True)] if not is_narrow else []),
            *([WIDE_INTEGERS] if situation.uses("wrapped integers") else []),
            *_simd(situation),
            *([OLD_BLAS_KERNEL, ONE_THREAD] if uses_blas else []),
            *([PLAIN_LAYOUT] if situation.uses("strided arrays") else []),
            *POISONS,
        ]

    def caveats(self, situation: Situation) -> tuple[str, ...]:
        others = [f"`{name}`" for name in situation.report.imports if name not in KNOWN_LIBRARIES]
        if not others and situation.report.framework:
            return ()
        subject = " or ".join(others[:4]) or "this report's framework"
        return (f"reprobot has no adapter for {subject}, so only the generic switches, on NumPy's calls, were tried.",)

    def why_unrunnable(self, situation: Situation, failure: Failure) -> str | None:
        lacking = next((name for name in situation.report.imports if f"named '{name}'" in failure.message), None)
        if failure.type != "ModuleNotFoundError" or lacking is None:
            return None
        return (
            f"An environment with `{lacking}`, which this runner does not install. Give one with `repro run --python`, "
            "or add the package to `REPRO_ALLOWED_PACKAGES`; the script then runs with the generic switches."
        )


def _simd(situation: Situation) -> list[Switch]:
    release = release_of(situation.environment.packages.get("numpy")) or ()
    if release < (1, 20):
        return []
    features = SIMD_LEVELS if release >= (2, 4) else SIMD_FEATURES
    wider = " ".join(name for name in features.split() if "512" in name or name == "X86_V4")
    return [
        *held_to_avx2(situation, "SIMD kernel", True, NPY_DISABLE_CPU_FEATURES=wider),
        Switch(
            label="SIMD kernels off",
            role=Role.BACKEND,
            variables={"NPY_DISABLE_CPU_FEATURES": features},
            measures="SIMD kernel",
            workaround=f'Set `NPY_DISABLE_CPU_FEATURES="{features}"`.',
        ),
    ]
