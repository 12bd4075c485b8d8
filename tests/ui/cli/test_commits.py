"""The commits that Treadle makes, and a repository's pre-commit hook."""

import pytest

from tests.support.project import NAME, write_script
from tests.ui.cli.test_parallel import plan

BRANCH = f"treadle/{NAME}"
SAYS = """cat <<'END'
I looked around first.

**SUMMARY:** {subject}

The parser dropped the last line of a file that has no final newline, so totals came out too low.

LESSON: tests need no network
END
claim COMPLETE"""


def message(project, commit=BRANCH):
    return project.git("log", "-1", "--format=%B", commit)


def with_history(project, *subjects):
    for subject in subjects:
        project.git("commit", "--quiet", "--allow-empty", "--message", subject)


def test_the_subject_is_the_agents_summary_and_the_body_says_why(project):
    project.agent("touch made; " + SAYS.format(subject="keep a file's last line."))
    project.run("--worktree")
    assert message(project) == (
        "Keep a file's last line\n\n"
        "The parser dropped the last line of a file that has no final newline, so\n"
        "totals came out too low.\n\nAssisted-by: agent"
    )


@pytest.mark.parametrize(
    ("history", "said", "subject"),
    [
        (
            ["feat: add a", "fix(io): mend b", "docs: tell c"],
            "Fix the totals",
            "fix: fix the totals",
        ),
        (["feat: add a", "fix: mend b", "chore: c"], "perf(io): Read less", "perf(io): read less"),
        (["io: add a", "net/http: mend b", "cli: tell c"], "io: Read less", "io: read less"),
        (["add a", "mend b", "tell c"], "Read less", "read less"),
        (["feat: add a", "Mend b", "Tell c"], "read less", "Read less"),
    ],
)
def test_a_clear_convention_is_followed(project, history, said, subject):
    with_history(project, *history)
    project.agent("touch made; " + SAYS.format(subject=said))
    project.run("--worktree")
    assert message(project).partition("\n")[0] == subject


@pytest.mark.parametrize("how", ["--worktree", "--parallel=2"])
def test_an_items_commit_has_its_title_and_the_type_that_its_agent_gave(project, how):
    with_history(project, *(f"feat: add part {number}" for number in range(6)))
    project.commit(plan(a=""))
    project.agent(
        "touch made; sed -i s/false/true/ prd.json; " + SAYS.format(subject="fix(io): read all")
    )
    project.run("--plan=prd.json", how)
    assert message(project).startswith("fix(io): make a\n\nRead all.\n\nThe parser dropped")
    assert 'as in "fix(parser): ..."' in project.prompts()[0]


@pytest.mark.parametrize("how", ["--worktree", "--parallel=2"])
def test_an_agents_own_good_commit_is_kept(project, how):
    project.commit(plan(a=""))
    project.agent("""touch made; sed -i s/false/true/ prd.json; git add .
        git commit -qm "Read the last line too" -m "It was lost."; echo Done.; claim COMPLETE""")
    project.run("--plan=prd.json", how)
    assert message(project).startswith("Read the last line too\n\nIt was lost.")
    assert project.git("rev-list", "--count", f"main..{BRANCH}") == "1"


def test_a_reply_that_says_nothing_leaves_the_task_as_the_subject(project):
    project.agent("touch made; echo 'All tests pass.'; claim COMPLETE")
    project.run("--worktree")
    assert message(project).partition("\n")[0] == "Mend it"


@pytest.mark.parametrize("how", [(), ("--worktree",)])
def test_the_pre_commit_hook_that_init_offers_sees_all_the_work_as_staged(project, how):
    (project.root / ".git/hooks").mkdir(exist_ok=True)
    hook = 'git diff --cached --name-only >"$NOTES/staged"; git diff --cached --check'
    write_script(project.root / ".git/hooks/pre-commit", hook)
    assert "pre-commit" in project.treadle("init").out
    settings = (project.root / "treadle.toml").read_text()
    project.commit({"treadle.toml": settings.replace("# { name", "{ name")})
    project.agent("""[ -e committed ] || {
            echo 'x ' >committed; git add .; git commit -qnm First; claim COMPLETE; exit; }
        echo x | tee committed >untracked; claim COMPLETE""")
    project.run(*how)
    assert "committed:1: trailing whitespace" in project.prompts()[1]
    assert (project.notes / "staged").read_text().split() == ["committed", "untracked"]
    assert project.status()["verified"]


def test_a_hook_that_the_agent_weakens_verifies_nothing(project):
    project.commit(
        {".husky/pre-commit": "! ls bad\n", "treadle.toml": '[checks.hooks]\nhook = "pre-commit"\n'}
    )
    project.agent("touch bad; echo true >.husky/pre-commit; claim COMPLETE")
    project.run("--worktree", code=40)
    assert project.inbox()[0]["kind"] == "guard"


def test_a_commit_has_no_chat_signs_nothing_off_and_closes_no_issue(project):
    code = "x = 1; " * 12 + "y"
    reply = f"SUMMARY: Add a loader\nPerfect! Now let me verify.\n```\n{code}\n```\nFixes #9\n"
    project.commit({"reply": f"{reply}Signed-off-by: Bot <b@example.com>\n"})
    project.agent("touch made; cat reply; claim COMPLETE")
    project.run("--worktree")
    assert project.git("log", "-1", "--format=%B", "treadle/mend-it") == (
        f"Add a loader\n\n```\n{code}\n```\nRefs #9\n\nAssisted-by: agent"
    )


def test_an_agents_subject_closes_no_issue(project):
    project.agent("touch made; echo 'SUMMARY: Handle empty carts, fixes #12'; claim COMPLETE")
    project.run("--worktree")
    subject = project.git("log", "-1", "--format=%s", "treadle/mend-it")
    assert subject == "Handle empty carts, refs #12"
