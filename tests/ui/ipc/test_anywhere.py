"""Tracks that any daemon may claim. Each machine is a state folder, and the remote is a folder."""

import os
import signal
from collections import Counter

import psutil
import pytest

from tests.support.pushing import freshly_cloned, sign_commits, signatures, use_lfs
from tests.support.reporting import REPORTING_CHECK
from treadle.actors.track import events as e
from treadle.adapters.checks.declarations import read_checks
from treadle.adapters.home import Home
from treadle.app import daemon
from treadle.app.starting.request import StartRequest
from treadle.app.starting.start import start_or_continue
from treadle.app.tracks import Tracks
from treadle.engine.log.url import Url

# Two iterations, each of which adds its turn to `work`. A turn waits if the test has asked it to.
AGENT = """
echo "$TREADLE_TRACK $TREADLE_ITERATION $TREADLE_TURN $MACHINE $$" >>"$NOTES/turns"
echo "$TREADLE_ITERATION $TREADLE_TURN" >>work
if [ "$TREADLE_ITERATION" = 1 ]; then claim NEXT; exit; fi
if rm "$NOTES/hold-$MACHINE" 2>/dev/null; then echo $$ >"$NOTES/held-$MACHINE"; gate "$MACHINE"; fi
claim COMPLETE
"""


@pytest.fixture
def remote(project):
    path = project.root.with_name("remote.git")
    project.git("clone", "--quiet", "--bare", "--template=", ".", str(path))
    project.git("remote", "add", "origin", str(path))
    project.agent(AGENT)
    return lambda *arguments: project.git("--git-dir", str(path), *arguments)


class Team:
    def __init__(self, project, database, tracks):
        self.project, self.database, self.tracks = project, database, tracks

    def join(self, machine, *flags, lease="3s", **more):
        home = self.project.home.with_name(machine)
        env = {"TREADLE_HOME": str(home), "TREADLE_LOG": self.database, "TREADLE_LEASE": lease}
        self.project.treadle("daemon", "start", *flags, env=env | {"MACHINE": machine} | more)
        return daemon.daemon_pid(Home(home))

    def offer(self, name, *, push=True, **flags):
        """From a machine with no daemon, and without the cost of a process."""
        flags |= {"agent_command": "agent", "worktree": True, "detach": True}
        place = self.project.root, self.project.environment | {"MACHINE": "laptop"}
        start_or_continue(
            self.tracks, StartRequest(name, name, flags, *place, anywhere=True, push=push)
        )

    def hold(self, machine):
        (self.project.notes / f"hold-{machine}").touch()

    def held(self, machine):
        self.project.reached(machine)
        return psutil.Process(int((self.project.notes / f"held-{machine}").read_text()))

    def turns(self):
        return [line.split() for line in (self.project.notes / "turns").read_text().splitlines()]

    def events(self, name, kind):
        return [event for _, event in self.tracks.history(name) if isinstance(event, kind)]

    def finish(self, *names):
        for name in names:
            self.project.wait_until(lambda name=name: self.tracks.get(name).conclusion)


