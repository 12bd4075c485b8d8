"""A check that is a shell command, run under a keeper."""

from collections.abc import Sequence

import trio

from treadle.actors.checks import Command
from treadle.actors.track.pending import RunCheck
from treadle.adapters.checks.admission import Concurrency, admitted
from treadle.app.effects.checks.check_run import OUTPUT_CHARACTERS, CheckRun, Finding
from treadle.app.effects.checks.counting import DeclaredReports, TestCounter
from treadle.engine.jobs.job import START
from treadle.engine.jobs.spec import Spec


async def run(
    check_run: CheckRun,
    source: Command,
    declared: DeclaredReports = tuple,
    writable: Sequence[str] = (),
) -> Finding:
    job, wanted = check_run.job, check_run.effect.compare_tests_with
    counter = (
        TestCounter(check_run, source.command, wanted)
        if wanted and check_run.effect.check.command
        else None
    )
    if not check_run.effect.interrupt:
        job.allow(START, check_run.seconds)
        async with admitted(
            check_run.context.home.check_tickets, job, concurrency(check_run.effect)
        ):
            if not job.taken():
                await launch(check_run, source.command, counter, writable)
            await job.wait()
    await job.end()
    finding = await trio.to_thread.run_sync(finding_from_exit, check_run)
    if counter and not finding.cut:
        return await trio.to_thread.run_sync(counter.add_to, finding, declared)
    return finding


def concurrency(effect: RunCheck) -> Concurrency:
    return "none" if effect.alone else "no_exclusive" if effect.check.exclusive else "any"


async def launch(
    check_run: CheckRun, command: str, counter: TestCounter | None, writable: Sequence[str]
) -> None:
    context, folder = check_run.context, check_run.assignment.folder
    argv = ["/bin/sh", "-c", command]
    if counter:
        argv = await trio.to_thread.run_sync(counter.hooked_command)
        writable = [*writable, str(counter.folder)]
    spec = Spec(argv, folder, context.environment, check_run.seconds, b"", merge_stderr=True)
    await context.launch(check_run.job, spec, check_run.effect.settings.containment, writable)


def finding_from_exit(check_run: CheckRun) -> Finding:
    job = check_run.job
    exited, output = job.exit(), check_run.context.excerpt(job.stdout, OUTPUT_CHARACTERS)
    if exited is None or exited.cause != "exited":
        return check_run.unfinished(output)
    summary = f"killed by signal {-exited.status}" if exited.status < 0 else f"exit {exited.status}"
    return Finding(exited.status == 0, summary, output, job.elapsed())
