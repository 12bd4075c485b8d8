import subprocess

import trio

from tests.engine.jobs.helpers import python
from treadle.engine.jobs.wakeup import WakeupPipe, send_wakeup


def test_ringing_tells_whether_anybody_listens(tmp_path):
    path = tmp_path / "pipe"
    assert not send_wakeup(path)
    with WakeupPipe(path):
        assert send_wakeup(path)
    assert not send_wakeup(path)
    with WakeupPipe(path):
        assert send_wakeup(path)


async def test_rings_wake_the_listener_once_and_never_block_the_ringer(tmp_path):
    with WakeupPipe(tmp_path / "pipe") as wakeup:
        assert all(send_wakeup(tmp_path / "pipe", b"\0" * 512) for _ in range(300))
        await wakeup.wait()
        with trio.move_on_after(0.05) as silence:
            await wakeup.wait()
    assert silence.cancelled_caught


def test_the_wakeup_pipe_and_the_fork_server_import_nothing_heavy():
    code = "import sys; from treadle.engine.jobs import forkserver, wakeup; print(*sys.modules)"
    modules = subprocess.check_output(python(code), text=True).split()
    assert not {"trio", "psutil", "msgspec"} & set(modules)
