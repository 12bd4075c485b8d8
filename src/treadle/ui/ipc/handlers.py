"""Answering commands and queries, through the same service as the command line. These block."""

from itertools import islice
from pathlib import Path

from treadle.actors.inbox import Action
from treadle.actors.track import messages as m
from treadle.actors.track.values import Halt
from treadle.app import environments, inbox
from treadle.app.authority import require_person
from treadle.app.force_stop import stop_now
from treadle.app.settings import config
from treadle.app.settings.options import OPTIONS
from treadle.app.starting import admission, wakeup
from treadle.app.starting.preparation import Request
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError
from treadle.text import values
from treadle.ui.ipc import protocol as p

MAX_PAGE_BYTES = 1 << 20  # Of events in one reply, though the first always goes.
SOURCE = "a client of the daemon"


def act(tracks: Tracks, command: p.Command, key: str) -> p.Done:
    name: str | None
    warnings: tuple[str, ...] = ()
    match command:
        case p.Run(folder, environment, task, name, settings):
            if not Path(folder).is_dir():
                raise TreadleError(f"{folder} is not a folder. Name one in a git repository.")
            request = Request(task, name, detaching(settings), Path(folder), environment, by=SOURCE)
            name, changed, warnings = admission.run(tracks, request, key)
        case p.Resume(name, settings, force, given):
            require_person(tracks.home, "resume a track")
            resume = m.Resume(detaching(settings, resuming=True), force, SOURCE)
            assignment = tracks.get(name).assignment
            needed = not given and tracks.machines.is_here(assignment.machine)
            environment = environments.load(tracks.home, assignment) if needed else given or {}
            changed = wakeup.revive(tracks, name, resume, environment, key)
        case p.Say(name, text):
            changed = wakeup.say(tracks, name, m.Say(words(text), SOURCE), None, key)
        case p.Withdraw(name, prompt):
            changed = tracks.command(tracks.get(name).name, m.Withdraw(prompt, SOURCE), key)
        case p.RequestHalt(name, Halt.STOP_NOW):
            changed = stop_now(tracks, name, SOURCE, key)
        case p.RequestHalt(name, halt):
            changed = tracks.command(tracks.get(name).name, m.RequestHalt(halt, by=SOURCE), key)
        case p.Settle(item, action, text):
            text = words(text) if action is Action.ANSWER else ""
            name, changed = inbox.settle(tracks, item, action, SOURCE, text)
    return p.Done(tracks.status(tracks.get(name)) if name else None, changed, warnings)


def detaching(settings: config.Layer, *, resuming: bool = False) -> config.Layer:
    """A request's settings, held to the flags that the same command has on the command line."""
    flags = config.read_table(settings, "settings", personal=True)
    allowed = {option.key for option in OPTIONS if not (resuming and option.fixed)}
    if others := ", ".join(sorted(flags.keys() - allowed)):
        raise TreadleError(f"settings: this request cannot set {others}. Leave that out.")
    return {**flags, "detach": True}


def words(text: str) -> str:
    try:
        return values.text(text)
    except ValueError as error:
        raise TreadleError(f"the text cannot be used: {error}.") from error


def look(tracks: Tracks, query: p.Query) -> p.Answer:
    match query:
        case p.GetTrack(name):
            return p.Tracks([tracks.status(tracks.get(name))], more=False)
        case p.ListTracks(offset, limit):
            statuses = tracks.all().statuses
            return p.Tracks(statuses[offset : offset + limit], len(statuses) > offset + limit)
        case p.ListInbox(offset, limit):
            items = inbox.gather(tracks).items
            return p.Inbox(items[offset : offset + limit], len(items) > offset + limit)
        case p.ReadEvents():
            return events(tracks, query)


def events(tracks: Tracks, query: p.ReadEvents) -> p.Events:
    if query.track is None:
        records = tracks.log.scan(query.after)
    else:
        records = (
            record for record, _ in tracks.history(tracks.get(query.track).name, query.after)
        )
    page: list[p.Event] = []
    room = MAX_PAGE_BYTES
    for record in islice(records, query.limit):
        page.append(p.Event.of(record))
        if (room := room - len(record.data)) < 0:
            break
    return p.Events(page, page[-1].position if page else query.after)
