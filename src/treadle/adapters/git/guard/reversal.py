"""Which changed files are tests or their settings, and what replaces them in the second run."""

import posixpath
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property

from treadle.actors.track.pending import SwapTests
from treadle.adapters.git.disk import folders
from treadle.adapters.git.guard import edits as test_edits
from treadle.adapters.git.guard import manifests, suppressions
from treadle.adapters.git.guard.commands import CommandReach
from treadle.adapters.git.guard.conventions import (
    LINTERS,
    PLAIN_RUNNERS,
    READERS,
    RUNNER_MODULES,
    RUNNER_SETTINGS,
    RUNNERS,
    TASK_FILES,
    TEST_SOURCES,
    TESTS,
)
from treadle.adapters.git.guard.globs import Globs, users_globs
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.trees import Edits, Index, Tree, read_texts, store
from treadle.errors import TreadleError


class Reversal:
    def __init__(self, git: Repository, subfolder: str, effect: SwapTests) -> None:
        self._git = git
        self._origin, self._tree = Tree(git, effect.old_tree), Tree(git, effect.tree)
        self._guarded = users_globs(git, effect.guard, subfolder)
        self._allowed = users_globs(git, effect.allow, subfolder)
        self._reaches = {
            line: CommandReach(self._origin, subfolder, line) for line in effect.commands
        }
        self._all = list(self._reaches.values())
        self._red = {
            line: self._reaches[line] for line in effect.failed_at_start if line in self._reaches
        }
        changes = self._origin.changes(self._tree)
        self._ignore_files = [path for path in changes if posixpath.basename(path) == ".gitignore"]
        self._changes = {
            path: change
            for path, change in changes.items()
            if path not in self._allowed and not change.is_submodule
        }

    @cached_property
    def changed_tests(self) -> Edits:
        return self._reverted(self._all)

    @cached_property
    def put_back(self) -> Edits:
        """The cause for a swap: the changed tests, and the files with new suppressions."""
        return self._unsuppressed | (
            self._intruders | self.changed_tests if self._tests_changed else {}
        )

    @property
    def second_run(self) -> Edits:
        if not self._tests_changed:
            return self._unsuppressed
        return self._unsuppressed | self.additions | self.changed_tests

    @cached_property
    def _tests_changed(self) -> bool:
        """Added tests do not count, unless one of them could have turned a red test green."""
        if self.hidden or any(reach.runs_tests for reach in self._red.values()):
            return bool(self.hidden or self.changed_tests or self._intruders)
        return not all(map(self._only_gained_tests, self.changed_tests))

    def _only_gained_tests(self, path: str) -> bool:
        old, new = self._changes[path]
        if not (old and new and old.is_file and old.mode == new.mode):
            return False
        before, after = self._origin.read(path), self._tree.read(path)
        if self._is_test(path, self._all) or path in self._guarded:
            return test_edits.adds_tests(self._git, self._tree, path, before, after)
        return path.endswith(".rs") and test_edits.adds_inline_tests(path, before, after)

    @cached_property
    def _unsuppressed(self) -> Edits:
        """The files without the new suppressions that a red command may heed."""
        each = [_linters(reach) for reach in self._red.values()]
        linters = None if None in each else {name for names in each for name in names or ()}
        changes = {
            path: change
            for path, change in self._changes.items()
            if suppressions.forms_for(path, linters)
        }
        texts = read_texts(self._git, {one for pair in changes.values() for one in pair if one})
        old = {path: texts[was] for path, (was, _) in changes.items() if was in texts}
        new = {path: now for path, (_, now) in changes.items() if now in texts}
        # A command that also tests may have failed for that alone, with nothing to silence.
        linting = (reach for reach in self._red.values() if _linters(reach) != set())
        also_tests = all(reach.programs & RUNNERS for reach in linting)
        found = suppressions.without_new(
            old, {path: texts[new[path]] for path in new}, linters, spare_new_code=also_tests
        )
        edits: Edits = {path: store(self._git, found[path], new[path].mode) for path in found}
        return edits | (self._unignored() if _reads_gitignore(linters) else {})

    def _unignored(self) -> Edits:
        """Each .gitignore without the new rules that hide old files from a linter."""
        edits: Edits = {}
        for path in self._changes.keys() & self._ignore_files:
            old, lines = self._origin.read(path).split("\n"), self._tree.read(path).split("\n")
            kept = [line for line in lines if line in old or not self._hides_work(path, line)]
            if kept != lines:
                edits[path] = store(self._git, "\n".join(kept))
        return edits

    def _hides_work(self, ignore_file: str, rule: str) -> bool:
        with suppress(TreadleError):
            glob = Globs([rule], posixpath.dirname(ignore_file))
            return any(path in glob and path in self._tree.entries for path in self._origin.entries)
        return False

    @cached_property
    def _intruders(self) -> Edits:
        """New test files that do more than define tests, and so could turn a red one green."""
        if not any(reach.runs_tests for reach in self._red.values()):
            return {}
        return {
            path: None
            for path, entry in self.additions.items()
            if not entry and path in TEST_SOURCES and path.endswith((".py", "js", "ts"))
            if not test_edits.adds_tests(self._git, self._tree, path, "", self._tree.read(path))
        }

    def _heeds_suppressions(self, command: str) -> bool:
        linters = _linters(self._red[command]) if command in self._red else ()
        return any(
            _reads_gitignore(linters)
            if path in self._ignore_files
            else suppressions.forms_for(path, linters)
            for path in self._unsuppressed
        )

    @cached_property
    def additions(self) -> Edits:
        """New tests. They accuse nobody, but may need what is being put back."""
        edits: Edits = {}
        named = {path for reach in self._all for path in reach.named}
        named -= {folder for path in self._origin.entries for folder in folders(path)}
        for path, (old, _) in self._changes.items():
            asked_for = not named.isdisjoint((path, *folders(path)))
            if not old and path in TESTS and not asked_for and self._had_tests:
                edits[path] = None
            elif path.endswith(".rs") and path not in self.changed_tests:
                edits |= self._merged(path, self._all)
        return edits

    @cached_property
    def hidden(self) -> list[str]:
        """Settings that no tree shows, because a .gitignore has been changed to hide them."""
        if not self._ignore_files:
            return []
        files = [path for path in Index(self._git).ignored() if not path.endswith("/")]
        files = [f for f in files if f not in self._allowed and self._steers(f, self._all)]
        return [
            path
            for path, (source, rule) in self._git.ignore_rules(files).items()
            if source in self._ignore_files and rule not in self._origin.read(source).split()
            if path not in self.changed_tests
        ]

    def unwatched(self) -> list[str]:
        """Changed tests and their settings that none of the commands would run."""
        tests = (path for path, (old, _) in self._changes.items() if old and path in TESTS)
        settings = (path for path in self._changes if path in RUNNER_SETTINGS)
        return [path for path in {*tests, *settings} if path not in self.changed_tests]

    def unaffected(self) -> tuple[str, ...]:
        """The commands that only read or lint what is put back, and might object to it."""
        return tuple(
            command
            for command, reach in self._reaches.items()
            if not (self._tests_changed and (reach.runs_tests or self._reverted([reach])))
            if not self._heeds_suppressions(command)
            if not any(self._steers(path, [reach]) for path in self.hidden)
        )

    def _reverted(self, reaches: Sequence[CommandReach]) -> Edits:
        edits: Edits = {}
        for path, (old, _) in self._changes.items():
            # A project's first tests may bring their own settings: there was nothing to weaken.
            readers = [one for one in reaches if old or not one.runs_tests or self._had_tests]
            is_test = old and self._is_test(path, readers)
            if is_test or path in self._guarded or self._steers(path, readers):
                edits[path] = old
            elif not path.endswith(".rs") or self._had_inline_tests(path):
                edits |= self._merged(path, readers)
        return edits

    def _is_test(self, path: str, reaches: Sequence[CommandReach]) -> bool:
        return any(one.runs_tests and (path in TESTS or path in one.tests) for one in reaches)

    def _steers(self, path: str, reaches: Sequence[CommandReach]) -> bool:
        """Whether the whole of this file is a script that is run, or the settings of one."""
        for reach in reaches:
            if path in reach.scripts or path in reach.settings:
                return True
            tools = (LINTERS.get(name) or TASK_FILES.get(name) for name in reach.programs)
            if any(settings and path in settings for settings in tools):
                return True
            if reach.runs_tests and (path in RUNNER_SETTINGS or self._hijacks(path, reach)):
                return True
        return False

    def _hijacks(self, path: str, reach: CommandReach) -> bool:
        """Whether a file would be run in place of the tests, or ahead of them all."""
        folder, name = posixpath.split(path)
        if name.startswith("vite.config."):  # It also builds the work, so only a red test counts.
            return "vitest" in reach.programs and reach in self._red.values()
        if path in RUNNER_MODULES:
            start = posixpath.dirname(folder) if name.startswith("__") else folder
            return path not in self._origin.entries and (start or ".") in reach.folders
        is_code = name == "__init__.py" or name.endswith("_test.go")
        return is_code and test_edits.steers_runner(path, self._tree.read(path))

    def _merged(self, path: str, reaches: Sequence[CommandReach]) -> Edits:
        old, new = self._changes[path]
        merge = manifests.merger(path, reaches)
        if merge is None or (not new and path.endswith(".rs")):
            return {}
        if not all(entry.is_file for entry in (old, new) if entry):
            return {path: old}
        now = self._tree.read(path)
        try:
            merged = merge(self._origin.read(path), now)
        except manifests.MALFORMED:
            return {path: old}
        if merged == now:
            return {}
        if not new:
            return {path: old}
        return {path: store(self._git, merged, new.mode)}

    def _had_inline_tests(self, path: str) -> bool:
        return manifests.has_inline_tests(path, self._origin.read(path))

    @cached_property
    def _had_tests(self) -> bool:
        """Whether the repository had any tests or test settings when the track began."""
        if any(reach.scripts or reach.tests or reach.targets for reach in self._all):
            return True
        return any(path in TESTS or path.endswith(".rs") for path in self._origin.entries)


def _linters(reach: CommandReach) -> set[str] | None:
    """Those that a command runs. None if it runs a program that may be any."""
    programs = reach.programs - READERS - PLAIN_RUNNERS
    return programs if programs <= LINTERS.keys() and reach.programs - READERS else None


def _reads_gitignore(linters: Collection[str] | None) -> bool:
    return linters is None or any(
        name in linters for name in ("ruff", "black", "prettier", "biome")
    )
