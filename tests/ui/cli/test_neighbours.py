"""Tracks that run side by side: their ports, their checks, and their set-ups."""

import socket

from tests.support.project import NAME
from tests.ui.cli.test_parallel import ITEM, WRITES, plan, start

IN_USE = "echo 'OSError: [Errno 98] Address already in use'; exit 1"


def note(kind):
    return f'echo "{kind} $TREADLE_PORT $(basename "$PWD")" >>"$NOTES/places"'


def places(project):
    return [line.split() for line in (project.notes / "places").read_text().splitlines()]


def assert_each_setup_is_undone(project):
    by_place = {}
    for kind, port, folder in places(project):
        by_place.setdefault((port, folder), []).append(kind)
    for kinds in by_place.values():
        steps = [kind for kind in kinds if kind in ("setup", "teardown")]
        assert steps == ["setup", "teardown"] * (len(steps) // 2)
        assert (kinds[0], kinds[-1]) == ("setup", "teardown")
    assert len({port for port, _ in by_place}) == len(by_place)
    return [folder for _, folder in by_place]


def test_each_unfinished_track_has_ten_free_ports_that_it_keeps_through_a_kill(project):
    project.agent(f"{note('agent')}; gate $TREADLE_TRACK; touch made; claim COMPLETE")
    flags = "--worktree", "--check", note("check")
    hosts = {name: project.start_run("--name", name, *flags) for name in ("one", "two")}
    for name, host in hosts.items():
        project.reached(name)
        host.kill()
    for name in hosts:
        project.open(name)
        project.treadle("resume", name)

    used = {(folder.split("-")[0], int(port)) for _, port, folder in places(project)}
    (_, first), (_, second) = used
    assert abs(first - second) >= 10
    for port in range(first, first + 10):
        with socket.socket() as server:
            server.bind(("127.0.0.1", port))


def test_a_teardown_undoes_each_setup_once_and_a_woken_track_is_set_up_again(project):
    project.agent(f"{note('agent')}; echo more >>made; claim COMPLETE")
    hooks = "--setup", note("setup"), "--teardown", note("teardown")
    done = project.run("--worktree", "--check", note("check"), *hooks)
    assert "Tearing the worktree down" in done.out
    assert_each_setup_is_undone(project)

    project.treadle("resume", NAME, "--force")
    project.commit({"later": ""})
    project.treadle("promote", NAME)
    folders = assert_each_setup_is_undone(project)
    assert {folder.partition(".")[2] for folder in folders} == {"", "check", "merge"}
    assert "removed" in project.treadle("gc").out.lower()


def test_a_teardown_that_outlives_its_host_runs_once_and_its_failure_is_shown(project):
    project.agent("touch made; claim COMPLETE")
    teardown = f"{note('teardown')}; gate down; echo no such container; exit 3"
    host = project.start_run("--worktree", "--check=true", "--teardown", teardown)
    project.reached("down")
    host.kill()
    project.open("down")
    resumed = project.treadle("resume", NAME)
    assert "no such container" in resumed.out
    assert len(places(project)) == 1
    assert project.status()["verified"]


def test_a_stop_tears_down_too(project):
    project.agent("gate busy")
    host = project.start_run("--worktree", "--setup", note("setup"), "--teardown", note("teardown"))
    project.reached("busy")
    host.kill()
    project.treadle("stop", NAME, "--now")
    assert [kind for kind, *_ in places(project)] == ["setup", "teardown"]


def test_a_worker_keeps_its_ports_and_setup_from_item_to_item(project):
    project.commit(plan(a="", b="", c="a", d="b", e="cd"))
    project.agent(f"{ITEM} {note('agent')}; {WRITES}")
    hooks = "--setup", note("setup"), "--teardown", note("teardown")
    start(project, "--check", note("check"), *hooks, workers=2).wait()
    folders = assert_each_setup_is_undone(project)
    assert sum(".worker-" in folder for folder in folders) == 2
    assert sum(kind == "setup" and ".worker-" in at for kind, _, at in places(project)) == 2


def test_a_teardown_needs_a_worktree(project):
    assert "--worktree" in project.run("--teardown", "true", code=1).err


def test_exclusive_checks_run_one_at_a_time_even_while_their_host_is_dead(project):
    check = f'mkdir "$NOTES/held" || exit; {note("check")}; gate held; rmdir "$NOTES/held"'
    project.commit({"treadle.toml": f"[checks.db]\ncommand = '{check}'\nexclusive = true\n"})
    project.agent("touch made; claim COMPLETE")
    first = project.start_run("--worktree", "--name=one")
    project.reached("held")
    first.kill()
    second = project.start_run("--worktree", "--name=two")
    project.wait_until(lambda: len(list((project.home / "checks").iterdir())) == 2)
    assert len(places(project)) == 1
    project.open("held")
    project.treadle("resume", "one")
    second.wait()
    assert all(event["result"]["passed"] for event in project.events("CheckFinished"))


def test_a_check_that_collides_with_a_neighbour_is_run_again_alone(project):
    listen = f'mkdir "$NOTES/port" || {{ {IN_USE}; }}'
    check = f'[ -e made ] || exit 0; {listen}; gate port; rmdir "$NOTES/port"'
    project.commit(plan(a="", b=""))
    project.agent(f"{ITEM} touch made; {WRITES}")
    host = start(project, "--check", check)
    project.wait_until(
        lambda: any(e["result"].get("collided") for e in project.events("CheckFinished"))
    )
    project.open("port")
    host.wait()
    assert len(project.prompts()) == 2
    assert "run alone" in (log := project.treadle("log", "night").out)
    assert "flaky" not in log


def test_a_check_that_collides_even_alone_is_the_agents_to_fix(project):
    project.agent("rm leak || touch leak; touch made; claim COMPLETE")
    project.run("--check", f"[ ! -e leak ] || {{ {note('check')}; {IN_USE}; }}")
    assert len(places(project)) == 2
    assert "Address already in use" in project.prompts()[1]
