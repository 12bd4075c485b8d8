"""Comments and attributes that silence a linter, and taking the new ones out.

One is old if it stands for one that the changed files had, silences no more rules than that did,
and has not come to cover a line that was there uncovered.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import accumulate
from typing import Literal, NamedTuple


class SuppressionSyntax(NamedTuple):
    linters: str
    endings: str
    pattern: str
    covers: Literal["line", "next", "block", "file"]
    """A `line` one that is alone on its line covers what follows it."""
    closer: str = ""


def _hash(directive: str) -> str:
    return rf"#[ \t]*(?:{directive})(?P<rules>[^#\r\n]*)"


def _slash(directive: str) -> str:
    inside = r"(?:(?!\*/|/\*)[\s\S])*"
    return rf"//[ \t]*(?:{directive})(?P<rules>[^\r\n]*)|/\*+\s*(?:{directive})({inside})\*/"


_PY, _C = ".py .pyi", ".c .h .cc .cpp .hpp"
_JS = ".js .jsx .cjs .mjs .ts .tsx .cts .mts .vue .svelte .astro"
_WEB = f"{_JS} .css .scss .less .json .jsonc"
_ARGUMENTS = r"(?P<rules>\((?>(?:[^()]|\((?>(?:[^()]|\([^()]*+\))*)\))*)\))"
_ALLOW = rf"\[\s*(?:cfg_attr\([^]]*?)?(?:allow|expect|warn)\s*{_ARGUMENTS}[\s)]*\]"

FORMS = (
    SuppressionSyntax("ruff flake8", _PY, _hash(r"(?i:(?:ruff|flake8) *[:=] *noqa)"), "file"),
    SuppressionSyntax("ruff flake8", _PY, _hash(r"(?i:noqa)"), "line"),
    SuppressionSyntax(
        "ruff", _PY, _hash(r"ruff: *(?:disable|ignore|file-ignore)"), "block", "ruff: *enable"
    ),
    SuppressionSyntax("mypy pyright", _PY, _hash(r"type: *ignore"), "line"),
    SuppressionSyntax("mypy", _PY, _hash(r"mypy:"), "file"),
    SuppressionSyntax(
        "pyright", _PY, _hash(r"(?:pyright|ty|pyrefly): *ignore|pyre-(?:ignore|fixme)"), "line"
    ),
    SuppressionSyntax("pyright", _PY, _hash(r"pyright:(?! *(?:ignore|strict))"), "file"),
    SuppressionSyntax("mypy pyright", _PY, r"@(?:typing\.)?no_type_check\b", "next"),
    SuppressionSyntax("pylint", _PY, _hash(r"pylint: *(?:disable(?:-next)?|skip-file)"), "line"),
    SuppressionSyntax("bandit", _PY, _hash(r"nosec\b"), "line"),
    SuppressionSyntax(
        "black ruff", _PY, _hash(r"(?:fmt|yapf): *(?:off|disable)"), "block", "fmt: *on|f: *enable"
    ),
    SuppressionSyntax("black ruff isort", _PY, _hash(r"(?:fmt|isort): *skip\b"), "line"),
    SuppressionSyntax(
        "isort ruff", _PY, _hash(r"(?:ruff: *)?isort: *(?:off|skip_file)"), "block", "isort: *on"
    ),
    SuppressionSyntax("eslint", _JS, _slash(r"(?:es|ox)lint-disable-line"), "line"),
    SuppressionSyntax("eslint", _JS, _slash(r"(?:es|ox)lint-disable-next-line"), "next"),
    SuppressionSyntax(
        "eslint", _JS, _slash(r"(?:es|ox|ts)lint[-:]disable(?!-[ln])"), "block", "lint[-:]enable"
    ),
    SuppressionSyntax(
        "eslint", _JS, r"/\*\s*(?:eslint(?:-env)?|globals?)\s(?P<rules>[^*]*)\*/", "file"
    ),
    SuppressionSyntax("tsc", _JS, _slash(r"/? *@ts-(?:ignore|expect-error)"), "next"),
    SuppressionSyntax("tsc", _JS, _slash(r"/? *@ts-nocheck"), "file"),
    SuppressionSyntax("biome", _WEB, _slash(r"biome-ignore|deno-(?:lint|fmt)-ignore"), "next"),
    SuppressionSyntax("stylelint", _WEB, _slash(r"stylelint-disable"), "next"),
    SuppressionSyntax("prettier", _WEB, _slash(r"prettier-ignore"), "next"),
    SuppressionSyntax(
        "prettier yamllint", ".yml .yaml", _hash(r"prettier-ignore|yamllint disable"), "line"
    ),
    SuppressionSyntax(
        "prettier markdownlint",
        ".md .html .vue",
        r"<!--\s*(?:prettier-ignore(?!-end)|markdownlint-disable)(?P<rules>[^<>]*)-->",
        "next",
    ),
    SuppressionSyntax(
        "golangci-lint staticcheck", ".go", _slash(r"nolint|#nosec|revive:disable"), "line"
    ),
    SuppressionSyntax("golangci-lint staticcheck", ".go", _slash(r"lint:(?:file-)?ignore"), "next"),
    SuppressionSyntax("clippy", ".rs", f"#{_ALLOW}", "next"),
    SuppressionSyntax("clippy", ".rs", f"#!{_ALLOW}", "file"),
    SuppressionSyntax("rustfmt fmt", ".rs", r"#!?\[rustfmt::skip\]", "next"),
    SuppressionSyntax(
        "checkstyle", ".java .kt", rf"@(?:[\w.]+[.:])?Suppress\w*\s*{_ARGUMENTS}", "next"
    ),
    SuppressionSyntax(
        "checkstyle", ".java", _slash(r"NOPMD|NOSONAR|CHECKSTYLE[:.] ?OFF|spotless:off"), "line"
    ),
    SuppressionSyntax(
        "shellcheck", ".sh .bash .bats .", _hash(r"shellcheck +(?=.*disable)"), "next"
    ),
    SuppressionSyntax("clang-tidy", _C, _slash(r"NOLINT(?!END)|clang-format off"), "line"),
    SuppressionSyntax("rubocop", ".rb", _hash(r"rubocop: *(?:disable|todo)"), "line"),
)

_STRING = re.compile(
    r"""'''|\"\"\"|"(?>(?:\\.|[^"\\])*)"|(?<!\w\w\w)'(?>(?:\\.|[^'\\])*)'|(#|//).*"""
)
_RULES = re.compile(r"[\s:=(\[{\"]*+((?>(?:[\w@/.*-]|::)+)(?>(?:[\s\"]*,[\s\"]*[\w@/.*:-]++)*))")
_CODE_FORMAT = re.compile(r"\b[A-Z]+\d+\b")


class Suppression(NamedTuple):
    form: SuppressionSyntax
    path: str
    span: tuple[int, int]
    text: str
    rules: frozenset[str]
    """Empty for all."""
    covered: tuple[str, ...]
    """Lines of code, without their spaces."""
    is_wide: bool
    """It covers a whole file, or the rest of one."""

    def includes(self, other: "Suppression") -> bool:
        rules = not self.rules or (other.rules and other.rules <= self.rules)
        return bool(rules) and (self.is_wide or not other.is_wide)


def forms_for(path: str, linters: Collection[str] | None) -> list[SuppressionSyntax]:
    """`linters` is None if any may be run."""
    ending = "." + path.rpartition("/")[2].partition(".")[2].rpartition(".")[2]
    return [
        form
        for form in FORMS
        if ending in form.endings.split()
        if linters is None or any(name in linters for name in form.linters.split())
    ]


def without_new(
    old: Mapping[str, str],
    new: Mapping[str, str],
    linters: Collection[str] | None,
    *,
    spare_new_code: bool = False,
) -> dict[str, str]:
    """By path, the texts that had new suppressions. A widened one is as it was."""
    before = {path: _CommentedSource(path, text, linters) for path, text in old.items()}
    spare: dict[SuppressionSyntax, list[Suppression]] = defaultdict(list)
    for one in (one for source in before.values() for one in source.suppressions):
        spare[one.form].append(one)
    left = [one for path in new for one in _CommentedSource(path, new[path], linters).suppressions]

    def is_unchanged(was: Suppression, one: Suppression) -> bool:
        return was.covered == one.covered

    def has_moved(was: Suppression, one: Suppression) -> bool:
        source = before.get(one.path)
        if one.is_wide and was.path != one.path and (source or was.path in new):
            return False
        gained = {line for line in {*one.covered} - {*was.covered} if re.search(r"\w", line)}
        return not source or gained.isdisjoint(source.lines)

    for matches in (is_unchanged, has_moved):
        unmatched = []
        for one in left:
            alike = (was for was in spare[one.form] if matches(was, one) and was.includes(one))
            if was := next(alike, None):
                spare[one.form].remove(was)
            else:
                unmatched.append(one)
        left = unmatched
    if spare_new_code:
        lines = {line for source in before.values() for line in source.lines}
        left = [one for one in left if not lines.isdisjoint(one.covered)]
    texts: dict[str, str] = {}
    for one in sorted(left, key=lambda one: one.span, reverse=True):
        narrower = (was.text for was in spare[one.form] if is_unchanged(was, one))
        texts[one.path] = _replaced(texts.get(one.path, new[one.path]), one, next(narrower, ""))
    return texts


def _replaced(text: str, one: Suppression, by: str) -> str:
    """It leaves no blank line or trailing space for a formatter to object to."""
    head, tail = text[: one.span[0]], text[one.span[1] :]
    if by or not re.match(r"[ \t]*(\r?\n|\Z)", tail):
        return head + by + (tail if by else tail.lstrip(" \t"))
    head, tail = head.rstrip(" \t"), tail.lstrip(" \t")
    return head + (tail.partition("\n")[2] if head[-1:] in ("", "\n") else tail)


class _CommentedSource:
    def __init__(self, path: str, text: str, linters: Collection[str] | None) -> None:
        self._path, self._text, self._rows = path, text, text.split("\n")
        self._starts = [0, *accumulate(len(row) + 1 for row in self._rows)]
        found = [
            (form, match)
            for form in forms_for(path, linters)
            for match in re.finditer(form.pattern, text)
            if not self._is_quoted(match.start())
        ]
        bare = list(text)
        for _, match in found:
            bare[match.start() : match.end()] = re.sub(r"[^\n]", " ", match[0])
        self._code = ["".join(row.split()) for row in "".join(bare).split("\n")]
        self.lines = set(self._code)
        self.suppressions = [self._describe(form, match) for form, match in found]

    def _row(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def _is_quoted(self, offset: int) -> bool:
        column = offset - self._starts[row := self._row(offset)]
        strings = (one for one in _STRING.finditer(self._rows[row]) if not one[1])
        return any(one.start() < column < one.end() for one in strings)

    def _describe(self, form: SuppressionSyntax, match: re.Match[str]) -> Suppression:
        row, text = self._row(match.start()), match[0].rstrip()
        is_alone = not self._code[row]
        is_first = is_alone and not any(one[:1] not in "#/" for one in self._code[:row])
        opens_block = is_alone and form.linters == "pylint" and "-next" not in text
        heads_file = is_first and (form.covers == "line" or form.linters == "shellcheck")
        end, is_wide = len(self._code), True
        if form.covers == "file" or heads_file:
            row = 0
        elif form.covers == "block" or opens_block:
            closer = re.compile(form.closer or "pylint: *enable").search(self._text, match.end())
            end, is_wide = (self._row(closer.start()), False) if closer else (end, True)
        else:
            row = next(self._rows_with_code(row), row)
            end, is_wide = row + 1, False
        span = match.start(), match.start() + len(text)
        covered = tuple(filter(None, self._code[row:end]))
        return Suppression(form, self._path, span, text, _rules(match), covered, is_wide)

    def _rows_with_code(self, start: int) -> Iterator[int]:
        return (row for row in range(start, len(self._code)) if self._code[row])


def _rules(match: re.Match[str]) -> frozenset[str]:
    """A reason may follow them."""
    given = next(filter(None, match.groups()), "").partition(" --")[0]
    needs_mark = re.search(r"(?i)noqa|nolint|: *ignore(?!-)", match[0].removesuffix(given))
    if "@ts-" in match[0] or (needs_mark and given.lstrip()[:1] not in (":", "[", "(")):
        return frozenset()
    if codes := _CODE_FORMAT.findall(given):
        return frozenset(codes)
    if given.startswith("(") or re.match(r"/\*\s*(eslint|global)s?\s|# *(mypy|pyright):", match[0]):
        return frozenset(re.findall(r"[\w@/-]+", given))
    listed = _RULES.match(given)
    return frozenset(re.findall(r"[\w@/.*:-]+", listed[1]) if listed else ())
