"""The commands that start, direct and show watches."""

import os
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from treadle.app import daemon
from treadle.app.commands.command import (
    AGENT_SETTINGS,
    NO_FLAGS,
    Caller,
    CommandReply,
    CommandRequest,
    Environment,
    Flags,
    Folder,
    McpTool,
    command,
)
from treadle.app.settings.options import OPTIONS
from treadle.app.tracks import Tracks
from treadle.app.watches.commands import Watches
from treadle.app.watches.options import TERMS
from treadle.views.watches import WatchStatus

GitHubName = Annotated[str, Meta(description="OWNER/REPO. By default, this folder's.")]


class WatchDone(CommandReply, frozen=True):
    watch: WatchStatus
    understood: str
    warnings: tuple[str, ...]

    def ensure_host(self, tracks: Tracks) -> "WatchDone":
        watches = Watches(tracks)
        if not watches.get(self.watch.github).idle:
            daemon.ensure_running(tracks.home)
        status = watches.status(watches.get(self.watch.github))
        return WatchDone(status, self.understood, self.warnings)


class StartWatchRequest(CommandRequest, frozen=True):
    """Work through a repository's labelled issues. A watch that exists takes the new terms."""

    folder: Folder
    environment: Environment
    terms: Flags = NO_FLAGS
    settings: Flags = NO_FLAGS


@command(
    person_only="start a watch",
    mcp=McpTool(
        "watch_start",
        "Start a new watch, which works through a GitHub repository's labelled issues, each in a "
        "worktree. It never pushes: each branch waits in the inbox for a person.",
        options=(*AGENT_SETTINGS, "github", "label", "every"),
    ),
    options={"terms": TERMS, "settings": OPTIONS},
)
def start(caller: Caller, request: StartWatchRequest) -> WatchDone:
    from treadle.app.watches.start import WatchRequest, start_watch  # It imports trio and httpx.

    watches = Watches(caller.tracks)
    asked = WatchRequest(request.terms, request.settings, Path(request.folder), request.environment)
    watch, warnings = start_watch(
        watches, asked, caller.key, only_new=caller.is_agent, by=caller.by
    )
    return WatchDone(watches.status(watch), "start watching", warnings)


class DirectWatchRequest(CommandRequest, frozen=True):
    """Direct a watch in plain words: "status", "go", "idle", "just issues", "skip CI" or "poll
    every hour"."""

    words: str
    github: GitHubName | None = None


@command(
    person_only=None,  # All but "status" and "idle" need a person.
    web="/watches/{github:path}/say",
    mcp=McpTool(
        "watch_say",
        f"{DirectWatchRequest.__doc__} Each gives its board. "
        'A watch that pushes takes only "status" and "idle".',
    ),
)
def direct(caller: Caller, request: DirectWatchRequest) -> WatchDone:
    watches = Watches(caller.tracks)
    name = watches.choose(request.github, Path.cwd(), os.environ).name
    reply = watches.say(name, request.words, caller.by, caller.key, may_push=not caller.is_agent)
    return WatchDone(watches.status(watches.get(name)), reply, ())


class StopWatchRequest(CommandRequest, frozen=True):
    """Make a watch idle: it scans no more, and begins nothing. Running tracks continue."""

    github: GitHubName | None = None


@command(person_only=None, web="/watches/{github:path}/stop", mcp=McpTool("watch_stop"))
def stop(caller: Caller, request: StopWatchRequest) -> WatchDone:
    return direct(caller, DirectWatchRequest("idle", request.github))


class ListWatchesRequest(CommandRequest, frozen=True):
    """Show the board of one watch, or of each. GitHub is not asked."""

    github: str | None = None


class WatchList(CommandReply, frozen=True, tag="Watches"):
    watches: list[WatchStatus]
    warnings: tuple[str, ...]
    """One for each watch that cannot be read."""


@command(person_only=None, read_only=True)
def list_watches(caller: Caller, request: ListWatchesRequest) -> WatchList:
    watches = Watches(caller.tracks)
    every, unreadable = ([watches.get(request.github)], []) if request.github else watches.all()
    return WatchList([*map(watches.status, every)], (*map(str, unreadable),))
