import os
import signal
import subprocess
import sys

import pytest

from treadle.engine.owner import HostId
from treadle.engine.presence import Presence

HOST = """
import pathlib, subprocess, sys
from treadle.engine.presence import Presence

with Presence.announce(pathlib.Path(sys.argv[1])) as presence:
    subprocess.Popen(["cat"], close_fds=False)  # It outlives a killed host, as an agent does.
    print(presence.host.id, flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def host(tmp_path):
    argv = [sys.executable, "-c", HOST, tmp_path]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as host:
        yield host
        host.kill()


@pytest.fixture
def presence(host, tmp_path):
    return Presence(tmp_path, HostId(host.stdout.readline().strip(), host.pid))


def test_a_killed_host_is_dead_at_once_though_its_child_lives(host, presence):
    assert presence.alive()
    host.kill()
    host.wait()
    assert not presence.alive()


def test_a_stopped_host_is_alive(host, presence):
    host.send_signal(signal.SIGSTOP)
    os.waitpid(host.pid, os.WUNTRACED)
    assert presence.alive()


def test_a_host_that_leaves_leaves_nothing_behind(host, presence, tmp_path):
    host.stdin.close()
    host.wait()
    assert not presence.alive()
    assert list(tmp_path.iterdir()) == []
