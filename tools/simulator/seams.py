"""Every place at which production code is turned from the real world to the simulated one."""

import os
import time
from contextlib import ExitStack, contextmanager, nullcontext
from random import Random
from types import SimpleNamespace
from unittest.mock import patch

from trio._core import _run as trio_run

from tools.simulator.world import repairing, watching
from tools.simulator.world.calls import HOST, in_thread
from tools.simulator.world.github import GitHub
from treadle.app import owners, tracks
from treadle.app.effects import repairs
from treadle.app.hosting import detached, scheduler
from treadle.app.hosting import host as hosting
from treadle.app.starting import child_tracks
from treadle.app.watches import assignments, issue_effects, scanner
from treadle.engine import replica


def nothing(*_):
    return None


ENVIRONMENTS = SimpleNamespace(load=nothing, version=nothing, save=nothing)
ABSENT = SimpleNamespace(bell=None, erase=nothing)

SEAMS = {
    replica: {"WORTH_SAVING": 4},  # So that short streams are saved and restored too.
    owners: {"is_suspended": lambda pid: False},
    tracks: {
        "authorise": nothing,
        "fit_to_record": lambda home, command: command,
        "Presence": lambda *_: ABSENT,
        "ring": nothing,
    },
    hosting: {"Presence": lambda *_: ABSENT, "ring": nothing},
    scheduler: {"logger": SimpleNamespace(error=nothing)},
    detached: {"environments": ENVIRONMENTS},
    repairs: {"run_sync": in_thread, "polling": SimpleNamespace(sight=repairing.sight)},
    issue_effects: {
        "run_sync": in_thread,
        "environments": ENVIRONMENTS,
        "connect": watching.connect,
        "issues_of": watching.issues_of,
        "pulls": GitHub,
        "branches": SimpleNamespace(Branch=watching.Branch, clean_up=watching.clean_up),
    },
    scanner: {"connect": watching.connect, "issues_of": watching.issues_of, "pulls": GitHub},
    assignments: {"admit": watching.admit},
    child_tracks: {
        "run_sync": in_thread,
        "locked": nullcontext,
        "Tracks": SimpleNamespace(open=lambda home: nullcontext(HOST.get().machine.tracks)),
    },
}


@contextmanager
def sealed(seed, clock):
    """Leave production code no clock and no chance but the seed's."""
    seeded = {
        time: {"time": clock.now},
        os: {"urandom": Random(seed).randbytes},
        # The two switches that trio gives to Hypothesis, so that the seed orders the tasks too.
        trio_run: {"_ALLOW_DETERMINISTIC_SCHEDULING": True, "_r": Random(seed)},
    }
    with ExitStack() as stack:
        for module, names in (SEAMS | seeded).items():
            stack.enter_context(patch.multiple(module, **names))
        yield
