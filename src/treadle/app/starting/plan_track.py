"""The track that writes a `.ralph/` bundle. Run as a module, this is that track's one check."""

import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from treadle.actors.checks import Check, Command
from treadle.actors.track.state import Track
from treadle.adapters.git.git import locate
from treadle.adapters.plans import bundle
from treadle.adapters.plans.bundle import planning_task
from treadle.app.settings import config
from treadle.app.starting import preflight
from treadle.app.starting.request import StartRequest, TrackWork
from treadle.app.starting.resume import existing_track
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError

PROMPT = f"@{bundle.PROMPT}"
CHECK = Check("bundle", Command(shlex.join([sys.executable, "-P", "-m", __spec__.name])))
ALL_BUT_THE_BUNDLE = (":/**", "!/.ralph/**")

CONTAINMENT = (
    *("permissions", "block_tools"),
    *("pass_env", "sandbox", "sandbox_write", "sandbox_command"),
)
CONFIGURABLE = (
    *("agent", "agent_command", "model", "effort"),
    *("max_turns", "max_tokens", "max_cost", "max_time", "retry_delay"),
    *CONTAINMENT,
)
"""The rest of `treadle.toml` is about doing the work."""
SETTINGS = (*CONFIGURABLE, "review", "reviewer")
"""All that a person sets for this track."""


def request(
    tracks: Tracks,
    goal: str,
    name: str | None,
    flags: config.Layer,
    folder: Path,
    environment: Mapping[str, str],
) -> StartRequest:
    task = planning_task(preflight.read_task(goal, folder))
    location = locate(folder, environment)
    rules = {"loop": "converge", "protect": ALL_BUT_THE_BUNDLE, "checks": (CHECK,)}
    asked = StartRequest(
        task,
        name,
        {**flags, **rules},
        folder,
        environment,
        TrackWork(task),
        configurable=CONFIGURABLE,
        defaults={"review": False},
    )
    existing = [file for file in bundle.FILES if os.path.lexists(folder / file)]
    if existing and not existing_track(tracks, asked, str(location.root)):
        raise TreadleError(
            f"{folder / existing[0]} exists, and would be overwritten. "
            f"Move .ralph/ away, or run that bundle: treadle run {PROMPT}"
        )
    return asked


def wrote_bundle(track: Track) -> bool:
    ours = any((check.command or "").endswith(__spec__.name) for check in track.settings.checks)
    return ours and track.conclusion is not None and track.conclusion.verified


def validate(folder: Path, environment: Mapping[str, str]) -> None:
    """Refuse all that `treadle run` would, and a bundle that takes any work as done."""
    plan = bundle.load_bundle(folder)
    preflight.read_task(PROMPT, folder)
    if done := [str(number) for number, item in enumerate(plan.items, 1) if item.done]:
        raise TreadleError(
            f'{plan.path}: "passes" is true in item {", ".join(done)}. '
            "Set it to false, or leave out what is done already."
        )
    for gate in plan.gates:
        preflight.vet_command("the gate", gate.command or "", folder, environment)


if __name__ == "__main__":
    try:
        validate(Path.cwd(), os.environ)
    except TreadleError as error:
        sys.exit(str(error))
