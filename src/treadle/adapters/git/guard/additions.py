"""Telling tests that were added to a file from edits to those that it had.

An addition is a whole new test, a helper or an import, under a name that the file did not use.
All else is an edit, as is any change to a file that cannot be taken apart.
"""

import ast
import os
import posixpath
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

MAX_SOURCE = 2**20  # Characters. A longer file is not taken apart.


class Part(NamedTuple):
    """A statement, one name of an import, or a suite."""

    key: str
    """Its code, whatever the layout, but for that of its own parts. An import's begins "import"."""
    lines: range
    may_be_added: bool = False
    binds: tuple[str, ...] = ()
    """Names that it would take over, if the file used them."""
    title: str = ""
    """What no other part of its suite may be called."""
    parts: Sequence["Part"] = ()


class Outline(NamedTuple):
    parts: Sequence[Part]
    names: Set[str]
    """All that its code uses."""


def only_added(path: str, old: str, new: str, around: str = "") -> bool:
    """`around` is other source that the old tests depend on, such as their `conftest.py`."""
    before, after = _outline(path, old), _outline(path, new)
    if before is None or after is None:
        return False
    taken = before.names | {*re.findall(r"\w+", around)}
    added = set(map(id, _added(before.parts, after.parts, taken)))
    return _keys(before.parts, set()) == _keys(after.parts, added)


def added_lines(path: str, old: str, new: str) -> set[int]:
    """The numbers of the lines of `new` that hold only additions, with the blank ones above."""
    before, after = _outline(path, old), _outline(path, new)
    if before is None or after is None:
        return set()
    added = list(_added(before.parts, after.parts, before.names))
    lines, texts = {number for part in added for number in part.lines}, new.split("\n")
    lines -= set(_kept_lines(after.parts, set(map(id, added))))
    for number in sorted(lines):
        while number > 1 and not texts[number - 2].strip() and number - 1 not in lines:
            lines.add(number := number - 1)
    return lines


def _outline(path: str, source: str) -> Outline | None:
    ending = posixpath.splitext(path)[1]
    try:
        if len(source) <= MAX_SOURCE and ending == ".py":
            return _python_outline(source)
        if len(source) <= MAX_SOURCE and ending in LANGUAGES:
            return _braces_outline(source, LANGUAGES[ending])
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass
    return None


def _added(old: Sequence[Part], new: Sequence[Part], taken: Set[str]) -> Iterator[Part]:
    known, titles = {part.key: part for part in old}, {part.title for part in old} - {""}
    left = Counter(part.key for part in old)
    for part in new:
        left[part.key] -= 1
        if part.key in known and left[part.key] < 0 and part.key.startswith("import "):
            yield from [part] * part.may_be_added
        elif twin := known.get(part.key):
            yield from _added(twin.parts, part.parts, taken)
        elif part.may_be_added and part.title not in titles and taken.isdisjoint(part.binds):
            yield part


def _keys(parts: Sequence[Part], without: Set[int]) -> list[object]:
    return [(part.key, _keys(part.parts, without)) for part in parts if id(part) not in without]


def _kept_lines(parts: Sequence[Part], added: Set[int]) -> Iterator[int]:
    for part in parts:
        if id(part) not in added:
            yield from (
                [part.lines[0], *_kept_lines(part.parts, added)] if part.parts else part.lines
            )


# The parts of a Python test file.


_PYTHON_HOOK = re.compile(r"(?i:set_?up|tear_?down)|pytest(_|mark)|load_tests|collect_ignore|__")
_TEST_CASE_METHOD = re.compile(
    r"assert|fail|skip|(run|runTest|debug|id|subTest|countTestCases|defaultTestResult)$"
    r"|(do|add)\w*Cleanup|_(call|add|feed|base|format|get|truncate|outcome)"
)
_DECORATOR = re.compile(
    r"(\w+\.)*(mark\.\w+|fixture|patch(\.\w+)?|skip\w*|given|example|settings|expand|parameterized"
    r"|dataclass|(async)?contextmanager|staticmethod|classmethod|property|override_settings)"
)
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def _python_outline(source: str) -> Outline:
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
    return Outline([part for node in module.body for part in _python_parts(node)], names)


def _python_parts(node: ast.stmt, within: ast.ClassDef | None = None) -> Iterator[Part]:
    first = min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))
    lines = range(first, (node.end_lineno or first) + 1)
    match node:
        case ast.Import() | ast.ImportFrom() if not within:
            module = "." * getattr(node, "level", 0) + (getattr(node, "module", None) or "")
            for alias in node.names:
                name = alias.asname or alias.name
                plain = name != "*" and module != "__future__" and not _PYTHON_HOOK.match(name)
                yield Part(f"import {module} {alias.name} {name}", lines, plain, (name,))
        case ast.ClassDef():
            head = [ast.dump(one) for one in (*node.decorator_list, *node.bases, *node.keywords)]
            parts = [part for inner in node.body for part in _python_parts(inner, node)]
            plain = _is_plain(node, within) and all(map(_only_defines, node.body))
            yield Part(f"{node.name} {head}", lines, plain, (node.name,), node.name, parts)
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            yield Part(ast.dump(node), lines, _is_plain(node, within), (node.name,), node.name)
        case _:
            yield Part(ast.dump(node), lines)


