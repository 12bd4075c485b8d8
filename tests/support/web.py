"""`treadle web` in a project, and a client that is signed in to it.

web.get("/")
web.post("/tracks/mend-it/say", text="Hello")
page.goto(web.new_link())
"""

import re
import signal
from functools import cached_property

import httpx
import pytest


class Web:
    def __init__(self, project, *flags):
        self.project = project
        self.command = project.start("web", "--port", "0", *flags)
        self.command.shows("\n")
        project.wait_until(lambda: "new one" in self.command.err)
        self.url = re.search(r"http://127\.0\.0\.1:\d+", self.command.out + self.command.err)[0]
        self.client = self.stranger()
        self.get = self.client.get

    def stranger(self):
        return httpx.Client(base_url=self.url, trust_env=False, timeout=60)

    def new_link(self):
        before = self.command.out.count("\n")
        self.command.signal(signal.SIGUSR1)
        self.project.wait_until(lambda: self.command.out.count("\n") > before)
        return self.command.out.split()[-1]

    def sign_in(self):
        """From now on, the client's paths are under `root`, the server's secret path."""
        response = self.get(self.url + httpx.URL(self.new_link()).raw_path.decode())
        assert response.status_code == 303
        self.root = response.headers["location"].rstrip("/")
        self.client.base_url = self.pages = self.url + self.root
        return self

    @cached_property
    def csrf(self):
        return re.search(r'name="csrf" (?:value|content)="([^"]+)"', self.get("/").text)[1]

    def post(self, path, headers=None, files=None, **fields):
        data = {"csrf": self.csrf, **fields}
        return self.client.post(path, data=data, headers=headers, files=files)


@pytest.fixture
def web(project):
    web = Web(project).sign_in()
    yield web
    web.client.close()
    assert "Traceback" not in web.command.err, web.command.err
