"""Finding the fragments in a series of folders, of which a later one outranks an earlier."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from treadle.actors.settings import Fragment
from treadle.adapters.extensions.fragments import read_fragment
from treadle.errors import TreadleError

Scope = Literal["user", "project"]


class Folder(NamedTuple):
    path: Path
    scope: Scope
    squad: bool = False


class Found(NamedTuple):
    fragment: Fragment
    scope: Scope


class Skipped(NamedTuple):
    path: Path
    scope: Scope
    problem: str


class Survey(NamedTuple):
    used: list[Found]
    """In order of name."""
    replaced: list[Found]
    skipped: list[Skipped]

    @property
    def fragments(self) -> tuple[Fragment, ...]:
        return tuple(found.fragment for found in self.used)

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(f"an extension is skipped: {each.problem}" for each in self.skipped)


def survey(folders: Iterable[Folder]) -> Survey:
    """A file that is skipped replaces nothing."""
    by_name: dict[str, Found] = {}
    replaced, skipped = [], []
    for folder in folders:
        for path in sorted(folder.path.glob("[!.]*.[mM][dD]")):
            try:
                fragment = read_fragment(path, squad=folder.squad)
            except TreadleError as error:
                skipped.append(Skipped(path, folder.scope, str(error)))
                continue
            name = fragment.name.lower()
            if name in by_name:
                replaced.append(by_name[name])
            by_name[name] = Found(fragment, folder.scope)
    return Survey([by_name[name] for name in sorted(by_name)], replaced, skipped)
