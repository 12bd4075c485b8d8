"""The contract of a plan. The stories read real files, as the workspace would."""

import json
from itertools import accumulate

import pytest
from msgspec.structs import astuple, replace

from tests.actors.story import Story
from tests.adapters.plans.samples import Folder, bundle_files, bundle_item, manifest, prd
from treadle.actors.inbox import Action
from treadle.actors.plans import PlanItem
from treadle.actors.track.actor import TRACK
from treadle.actors.track.events import ClaimRejected
from treadle.actors.track.messages import Resume
from treadle.actors.track.plan_rules import plain_title
from treadle.actors.track.values import Outcome
from treadle.adapters.plans.bundle import ITEMS, PROGRESS
from treadle.views.status import status_of


class Planned(Story):
    def __init__(self, path, files, name, **settings):
        self.folder, self.head = Folder(path), "first"
        self.folder.write(files)
        self.folder.load(files[name], name)
        super().__init__(["test"], plan=self.folder.plan, **settings)

    def reading(self, effect):
        self.folder.plan = effect.plan
        return self.folder.read(head=self.head, progress_size=getattr(effect, "progress_size", 0))

    def leaves(self, text, claim="NEXT", **how):
        """Claim with the plan like this. Gives the reason for a rejection, or None."""
        self.folder.write({self.folder.plan.path: text})
        start = len(self.events)
        self.claim(claim, **how)
        rejections = (event for event in self.events[start:] if isinstance(event, ClaimRejected))
        return next((event.violation.reason for event in rejections), None)


@pytest.fixture
def planned(tmp_path):
    return lambda text, name="PLAN.md": Planned(tmp_path, {name: text}, name)


@pytest.fixture
def bundled(tmp_path):
    def start(ticks="00", **terms):
        files = bundle_files(ticks, **terms) | {PROGRESS: "Began.\n", "spec": "Rules.\n"}
        return Planned(tmp_path, files, ITEMS)

    return start


def checklist(titles):
    """A capital is ticked."""
    return "".join(f"- [{'x' if t.isupper() else ' '}] {t.lower()}\n" for t in titles)


def test_the_next_item_is_the_most_urgent_that_is_ready(planned):
    a, b, c = ({"id": key, "priority": rank} for key, rank in zip("ABC", (3, 1, 2), strict=True))
    b["dependsOn"] = ["C"]
    track = planned(prd(a, b, c), "prd.json")
    assert "C: Do it" in track.prompt
    assert track.leaves(prd(a, b, c | {"passes": True})) is None
    assert "B: Do it" in track.prompt
    assert astuple(track.status.items)[:3] == (1, 3, "B: Do it")


@pytest.mark.parametrize(
    ("left", "claim", "reason"),
    [
        ("abc", "NEXT", "no item of PLAN.md was ticked"),
        ("abc", "COMPLETE", 'are not done: "a", "b", "c"'),
        ("A", "COMPLETE", 'missing from PLAN.md, or were reworded: "b", "c"'),
        ("Abd", "NEXT", 'or were reworded: "c"'),
        ("", "COMPLETE", 'or were reworded: "a", "b", "c"'),
    ],
)
def test_a_claim_that_the_plan_does_not_bear_out_is_rejected(planned, left, claim, reason):
    track = planned(checklist("abc"))
    assert reason in track.leaves(checklist(left), claim)
    assert track.status.items.done == 0


def test_complete_with_a_new_tick_is_next_while_others_remain(planned):
    track = planned(checklist("ab"))
    assert track.leaves(checklist("Ab"), "COMPLETE") is None
    assert (track.status.iteration, track.status.outcome) == (2, None)


def test_a_finished_plan_completes_on_a_turn_that_changes_nothing(planned):
    track = planned(checklist("a"))
    track.leaves(checklist("A"))
    track.leaves(checklist("A"), edit=False)
    assert (track.status.outcome, track.status.verified) == (Outcome.COMPLETE, True)


def test_a_blocked_item_is_tried_again_if_the_stop_that_its_rejection_asks_for_is_undone(planned):
    story = planned(checklist("ab"))
    story.claim("BLOCKED")
    story.settle(Action.REJECT)
    story.when(Resume())
    story.leaves(checklist("aB"))
    assert (story.status.state, story.status.items.current) == ("running", "a")


def test_there_is_a_status_at_each_event_of_blocking_and_answering(planned):
    story = planned(checklist("ab"))
    story.claim("BLOCKED")
    story.leaves(checklist("aB"))
    story.settle(Action.ANSWER, "Use SQLite.")
    statuses = map(status_of, accumulate(story.events, TRACK.evolve, initial=TRACK.initial))
    assert {len(one.inbox) for one in statuses if one.state == "needs_you"} == {1}


