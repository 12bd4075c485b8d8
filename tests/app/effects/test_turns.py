"""Races at the end of a turn, with small programs that stand in for an agent."""

import os
import sys

import pytest
import trio
from msgspec.structs import replace

from tests.support.waiting import wait_until
from treadle.actors.agent import Agent
from treadle.actors.session import RunTurn
from treadle.actors.turns import Ending, PromptDelivery, TurnControls, TurnRequest
from treadle.adapters.home import Home
from treadle.adapters.sandbox import SandboxPaths
from treadle.app.effects.context import EffectContext
from treadle.app.effects.turns import endings, turn_runner
from treadle.engine.jobs.launcher import open_launcher

# Deaf to the protocol's interrupt, it says nothing until it is being ended.
TARDY_CLAUDE = """\
import json, pathlib, signal, sys, time
uuid = json.loads(sys.stdin.readline())["uuid"]
def last_words(*_):
    print(json.dumps({{"type": "command_lifecycle", "command_uuid": uuid, "state": "started"}}))
    print(json.dumps({then}))
    sys.exit()
signal.signal(signal.SIGTERM, last_words)
pathlib.Path("ready").touch()
time.sleep(60)
"""


@pytest.fixture
async def context(tmp_path):
    async with open_launcher() as launcher:
        sandbox_paths = SandboxPaths(tmp_path, Home(tmp_path))
        yield EffectContext(
            tmp_path / "spool", launcher, {"PATH": f"{tmp_path}:{os.defpath}"}, sandbox_paths
        )


def turn(agent, folder):
    request = TurnRequest("fix", "fix-1", 1, 1, 1, agent, str(folder), "Mend it")
    return RunTurn("turn-1", request, TurnControls(1, 60), False, None, None, ())


async def run_turn(context, effect):
    async def report(name, progress):
        pass

    return (await turn_runner.run_turn(context, effect, report)).finish.result


@pytest.mark.parametrize(
    ("then", "ending", "delivery"),
    [
        ({}, Ending.INTERRUPTED, PromptDelivery.UNKNOWN),
        ({"type": "user", "uuid": "a tool's result"}, Ending.INTERRUPTED, PromptDelivery.DELIVERED),
        ({"type": "result", "subtype": "success"}, Ending.REPLIED, PromptDelivery.DELIVERED),
    ],
)
async def test_what_an_agent_says_while_it_is_being_ended_counts(
    context, tmp_path, monkeypatch, then, ending, delivery
):
    monkeypatch.setattr(turn_runner, "INTERRUPT_SECONDS", 0.05)
    (tmp_path / "claude.py").write_text(TARDY_CLAUDE.format(then=then))
    (tmp_path / "claude").write_text(f'#!/bin/sh\nexec "{sys.executable}" claude.py\n')
    (tmp_path / "claude").chmod(0o700)
    effect = turn(Agent("claude"), tmp_path)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(run_turn, context, effect)
        await trio.to_thread.run_sync(wait_until, (tmp_path / "ready").exists)
        nursery.cancel_scope.cancel()

    result = await run_turn(context, replace(effect, controls=TurnControls(2, 60, interrupt=True)))

    assert (result.ending, result.delivery) == (ending, delivery)


async def test_a_reply_still_counts_if_the_host_dies_after_ending_a_command_that_lingered(
    context, tmp_path, monkeypatch
):
    for module in (turn_runner, endings):
        monkeypatch.setattr(module, "LINGER_SECONDS", 0.2)
    command = "printf '<promise>COMPLETE</promise>'; exec sleep 60"
    effect = turn(Agent("command", command=command), tmp_path)

    unrecorded = await run_turn(context, effect)
    adopted = await run_turn(context, effect)

    assert (adopted.ending, adopted.text) == (Ending.REPLIED, "<promise>COMPLETE</promise>")
    assert (unrecorded.ending, unrecorded.text) == (adopted.ending, adopted.text)
