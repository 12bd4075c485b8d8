"""What befalls a repair. Each step is a function of the machine and a source of chance."""

import trio

from tests.simulation.steps import WORDS, Repeat, Settle, TakeOver
from treadle.actors.ci import Mandate
from treadle.actors.inbox import Action
from treadle.actors.track import messages as m
from treadle.actors.track.values import Halt

NAME = "a"
STEPS = []


def step(weight):
    def register(take):
        STEPS.extend([take] * weight)
        return take

    return register


def mandate(chance):
    attempts, until = (
        chance.choice([1, 1, 2, 3]),
        trio.current_time() + chance.choice([12, 30, 900, 900, 900]),
    )
    push, rerun = chance.random() < 0.7, chance.random() < 0.3
    return Mandate("acme/shop", "origin", "fix", attempts, until, push, 2, rerun)


@step(4)
async def crash(machine, chance):
    """Sometimes no host comes for so long that the deadline passes."""
    machine.down_until = trio.current_time() + chance.choice([0, 0, 0, 2, 15])
    for host in machine.living:
        host.life.cancel()


@step(1)
async def take_over(machine, chance):
    await TakeOver(NAME, chance.randint(1, 2)).take(machine)


@step(2)
async def repeat(machine, chance):
    await Repeat(chance.randrange(12)).take(machine)


@step(2)
async def push_a_commit(machine, chance):
    """From another clone, and sometimes in place of the tip."""
    world = machine.worlds[NAME]
    tip = world.commits[world.github.tip]
    parent = tip.parent if chance.random() < 0.25 else world.github.tip
    world.github.move(world.commits.add(parent, tip.files | {f"other{len(world.commits)}"}))


@step(1)
async def run_ci_again(machine, chance):
    github = machine.worlds[NAME].github
    github.run(github.tip)


@step(2)
async def revoke_access(machine, chance):
    github = machine.worlds[NAME].github
    github.revoked = True
    await trio.sleep(chance.choice([1, 8, 1000]))
    github.revoked = False


@step(1)
async def edit(machine, chance):
    machine.worlds[NAME].checkout.write("person")


@step(1)
async def discard_edits(machine, chance):
    checkout = machine.worlds[NAME].checkout
    checkout.written -= checkout.files - checkout.commits[checkout.head].files
    checkout.reset(checkout.head)


@step(2)
async def say(machine, chance):
    await machine.command(NAME, m.Say(WORDS, "someone"))


@step(2)
async def cancel(machine, chance):
    await machine.command(NAME, m.CancelRepair("someone"))


@step(1)
async def enable(machine, chance):
    await machine.command(NAME, m.EnableRepair(mandate(chance)))


@step(1)
async def halt(machine, chance):
    await machine.command(NAME, m.RequestHalt(chance.choice(list(Halt))))


@step(1)
async def resume(machine, chance):
    await machine.command(NAME, m.Resume(force=True))


async def attend_inbox(machine, chance):
    await Settle(NAME, Action.APPROVE if chance.random() < 0.85 else Action.REJECT).take(machine)
