"""A check that is judged by its report files, which must be fresh."""

import hashlib
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import trio

from treadle.actors.checks import NO_REPORT, STALE_REPORT, Command, Reports, report_globs
from treadle.adapters.checks.reports import ReportResult, judge_reports, matching, shown
from treadle.adapters.git import paths
from treadle.adapters.git.git import Git
from treadle.adapters.runners.interface import RunnerReport, UnreadableReport, junit_tests
from treadle.app.effects.checks import command
from treadle.app.effects.checks.check_run import OUTPUT_CHARACTERS, CheckRun, Finding
from treadle.text.excerpts import excerpt
from treadle.text.shorten import listed


async def run(check_run: CheckRun, source: Reports) -> Finding:
    if source.command is None:
        judged = await trio.to_thread.run_sync(judge_found, check_run, source)
        return Finding(
            judged.passed, judged.summary, describe(check_run, judged, OUTPUT_CHARACTERS)
        )

    def stamps_now() -> list[str]:
        return [stamp(path) for path in find(check_run, source.files)]

    before = await trio.to_thread.run_sync(
        check_run.once, f"{check_run.effect.key}-before", stamps_now
    )

    def declared() -> Iterator[RunnerReport]:
        written = (path for path in find(check_run, source.files) if stamp(path) not in before)
        return junit_reports(written)

    ran = await command.run(check_run, Command(source.command), declared)
    exited = check_run.job.exit()
    if exited is None or exited.cause != "exited":
        return ran
    judged = await trio.to_thread.run_sync(judge_written, check_run, source, set(before))
    said = describe(check_run, judged, OUTPUT_CHARACTERS * 2 // 3)
    printed = excerpt([ran.output], OUTPUT_CHARACTERS - len(said) - 2)
    return ran._replace(
        passed=ran.passed and judged.passed,
        summary=judged.summary if ran.passed else f"{ran.summary}, {judged.summary}",
        output=f"{said}\n\n{printed}".strip(),
    )


def junit_reports(reports: Iterable[Path]) -> Iterator[RunnerReport]:
    """Other formats are passed over. `judge_reports` tells of one that is broken."""
    for path in reports:
        with suppress(UnreadableReport):
            if tests := junit_tests(path):
                yield RunnerReport(path.name, tests)


def judge_written(check_run: CheckRun, source: Reports, before: set[str]) -> ReportResult:
    """Only what this run of the command wrote counts. Leftovers beside that are passed over."""
    folder, written = Path(check_run.assignment.folder), set()
    for glob in source.files:
        found = matching(folder, glob)
        fresh = {path for path in found if stamp(path) not in before}
        if not found:
            return missing(glob)
        if not fresh:
            return stale(found, folder, "this run of the command did not write it")
        written |= fresh
    return judge_reports(sorted(written), folder, source.format)


def judge_found(check_run: CheckRun, source: Reports) -> ReportResult:
    """Every report must have been written in this round, or since the work last changed."""
    folder = Path(check_run.assignment.folder)
    if absent := [glob for glob in source.files if not matching(folder, glob)]:
        return missing(absent[0])
    found, work = find(check_run, source.files), work_files(check_run)
    changed, latest = max(((changed_at(path), path) for path in work), default=(0.0, folder))
    since = min(
        changed, check_run.context.job(check_run.effect.first_check_key).began() or math.inf
    )
    old = [path for path in found if written_at(path) < since]
    if old and check_run.effect.is_rerun:  # The swap has aged those that no check writes.
        if rewritten := [path for path in found if path not in old]:
            return judge_reports(rewritten, folder, source.format)
        return ReportResult(True, "not written again", ())
    if old:
        return stale(old, folder, f"{shown(latest, folder)} has changed since. Write it again")
    # A deleted file leaves no time behind, so note which files each report was first seen with.
    names = digest(map(str, work))
    if check_run.once(f"reports-{digest(map(stamp, found))}", lambda: names) != names:
        return stale(found, folder, "files have been added or deleted since. Write it again")
    return judge_reports(found, folder, source.format)


def find(check_run: CheckRun, globs: Iterable[str]) -> list[Path]:
    folder = Path(check_run.assignment.folder)
    return sorted({path for glob in globs for path in matching(folder, glob)})


def work_files(check_run: CheckRun) -> list[Path]:
    """The files of the round's tree, less every check's reports."""
    root = Path(check_run.assignment.workspace)
    git = Git(root, check_run.context.environment)
    listing = git.run("ls-tree", "-r", "-z", "--name-only", check_run.effect.tree).stdout
    reports = set(find(check_run, report_globs(check_run.effect.settings.checks)))
    files = (root / name for name in paths.split(listing))
    return [path for path in files if path not in reports]


def changed_at(path: Path) -> float:
    """By the inode's time, which a rename moves and no program can set."""
    with suppress(OSError):
        return path.lstat().st_ctime
    return 0.0


def written_at(path: Path) -> float:
    """A date in the future is not believed."""
    with suppress(OSError):
        return min((status := path.stat()).st_mtime, status.st_ctime)
    return 0.0


def stamp(path: Path) -> str:
    """Differs after any write to the file."""
    with suppress(OSError):
        return f"{(status := path.stat()).st_ino} {status.st_mtime_ns} {status.st_ctime_ns}"
    return ""


def digest(lines: Iterable[str]) -> str:
    return hashlib.sha256(os.fsencode("\0".join(lines))).hexdigest()[:32]


def missing(glob: str) -> ReportResult:
    return ReportResult(False, NO_REPORT, (f"No file matches {glob}.",))


def stale(reports: Iterable[Path], folder: Path, reason: str) -> ReportResult:
    names = listed([shown(path, folder) for path in reports])
    return ReportResult(False, STALE_REPORT, (f"Stale: {names}: {reason}.",))


def describe(check_run: CheckRun, judged: ReportResult, limit: int) -> str:
    lines = (line.encode(errors="replace").decode() for line in judged.lines)
    return check_run.context.redact(excerpt(lines, limit))
