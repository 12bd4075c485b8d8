import pytest
from msgspec.structs import replace

from tests.actors.story import TASK, Story
from treadle.actors.inbox import Action
from treadle.actors.settings import RemoteRepository
from treadle.actors.track import events as e
from treadle.actors.track import messages as m
from treadle.actors.track.pending import DoRemoteTask, SaveWork
from treadle.actors.track.values import Checkpoint
from treadle.actors.track.workspace_move import may_move
from treadle.actors.turns import Used
from treadle.engine.actor import Faulted
from treadle.engine.owner import Machine
from treadle.errors import Refusal


class Roaming(Story):
    reachable = True

    def __init__(self, push="checkpoints"):
        super().__init__(checks=["pytest"])
        source = RemoteRepository("/remote.git", "origin", "/work", push)
        assignment = replace(self.track.assignment, anywhere=source, machine=Machine("a", "a"))
        self.track = replace(self.track, assignment=assignment)

    def answer(self, effect):
        if not (isinstance(effect, SaveWork) and effect.push):
            return super().answer(effect)
        checkpoint = Checkpoint(effect.key, "head", effect.tree)
        return self.reachable and m.WorkSaved(effect.key, effect.ref, None, None, checkpoint)

    def lose_host(self):
        self.tree = self.track.remote.checkpoint.tree if self.track.remote.checkpoint else "tree-0"
        there = replace(self.track.assignment, machine=Machine("b", "b"))
        self.when(m.Move(there, self.tree, taken_over=True))

    @property
    def accepted(self):
        return [event.tree for event in self.events if isinstance(event, e.ClaimAccepted)]


def test_an_iteration_that_never_reached_the_remote_does_not_count_and_begins_afresh():
    story = Roaming()
    story.claim("NEXT")
    story.reachable = False
    story.claim("COMPLETE")
    story.lose_host()
    assert story.accepted == ["tree-1"]
    assert (story.status.iteration, story.status.turns, story.track.work.start_tree) == (
        2,
        3,
        "tree-0",
    )
    assert TASK in story.prompt
    assert "has been lost" in story.prompt


def test_what_was_spent_and_said_in_the_lost_iteration_still_holds():
    story = Roaming()
    story.when(m.Say("Use decimals.", "someone"))
    story.reply("Noted.")
    story.when(Used(story.track.step_id, 800))
    story.lose_host()
    assert story.status.tokens == 800
    assert "Use decimals." in story.prompt


def test_a_track_that_may_not_push_stays_once_it_has_begun():
    with pytest.raises(Refusal, match="stays"):
        Roaming(push=None).lose_host()


def test_a_track_is_not_moved_while_it_waits_for_a_person():
    story = Roaming()
    story.claim("BLOCKED")
    assert not may_move(story.track)


def test_a_track_ends_only_once_its_branch_was_pushed_or_a_person_told_why_not():
    story = Roaming(push="branch")
    story.claim("COMPLETE")
    [remote_task] = story.pending
    assert isinstance(remote_task, DoRemoteTask)
    assert not story.status.outcome
    story.when(Faulted(remote_task.key, "non-fast-forward"))
    assert story.status.verified
    assert [item.kind for item in story.status.inbox] == ["unpushed"]
    story.settle(Action.APPROVE)
    assert [effect.remote_task for effect in story.pending] == ["push_branch"]
