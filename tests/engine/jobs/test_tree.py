import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from tests.engine.jobs.helpers import (
    ESCAPE,
    keeper_of,
    lose_keeper,
    printed_pids,
    python,
    running,
    until,
)
from treadle.engine.jobs import launcher, spool
from treadle.engine.jobs.job import Job

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs a subreaper")


@pytest.mark.parametrize("keeper", ["alive", "stopped", "lost"])
async def test_ending_a_job_ends_its_escaped_children(start, keeper):
    job = await start(f"echo $$; {ESCAPE} sleep 60")
    pids = await printed_pids(job, 2)
    if keeper == "stopped":
        keeper_of(job).suspend()
    if keeper == "lost":
        await lose_keeper(job)
    await Job(job.folder).end()
    assert not any(map(running, pids))
    assert not job.alive()
    result = await job.wait()
    assert result is None if keeper == "lost" else result.cause == "ended"


async def test_a_program_that_ignores_term_and_keeps_forking_is_killed(start):
    job = await start("trap '' TERM; while :; do (sleep 60 & echo $!); sleep 0.05; done")
    await printed_pids(job)
    await job.end()
    assert job.exit().status == -signal.SIGKILL
    assert not any(map(running, await printed_pids(job)))


@linux_only
async def test_a_child_that_keeps_changing_its_pid_is_caught(start):
    job = await start(
        python(
            "import os, signal, time\n"
            "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
            "stop = time.time() + 20\n"
            "while time.time() < stop and not os.fork(): time.sleep(0.001)"
        )
    )
    assert not (await job.wait()).lingering


async def test_a_program_that_keeps_stopping_its_keeper_is_still_ended(start, tmp_path):
    job = await start(
        python(
            "import os, signal, time\n"
            "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
            "keeper = os.getppid()\n"
            "print(os.getpid(), flush=True)\n"
            "while not os.path.exists('heard'): time.sleep(0.001)\n"
            "while os.getppid() == keeper: os.kill(keeper, signal.SIGSTOP); time.sleep(0.001)"
        )
    )
    [pid] = await printed_pids(job)
    (tmp_path / "heard").touch()
    await until(lambda: keeper_of(job).status() == psutil.STATUS_STOPPED)
    await job.end()
    assert not running(pid)
    assert not job.alive()


async def test_a_stopped_program_is_woken_and_given_time_to_clean_up(start):
    job = await start("trap 'sleep 0.2 && exit 7' TERM; echo $$; kill -STOP $$; sleep 60")
    await printed_pids(job)
    await job.end()
    assert job.exit().status == 7


async def test_leftovers_are_ended_before_the_exit_is_recorded(start):
    job = await start(f"({ESCAPE}) | head -1")
    result = await job.wait()
    assert (result.status, result.cause, result.lingering) == (0, "exited", False)
    assert not any(map(running, await printed_pids(job)))


@linux_only
async def test_an_orphan_that_dropped_its_environment_is_ended(start):
    job = await start("env -i sh -c 'sleep 60 & echo $!'")
    await job.wait()
    assert not any(map(running, await printed_pids(job)))


async def test_leftovers_are_found_on_a_system_with_no_subreaper(new_job, monkeypatch):
    code = (
        "from treadle.engine.jobs import forkserver as f; f.PR_SET_CHILD_SUBREAPER = -1; f.serve()"
    )
    monkeypatch.setattr(launcher, "COMMAND", python(code))
    job, script = new_job(), f"({ESCAPE}) | head -1; env -i sh -c 'sleep 60 & echo $!'"
    async with launcher.open_launcher() as host:
        await host.launch(job, launcher.Spec(["sh", "-c", script], "/", os.environ, 60, b""))
    await job.wait()
    assert not any(map(running, await printed_pids(job, 2)))


async def test_a_term_to_the_keeper_ends_the_job(start):
    job = await start("sleep 60 & echo $!; wait")
    [pid] = await printed_pids(job)
    keeper_of(job).terminate()
    assert (await job.wait()).cause == "ended"
    assert not running(pid)


async def test_a_program_that_signals_its_group_spares_the_keeper(start):
    job = await start("kill -KILL 0")
    assert (await job.wait()).status == -signal.SIGKILL


async def test_a_deadline_holds_when_the_spool_is_deleted(start):
    job = await start("echo $$; sleep 60", seconds=1)
    [pid] = await printed_pids(job)
    shutil.rmtree(job.folder)
    assert await until(lambda: not running(pid))


@pytest.mark.parametrize("until_what", ["it finishes", "deadline", "end", "end with no keeper"])
async def test_a_background_child_may_linger(start, until_what):
    job = await start("sleep 60 & echo $!", linger=True)
    result = await job.wait()
    [pid] = await printed_pids(job)
    assert result.lingering and job.alive() and running(pid)
    if until_what == "it finishes":
        os.kill(pid, signal.SIGTERM)
    elif until_what == "deadline":
        job.allow("wait", 0)
    elif until_what == "end":
        await job.end()
    else:
        await lose_keeper(job)
        await job.end()
    await job.gone()
    assert not running(pid)
    assert job.exit() == result


async def test_with_no_background_child_nothing_lingers(start):
    assert not (await (await start("true", linger=True)).wait()).lingering


async def test_a_stranger_with_the_keepers_recycled_pid_is_left_alone(start):
    neighbour, job = await start("sleep 60"), await start("echo $$; sleep 60")
    [pid] = await printed_pids(job)
    keeper = keeper_of(job).pid
    await lose_keeper(job)
    with subprocess.Popen(["sh", "-c", "read line"], stdin=subprocess.PIPE) as stranger:
        facts = job.folder / spool.FACTS
        facts.write_text(facts.read_text().replace(f", {keeper}]", f", {stranger.pid}]"))
        assert keeper_of(job).pid == stranger.pid
        adopted = Job(job.folder)
        assert not adopted.alive()
        await adopted.end()
        assert stranger.poll() is None
    assert not running(pid)
    assert neighbour.alive() and neighbour.exit() is None


async def test_ending_a_job_before_its_launch_keeps_it_from_starting(start, new_job, tmp_path):
    job = new_job()
    await job.end()
    await start("touch ran", job)
    assert (await job.wait()).cause == "ended"
    assert not job.started()
    assert not (tmp_path / "ran").exists()
