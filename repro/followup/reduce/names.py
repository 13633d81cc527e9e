"""What a statement binds and reads, as far as its text tells. Every edit that rests on this is then run."""

import ast
import builtins
import re

from repro.followup.script import DEFINITIONS, IMPORTS, Draft, blocks, called, is_seeding, replace, statements

ALWAYS_BOUND = {*dir(builtins), "__file__", "__class__"}
PREPARES_IMPORTS = re.compile(r"\b(environ|putenv|sys\.path|sys\.modules)\b")
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def alias_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def loads(node: ast.AST) -> set[str]:
    names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Store)}
    changed = (each.target for each in ast.walk(node) if isinstance(each, ast.AugAssign))
    return names | {each.id for each in changed if isinstance(each, ast.Name)}


def binds(node: ast.AST) -> set[str]:
    """In the node's own scope."""
    if isinstance(node, DEFINITIONS):
        return {node.name}
    if isinstance(node, ast.alias):
        return {alias_name(node)}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    if isinstance(node, (ast.Lambda, *COMPREHENSIONS)):
        return set()
    own = {node.name} if isinstance(node, ast.ExceptHandler) and node.name else set()
    return own.union(*map(binds, ast.iter_child_nodes(node)))


def needs(node: ast.AST) -> set[str]:
    """The names that it reads before it has bound them."""
    if isinstance(node, ast.Name | ast.AugAssign):
        return loads(node)
    inner: set[str] = set()
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        inner = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
    elif isinstance(node, COMPREHENSIONS):
        inner = set().union(*(binds(each.target) for each in node.generators))
    elif isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr):
        return set().union(*map(needs, children))
    found: set[str] = set()
    for child in children:
        found |= needs(child) - inner
        inner = inner | binds(child)
    return found


def imported(tree: ast.Module) -> set[str]:
    return {alias_name(alias) for each in statements(tree) if isinstance(each, IMPORTS) for alias in each.names}


def drop_orphans(draft: Draft, unbound_before: set[str]) -> None:
    """Removes what reads a name that nothing binds any more, and what then reads that."""
    while lost := unbound(draft.tree) - unbound_before:
        if not (orphans := [each for each in statements(draft.tree) if _reads_itself(each) & lost]):
            return
        for each in orphans:
            replace(draft.tree, each)


def unbound(tree: ast.Module) -> set[str]:
    changed = {id(each.target) for each in ast.walk(tree) if isinstance(each, ast.AugAssign)}
    bound = set(ALWAYS_BOUND)
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, (ast.Name, ast.alias, ast.ExceptHandler, *DEFINITIONS)) and id(node) not in changed:
            bound |= binds(node)
    return loads(tree) - bound


def _reads_itself(statement: ast.stmt) -> set[str]:
    """Without the statements inside it."""
    if isinstance(statement, ast.AugAssign):
        return loads(statement)
    parts = [each for each in ast.iter_child_nodes(statement) if not isinstance(each, ast.stmt | ast.ExceptHandler)]
    return set().union(*map(loads, parts))


def sweep(draft: Draft) -> None:
    """Removes what cannot matter: unused imports, definitions and constants, and blocks that do nothing."""
    _unite_aliases(draft.tree)
    _gather_imports(draft)
    while True:
        used = loads(draft.tree)
        for each in statements(draft.tree):
            if isinstance(each, IMPORTS) and getattr(each, "module", "") != "__future__":
                each.names = [alias for alias in each.names if alias_name(alias) in used or alias.name == "*"]
        idle = [
            each for block in blocks(draft.tree) for each in block if _is_idle(each, block is draft.tree.body, used)
        ]
        if not (idle := [each for each in idle if not draft.holds_check(each)]):
            return
        for each in idle:
            replace(draft.tree, each)


def _unite_aliases(tree: ast.Module) -> None:
    """A module that is imported both plainly and under a short name goes by the short one."""
    aliases = [alias for each in tree.body if isinstance(each, ast.Import) for alias in each.names]
    short = {alias.name: alias.asname for alias in aliases if alias.asname}
    short = {alias.name: short[alias.name] for alias in aliases if not alias.asname and alias.name in short}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id in short:
            node.id = short[node.id]


def _gather_imports(draft: Draft) -> None:
    """Each once, and ahead of the code, but never ahead of a statement that prepares for it."""
    body: list[ast.stmt] = []
    barrier = 0
    for statement in draft.tree.body:
        if not isinstance(statement, IMPORTS) or statement is draft.check:
            body.append(statement)
            barrier = (
                len(body) if PREPARES_IMPORTS.search(ast.unparse(ast.fix_missing_locations(statement))) else barrier
            )
        elif any(binds(each) & binds(statement) for each in body if not _share_a_line(each, statement)):
            body.append(statement)  # it takes a name over, from here on
        elif earlier := next((each for each in body if _share_a_line(each, statement)), None):
            assert isinstance(earlier, IMPORTS)
            earlier.names += [each for each in statement.names if alias_name(each) not in binds(earlier)]
        else:
            body.insert(barrier, statement)
            barrier += 1
    draft.tree.body[:] = body


def _share_a_line(first: ast.stmt, second: ast.stmt) -> bool:
    if isinstance(first, ast.ImportFrom) and isinstance(second, ast.ImportFrom):
        return first.module == second.module and "*" not in binds(first) | binds(second)
    return ast.dump(first) == ast.dump(second)


def _is_idle(statement: ast.stmt, at_top: bool, used: set[str]) -> bool:
    if isinstance(statement, IMPORTS):
        return not statement.names
    if isinstance(statement, DEFINITIONS):
        return at_top and statement.name not in used and not statement.decorator_list
    if isinstance(statement, ast.For | ast.If | ast.With):
        inside = [*statement.body, *getattr(statement, "orelse", ())]
        return all(isinstance(each, ast.Pass) for each in inside)
    if isinstance(statement, ast.Assign) and at_top:
        simple = all(isinstance(each, ast.Name | ast.Tuple) for each in statement.targets)
        return simple and not binds(statement) & used and not any(map(called, ast.walk(statement.value)))
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def is_kept(draft: Draft, statement: ast.stmt) -> bool:
    """Imports go when they are unused. A script that loses its seeds still fails here, but not for its reader."""
    return isinstance(statement, IMPORTS) or is_seeding(statement) or draft.holds_check(statement)
