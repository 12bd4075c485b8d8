"""The commands that show tracks and their hosts, and steer a track that exists."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated

from msgspec import Meta

from treadle.actors.track.messages import RequestHalt, Say, Skip, Withdraw
from treadle.actors.track.values import Halt, Prompt
from treadle.app.commands.command import (
    Caller,
    CommandReply,
    CommandRequest,
    Done,
    Environment,
    Folder,
    McpTool,
    Offset,
    PageSize,
    TrackName,
    command,
    usable_text,
)
from treadle.app.recent import RECENT_SECONDS, recent_tracks
from treadle.engine.actor import Value
from treadle.views.hosts import HostStatus
from treadle.views.status import Status, moment


class TrackList(CommandReply, frozen=True, tag="Tracks"):
    tracks: list[Status]
    more: bool
    warnings: tuple[str, ...] = ()
    """One for each track that cannot be read."""
    updated_at: Mapping[str, datetime] = {}
    """When each of a list's tracks had its latest event."""


class ListTracksRequest(CommandRequest, frozen=True):
    """List the tracks, oldest first."""

    offset: Offset = 0
    limit: PageSize = 100
    recent_in: Folder | None = None
    """Only the unfinished and recent tracks of this folder's repository."""


@command(person_only=None, mcp=McpTool("tracks"), read_only=True)
def list_tracks(caller: Caller, request: ListTracksRequest) -> TrackList:
    tracks, folder, end = caller.tracks, request.recent_in, request.offset + request.limit
    found = recent_tracks(tracks, folder, RECENT_SECONDS) if folder else tracks.all()
    page = found.statuses[request.offset : end]
    updated = {status.name: moment(found.updated[status.name]) for status in page}
    return TrackList(page, len(found.statuses) > end, (*map(str, found.unreadable),), updated)


class GetTrackRequest(CommandRequest, frozen=True):
    """Show one track."""

    track: TrackName


@command(person_only=None, mcp=McpTool("track"), read_only=True)
def get_track(caller: Caller, request: GetTrackRequest) -> TrackList:
    return TrackList([caller.tracks.status(caller.tracks.get(request.track))], more=False)


class ListHostsRequest(CommandRequest, frozen=True):
    """List the daemons and foreground runs, on every machine that shares the log."""


class Hosts(CommandReply, frozen=True):
    hosts: list[HostStatus]


@command(person_only=None, read_only=True)
def list_hosts(caller: Caller, request: ListHostsRequest) -> Hosts:
    from treadle.app.hosting.roster import listing  # `status` must not wait for this import.

    return Hosts(listing(caller.tracks))


class SayRequest(CommandRequest, frozen=True):
    """Tell a track's agent something, in a turn of its own. An ended track is woken."""

    track: TrackName
    text: str
    environment: Environment | None = None
    always: Annotated[bool, Meta(description="Tell every later session too.")] = False


@command(
    person_only="speak to a track",
    web="/tracks/{track}/say",
    mcp=McpTool("say", f"{SayRequest.__doc__} This cannot answer an inbox item.", takes_id=True),
)
def say(caller: Caller, request: SayRequest) -> Done:
    text = usable_text(request.text)
    message = Say(text, caller.by, may_answer=not caller.is_agent, always=request.always)
    return queue_words(caller, request.track, message, request.environment)


def queue_words(caller: Caller, name: str, message: Say, given: Environment | None) -> Done:
    from treadle.app.starting.resume import say_to_track  # `status` must not wait for this import.

    environment = given or caller.environment
    changed = say_to_track(caller.tracks, name, message, environment, caller.key)
    if changed:
        caller.find_host(name)
    done = caller.done(name, changed)
    if environment or done.status.detached or done.status.hosted or not done.status.queue:
        return done
    waits = f"{name} is not running, so the prompt waits. Send Resume, with an environment."
    return Done(done.track, changed, (waits,))


class ListPromptsRequest(CommandRequest, frozen=True):
    """List the prompts that wait to be sent to a track's agent, then its standing instructions."""

    track: TrackName


class ListedPrompt(Value, frozen=True):
    id: str
    kind: str
    text: str
    always: bool = False
    waiting: bool | None = None
    """Only of a standing instruction, since any other prompt in the list waits."""


class Prompts(CommandReply, frozen=True):
    prompts: list[ListedPrompt]


@command(person_only=None, read_only=True)
def list_prompts(caller: Caller, request: ListPromptsRequest) -> Prompts:
    track = caller.tracks.get(request.track)
    waiting = {one.id for one in track.queue}

    def listed(prompt: Prompt) -> ListedPrompt:
        waits = prompt.id in waiting if prompt.always else None
        return ListedPrompt(prompt.id, prompt.kind, prompt.text, prompt.always, waits)

    sent = (one for one in track.standing_prompts if one.id not in waiting)
    return Prompts([listed(one) for one in (*track.queue, *sent)])


class WithdrawRequest(CommandRequest, frozen=True):
    """Take back a prompt that has not been sent, or a standing instruction."""

    track: TrackName
    prompt: Annotated[str, Meta(title="ID")]


@command(person_only="withdraw a prompt", web="/tracks/{track}/withdraw", needs_host=False)
def withdraw(caller: Caller, request: WithdrawRequest) -> Done:
    return caller.tell(request.track, Withdraw(request.prompt, caller.by))


class SkipRequest(CommandRequest, frozen=True):
    """Drop an item of a track's plan, by its id or by words from its title."""

    track: TrackName
    item: str


@command(person_only="skip an item", web="/tracks/{track}/skip")
def skip(caller: Caller, request: SkipRequest) -> Done:
    name = caller.tracks.get(request.track).name
    if changed := caller.tracks.command(
        name, Skip(usable_text(request.item), caller.by), caller.key
    ):
        caller.find_host(name)
    return caller.done(name, changed)


class HaltRequest(CommandRequest, frozen=True, tag="RequestHalt"):
    """Pause or stop a track."""

    track: TrackName
    halt: Halt


@command(person_only=None)
def halt(caller: Caller, request: HaltRequest) -> Done:
    if request.halt is not Halt.STOP_NOW:
        return caller.tell(request.track, RequestHalt(request.halt, by=caller.by))
    from treadle.app.temporary_host import stop_now

    return caller.done(request.track, stop_now(caller.tracks, request.track, caller.by, caller.key))


class PauseRequest(CommandRequest, frozen=True):
    """Hold a track when its turn has finished."""

    track: TrackName


@command(person_only=None, web="/tracks/{track}/pause")
def pause(caller: Caller, request: PauseRequest) -> Done:
    return halt(caller, HaltRequest(request.track, Halt.PAUSE))


class StopRequest(CommandRequest, frozen=True):
    """End a track when its turn has finished, or now. Its files stay as they are."""

    track: TrackName
    now: Annotated[bool, Meta(description="Interrupt the turn, and wait for its end.")] = False


@command(person_only=None, web="/tracks/{track}/stop", mcp=McpTool("stop"))
def stop(caller: Caller, request: StopRequest) -> Done:
    return halt(caller, HaltRequest(request.track, Halt.STOP_NOW if request.now else Halt.STOP))
