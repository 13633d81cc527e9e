"""Hooks the making and the running of the script's sessions."""

from __future__ import annotations

import contextlib
import re
from typing import Any, Callable, Iterator

import numpy as np
import onnx
import onnxruntime as ort

from ...context import Context
from ..onnx_models import RANDOM
from .arithmetic import Arithmetic
from .auditing import Audit
from .nodes import GEMMS, Node, Values, evaluate, in_float32, is_float
from .optimizers import active_optimizers, changes_graph
from .providers import CPU, Placement, place, pose_as_gpu_build

FLOAT_TYPES = {"tensor(float)": "float32", "tensor(float16)": "float16", "tensor(double)": "float64"}
ELEMENT_TYPES = {1: "float32", 10: "float16", 11: "float64", 16: "bfloat16"}
MAX_EXAMINED_SESSIONS = 8
NO_KERNEL = re.compile(r"Could not find an implementation for (?:the node \S*:)?(\w+)")
FAILED_NODE = re.compile(r"while running (\w+) node")
MIXED_TYPES = "Type Error"  # as when weights were widened, and the declared inputs were not


class Opened:
    """What is known of one session."""

    def __init__(self, session: Any, placement: Placement) -> None:
        self.placement = placement
        self.level = session._sess_options.graph_optimization_level
        self.disabled: set[str] = set()
        self.model = None
        with contextlib.suppress(Exception):  # the runtime's own format is not ONNX
            self.model = _model_of(session)

    @property
    def draws(self) -> list[str]:
        """A `Dropout` with no `training_mode` input does nothing."""
        nodes = [node for node in self.model.graph.node if node.op_type.startswith(RANDOM)] if self.model else []
        return [node.op_type for node in nodes if node.op_type != "Dropout" or len(node.input) > 2]


def _model_of(session: Any) -> Any:
    return onnx.load(session._model_path) if session._model_path else onnx.load_from_string(session._model_bytes)


