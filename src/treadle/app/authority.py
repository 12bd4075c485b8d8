"""Refusing to let a supervised agent or check do what only a person may."""

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from treadle.actors.track.messages import CancelRepair, Command, EnableRepair, RequestHalt, Start
from treadle.adapters.home import SPOOLS, Home
from treadle.engine.jobs import spool
from treadle.engine.jobs.wakeup import has_listener
from treadle.errors import Refusal

_client: ContextVar[int | None] = ContextVar("client", default=None)


@contextmanager
def on_behalf_of(pid: int) -> Iterator[None]:
    """Within this, a command has the authority of that process, and not of this one."""
    token = _client.set(pid)
    try:
        yield
    finally:
        _client.reset(token)


def person() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid {os.getuid()}"


def authorise(home: Home, command: Command) -> None:
    """Anyone may halt a track, or start one: admission vets its flags. The rest is a person's."""
    if isinstance(command, EnableRepair) or (isinstance(command, Start) and command.policy):
        require_person(home, "enable repair")
    elif not isinstance(command, Start | RequestHalt | CancelRepair):
        require_person(home, "settle an inbox item, or resume, restart or speak to a track")


def require_person(home: Home, act: str) -> None:
    """`act` completes "only a person may"."""
    if supervised(home):
        raise Refusal(
            f"only a person may {act}, and this command comes from an agent or check that "
            "Treadle supervises. Ask the person to type it in a terminal of their own."
        )


def supervised(home: Home) -> bool:
    """Whether the asker has the mark of a job in this state folder, or its live keeper above."""
    tokens, keepers = job_tokens_and_keepers(_client.get())
    if not tokens and not keepers:
        return False
    for path in home.glob(f"{SPOOLS}/*/*/{spool.FACTS}"):
        with suppress(FileNotFoundError):  # A bid for a job is renamed when it wins.
            facts = spool.JobFacts(path.read_bytes())
            if facts.token in tokens:
                return True
            if facts.keeper in keepers and has_listener(path.with_name(spool.WAKEUP_PIPE)):
                return True
    return False


def job_tokens_and_keepers(pid: int | None) -> tuple[list[str], set[int]]:
    """The tokens that a process carries, and the keepers above it. By default, this process."""
    import psutil

    from treadle.engine.jobs.descendants import UNREADABLE

    try:
        process = psutil.Process(pid)
        environment = os.environ if pid is None else process.environ()
        ancestors = process.parents()
        if pid is not None and not process.cmdline():  # Exiting, so the above may be blank.
            raise psutil.NoSuchProcess(pid)
    except UNREADABLE as error:
        raise Refusal(
            "only a person may do that, and the process that asked cannot be inspected. "
            "It must run on this machine, as you, and wait for the reply."
        ) from error
    keepers = set()
    for ancestor in ancestors:
        with suppress(*UNREADABLE):
            if spool.KEEPER_MARK in ancestor.cmdline():
                keepers.add(ancestor.pid)
    return environment.get(spool.MARK, "").split(), keepers
