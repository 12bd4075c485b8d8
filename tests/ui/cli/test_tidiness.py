"""Landing several tracks, and what is listed and left afterwards."""

import json

from tests.support.project import NAME, write_script

OWN_FILE = 'echo 1 >>"$TREADLE_TRACK"; echo "SUMMARY: Add step $TREADLE_TURN"; '


def run_tracks(project, *names, check="true"):
    for name in names:
        project.run("--worktree", f"--name={name}", "--check", check)


def listed(project, *flags, **options):
    rows = project.treadle("status", *flags, **options).out.splitlines()
    return [row.split()[0] for row in rows[1:] if "status --all" not in row]


def test_several_are_promoted_in_turn_each_as_one_commit_and_gc_knows_that(project):
    project.agent(OWN_FILE + "[ $TREADLE_TURN = 1 ] && claim NEXT || claim COMPLETE")
    run_tracks(project, "one", "two")
    assert "no track is named" in project.treadle("promote", "one", "tow", code=1).err
    project.treadle("promote", "one", "two", "--squash")
    assert project.git("log", "--format=%s|%p", "-2").count(" ") == 2  # Neither has two parents.
    assert project.git("log", "-1", "--format=%B") == (
        "Mend it\n\n- Add step 1\n- Add step 2\n\nAssisted-by: agent"
    )
    assert project.git("ls-files").split() == ["README", "one", "two"]
    project.commit({"one": "rewritten\n"})
    cleaned = project.treadle("gc").out
    assert cleaned.count("its changes are on main") == 2
    assert "spool" not in cleaned
    assert project.treadle("gc").out == "There is nothing to clean up.\n"


def test_gc_recognises_a_squash_that_somebody_else_made(project):
    project.agent(OWN_FILE + "[ $TREADLE_TURN = 1 ] && claim NEXT || claim COMPLETE")
    run_tracks(project, "merged", "open")
    project.git("merge", "--quiet", "--squash", "treadle/merged")
    project.commit({})
    project.commit({"merged": "rewritten\n"})
    project.treadle("gc")
    assert project.git("branch", "--format=%(refname:short)").split() == ["main", "treadle/open"]


def test_a_promotion_that_fails_holds_up_no_other_and_shows_until_it_is_resolved(project):
    project.agent("""if grep -q '<<<' README; then echo both >README
        elif [ $TREADLE_TRACK = three ]; then touch three; else echo $TREADLE_TRACK >README; fi
        claim COMPLETE""")
    run_tracks(project, "one", "two", "three")
    refused = project.treadle("promote", "one", "two", "three", code=1).err
    assert "treadle promote two --resolve" in refused
    assert project.status("three")["promoted_into"] == "main"
    for command in ("status", "why", "summary"):
        assert "conflicts with main in README" in project.treadle(command, "two").out
    assert "not promoted" in project.treadle("status").out

    project.treadle("promote", "two", "--resolve")
    assert (project.root / "README").read_text() == "both\n"
    assert (project.status("two")["not_promoted"], project.daemon_pid()) == (None, None)


def test_a_failing_merge_goes_to_the_agent_and_a_killed_resolution_goes_on(project):
    project.agent("""if [ -e new-name ]; then gate busy; rm uses-old; fi
        [ $TREADLE_TURN = 1 ] && touch uses-old; touch made; claim COMPLETE""")
    run_tracks(project, NAME, check="! ls new-name uses-old")
    project.commit({"new-name": ""})
    promoting = project.start("promote", NAME, "--resolve", "--squash")
    project.reached("busy")
    promoting.kill()
    project.open("busy")
    project.treadle("promote", NAME, "--resolve", "--squash")
    assert project.git("ls-files").split() == ["README", "made", "new-name"]
    [_, told] = project.prompts()
    assert "the merge failed when it was tried" in told


def test_status_lists_this_repositorys_tracks_with_their_age(project):
    project.run()
    other = project.notes / "other"
    project.git("clone", "--quiet", ".", str(other))
    project.run("--name=far", "--worktree", folder=other)
    assert (listed(project), listed(project, "--all")) == ([NAME], [NAME, "far"])
    assert listed(project, folder=project.status("far")["workspace"]) == ["far"]
    assert len(json.loads(project.treadle("status", "--json").out)) == 2
    shown = project.treadle("status").out
    assert "AGE" in shown
    assert "treadle status --all" in shown


