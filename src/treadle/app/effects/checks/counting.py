"""Counting the tests of a check that is a command."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from msgspec import structs

from treadle.actors.counting import Comparison, Excuse, Tally, count_tests
from treadle.adapters import runners
from treadle.adapters.git import paths
from treadle.adapters.git.guard.globs import users_globs
from treadle.adapters.git.trees import Tree
from treadle.adapters.runners.interface import Invocation, RunnerReport
from treadle.adapters.runners.lists import combine
from treadle.app.effects.checks.check_run import CheckRun, Finding
from treadle.app.kept_lists import KeptLists
from treadle.engine.jobs import spool
from treadle.engine.jobs.output import JobOutput

PROBLEM_CHARACTERS = 300

DeclaredReports = Callable[[], Iterable[RunnerReport]]
"""Gives the reports that the check names, which count if no runner has reported."""


class TestCounter:
    """Its state is in the spool, so a host that adopts the job can go on. Methods block."""

    def __init__(self, check_run: CheckRun, command: str, wanted: Comparison) -> None:
        self._check_run, self._command, self._wanted = check_run, command, wanted
        self._context = check_run.context
        git, name = check_run.workspace.git, check_run.assignment.name
        self._lists = KeptLists(self._context.spool, git, name)
        self.folder = (self._context.spool / "test-reports").resolve() / check_run.effect.key

    def hooked_command(self) -> list[str]:
        return runners.hooked_command(self._run)

    def add_to(self, finding: Finding, declared: DeclaredReports = tuple) -> Finding:
        key = f"{self._check_run.effect.key}-tests"
        list_id, problems = self._check_run.once(key, lambda: self._read(declared))
        shutil.rmtree(self.folder, ignore_errors=True)
        if (now := self._lists.load(list_id)) is not None:
            tests = count_tests(list_id, now, self._wanted, self._lists.load, self._excuses())
            finding = finding._replace(tests=tests)
        if not problems:
            return finding
        said = "\n".join(f"{problem}, so the check cannot pass." for problem in problems)
        return finding._replace(
            passed=False,
            summary=f"{finding.summary}, but {problems[0]}" if finding.passed else finding.summary,
            output=f"{finding.output}\n\n{said}".lstrip("\n"),
        )

    def recount(self, earlier: Tally) -> Tally:
        """The tests of an earlier run, compared as this one's would be."""
        if (now := self._lists.load(earlier.list_id)) is None:
            return earlier
        tally = count_tests(earlier.list_id, now, self._wanted, self._lists.load, self._excuses())
        return structs.replace(tally, flaky=earlier.flaky)

    @cached_property
    def _run(self) -> Invocation:
        assignment, wanted = self._check_run.assignment, self._wanted
        root, cwd = Path(assignment.workspace).resolve(), Path(assignment.folder).resolve()
        run = Invocation(self._command, root, cwd, self.folder, self._context.environment)
        if wanted.rerun != "old_code":
            return run
        return replace(
            run,
            old_code=True,
            only=tuple(map(paths.unspell, wanted.only)),
            claimed=self._lists.load(wanted.claimed) or {},
            start=self._lists.load(wanted.start) or {},
        )

    def _read(self, declared: DeclaredReports) -> tuple[str, list[str]]:
        """The id of the list, which is empty if the tests are not counted, and any problems."""
        job, start = self._check_run.job, self._wanted.start
        run = replace(self._run, output=JobOutput(job.stdout).blocks, began=job.began() or 0.0)
        reports = list(runners.read_reports(run)) or list(declared())
        if not reports and not start:
            return "", []
        problems = [f"{report.runner} {report.problem}" for report in reports if report.problem]
        list_id = self._lists.save(combine(reports, self._clean, self._lists.load(start) or ()))
        spool.sync(self._lists.path(list_id))
        cleaned = (self._context.clean(problem, PROBLEM_CHARACTERS) for problem in problems)
        return list_id, list(dict.fromkeys(cleaned))[:5]

    def _clean(self, names: str) -> str:
        """A name may hold a path, which would differ in another checkout."""
        for root in (str(self._run.root), self._check_run.assignment.workspace):
            names = names.replace(f"{root}/", "")
        return self._context.redact(names)

    def _excuses(self) -> Callable[[str], Excuse | None]:
        check_run, trees = self._check_run, self._wanted.merged
        globs = check_run.effect.settings.allow_test_changes
        allowed = users_globs(check_run.workspace.git, globs, check_run.assignment.subfolder)
        merged: dict[str, Excuse] = {}
        if trees:
            before, after = (Tree(check_run.workspace.git, name) for name in trees)
            edited = after.changes(Tree(check_run.workspace.git, check_run.effect.tree))
            merged = {
                file: "merged and edited" if file in edited else "merged"
                for file in before.changes(after)
            }
        if not globs and not merged:
            return lambda _: None

        @cache
        def for_file(file: str) -> Excuse | None:
            return merged.get(file) or ("allowed" if file in allowed else None)

        return lambda name: for_file(name.partition("::")[0])
