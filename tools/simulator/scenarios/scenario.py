"""The course of every run, and the steps that befall them all. A step is a method."""

from contextlib import suppress

import trio

from tools.simulator.audits.track import WORDS
from treadle.actors.checks import Check, Command
from treadle.actors.inbox import Action, Settle
from treadle.actors.track import inbox as track_inbox
from treadle.actors.track import messages as m
from treadle.actors.track.state import Waiting
from treadle.actors.track.values import Halt
from treadle.actors.watch import inbox as watch_inbox
from treadle.errors import Refusal

TEST = Check("test", Command("test"))

LOOK_SECONDS = 12  # A little more than a host takes to find what it was not told of.
PATIENCE_SECONDS = 1200  # Several times the longest `max_time` that a track is given.


class Scenario:
    troubled_seconds = 60
    steps = ()
    """The names of its steps, each as often as it should come."""
    mishaps = ("crash", "take_over", "repeat", "repeat", "repeat", "jump", "drop_saved_states")

    def __init__(self, machine):
        self.machine, self.chance, self.pick = machine, machine.chance, machine.chance.choice

    async def begin(self):
        raise NotImplementedError

    async def play(self):
        machine = self.machine
        await self.begin()
        machine.start_host()
        with trio.move_on_after(self.troubled_seconds):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(machine.be_troubled)
                self.trouble(nursery)
        suspicions = (host.suspected_until for host in machine.living)
        await trio.sleep_until(max([machine.down_until, *suspicions]))
        await self.come_to_rest()
        await self.wind_down()
        for name in machine.audit.commanded:
            await machine.command(name, m.RequestHalt(Halt.STOP_NOW))
        await self.come_to_rest()
        for name, audit in machine.audit.tracks.items():
            assert audit.track.conclusion, f"{name} cannot be stopped"
            assert not audit.world.up, f"{name} left {audit.world.up} running"
            assert not audit.world.swapped, f"{name} left the agent's files swapped out"

    def trouble(self, nursery):
        nursery.start_soon(self.often, ["attend_inbox"], self.pick([1, 2, 8]))
        nursery.start_soon(self.often, self.mishaps, self.pick([1, 4, 20]))
        nursery.start_soon(self.often, self.steps, self.pick([1, 4, 12]))

    async def often(self, steps, seconds):
        async with trio.open_nursery() as nursery:
            while True:
                await trio.sleep(self.chance.randint(1, 128 * seconds) / 64)
                nursery.start_soon(self.take, self.pick(steps))

    async def take(self, step):
        with suppress(Refusal):
            await getattr(self, step)()

    async def wind_down(self):
        """What must still be possible, whatever has happened."""

    async def come_to_rest(self):
        """No host is replaced here, since a new one would hide that a living one stands idle."""
        machine, calm_since = self.machine, None
        for _ in range(PATIENCE_SECONDS // LOOK_SECONDS):
            await trio.sleep(LOOK_SECONDS)
            restless = [audit for audit in machine.audit.all if not audit.inactive]
            if not restless and calm_since == machine.audit.events:
                return machine.audit.conclude()
            calm_since = machine.audit.events
            self.skip_long_waits()
        raise AssertionError(f"no end, and nobody is asked: {restless[:1]}")

    def skip_long_waits(self):
        clock = self.machine.clock
        for audit in self.machine.audit.tracks.values():
            match audit.track.phase:
                case Waiting("usage_limit", _, until):
                    clock.jump(max(0, until - clock.now() - LOOK_SECONDS))

    # What befalls the machine

    async def crash(self):
        """Sometimes no host comes for so long that a deadline passes."""
        self.machine.down_until = trio.current_time() + self.pick([0, 0, 0, 2, 15])
        for host in list(self.machine.living):
            host.kill("at any time")

    async def take_over(self):
        """Rivals race for what a host owns, though it is alive and well."""
        for host in self.machine.living[:1]:
            host.be_replaced(self.pick([1, 2]), seconds=1)

    async def repeat(self):
        for host in self.machine.living:
            self.machine.nursery.start_soon(host.repeat, self.chance.randrange(20))

    async def jump(self):
        seconds = self.pick([-30, -2, -2, 2, 2, 30, 30, 8 * 3600])
        self.machine.happened["clock set back" if seconds < 0 else "suspension"] += 1
        self.machine.clock.jump(seconds)

    async def drop_saved_states(self):
        self.machine.saved.clear()

    # What people do to a track

    async def command(self, command):
        if names := list(self.machine.audit.commanded):
            through_host = self.pick([True, False])
            await self.machine.command(self.pick(names), command, through_host=through_host)

    def settling(self, item):
        of_tracks = {name: kind.options for name, kind in track_inbox.KINDS.items()}
        choices = list((watch_inbox.KINDS | of_tracks)[item.kind])
        action = Action.APPROVE if self.chance.random() < 0.7 else self.pick(choices)
        return Settle(item.id, action if action in choices else choices[0], "someone", "Go on.")

    async def attend_inbox(self):
        for name, audit in self.machine.audit.commanded.items():
            if inbox := list(audit.track.inbox):
                await self.machine.command(name, self.settling(self.pick(inbox)))

    async def say(self):
        await self.command(m.Say(WORDS, "someone"))

    async def halt(self):
        await self.command(m.RequestHalt(self.pick(list(Halt))))

    async def resume(self):
        await self.command(m.Resume(force=True))
