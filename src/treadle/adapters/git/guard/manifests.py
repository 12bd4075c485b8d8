"""Files that hold both the work and its test settings, with only the latter put back."""

import json
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from difflib import SequenceMatcher
from functools import partial, reduce
from itertools import takewhile
from operator import eq
from typing import Any

from treadle.adapters.git.guard import makefiles
from treadle.adapters.git.guard.commands import CommandReach
from treadle.adapters.git.guard.conventions import LINTERS
from treadle.text.values import from_toml

Merge = Callable[[str, str], str]
"""From the old text and the new to the new with the old test settings. Unchanged, if they are."""

Pieces = list[tuple[str, bool]]
"""A whole text in order, and whether each piece is a test setting."""

MALFORMED = (ValueError, AttributeError, RecursionError)
"""What a merge raises for a file that it cannot take apart."""

MAX_PIECES = 4_000
"""From the first difference to the last. Aligning them takes time that grows with their square."""

_PACKAGE_KEYS = ("jest", "vitest", "mocha", "ava", "tap", "c8", "nyc")
_PYTHON_TOOLS = ("pytest", "coverage", "tox", "testenv", "unittest", "nosetests", "poe", "taskipy")
_PYPROJECT_KEYS = ("project.entry-points.pytest11", "tool.hatch.envs", "tool.pdm.scripts")
_CARGO_KEYS = (
    *("test", "lib.test", "lib.doctest", "lib.harness", "package.autotests", "profile.test"),
    *("workspace.default-members", "workspace.exclude"),
)
_IN_PLUGIN = r"(?:(?!</?plugin>).)"
_POM = re.compile(
    rf"(<plugin>(?={_IN_PLUGIN}*?(?:surefire|failsafe|jacoco))(?>{_IN_PLUGIN}*)</plugin>"
    r"|<(?:skip\w*|test\w*Directory|test|groups|excludedGroups|(?:maven\.test|surefire)\.[\w.]+)>"
    r"[^<]*</[^<>]*>)",
    re.DOTALL,
)
_RUST_TEST = re.compile(r"^[ \t]*#!?\[(cfg\((all\()?test\b|(\w+::)*(rs)?test\b)", re.MULTILINE)
_GRADLE_FILE = re.compile(r"(build|settings)\.gradle(\.kts)?")
_GRADLE_MODULES = re.compile(r"(\s*+(?:sub|all)projects\s*+\{)(.*)(\}\s*+)", re.DOTALL)
_GRADLE_TEST = re.compile(r"\s*(test\b|tasks\b[^{]*[Tt]est|jacoco|check\b|gradle\.startParameter)")
# The search for an end stops at the next opening, or each unclosed one would read all the rest.
_TOKEN = re.compile(
    r"""//[^\n]*|/\*(?:(?!/\*[^/]).)*?\*/|\br(\#{0,9})"(?:(?!\br\#).)*?"\1"""
    r"""|(?<!\\)"(?>(?:\\.|[^"\\])*)"|'(?:\\.|[^'\\])'|[][(){};\n]""",
    re.DOTALL,
)


def merger(path: str, reaches: Iterable[CommandReach]) -> Merge | None:
    """How to put back what these commands depend on. None if it is no mixed file to them."""
    reaches = list(reaches)
    testing = any(reach.runs_tests for reach in reaches)
    linters = {program for reach in reaches for program in reach.programs & LINTERS.keys()}
    tools = [*sorted(linters), *_PYTHON_TOOLS * testing]
    if names := {name for reach in reaches for name in reach.targets.get(path, ())}:
        return partial(_makefile, names, any(path in reach.default_goals for reach in reaches))
    match posixpath.basename(path):
        case "package.json":
            scripts = sorted({name for reach in reaches for name in reach.package_scripts})
            keys = [*_PACKAGE_KEYS * testing, *sorted(linters)]
            keys += ["eslintConfig", "eslintIgnore"] * ("eslint" in linters)
            return partial(_json, [*([key] for key in keys), *(["scripts", s] for s in scripts)])
        case "pyproject.toml":
            return partial(_toml, [*(f"tool.{tool}" for tool in tools), *_PYPROJECT_KEYS * testing])
        case "Cargo.toml":
            lints = ("lints", "workspace.lints") * ("clippy" in linters)
            return partial(_toml, [*_CARGO_KEYS * testing, *lints])
        case "setup.cfg" | "tox.ini":
            return lambda old, new: _splice(_sections(old, tools), _sections(new, tools))
        case "pom.xml" if testing:
            return lambda old, new: _splice(_pom(old), _pom(new))
        case name if _GRADLE_FILE.fullmatch(name) and testing:
            return _gradle
        case name if name.endswith(".rs") and testing:
            return _rust
    return None


def has_inline_tests(path: str, source: str) -> bool:
    return path.endswith(".rs") and bool(_RUST_TEST.search(source))


def inline_tests(source: str) -> list[str]:
    """The top-level items of a Rust file that test."""
    return _test_settings(_rust_items(source))


