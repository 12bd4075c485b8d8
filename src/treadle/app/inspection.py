"""Whether a track's branch is fit to be merged or pushed. Everything here blocks."""

from collections.abc import Iterator

from treadle.actors.commit_messages import squashed
from treadle.actors.track.state import Track
from treadle.adapters.git.checkouts import Merger
from treadle.adapters.git.commits import conflicted_files
from treadle.adapters.git.guard.globs import users_globs
from treadle.adapters.git.paths import spelled
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.snapshots import observing
from treadle.app.diffs import latest
from treadle.app.worktrees import linked_tree, worktree_missing
from treadle.errors import Refusal
from treadle.text.shorten import listed


def flaws(
    track: Track, git: Repository, work: str, onto: str, *, pushing: bool = False
) -> Iterator[str]:
    """What a claim is rejected for. An agent's own commits may never have been claimed.

    A draft may show any work, so only a leak keeps that from being pushed.
    """
    worktree = track.assignment.worktree
    assert worktree
    if not pushing and (marked := conflicted_files(git, [worktree.base, onto], work)):
        yield f"has conflict markers in {listed(spelled(marked))}"
    if not pushing and track.settings.protect:
        globs = users_globs(git, track.settings.protect, track.assignment.subfolder)
        if changed := [path for path in git.differing(f"{onto}...{work}") if path in globs]:
            yield f"changes the protected {listed(sorted(changed))}"
    if not worktree_missing(track.assignment):
        with observing(track, git.environment) as workspace:
            workspace.commits.vet(rewrite=False)
            if workspace.commits.heads[:1] == [work] and (leaked := workspace.commits.leaked):
                yield f"has private files in its commits: {listed(spelled(leaked))}"


def own_task(track: Track) -> str | None:
    """None if it is only to work through its plan."""
    plan, task = track.plan, track.assignment.task
    return None if plan and (plan.bundle or plan.path in task.partition("\n")[0]) else task


class Inspection:
    def __init__(self, track: Track, git: Repository, merger: Merger) -> None:
        worktree = track.assignment.worktree
        assert worktree
        assert worktree.base_branch
        self.track, self.worktree, self.git, self.merger = track, worktree, git, merger
        self.branch, self.into = track.assignment.branch, worktree.base_branch

    def work(self, force: bool) -> tuple[str, tuple[str, ...]]:
        """Give the commit to merge, and any warnings. Raises Refusal if it is unfit to merge."""
        name = self.track.name
        work = linked_tree(self.track.assignment, self.git.environment).tip()
        if work is None or work == self.worktree.base:
            raise Refusal(
                f"{name} has committed nothing on {self.branch}. See: treadle diff {name}"
            )
        if not force and (
            flaw := next(flaws(self.track, self.git, work, self.merger.tip(self.into)), None)
        ):
            raise Refusal(f"{self.branch} {flaw}. Fix that, or add --force.")
        return work, tuple(self._warnings(work))

    def squash_message(self, work: str) -> str:
        style, onto = self.track.assignment.commit_style, self.merger.tip(self.into)
        return squashed(style, own_task(self.track), self.git.own_messages(onto, work))

    def _warnings(self, work: str) -> Iterator[str]:
        track, name = self.track, self.track.name
        if track.settings.checks and not (track.conclusion and track.conclusion.verified):
            yield f"{name} was not verified, so it may have changed the checks that it passes."
        left = self.git.differing(work, latest(track, self.git.environment) or work)
        if not worktree_missing(track.assignment):
            with observing(track, self.git.environment) as workspace:
                workspace.peek()
                untracked = workspace.index.files("--others", "--exclude-standard")
                left |= set(spelled(workspace.ledger.personal().intersection(untracked)))
        if left:
            files = listed(sorted(left))
            yield f"only commits are merged. Not merged, and still in {name}'s worktree: {files}"
