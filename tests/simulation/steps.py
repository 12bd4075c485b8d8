"""What people do, at any time. A new kind of step is a class with `take`, and an entry in STEPS."""

from dataclasses import dataclass

from hypothesis import strategies as st

from treadle.actors import checks, inbox
from treadle.actors.inbox import Action
from treadle.actors.track import messages as m
from treadle.actors.track.values import Halt

NAMES = ("a", "b")
WORDS = "Mind the docs."
LINT, TEST, FINAL, RECOVERY = (
    checks.Check(name, checks.Command(name), role)
    for name, role in [
        ("lint", "regular"),
        ("test", "regular"),
        ("slow", "final"),
        ("why", "recovery"),
    ]
)
SETTINGS = {
    "loop": st.sampled_from(["ralph", "converge"]),
    "checks": st.sampled_from([(TEST,), (LINT, TEST), (), (TEST, FINAL, RECOVERY)]),
    "check_retries": st.integers(0, 1),
    "check_timeout": st.sampled_from([20.0, 4.0]),
    "max_iterations": st.sampled_from([6, 2]),
    "max_turns": st.sampled_from([2, 16, 4]),
    "max_tokens": st.sampled_from([None, 250]),
    "max_time": st.sampled_from([200.0, 15.0]),
    "retry_delay": st.just(2.0),
    "wait_timeout": st.just(8.0),
    "model": st.sampled_from([None, "other"]),
    "fallback_agent": st.sampled_from([None, None, "codex"]),
    "notify_desktop": st.booleans(),
    "detach": st.booleans(),
    "protect": st.sampled_from([(), (), ("test.py",)]),
    "plan_first": st.sampled_from([False, False, False, True]),
    "interaction": st.sampled_from(["auto", "auto", "confirm"]),
}


@dataclass(frozen=True)
class Command:
    name: str
    command: m.Command
    through_host: bool

    async def take(self, machine):
        await machine.command(self.name, self.command, through_host=self.through_host)


@dataclass(frozen=True)
class Settle:
    name: str
    action: Action

    async def take(self, machine):
        for item in machine.audits[self.name].track.inbox[:1]:
            await machine.command(
                self.name, inbox.Settle(item.id, self.action, "someone", "Go on.")
            )


@dataclass(frozen=True)
class TakeOver:
    """Rivals race for a track, whatever has become of its host."""

    name: str
    rivals: int

    async def take(self, machine):
        for _ in range(self.rivals):
            machine.start_host([self.name])


@dataclass(frozen=True)
class Repeat:
    age: int

    async def take(self, machine):
        for host in machine.living:
            machine.nursery.start_soon(host.repeat, self.age)


names = st.sampled_from(NAMES)
changes = st.lists(st.sampled_from(list(SETTINGS)), max_size=3, unique=True).flatmap(
    lambda keys: st.fixed_dictionaries({key: SETTINGS[key] for key in keys})
)
commands = (
    st.builds(m.RequestHalt, st.sampled_from(Halt))
    | st.builds(m.Resume, changes, st.booleans())
    | st.builds(m.Restart, changes)
    | st.just(m.Say(WORDS, "someone"))
    | st.builds(m.Withdraw, st.sampled_from(["p2", "p3", "p4"]), st.just("someone"))
)
STEPS = st.one_of(
    st.builds(Command, names, commands, st.booleans()),
    st.builds(Command, names, st.builds(m.Resume, changes, st.just(True)), st.booleans()),
    st.builds(Settle, names, st.sampled_from(Action)),
    st.builds(TakeOver, names, st.integers(1, 2)),
    st.builds(Repeat, st.integers(0, 30)),
)
