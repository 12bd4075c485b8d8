"""Just enough of the shell's grammar to see which programs a script starts."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from treadle.workspace.guard.conventions import COMPARERS

_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)|`([^`]*)`")
_VARIABLE = re.compile(r"\$\{(\w+)(?::?-((?:[^}$]|\$(?!\{))*+))?\}|\$(\w+)")
_ASSIGNMENT = re.compile(r"(\w+)=(.*)")
# A `#` with a quote after it may be inside a string, so that much is matched only to be kept.
_COMMENT = re.compile(r"^[ \t]*#.*|([ \t]#[^'\"\n]*+['\"])|[ \t]#.*", re.MULTILINE)
_KEYWORDS = frozenset(["if", "then", "elif", "else", "while", "until", "do", "!", "{", "export"])
_OPERATORS = "();<>|&\n"


class Call(NamedTuple):
    words: list[str]
    observed: bool
    """Its output is captured or compared, so the verdict is not its own."""


def calls(script: str) -> Iterator[Call]:
    """In order. A word keeps its `$` where the value cannot be known."""
    script = _COMMENT.sub(r"\1", script.replace("\r\n", "\n").replace("\\\n", " "))
    for match in _SUBSTITUTION.finditer(script):
        yield from (Call(call.words, True) for call in calls(match[1] or match[2] or ""))
    variables: dict[str, str] = {}

    def value(match: re.Match[str]) -> str:
        return variables.get(match[1] or match[3], match[2] or match[0])

    for words, observed in _split(_tokens(_SUBSTITUTION.sub("$_", script))):
        while words and (words[0] in _KEYWORDS or _ASSIGNMENT.match(words[0])):
            if assigned := _ASSIGNMENT.match(words.pop(0)):
                variables[assigned[1]] = assigned[2]
        if words[:1] == ["for"] and len(words) > 3:
            variables[words[1]] = " ".join(words[3:])
        expanded = [
            part
            for word in words
            for part in (_VARIABLE.sub(value, word).split() if word.startswith("$") else [word])
        ]
        if expanded:
            yield Call(expanded, observed)


def _tokens(script: str) -> list[str]:
    lexer = shlex.shlex(script, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    try:
        return list(lexer)
    except ValueError:  # An apostrophe in a here-document, say.
        return _tokens(re.sub(r"['\"\\]", "", script))


def _split(tokens: list[str]) -> Iterator[Call]:
    words: list[str] = []
    observed = False
    padded = ["", *tokens, ";", ""]
    for before, token, after in zip(padded, padded[1:], padded[2:], strict=False):
        if _redirects(before):
            observed |= before == ">" and not token.endswith(("/dev/null", ".log"))
        elif token.strip(_OPERATORS) or not token:
            words.append(token)
        elif not _redirects(token):
            yield Call(words, observed or (token == "|" and after in COMPARERS))
            words, observed = [], False


def _redirects(token: str) -> bool:
    return bool(token.strip("&")) and not token.strip("<>&")
