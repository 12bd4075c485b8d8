"""Reading and commanding watches. These block, and leave it to the caller to start the daemon."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from treadle.actors.inbox import was_raised
from treadle.actors.watch import messages as m
from treadle.actors.watch.actor import WATCH
from treadle.actors.watch.state import Watch
from treadle.adapters.git.git import GitError, locate
from treadle.app import watch_clones
from treadle.app.authority import require_person
from treadle.app.tracks import Tracks, command_id
from treadle.app.watches import phrases
from treadle.engine.replica import UnreadableStream, isolated
from treadle.errors import Refusal, TreadleError
from treadle.text.durations import format_duration
from treadle.views.watches import WatchStatus, scope, watch_status


class Watches:
    def __init__(self, tracks: Tracks) -> None:
        self.tracks = tracks

    def names(self) -> list[str]:
        return self.tracks.names_of(WATCH)

    def __contains__(self, name: str) -> bool:
        return self.tracks.has(WATCH, name)

    def get(self, name: str) -> Watch:
        if name.lower() not in self:
            names = self.names()
            known = f"Choose {', '.join(names)}" if names else "Start one: treadle watch start"
            raise TreadleError(f"there is no watch on {name}. {known}")
        return self.tracks.replica_of(WATCH, name.lower()).state

    def all(self) -> tuple[list[Watch], list[UnreadableStream]]:
        watches, unreadable = [], []
        for name in self.names():
            try:
                self.status(watch := self.get(name))  # It will be shown, so that must work too.
                watches.append(watch)
            except UnreadableStream as error:
                unreadable.append(error)
        return watches, unreadable

    def choose(self, github: str | None, folder: Path, environment: Mapping[str, str]) -> Watch:
        """The one that is named, or else the folder's, or else the only one."""
        if github:
            return self.get(github)
        every, _ = self.all()
        here = []
        with suppress(GitError):
            root = str(locate(folder, environment).root)
            home = self.tracks.home
            here = [
                one
                for one in every
                if watch_clones.with_local_clone(home, one.terms).repository == root
            ]
        match here or every:
            case []:
                raise TreadleError("there is no watch. Start one: treadle watch start")
            case [watch]:
                return watch
            case several:
                names = ", ".join(watch.terms.github for watch in several)
                raise TreadleError(f"there are several watches: {names}. Choose one with --github.")

    def status(self, watch: Watch) -> WatchStatus:
        owner = self.tracks.owners.of(WATCH.stream(watch.name))
        with isolated(WATCH.stream(watch.name)):
            return watch_status(watch, time.time(), hosted=bool(owner and owner.responsive))

    def command(self, name: str, command: m.Command, key: str | None = None) -> bool:
        """Says whether it changed anything. Anyone may stop a watch, and the rest is a person's."""
        if not isinstance(command, m.SetIdle):
            require_person(self.tracks.home, "direct a watch, or settle its inbox items")
        return self.tracks.command_for_daemon(WATCH, name, command, command_id(key))

    def say(
        self, name: str, words: str, by: str, key: str | None = None, *, may_push: bool = True
    ) -> str:
        watch, meaning = self.get(name), phrases.understand(words)
        command: m.Command
        match meaning:
            case phrases.Report():
                return "show the board"
            case phrases.StartScanning():
                command, understood = m.ScanNow(by), "scan now, and keep watching"
            case phrases.StopScanning():
                command, understood = m.SetIdle(by), "be idle, and scan no more"
            case phrases.Every(seconds):
                command = m.SetInterval(seconds, by)
                understood = f"scan every {format_duration(seconds)}"
            case phrases.Rescope(skip, include):
                skipped = tuple(sorted({*watch.skipped, *skip} - {*include}))
                command, understood = m.SetScope(skipped, by), f"work on {scope(skipped)}"
        if watch.terms.push and not may_push and not isinstance(command, m.SetIdle):
            raise Refusal(
                f"the watch on {watch.terms.github} pushes, so only a person may direct it. "
                "Ask them to type: treadle watch say WORDS"
            )
        self.command(watch.name, command, key)
        return understood

    def raised(self, item: str) -> Watch | None:
        """The watch that has, or once had, this inbox item."""
        name, _, number = item.rpartition(".")
        watch = self.get(name) if name in self else None
        return watch if watch and was_raised(number, watch.items) else None
