"""The tools that command. Their docstrings are what the model reads.

The caller is an agent. So no argument here grants or loosens anything, a start never takes over
what a person has set up, and words never answer for one.
"""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from msgspec import Meta
from msgspec.structs import asdict

from treadle.actors.track.messages import RequestHalt, Say
from treadle.actors.track.values import Halt
from treadle.app.authority import person
from treadle.app.force_stop import stop_now
from treadle.app.settings.options import OPTIONS, Option
from treadle.app.starting import admission, wakeup
from treadle.app.starting.preparation import Request, folder_named
from treadle.app.tracks import Tracks
from treadle.app.watches import terms
from treadle.app.watches.commands import Watches
from treadle.app.watches.options import TERMS
from treadle.app.watches.watch_start import start as start_watch
from treadle.engine.actor import Value
from treadle.errors import TreadleError
from treadle.text import values
from treadle.ui.ipc import lifecycle
from treadle.ui.ipc.ensure_host import see_hosted
from treadle.ui.mcp.read_tools import OneTrack
from treadle.ui.mcp.tools import Arguments, Tool
from treadle.views.status import Status
from treadle.views.watches import WatchStatus

Read = TypeVar("Read")

Duration = Annotated[str, Meta(description='Such as "90s" or "1h30m".')]
Repository = Annotated[str, Meta(description="OWNER/REPO. By default, this folder's.")]


class Work(Arguments, frozen=True, kw_only=True):
    folder: Annotated[str, Meta(description="In a git repository. By default, this one.")] = "."
    agent: Annotated[str, Meta(description="Such as claude, codex or pi.")] | None = None
    model: str | None = None
    effort: str | None = None
    loop: Literal["ralph", "converge"] | None = None
    checks: Annotated[list[str], Meta(description="Shell commands that must pass.")] | None = None
    max_iterations: int | None = None
    max_turns: int | None = None
    max_tokens: int | None = None
    max_cost: Annotated[float, Meta(description="In US dollars.")] | None = None
    max_time: Duration | None = None


class NewTrack(Work, frozen=True):
    task: Annotated[str, Meta(description="What the agent is to do, or @FILE.")]
    name: str | None = None
    worktree: Annotated[bool, Meta(description="Work apart, on a new branch.")] | None = None
    base: Annotated[str, Meta(description="Where that branch starts.")] | None = None
    plan: Annotated[str, Meta(description="A checklist file to work through.")] | None = None


class NewWatch(Work, frozen=True):
    github: Repository | None = None
    label: Annotated[str, Meta(description="Of the issues to work on.")] | None = None
    every: Duration | None = None


class Prompt(OneTrack, frozen=True):
    text: str
    id: Annotated[str, Meta(description="Said again with this, it acts once.")] | None = None


class Stop(OneTrack, frozen=True):
    now: Annotated[bool, Meta(description="Interrupt the turn, and wait for its end.")] = False


class OneWatch(Arguments, frozen=True, kw_only=True):
    github: Repository | None = None


class Direction(OneWatch, frozen=True):
    words: str


class TrackDone(Value, frozen=True):
    track: Status
    changed: bool
    warnings: tuple[str, ...]


class WatchDone(Value, frozen=True):
    watch: WatchStatus
    understood: str
    warnings: tuple[str, ...]


def start(tracks: Tracks, asked: NewTrack) -> TrackDone:
    """Start a new track, and return at once: an agent works on the task, unattended, until the
    checks pass. Settings that are left out come from treadle.toml."""
    flags = {**given(asked, OPTIONS), "detach": True}
    request = Request(asked.task, asked.name, flags, folder_of(asked), os.environ, by=source())
    return hosted(tracks, *admission.run(tracks, request, key(), only_new=True))


def say(tracks: Tracks, asked: Prompt) -> TrackDone:
    """Tell a track's agent something, in a turn of its own. An ended track is woken. This cannot
    answer an inbox item."""
    words = Say(read("text", values.text, asked.text), source(), may_answer=False)
    changed = wakeup.say(tracks, asked.name, words, os.environ, key(asked.id))
    return hosted(tracks, asked.name, changed)


def stop(tracks: Tracks, asked: Stop) -> TrackDone:
    """End a track when its turn has finished, or now. Its files stay as they are."""
    name, own = tracks.get(asked.name).name, key()
    if asked.now:
        stop_now(tracks, name, source(), own)
    else:
        tracks.command(name, RequestHalt(Halt.STOP, by=source()), own)
    return hosted(tracks, name, tracks.commanded(name, own))


def watch_start(tracks: Tracks, asked: NewWatch) -> WatchDone:
    """Start a new watch, which works through a GitHub repository's labelled issues, each in a
    worktree. It never pushes: each branch waits in the inbox for a person."""
    watches = Watches(tracks)
    request = terms.WatchRequest(
        given(asked, TERMS), given(asked, OPTIONS), folder_of(asked), os.environ
    )
    watch, warnings = start_watch(watches, request, key(), only_new=True, by=source())
    return watched(watches, watch.name, "start watching", warnings)


def watch_say(tracks: Tracks, asked: Direction) -> WatchDone:
    """Direct a watch in plain words: "status", "go", "idle", "just issues", "skip CI" or "poll
    every hour". Each gives its board. A watch that pushes takes only "status" and "idle"."""
    watches = Watches(tracks)
    name = watches.choose(asked.github, Path.cwd(), os.environ).name
    heard = watches.say(name, asked.words, source(), key(), may_push=False)
    return watched(watches, name, heard.understood)


def watch_stop(tracks: Tracks, asked: OneWatch) -> WatchDone:
    """Make a watch idle: it scans no more, and begins nothing. Tracks at work go on."""
    return watch_say(tracks, Direction("idle", github=asked.github))


TOOLS = (
    Tool(start, writes=True),
    Tool(say, writes=True),
    Tool(stop, writes=True),
    Tool(watch_start, writes=True),
    Tool(watch_say, writes=True),
    Tool(watch_stop, writes=True),
)


def source() -> str:
    return f"{person()}'s agent, over MCP"


def key(chosen: str | None = None) -> str:
    """It becomes the cause of the command's events, so each of them tells its source."""
    return f"mcp/{chosen or os.urandom(8).hex()}"


def given(asked: Work, options: Iterable[Option]) -> dict[str, object]:
    """The arguments that are among these options, read as their flags are."""
    typed = {name: value for name, value in asdict(asked).items() if value is not None}
    readers = {option.key: option.kind.read for option in options}
    return {name: read(name, readers[name], typed[name]) for name in typed if name in readers}


def read(name: str, reader: Callable[[object], Read], value: object) -> Read:
    try:
        return reader(value)
    except ValueError as error:
        raise TreadleError(f'"{name}" cannot be used: {error}.') from error


def folder_of(asked: Work) -> Path:
    return folder_named(asked.folder, Path.cwd())


def hosted(tracks: Tracks, name: str, changed: bool, warnings: tuple[str, ...] = ()) -> TrackDone:
    warnings += see_hosted(tracks, name)
    return TrackDone(tracks.status(tracks.get(name)), changed, warnings)


def watched(
    watches: Watches, name: str, understood: str, warnings: tuple[str, ...] = ()
) -> WatchDone:
    if not watches.get(name).idle:
        lifecycle.ensure_running(watches.tracks.home)
    return WatchDone(watches.status(watches.get(name)), understood, warnings)
