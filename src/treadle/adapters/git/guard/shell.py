"""Just enough of the shell's grammar to see which programs a script starts."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from treadle.adapters.git.guard.conventions import COMPARERS

MAX_EXPANDED = 100_000
"""Characters that variables may add to one text. Each use of one can multiply them."""

_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)|`([^`]*)`")
_VARIABLE = re.compile(r"\$\{(\w+)(?::?-((?>(?:[^}$]|\$(?!\{))*)))?\}|\$(\w+)")
_ASSIGNMENT = re.compile(r"(\w+)=(.*)")
# A `#` with a quote after it may be inside a string, so that much is matched only to be kept.
_COMMENT = re.compile(r"^[ \t]*#.*|([ \t]#[^'\"\n]*+['\"])|[ \t]#.*", re.MULTILINE)
_KEYWORDS = frozenset(["if", "then", "elif", "else", "while", "until", "do", "!", "{", "export"])
_OPERATORS = "();<>|&\n"
# shlex would do, but takes time that grows with the square of a word's length.
_QUOTED = re.compile(r"""\\(.)|'([^']*+)'|"((?>(?:[^"\\]|\\.)*))\"""", re.DOTALL)
_TOKEN = re.compile(
    rf"""[()]|[;<>|&\n]++|(?>(?:[^ \t{_OPERATORS}'"\\]++|{_QUOTED.pattern})+)"""
    r"""|(?P<stray>['"\\])""",
    re.DOTALL,
)


class ShellCall(NamedTuple):
    words: list[str]
    observed: bool
    """Its output is captured or compared, so the verdict is not its own."""


def calls(script: str) -> Iterator[ShellCall]:
    """In order. A word keeps its `$` where the value cannot be known.

    A subshell's calls come between one of "(" and one of ")".
    """
    script = _COMMENT.sub(r"\1", script.replace("\r\n", "\n").replace("\\\n", " "))
    for match in _SUBSTITUTION.finditer(script):
        yield from (
            ShellCall(call.words, True) for call in calls(f"({match[1] or match[2] or ''}\n)")
        )
    variables: dict[str, str] = {}
    room = MAX_EXPANDED

    def value(match: re.Match[str]) -> str:
        nonlocal room
        found = variables.get(match[1] or match[3], match[2] or match[0])
        room -= len(found)
        return found if room >= 0 else match[0]

    for written, observed in _split(_tokens(_SUBSTITUTION.sub("$_", script))):
        before = list(takewhile(lambda word: word in _KEYWORDS or _ASSIGNMENT.match(word), written))
        variables |= {found[1]: found[2] for found in map(_ASSIGNMENT.match, before) if found}
        words = written[len(before) :]
        if words[:1] == ["for"] and len(words) > 3:
            variables[words[1]] = " ".join(words[3:])
        expanded = [
            part
            for word in words
            for part in (_VARIABLE.sub(value, word).split() if word.startswith("$") else [word])
        ]
        if expanded:
            yield ShellCall(expanded, observed)


def _tokens(script: str) -> list[str]:
    tokens = []
    for token in _TOKEN.finditer(script):
        if token["stray"]:  # An apostrophe in a here-document, say.
            return _tokens(re.sub(r"['\"\\]", "", script))
        tokens.append(_QUOTED.sub(_unquoted, token[0]))
    return tokens


def _unquoted(quoted: re.Match[str]) -> str:
    return quoted[1] or quoted[2] or re.sub(r'\\(["\\])', r"\1", quoted[3] or "")


def _split(tokens: list[str]) -> Iterator[ShellCall]:
    words: list[str] = []
    observed = False
    padded = ["", *tokens, ";", ""]
    for before, token, after in zip(padded, padded[1:], padded[2:], strict=False):
        if token in ("(", ")"):
            yield from (ShellCall(words, observed), ShellCall([token], False))
            words, observed = [], False
        elif _redirects(before):
            observed |= before == ">" and not token.endswith(("/dev/null", ".log"))
        elif token.strip(_OPERATORS) or not token:
            words.append(token)
        elif not _redirects(token):
            yield ShellCall(words, observed or (token == "|" and after in COMPARERS))
            words, observed = [], False


def _redirects(token: str) -> bool:
    return bool(token.strip("&")) and not token.strip("<>&")
