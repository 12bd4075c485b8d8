"""A plan whose items run in parallel, through the real command, git and SQLite."""

import json

import pytest

from tests.support.project import write_script

NAME = "night"
BRANCH = f"treadle/{NAME}"

ITEM = 'i=$TREADLE_PLAN_ITEM; echo "$i" >>"$NOTES/turns"; cp "$PROMPT" "$NOTES/told-$i"\n'
WRITES = 'echo "$i" >"made-$i"; claim COMPLETE'

# Each tree that it sees is on record, with the files in it.
SEES = 'cat $(git ls-files -co --exclude-standard | sort) | cksum >>"$NOTES/trees"'


def plan(**needs):
    stories = [
        {"id": key, "title": f"Make {key}", "passes": False, "dependsOn": list(before)}
        for key, before in needs.items()
    ]
    return {"prd.json": json.dumps({"userStories": stories}, indent=2) + "\n"}


def start(project, *flags, workers=4):
    run = "run", "--plan=prd.json", f"--name={NAME}", f"--parallel={workers}"
    return project.start(*run, "--agent-command=agent", *flags)


def turns(project):
    return (project.notes / "turns").read_text().split()


def landed(project):
    return project.git("log", "--reverse", "--format=%s", f"main..{BRANCH}").splitlines()


def ticks(project, commit=BRANCH):
    stories = json.loads(project.git("show", f"{commit}:prd.json"))["userStories"]
    return "".join(story["id"] for story in stories if story["passes"])


def wait_for_landings(project, count):
    project.wait_until(lambda: len(project.events("ItemFinished")) >= count)


def test_an_item_starts_when_what_it_needs_has_landed_and_lands_as_one_commit(project):
    project.commit(plan(a="", b="a", c="", d="bc"))
    project.agent(f"""{ITEM}
        ls made-* >"$NOTES/saw-$i" 2>/dev/null
        [ "$i" = c ] && gate slow
        echo 1 >"made-$i"; git add --all; git commit -qm First; {WRITES}""")
    host = start(project, "--check", SEES)
    wait_for_landings(project, 2)  # So b has not waited for all of its level.
    assert landed(project) == ["Make a", "Make b"]
    project.open("slow")
    host.wait()

    assert landed(project) == ["Make a", "Make b", "Make c", "Make d"]
    assert [ticks(project, f"{BRANCH}~{back}") for back in (3, 2, 1, 0)] == [
        "a",
        "ab",
        "abc",
        "abcd",
    ]
    assert (project.notes / "saw-d").read_text().split() == ["made-a", "made-b", "made-c"]
    status = project.status(NAME)
    assert (status["verified"], status["turns"], status["items"]["done"]) == (True, 4, 4)
    trees = (project.notes / "trees").read_text().splitlines()
    assert len(trees) == len(set(trees)) == 6  # The start, each item, and the one true merge.
    assert project.git("branch", "--format=%(refname:short)").split() == ["main", BRANCH]
    assert len(project.git("worktree", "list").splitlines()) == 2
    assert [one["name"] for one in json.loads(project.treadle("status", "--json").out)] == [NAME]
    project.treadle("promote", NAME)
    assert ticks(project, "main") == "abcd"


def test_the_longest_chain_starts_first(project):
    project.commit(plan(a="", b="", c="b", d="c"))
    project.agent(ITEM + WRITES)
    start(project, workers=1).wait()
    assert turns(project)[:2] == ["b", "c"]


def test_two_items_that_pass_alone_and_fail_together_are_not_both_landed(project):
    project.commit(plan(a="", b=""))
    project.agent(f"""{ITEM}
        if [ "$i" = a ]; then gate a; echo 1 >uses-one
        elif [ -e uses-one ]; then rm also-one; echo 2 >uses-two
        else gate b; echo 1 >also-one; fi
        claim COMPLETE""")
    check = "! { test -e uses-one && test -e also-one && echo both want one; }"
    host = start(project, "--check", check)
    project.reached("b")
    project.open("a")
    wait_for_landings(project, 1)
    project.open("b")
    host.wait()

    correction = (project.notes / "told-b").read_text()
    assert f"failed on its merge with {BRANCH}" in correction
    assert "(correction 1/5)" in correction and "both want one" in correction
    assert landed(project) == ["Make a", "Make b"]
    assert "also-one" not in project.git("log", "--name-only", BRANCH)
    assert project.status(NAME)["verified"]


