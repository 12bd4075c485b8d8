"""A check that is a shell command, run under a keeper."""

import trio

from treadle.actors.checks import Command
from treadle.process.job import START
from treadle.process.launcher import Spec
from treadle.service.checks.trial import OUTPUT_CHARACTERS, Finding, Trial


async def run(trial: Trial, source: Command) -> Finding:
    site, job, seconds = trial.site, trial.job, trial.seconds
    if not trial.effect.interrupt:
        job.allow(START, seconds)
        argv, folder = ["/bin/sh", "-c", source.command], trial.assignment.folder
        spec = Spec(argv, folder, site.environment, seconds, stdin=b"", merge_stderr=True)
        await site.launch(job, spec, trial.effect.settings.containment)
        await job.wait()
    await job.end()
    exited = job.exit()
    output = await trio.to_thread.run_sync(site.excerpt, job.stdout, OUTPUT_CHARACTERS)
    if exited is None or exited.cause != "exited":
        return trial.unfinished(output)
    summary = f"killed by signal {-exited.status}" if exited.status < 0 else f"exit {exited.status}"
    return Finding(exited.status == 0, summary, output, job.elapsed())
