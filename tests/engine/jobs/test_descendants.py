"""Ending a job on an imitated macOS."""

import json
import os
import select
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from tests.engine.jobs.helpers import ESCAPE, lose_keeper, printed_pids, python, running, until
from tests.support import darwin
from treadle.engine.jobs import descendants, spool
from treadle.engine.jobs import launcher as launching
from treadle.engine.jobs.job import Job

# As an agent starts a tool: in a session of its own, and with no other descriptor.
AGENT = """
import subprocess, time
shell = "echo $$; until [ -e go ]; do sleep 0.01; done; sleep 60 & echo $!"
subprocess.run(["sh", "-c", shell], start_new_session=True)
time.sleep({seconds})
"""


@pytest.fixture
async def launcher(monkeypatch):
    monkeypatch.setattr(launching, "COMMAND", darwin.FORK_SERVER)
    monkeypatch.setattr(psutil.Process, "environ", darwin.hidden_environ)
    async with launching.open_launcher() as launcher:
        yield launcher


@pytest.fixture
def stranger():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as process:
        yield process


def saved(job):
    path = job.folder / spool.DESCENDANTS
    return dict(json.loads(path.read_text())) if path.exists() else {}


async def background_pid(job, folder):
    [shell] = await printed_pids(job)
    await until(lambda: shell in saved(job))
    (folder / "go").touch()
    return (await printed_pids(job, 2))[1]


async def test_an_agents_background_shell_ends_with_it(start, tmp_path, stranger):
    neighbour, job = await start("sleep 60"), await start(python(AGENT.format(seconds=0)))
    pid = await background_pid(job, tmp_path)
    assert (await job.wait()).status == 0
    assert not running(pid)
    assert stranger.poll() is None and neighbour.exit() is None


async def test_it_may_linger_until_the_job_is_ended(start, tmp_path):
    job = await start(python(AGENT.format(seconds=0)), linger=True)
    pid = await background_pid(job, tmp_path)
    assert (await job.wait()).lingering and running(pid)
    await job.end()
    assert not running(pid)


async def test_with_no_keeper_a_host_ends_it_but_not_a_recycled_pid(start, tmp_path, stranger):
    job = await start(python(AGENT.format(seconds=60)))
    pid = await background_pid(job, tmp_path)
    await until(lambda: pid in saved(job))
    await lose_keeper(job)
    recycled = stranger.pid, psutil.Process(stranger.pid).create_time() - 1
    (job.folder / spool.DESCENDANTS).write_text(json.dumps([*saved(job).items(), recycled]))
    await Job(job.folder).end()
    assert not running(pid)
    assert stranger.poll() is None


async def test_one_that_leaves_its_parent_and_session_at_once_is_ended(start):
    job = await start(f"({ESCAPE}) | head -1")
    assert not (await job.wait()).lingering
    assert not any(map(running, await printed_pids(job)))


def test_a_sessions_id_is_forgotten_before_a_stranger_can_have_it(tmp_path, monkeypatch):
    monkeypatch.setattr(descendants, "SESSION_SECONDS", 0)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    script = "read line; exec 3<&0; cat <&3 >/dev/null & echo $!"
    with subprocess.Popen(["sh", "-c", script], start_new_session=True, **pipes) as shell:
        known = descendants.Descendants(tmp_path, [psutil.Process(shell.pid)])
        assert [process.pid for process in known.look()] == [shell.pid]
        os.write(shell.stdin.fileno(), b"\n")
        shell.wait()
        assert running(int(shell.stdout.readline()))
        assert not known.look()


def test_the_kernel_is_asked_to_report_each_descendants_forks(tmp_path, monkeypatch):
    asked = []
    queue = SimpleNamespace(fileno=lambda: 7, control=lambda new, *_: asked.extend(new or ()))
    names = {"KQ_FILTER_PROC": -5, "KQ_EV_ADD": 1, "KQ_EV_CLEAR": 32, "KQ_NOTE_FORK": 1 << 30}
    for name, value in (names | {"kqueue": lambda: queue, "kevent": lambda *event: event}).items():
        monkeypatch.setattr(select, name, value, raising=False)
    monkeypatch.setattr(sys, "platform", "darwin")
    watcher = descendants.DescendantWatcher(tmp_path)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        watcher.look()
        assert watcher.fds == [7] and not watcher.due_in()
        watcher.look()
    assert asked.count((child.pid, -5, 33, 1 << 30)) == 1
