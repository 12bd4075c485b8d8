"""A full disk and a read-only state folder: a clear error, nothing lost, and then on with it."""

from collections.abc import Callable
from typing import NamedTuple

import pytest

from tests.faults.disk import Disk
from tests.support.project import NAME


class Fault(NamedTuple):
    begin: Callable
    end: Callable
    remedies: tuple[str, ...]

    def is_named_in(self, text):
        return "Errno" not in text and any(remedy in text for remedy in self.remedies)


FULL = Fault(Disk.fill, Disk.free, ("Free some space",))
FORBIDDEN = Fault(Disk.forbid, Disk.allow, ("permissions", "writable"))
READ_ONLY = Fault(Disk.mount_read_only, Disk.mount_writable, ("writable",))

FLAGS = (f"--name={NAME}", "--check=test -e README", "--auto-commit", "--retry-delay=0.01s")
TWO_STEPS = """
    echo $TREADLE_TURN >>work
    if [ $TREADLE_TURN = 1 ]; then claim NEXT; gate busy; else claim COMPLETE; fi
"""
slow = pytest.mark.heavy


def assert_each_step_taken_once(project, disk):
    project.wait_until(lambda: project.status()["outcome"])
    status = project.status()
    assert (status["verified"], status["errors"]) == (True, 0)
    assert disk.shell("git show HEAD:work; git status --short; git fsck").split() == ["1", "2"]
    assert len(project.prompts()) == 2
    project.treadle("replay", "--verify")
    assert "Traceback" not in daemon_output(disk)


def daemon_output(disk):
    return disk.shell("cat ../treadle/daemon.out 2>/dev/null || true")


def meet_in_mid_turn(project, disk, fault, *flags):
    project.agent(TWO_STEPS)
    command = project.start_run(*FLAGS, *flags)
    project.reached("busy")
    project.wait_until(lambda: "PromptDelivered" in project.treadle("log", NAME, "--json").out)
    fault.begin(disk)
    project.open("busy")
    return command


@pytest.mark.parametrize(
    "fault",
    [FULL, pytest.param(FORBIDDEN, marks=slow), pytest.param(READ_ONLY, marks=slow)],
    ids=["full", "forbidden", "read-only"],
)
def test_nothing_starts_until_the_fault_is_mended(project, disk, fault):
    fault.begin(disk)
    assert fault.is_named_in(project.run(code=1).err)  # There is no log yet.
    fault.end(disk)
    project.treadle("status")
    fault.begin(disk)
    assert fault.is_named_in(project.run(code=1).err)
    assert fault.is_named_in(project.run("--detach", code=1).err)
    assert project.prompts() == []
    fault.end(disk)
    assert "Complete" in project.run().out


def test_a_foreground_host_leaves_a_full_disk_and_the_same_command_goes_on(project, disk):
    assert FULL.is_named_in(meet_in_mid_turn(project, disk, FULL).wait(1).err)
    disk.free()
    project.run(*FLAGS)
    assert_each_step_taken_once(project, disk)


def test_the_daemon_waits_for_room_says_so_and_goes_on_by_itself(project, disk):
    meet_in_mid_turn(project, disk, FULL, "--detach")
    project.wait_until(lambda: "waits for room" in daemon_output(disk))
    assert FULL.is_named_in(project.treadle("daemon", "status").out)
    disk.free()
    assert_each_step_taken_once(project, disk)
    assert "unfinished" in project.treadle("daemon", "status").out


@slow
def test_a_daemon_that_waits_for_room_can_be_stopped(project, disk):
    meet_in_mid_turn(project, disk, FULL, "--detach")
    project.wait_until(lambda: "waits for room" in daemon_output(disk))
    assert "has stopped" in project.treadle("daemon", "stop").out
    project.wait_until(lambda: not project.processes())


@slow
@pytest.mark.parametrize("flags", [(), ("--detach",)], ids=["foreground", "daemon"])
def test_a_state_folder_that_is_closed_in_mid_turn_asks_and_costs_no_turn(project, disk, flags):
    meet_in_mid_turn(project, disk, FORBIDDEN, *flags).wait(None)
    [item] = project.wait_until(project.inbox)
    assert (item["kind"], FORBIDDEN.is_named_in(item["evidence"])) == ("fault", True)
    disk.allow()
    project.treadle("resume", NAME)
    assert_each_step_taken_once(project, disk)
