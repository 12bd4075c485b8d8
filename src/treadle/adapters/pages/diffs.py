"""A patch as a page shows it: numbered lines, in syntax colours, with the changed words marked."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from hashlib import blake2b
from itertools import groupby, pairwise
from os.path import commonprefix
from typing import Literal, NamedTuple

from markupsafe import Markup, escape
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Token

from treadle.adapters.git.guard.conventions import GENERATED, RUNNER_SETTINGS, TESTS
from treadle.text.patches import PatchFile, files_of, shares
from treadle.text.redaction import strip_controls

LARGE_LINES, LARGE_CHARACTERS = 1_000, 100_000  # A file with more is folded.
MAX_COLOURED = 1_000  # Characters of a line. A longer one can take a lexer minutes.
MAX_COMPARED = 300  # Words of a line. In a longer one, all between its changes is marked.
LEAST_ALIKE = 0.4  # Of two lines' words, for one to be a change of the other.

LineKind = Literal["added", "removed", "same", "hunk"]
KINDS: dict[str, LineKind] = {"+": "added", "-": "removed", " ": "same"}
COLOURS = {
    Token.Comment: "remark",
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.Name.Tag: "keyword",
    Token.Generic.Heading: "keyword",
    Token.Generic.Subheading: "keyword",
    Token.Literal.String: "string",
    Token.Literal.Number: "constant",
    Token.Name.Builtin: "constant",
    Token.Name.Function: "definition",
    Token.Name.Class: "definition",
    Token.Name.Decorator: "definition",
}
HUNK = re.compile(r"@@ -(\d{1,12})\S* \+(\d{1,12})")

Span = tuple[int, int]
Colouring = list[tuple[int, str]]
"""Each colour of a line, with where it begins."""


class DiffLine(NamedTuple):
    kind: LineKind
    number: int
    """In the new file, or in the old one if it was removed. 0 if it is no line of either."""
    text: str


class ShownFile(NamedTuple):
    number: int
    patch: PatchFile
    name: str
    labels: list[str]
    is_test: bool
    is_folded: bool

    @property
    def digest(self) -> str:
        """Changes when the file does, so that it is no longer ticked off as seen."""
        content = f"{self.patch.header}{len(self.patch.hunks)}".encode(errors="replace")
        return blake2b(content, digest_size=6).hexdigest()


class Changes(NamedTuple):
    files: list[ShownFile]
    added: int
    removed: int
    remark: str = ""


def changes_of(diff: str) -> Changes:
    """Whatever follows a diff's last newline is a remark on what it lacks."""
    patch, newline, remark = diff.rpartition("\n")
    files = [shown(*one) for one in enumerate(files_of(patch + newline))]
    added, removed = sum(one.patch.added for one in files), sum(one.patch.removed for one in files)
    return Changes(files, added, removed, remark)


def shown(number: int, file: PatchFile) -> ShownFile:
    name = file.name
    is_generated, is_test = name in GENERATED, name in TESTS or name in RUNNER_SETTINGS
    is_large = file.added + file.removed > LARGE_LINES or len(file.hunks) > LARGE_CHARACTERS
    labels = file.labels + (["generated"] if is_generated else ["large"] * is_large)
    return ShownFile(number, file, name, labels, is_test, is_generated or is_large)


def within(changes: Changes, room: int) -> Changes:
    """For a page that can fetch no more: every file, and so many characters of their lines."""
    patches = [one.patch for one in changes.files]
    files = []
    for one, share in zip(changes.files, shares(patches, room, GENERATED), strict=True):
        if share < len(one.patch.hunks):
            [cut] = files_of(one.patch.cut(share))
            one = one._replace(patch=cut)
        files.append(one)
    return changes._replace(files=files)


# Lines


def lines_of(hunks: str) -> Iterator[DiffLine]:
    old = new = 0
    for line in hunks.split("\n")[:-1]:
        if start := HUNK.match(line):
            old, new = int(start[1]), int(start[2])
        if (kind := KINDS.get(line[:1])) is None:
            yield DiffLine("hunk", 0, strip_controls(line))
            continue
        yield DiffLine(kind, old if kind == "removed" else new, strip_controls(line[1:]))
        old, new = old + (kind != "added"), new + (kind != "removed")


