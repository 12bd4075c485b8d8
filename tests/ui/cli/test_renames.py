"""A repository is renamed, and commands are typed in its new folder."""

import shutil

import pytest

from tests.support.project import NAME

CHECK = ("--check", "test -e fixed")


def rename(project, name="renamed"):
    old, project.root = project.root, project.root.rename(project.root.with_name(name))
    return old


def test_a_worktree_track_is_read_woken_promoted_and_cleaned_up(project):
    project.agent('echo "$TREADLE_TURN" >fixed; claim COMPLETE')
    project.run("--worktree", *CHECK)
    rename(project)
    shown = project.treadle("diff", NAME)
    assert "+1" in shown.out and f"have followed: {NAME}" in shown.err
    assert not project.treadle("status").err
    project.treadle("say", NAME, "Once more")
    project.recorded("TrackEnded", 2)
    project.treadle("promote", NAME)
    assert (project.root / "fixed").read_text() == "2\n"
    project.treadle("gc")
    assert not list(project.home.glob("worktrees/*"))
    assert len(project.events("RepositoryMoved")) == 1


def test_a_submodule_in_a_worktree_still_works(project):
    local = "-c", "protocol.file.allow=always"
    project.git("clone", "--quiet", ".", "../library")
    project.git(
        *local, "submodule", "--quiet", "add", str(project.root.with_name("library")), "lib"
    )
    project.commit({})
    project.agent(f"git {' '.join(local)} submodule update --init; echo >fixed; claim COMPLETE")
    project.run("--worktree", *CHECK)
    (project.root.parent / "deeper").mkdir()
    project.root = project.root.rename(project.root.parent / "deeper/renamed")
    workspace = project.status()["workspace"]
    assert project.git("-C", f"{workspace}/lib", "rev-parse", "--show-toplevel").endswith("/lib")
    assert project.git("-C", workspace, "status", "--porcelain") == ""


@pytest.mark.parametrize("place", ["--worktree", "--no-worktree"])
def test_a_repeated_run_adopts_the_turn_in_flight(project, place):
    project.commit({"task.md": "Mend it\n"})
    project.agent("gate busy; echo >fixed; claim COMPLETE")
    host = project.start_run(place, *CHECK, task="@task.md")
    project.reached("busy")
    host.kill()
    rename(project)
    project.open("busy")
    assert f"Continuing {NAME}" in project.run(place, *CHECK, task="@task.md").out
    assert project.status()["verified"] and len(project.prompts()) == 1


def test_a_track_in_place_follows_there_and_back_though_its_old_path_is_reused(project):
    project.agent("echo more >>work; claim NEXT")
    project.run("--max-iterations=1", code=10)
    old = rename(project)
    project.git("clone", "--quiet", ".", str(old))
    project.treadle("status", folder=old)
    project.treadle("resume", "--max-iterations=2", code=10)
    assert (project.root / "work").read_text() == "more\nmore\n"
    assert not (old / "work").exists()
    shutil.rmtree(old)
    rename(project, old.name)
    assert project.status()["workspace"] == str(old)
    assert "+more" in project.treadle("diff", NAME).out


def test_a_track_that_the_daemon_still_hosts_goes_on_in_the_new_folder(project):
    project.agent("gate busy; echo >fixed; claim COMPLETE")
    project.detach(*CHECK)
    project.reached("busy")
    rename(project)
    project.treadle("status")
    project.open("busy")
    project.recorded("TrackEnded")
    assert project.status()["verified"]


@pytest.mark.parametrize("noted", [True, False])
def test_no_copy_clone_or_other_work_tree_takes_the_tracks(project, noted):
    project.agent("echo >fixed; claim COMPLETE")
    project.run("--worktree", "--name=apart")
    project.run()
    if not noted:  # As for tracks from before there were notes.
        shutil.rmtree(project.home / "repositories")
    shutil.copytree(project.root, project.root.with_name("copy"), symlinks=True)
    project.git("clone", "--quiet", ".", "../clone")
    project.git("worktree", "add", "--quiet", "../linked")
    for folder in ("../copy", "../clone", "../linked"):
        project.treadle("status", folder=folder)
    rename(project)
    for folder in ("../clone", *["../copy"] * noted):
        project.treadle("status", folder=folder)
    assert not project.events("RepositoryMoved")
    assert project.status()["workspace"] == str(project.root)
    assert "fixed" in project.treadle("diff", "apart").out
