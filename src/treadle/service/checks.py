"""Running one check under a keeper."""

import trio

from treadle.actors.checks import CheckResult
from treadle.actors.track.messages import Checked
from treadle.actors.track.pending import RunCheck
from treadle.actors.track.settings import Assignment
from treadle.process.job import START, Exit
from treadle.process.launcher import Spec
from treadle.service.site import Site
from treadle.text.durations import format_duration
from treadle.text.fingerprints import fingerprint

OUTPUT_CHARACTERS = 6_000  # Room for a few failures in a prompt, even with several checks.


async def run_check(site: Site, assignment: Assignment, effect: RunCheck) -> Checked:
    job = site.job(effect.key)
    seconds = min(effect.timeout, effect.seconds_left)
    if not effect.interrupt:
        job.allow(START, seconds)
        argv = ["/bin/sh", "-c", effect.check.command]
        spec = Spec(
            argv, assignment.folder, site.environment, seconds, stdin=b"", merge_stderr=True
        )
        await site.launcher.launch(job, spec)
        await job.wait()
    await job.end()
    exited = job.exit()
    output = await trio.to_thread.run_sync(site.excerpt, job.stdout, OUTPUT_CHARACTERS)
    timed_out = exited is not None and exited.cause == "deadline" and seconds == effect.timeout
    finished = exited is not None and exited.cause == "exited"
    result = CheckResult(
        name=effect.check.name,
        passed=finished and exited is not None and exited.status == 0,
        summary=f"timed out after {format_duration(seconds)}" if timed_out else summary(exited),
        output=output,
        fingerprint=fingerprint(output),
        seconds=job.elapsed(),
        attempt=effect.attempt,
    )
    return Checked(effect.key, result, cut=not finished and not timed_out)


def summary(exited: Exit | None) -> str:
    if exited is None or exited.cause != "exited":
        return "cut short"
    return f"killed by signal {-exited.status}" if exited.status < 0 else f"exit {exited.status}"
