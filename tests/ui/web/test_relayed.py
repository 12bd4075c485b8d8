"""The page through a relay: a proxy that supplies TLS, and a bridge to a real agent's network."""

import select
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import pytest

from tests.adapters.test_tls import make_certificate
from tests.rig.fixture import rig  # noqa: F401
from tests.rig.project import FIX, Project
from tests.support.browser import PHONE
from tests.support.commands import TREADLE
from tests.support.project import NAME
from tests.support.web import Web
from tests.ui.web.browsing import fill, press, shows

pytestmark = pytest.mark.heavy

BRIDGE = """
import os, select, socket, sys
server = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
client = socket.socket(fileno=0)
while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 16):
    (server if source is client else client).sendall(data)
"""


@contextmanager
def serving(handle):
    """Gives its port. `handle` is called with each connection."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), lambda one, *_: handle(one)) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def test_a_question_is_answered_through_a_proxy_that_supplies_tls(project, browser, tmp_path):
    make_certificate(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "company.pem", tmp_path / "key")

    def relay(connection):
        target = "127.0.0.1", int(web.url.split(":")[-1])
        with (
            suppress(OSError),
            tls.wrap_socket(connection, server_side=True) as client,
            socket.create_connection(target) as server,
        ):
            while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                (server if source is client else client).sendall(data)

    project.agent("[ $TREADLE_TURN = 1 ] && claim BLOCKED || { touch made; claim COMPLETE; }")
    project.run("--check=true", code=40)
    with serving(relay) as port:
        web = Web(project, f"--public-url=https://localhost:{port}")
        page = browser.open(web.new_link(), width=PHONE, ignore_https_errors=True)
        fill(page, text="Go on")
        press(page, "Answer")
        shows(page, "verified", f"#track-{NAME}")
        assert page.url.startswith("https://")
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
        page.close()


def test_claude_codes_question_is_answered_and_its_cost_is_seen_as_it_works(
    rig,  # noqa: F811
    browser,
    tmp_path,
):
    project, usage = Project(rig, "claude", tmp_path), {"input": 100_000, "output": 0}  # $0.30
    rig.play({"say": "Which **number**?\n<promise>BLOCKED</promise>", "usage": usage})
    rig.play({"shell": f"{FIX}; {project.hold()}", "usage": usage})
    rig.play({"say": "Done.\n<promise>COMPLETE</promise>", "usage": usage})
    host = project.start(*project.run("--model=claude-sonnet-4-5"))
    assert host.wait() == 40

    def bridge(connection):
        rig.start(sys.executable, "-c", BRIDGE, port, stdin=connection).wait()

    with serving(bridge) as port:  # The server is in the rig too, since it starts the daemon.
        server = rig.start(
            *TREADLE, "web", f"--port={port}", stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        )
        page = browser.open(server.stdout.readline().decode().strip())
        page.get_by_role("link", name="fix").first.click()
        shows(page, "number", ".item strong")
        shows(page, "$0.30", "#gauges")
        fill(page, text="Forty-two")
        press(page, "Answer")
        shows(page, FIX, "#activity")
        project.release()
        shows(page, "verified", "#heading")
        shows(page, "$0.90", "#gauges")
        page.close()
    server.terminate()
    server.communicate()
    assert rig.deliveries("Forty-two") == 1
