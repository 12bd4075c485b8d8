import json
import shutil

from tests.support.project import NAME
from treadle.adapters.home import Home
from treadle.adapters.notify import webhooks
from treadle.adapters.replay import export
from treadle.app import environments
from treadle.app.history.exports import MAX_PATCH
from treadle.app.tracks import Tracks


def exported(project):
    path = project.notes / "run.jsonl"
    command = project.treadle("export", NAME, "-o", str(path))
    return path, command.err


def test_an_export_replays_to_the_same_state_with_no_log_or_repository(project):
    project.agent('echo "line $TREADLE_TURN" >>work; claim NEXT')
    project.run("--check", "true", "--max-iterations", "2", code=10)
    (path, warnings), status = exported(project), project.status()
    first, second = (diff.patch for diff in export.read(path).diffs)
    assert "+line 1" in first and "+line 1" not in second and "+line 2" in second
    assert not warnings

    shutil.rmtree(project.root / ".git")
    diffs = [json.loads(line) for line in project.treadle("export", NAME).out.splitlines()[-3:-1]]
    assert all("no longer" in diff["omitted"] for diff in diffs)

    shutil.rmtree(project.home)
    assert json.loads(project.treadle("replay", str(path), "--json").out) == status
    assert not project.home.exists()


def test_diffs_are_bounded_and_hold_no_secret_that_treadle_keeps(project):
    url, saved = "http://127.0.0.1:9/a-private-topic", "only-in-the-saved-shell"
    project.agent(f"echo {url} {saved} >a; seq 100000 >b; claim COMPLETE")
    project.run("--check", "true")
    with Tracks.open(Home(project.home)) as tracks:
        webhooks.keep(tracks.home, url)
        environments.save(tracks.home, tracks.get(NAME).assignment, {"DEPLOY_TOKEN": saved})
    path, _ = exported(project)
    [diff] = export.read(path).diffs
    assert "+[redacted] [redacted]" in diff.patch
    assert len(diff.patch) <= MAX_PATCH and "too long" in diff.omitted
    assert url not in path.read_text() and saved not in path.read_text()


def test_a_secret_in_the_task_is_exported_as_typed_with_a_warning(project):
    secret = "ghp_" + "a1B" * 12
    project.run("--name", NAME, "--check", "true", task=f"Log in with {secret}")
    path, warnings = exported(project)
    assert "assignment.task of event 1" in warnings and secret not in warnings
    assert secret in path.read_text()

    refusal = project.treadle("export", NAME, "-o", str(project.home / "log.db"), code=1)
    assert "state folder" in refusal.err