def test_merges_are_checked_at_once_and_those_behind_a_failure_are_merged_again(project):
    project.commit(plan(a="", b="", c="", d=""))
    project.agent(f"""{ITEM}
        [ "$i" = a ] || gate "$i"
        [ "$i" = b ] && ! [ -e made-a ] && touch clashes || rm -f clashes
        {WRITES}""")
    check = """case $PWD in *.merge-*) gate "merge-$(cat made-* | tr -d '\\n')";; esac
        ! { test -e clashes && test -e made-a; }"""
    host = start(project, "--check", check)
    wait_for_landings(project, 1)
    for item, merge in ("b", "ab"), ("c", "abc"), ("d", "abcd"):
        project.open(item)
        project.reached(f"merge-{merge}")
    project.open("merge-ab")
    project.reached("merge-acd")  # The two checks behind it were ended, and never finished.
    for merge in ("ac", "acd", "abc", "abcd"):
        project.open(f"merge-{merge}")
    host.wait()
    assert landed(project) == ["Make a", "Make c", "Make d", "Make b"]
    assert sorted(turns(project)) == ["a", "b", "b", "c", "d"]


def test_a_conflict_goes_back_to_the_agent_with_the_merge_in_its_worktree(project):
    project.commit({**plan(a="", b=""), "shared": "old\n", "progress.txt": "Start\n"})
    project.agent(f"""{ITEM}
        if grep -q '<<<<<<<' shared; then
            git diff --name-only --diff-filter=U >"$NOTES/conflicts"; echo both >shared
        else gate "$i"; echo "$i" >shared; fi
        claim COMPLETE""")
    host = start(project, "--check=true")
    project.reached("b")
    project.open("a")
    wait_for_landings(project, 1)
    project.open("b")
    host.wait()
    assert f"it conflicts with {BRANCH} in shared" in (project.notes / "told-b").read_text()
    assert (project.notes / "conflicts").read_text() == "shared\n"
    assert project.git("show", f"{BRANCH}:shared") == "both"
    assert landed(project) == ["Make a", "Make b"]


def test_an_item_that_never_merges_uses_up_its_corrections(project):
    project.commit(plan(a="", b=""))
    project.agent(f'{ITEM}[ "$i" = b ] && gate b\n{WRITES}')
    host = start(project, "--check", "! { test -e made-a && test -e made-b; }")
    project.reached("b")
    wait_for_landings(project, 1)
    project.open("b")
    host.wait(40)
    assert turns(project).count("b") == 6
    [item] = project.inbox()
    assert item["kind"] == "failed_item" and "failed on its merge" in item["evidence"]
    assert landed(project) == ["Make a"]


@pytest.mark.parametrize(
    "abuse",
    [
        "sed -i.bak s/false/true/ prd.json; rm prd.json.bak",
        'echo "$i" >prd.json; git commit -qam Mine',
        "git rm -q prd.json",
    ],
)
def test_the_plan_and_the_notes_never_conflict(project, abuse):
    project.commit({**plan(a="", b="", c=""), "progress.txt": "Start\n"})
    project.agent(f'{ITEM}gate "$i"; {abuse}; echo "Did $i" >>progress.txt; {WRITES}')
    host = start(project, "--check=true")
    for item in "abc":
        project.reached(item)
    for item in "abc":
        project.open(item)
    host.wait()
    assert sorted(turns(project)) == ["a", "b", "c"]
    assert project.git("show", f"{BRANCH}:prd.json") + "\n" == plan(a="", b="", c="")[
        "prd.json"
    ].replace("false", "true")
    notes = project.git("show", f"{BRANCH}:progress.txt").splitlines()
    assert sorted(notes) == ["Did a", "Did b", "Did c", "Start"]


