"""Runs operators in a wider float type than the script asked for."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any, Callable

import mxnet as mx
import numpy as np

from ...context import Context
from ...formats import FORMATS, largest_magnitude
from .kinds import BATCH_NORMS, CASTS, COPIES, OPTIMISERS, RANDOM
from .operators import ARRAY_CLASSES, NDArray, Op, cast, is_float, to_numpy, type_name, unhooked

RUNNING_STATISTICS = (3, 4)
LARGEST_EXACT_INTEGER = 2.0**53


def _largest(array: Any) -> float:
    return largest_magnitude(to_numpy(array).astype(np.float64))


def in_type(op: Op, dtype: str) -> Op:
    inputs = [cast(array, dtype) if is_float(array) else array for array in op.inputs]
    types = {key: dtype for key in ("dtype", "out_dtype") if op.attribute(key) in FORMATS}
    return op.changed(inputs, **types)


class Widener:
    """Values are made in the script's own types and widened as they are used, so random draws stay the same."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._statistics: list[tuple[Any, Any]] = []

    def run(self, op: Op, dtype: str) -> list[Any] | None:
        """The outputs in `dtype`; None if MXNet has no such kernel."""
        wide = in_type(op, dtype)
        try:
            outputs = wide.run()
            outputs[0].wait_to_read()
        except mx.MXNetError:
            return None
        if BATCH_NORMS.search(op.name) and mx.autograd.is_training():
            self._statistics += [(wide.inputs[index], op.inputs[index]) for index in RUNNING_STATISTICS]
            self.store_statistics(keep=mx.autograd.is_recording())
        return outputs

    def store_statistics(self, keep: bool = False) -> None:
        """BatchNorm updates its running statistics in place: in the backward pass, on some paths."""
        with mx.autograd.pause():
            for wide, own in self._statistics[-len(RUNNING_STATISTICS) :] if keep else self._statistics:
                if wide is not own:
                    Op("_copyto", [cast(wide, type_name(own))], {}, own).run()
        if not keep:
            self._statistics.clear()

    def layer(self, op: Op, proceed: Callable[[Op], list[Any]]) -> list[Any]:
        dtype, keeps_inputs = self._context.options["widen"], not self._context.options.get("widen_inputs")
        if RANDOM.search(op.name):
            return proceed(op) if keeps_inputs else self._draw_narrow(op)
        narrow = self._context.kept_narrow(op.name) if op.inputs and op.name not in CASTS else None
        if narrow:
            return self._as_written(op, narrow, proceed)
        if isinstance(op.out, NDArray) and OPTIMISERS.search(op.name) and op.dense:
            return self._updated(op, dtype) or proceed(self._fit_to_destination(op))
        if op.out is not None:
            return proceed(self._fit_to_destination(op))
        if not op.inputs or op.name in CASTS:
            if keeps_inputs or op.attribute("dtype", "float32") not in FORMATS or op.name == "amp_multicast":
                return proceed(op)
            self._context.acted("widen", op.name)
            return op.changed(op.inputs, dtype=dtype).run()
        return self._computed(op, dtype, proceed)

    def _as_written(self, op: Op, narrow: str, proceed: Callable[[Op], list[Any]]) -> list[Any]:
        if op.out is None:
            return self.run(op, narrow) or self._computed(op, self._context.options["widen"], proceed)
        outputs = proceed(self._fit_to_destination(op))
        with mx.autograd.pause():
            for array in filter(is_float, outputs):
                if type_name(array) != narrow:
                    Op("_copyto", [cast(cast(array, narrow), type_name(array))], {}, array).run()
        return outputs

    def _updated(self, op: Op, dtype: str) -> list[Any] | None:
        """One step in `dtype`. The weight and the optimiser's state are stored in their own types, as before."""
        wide = in_type(op, dtype)
        if all(new is own for new, own in zip(wide.inputs, op.inputs)) or not self._context.selects(op.name):
            return None
        outputs = self.run(wide, dtype)
        if outputs is None:
            return None
        for new, own in [(outputs[0], op.out), *zip(wide.inputs[2:], op.inputs[2:])]:
            if new is not own:
                Op("_copyto", [cast(new, type_name(own))], {}, own).run()
        self._context.acted("widen", op.name)
        return [op.out]

    def _from_integers(self, op: Op, dtype: str, outputs: list[Any]) -> list[Any]:
        """As in a true division."""
        narrow = type_name(outputs[0]) in FORMATS and type_name(outputs[0]) != dtype and self._context.selects(op.name)
        wide = self.run(op.changed([cast(array, dtype) for array in op.inputs]), dtype) if narrow else None
        if wide:
            self._context.acted("widen", op.name)
        return wide or outputs

    def _computed(self, op: Op, dtype: str, proceed: Callable[[Op], list[Any]]) -> list[Any]:
        types = {type_name(array) for array in op.inputs if is_float(array)}
        if not types:
            return self._from_integers(op, dtype, proceed(op))
        if types == {dtype}:
            return self.run(op, dtype) or self.run(op, "float32") or proceed(op)
        if not self._context.selects(op.name):
            return proceed(op)
        outputs = self.run(op, dtype)
        if outputs is None:
            self._context.missed(op.name)
            outputs = self.run(op, "float32")
            if outputs is None or types <= {"float32", dtype}:
                return outputs or proceed(op)
        self._context.acted("widen", op.name)
        if "operator" in self._context.options:  # the rest of the script keeps its types
            narrow = next(type_name(array) for array in op.inputs if is_float(array))
            return [cast(array, narrow) if is_float(array) else array for array in outputs]
        return outputs

    def integer_layer(self, op: Op, proceed: Callable[[Op], list[Any]]) -> list[Any]:
        dtype = self._context.options["integers"]
        narrow = ["int" in type_name(array) and type_name(array) != dtype for array in op.inputs]
        if dtype in FORMATS and (
            any(narrow) or dtype in map(type_name, op.inputs)
        ):  # a float beside them must not be left as the odd one
            narrow = [type_name(array) != dtype for array in op.inputs]
        follows = "operator" in self._context.options and dtype in map(type_name, op.inputs)  # MXNet does not promote
        if op.out is None and any(narrow) and op.name not in CASTS and (follows or self._context.selects(op.name)):
            op.inputs = [cast(array, dtype) if widen else array for array, widen in zip(op.inputs, narrow)]
            self._context.acted("integers", op.name)
        outputs = proceed(op)
        if dtype in FORMATS and op.dense and max(map(_largest, op.inputs + outputs)) > LARGEST_EXACT_INTEGER:
            self._context.missed(op.name)
        return outputs

    @staticmethod
    def _fit_to_destination(op: Op) -> Op:
        if isinstance(op.out, NDArray) and is_float(op.out) and op.name not in COPIES | CASTS:
            dtype = type_name(op.out)
            mixed = [is_float(array) and "float64" in (dtype, type_name(array)) for array in op.inputs]
            op.inputs = [cast(array, dtype) if fit else array for array, fit in zip(op.inputs, mixed)]
        return op

    @staticmethod
    def _draw_narrow(op: Op) -> list[Any]:
        if op.inputs or not isinstance(op.out, NDArray) or type_name(op.out) != "float64":
            return op.run()
        drawn = op.changed([], dtype="float32", shape=op.out.shape, ctx=str(op.out.context)).run()[0]
        return Op("_copyto", [cast(drawn, "float64")], {}, op.out).run()


