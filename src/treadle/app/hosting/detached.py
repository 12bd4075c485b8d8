"""The daemon's tracks: each has the environment that it was started with, and waits for a slot."""

from functools import lru_cache

from treadle.actors.settings import ITEM_MARK
from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import SlotFree
from treadle.actors.track.pending import AwaitSlot
from treadle.actors.track.state import Track
from treadle.app import environments
from treadle.app.hosting import portable_tracks
from treadle.app.hosting.runtime import Runtime
from treadle.app.hosting.scheduler import HostedKind
from treadle.app.hosting.slots import Slots
from treadle.engine.actor import Effect, Value
from treadle.engine.host import Perform, Reporter


class DetachedTracks(HostedKind):
    actor = TRACK

    def __init__(self, runtime: Runtime, slots: Slots) -> None:
        self._runtime = runtime
        self.slots = slots
        self.names: set[str] = set()

    def is_child(self, name: str) -> bool:
        return ITEM_MARK in name

    def needs_daemon(self, state: Track) -> bool:
        return state.settings.detach and not TRACK.finished(state)

    def may_host(self, name: str, state: Track) -> bool:
        tracks = self._runtime.tracks
        if portable_tracks.is_elsewhere(tracks, state):
            return self.slots.has_room and portable_tracks.may_move_here(tracks, state)
        return tracks.machines.is_here(state.assignment.machine)

    def adopt(self, name: str, state: Track) -> Perform:
        self.names.add(name)
        self.slots.observe(state)
        performer = self.performer(name, state)

        async def perform(effect: Effect, report: Reporter) -> Value:
            if isinstance(effect, AwaitSlot):
                await self.slots.wait(name)
                return SlotFree(effect.key)
            return await performer(effect, report)

        return perform

    def performer(self, name: str, state: Track) -> Perform:
        """Made when first needed, so that a track that only waits costs next to nothing.

        It is made again for a new environment, which may bring a new credential.
        """
        tracks = self._runtime.tracks

        @lru_cache(maxsize=1)
        def made_for(version: object) -> Perform:
            track = tracks.get(name)
            return self._runtime.performer(track, environments.load(tracks.home, track.assignment))

        async def perform(effect: Effect, report: Reporter) -> Value:
            version = environments.version(tracks.home, state.assignment)
            return await made_for(version)(effect, report)

        return perform

    def observe(self, name: str, state: Track | None) -> None:
        if state is None:
            self.names.discard(name)
            self.slots.forget(name)
        else:
            self.slots.observe(state)
        self.slots.call_next()
