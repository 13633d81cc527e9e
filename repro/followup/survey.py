"""Reads the values of chosen expressions out of a run, at full precision."""

import ast
import contextlib
import copy
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from repro.experiment.cell import Cell
from repro.followup.bench import Bench
from repro.followup.script import expression, parse, substitute, unparse
from repro.values import Value

MARK = "repro-seen "
# Runs in the sandbox, in the reporter's Python.
WATCHER = f"""
def _repro_seen(index, value, passes={{}}):
    import json, numpy
    passes[index] = passes.get(index, -1) + 1
    try:
        if passes[index] < 32 and sum(min(32, each + 1) for each in passes.values()) < 200:
            kind, array = "plain", value
            if hasattr(value, "asnumpy"):
                kind, array = "mxnet", value.asnumpy()
            elif hasattr(value, "detach"):
                kind, array = "torch", value.detach().cpu().double().numpy()
            elif hasattr(value, "numpy"):
                kind, array = "tvm", value.numpy()
            elif hasattr(value, "block_until_ready"):
                kind = "jax"
            array = numpy.asarray(array)
            if array.size and array.dtype.kind in "biufV":
                dtype = str(value.dtype if kind == "torch" else array.dtype).split(".")[-1]
                flat = array.astype("float64").ravel()
                step = 1 if flat.size <= 256 else (flat.size // 256 + 1) | 1
                seen = dict(index=index, kind=kind, dtype=dtype, shape=array.shape, step=step)
                print("{MARK}" + json.dumps(dict(seen, values=flat[::step].tolist())))
    except Exception:
        pass
    return value
"""
TO_NUMPY = {"mxnet": "({}).asnumpy()", "torch": "({}).detach().cpu().numpy()", "tvm": "({}).numpy()"}


class Seen(Value):
    """One pass over one expression. It comes from the sandbox, and parts of it go into generated code."""

    index: int
    kind: Literal["plain", "mxnet", "torch", "jax", "tvm"]
    dtype: Annotated[str, Field(pattern=r"^[a-z]{3,6}\d{0,3}$")]
    shape: Annotated[tuple[int, ...], Field(max_length=16)]
    step: int  # `values` holds every so many elements
    values: Annotated[tuple[float, ...], Field(min_length=1, max_length=256)]

    @property
    def is_whole(self) -> bool:
        return "int" in self.dtype

    def as_numpy(self, node: ast.expr) -> str:
        template = TO_NUMPY.get(self.kind, "({})")
        if self.kind == "torch" and self.dtype == "bfloat16":  # which NumPy lacks
            template = template.format("({}).double()")
        return ast.unparse(expression(template.format(ast.unparse(node))))


def survey(bench: Bench, tree: ast.Module, watched: Sequence[ast.expr], cell: Cell) -> list[list[Seen]]:
    """For each expression, its first passes."""
    tree, watched = copy.deepcopy((tree, list(watched)))
    for index, node in enumerate(watched):
        call = ast.Call(ast.Name("_repro_seen", ast.Load()), [ast.Constant(index)], [])
        substitute(tree, node, call)
        call.args.append(node)
    at = sum(isinstance(each, ast.ImportFrom) and each.module == "__future__" for each in tree.body)
    tree.body[at:at] = parse(WATCHER).body
    passes: list[list[Seen]] = [[] for _ in watched]
    for output in bench.run(bench.variant(unparse(tree)), [cell])[0].outputs:
        if MARK in output.text:
            with contextlib.suppress(ValidationError, IndexError):
                seen = Seen.model_validate_json(output.text.partition(MARK)[2])
                passes[seen.index].append(seen)
    return passes