def widen_created_arrays(context: Context) -> None:
    """Keep the script's literals and numpy data at full precision when they become arrays."""
    dtype = context.options["widen"]

    def widened(create: Callable[..., Any]) -> Callable[..., Any]:
        def create_wide(source: Any, *arguments: Any, **keywords: Any) -> Any:
            array = create(source, *arguments, **keywords)
            if type_name(array) not in ("float16", "float32"):
                return array
            context.acted("widen", "array")
            return create(source, ctx=array.context, dtype=np.dtype(dtype).type)

        return create_wide

    def never_narrowing(convert: Callable[..., Any], wide: str = dtype) -> Callable[..., Any]:
        def astype(array: Any, dtype: Any, *rest: Any, **named: Any) -> Any:
            return convert(array, wide if np.dtype(dtype).name in ("float16", "float32") else dtype, *rest, **named)

        return astype

    def bind_wide(symbol: Any, ctx: Any, grad_req: Any = "write", type_dict: Any = None, **rest: Any) -> Any:
        asked = {name: np.dtype((type_dict or {}).get(name, "float32")) for name in symbol.list_arguments()}
        types = {name: np.dtype(dtype if own.kind == "f" else own).type for name, own in asked.items()}
        with contextlib.suppress(RuntimeError):  # the graph may fix a type itself
            executor = bind(symbol, ctx, grad_req, types, **rest)
            context.acted("widen", "simple_bind")
            return executor
        return bind(symbol, ctx, grad_req, type_dict, **rest)

    bind, mx.sym.Symbol.simple_bind = mx.sym.Symbol.simple_bind, bind_wide
    for array_class in ARRAY_CLASSES:
        array_class.astype = never_narrowing(array_class.astype)
    utils: Any = importlib.import_module("mxnet.ndarray.utils")
    utils._array = widened(utils._array)
    if hasattr(mx, "np"):
        mx.np.array = widened(mx.np.array)


def fit_loaded_types() -> None:
    """A widened block saves float64 parameters, which a new one would refuse."""
    load = mx.gluon.Parameter._load_init

    def load_fitted(parameter: Any, array: Any, *rest: Any, **named: Any) -> None:
        wanted = np.dtype(parameter.dtype).name
        if is_float(array) and wanted in FORMATS and "float64" in (wanted, type_name(array)):
            array = cast(array, wanted)
        load(parameter, array, *rest, **named)

    mx.gluon.Parameter._load_init = load_fitted


def fit_gradient_types() -> None:
    """A head gradient must have the type of the widened output, and a gradient's buffer that of its own array."""
    for array_class in ARRAY_CLASSES:
        array_class.attach_grad = unhooked()(array_class.attach_grad)

    def fitted(head: Any, gradient: Any) -> Any:
        if isinstance(head, (list, tuple)) and isinstance(gradient, (list, tuple)):
            return [fitted(*pair) for pair in zip(head, gradient)]
        both_arrays = isinstance(head, NDArray) and isinstance(gradient, NDArray)
        return cast(gradient, type_name(head)) if both_arrays else gradient

    method, function = NDArray.backward, mx.autograd.backward
    NDArray.backward = lambda self, out_grad=None, *rest, **named: method(self, fitted(self, out_grad), *rest, **named)
    mx.autograd.backward = lambda heads, head_grads=None, *rest, **named: function(
        heads, fitted(heads, head_grads), *rest, **named
    )
