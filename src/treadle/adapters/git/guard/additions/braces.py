"""The parts of a test file in JavaScript, TypeScript, Go, Rust or Java.

A statement is matched by its *shape*: its tokens joined by spaces, with nothing in its brackets.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from treadle.adapters.git.guard.additions.parts import Outline, Part

_STRING = r'"(?>(?:\\.|[^"\\\n])*)"'
_TOKEN = r"//[^\n]*|/\*.*?(?:\*/|\Z)|{}|[\w$]+|=>|::|\S"
_DIRECTIVE = re.compile(r"go:|\+build|@\w+-environment|```")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_WORD = re.compile(r"[\w$]+")


class Token(NamedTuple):
    text: str
    line: int
    last_line: int
    inside: Sequence["Token"] = ()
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


def outline(source: str, language: Language) -> Outline:
    tokens = _tokens(source, language)
    return Outline(_parts(tokens, language), set(_texts(tokens)))


def _tokens(source: str, language: Language) -> list[Token]:
    levels: list[list[Token]] = [[]]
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
            levels[-1].append(Token(text, line, line + text.count("\n")))
            levels += [[]] * (text in _CLOSERS)
    (tokens,) = levels  # Any more, and a bracket is still open.
    return tokens


def _texts(tokens: Sequence[Token], without: Token | None = None) -> Iterator[str]:
    for token in tokens:
        yield token.text
        if token.text in _CLOSERS:
            yield from _texts(() if token is without else token.inside, without)
            yield _CLOSERS[token.text]


def _statements(tokens: Sequence[Token], language: Language) -> Iterator[list[Token]]:
    statement: list[Token] = []
    for token in tokens:
        if token.text.startswith(("//", "/*")) and not _DIRECTIVE.search(token.text):
            continue
        if statement and (token.text == ";" or _begins(statement[-1], token, language)):
            yield statement
            statement = []
        statement += [token] * (token.text != ";")
    yield from [statement] * bool(statement)


def _begins(last: Token, token: Token, language: Language) -> bool:
    if not language.ends_at_newline:
        return last.text == "{"
    is_whole = last.text in _CLOSERS or len(last.text) > 2 or _WORD.match(last.text)
    return bool(token.line > last.last_line and is_whole and _WORD.match(token.text))


def _parts(tokens: Sequence[Token], language: Language) -> list[Part]:
    return [part for one in _statements(tokens, language) for part in _parts_of(one, language)]


def _parts_of(tokens: list[Token], language: Language) -> Iterator[Part]:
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


def _imported(tokens: list[Token], match: re.Match[str]) -> Iterator[tuple[str, str, range | None]]:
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
