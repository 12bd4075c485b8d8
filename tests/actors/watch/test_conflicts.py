from msgspec.structs import replace

from tests.actors.watch.story import with_pull
from treadle.actors.inbox import Action, ItemKind
from treadle.actors.track.messages import CancelRepair, EnableRepair, Merge
from treadle.actors.watch import messages as m


def test_a_conflict_comes_before_red_ci_and_feedback():
    story = with_pull()
    story.when(m.SetIdle("cat"))
    story.pulls[1] = replace(story.pulls[1], ci="red", mergeability="conflicted")
    story.when(m.ScanNow())
    story.remark(1, "Rename it")
    assert story.commands[1] == (Merge("base", "main", "the watch"),)
    assert not story.done(EnableRepair)


def test_green_is_not_ready_until_github_knows_that_it_merges():
    story = with_pull()
    story.pull(1, ci="green", mergeability="unknown")
    assert not story.watch.inbox
    assert story.watch.scan_interval == story.watch.terms.poll_interval
    story.pull(1, mergeability="clean")
    assert "is green" in story.item.summary


def test_a_person_is_asked_when_the_rounds_are_used_and_may_allow_one_more():
    story = with_pull(max_rounds=1)
    for allowed in (1, 2):
        story.pull(1, mergeability="conflicted")
        story.end(1)
        story.pull(1, mergeability="conflicted")
        assert (len(story.done(Merge)), story.item.kind) == (allowed, ItemKind.UNRESOLVED)
        story.settle(Action.APPROVE)


def test_a_repair_that_waits_for_ci_gives_way_to_a_conflict():
    story = with_pull()
    story.pull(1, ci="red")
    story.pull(1, ci="pending", mergeability="conflicted")
    assert story.done(CancelRepair)
    assert story.done(Merge)
