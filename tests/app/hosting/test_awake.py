"""The sleep inhibitor, with a stand-in that holds a file for as long as its command runs."""

import os
import subprocess
import sys

import pytest
import trio

from tests.support.project import write_script
from tests.support.waiting import wait_until
from treadle.app.hosting import awake

HOST = """\
import os, trio
from treadle.app.hosting import awake
awake.LOOK_SECONDS = 0.01
trio.run(awake.keep_awake, lambda: os.path.exists("work"))
"""


def test_the_machine_is_held_awake_while_there_is_work_and_never_after_the_host_dies(tmp_path):
    write_script(tmp_path / "caffeinate", 'shift; touch held; "$@"; rm held')
    held, work = tmp_path / "held", tmp_path / "work"
    environment = {"PATH": f"{tmp_path}:{os.defpath}"}
    with subprocess.Popen([sys.executable, "-c", HOST], cwd=tmp_path, env=environment) as host:
        try:
            work.touch()
            wait_until(held.exists)
            work.unlink()
            wait_until(lambda: not held.exists())
            work.touch()
            wait_until(held.exists)
        finally:
            host.kill()
    assert wait_until(lambda: not held.exists())


@pytest.mark.parametrize("inhibitor", [None, "echo 'Access denied' >&2; exit 1"])
async def test_nothing_is_said_where_the_system_offers_no_way(
    tmp_path, monkeypatch, capfd, inhibitor
):
    if inhibitor:
        write_script(tmp_path / "systemd-inhibit", inhibitor)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(awake, "LOOK_SECONDS", 0.01)
    with trio.move_on_after(0.1):
        await awake.keep_awake(lambda: True)
    assert capfd.readouterr() == ("", "")
