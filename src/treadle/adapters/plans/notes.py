"""The files in which an agent only keeps track of its work: the plan, and its notes."""

import os
import posixpath
import re
from collections.abc import Iterable

from treadle.actors.plans import Plan, PlanSnapshot
from treadle.actors.settings import Assignment

_NOTES = re.compile(
    r"(?:\w+[-_])?progress(?:[-_]log)?\.(?:txt|md|log)|(?:activity|scratchpad|worklog)\.(?:txt|md|log)",
    re.IGNORECASE,
)


def from_root(assignment: Assignment, path: str) -> str:
    return posixpath.normpath(posixpath.join(assignment.subfolder, path))


def is_notes(path: str) -> bool:
    return bool(_NOTES.fullmatch(posixpath.basename(path)))


class Notes:
    def __init__(self, assignment: Assignment, plan: Plan | None, now: PlanSnapshot | None) -> None:
        self._folder = assignment.folder
        paths = (plan.path, now.path) if plan and now else ()
        self._plans = {from_root(assignment, path) for path in paths if path}

    def are_likely(self) -> bool:
        """Whether it is worth asking git what has changed."""
        return bool(self._plans) or any(map(_NOTES.fullmatch, os.listdir(self._folder)))  # noqa: PTH208

    def cover(self, paths: Iterable[str]) -> bool:
        return all(one in self._plans or is_notes(one) for one in paths)
