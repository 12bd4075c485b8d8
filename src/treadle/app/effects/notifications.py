"""Each attempt at a notification is a job, so a host's death neither loses nor repeats it."""

import os
import shutil
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
import trio

from treadle.actors.agent import Containment
from treadle.actors.outbox import Notified, Notify
from treadle.adapters.home import Home
from treadle.adapters.notify import formats, webhooks
from treadle.app.effects.context import EffectContext
from treadle.engine.jobs.spec import Spec
from treadle.text.durations import format_duration

POSTER = (sys.executable, "-P", "-m", "treadle.adapters.notify.poster")
ERROR_CHARACTERS = 500
NOT_FOUND = 127  # From the shell.


async def send(context: EffectContext, effect: Notify) -> Notified:
    target, job = effect.target, context.job(effect.key)
    who = f"the {target.kind} " + ("webhook" if target.kind in formats.POSTS else "notice")
    if not job.taken():
        longest = target.longest_wait  # If the clock went back.
        await trio.sleep(min(max(0, effect.at - time.time()), longest))
        spec = spec_of(effect, context.home, context.environment)
        if not shutil.which(spec.argv[0], path=spec.env.get("PATH")):
            return Notified(effect.key, f"{who}: {spec.argv[0]} is not on PATH", final=True)
        # It is the person's own, so no sandbox holds it and no variable is withheld.
        await context.launch(job, spec, Containment(pass_env=tuple(spec.env)))
    await job.wait()
    await job.end()
    exited = job.exit()
    if exited is None or exited.cause != "exited":
        late = exited and exited.cause == "deadline"
        problem = f"timed out after {format_duration(effect.seconds)}" if late else "cut short"
        return Notified(effect.key, f"{who}: {problem}")
    if exited.status == 0:
        return Notified(effect.key)
    said = await trio.to_thread.run_sync(context.excerpt, job.stdout, ERROR_CHARACTERS)
    problem, retry_after = f"exit {exited.status}. {said}".removesuffix(". "), 0
    if target.kind in formats.POSTS:
        with suppress(msgspec.DecodeError):  # The poster died before it could report.
            problem, retry_after = msgspec.json.decode(said, type=tuple[str, int])
    if retry_after:
        problem += f", and asked for a wait of {retry_after:,} s"
    final = exited.status in (os.EX_CONFIG, NOT_FOUND)
    return Notified(effect.key, f"{who}: {problem}", final, retry_after)


def spec_of(effect: Notify, home: Home, environment: Mapping[str, str]) -> Spec:
    target, notification, variables = effect.target, effect.notification, dict(environment)
    match target.kind:
        case "command":
            argv, stdin = (
                ["/bin/sh", "-c", target.address],
                msgspec.json.encode(notification) + b"\n",
            )
            variables |= formats.variables(notification)
        case "desktop":
            argv, stdin = formats.desktop(notification, sys.platform), b""
        case shape:
            argv = [*POSTER, str(webhooks.path_of(home, target.address))]
            stdin = msgspec.json.encode(formats.POSTS[shape](notification))
    if target.distrusted:
        places = (Path(place) for place in os.get_exec_path(environment))
        safe = (str(at) for at in places if not at.is_relative_to(target.distrusted))
        variables["PATH"] = os.pathsep.join(safe) or os.defpath
    # Not the workspace: an agent writes that, and `gc` may have removed it.
    folder = next(at for at in (environment.get("HOME"), "/") if at and Path(at).is_dir())
    return Spec(argv, folder, variables, effect.seconds, stdin, merge_stderr=True)
