import pytest

from tests.support.project import NAME, write_script
from tests.support.pushing import sign_commits, signatures
from treadle.adapters.git import repository
from treadle.adapters.git.git import GitError


@pytest.mark.heavy
def test_a_tracks_commits_the_agents_and_the_merge_are_all_signed(project):
    sign_commits(project)
    start = project.git("rev-parse", "HEAD")
    own = "git commit -q --no-gpg-sign --author='Ann <ann@example.com>' -m 'Mine\n\nWhy.'"
    project.agent(f"touch one; git add one; {own}; touch two; claim COMPLETE")
    project.run("--worktree")
    project.commit({"three": ""})
    project.treadle("promote", NAME)
    assert signatures(project, f"{start}..main") == "GGGG"
    assert project.git("log", "--format=%an: %B", "--", "one") == "Ann: Mine\n\nWhy."
    assert project.git("status", "--porcelain") == ""


@pytest.mark.heavy
def test_a_locked_key_is_found_before_any_prompt_and_signing_can_be_left_out(project):
    sign_commits(project, "a passphrase")
    project.agent("touch one; claim COMPLETE")
    for flag in ("--worktree", "--auto-commit"):
        assert "cannot do so unattended" in project.run(flag, code=1).err
    assert "cannot do so unattended" in project.treadle("doctor", code=None).out
    assert project.prompts() == []
    project.git("config", "treadle.gpgSign", "false")
    project.run("--worktree")
    assert signatures(project, f"main..treadle/{NAME}") == "N"


@pytest.mark.heavy
def test_work_waits_for_a_key_that_fails_during_a_turn(project):
    sign_commits(project)
    project.agent('touch one; mv "$HOME/key" "$HOME/away"; claim COMPLETE')
    assert "names a key that is here" in project.run("--worktree", code=None).out
    (project.user / "away").rename(project.user / "key")
    project.treadle("resume", NAME)
    assert (signatures(project, f"main..treadle/{NAME}"), len(project.prompts())) == ("G", 1)


def test_a_signer_that_waits_for_an_answer_is_ended(project, monkeypatch):
    monkeypatch.setattr(repository, "SIGNING_SECONDS", 0.2)
    write_script(project.bin / "gpg", "sleep 600")
    project.git("config", "commit.gpgSign", "yes")
    with pytest.raises(GitError, match=r"(?s)unlock it.*ended after 0\.2 s"):
        repository.Repository(project.root, project.environment).signed("HEAD")
