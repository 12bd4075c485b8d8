"""Markdown as a flat run of headings, fenced code and lines of text.

The CommonMark parser's rules for lists and indented code are left out. They count spaces more
strictly than people do: a box indented too far would turn into code, and a fence with a line
indented too little would end early and hide the boxes after it.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, fence
from markdown_it.token import Token

from treadle.errors import TreadleError

MAX_LINES = 100_000  # Ten for each item of the longest plan.

MARKER = r"(?:[-*+•]|\d{1,9}[.)])"

_LIST_ITEM = re.compile(rf"\s*+(?:{MARKER}(?:\s++|(?=\[))|(?=\[))")
_PLAIN_LIST_LINE = re.compile(rf"(?: *+{MARKER} ++[\[\w]| ++\w)[^<]*+")
_CODE_OR_COMMENT = re.compile(r"(`[^`]*+`)|<!--.*?(?:-->|(\Z))")
_WIDE_SPACE = re.compile(r"[\xa0\u2000-\u200a\u202f\u3000]")
_TIGHT_HEADING = re.compile(r"(#{2,6})(\w.*)")
_FRONT_MATTER = re.compile(r"---\n[\w-]++:.*+\n(?:(?!---|.*\[[ xX]\]).*+\n){0,200}---\n")


class Block(NamedTuple):
    kind: Literal["heading", "fence", "text"]
    line: int
    text: str
    depth: int
    """A heading's level, or else the indentation."""


def blocks_of(text: str) -> Iterator[Block]:
    """Comments, front matter, rules and blank lines are left out."""
    if text.count("\n") > MAX_LINES:
        raise TreadleError(f"there are over {MAX_LINES:,} lines. Split the plan.")
    text = _WIDE_SPACE.sub(" ", text) + "\n"
    if front := _FRONT_MATTER.match(text):
        text = "\n" * front[0].count("\n") + text[front.end() :]
    lines = text.split("\n")
    tokens: list[Token] = []
    _PARSER.block.parse(text, _PARSER, {"lines": lines}, tokens)
    for token in tokens:
        if token.map is None or token.type in ("inline", "hr"):
            continue
        start, end = token.map
        if token.type == "fence":
            if token.content.count("\n") != end - start - 2:
                raise TreadleError(f"line {start + 1}: this code fence never ends. Close it.")
            code = f"{token.markup}{token.info}\n{token.content}{token.markup}"
            yield Block("fence", start + 1, code, indent_of(lines[start]))
        elif token.type == "heading_open" and is_heading(token, lines[start:end]):
            title = without_comments(lines[start]).strip().removeprefix(token.markup)
            yield Block("heading", start + 1, " ".join(title.split()), int(token.tag[1]))
        else:
            for number in range(start, end):
                line = without_comments(lines[number])
                if tight := _TIGHT_HEADING.match(line):
                    yield Block("heading", number + 1, " ".join(tight[2].split()), len(tight[1]))
                elif line.strip():
                    yield Block("text", number + 1, line.strip(), indent_of(line))


def is_heading(token: Token, lines: list[str]) -> bool:
    """An item's notes, a quote or a table may be followed by a "---" that underlines nothing."""
    if token.markup.startswith("#"):
        return indent_of(lines[0]) < 4
    return len(lines) == 2 and lines[0][0] not in " \t>|"


def indent_of(line: str) -> int:
    return len(line[: -len(line.lstrip())].expandtabs(4))


def without_comments(line: str) -> str:
    return _CODE_OR_COMMENT.sub(r"\1", line) if "<!--" in line else line


def opens_comment(line: str) -> bool:
    return "<!--" in line and any(found[2] is not None for found in _CODE_OR_COMMENT.finditer(line))


def list_lines(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A parser rule: lines of a list, or a line that opens a comment, are a block."""
    lines = state.env["lines"]
    item = _LIST_ITEM.match(lines[start])
    if not item and not opens_comment(lines[start]):
        return False
    if silent:
        return True
    if item and lines[start].startswith(("```", "~~~"), item.end()):
        state.tShift[start] = state.sCount[start] = item.end()
        if fence(state, start, end, False):
            return True
    token = state.push("lines", "", 0)
    parts, state.line = [lines[start]], start + 1
    while opens_comment(parts[-1]):
        last = next((n for n in range(state.line, end) if "-->" in lines[n]), None)
        if last is None:
            raise TreadleError(f'line {state.line}: this comment never ends. Close it with "-->".')
        parts.append(lines[last].partition("-->")[2])
        state.line = last + 1
    lines[start] = "".join(map(without_comments, parts))
    while len(parts) == 1 and state.line < end and _PLAIN_LIST_LINE.fullmatch(lines[state.line]):
        state.line += 1  # One token for them all is much the quicker.
    token.map = [start, state.line if len(parts) == 1 else start + 1]
    return True


_PARSER = MarkdownIt("zero").enable(["fence", "hr", "heading", "lheading"])
_PARSER.block.ruler.after("hr", "list_lines", list_lines, {"alt": ["paragraph"]})
