"""`resume` with no name, which may take over a Ralph loop."""

import math
import time
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

from treadle.actors.track.actor import TRACK
from treadle.adapters.git.git import locate
from treadle.adapters.plans.bundle import PROMPT, load_bundle
from treadle.app.settings import config
from treadle.app.starting.request import StartRequest, TrackWork
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError
from treadle.interop.ralph_handover import LOOP_FILE, LoopFile


def find_resumable(tracks: Tracks, folder: Path, environment: Mapping[str, str]) -> str | LoopFile:
    """The workspace's unfinished track, or else the latest of its tracks and its loop file."""
    root = locate(folder, environment).root
    ours = [status for status in tracks.all().statuses if not status.elsewhere]
    here = [status for status in ours if status.workspace == str(root)]
    here = here or [
        status for status in ours if tracks.get(status.name).assignment.repository == str(root)
    ]
    if unfinished := [status.name for status in here if not status.outcome]:
        return unfinished[0]
    ends = ((tracks.log.last(TRACK.stream(status.name)), status.name) for status in here)
    ended, latest = max(((last.time, name) for last, name in ends if last), default=(-math.inf, ""))
    path = folder / LOOP_FILE
    if path.is_file() and path.stat().st_mtime > ended:
        loop = LoopFile(path)
        return name if (name := takeover_name(loop)) in tracks else loop
    if not latest:
        raise TreadleError(
            f"{root} has no track, and there is no {LOOP_FILE} here. Start one with `treadle run`."
        )
    return latest


def takeover_name(loop: LoopFile) -> str:
    """A loop always gets the same name, so it cannot be taken over twice."""
    return f"ralph-{sha256(repr((str(loop.path), loop.token)).encode()).hexdigest()[:6]}"


def takeover_request(
    loop: LoopFile, flags: config.Layer, folder: Path, environment: Mapping[str, str]
) -> StartRequest:
    if loop.complete:
        raise TreadleError(f"the loop in {loop.path} is complete. Start anew with `treadle run`.")
    if (seconds := loop.alive_until() - time.time()) > 0:
        raise TreadleError(
            f"the loop in {loop.path} has a live owner. Stop it there or, if that has died, "
            f"try again in {math.ceil(seconds)} s."
        )
    rules = {"loop": "ralph", "worktree": False}  # The loop's work so far is here.
    flags = {"max_iterations": loop.get("max_iterations", int), **rules, **flags}
    if loop.iteration > flags["max_iterations"]:
        raise TreadleError(
            f"the loop in {loop.path} has used its {flags['max_iterations']} iterations. "
            f"Allow more: treadle resume --max-iterations {2 * loop.iteration}"
        )
    plan = load_bundle(folder) if loop.get("bundle_mode", bool) else None
    plan, handover = loop.hand_over(plan)
    work = TrackWork(loop.task, plan, handover)
    task = f"@{PROMPT}" if plan else loop.task
    return StartRequest(task, takeover_name(loop), flags, folder, environment, work)


def takeover_notice(loop: LoopFile) -> str:
    model = "/".join(filter(None, (loop.get("model_provider", str), loop.get("model_id", str))))
    return (
        f"Not carried over: its model{f' ({model})' if model else ''} and thinking level, "
        "its conversation, and its counts of errors and rejections."
    )
