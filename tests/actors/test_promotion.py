from msgspec.structs import replace

from treadle.actors import promotion
from treadle.actors.checks import Check, CheckResult, Command, JudgePrompt
from treadle.actors.landing_protocol import ItemWork
from treadle.actors.promotion import MAX_MERGES, PROMOTION, CleanUpPromotion, Land
from treadle.actors.settings import Settings
from treadle.actors.track.messages import Checked
from treadle.engine.actor import Elapsed, Faulted, Timer, Told

MERGE = promotion.MergeMade("onto", "merge", "tree")


class Story:
    def __init__(self, item=None, **settings):
        self.state = PROMOTION.initial
        request = promotion.PromotionRequested(
            "ada", "work", "main", Settings(**settings), ("rival",), 1, item=item
        )
        self.hear(promotion.Promote(request))

    @property
    def effect(self):
        [effect] = PROMOTION.pending(self.state)
        return effect

    @property
    def end(self):
        return self.state.entry().end

    def hear(self, message):
        for event in PROMOTION.decide(self.state, message, 0):
            self.state = PROMOTION.evolve(self.state, event)

    def answer(self, kind, *fields):
        self.hear(kind(self.effect.key, *fields))

    def check(self, *, passed):
        name, attempt = self.effect.check.check.name, self.effect.check.attempt
        self.answer(Checked, CheckResult(name, passed, "", attempt=attempt))
        return name


def test_final_checks_come_last_and_a_flaky_check_is_retried():
    checks = tuple(Check(role, Command("true"), role) for role in ("final", "recovery", "regular"))
    story = Story(checks=checks, check_retries=1, setup="make")
    story.answer(promotion.Merged, MERGE)
    ran = [story.check(passed=passed) for passed in (True, False, True, True)]
    assert ran == ["make", "regular", "regular", "final"]
    story.answer(promotion.Swept, "merge")
    assert isinstance(story.effect, Land)


def test_a_tree_that_the_checks_changed_is_checked_again_and_only_a_steady_one_lands():
    story = Story(checks=(Check("index", Command("make index")),))
    for commit in ("second", "third", "fourth"):
        story.answer(promotion.Merged, MERGE)
        story.check(passed=True)
        story.answer(promotion.Swept, commit, ("index",))
        assert story.end or story.effect.work == commit
    assert "changed index in each of 3 rounds" in story.end.reason


def test_a_check_that_is_cut_short_says_nothing_of_the_merge():
    story = Story(checks=(Check("tests", Command("true")),))
    story.answer(promotion.Merged, MERGE)
    story.answer(Checked, CheckResult("tests", False, "cut short"), True)
    assert (story.end, story.effect.work) == (None, "work")


def test_a_branch_that_keeps_moving_ends_the_promotion_and_stops_no_rival():
    story = Story()
    for _ in range(MAX_MERGES):
        story.answer(promotion.Merged, MERGE)
        story.answer(promotion.Overtaken)
    assert isinstance(story.end, promotion.PromotionRefused)
    assert story.effect == CleanUpPromotion(story.effect.key, rivals=())


def test_a_judge_that_meets_a_usage_limit_blames_nobody():
    judge, cut = Check("tidy", JudgePrompt("judge", "Tidy?")), CheckResult("tidy", False, "limit")
    item = ItemWork("plan--1", 1, None, "Add it", "onto", (), (), results_stand=False)
    story = Story(item, checks=(judge,))
    story.answer(promotion.Merged, replace(MERGE, track=item.track))
    first = story.effect
    story.hear(Checked(first.key, cut, interrupted=True, quota_reset=900))
    assert story.effect == Timer(story.effect.key, 900, wall_clock=True)
    story.answer(Elapsed)
    assert story.effect.check.check == judge and story.effect.key != first.key

    story = Story(checks=(judge,))
    story.answer(promotion.Merged, MERGE)
    story.hear(Checked(story.effect.key, cut, interrupted=True, quota_reset=900))
    assert story.end == promotion.PromotionRefused(story.end.reason)
    assert "met a usage limit" in story.end.reason


def test_an_item_may_not_break_what_passes_since_a_landing_that_a_fault_hid():
    red = (CheckResult("lint", False, ""),)
    fixer, breaker = (ItemWork(name, 1, None, "", "base", red, red) for name in "ab")
    story = Story(fixer, checks=(Check("lint", Command("lint")),))
    request = story.state.entry("a").request
    story.answer(promotion.Merged, promotion.MergeMade("base", "first", "green", "a", "red"))
    story.check(passed=True)
    story.answer(promotion.Swept, "first")
    story.answer(Faulted, "git failed, though the branch had moved")
    story.answer(promotion.CheckEnded)
    story.answer(Told, {})

    story.hear(promotion.Promote(replace(request, item=breaker)))
    story.answer(promotion.Merged, promotion.MergeMade("first", "second", "broken", "b", "green"))
    story.check(passed=False)
    story.answer(promotion.Swept, "second")
    assert "`lint` failed on its merge" in story.state.entry("b").end.reason