def test_rm_refuses_unmerged_work_and_leaves_only_the_log(project):
    project.agent(OWN_FILE + "claim COMPLETE")
    run_tracks(project, "merged", "open")
    project.treadle("promote", "merged")
    assert "treadle/open is not merged" in project.treadle("rm", "open", "merged", code=1).err
    assert listed(project, "--all") == ["open"]

    project.treadle("rm", "open", "--force")
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert project.git("worktree", "list").count("\n") == 0
    assert [*project.home.glob("worktrees/*"), *project.home.glob("spool/*")] == []
    assert project.treadle("status").out.startswith("No tracks yet")
    assert "COMPLETE accepted" in project.treadle("log", "open").out
    assert "was removed" in project.treadle("resume", "open", "--force", code=1).err
    assert "already" in project.treadle("rm", "open").out


def test_rm_keeps_uncommitted_files_and_a_track_at_work(project):
    project.agent("touch unsaved; gate busy")
    host = project.start_run("--worktree")
    project.reached("busy")
    assert "has not ended" in project.treadle("rm", NAME, "--force", code=1).err
    project.treadle("stop", NAME, "--now")
    host.wait(30)
    assert "unsaved" in project.treadle("rm", NAME, code=1).err


def test_settling_runs_a_track_at_a_terminal_and_only_tells_a_script(project):
    project.agent("[ $TREADLE_TURN = 1 ] && claim BLOCKED || claim COMPLETE")
    project.run("--worktree", "--name=scripted", code=40)
    project.run("--worktree", "--name=watched", code=40)
    assert project.treadle("dismiss", "scripted.1").out.splitlines() == [
        "scripted.1 is settled. Treadle will tell the agent to go on without an answer.",
        "scripted is not running. To continue: treadle resume scripted",
    ]
    project.treadle("answer", "watched.1", "Go on", terminal=True)
    assert (project.status("watched")["outcome"], project.daemon_pid()) == ("complete", None)


def test_diff_goes_to_gits_pager_in_colour_only_on_a_terminal(project):
    write_script(project.bin / "my-pager", 'cat >"$NOTES/paged"')
    project.git("config", "core.pager", "my-pager")
    project.agent("echo new >README; claim COMPLETE")
    project.run()
    assert "\n+new\n" in project.treadle("diff", NAME).out
    assert not (project.notes / "paged").exists()
    project.treadle("diff", NAME, terminal=True)
    assert "\x1b[32m+new" in (project.notes / "paged").read_text()


def test_the_help_of_run_is_in_groups_with_the_common_flags_first(project):
    common, _, rest = project.treadle("run", "--help").out.partition("The agent:")
    flags = [line.split()[0] for line in common.splitlines() if line.startswith("  -")]
    assert {"--check", "--plan", "--parallel", "--pr"} <= set(flags)
    assert len(flags) < 16
    assert "--sandbox" in rest


def test_rm_keeps_a_change_of_white_space_that_followed_a_squash(project):
    project.agent(
        '[ $TREADLE_TURN = 1 ] && echo "  return" >m.py || echo return >m.py; claim COMPLETE'
    )
    run_tracks(project, "one")
    project.treadle("promote", "one", "--squash")
    landed = project.git("rev-parse", "main")
    project.treadle("promote", "one")
    assert project.git("rev-parse", "main") == landed
    project.treadle("resume", "one", "--force")
    project.git("update-ref", "refs/remotes/origin/backup", "treadle/one")
    assert "not merged" in project.treadle("rm", "one", code=1).err


def test_rm_names_all_that_force_would_discard(project):
    project.commit({".gitignore": "*.log\n"})
    project.agent("touch made; echo notes >only.log; claim COMPLETE")
    run_tracks(project, "one")
    refusal = " ".join(project.treadle("rm", "one", code=1).err.split())
    assert "only copy of only.log; and its branch treadle/one is not merged" in refusal
