"""A check that is a shell command, run under a keeper."""

import trio

from treadle.actors.checks import Command
from treadle.app.effects.checks.check_run import OUTPUT_CHARACTERS, CheckRun, Finding
from treadle.engine.jobs.job import START
from treadle.engine.jobs.launcher import Spec


async def run(check_run: CheckRun, source: Command) -> Finding:
    context, job, seconds = check_run.context, check_run.job, check_run.seconds
    if not check_run.effect.interrupt:
        job.allow(START, seconds)
        argv, folder = ["/bin/sh", "-c", source.command], check_run.assignment.folder
        spec = Spec(argv, folder, context.environment, seconds, stdin=b"", merge_stderr=True)
        await context.launch(job, spec, check_run.effect.settings.containment)
        await job.wait()
    await job.end()
    exited = job.exit()
    output = await trio.to_thread.run_sync(context.excerpt, job.stdout, OUTPUT_CHARACTERS)
    if exited is None or exited.cause != "exited":
        return check_run.unfinished(output)
    summary = f"killed by signal {-exited.status}" if exited.status < 0 else f"exit {exited.status}"
    return Finding(exited.status == 0, summary, output, job.elapsed())
