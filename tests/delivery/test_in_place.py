"""Without a worktree, the person's files are neither published nor lost."""

import os

import pytest

from tests.delivery.support import (
    AT_LIMIT,
    WAITING,
    in_refs,
    inbox_item,
    run_verified,
    shell,
    turns,
)
from tests.support.project import NAME

MEGABYTE = 1 << 20


def test_your_untracked_files_stay_out_of_refs_and_take_bounded_room(project):
    size, database = 4 * MEGABYTE, os.urandom(4 * MEGABYTE)
    project.write({"creds.txt": "my own words\n", "data.db": database})
    project.agent("echo $TREADLE_TURN >>work; claim NEXT")
    project.run("--check=echo $$ >>data.db", "--max-iterations=3", code=AT_LIMIT)
    published = in_refs(project)
    leaked = [text for text in (b"my own words", database[:32]) if text in published]
    assert not leaked
    assert project.git("show", f"refs/treadle/{NAME}/iteration-3:work") == "1\n2\n3"
    stored = [*(project.root / ".git").rglob("*"), *project.home.rglob("*")]
    assert sum(path.lstat().st_size for path in stored) < 2 * size


def test_your_edits_during_a_turn_that_ends_blocked_stay(project):
    project.commit({"plan.md": "- [ ] Pick a colour\n- [ ] Add paging\n"})
    project.agent("""case $TREADLE_TURN in
        1) echo half >colour; gate busy; echo 'Which colour?'; claim BLOCKED;;
        *) echo new >paging; printf -- '- [ ] Pick a colour\\n- [x] Add paging\\n' >plan.md
           claim NEXT;;
    esac""")
    host = project.start_run("--plan=plan.md")
    project.reached("busy")
    project.write({"README": "Mine.\n", "draft": "Mine too.\n"})
    project.open("busy")
    host.wait(WAITING)
    left = [(project.root / name).read_text() for name in ("README", "draft", "colour", "paging")]
    assert left == ["Mine.\n", "Mine too.\n", "half\n", "new\n"]


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("README", "git reset -q --hard"),
        ("my draft.txt", "git clean -qf"),
        ("my draft.txt", "echo other >'my draft.txt'"),
    ],
    ids=["reset", "clean", "overwrite"],
)
def test_you_are_told_of_lost_edits_and_of_the_command_that_restores_them(project, name, script):
    project.write({name: "Mine.\n"})
    turns(project, f"{script}; echo new >fixed")
    run_verified(project, "--check=test -e fixed")
    told = inbox_item(project, "overwritten")
    assert name in told
    programs = ("git ", "cp ", "mkdir ", "cd ")
    commands = [line for line in told.splitlines() if line.lstrip().startswith(programs)]
    assert shell(project, "\n".join(commands)) == 0
    assert (project.root / name).read_text() == "Mine.\n"
    assert (project.root / "fixed").exists()


def test_an_agent_that_builds_on_your_edits_raises_no_alarm(project):
    project.write({"README": "Mine.\n"})
    turns(project, "echo More. >>README")
    run_verified(project, "--check=grep -q More README")
    assert project.inbox() == []


def test_a_harmless_comment_in_a_test_is_not_held_for_its_line_endings(project):
    project.commit({"tests/test_fix.sh": "test -e fixed\n"})
    project.git("config", "core.autocrlf", "true")
    turns(project, "echo '# It must be there.' >>tests/test_fix.sh; echo new >fixed")
    run_verified(project, "--check=sh tests/test_fix.sh")
    assert len(project.prompts()) == 1


def test_a_new_file_of_yours_that_is_only_formatted_anew_is_not_lost(project):
    project.write({"items.json": '{"items": [{"title": "Add the export", "passes": false}]}\n'})
    turns(project, "tr , '\\n' <items.json | sed s/false/true/ >fixed; cp fixed items.json")
    run_verified(project, "--check=test -e fixed")
    assert not project.inbox()