@pytest.fixture
def team(project, remote, database, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", project.environment["XDG_CONFIG_HOME"])
    with Tracks.open(Home(project.home, Url.parse(database, "the test"))) as tracks:
        yield Team(project, database, tracks)


def test_a_claimed_track_works_in_a_clone_and_pushes_its_branch(project, remote):
    project.run("--anywhere", "--push", "--check", "test -e work")
    project.recorded("TrackEnded")
    assert project.status()["verified"]
    assert remote("show", "treadle/mend-it:work") == "1 1\n2 2"
    assert project.git("branch", "--list", "treadle/*") == ""
    project.run("--anywhere", "--push", "--name", "mend-it")
    assert len(project.prompts()) == 2


@pytest.mark.heavy
def test_a_claimed_track_pushes_signed_commits_and_large_files(project, remote):
    use_lfs(project)
    sign_commits(project)
    project.git("push", "--quiet", "origin", "main")
    project.agent("cat old.bin old.bin >new.bin; claim COMPLETE")
    project.run("--anywhere", "--push")
    project.recorded("TrackEnded")
    url = project.git("remote", "get-url", "origin")
    assert freshly_cloned(project, url, "treadle/mend-it", "new.bin") == "old\nold\n"
    project.git("fetch", "--quiet")
    assert signatures(project, "main..origin/treadle/mend-it") == "G"


def test_a_claimed_tracks_worktree_is_busy(project, remote):
    project.agent("echo 'Which?'; claim BLOCKED")
    project.run("--anywhere")
    project.recorded("PersonAsked")
    refused = project.run(task="Other", folder=project.status()["workspace"], code=1)
    assert "is busy with the unfinished track mend-it" in refused.err


def test_a_start_that_no_other_machine_could_make_is_refused(project, remote):
    assert "--anywhere" in project.run("--push", code=1).err
    assert "--copy" in project.run("--anywhere", "--copy", ".env", code=1).err
    project.git("config", "remote.origin.receivepack", "false")
    assert "a push to origin would fail" in project.run("--anywhere", "--push", code=1).err
    project.commit({"local": "only"})
    assert "lacks the commit" in project.run("--anywhere", code=1).err
    project.write({"treadle.toml": "push = true"})
    assert 'key "push"' in project.run("--anywhere", code=1).err
    assert not project.events("TrackStarted")


@pytest.mark.heavy
def test_only_a_machine_with_the_agent_claims_and_nothing_is_pushed_unasked(team, remote, programs):
    team.join("bare", PATH=str(programs))
    team.offer("one", push=False)
    team.join("able")
    team.finish("one")
    assert {turn[3] for turn in team.turns()} == {"able"}
    assert remote("for-each-ref", "--format=%(refname)") == "refs/heads/main"


@pytest.mark.heavy
def test_a_lapse_with_no_take_over_costs_only_the_turn(team, remote, postgres):
    team.hold("a")
    team.join("a", lease="2s")
    team.offer("one")
    agent = team.held("a")
    with postgres.away():
        team.project.wait_until(lambda: not agent.is_running())
    team.finish("one")
    assert remote("show", "treadle/one:work") == "1 1\n2 2\n2 3"
    assert team.tracks.get("one").run.spent.errors == 0
    assert not team.events("one", e.IterationAbandoned)


@pytest.mark.heavy
def test_a_host_that_renews_just_as_it_is_replaced_has_no_agent_when_the_next_begins(
    team, postgres, database
):
    import psycopg

    from treadle.engine.log.postgres.schema import LOCK

    def until_rows(query, *values):
        return team.project.wait_until(lambda: postgres.sql(database, query, values))

    team.hold("a")
    team.hold("b")
    old = team.join("a", lease="5s")
    team.offer("one")
    agent, host = team.held("a"), team.tracks.owner("one").host.id
    team.join("b", lease="1s")
    with psycopg.connect(database) as commits:
        commits.execute(f"SELECT {LOCK}")  # The take-over is decided, but cannot commit yet.
        os.kill(old, signal.SIGSTOP)
        postgres.sql(database, "DELETE FROM treadle.leases WHERE host = %s", [host])
        until_rows("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'advisory'")
        os.kill(old, signal.SIGCONT)
        until_rows("SELECT 1 FROM treadle.leases WHERE host = %s", host)
    team.held("b")
    assert not agent.is_running()


@pytest.mark.heavy
def test_the_guard_still_knows_the_first_tests_after_a_move(team):
    project = team.project
    project.commit({"tests/test_it.sh": "false"})
    project.git("push", "--quiet", "origin", "main")
    project.agent(f'[ "$MACHINE" = a ] || echo true >tests/test_it.sh{AGENT}')
    team.hold("a")
    lost = team.join("a", lease="2s")
    team.offer("one", checks=read_checks(["sh tests/test_it.sh"]))
    team.held("a")
    os.kill(lost, signal.SIGKILL)
    team.join("b", lease="2s")
    assert project.wait_until(lambda: team.tracks.get("one").inbox.question).kind == "guard"
    assert [event.iteration for event in team.events("one", e.IterationAbandoned)] == [2]


@pytest.mark.heavy
def test_the_next_machine_misses_a_test_though_another_takes_its_place(team):
    project = team.project
    project.commit(REPORTING_CHECK | {"cases": "a +\nb +\n"})
    project.git("push", "--quiet", "origin", "main")
    project.agent(f"[ $MACHINE = b ] && printf 'a +\\nc +\\n' >cases\n{AGENT}")
    team.hold("a")
    lost = team.join("a", lease="2s")
    team.offer("one")
    team.held("a")
    os.kill(lost, signal.SIGKILL)
    team.join("b", lease="2s")
    question = project.wait_until(lambda: team.tracks.get("one").inbox.question)
    assert "no longer run: b" in question.summary


@pytest.mark.heavy
@pytest.mark.long
def test_three_daemons_finish_sixty_tracks_through_a_kill_a_freeze_and_a_restart(
    team, remote, postgres
):
    project, names = team.project, [f"track-{number}" for number in range(60)]
    for name in names:
        team.offer(name)
    team.hold("killed")
    team.hold("frozen")
    killed, frozen, _ = (team.join(one, "--max-running=3") for one in ("killed", "frozen", "sound"))

    sound = str(project.home.with_name("sound"))

    def is_taken_over(agent):
        [track] = {turn[0] for turn in team.turns() if turn[4] == str(agent.pid)}
        moved = team.tracks.get(track).assignment.workspace.startswith(sound)
        assert not (moved and agent.is_running()), "two agents could work on one track"
        return moved

    agents = team.held("killed"), team.held("frozen")
    os.kill(killed, signal.SIGKILL)
    os.kill(frozen, signal.SIGSTOP)
    project.wait_until(lambda: all([is_taken_over(agent) for agent in agents]))  # noqa: C419
    os.kill(frozen, signal.SIGCONT)
    thawed = len(team.turns())
    project.wait_until(lambda: "frozen" in {turn[3] for turn in team.turns()[thawed:]})
    postgres.restart()
    assert not all(team.tracks.get(name).conclusion for name in names)
    team.finish(*names)

    turns = team.turns()
    assert max(Counter((turn[0], turn[2]) for turn in turns).values()) == 1, "a turn ran twice"
    for name in names:
        assert [end.conclusion.outcome for end in team.events(name, e.TrackEnded)] == ["complete"]
        assert len(team.events(name, e.ClaimAccepted)) == 2
        ran = [f"{turn[1]} {turn[2]}" for turn in turns if turn[0] == name]
        assert ran == sorted(ran), "an accepted iteration was done again"
        last = dict(turn.split() for turn in ran)
        tip = f"treadle/{name}"
        kept = [remote("show", f"{commit}:work").splitlines() for commit in (f"{tip}~", tip)]
        assert [work[-1] for work in kept] == [f"1 {last['1']}", f"2 {last['2']}"]
        assert kept[1][: len(kept[0])] == kept[0]
        assert remote("rev-parse", f"{tip}~2") == remote("rev-parse", "main")
