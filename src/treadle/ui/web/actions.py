"""What a person can do from the page. `ACTIONS`, at the end, lists each route and its fields.

An action blocks, calls the service as the command line does, and says where to go next.
"""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import trio

from treadle.actors.inbox import Action
from treadle.actors.track import messages as m
from treadle.actors.track.values import Halt
from treadle.actors.watch.messages import Idle
from treadle.app import inbox, promotion
from treadle.app.fleets import fleet_start
from treadle.app.fleets.lineup import line_up, read_rival
from treadle.app.force_stop import stop_now
from treadle.app.repairs import commands as repairs
from treadle.app.repairs.terms import TERMS, Terms
from treadle.app.settings.options import OPTIONS, Option, Trust, count
from treadle.app.starting import admission, settings_change, wakeup
from treadle.app.starting.preparation import Request, folder_named
from treadle.app.tracks import Tracks
from treadle.app.watches.commands import Watches
from treadle.ui.ipc import lifecycle
from treadle.ui.ipc.ensure_host import see_hosted
from treadle.ui.web.forms import Form

# Where to notify, and the exceptions to the sandbox and the guard, are for a terminal.
SETTINGS = [one for one in OPTIONS if one.trust is not Trust.PERSONAL and one.key != "detach"]
CHANGEABLE = [one for one in SETTINGS if not one.fixed]
SIZE = Option("size", count(1), "How many rivals.")


class Asked(NamedTuple):
    tracks: Tracks
    subject: str
    """The track, watch or inbox item that the path names."""
    form: Form
    folder: Path
    by: str
    key: str
    """The same for a form that is sent twice, so that it acts once."""

    @property
    def name(self) -> str:
        return self.tracks.get(self.subject).name


class Done(NamedTuple):
    track: str | None
    """Whose page comes next. With none, the overview does."""
    warnings: tuple[str, ...] = ()


def start(asked: Asked) -> Done:
    name, _, warnings = admission.run(asked.tracks, request_of(asked), asked.key)
    return hosted(asked, name, warnings)


def start_fleet(asked: Asked) -> Done:
    form = asked.form
    variants = [form.read("rivals", read_rival, line) for line in form.lines("rivals")]
    size = form.flags([SIZE]).get("size")
    first_wins = form.switch("first_wins")
    lineup = form.read("rivals", lambda _: line_up(size, variants, first_wins))
    warnings = fleet_start.start(asked.tracks, request_of(asked), lineup, asked.key).warnings
    return with_daemon(asked, warnings)


def request_of(asked: Asked) -> Request:
    form = asked.form
    folder = folder_named(form.optional("folder") or ".", asked.folder)
    task, name = form.optional("task"), form.optional("name")
    flags = form.flags(SETTINGS) | {"detach": True}
    return Request(task, name, flags, folder, os.environ, by=asked.by)


def say(asked: Asked) -> Done:
    words = m.Say(asked.form.text("text"), asked.by)
    wakeup.say(asked.tracks, asked.name, words, os.environ, asked.key)
    return hosted(asked, asked.name)


def withdraw(asked: Asked) -> Done:
    asked.tracks.command(asked.name, m.Withdraw(asked.form.text("prompt"), asked.by), asked.key)
    return Done(asked.name)


def pause(asked: Asked) -> Done:
    asked.tracks.command(asked.name, m.RequestHalt(Halt.PAUSE, by=asked.by), asked.key)
    return hosted(asked, asked.name)


def stop(asked: Asked) -> Done:
    if asked.form.switch("now"):
        stop_now(asked.tracks, asked.name, asked.by, asked.key)
    else:
        asked.tracks.command(asked.name, m.RequestHalt(Halt.STOP, by=asked.by), asked.key)
    return hosted(asked, asked.name)


def resume(asked: Asked) -> Done:
    """A track that has no host goes to the daemon, since there is no terminal here to host it."""
    owner = asked.tracks.owner_at_work(asked.name)
    status = asked.tracks.status(asked.tracks.get(asked.name))
    stays = (owner and owner.responsive) or status.detached or status.elsewhere
    changes = edited(asked) | ({} if stays else {"detach": True})
    command = m.Resume(changes, asked.form.switch("force"), asked.by)
    wakeup.revive(asked.tracks, asked.name, command, os.environ, asked.key)
    return hosted(asked, asked.name)


