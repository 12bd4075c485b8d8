"""Cleaning up files in the state folder that belong to no track."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from treadle.actors.fleet import FLEET
from treadle.actors.track.messages import Start
from treadle.actors.track.state import Track
from treadle.actors.watch.actor import WATCH
from treadle.actors.watch.state import Watch
from treadle.adapters.notify import webhooks
from treadle.app import environments
from treadle.app.cleanup.leftovers import (
    Keep,
    Kind,
    Leftover,
    Policy,
    dispose,
    remove_file,
    remove_spool,
    require_quiet,
)
from treadle.app.tracks import Tracks
from treadle.app.worktrees import check_checkout, merge_checkout
from treadle.engine.replica import UnreadableStream


def belongings(tracks: Tracks) -> tuple[set[Path], bool]:
    """The paths that the log accounts for, and whether all of it could be read."""
    home, (statuses, unreadable) = tracks.home, tracks.all()
    started = [tracks.get(status.name) for status in statuses]
    rivals: list[Start] = []
    watches: list[Watch] = []
    try:
        rivals += (rival for fleet in tracks.states_of(FLEET) for rival in fleet.rivals)
        watches += tracks.states_of(WATCH)
    except UnreadableStream as error:
        unreadable.append(error)
    ids = {track.assignment.id for track in started}
    waiting = [rival for rival in rivals if rival.assignment.id not in ids]
    owners: list[Track | Start] = [*started, *waiting]
    addresses = [owner.settings.notify_webhook for owner in owners]
    senders: list[Track | Watch] = [*started, *watches]
    addresses += [one.target.address for sender in senders for one in sender.outbox.unsent]
    addresses += [watch.terms.settings.notify_webhook for watch in watches]
    paths = {webhooks.path_of(home, address) for address in addresses if address}
    paths |= {environments.path_of_watch(home, watch.name) for watch in watches}
    paths.add(environments.path_of_machine(home))
    for assignment in (owner.assignment for owner in owners):
        paths |= {home.spool(assignment.id), environments.path_of(home, assignment)}
        paths |= {Path(assignment.workspace), merge_checkout(assignment)}
        paths.add(check_checkout(home, assignment))
    return paths, not unreadable


def strays(tracks: Tracks, policy: Policy) -> Iterator[Leftover]:
    """Files in the state folder that belong to no track, or to one that cannot be read."""
    home, (known, whole) = tracks.home, belongings(tracks)

    def remove(kind: Kind, path: Path) -> str:
        if not whole:
            raise Keep("it may belong to a track that cannot be read")
        if home.has_served_another_log():
            raise Keep("it may belong to a track in another log")
        if kind == "worktree":
            raise Keep("no track accounts for what it holds")
        if kind == "spool":
            require_quiet(path)
            return remove_spool(path, path.stat().st_mtime, policy)
        return remove_file(path, "it belongs to no track", policy)

    folders: dict[Kind, Path] = {
        "worktree": home.worktrees,
        "spool": home.spools,
        "environment": home.environments,
        "webhook": home.webhooks,
    }
    for kind, folder in folders.items():
        for path in sorted(set(folder.glob("*")) - known):
            yield dispose(None, kind, path, partial(remove, kind, path), policy)
