"""An agent, a check and a person do arbitrary things to a real repository, and three things hold.

    fresh   Verified work, and work that `promote` lands, passes in a fresh clone.
    kept    All that the agent left or the person wrote can still be reached.
    secret  No planted secret is in a ref or an export.

A long run, on two cores:

    TREADLE_TEST_EXAMPLES=2000 TREADLE_TEST_SEED=7 tools/test tests/delivery/test_state_machine.py

`TREADLE_TEST_INVARIANTS=kept,secret` tries only those. `TREADLE_TEST_SHRINK=1` spends some minutes
on making a failure smaller.
"""

import math
import os

import pytest
from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.delivery.machine.actions import agent_actions, check_actions, person_actions
from tests.delivery.machine.world import AUTO_COMMIT, IN_PLACE, WORKTREE, World, make_templates
from tests.delivery.support import COMMIT_ALL

EXAMPLES = int(os.environ.get("TREADLE_TEST_EXAMPLES", "40"))
SEED = int(os.environ.get("TREADLE_TEST_SEED", "0"))
INVARIANTS = set(os.environ.get("TREADLE_TEST_INVARIANTS", "fresh,kept,secret").split(","))
SHRINK = bool(os.environ.get("TREADLE_TEST_SHRINK"))
SHARDS = 4
BATCH = 10  # After ten examples, Hypothesis spends most of its tries on near copies of them.
SETTINGS = settings(
    max_examples=BATCH + 1,  # Its first is always the simplest.
    stateful_step_count=4,
    phases=[Phase.generate, *([Phase.shrink] if SHRINK else [])],
    deadline=None,
    database=None,
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)

claims = st.sampled_from(["COMPLETE", "COMPLETE", "COMPLETE", "NEXT"])
turns = st.lists(
    st.tuples(st.lists(agent_actions, min_size=1, max_size=5), claims), min_size=1, max_size=3
)


class Delivery(RuleBasedStateMachine):
    def __init__(self, project):
        super().__init__()
        self.project = project
        self.world, self.settled = None, False

    @initialize(
        mode=st.sampled_from([WORKTREE, WORKTREE, WORKTREE, IN_PLACE, AUTO_COMMIT]),
        template=st.sampled_from(["plain", "plain", "plain", "submodule"]),
        check=st.lists(check_actions, max_size=3, unique=True),
        person=st.lists(person_actions, max_size=3),
        turns=turns,
    )
    def start(self, mode, template, check, person, turns):
        self.world = World(self.project, note, mode, template, check)
        if person:
            self.world.person_acts([*person, COMMIT_ALL] if mode == AUTO_COMMIT else person)
        self.agent_works(turns)

    @rule(turns=turns)
    def agent_works(self, turns):
        self.settled = False
        verified = self.world.run(turns)
        if verified and "fresh" in INVARIANTS:
            assert self.world.passes_afresh(), "verified work fails in a fresh clone"
        self.audit()

    @rule(lines=st.lists(person_actions, min_size=1, max_size=3), in_workspace=st.booleans())
    def person_works(self, lines, in_workspace):
        self.world.person_acts(lines, in_workspace)

    @precondition(lambda self: self.world.mode == WORKTREE and self.world.workspace)
    @rule()
    def promote_and_gc(self):
        self.settled = False
        for branch in self.world.promote():
            if "fresh" in INVARIANTS:
                assert self.world.passes_afresh(branch), "promoted work fails in a fresh clone"
        self.gc()

    def gc(self):
        self.settled = False
        self.world.treadle("gc", "--older-than=0s")
        self.audit()

    def audit(self):
        lost, leaked = self.world.lost_and_leaked()
        assert not (lost and "kept" in INVARIANTS), f"lost: {sorted(lost)}"
        assert not (leaked and "secret" in INVARIANTS), f"in a ref: {sorted(leaked)}"
        self.settled = True

    def teardown(self):
        """Every example ends with `promote`, `gc` and `export`, unless it has failed already."""
        if not self.world:
            return
        try:
            if self.settled and self.world.workspace:
                (self.promote_and_gc if self.world.mode == WORKTREE else self.gc)()
                leaked = self.world.leaked_by_export()
                assert not (leaked and "secret" in INVARIANTS), f"exported: {sorted(leaked)}"
        finally:
            self.world.close()


@pytest.mark.timeout(600 + 5 * EXAMPLES)
@pytest.mark.parametrize("shard", range(SHARDS))
def test_verified_work_is_delivered_and_nothing_is_lost_or_leaked(project, shard):
    assert INVARIANTS.issubset({"fresh", "kept", "secret"})
    make_templates(project)
    for batch in range(shard, math.ceil(EXAMPLES / BATCH), SHARDS):
        machine = seed(f"{SEED}/{batch}")(lambda: Delivery(project))
        run_state_machine_as_test(machine, settings=SETTINGS)
