"""Every way in ends an agent whose foreground host has died."""

import psutil
import pytest

from tests.support.project import NAME
from tests.support.web import Web
from tests.ui.mcp.caller import calling


@pytest.fixture
def orphan(project):
    project.agent("gate busy")
    host = project.start_run()
    project.reached("busy")
    host.kill()
    return psutil.Process(*project.agent_pids())


def test_over_the_socket(project, orphan, wire):
    project.start_daemon()
    done = wire.ask("RequestHalt", "once", track=NAME, halt="stop_now")
    assert done["changed"] and done["track"]["outcome"] == "stopped"
    assert not orphan.is_running()
    assert not wire.ask("RequestHalt", "once", track=NAME, halt="stop_now")["changed"]


async def test_over_mcp(project, orphan):
    async with calling(project, "--allow-write") as agent:
        assert (await agent.call("stop", name=NAME, now=True))["track"]["outcome"] == "stopped"
        assert not orphan.is_running()


def test_on_the_web(project, orphan):
    web = Web(project).sign_in()
    web.post(f"/tracks/{NAME}/stop", now="on")
    web.client.close()
    assert not orphan.is_running()
    assert project.status()["outcome"] == "stopped"
