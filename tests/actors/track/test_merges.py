import pytest
from msgspec.structs import replace

from tests.actors.story import TASK, Story
from treadle.actors.settings import Worktree
from treadle.actors.track import messages as m
from treadle.actors.track.pending import MergeCommit, PrepareWorktree
from treadle.errors import Refusal

MERGE = m.Merge("abc123", "main")


class InWorktree(Story):
    def __init__(self, **settings):
        self.merged = []
        super().__init__(**settings)
        worktree = Worktree("/repository", "base", "main")
        assignment = replace(self.track.assignment, branch="totals", worktree=worktree)
        self.track = replace(self.track, assignment=assignment)

    def answer(self, effect):
        match effect:
            case PrepareWorktree():
                return m.Prepared(effect.key)
            case MergeCommit(commit=commit):
                self.merged.append(commit)
                return m.Merged(effect.key, "head", ("totals.py",))
        return super().answer(effect)


def test_a_merge_waits_for_the_iteration_and_outlasts_its_complete():
    story = InWorktree()
    story.when(MERGE)
    assert not story.merged
    story.claim("COMPLETE")
    assert story.merged == ["abc123"]
    assert TASK in story.prompt
    assert "    totals.py" in story.prompt
    story.claim("COMPLETE")
    assert story.track.conclusion
    assert story.track.merges.current is None


def test_at_a_limit_it_waits_for_a_restart():
    story = InWorktree(max_turns=1)
    story.claim("COMPLETE")
    story.when(MERGE)
    assert (story.merged, story.track.has_requests) == ([], True)
    story.when(m.Restart())
    assert story.merged == ["abc123"]


def test_it_is_applied_again_in_another_workspace():
    story = InWorktree()
    story.claim("COMPLETE")
    story.when(MERGE)
    story.when(m.Move(replace(story.track.assignment, workspace="/elsewhere"), "moved"))
    assert story.merged == ["abc123"] * 2
    assert "    totals.py" in story.prompt


def test_a_persons_own_checkout_is_refused():
    with pytest.raises(Refusal, match="your own checkout"):
        Story().when(MERGE)
