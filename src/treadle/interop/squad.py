"""Roles from a Squad's roster and routing tables."""

import re
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

from treadle.errors import TreadleError
from treadle.files import read_text

TEAM, ROUTING = Path(".squad/team.md"), Path(".squad/routing.md")
MAX_MEMBERS = 100  # Each is sought in every row of the routing tables.
MAX_COLUMNS = 50  # That are read, since a short row is filled out to all of them.
TAKE_NO_ISSUES = ("scribe", "ralph", "copilot")
BY_TITLE = {
    r"\b(front-?end|ui)\b": ("ui", "frontend", "css"),
    r"\b(back-?end|api|server)\b": ("api", "backend", "database"),
    r"\b(test\w*|qa)\b": ("test", "bug", "fix"),
}
"""The keywords of a member for whom the routing tables give none."""

Row = dict[str, str]


def serves(label: str) -> bool:
    return label.lower() == "squad"


def read(root: Path) -> tuple[dict[str, dict[str, Any]], tuple[str, ...]]:
    """Each member as a `[roles.NAME]` table would give them, and any warnings."""
    if not (root / TEAM).exists():
        return {}, ()
    members = roster(root / TEAM)
    routed: dict[str, list[str]] = {name: [] for name in members}
    warnings = []
    for owners, words in routes(root / ROUTING) if (root / ROUTING).exists() else ():
        if name := member_in(owners, members):
            routed[name] += words
        elif not member_in(owners, TAKE_NO_ISSUES):
            warnings.append(f'{ROUTING} gives work to "{owners}", who is not in {TEAM}.')
    roles = {
        name: {
            "instructions": f"You are {row['name']}, the team's {row['role'] or 'member'}.",
            "keywords": tuple(dict.fromkeys(routed[name])) or by_title(row["role"]),
            "leads": bool(re.search(r"\b(lead|architect)", row["role"].lower())),
        }
        for name, row in members.items()
    }
    return roles, tuple(dict.fromkeys(warnings))


def roster(path: Path) -> dict[str, Row]:
    rows = [
        row
        for heading, row in table_rows(path)
        if re.fullmatch(r"(team-)?(members|roster)", heading) and {"name", "role"} <= set(row)
    ]
    if not rows:
        raise TreadleError(
            f'{path} has no table with the columns Name and Role under "## Members". Add one.'
        )
    if len(rows) > MAX_MEMBERS:
        raise TreadleError(f"{path} lists over {MAX_MEMBERS} members. Remove some.")
    members = {slug(row["name"]): row for row in rows}
    return {name: row for name, row in members.items() if name and name not in TAKE_NO_ISSUES}


def routes(path: Path) -> list[tuple[str, list[str]]]:
    """Who is given what: a module's path is a keyword like any other."""
    found = []
    for _, row in table_rows(path):
        if "module" in row and "primary" in row:
            owner = row["primary"] if slug(row["primary"]) else row.get("secondary", "")
            found.append((owner, row["module"]))
        elif "work-type" in row and (owner := row.get("agent") or row.get("route-to", "")):
            found.append((owner, row.get("examples") or row["work-type"]))
    if not found:
        raise TreadleError(
            f"{path} has no table with the columns Work Type, Agent and Examples, "
            "or Module and Primary. Add one, or remove the file."
        )
    return [
        (owner, [word.strip() for word in words.split(",") if slug(word)])
        for owner, words in found
        if slug(owner)
    ]


def member_in(cell: str, members: Iterable[str]) -> str | None:
    """The first one that is named, as in "Ripley (lead) + Dallas"."""
    padded = f"-{slug(cell)}-"
    named = [name for name in members if f"-{name}-" in padded]
    return min(named, key=lambda name: (padded.index(f"-{name}-"), -len(name)), default=None)


def by_title(title: str) -> tuple[str, ...]:
    fitting = (words for pattern, words in BY_TITLE.items() if re.search(pattern, title.lower()))
    return tuple(word for words in fitting for word in words)


def table_rows(path: Path) -> Iterator[tuple[str, Row]]:
    """Each row of each table, by its columns' slugs, with the slug of the heading above it."""
    heading, previous = "", ""
    columns: list[str] = []
    text = re.sub(r"<!--.*?(?:-->|\Z)", "", read_text(path), flags=re.DOTALL)
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("#"):
            heading, columns = slug(line), []
        elif not line.strip("|:- \t"):
            if "-" in line and "|" in line:
                columns = [slug(cell) for cell in cells(previous)[:MAX_COLUMNS]]
            elif "|" not in line:
                heading, columns = heading if "|" in previous else slug(previous), []
        elif "|" not in line:
            columns = []
        elif columns:
            yield heading, dict(zip_longest(columns, cells(line)[: len(columns)], fillvalue=""))
        previous = line


def cells(line: str) -> list[str]:
    parts = re.split(r"(?<!\\)\|", line.removeprefix("|").removesuffix("|"))
    plain = (re.sub(r"\[([^][]*)\]\([^()]*\)|\*\*|`", r"\1", part) for part in parts)
    return [" ".join(part.replace("\\|", "|").split()) for part in plain]


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
