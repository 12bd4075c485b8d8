"""The parts of a Python test file."""

import ast
import os
import re
import warnings
from collections.abc import Iterator

from treadle.adapters.git.guard.additions.parts import Outline, Part

_HOOK = re.compile(r"(?i:set_?up|tear_?down)|pytest(_|mark)|load_tests|collect_ignore|__")
_TEST_CASE_METHOD = re.compile(
    r"assert|fail|skip|(run|runTest|debug|id|subTest|countTestCases|defaultTestResult)$"
    r"|(do|add)\w*Cleanup|_(call|add|feed|base|format|get|truncate|outcome)"
)
_DECORATOR = re.compile(
    r"(\w+\.)*(mark\.\w+|fixture|patch(\.\w+)?|skip\w*|given|example|settings|expand|parameterized"
    r"|dataclass|(async)?contextmanager|staticmethod|classmethod|property|override_settings)"
)
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def outline(source: str) -> Outline:
    with warnings.catch_warnings(action="ignore"):
        module = ast.parse(os.fsencode(source))
    names = set()
    for node in ast.walk(module):
        match node:
            case ast.Name(id=name) | ast.arg(arg=name) | ast.Attribute(attr=name):
                names.add(name)
            case ast.Constant(value=str(name)) if name.isidentifier():  # As in `usefixtures`.
                names.add(name)
            case ast.alias():
                names.add(node.asname or node.name)
    names |= {node.name for node in module.body if isinstance(node, _Definition)}
    return Outline([part for node in module.body for part in _parts(node)], names)


def _parts(node: ast.stmt, within: ast.ClassDef | None = None) -> Iterator[Part]:
    first = min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))
    lines = range(first, (node.end_lineno or first) + 1)
    match node:
        case ast.Import() | ast.ImportFrom() if not within:
            module = "." * getattr(node, "level", 0) + (getattr(node, "module", None) or "")
            for alias in node.names:
                name = alias.asname or alias.name
                plain = name != "*" and module != "__future__" and not _HOOK.match(name)
                yield Part(f"import {module} {alias.name} {name}", lines, plain, (name,))
        case ast.ClassDef():
            head = [ast.dump(one) for one in (*node.decorator_list, *node.bases, *node.keywords)]
            parts = [part for inner in node.body for part in _parts(inner, node)]
            plain = _is_plain(node, within) and all(map(_only_defines, node.body))
            yield Part(f"{node.name} {head}", lines, plain, (node.name,), node.name, parts)
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            yield Part(ast.dump(node), lines, _is_plain(node, within), (node.name,), node.name)
        case _:
            yield Part(ast.dump(node), lines)


def _is_plain(node: _Definition, within: ast.ClassDef | None) -> bool:
    """Whether defining it does nothing to other tests. A method may hide an inherited one."""
    if _HOOK.match(node.name) or (within and _TEST_CASE_METHOD.match(node.name)):
        return False
    if within and not all(ast.unparse(base).endswith("TestCase") for base in within.bases):
        return False
    return all(map(_is_plain_decorator, node.decorator_list))


def _is_plain_decorator(node: ast.expr) -> bool:
    if not isinstance(node, ast.Call):
        return bool(_DECORATOR.fullmatch(ast.unparse(node)))
    options = {keyword.arg for keyword in node.keywords}
    return options.isdisjoint({"autouse", "name", None}) and _is_plain_decorator(node.func)


def _only_defines(node: ast.stmt) -> bool:
    """In a new class, whose body runs when the file is imported."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return all(map(_is_plain_decorator, node.decorator_list))
        case ast.Assign(targets=[ast.Name()]) | ast.AnnAssign(target=ast.Name()):
            return not any(isinstance(inner, ast.Call) for inner in ast.walk(node))
    return isinstance(node, ast.Pass) or isinstance(getattr(node, "value", None), ast.Constant)
