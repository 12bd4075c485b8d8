import json
import os

import pynng
import pytest

from tests.support.waiting import PATIENCE_SECONDS
from treadle.adapters.home import Home
from treadle.ui.ipc.protocol import socket_path


class Wire:
    """A client that shares no code with the daemon, and so can send anything."""

    def __init__(self, project):
        self.project, self.path = project, socket_path(Home(project.home))

    def connect(self):
        patience = 1000 * PATIENCE_SECONDS
        socket = pynng.Req0(resend_time=-1, send_timeout=patience, recv_timeout=patience)
        socket.dial(f"ipc://{self.path}", block=False)
        return socket

    def send(self, data):
        with self.connect() as socket:
            socket.send(data)
            return json.loads(socket.recv())

    def request(self, kind, key=None, **fields):
        body = {"type": kind, **fields}
        return json.dumps({"version": 1, "id": key or os.urandom(8).hex(), "body": body}).encode()

    def ask(self, kind, key=None, **fields):
        return self.send(self.request(kind, key, **fields))["body"]

    def run(self, name, key=None):
        """Start a track in a repository of its own."""
        folder = self.project.root.with_name(name)
        if not folder.exists():
            self.project.git("clone", "--quiet", ".", str(folder))
        place = {"folder": str(folder), "environment": self.project.environment}
        done = self.ask("Run", key, task=name, settings={"agent_command": "agent"}, **place)
        assert done["type"] == "Done", done
        return done


@pytest.fixture
def wire(project):
    return Wire(project)
