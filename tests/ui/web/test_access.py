"""The command: its links, its modes and its authority."""

import signal

from tests.support.project import NAME
from tests.support.web import Web
from treadle.engine.jobs import spool
from treadle.ui.web.actions import ACTIONS


def test_enter_gives_a_new_link_and_ctrl_c_ends_the_server(project):
    terminal = project.start("web", "--port", "0", terminal=True)
    terminal.shows("press Enter")
    terminal.type("\n")
    project.wait_until(lambda: terminal.out.count("/sign-in?token=") == 2)
    terminal.signal(signal.SIGINT)
    terminal.wait()


def test_a_read_only_server_behind_a_tunnel_shows_a_qr_code_and_refuses_every_action(project):
    web = Web(project, "--read-only", "--public-url", "https://Treadle.example/").sign_in()
    assert web.command.out.startswith("https://treadle.example/sign-in?token=")
    assert "█" in web.command.err
    for path in ACTIONS:
        response = web.post(path)
        assert (response.status_code, "--read-only" in response.text) == (403, True)


def test_the_server_ends_quietly_under_an_open_page(web):
    with web.client.stream("GET", "/events") as events:
        assert events.status_code == 200
        web.command.signal(signal.SIGTERM)
        assert len(web.command.wait().err.splitlines()) == len(web.command.out.splitlines())


def test_a_port_in_use_and_an_address_with_a_path_are_explained(project, web):
    assert "--port" in project.treadle("web", "--port", web.url.split(":")[-1], code=1).err
    assert "no path" in project.treadle("web", "--public-url", "https://a.example/b", code=2).err


def test_a_server_with_the_mark_of_a_job_has_only_that_jobs_authority(project):
    project.agent(f'echo "${spool.MARK}" >"$NOTES/mark"; gate busy')
    project.detach()
    project.reached("busy")
    project.environment[spool.MARK] = (project.notes / "mark").read_text().strip()
    web = Web(project).sign_in()
    for action, fields in {
        "say": {"text": "Hello"},
        "resume": {},
        "settings": {"checks": "true"},
        "repair/enable": {},
        "promote": {},
    }.items():
        assert "only a person may" in web.post(f"/tracks/{NAME}/{action}", **fields).text
    assert web.post(f"/tracks/{NAME}/pause").status_code == 303
