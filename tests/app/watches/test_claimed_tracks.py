"""A watch on a shared log, whose own machine has no room, so that another has its tracks."""

import json

import pytest

from tests.app.watches.test_conflicts import AGENT, conflict_is_resolved
from tests.app.watches.test_watching import CI, EACH_STEP
from tests.app.watches.watching import BRANCH, Watching
from treadle.adapters.home import Home
from treadle.app.tracks import Tracks
from treadle.engine.log.url import Url

pytestmark = pytest.mark.heavy


@pytest.fixture
def other(project):
    return project.home.with_name("other")


@pytest.fixture
def watch(project, github, database, other):
    project.environment["TREADLE_LOG"] = database
    watching = Watching(project, github)
    project.agent(f'[ "$TREADLE_TRACK" != busy ] || gate busy; {EACH_STEP}')
    project.start_daemon("--max-running=1")
    project.detach("--worktree", name="busy")
    project.reached("busy")
    project.treadle("daemon", "start", env={"TREADLE_HOME": str(other)})
    with Tracks.open(Home(project.home, Url.parse(database, "the test"))) as tracks:
        project.events = lambda kind: [
            json.loads(record.data) for record in tracks.log.scan(0) if record.type == kind
        ]
        yield watching


def test_it_publishes_repairs_takes_feedback_and_cleans_up(project, github, watch, other):
    github.finished(github.push({"ci.sh": CI}))
    issue = watch.issue()
    watch.start("--push")
    project.recorded("RepairEnded")
    pull = watch.pull()
    [worktree] = (other / "worktrees").iterdir()

    project.git("fetch", "--quiet", "origin")
    project.git("switch", "--quiet", "--detach", github.tip(BRANCH))
    project.commit({"theirs": ""})
    project.git("push", "--quiet", "origin", f"HEAD:refs/heads/{BRANCH}")
    github.comment(pull, "/treadle Add a note")
    watch.pull(2)
    assert watch.files() == {"resolved", "fixed", "theirs", "noted"}

    github.merge(pull, delete_branch=True)
    github.close(issue)
    project.recorded("IssueDone")
    assert not worktree.exists()
    assert not watch.items("fault")


def test_the_machine_that_has_the_track_merges_the_base_in(project, github, watch):
    project.agent(AGENT)
    conflict_is_resolved(project, github, watch)


def test_without_push_nothing_leaves_that_machine_until_a_person_approves(project, github, watch):
    project.git("remote", "set-url", "origin", github.git_url)  # Git now needs the token.
    watch.issue()
    watch.start()
    item = watch.item("branch")
    assert not github.pushers
    project.treadle("approve", item["id"])
    assert watch.pull().head == BRANCH
    assert watch.files() == {"resolved"}
