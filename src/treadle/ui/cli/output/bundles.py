"""What to type once a track has written a `.ralph/` bundle."""

import shlex
from pathlib import Path
from typing import Any

from treadle.actors.settings import Settings
from treadle.actors.track.state import Track
from treadle.adapters.plans import bundle
from treadle.app.settings.options import OPTIONS
from treadle.app.starting.plan_track import CONTAINMENT, PROMPT

SPARE_ITERATIONS = 5  # At least, for items that regress and are done again.


def run_command(track: Track, here: Path) -> str:
    """What to type to have the same agent carry out the bundle that this track wrote."""
    folder, usual = Path(track.assignment.folder), Settings()
    items = len(bundle.load_bundle(folder).items)
    iterations = items + max(SPARE_ITERATIONS, items // 2)
    turns = iterations * usual.max_turns // usual.max_iterations
    agent = ("agent_command",) if track.settings.agent_command else ("agent", "model", "effort")
    values: dict[str, Any] = {
        key: getattr(track.settings, key) for key in (*agent, *CONTAINMENT)
    } | {
        "max_iterations": iterations,
        "max_turns": turns if turns > usual.max_turns else None,
    }
    words = ["treadle", "run", PROMPT]
    for option in OPTIONS:
        value = values.get(option.key)
        if value and not (option.key in CONTAINMENT and value == getattr(usual, option.key)):
            for each in value if option.kind.many else [value]:
                words += [option.flag, str(each)]
    command = shlex.join(words)
    return command if folder == here else f"cd {shlex.quote(str(folder))} && {command}"