def _is_plain(node: _Definition, within: ast.ClassDef | None) -> bool:
    """Whether defining it does nothing to other tests. A method may hide an inherited one."""
    if _PYTHON_HOOK.match(node.name) or (within and _TEST_CASE_METHOD.match(node.name)):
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


# The parts of a test file in JavaScript, TypeScript, Go, Rust or Java.
#
# A statement is matched by its *shape*: its tokens joined by spaces, with nothing in its brackets.


_STRING = r'"(?>(?:\\.|[^"\\\n])*)"'
_TOKEN = r"//[^\n]*|/\*.*?(?:\*/|\Z)|{}|[\w$]+|=>|::|\S"
_DIRECTIVE = re.compile(r"go:|\+build|@\w+-environment|```")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_WORD = re.compile(r"[\w$]+")


class Lexeme(NamedTuple):
    text: str
    line: int
    last_line: int
    inside: Sequence["Lexeme"] = ()
    """What is between it and its closing bracket."""


class Language(NamedTuple):
    literals: str
    addition: str
    """The shape of a test or a helper. One with a `name` binds it."""
    suite: str
    imports: str
    forbidden: str
    """In the code of an addition."""
    ends_at_newline: bool = False


_CALL = r"(?: \. (?:each|for|concurrent|serial|skip|todo)(?: \(\)| `.*`)?)* \(\)"
_SCRIPT = Language(
    rf"{_STRING}|'(?>(?:\\.|[^'\\\n])*)'|`(?>(?:\\.|[^`\\])*)`"
    r"|(?:(?<=[(,=:!&|?\[])|(?<=[(,=:!&|?\[>] ))/(?>(?:\\.|\[[^]\n]*+\]|[^/\\\n\[])+)/",
    rf"(?:await )?(?:it|test|specify|require \(\)){_CALL}"
    rf"|(?:async )?function (?P<name>[\w$]+) \(\) [^;]*\{{\}}"
    r"|const (?P<other>[\w$]+) = (?:async )?(?:\(\)|\w+) => [^,]*",
    rf"(?:describe|suite|context){_CALL}",
    r"import (?!type =)(?P<names>.+) from (?P<module>\S+)"
    r"|(?:const|let|var) (?P<bound>\{\}|[\w$]+) = require \(\)",
    r"\bonly\b [(:.]|\b(?:jest|vi) \. (?:mock|unmock|hoisted)\b"
    r"|^(?:await )?require \( (?!.node:test. )",
    ends_at_newline=True,
)
_GO = Language(
    rf"{_STRING}|'(?>(?:\\.|[^'\\\n])*)'|`[^`]*+`",
    r"func (?P<name>\w+) .*\{\}|type (?P<other>\w+) (?:struct|interface) \{\}",
    "",
    r"import .*",
    r"^(?:func|type) (?:init|TestMain|append|cap|clear|close|copy|delete|len|make|max|min|new"
    r"|panic|recover|any|error|true|false|nil) ",
    ends_at_newline=True,
)
_RUST = Language(
    r'\bb?r(?P<hashes>\#{0,9})".*?(?:"(?P=hashes)|\Z)'
    r"""|"(?>(?:\\.|[^"\\])*)"|'(?:\\[^']*+|[^'\\])'""",
    r"(?:# \[\] )*(?:pub )?(?:async )?fn (?P<name>\w+) .*\{\}",
    r"(?:# \[\] )*(?:pub )?mod (?P<name>\w+) \{\}",
    r"use (?P<module>(?:\w+ :: )*)(?P<names>.+)",
    r"# \[ (?!(?:\w+ :: )*(?:test|rstest|case|should_panic|ignore|cfg|allow)\b)",
)
_JAVA = Language(
    rf'""".*?(?:"""|\Z)|{_STRING}|' r"'(?>(?:\\.|[^'\\\n])*)'",
    r"(?:@ (?:\w*Test|\w+Source|DisplayName|Timeout|Tag) (?:\(\) )?)*"
    r"[\w<>,.?\[\] ]+ (?P<name>\w+) \(\) (?:throws [\w,. ]+)?\{\}",
    r"(?:@ \w+ (?:\(\) )?)*(?:\w+ )*class (?P<name>\w+) .*\{\}",
    r"import (?P<module>(?:static )?(?:\w+ \. )*)(?P<names>.+)",
    r"\b(?:setUp|tearDown|runTest|runBare|suite) \(",
)
LANGUAGES = {
    **dict.fromkeys((".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx"), _SCRIPT),
    ".go": _GO,
    ".rs": _RUST,
    ".java": _JAVA,
}
MAX_SHAPE = 2_000  # Characters. A longer statement is matched against nothing.


