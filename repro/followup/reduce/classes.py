"""Takes a model's class apart, so that the operator inside it can be reached by the other edits."""

import ast
import copy
import functools
from collections.abc import Iterator

from repro.followup.reduce.statements import Edit, inline_call
from repro.followup.script import Draft, alias_for, called, expression, replace, statements, substitute

FORWARDS = ("forward", "hybrid_forward", "__call__")


def models(draft: Draft) -> Iterator[Edit]:
    """A class that is built once, and only called: its layers become variables, and its forward pass a function."""
    for model in draft.tree.body:
        if not isinstance(model, ast.ClassDef) or draft.holds_check(model):
            continue
        methods = {each.name: each for each in model.body if isinstance(each, ast.FunctionDef)}
        start = methods.pop("__init__", None)
        built = [each for each in statements(draft.tree) if isinstance(each, ast.Assign)]
        built = [each for each in built if called(each.value) == model.name and isinstance(each.targets[0], ast.Name)]
        forward = next((methods[name] for name in FORWARDS if name in methods), None)
        if forward and len(built) == len(methods) == 1:
            yield ("model", ast.dump(model)), functools.partial(_open, draft, model, start, forward, built[0])


def _open(
    draft: Draft, model: ast.ClassDef, start: ast.FunctionDef | None, forward: ast.FunctionDef, built: ast.Assign
) -> None:
    tree, instance = draft.tree, ast.unparse(built.targets[0])
    layers = _free_attributes(tree, model, instance)
    _spread_calls(tree, instance, layers)
    if forward.name == "hybrid_forward":  # its second argument is the module of operators
        module = "".join(each.arg for each in forward.args.args[1:2])
        del forward.args.args[1:2]
        for node in [each for each in ast.walk(forward) if isinstance(each, ast.Name) and each.id == module]:
            substitute(forward, node, expression(f"{alias_for(tree, 'mxnet')}.nd"))
    forward.name = instance
    del forward.args.args[:1]
    replace(tree, model, forward)
    if start is None:
        replace(tree, built)
        return
    del start.args.args[:1]
    for each in statements(start):
        if called(each).startswith("super("):
            replace(start, each)
        elif isinstance(each, ast.With) and called(each.items[0].context_expr) == "self.name_scope":
            replace(start, each, *each.body)
    assert isinstance(built.value, ast.Call)
    inline_call(draft, start, built, built.value)


def _free_attributes(tree: ast.Module, model: ast.ClassDef, instance: str) -> list[str]:
    """`self.conv` and `net.conv` become `conv`. Returns the variables that hold layers."""
    taken = {each.id for each in ast.walk(tree) if isinstance(each, ast.Name)}
    names: dict[str, str] = {}
    layers = []
    for each in statements(model):
        if isinstance(each, ast.Assign) and isinstance(target := each.targets[0], ast.Attribute):
            names[target.attr] = f"{instance}_{target.attr}" if target.attr in taken else target.attr
            layers += [names[target.attr]] if isinstance(each.value, ast.Call) else []
    for scope, owner in ((model, "self"), (tree, instance)):
        for node in list(ast.walk(scope)):
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) == owner and node.attr in names:
                substitute(scope, node, ast.Name(names[node.attr], node.ctx))
    return layers


def _spread_calls(tree: ast.Module, instance: str, layers: list[str]) -> None:
    """`net.initialize()` becomes the same call on each layer."""
    for statement in statements(tree):
        if called(statement).startswith(f"{instance}."):
            copies = [copy.deepcopy(statement) for _ in layers]
            for layer, each in zip(layers, copies, strict=True):
                for node in ast.walk(each):
                    if isinstance(node, ast.Name) and node.id == instance:
                        node.id = layer
            replace(tree, statement, *copies)
