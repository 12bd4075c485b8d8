import subprocess

import trio

from tests.engine.jobs.helpers import python
from treadle.engine.jobs.bell import Bell, ring


def test_ringing_tells_whether_anybody_listens(tmp_path):
    path = tmp_path / "bell"
    assert not ring(path)
    with Bell(path):
        assert ring(path)
    assert not ring(path)
    with Bell(path):
        assert ring(path)


async def test_rings_wake_the_listener_once_and_never_block_the_ringer(tmp_path):
    with Bell(tmp_path / "bell") as bell:
        assert all(ring(tmp_path / "bell", b"\0" * 512) for _ in range(300))
        await bell.wait()
        with trio.move_on_after(0.05) as silence:
            await bell.wait()
    assert silence.cancelled_caught


def test_the_bell_and_the_fork_server_import_nothing_heavy():
    code = (
        "import sys, treadle.engine.jobs.bell, treadle.engine.jobs.forkserver; print(*sys.modules)"
    )
    modules = subprocess.check_output(python(code), text=True).split()
    assert not {"trio", "psutil", "msgspec"} & set(modules)
