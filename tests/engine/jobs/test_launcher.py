import os
import signal
import subprocess

import psutil
import pytest
import trio

from tests.engine.jobs.helpers import printed_pids, python, running, until
from treadle.engine.jobs import launcher as launcher_module
from treadle.engine.jobs.job import Job
from treadle.engine.jobs.launcher import open_launcher
from treadle.engine.jobs.spec import Spec, without_idle_shell
from treadle.errors import TreadleError

HOST = """
import os, pathlib, trio
from treadle.engine.jobs.launcher import Job, Spec, open_launcher

async def main():
    async with open_launcher() as launcher:
        for folder in {folders!r}:
            spec = Spec(["sh", "-c", {script!r}], "/", os.environ, {seconds}, b"")
            await launcher.launch(Job(pathlib.Path(folder)), spec)
            print(flush=True)
        await trio.sleep_forever()

trio.run(main)
"""


def kill_host_after_first_launch(jobs, script, seconds=60):
    code = HOST.format(folders=[str(job.folder) for job in jobs], script=script, seconds=seconds)
    with subprocess.Popen(python(code), stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as host:
        assert host.stdout.readline() == b"\n"
        [server] = psutil.Process(host.pid).children()
        host.kill()
        host.stdout.read()  # Ends only if nothing that the host started holds its stdout.
    return server.pid


async def test_a_program_gets_its_folder_environment_and_input(start, tmp_path):
    prompt = b"x" * 300_000
    script = 'test -f /dev/stdin && cat; pwd -P >&2; echo "$SECRET" >&2; exit 3'
    job = await start(script, env={"PATH": os.defpath, "SECRET": "hush"}, stdin=prompt)
    result = await job.wait()
    assert (result.status, result.cause, result.lingering) == (3, "exited", False)
    assert job.started()
    assert job.stdout.read_bytes() == prompt
    assert job.stderr.read_text() == f"{tmp_path.resolve()}\nhush\n"
    files = [file for file in job.folder.iterdir() if file.is_file()]
    assert [file for file in files if b"hush" in file.read_bytes()] == [job.stderr]


async def test_a_program_is_found_on_its_own_path(start, tmp_path):
    (tmp_path / "greet").write_text("#!/bin/sh\necho out; echo err >&2\n")
    (tmp_path / "greet").chmod(0o755)
    job = await start(["greet"], env={"PATH": str(tmp_path)}, merge_stderr=True)
    await job.wait()
    assert job.stdout.read_text() == "out\nerr\n"


@pytest.mark.parametrize("number", [signal.SIGPIPE, signal.SIGINT, signal.SIGHUP])
async def test_a_program_has_the_hosts_umask_but_default_signals(new_job, number):
    job, script = new_job(), f"umask; kill -{int(number)} $$"
    umask, handler = os.umask(0o027), signal.signal(number, signal.SIG_IGN)
    try:
        async with open_launcher() as launcher:
            await launcher.launch(job, Spec(["sh", "-c", script], "/", {}, 60, b""))
    finally:
        os.umask(umask)
        signal.signal(number, handler)
    assert (await job.wait()).status == -number
    assert job.stdout.read_text() == "0027\n"


async def test_a_program_inherits_no_other_descriptor(start):
    code = "import os; print([n for n in range(64) if os.path.exists(f'/dev/fd/{n}')])"
    job = await start(python(code), stdin=None)
    await job.wait()
    assert job.stdout.read_text() == "[0, 1, 2]\n"


@pytest.mark.parametrize(
    ("argv", "cwd", "reason"),
    [
        (["no-such-program"], "/", "cannot start no-such-program: No such file"),
        (["true"], "/no/such/folder", "cannot enter /no/such/folder"),
        (["echo", "a\0b"], "/", "null byte"),
    ],
)
async def test_a_program_that_cannot_start_exits_127_with_the_reason(start, argv, cwd, reason):
    job = await start(argv, cwd=cwd)
    assert (await job.wait()).status == 127
    assert reason in job.stderr.read_text()
    assert not job.started()


async def test_a_spool_that_cannot_be_made_is_named(start, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(TreadleError, match="file/job: Not a directory"):
        await start("true", Job(tmp_path / "file" / "job"))


async def test_racing_launches_start_each_job_once(launcher, new_job, tmp_path):
    jobs, spec = (
        [new_job() for _ in range(30)],
        Spec(["sh", "-c", "echo >>runs"], tmp_path, {}, 60, b""),
    )
    async with open_launcher() as rival:
        for job in jobs:
            async with trio.open_nursery() as nursery:
                for host in (launcher, rival, launcher, rival):
                    nursery.start_soon(host.launch, job, spec)
            assert (await job.wait()).status == 0
    assert (tmp_path / "runs").read_text() == "\n" * len(jobs)
    assert set((tmp_path / "spool").iterdir()) == {job.folder for job in jobs}


async def test_a_launch_cancelled_at_any_point_can_be_repeated(start, new_job, tmp_path):
    for step in range(30):
        job = new_job()
        with trio.move_on_after(step * 0.0002):
            await start("wc -c >>runs", job, stdin=b"x" * 300_000)
        await start("wc -c >>runs", job, stdin=b"x" * 300_000)
        await job.wait()
    assert (tmp_path / "runs").read_text().split() == ["300000"] * 30


async def test_launches_cut_short_by_the_hosts_death_can_be_repeated(start, new_job, tmp_path):
    jobs, script = [new_job() for _ in range(30)], f"echo >>'{tmp_path}/runs'"
    server = kill_host_after_first_launch(jobs, script)
    for job in jobs:
        await start(script, job)
        assert (await job.wait()).status == 0
    assert (tmp_path / "runs").read_text() == "\n" * len(jobs)
    await until(lambda: not running(server))


async def test_a_job_outlives_its_host_and_is_adopted(new_job, tmp_path):
    job = new_job()
    kill_host_after_first_launch([job], f"until test -e '{tmp_path}/go'; do sleep 0.01; done")
    assert job.alive()
    (tmp_path / "go").touch()
    assert (await job.wait()).status == 0


async def test_a_deadline_is_enforced_with_no_host(new_job):
    job = new_job()
    kill_host_after_first_launch([job], "sleep 60 & echo $!; wait", seconds=0.5)
    [sleeper] = await printed_pids(job)
    result = await job.wait()
    assert (result.status, result.cause) == (-signal.SIGTERM, "deadline")
    assert not running(sleeper)


async def printed_keeper(job):
    await job.gone()
    return int(job.stdout.read_text())


async def reused_keeper(start):
    """A keeper says that it is free just after its job is over, so a launch may be too early."""
    last = None
    with trio.fail_after(60):
        while (keeper := await printed_keeper(await start("echo $PPID", stdin=None))) != last:
            last = keeper
    return psutil.Process(keeper)


async def test_jobs_in_a_row_share_a_keeper_that_holds_nothing_of_them(start, tmp_path):
    keeper = await reused_keeper(start)
    await until(lambda: keeper.num_fds() == 4)  # The standard three, and its socket.
    assert keeper.cwd() == "/"


async def test_a_free_keeper_ends_with_its_host(start, launcher):
    keeper = await reused_keeper(start)
    launcher.close()
    await until(lambda: not running(keeper.pid))


async def test_a_free_keeper_that_was_killed_is_replaced(start):
    keeper = await reused_keeper(start)
    keeper.kill()
    await until(lambda: not running(keeper.pid))
    assert await printed_keeper(await start("echo $PPID")) != keeper.pid


async def test_a_keeper_that_was_told_to_end_a_job_takes_no_other(start):
    job = await start("echo $PPID; exec sleep 60")
    await until(job.stdout.read_text)
    await job.end()
    keeper = await printed_keeper(job)
    await until(lambda: not running(keeper))


async def test_a_fork_server_that_died_is_replaced(start, launcher):
    await (await start("true")).wait()
    launcher._server.kill()
    for _ in range(3):
        assert (await (await start("true")).wait()).status == 0


async def test_a_fork_server_that_cannot_run_is_an_error(new_job, monkeypatch):
    monkeypatch.setattr(launcher_module, "COMMAND", ("false",))
    async with open_launcher() as launcher:
        with pytest.raises(TreadleError, match="cannot start a keeper"):
            await launcher.launch(new_job(), Spec(["true"], "/", {}, 60, b""))


def run(command, folder):
    spec = without_idle_shell(Spec(["/bin/sh", "-c", command], folder, os.environ, 60, b""))
    done = subprocess.run(spec.argv, cwd=folder, env=spec.env, capture_output=True, text=True)
    return done.returncode, done.stdout.split()


@pytest.fixture
def folder(tmp_path):
    for name, text in {"parent": '#!/bin/sh\necho "$PPID" "$@"', "bare": "echo bare"}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    return tmp_path


@pytest.mark.parametrize("program", ["sh parent", "./parent"])
def test_a_lone_program_runs_without_a_shell(folder, program):
    assert run(f"{program} --model=a", folder) == (0, [str(os.getpid()), "--model=a"])


def test_it_is_still_told_its_folder(folder):
    assert run("printenv PWD", folder) == (0, [str(folder)])


@pytest.mark.parametrize(
    ("command", "result"),
    [
        ("exit 3", (3, [])),
        ("true && echo both", (0, ["both"])),
        ("true\necho both", (0, ["both"])),
        ("WORD=a/b printenv WORD", (0, ["a/b"])),
        ("./bare", (0, ["bare"])),
        ("./missing", (127, [])),
    ],
)
def test_any_other_command_means_what_it_did(folder, command, result):
    assert run(command, folder) == result