def test_notes_and_reordering_are_harmless(planned):
    track = planned("- [ ] a\n  - [ ] test\n  - [ ] c\n- [ ] b\n  - [ ] test\n")
    moved = "- [ ] b\n  - [ ] test\n## Begun\n- [ ] a\n  - [ ] c\n  - [x] test\n    - It passes.\n"
    assert track.leaves(moved) is None
    assert astuple(track.status.items)[:3] == (1, 5, "c")


def test_a_parent_cannot_be_ticked_before_its_children(planned):
    track = planned("- [ ] a\n  - [ ] b\n")
    assert "before the items that they depend on" in track.leaves("- [x] a\n  - [ ] b\n")


def test_an_added_item_joins_the_contract(planned):
    track = planned(checklist("a"))
    assert track.leaves("- [x] a\n  - [ ] b\n", "COMPLETE") is None
    assert astuple(track.status.items)[:3] == (1, 2, "b")
    assert 'reworded: "b"' in track.leaves(checklist("A"), "COMPLETE")


def test_a_task_may_gain_steps_but_not_lose_them(planned):
    track = planned("### Task 1: Sum\n" + checklist("ab"))
    assert "were reworded" in track.leaves("### Task 1: Sum\n" + checklist("A"))
    assert track.leaves("### Task 1: Sum\n" + checklist("BAC"), "COMPLETE") is None


def test_a_story_keeps_its_criteria_but_takes_notes(planned):
    story = {"id": "A", "acceptanceCriteria": ["Fast", "Right"]}
    track = planned(prd(story), "prd.json")
    story |= {"passes": True, "notes": "Done."}
    assert "were reworded" in track.leaves(prd(story | {"acceptanceCriteria": ["Fast"]}))
    assert "can no longer be read: prd.json: line 1" in track.leaves("{")
    assert track.leaves(prd(story)) is None


def test_a_bundle_takes_exactly_one_tick_for_next_and_all_for_complete(bundled):
    track = bundled("1000")
    assert "exactly one item" in track.leaves(manifest("1110"))
    assert "are not done" in track.leaves(manifest("1100"), "COMPLETE")
    assert track.leaves(manifest("0100")) is None
    assert track.leaves(manifest("1111"), "COMPLETE") is None
    assert track.status.verified


@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        ([bundle_item("Part 2", steps=["Leap", "Look"])], 'were reworded: "Part 2"'),
        ([bundle_item("Part 2", category="later")], 'were reworded: "Part 2"'),
        ([bundle_item("Part 3"), bundle_item("Part 2")], "may not be added to or reordered"),
    ],
)
def test_a_bundles_items_are_immutable(bundled, rest, reason):
    items = [bundle_item("Part 1", passes=True, regression_notes="Watch it."), *rest]
    assert reason in bundled().leaves(json.dumps({"version": 1, "items": items}))


def test_a_bundles_terms_hold_though_the_agent_removes_them(bundled):
    track = bundled(
        require_progress_append=True,
        require_commit=True,
        require_clean_source_docs=True,
        source_docs=["spec"],
    )
    assert "nothing was appended" in track.leaves(manifest("10"))
    track.folder.write({PROGRESS: "Did the first part.\n", "spec": "Fewer rules.\n"})
    assert "earlier text has changed" in track.leaves(manifest("10"))
    track.folder.write({PROGRESS: "Began.\nDid the first part.\n"})
    assert "source documents were changed: spec" in track.leaves(manifest("10"))
    track.folder.write({"spec": "Rules.\n"})
    assert "no commit was made" in track.leaves(manifest("10"))
    track.head = "second"
    assert track.leaves(manifest("10")) is None
    assert "nothing was appended" in track.leaves(manifest("11"))


def test_a_bundle_with_nothing_left_to_do_needs_no_commit(bundled):
    track = bundled("11", require_commit=True)
    assert track.leaves(manifest("11"), "COMPLETE", edit=False) is None
    assert (track.status.outcome, track.status.reason) == ("complete", "nothing was changed")


@pytest.mark.parametrize("title", ["Task 1: Add sums", "Step 2.1. Add sums", "Add sums"])
def test_an_items_number_is_no_part_of_its_title(planned, title):
    plan = replace(planned(checklist("a")).folder.plan, items=(PlanItem("key", title),))
    assert plain_title(plan, "key") == "Add sums"