class Sessions:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._arithmetic = Arithmetic(context)
        self._audit = Audit(context) if context.options.get("audit") else None
        self._examined = 0
        session = ort.InferenceSession
        self._create, self._run = session._create_inference_session, session.run
        session._create_inference_session = lambda *arguments, **keywords: self._hooked_create(*arguments, **keywords)
        session.run = lambda *arguments, **keywords: self._hooked_run(*arguments, **keywords)
        session.get_providers = lambda self: self.opened.placement.names
        if context.poses_gpu:
            pose_as_gpu_build()

    def _hooked_create(self, session: Any, providers: Any, provider_options: Any, disabled: Any = None) -> None:
        placement, without = place(self._context, providers, provider_options), set(disabled or ())
        optimizer = self._context.options.get("without_optimizer")
        session._sess_options = session._sess_options or ort.SessionOptions()
        with self._overriding(session._sess_options):
            opened = session.opened = Opened(session, placement)
            opened.disabled = without | ({optimizer} if optimizer else set())
            self._create_somehow(session, opened.disabled)
        if opened.model is None or self._examined >= MAX_EXAMINED_SESSIONS:
            return
        self._examined += 1
        with contextlib.suppress(Exception):  # a custom operator, for one, keeps the model from loading again
            if optimizer and changes_graph(opened.model, opened.level, optimizer):
                self._context.acted("without_optimizer", optimizer)
            if self._context.traces and not self._context.options:
                names = active_optimizers(opened.model, opened.level) - without
                self._context.features.update(f"optimizer {name}" for name in names)

    def _create_somehow(self, session: Any, disabled: set[str]) -> None:
        """A widened run goes node by node, so it may open the model in one type that has kernels."""
        try:
            self._create(session, [CPU], None, disabled)
        except Exception as error:
            lacking = NO_KERNEL.search(str(error))
            self._context.failed_operator = lacking and lacking[1]
            is_mixed = MIXED_TYPES in str(error) and self._context.options.get("widen_inputs")
            if not (lacking or is_mixed) or "widen" not in self._context.options:
                raise
            session._model_path, session._model_bytes = None, in_float32(_model_of(session)).SerializeToString()
            self._create(session, [CPU], None, disabled)
            self._context.acted("widen", lacking[1] if lacking else "InferenceSession")

    @contextlib.contextmanager
    def _overriding(self, settings: Any) -> Iterator[None]:
        """The script may use its options again, so they get their own values back."""
        options, levels = self._context.options, ort.GraphOptimizationLevel
        wanted: dict[str, tuple[str, Any]] = {}
        if options.get("eager") or "widen" in options:
            wanted["graph_optimization_level"] = ("eager", levels.ORT_DISABLE_ALL)
        elif "optimization_level" in options:
            level = getattr(levels, "ORT_ENABLE_" + options["optimization_level"])
            wanted["graph_optimization_level"] = (
                "optimization_level",
                min(level, settings.graph_optimization_level, key=int),
            )
        if "threads" in options:
            wanted["intra_op_num_threads"] = wanted["inter_op_num_threads"] = ("threads", options["threads"])
        if "poison" in options:  # an arena hands out memory that malloc has not filled
            wanted["enable_cpu_mem_arena"] = wanted["enable_mem_pattern"] = ("poison", False)
        own = {name: getattr(settings, name) for name in wanted}
        for name, (option, value) in wanted.items():
            if value != own[name] and option in options:
                self._context.acted(option, "InferenceSession")
            setattr(settings, name, value)
        try:
            yield
        finally:
            for name, value in own.items():
                setattr(settings, name, value)

    def _hooked_run(self, session: Any, output_names: Any, input_feed: Values, run_options: Any = None) -> Any:
        opened, feeds = session.opened, input_feed
        if "widen" in self._context.options:
            feeds = _in_declared_types(session, input_feed)
        if "reseed" in self._context.options and opened.draws:  # a session seeds its generators when it is made
            ort.set_seed(self._context.seed)
            self._create_somehow(session, opened.disabled)
            self._context.acted("reseed", opened.draws[0])
        try:
            outputs = self._run(session, output_names, feeds, run_options)
        except Exception as error:
            failed = FAILED_NODE.search(str(error))
            self._context.failed_operator = failed and failed[1]
            raise
        if opened.model is None:
            return outputs
        names = list(output_names or [each.name for each in session.get_outputs()])
        if self._context.traces:
            self._trace(opened, feeds)
        if self._audit:
            self._audit.check(opened.model, opened.level, _as_arrays(session, feeds), dict(zip(names, outputs)))
        layer = self._layer_for(opened.placement)
        if layer is None:
            return outputs
        try:
            values = evaluate(opened.model, _as_arrays(session, input_feed), layer)
        except Exception:
            self._context.missed("a model that cannot be run node by node")
            return outputs
        return [values[name] for name in names]

    def _layer_for(self, placement: Placement) -> Callable[[Node], list[Any]] | None:
        options = self._context.options
        if "widen" in options:
            return self._arithmetic.widened
        if "either_way" in options:
            return self._arithmetic.either_way
        if "unfit_casts" in options:
            return self._arithmetic.with_room
        if "inputs" in options.get("gemm", {}) and placement.tf32:
            return self._arithmetic.narrowed
        return self._arithmetic.exactly_rounded if options.get("exact_gpu") and placement.posed else None

    def _trace(self, opened: Opened, feeds: Values) -> None:
        """A node's own types are known only by running it, so each is given those that the graph names."""
        graph: Any = opened.model and opened.model.graph
        named = [each.data_type for each in graph.initializer if each.dims]
        named += [
            each.i for node in graph.node if node.op_type == "Cast" for each in node.attribute if each.name == "to"
        ]
        types = {ELEMENT_TYPES[each] for each in named if each in ELEMENT_TYPES}
        types |= {each.dtype.name for each in feeds.values() if isinstance(each, np.ndarray)}
        for name in dict.fromkeys(node.op_type for node in graph.node):
            self._context.saw(name, types, gemm=name in GEMMS, posed=opened.placement.posed)
        if opened.draws:
            self._context.features.add("random layer")
        if opened.placement.tf32:
            self._context.features.add("use_tf32")


def _in_declared_types(session: Any, feeds: Values) -> Values:
    """The script's widened NumPy arithmetic may have made them."""
    types = {each.name: FLOAT_TYPES.get(each.type) for each in session.get_inputs()}
    return {name: x.astype(types[name]) if types.get(name) and is_float(x) else x for name, x in feeds.items()}


def _as_arrays(session: Any, feeds: Values) -> Values:
    types = {each.name: FLOAT_TYPES.get(each.type) for each in session.get_inputs()}
    plain = {name: x.numpy() if isinstance(x, ort.OrtValue) else x for name, x in feeds.items()}
    return {
        name: np.asarray(x, types[name]) if isinstance(x, list) and types.get(name) else x for name, x in plain.items()
    }