def with_inline_tests(old: str, new: str) -> str:
    """The old code and the new tests, which may share the new code's imports from `std`."""
    known = {*re.findall(r"\w+", old)}
    imports = (
        f"#[allow(unused_imports)]\n{line}\n"
        for line in re.findall(r"^use (?:std|core|alloc)::[^;]*;", new, re.MULTILINE)
        if known.isdisjoint(re.findall(r"(\w+)\s*[,;}]", line))
    )
    return _rust(new, old) + "".join(imports)


def _json(keys: list[list[str]], old: str, new: str) -> str:
    document = json.loads(new or "{}")
    if not _graft(json.loads(old or "{}"), document, keys):
        return new
    indent = re.search(r"\n([ \t]+)", new)
    return json.dumps(document, indent=indent and indent[1], ensure_ascii=False) + "\n"


def _toml(dotted: list[str], old: str, new: str) -> str:
    keys, expected = [key.split(".") for key in dotted], from_toml(new)
    if not _graft(from_toml(old), expected, keys):
        return new
    import tomlkit  # It keeps the layout, so that a person's diff shows only what matters.

    document = tomlkit.parse(new)
    _graft(tomlkit.parse(old), document, keys)
    return tomlkit.dumps(document)


def _graft(old: Any, new: Any, keys: list[list[str]]) -> bool:
    """Give `new` the values that `old` has at these keys. False if it had them."""

    def find(document: Any, key: list[str]) -> Any:
        return reduce(
            lambda at, name: at.get(name) if isinstance(at, dict) else None, key, document
        )

    differing = [key for key in keys if find(old, key) != find(new, key)]
    for key in differing:
        table = reduce(lambda at, name: at.setdefault(name, {}), key[:-1], new)
        if not isinstance(table, MutableMapping):
            raise ValueError(f"{key} is not in a table")
        if (value := find(old, key)) is None:
            table.pop(key[-1], None)
        else:
            table[key[-1]] = value
    return bool(differing)


def _makefile(names: set[str], by_default: bool, old: str, new: str) -> str:
    names = names | set(makefiles.Makefile(new).default_goal() * by_default)
    before, after = makefiles.pieces(old, names), makefiles.pieces(new, names)
    return new if _test_settings(before) == _test_settings(after) else _splice(before, after)


def _sections(text: str, tools: list[str]) -> Pieces:
    def affects_tests(section: str) -> bool:
        title = re.match(r"\[(?:tool:)?(\w+)", section)
        return title is not None and title[1] in tools

    return [(section, affects_tests(section)) for section in re.split(r"(?m)^(?=\[)", text)]


def _pom(text: str) -> Pieces:
    return [
        (piece, bool(place % 2))
        for place, part in enumerate(_POM.split(text))
        for piece in ([part] if place % 2 else re.split(r"(?=<)|(?<=>)", part))
    ]


def _splice(old: Pieces, new: Pieces) -> str:
    """For a file whose order matters: each old test setting goes back among its old neighbours."""
    if _test_settings(old) == _test_settings(new):
        return "".join(text for text, _ in new)
    head, tail = _alike(old, new), _alike(old[::-1], new[::-1])
    tail = min(tail, len(old) - head, len(new) - head)
    merged, ending = [text for text, _ in new[:head]], [text for text, _ in new[len(new) - tail :]]
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if old and new and max(len(old), len(new)) > MAX_PIECES:
        raise ValueError(f"its changes span over {MAX_PIECES:,} pieces")
    for _, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
        displaced = (text for text, for_tests in old[start:end] if for_tests)
        merged += [
            next(displaced, "") if for_tests else text for text, for_tests in new[first:last]
        ]
        merged += displaced
    return "".join(merged + ending)


def _alike(old: Pieces, new: Pieces) -> int:
    """How many pieces both begin with."""
    return sum(takewhile(bool, map(eq, old, new)))


def _gradle(old: str, new: str) -> str:
    before, after = (_statements(source.removesuffix("\n") + "\n") for source in (old, new))
    return new if _test_settings(before) == _test_settings(after) else _splice(before, after)


def _statements(script: str) -> Pieces:
    """Those at the top, and those in a block that configures every module."""
    found: list[str] = []
    for item in _items(script, "\n"):
        block = _GRADLE_MODULES.fullmatch(item)
        found += [block[1], *_items(block[2], "\n"), block[3]] if block else [item]
    return [(item, bool(_GRADLE_TEST.match(item))) for item in found]


def _rust(old: str, new: str) -> str:
    """The new top-level items, and then the old ones that test."""
    before, after = _rust_items(old), _rust_items(new)
    if _test_settings(before) == _test_settings(after):
        return new
    work = "".join(item for item, for_tests in after if not for_tests).rstrip()
    return work + "".join(f"\n{item}" for item, for_tests in before if for_tests).rstrip() + "\n"


def _rust_items(source: str) -> Pieces:
    return [(item, bool(_RUST_TEST.search(item))) for item in _items(source, ";}")]


def _items(source: str, ends: str) -> Iterator[str]:
    start = depth = 0
    for token in _TOKEN.finditer(source):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth == 0 and token[0] in ends and source[token.end() : token.end() + 1] != ";":
            yield source[start : token.end()]
            start = token.end()
    yield source[start:]


def _test_settings(pieces: Pieces) -> list[str]:
    return [text.strip().replace("\r\n", "\n") for text, for_tests in pieces if for_tests]