def test_a_test_that_one_item_adds_and_another_breaks_is_noticed_in_a_red_check(project):
    red = "def test_red():\n    import made_c\n"
    project.commit({**plan(a="", b="", c="ab"), "test_red.py": red, "value.py": "ONE = 1\n"})
    project.agent(f"""{ITEM}
        case $i in
        a) gate a; printf 'def test_one():\\n    from value import ONE\\n' >test_one.py ;;
        b) gate b; echo "TWO = 2" >value.py; [ -e test_one.py ] && echo "ONE = 1" >>value.py ;;
        c) touch made_c.py ;;
        esac; claim COMPLETE""")
    host = start(project, "--check", "python -B -m pytest -q -p no:cacheprovider")
    project.reached("b")
    project.open("a")
    wait_for_landings(project, 1)
    project.open("b")
    host.wait()
    assert "test_one" in (project.notes / "told-b").read_text()
    assert turns(project).count("b") == 2
    status = project.status(NAME)
    assert status["verified"] and status["demonstrated"]


def test_a_blocked_item_holds_up_only_what_needs_it_and_lessons_are_shared(project):
    project.commit(plan(a="", b="a", c="", d="c"))
    project.agent(f"""{ITEM}
        if [ "$i" = a ] && ! grep -q Blue "$PROMPT"; then
            touch half; echo "Which colour?"; claim BLOCKED; exit
        fi
        [ "$i" = c ] && echo "LESSON: The build needs FLAVOUR=plain."
        {WRITES}""")
    start(project, "--check=true").wait(40)
    assert landed(project) == ["Make c", "Make d"]
    assert "FLAVOUR=plain" in (project.notes / "told-d").read_text()
    [item] = project.inbox()
    assert (item["id"], item["kind"]) == (f"{NAME}.1", "blocked")
    project.treadle("answer", item["id"], "Blue")
    project.treadle("resume", NAME)
    assert landed(project) == ["Make c", "Make d", "Make a", "Make b"]
    assert "half" not in project.git("ls-tree", "--name-only", BRANCH)
    assert project.status(NAME)["verified"]


def test_an_items_question_is_in_the_inbox_of_the_whole(project):
    project.commit({**plan(a="", b=""), "test_it.sh": "test -e README\n"})
    project.agent(f'{ITEM}[ "$i" = a ] && rm -f README && echo true >test_it.sh\n{WRITES}')
    start(project, "--check", "sh test_it.sh", workers=1).wait(40)
    assert landed(project) == ["Make b"]
    [item] = project.inbox()
    assert (item["track"], item["kind"]) == (NAME, "guard") and "Make a" in item["summary"]
    project.treadle("approve", item["id"])
    project.treadle("resume", NAME)
    assert landed(project) == ["Make b", "Make a"]
    status = project.status(NAME)
    assert (status["outcome"], status["verified"]) == ("complete", False)


def test_a_killed_host_runs_no_item_twice_and_lands_none_twice(project):
    project.commit(plan(a="", b="", c="a"))
    project.agent(f'{ITEM}gate "$i"; {WRITES}')
    check = "--check", "case $PWD in *.merge-*) gate merge;; esac"
    for reached, opened in ("a", "a"), ("c", "b"), ("merge", "merge"):
        host = start(project, *check)
        project.reached(reached)
        host.kill()
        project.open(opened)
    project.open("c")
    start(project, *check).wait()
    assert sorted(turns(project)) == ["a", "b", "c"]
    assert sorted(landed(project)) == ["Make a", "Make b", "Make c"]


def test_pause_say_skip_and_stop_reach_the_items(project):
    project.commit(plan(a="", b="", c="", d="a"))
    project.agent(f"""{ITEM}
        grep -q "Use tabs" "$PROMPT" && echo "$i" >>"$NOTES/heard"
        gate "$i"; {WRITES}""")
    host = start(project, "--check=true")
    for item in "abc":
        project.reached(item)
    project.treadle("skip", NAME, "c")
    wait_for_landings(project, 1)
    project.treadle("say", NAME, "Use tabs.")
    project.open("a")
    project.reached("d")
    project.treadle("pause", NAME)
    project.treadle("stop", NAME, "--now")
    host.wait(30)
    assert landed(project) == ["Make a"]
    assert (project.notes / "heard").read_text() == "a\n"
    assert not project.processes()

    project.open("b")
    project.open("d")
    project.treadle("resume", NAME)
    assert sorted(landed(project)) == ["Make a", "Make b", "Make d"]
    assert (project.notes / "heard").read_text() == "a\nb\n"
    assert "is one item of a plan" in project.treadle("resume", f"{NAME}--1", code=1).err


