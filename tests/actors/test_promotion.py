from treadle.actors.checks import Check, CheckResult, Command
from treadle.actors.promotion import events as e
from treadle.actors.promotion import messages as m
from treadle.actors.promotion.actor import PROMOTION
from treadle.actors.promotion.decide import MAX_MERGES
from treadle.actors.promotion.pending import Close, Land
from treadle.actors.track.messages import Checked
from treadle.actors.track.settings import Settings

MERGE = e.MergeMade("onto", "merge", "tree")


class Story:
    def __init__(self, **settings):
        self.state = None
        request = e.PromotionRequested("ada", "work", "main", Settings(**settings), ("rival",), 1)
        self.hear(m.Promote(request))

    @property
    def effect(self):
        [effect] = PROMOTION.pending(self.state)
        return effect

    def hear(self, message):
        for event in PROMOTION.decide(self.state, message, 0):
            self.state = PROMOTION.evolve(self.state, event)

    def answer(self, kind, *fields):
        self.hear(kind(self.effect.key, *fields))

    def check(self, *, passed):
        name, attempt = self.effect.check.name, self.effect.attempt
        self.answer(Checked, CheckResult(name, passed, "", attempt=attempt))
        return name


def test_final_checks_come_last_and_a_flaky_check_is_retried():
    checks = tuple(Check(role, Command("true"), role) for role in ("final", "recovery", "regular"))
    story = Story(checks=checks, check_retries=1, setup="make")
    story.answer(m.Merged, MERGE)
    ran = [story.check(passed=passed) for passed in (True, False, True, True)]
    assert ran == ["make", "regular", "regular", "final"]
    assert isinstance(story.effect, Land)


def test_a_branch_that_keeps_moving_ends_the_promotion_and_stops_no_rival():
    story = Story()
    for _ in range(MAX_MERGES):
        story.answer(m.Merged, MERGE)
        story.answer(m.Overtaken)
    assert isinstance(story.state.end, e.PromotionRefused)
    assert story.effect == Close(story.effect.key, rivals=())