def change(asked: Asked) -> Done:
    command = m.Change(edited(asked), asked.by)
    settings_change.change(asked.tracks, asked.name, command, os.environ, asked.key)
    return hosted(asked, asked.name)


def edited(asked: Asked) -> dict[str, object]:
    """A line that is a recorded check's command or name keeps that check, with all it declares."""
    flags = asked.form.flags(CHANGEABLE)
    if "checks" in flags:
        recorded = asked.tracks.get(asked.name).settings.checks
        known = {text: check for check in recorded for text in (check.name, check.command)}
        flags["checks"] = tuple(known.get(check.command, check) for check in flags["checks"])
    return flags


def settle(action: Action) -> Callable[[Asked], Done]:
    def act(asked: Asked) -> Done:
        text = asked.form.text("text") if action is Action.ANSWER else ""
        name, was_open = inbox.settle(asked.tracks, asked.subject, action, asked.by, text)
        late = () if was_open else (f"{asked.subject} was settled already, so this did nothing.",)
        return hosted(asked, name, late) if name else with_daemon(asked, late)

    return act


def enable_repair(asked: Asked) -> Done:
    folder = Path(asked.tracks.get(asked.name).assignment.repository)
    request, terms = (
        Request(None, asked.name, {}, folder, os.environ, by=asked.by),
        asked.form.flags(TERMS),
    )
    name, _, warnings = repairs.enable(asked.tracks, request, Terms(**terms), asked.key)
    return hosted(asked, name, warnings)


def cancel_repair(asked: Asked) -> Done:
    repairs.cancel(asked.tracks, asked.name, asked.by, asked.key)
    return hosted(asked, asked.name)


def promote(asked: Asked) -> Done:
    if asked.tracks.status(asked.tracks.get(asked.name)).promoted_into:
        return Done(asked.name)
    done = trio.run(promotion.promote, asked.tracks, asked.name, asked.by)
    promotion.conclude(asked.tracks, asked.name, done)
    return Done(asked.name, done.request.warnings)


def direct_watch(asked: Asked) -> Done:
    Watches(asked.tracks).say(asked.subject, asked.form.text("text"), asked.by, asked.key)
    return with_daemon(asked)


def stop_watch(asked: Asked) -> Done:
    watches = Watches(asked.tracks)
    watches.command(watches.get(asked.subject).name, Idle(asked.by), asked.key)
    return Done(None)


def with_daemon(asked: Asked, warnings: tuple[str, ...] = ()) -> Done:
    lifecycle.ensure_running(asked.tracks.home)
    return Done(None, warnings)


def hosted(asked: Asked, name: str, warnings: tuple[str, ...] = ()) -> Done:
    return Done(name, warnings + see_hosted(asked.tracks, name))


def keys(options: Iterable[Option]) -> list[str]:
    return [option.key for option in options]


START = ["task", "name", "folder", *keys(SETTINGS)]

# Each is a POST with `csrf` and `key` besides. A setting's field is its key in `treadle.toml`.
ACTIONS: dict[str, tuple[Callable[[Asked], Done], list[str]]] = {
    "/tracks": (start, START),
    "/fleets": (start_fleet, [*START, "size", "rivals", "first_wins"]),
    "/tracks/{subject}/say": (say, ["text"]),
    "/tracks/{subject}/withdraw": (withdraw, ["prompt"]),
    "/tracks/{subject}/pause": (pause, []),
    "/tracks/{subject}/stop": (stop, ["now"]),
    "/tracks/{subject}/resume": (resume, ["force", *keys(CHANGEABLE)]),
    "/tracks/{subject}/settings": (change, keys(CHANGEABLE)),
    "/tracks/{subject}/repair/enable": (enable_repair, keys(TERMS)),
    "/tracks/{subject}/repair/cancel": (cancel_repair, []),
    "/tracks/{subject}/promote": (promote, []),
    "/watches/{subject:path}/say": (direct_watch, ["text"]),
    "/watches/{subject:path}/stop": (stop_watch, []),
    "/inbox/{subject:path}/approve": (settle(Action.APPROVE), []),
    "/inbox/{subject:path}/reject": (settle(Action.REJECT), []),
    "/inbox/{subject:path}/dismiss": (settle(Action.DISMISS), []),
    # An answer also revises a plan, and replaces feedback before it is sent.
    "/inbox/{subject:path}/answer": (settle(Action.ANSWER), ["text"]),
}