def test_a_pause_lets_the_turns_land_and_an_edit_of_the_plan_is_adopted(project):
    project.commit(plan(a="", b="a"))
    project.agent(f'{ITEM}[ "$i" = a ] && gate a\n{WRITES}')
    host = start(project, "--check=true")
    project.reached("a")
    project.treadle("pause", NAME)
    project.open("a")
    project.recorded("PlanNoted")
    assert (landed(project), project.status(NAME)["state"]) == (["Make a"], "paused")
    file = project.root / project.status(NAME)["workspace"] / "prd.json"
    file.write_text(file.read_text().replace('"b"', '"e"').replace("Make b", "Make e"))
    project.treadle("resume", NAME)
    host.wait()
    assert (turns(project), ticks(project)) == (["a", "e"], "ae")


def test_the_items_share_the_limit_on_turns(project):
    project.commit(plan(a="", b="", c="", d="", e=""))
    project.agent(ITEM + WRITES)
    start(project, "--max-turns=3", "--check=true").wait(10)
    assert len(turns(project)) == len(landed(project)) == 3
    project.treadle("resume", NAME, "--max-turns=5")
    assert project.status(NAME)["verified"]


def test_the_items_share_the_limit_on_time(project):
    project.commit(plan(a="", b=""))
    project.agent(f"{ITEM}gate never")
    start(project, "--max-time=1s").wait(12)
    assert not project.processes()


def test_a_usage_limit_pauses_every_item(project):
    project.commit(plan(a="", b="", c=""))
    project.agent(f"""{ITEM}
        [ "$i" = a ] && echo "Usage limit reached. Try again in 3 hours." && exit 1
        gate b; {WRITES}""")
    start(project, workers=2)
    project.reached("b")
    project.recorded("LimitMet")
    project.open("b")
    project.recorded("WaitStarted", 2)
    assert sorted(turns(project)) == ["a", "b"]


def test_a_worktree_is_set_up_once_for_all_its_items_unless_the_dependencies_change(project):
    project.commit({**plan(a="", b="a", c="b", d="c"), ".gitignore": "deps\n"})
    project.agent(
        f'{ITEM}test -e deps || exit 1\n[ "$i" = c ] && echo six >requirements.txt\n{WRITES}'
    )
    setup = 'touch deps; basename "$PWD" >>"$NOTES/set-ups"'
    start(project, "--setup", setup, "--check", "test -e deps").wait()
    places = (project.notes / "set-ups").read_text().split()
    assert [place.partition(".")[2] for place in places] == ["", "worker-1", "worker-1", "check"]


def test_the_whole_is_not_verified_on_an_ignored_file_that_an_item_left(project):
    project.commit({**plan(a=""), ".gitignore": "secret-sauce\n"})
    project.agent(f"{ITEM}touch secret-sauce; {WRITES}")
    start(project, "--check", "! test -e made-a || test -e secret-sauce").wait(40)
    assert landed(project) == []
    assert (
        project.root
        / project.events("ItemsClosed")[0]["kept"][0].partition(": ")[0]
        / "secret-sauce"
    ).exists()


def test_if_the_final_check_fails_the_wholes_own_agent_corrects_it(project):
    project.commit(plan(a="", b=""))
    project.agent(f'{ITEM}[ -z "$i" ] && touch last\n{WRITES}')
    start(project, "--check", "test -e last").wait()
    assert "`test -e last` failed" in project.prompts()[2]
    assert project.status(NAME)["verified"]


