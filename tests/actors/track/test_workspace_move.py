from msgspec.structs import replace

from tests.actors.story import TASK, Story
from treadle.actors.track import messages as m
from treadle.actors.turns import Permission, PermissionWanted, Used


def move(story):
    story.when(m.Move(replace(story.track.assignment, workspace="/elsewhere"), "moved"))


def test_a_turn_that_waits_for_permission_is_charged_and_goes_on_in_a_fresh_session():
    story = Story(checks=["pytest"], permissions="ask")
    origin, step_id = story.track.work.start_tree, story.track.step_id
    story.when(Used(step_id, 800))
    story.when(PermissionWanted(step_id, Permission("1", "Bash(make)")))
    move(story)
    assert (story.status.inbox, story.status.tokens, story.status.turns) == ((), 800, 2)
    assert (story.track.session.number, story.track.work.start_tree) == (2, origin)
    assert story.status.workspace == "/elsewhere"
    assert TASK in story.prompt


def test_a_question_about_the_work_moves_with_the_track():
    story = Story()
    story.claim("BLOCKED")
    move(story)
    assert [item.kind for item in story.status.inbox] == ["blocked"]
