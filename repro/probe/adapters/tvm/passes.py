"""Lists the optimising passes that change a script's module, and leaves out one of them or all."""

from __future__ import annotations

from typing import Any

import tvm

from ...context import Context

# Relax's, TensorIR's and Relay's: the module builds without any of them.
OPTIMIZING = frozenset(
    """AdjustMatmulOrder AlterOpLayout BackwardFoldScaleAxis CanonicalizeBindings CanonicalizeCast CanonicalizeOps
    CombineParallelBatchMatmul CombineParallelConv2d CombineParallelDense CombineParallelMatmul CommonSubexprElim
    CommonSubexprElimTIR ConvertLayout DataflowUseInplaceCalls EliminateCommonSubexpr ExpandMatmulOfSum FastMath
    FastMathTransform FoldBatchnormToConv2D FoldConstant FoldScaleAxis ForwardFoldScaleAxis FuseOps FuseTransposeMatmul
    OptimizeLayoutTransform RemoveRedundantReshape ReorderPermuteDimsAfterConcat ReorderTakeAfterMatmul
    RewriteDataflowReshape SimplifyExpr StaticPlanBlockMemory""".split()  # noqa: SIM905
)
NEEDED_BY_RELAY = ("FuseOps",)


def watch_passes(context: Context) -> None:
    options = context.options
    skipped = set(OPTIMIZING) if options.get("eager") else {options.get("without_pass")}
    if hasattr(tvm, "relay"):
        skipped -= set(NEEDED_BY_RELAY)
    lists = context.traces and not options
    before: list[Any] = []

    def name_of(info: Any) -> str:
        return str(info.name).rpartition(".")[2]

    @tvm.ir.instrument.pass_instrument
    class Watcher:
        def should_run(self, module: Any, info: Any) -> bool:
            if name_of(info) in skipped:
                context.acted("eager" if options.get("eager") else "without_pass", name_of(info))
            return name_of(info) not in skipped

        def run_before_pass(self, module: Any, info: Any) -> None:
            if lists and name_of(info) in OPTIMIZING:
                before.append(_fingerprint(module))

        def run_after_pass(self, module: Any, info: Any) -> None:
            if lists and name_of(info) in OPTIMIZING and before.pop() != _fingerprint(module):
                context.features.add(f"pass {name_of(info)}")

    if lists or skipped - {None}:
        _in_every_context(Watcher(), unoptimized=bool(options.get("eager")))


def _fingerprint(module: Any) -> int:
    return hash(module.script())


def _in_every_context(instrument: Any, unoptimized: bool) -> None:
    context = tvm.transform.PassContext
    make = context.__init__

    def make_watched(
        self: Any,
        opt_level: int = 2,
        required_pass: Any = None,
        disabled_pass: Any = None,
        instruments: Any = None,
        *rest: Any,
        **keywords: Any,
    ) -> None:
        watched = [*(instruments or ()), instrument]
        make(self, 0 if unoptimized else opt_level, required_pass, disabled_pass, watched, *rest, **keywords)

    context.__init__ = make_watched
    context().__enter__()
