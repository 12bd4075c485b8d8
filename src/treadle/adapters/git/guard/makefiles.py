"""The parts of a makefile that decide whether a goal passes."""

import fnmatch
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from treadle.adapters.git.guard.conventions import CHECKING
from treadle.adapters.git.guard.shell import MAX_EXPANDED

NAMES = ("GNUmakefile", "makefile", "Makefile")
"""In the order in which make looks for them."""

MAX_NESTING = 4
"""Variables within variables. One may refer to itself."""

_STATEMENT = re.compile(
    r"define\s(?s:(?!\ndefine\s).)*?\nendef.*\n|(?:.*\\\r?\n)*.*\n(?:\t(?:.*\\\r?\n)*.*\n)*"
)
_ASSIGNMENT = re.compile(
    r"\s*(?:(?:export|override)\s+)*(?:define\s+(\S+).*|([^\s:#=]+?)\s*+[:+?!]{0,3}=)((?s:.*))"
)
_RULE = re.compile(r"([^\t#:=\n][^#:=\n]*)::?([^;#\n]*);?((?s:.*))")
_REFERENCE = re.compile(r"(?<!\$)\$[({](?:call\s+)?([\w.-]+)[)},:]")
_WILD = re.compile(r"[%*?\[](?:.*[%*?\]])?")  # From a pattern's first wildcard to its last.
_SWITCHES = frozenset(
    ["SHELL", "MAKEFLAGS", "PATH", ".SHELLFLAGS", ".IGNORE", ".ONESHELL", ".DEFAULT_GOAL"]
)
_BUILDING = re.compile(r"all|build.*|compile.*|install.*|deps|setup|clean|generate.*")
_INGREDIENTS = re.compile(r"src|source|obj|lib|header|version", re.IGNORECASE)


class Statement(NamedTuple):
    text: str
    variable: str = ""
    targets: tuple[str, ...] = ()
    needs: str = ""
    body: str = ""
    """A recipe, or a value."""


def statements(text: str) -> Iterator[Statement]:
    targets: tuple[str, ...] = ()
    for piece in _STATEMENT.findall(text.removesuffix("\n") + "\n"):
        joined = re.sub(r"\\\r?\n", " ", piece)
        if not piece.startswith("\t") and (found := _ASSIGNMENT.match(joined)):
            yield Statement(piece, found[1] or found[2], body=found[3].strip())
        elif found := _RULE.match(joined):
            targets = tuple(found[1].split())
            yield Statement(piece, "", targets, found[2], found[3])
        elif recipe := re.search(r"^\t(?s:.*)", joined, re.MULTILINE):
            # A blank line, a comment or a conditional does not end a recipe.
            yield Statement(piece, "", targets, body=recipe[0])
        else:
            yield Statement(piece)


class RuleIndex:
    """Finds the statements that make a target, without trying every pattern on it."""

    def __init__(self, found: Iterable[Statement]) -> None:
        self._named: dict[str, list[int]] = {}
        self._by_ends: dict[tuple[str, str], list[tuple[int, str]]] = {}
        for place, statement in enumerate(found):
            for target in statement.targets:
                if wild := _WILD.search(target):
                    ends = (target[: wild.start()], target[wild.end() :])
                    self._by_ends.setdefault(ends, []).append((place, target.replace("%", "*")))
                else:
                    self._named.setdefault(target, []).append(place)
        self._lengths = {(len(head), len(tail)) for head, tail in self._by_ends}

    def places(self, target: str) -> set[int]:
        places = set(self._named.get(target, []))
        for head, tail in self._lengths:
            patterns = self._by_ends.get((target[:head], target[len(target) - tail :]), [])
            places.update(place for place, one in patterns if fnmatch.fnmatchcase(target, one))
        return places


class Makefile:
    def __init__(self, text: str) -> None:
        self._statements = list(statements(text))
        self._values = {"MAKE": "make"}
        self._index = RuleIndex(self._statements)
        for statement in self._statements:
            if name := statement.variable:
                self._values[name] = f"{self._values.get(name, '')} {statement.body}".strip()

    def default_goal(self) -> list[str]:
        targets = (name for one in self._statements for name in one.targets if name[0] not in ".%")
        return (self._values.get(".DEFAULT_GOAL") or next(targets, "")).split()

    def judging(self, goals: Iterable[str]) -> set[str]:
        """These goals, what they need other than to build the work, and the variables they use."""
        phony = set(self._needs(".PHONY"))
        names, waiting = set(), list(goals)
        while waiting:
            if (name := waiting.pop()) in names:
                continue
            names.add(name)
            for need in self._needs(name):
                is_step = need in phony or not re.search(r"[./]", need)
                builds = _BUILDING.fullmatch(need) or any("$@" in r.body for r in self._rules(need))
                if CHECKING.search(need) or (is_step and not builds):
                    waiting.append(need)
            uses = [self._values.get(name, ""), *(rule.body for rule in self._rules(name))]
            used = _REFERENCE.findall(" ".join(uses))
            waiting += [one for one in used if not _INGREDIENTS.search(one)]
            named = _REFERENCE.findall(" ".join(rule.needs for rule in self._rules(name)))
            waiting += filter(CHECKING.search, used + named)
        return names

    def recipes(self, names: Collection[str]) -> Iterator[str]:
        """As lines for the shell."""
        for name in sorted(names):
            for rule in self._rules(name):
                first = "".join(self._expand(rule.needs).split()[:1])
                body = self._expand(rule.body).replace("$<", first).replace("$$", "$")
                yield from (line.lstrip("\t @+-") for line in body.splitlines() if line.strip())

    def _rules(self, target: str) -> list[Statement]:
        return [self._statements[place] for place in sorted(self._index.places(target))]

    def _needs(self, target: str) -> list[str]:
        return self._expand(" ".join(rule.needs for rule in self._rules(target))).split()

    def _expand(self, text: str) -> str:
        room = MAX_EXPANDED

        def value(reference: re.Match[str]) -> str:
            nonlocal room
            found = self._values.get(reference[1], "")
            room -= len(found)
            return found if room >= 0 else ""

        for _ in range(MAX_NESTING):
            text = re.sub(r"(?<!\$)\$[({]([\w.-]+)[)}]", value, text)
        return text


def includes(text: str) -> list[str]:
    return " ".join(re.findall(r"^[-s]?include\s+(.*)", text, re.MULTILINE)).split()


def pieces(text: str, names: Collection[str]) -> list[tuple[str, bool]]:
    """Each statement, and whether it bears on these targets and variables."""
    names, found = {*names, *_SWITCHES}, list(statements(text))
    index = RuleIndex(found)
    making = {place for name in names for place in index.places(name)}

    def affects_tests(place: int, one: Statement) -> bool:
        if one.variable:
            return one.variable in names or one.text.startswith("export")
        if one.targets:
            return place in making
        return bool(one.text.strip()) and not one.text.lstrip().startswith("#")

    return [(one.text, affects_tests(place, one)) for place, one in enumerate(found)]
