"""The tree that shows whether new tests need the work: the old code, with the new tests.

A failure there counts for the work. So whatever the tests may need is laid over the old code too.
"""

import posixpath
import re
from collections.abc import Mapping
from functools import cached_property

from treadle.actors.track.pending import CheckOutOldCode
from treadle.adapters.git.guard import manifests
from treadle.adapters.git.guard.commands import CommandReach
from treadle.adapters.git.guard.conventions import (
    CHECKING,
    DEPENDENCY_FILES,
    LINTERS,
    RUNNER_SETTINGS,
    TEST_SOURCES,
    TEST_SUPPORT,
    TESTS,
)
from treadle.adapters.git.guard.globs import users_globs
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.trees import Edits, Tree, store

_NAME = re.compile(r"(?<![\w.+-])[A-Za-z][\w-]*")


class OldCode:
    def __init__(self, git: Repository, subfolder: str, effect: CheckOutOldCode) -> None:
        self._git, self._subfolder, self._commands = git, subfolder, effect.commands
        self._origin, self._tree = Tree(git, effect.old_tree), Tree(git, effect.tree)
        self._guarded = users_globs(git, effect.guard, subfolder)
        self._changes = self._origin.changes(self._tree)

    @cached_property
    def _reaches(self) -> dict[str, CommandReach]:
        return {line: CommandReach(self._tree, self._subfolder, line) for line in self._commands}

    @cached_property
    def _testers(self) -> list[CommandReach]:
        return [reach for reach in self._reaches.values() if reach.runs_tests]

    @cached_property
    def commands(self) -> tuple[str, ...]:
        """Those that may run tests. A script with a test's name does, whatever it calls."""
        return tuple(
            line
            for line, reach in self._reaches.items()
            if reach.runs_tests or (reach.scripts and reach.programs.isdisjoint(LINTERS))
        )

    @property
    def skips_a_build(self) -> bool:
        """Whether a command that is not run again may make files that the tests need."""
        others = (self._reaches[line] for line in self._reaches if line not in self.commands)
        return any(reach.programs - (LINTERS.keys() - {"tsc"}) for reach in others)

    @property
    def shows_something(self) -> bool:
        """Whether there are new or changed tests, and some work for them to fail without."""
        if not (self._tests and self.commands):
            return False
        edits = self.edits
        return any(edits.get(path, old) != new for path, (old, new) in self._changes.items())

    @property
    def files_to_run(self) -> list[str]:
        """Empty if it cannot be told which tests have changed, as when their data has."""
        sources = [path for path in self._tests if path in TEST_SOURCES or self._is_given(path)]
        sources += self._inline
        shared = (path for path in self._tests - {*sources} if self._changes[path].old)
        return [] if any(shared) else sources

    @cached_property
    def edits(self) -> Edits:
        """What is laid over the old code."""
        edits: Edits = {}
        for path, change in self._changes.items():
            if change.is_submodule:  # Only the commit that is checked out can be lent.
                edits[path] = change.new or change.old
            elif self._is_test(path) or self._supports_tests(path):
                edits[path] = change.new
            elif change.new and not path.endswith(".rs"):
                edits |= self._with_new_settings(path)
        return edits | {path: store(self._git, text) for path, text in self._rust().items()}

    @cached_property
    def _tests(self) -> set[str]:
        present = (path for path, change in self._changes.items() if change.new)
        found = {path for path in present if self._is_test(path) and path not in RUNNER_SETTINGS}
        return found | {*self._inline}

    def _is_test(self, path: str) -> bool:
        if path in TESTS or path in self._guarded or self._is_given(path):
            return True
        return bool(CHECKING.search(path)) and self._is_run(path)

    def _is_given(self, path: str) -> bool:
        return any(path in reach.tests for reach in self._testers)

    def _is_run(self, path: str) -> bool:
        return any(path in self._reaches[line].scripts for line in self.commands)

    def _supports_tests(self, path: str) -> bool:
        if path in RUNNER_SETTINGS or path in TEST_SUPPORT or self._is_run(path):
            return True
        if path in DEPENDENCY_FILES:
            return not self._drops_a_dependency
        return any(path in reach.settings for reach in self._testers)

    @cached_property
    def _drops_a_dependency(self) -> bool:
        """The new tests may need the new manifests, but the old code may need what those lack."""
        files = [path for path in self._changes if path in DEPENDENCY_FILES]
        return any(
            {*_NAME.findall(self._origin.read(path))} - {*_NAME.findall(self._tree.read(path))}
            for path in files
            if not re.search(r"lock|\.sum$", posixpath.basename(path))
        )

    def _with_new_settings(self, path: str) -> Edits:
        if not (merge := manifests.merger(path, self._testers)):
            return {}
        old, new = self._changes[path]
        assert new is not None
        try:
            merged = old and merge(self._tree.read(path), self._origin.read(path))
        except manifests.MALFORMED:
            merged = None
        return {path: store(self._git, merged, new.mode) if merged else new}

    @cached_property
    def _inline(self) -> Mapping[str, str]:
        """The Rust files whose own tests have changed, each as its old code with those tests."""
        found = {}
        for path in self._changes:
            if path.endswith(".rs") and not self._is_test(path):
                old, new = self._origin.read(path), self._tree.read(path)
                tests = manifests.inline_tests(new)
                if tests and tests != manifests.inline_tests(old) and (old or self._parent(path)):
                    found[path] = manifests.with_inline_tests(old, new)
        return found

    def _rust(self) -> dict[str, str]:
        """A new module is only compiled if an old one declares it."""
        texts = dict(self._inline)
        for path in self._inline:
            if not self._changes[path].old and (parent := self._parent(path)):
                declaration = f"\n#[cfg(test)]\nmod {posixpath.basename(_module(path))};\n"
                texts[parent] = texts.get(parent, self._origin.read(parent)) + declaration
        return texts

    def _parent(self, path: str) -> str | None:
        folder, name = posixpath.split(_module(path))
        files = [posixpath.join(folder, file) for file in ("lib.rs", "main.rs", "mod.rs")]
        declares = re.compile(rf"\bmod\s+{re.escape(name)}\s*[;{{]").search
        for file in (*files, f"{folder}.rs"):
            old = self._origin.read(file)
            if old and not declares(old) and declares(self._tree.read(file)):
                return file
        return None


def _module(path: str) -> str:
    return path.removesuffix("/mod.rs").removesuffix(".rs")
