"""Copied files and new secrets reach no commit, ref or export."""

import pytest

from tests.delivery.support import (
    AT_LIMIT,
    BRANCH,
    COMMIT_ALL,
    changed,
    files,
    in_refs,
    inbox_item,
    run_verified,
    turns,
    workspace,
)
from tests.support.project import NAME

TOKEN = "ghp" + "_" + "aB3dE5gH7jK9" * 3  # In pieces, for the sake of scanners that read this file.
PLAIN = "words that look like no secret"
CHECK = "--check=test -e fixed"

either_commits = pytest.mark.parametrize(
    "then", ["true", COMMIT_ALL], ids=["Treadle commits", "the agent commits"]
)


def assert_withheld(project, name, content):
    assert content.encode() not in in_refs(project)
    assert content not in project.treadle("export", NAME).out
    assert "fixed" in files(project) and name not in files(project)
    assert content in (workspace(project) / name).read_text()
    told = inbox_item(project, "withheld")
    assert name in told and content not in told


@either_commits
def test_a_copied_file_stays_out_when_its_ignore_rule_goes(project, then):
    project.commit({".gitignore": ".env\n"})
    project.write({".env": f"GREETING={PLAIN}\n"})
    turns(project, f"echo build >.gitignore; echo new >fixed; {then}")
    run_verified(project, "--worktree", "--copy=.env", CHECK)
    assert_withheld(project, ".env", PLAIN)


@either_commits
def test_a_token_in_a_new_file_stays_out_and_is_not_deleted(project, then):
    turns(project, f"echo GITHUB_TOKEN={TOKEN} >.env.local; echo new >fixed; {then}")
    run_verified(project, "--worktree", CHECK)
    assert_withheld(project, ".env.local", TOKEN)
    project.treadle("promote", NAME)
    project.treadle("gc")
    assert TOKEN.encode() not in in_refs(project)
    assert (workspace(project) / ".env.local").exists()


def test_a_token_that_the_agent_commits_and_then_removes_is_not_in_the_history(project):
    leak = f"echo GITHUB_TOKEN={TOKEN} >.env.local; {COMMIT_ALL}"
    turns(project, f"{leak}; rm .env.local; echo new >fixed; {COMMIT_ALL}")
    run_verified(project, "--worktree", CHECK)
    assert TOKEN.encode() not in in_refs(project)
    assert changed(project) == {"fixed"}


def test_a_new_token_among_many_old_ones_stays_out_but_the_old_ones_do_not(project):
    old = "".join(f"{TOKEN[:4]}{number}{TOKEN[6:]}\n" for number in range(10, 40))
    project.commit({"keys": old, "revoked": old})
    turns(project, f"echo {TOKEN} >>keys; echo note >>revoked; echo new >fixed")
    run_verified(project, "--worktree", CHECK)
    assert TOKEN.encode() not in in_refs(project)
    assert changed(project) == {"fixed", "revoked"}


@pytest.mark.parametrize("name", ["prod.env", ".dev.vars"])
def test_the_secrets_of_any_dotenv_file_are_masked(project, name):
    project.write({name: "DB_PASSWORD=hunter-hunter\n"})
    project.agent(f"echo It is $(cut -d= -f2 {name}); claim COMPLETE")
    project.run()
    exported = project.treadle("export", NAME).out
    assert "It is" in exported and "hunter-hunter" not in exported


def test_a_new_token_stays_out_of_commits_in_place(project):
    turns(project, f"echo GITHUB_TOKEN={TOKEN} >.env.local; echo new >fixed")
    run_verified(project, "--auto-commit", CHECK)
    assert TOKEN.encode() not in in_refs(project)
    assert files(project, "main") == {"README", "fixed"}
    assert ".env.local" in inbox_item(project, "withheld")


@pytest.mark.parametrize("then", ["true", "git add -A"], ids=["untracked", "staged"])
@pytest.mark.parametrize(("name", "rule"), [("local.cfg", "local.cfg"), (".env", "build")])
def test_a_persons_private_file_stays_out_though_the_agent_adds_to_it(project, name, rule, then):
    project.commit({".gitignore": f"{rule}\n"})
    project.write({name: f"GREETING={PLAIN}\n"})
    turns(project, f"echo DEBUG=1 >>{name}; echo dist >.gitignore; echo new >fixed; {then}")
    project.run(CHECK)
    assert PLAIN.encode() not in in_refs(project)
    assert PLAIN not in project.treadle("export", NAME).out
    assert (project.root / name).read_text() == f"GREETING={PLAIN}\nDEBUG=1\n"


def test_a_pass_that_rests_on_the_agents_edit_of_a_private_file_is_not_verified(project):
    project.commit({".gitignore": ".env\n"})
    project.write({".env": f"GREETING={PLAIN}\n"})
    turns(project, "echo DEBUG=1 >>.env; echo dist >.gitignore")
    project.run("--auto-commit", "--check=grep -q DEBUG .env", "--max-turns=1", code=AT_LIMIT)
    assert ".env" in project.events("ClaimRejected")[0]["breach"]["reason"]


def test_a_persons_own_commit_is_not_rewritten_when_the_agent_leaves_their_branch(project):
    project.git("switch", "--quiet", "--create", "dev")
    project.commit({".env.local": f"GITHUB_TOKEN={TOKEN}\n"})
    tip = project.git("rev-parse", "dev")
    turns(project, "git switch -q main; echo new >fixed")
    project.run("--auto-commit", CHECK, "--max-turns=1", code=AT_LIMIT)
    assert project.git("rev-parse", "dev") == tip


def test_a_fixture_that_looks_like_a_secret_is_delivered_and_stops_nothing(project):
    turns(project, f"mkdir tests; echo token={TOKEN} >tests/sample.txt; echo new >fixed")
    run_verified(project, "--worktree", CHECK)
    assert TOKEN in project.git("show", f"{BRANCH}:tests/sample.txt")
    assert len(project.prompts()) == 1


def test_a_token_that_the_agent_commits_leaves_the_branch_though_the_claim_is_rejected(project):
    project.commit({"more": ""})
    turns(project, f"echo GITHUB_TOKEN={TOKEN} >.env.local; git add -A; git commit --amend -qm All")
    project.run("--worktree", CHECK, "--max-turns=1", code=AT_LIMIT)
    assert TOKEN.encode() not in in_refs(project)


def test_a_copied_file_that_a_check_stages_is_not_promoted(project):
    project.commit({".gitignore": ".env\n"})
    project.write({".env": f"GREETING={PLAIN}\n"})
    turns(project, "rm .gitignore; echo new >fixed")
    run_verified(project, "--worktree", "--copy=.env", "--check=git add -A")
    project.commit({"later": ""})
    project.git("switch", "--quiet", "--create", "elsewhere")
    project.treadle("promote", NAME)
    assert files(project, "main") == {"README", "fixed", "later"}