def painted(name: str, lines: Sequence[DiffLine]) -> Iterator[tuple[DiffLine, Markup]]:
    lexer = None if name in GENERATED else lexer_for(name.rpartition("/")[2])
    for is_heading, group in groupby(lines, lambda line: line.kind == "hunk"):
        hunk = list(group)
        colours = colours_in(hunk, lexer) if lexer and not is_heading else {}
        marks = {} if is_heading else marks_in(hunk)
        for index, line in enumerate(hunk):
            yield line, markup(line.text, colours.get(index, []), marks.get(index, []))


def markup(text: str, colours: Colouring, marks: Sequence[Span]) -> Markup:
    starts, parts, colour = dict(colours), [], ""
    edges = sorted({0, len(text), *starts, *(edge for span in marks for edge in span)})
    for start, end in pairwise(edges):
        colour, part = starts.get(start, colour), str(escape(text[start:end]))
        part = f'<span class="{colour}">{part}</span>' if colour else part
        is_marked = any(first <= start < last for first, last in marks)
        parts.append(f"<mark>{part}</mark>" if is_marked else part)
    return Markup("".join(parts).replace("</mark><mark>", ""))


# Colours


def lexer_for(file_name: str) -> Lexer | None:
    """Most files share an ending, and Pygments tries every pattern that it has for each name."""
    stem, dot, ending = file_name.rpartition(".")
    return lexer_matching(f"file{dot}{ending}" if stem else file_name)


@lru_cache(maxsize=256)
def lexer_matching(file_name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(file_name)
    return found(stripnl=False) if found else None


def colours_in(hunk: Sequence[DiffLine], lexer: Lexer) -> dict[int, Colouring]:
    """Each side is lexed as the text that it is, so a string may span lines."""
    found: dict[int, Colouring] = {}
    for other in ("added", "removed")[all(line.kind != "removed" for line in hunk) :]:
        side = [n for n, line in enumerate(hunk) if line.kind != other]
        text = "".join(f"{hunk[n].text * (len(hunk[n].text) <= MAX_COLOURED)}\n" for n in side)
        opening = '"""' if hunk[0].number > 1 and begins_in_string(text) else ""
        _, *lines = lexed(f"{opening}\n{text}", lexer)
        found.update(zip(side, lines, strict=False))
    return found


def begins_in_string(text: str) -> bool:
    """Whether its first triple quote ends a line, and follows nothing that could open a string."""
    before, quote, after = text.partition('"""')
    opens = before.rstrip().endswith((":", "=", "(", ",", "[")) or before[-1:] in ("r", "f", "b")
    return bool(quote) and after.startswith("\n") and not opens


def lexed(text: str, lexer: Lexer) -> Iterator[Colouring]:
    line: Colouring = []
    column = 0
    for kind, token in lexer.get_tokens(text):
        colour = next((COLOURS[one] for one in reversed(kind.split()) if one in COLOURS), "")
        for index, piece in enumerate(token.split("\n")):
            if index:
                yield line
                line, column = [], 0
            if piece and colour != (line[-1][1] if line else ""):
                line.append((column, colour))
            column += len(piece)


# Changed words


def marks_in(hunk: Sequence[DiffLine]) -> dict[int, list[Span]]:
    """Removed lines are paired, in order, with the added ones that follow them."""
    runs = [list(run) for _, run in groupby(range(len(hunk)), lambda n: hunk[n].kind)]
    marks: dict[int, list[Span]] = {}
    for before, after in pairwise(runs):
        if (hunk[before[0]].kind, hunk[after[0]].kind) == ("removed", "added"):
            for old, new in zip(before, after, strict=False):
                marks[old], marks[new] = changed_words(hunk[old].text, hunk[new].text)
    return marks


def changed_words(old: str, new: str) -> tuple[list[Span], list[Span]]:
    before, after = (re.findall(r"\w+|\s+|.", text) for text in (old, new))
    if max(len(before), len(after)) > MAX_COMPARED:
        start = len(commonprefix([old, new]))  # noqa: RUF071
        end = len(commonprefix([old[start:][::-1], new[start:][::-1]]))  # noqa: RUF071
        return [(start, len(old) - end)], [(start, len(new) - end)]
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    if matcher.ratio() < LEAST_ALIKE:
        return [], []
    changes = [places for tag, *places in matcher.get_opcodes() if tag != "equal"]

    def span(words: list[str], first: int, last: int) -> Span:
        return len("".join(words[:first])), len("".join(words[:last]))

    return [span(before, *one[:2]) for one in changes], [span(after, *one[2:]) for one in changes]