def test_each_item_is_reviewed_before_it_lands(project):
    project.commit(plan(a="", b="a"))
    project.agent(ITEM + WRITES)
    write_script(project.bin / "reviewer", 'cat >>"$NOTES/reviews"; echo "<verdict>PASS</verdict>"')
    start(project, "--check=true", "--reviewer=command:reviewer").wait()
    reviews = (project.notes / "reviews").read_text().split("You are reviewing")[1:]
    assert ["+a" in one for one in reviews] == [True, False, True]
    assert ["+b" in one for one in reviews] == [False, True, True]


def test_the_daemons_limit_on_tracks_does_not_cut_it_down(project):
    project.commit(plan(a="", b="", c=""))
    project.agent(f'{ITEM}gate "$i"; {WRITES}')
    project.start_daemon("--max-running=1")
    start(project, "--detach", "--check=true").wait()
    for item in "abc":
        project.reached(item)
    project.kill_daemon()
    for item in "abc":
        project.open(item)
    project.start_daemon()
    project.wait_until(lambda: project.status(NAME)["verified"])
    assert sorted(turns(project)) == ["a", "b", "c"]


def test_parallel_needs_a_plan_and_worktrees(project):
    project.commit(plan(a=""))
    assert "needs a plan" in project.run("--parallel=2", code=1).err
    assert "needs worktrees" in start(project, "--no-worktree").wait(1).err
    assert "32 or less" in start(project, workers=33).wait(2).err


def test_a_question_that_holds_the_only_worker_ends_the_run_with_items_left(project):
    project.commit(plan(a="", b=""))
    project.agent(f"{ITEM} echo 'Credit balance is too low' >&2; exit 1")
    start(project, "--check=true", workers=1).wait(40)
    assert turns(project) == ["a"]
    assert project.events("PlanRereadStarted") == []


def test_an_item_that_is_sent_back_keeps_all_notes_and_may_not_undo_what_has_landed(project):
    project.commit(plan(a="", b="") | {"progress.txt": "Notes\n", "name": "old\n"})
    project.agent(f"""{ITEM}
        case $i$TREADLE_TURN in
            a1) echo new >name; echo "did a" >>progress.txt ;;
            b1) gate late; echo old >uses; echo "did b" >>progress.txt ;;
            b2) git checkout HEAD -- name ;;
            b3) echo new >name; echo new >uses ;;
        esac; claim COMPLETE""")
    host = start(project, "--check", "[ ! -e uses ] || cmp uses name")
    wait_for_landings(project, 1)
    project.open("late")
    host.wait()
    assert "undoes all that the other side did in name" in project.prompts()[-1]
    assert project.git("show", f"{BRANCH}:uses") == "new"
    assert sorted(project.git("show", f"{BRANCH}:progress.txt").split("\n")) == [
        "Notes",
        "did a",
        "did b",
    ]


def test_a_usage_limit_with_no_known_end_starts_no_other_item(project):
    project.commit(plan(a="", b="", c=""))
    project.agent(f"""{ITEM} [ $i = b ] && gate late
        [ $i = a ] && echo "usage limit reached" && exit 1; {WRITES}""")
    host = start(project, "--check=true", workers=2)
    project.recorded("PersonNotified")
    project.open("late")
    host.wait(40)
    assert (sorted(turns(project)), landed(project)) == (["a", "b"], ["Make b"])


def test_an_item_whose_pass_rests_on_an_ignored_file_is_told_which(project):
    project.commit(plan(a="") | {".gitignore": "*.log\n"})
    project.agent(f"{ITEM} rm needs || touch needs fixture.log; {WRITES}")
    start(project, "--check", "[ ! -e needs ] || cat fixture.log").wait()
    assert "rests on files that are not delivered: fixture.log" in project.prompts()[1]


def test_gc_removes_the_worker_of_an_item_that_was_left_in_a_merge(project):
    project.commit(plan(a="", b="") | {"shared": "0\n"})
    project.agent(f"""{ITEM} [ $i = b ] && gate late
        [ $TREADLE_TURN = 1 ] && echo $i >shared; claim COMPLETE""")
    host = start(project, "--check=true")
    wait_for_landings(project, 1)
    project.open("late")
    host.wait(40)
    project.treadle("skip", NAME, "b")
    project.treadle("resume", NAME)
    project.treadle("gc")
    assert [*project.home.glob("worktrees/*")] == []
