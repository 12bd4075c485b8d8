"""Refusing to let a supervised agent or check do what only a person may."""

import os
from contextlib import suppress

from treadle.actors.track.messages import Command, RequestHalt, Start
from treadle.errors import Refusal
from treadle.process import spool
from treadle.process.bell import has_listener
from treadle.service.home import Home


def authorise(home: Home, command: Command) -> None:
    """Anyone may halt a track, or start one: admission vets its flags. The rest is a person's."""
    if not isinstance(command, Start | RequestHalt):
        require_person(home, "settle an inbox item, or resume or restart a track")


def require_person(home: Home, act: str) -> None:
    """`act` completes "only a person may"."""
    if supervised(home):
        raise Refusal(
            f"only a person may {act}, and this command comes from an agent or check that "
            "Treadle supervises. Ask the person to type it in a terminal of their own."
        )


def supervised(home: Home) -> bool:
    """Whether this process has the mark of a job in this state folder, or its live keeper above."""
    tokens, keepers = os.environ.get(spool.MARK, "").split(), keepers_above()
    if not tokens and not keepers:
        return False
    for path in home.spools.glob(f"*/*/{spool.FACTS}"):
        with suppress(FileNotFoundError):  # A bid for a job is renamed when it wins.
            facts = spool.Facts(path.read_bytes())
            if facts.token in tokens:
                return True
            if facts.keeper in keepers and has_listener(path.with_name(spool.BELL)):
                return True
    return False


def keepers_above() -> set[int]:
    import psutil

    keepers = set()
    for ancestor in psutil.Process().parents():
        with suppress(psutil.Error):
            if spool.FORK_SERVER in ancestor.cmdline():
                keepers.add(ancestor.pid)
    return keepers
