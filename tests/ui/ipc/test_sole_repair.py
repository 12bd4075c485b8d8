import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from treadle.adapters.home import Home
from treadle.app import repairs
from treadle.app.repair_policy import RepairTerms
from treadle.app.starting.request import StartRequest
from treadle.app.tracks import Tracks
from treadle.engine.log.url import Url

pytestmark = pytest.mark.heavy


def test_only_one_of_two_machines_at_once_enables_repair_of_a_branch(
    project, other, github, database, monkeypatch
):
    project.git("switch", "--quiet", "--create", "fix")
    project.agent("claim COMPLETE")
    github.push()
    other.root = project.root.with_name("clone")
    shutil.copytree(project.root, other.root)
    other.environment |= github.environment
    monkeypatch.setenv("XDG_CONFIG_HOME", project.environment["XDG_CONFIG_HOME"])
    both, record = threading.Barrier(2), Tracks.command

    def record_together(*arguments):
        with suppress(threading.BrokenBarrierError):
            both.wait(timeout=2)  # The other never comes, if it is kept out.
        return record(*arguments)

    def enable(machine):
        place = machine.root, machine.environment
        request = StartRequest(None, machine.home.name, {"agent_command": "agent"}, *place)
        with Tracks.open(Home(machine.home, Url.parse(database, "the test"))) as tracks:
            repairs.enable(tracks, request, RepairTerms(github=github.name))

    monkeypatch.setattr(Tracks, "command", record_together)
    with ThreadPoolExecutor(2) as pool:
        tries = [pool.submit(enable, machine) for machine in (project, other)]
    [refusal] = filter(None, (one.exception() for one in tries))
    assert "repairs fix already" in str(refusal)