def _braces_outline(source: str, language: Language) -> Outline:
    tokens = _tokens(source, language)
    return Outline(_parts(tokens, language), set(_texts(tokens)))


def _tokens(source: str, language: Language) -> list[Lexeme]:
    levels: list[list[Lexeme]] = [[]]
    line, seen = 1, 0
    for match in re.finditer(_TOKEN.format(language.literals), source, re.DOTALL):
        text, line = match[0], line + source.count("\n", seen, match.start())
        seen = match.start()
        if text in _CLOSERS.values():
            inside = levels.pop()
            if not levels or _CLOSERS[levels[-1][-1].text] != text:
                raise ValueError(f"line {line} closes what is not open")
            levels[-1][-1] = levels[-1][-1]._replace(last_line=line, inside=inside)
        else:
            levels[-1].append(Lexeme(text, line, line + text.count("\n")))
            levels += [[]] * (text in _CLOSERS)
    (tokens,) = levels  # Any more, and a bracket is still open.
    return tokens


def _texts(tokens: Sequence[Lexeme], without: Lexeme | None = None) -> Iterator[str]:
    for token in tokens:
        yield token.text
        if token.text in _CLOSERS:
            yield from _texts(() if token is without else token.inside, without)
            yield _CLOSERS[token.text]


def _statements(tokens: Sequence[Lexeme], language: Language) -> Iterator[list[Lexeme]]:
    statement: list[Lexeme] = []
    for token in tokens:
        if token.text.startswith(("//", "/*")) and not _DIRECTIVE.search(token.text):
            continue
        if statement and (token.text == ";" or _begins(statement[-1], token, language)):
            yield statement
            statement = []
        statement += [token] * (token.text != ";")
    yield from [statement] * bool(statement)


def _begins(last: Lexeme, token: Lexeme, language: Language) -> bool:
    if not language.ends_at_newline:
        return last.text == "{"
    is_whole = last.text in _CLOSERS or len(last.text) > 2 or _WORD.match(last.text)
    return bool(token.line > last.last_line and is_whole and _WORD.match(token.text))


def _parts(tokens: Sequence[Lexeme], language: Language) -> list[Part]:
    return [part for one in _statements(tokens, language) for part in _parts_of(one, language)]


def _parts_of(tokens: list[Lexeme], language: Language) -> Iterator[Part]:
    shape = " ".join(token.text + _CLOSERS.get(token.text, "") for token in tokens)
    shape = shape if len(shape) <= MAX_SHAPE else "?"
    lines, last = range(tokens[0].line, tokens[-1].last_line + 1), tokens[-1]
    code = " ".join(_texts(tokens))
    allowed = not re.search(language.forbidden, code)
    title = last.inside[0].text[1:-1] if last.text == "(" and last.inside else ""
    arguments = [token for token in last.inside if token.text != ","]
    body = arguments[-1] if last.text == "(" and arguments else last
    if match := re.fullmatch(language.imports, shape):
        for module, item, line in _imported(tokens, match):
            name = _WORD.findall(item)[0 if language is _GO else -1 :][:1]
            if language is _GO and item.startswith('"'):
                name = [re.sub(r"/v\d+$", "", item.strip('"')).rpartition("/")[2]]
            plain = name not in ([], ["_"]) and not item.endswith("*") and item[0] != "."
            yield Part(f"import {module} {item}", line or lines, plain, tuple(name))
    elif (match := re.fullmatch(language.suite, shape)) and body.text == "{":
        parts = _parts(body.inside, language)
        plain = allowed and all(
            one.may_be_added or one.key == "import super ::  *" for one in parts
        )
        yield Part(" ".join(_texts(tokens, body)), lines, plain, _bound(match), title, parts)
    elif match := re.fullmatch(language.addition, shape):
        yield Part(code, lines, allowed, _bound(match), title)
    else:
        yield Part(code, lines)


def _bound(match: re.Match[str]) -> tuple[str, ...]:
    return tuple(filter(None, match.groupdict().values()))


def _imported(
    tokens: list[Lexeme], match: re.Match[str]
) -> Iterator[tuple[str, str, range | None]]:
    """Each name's module, its text, and its lines if they are not the statement's."""
    found = match.groupdict()
    if not found:  # Go has one to a line.
        rows: dict[int, list[str]] = {}
        for token in tokens[1].inside or tokens[1:]:
            rows.setdefault(token.line, []).append(token.text)
        yield from (("", " ".join(row), range(line, line + 1)) for line, row in rows.items())
        return
    module = " ".join(_texts(tokens[-1:])) if found.get("bound") else found["module"]
    names = found.get("bound") or found["names"]
    listed = next((" ".join(_texts(one.inside)) for one in tokens if one.text == "{"), "")
    yield from ((module, name.strip(), None) for name in names.split(",") if "{}" not in name)
    yield from ((module, name.strip(), None) for name in listed.split(",") if name.strip())
