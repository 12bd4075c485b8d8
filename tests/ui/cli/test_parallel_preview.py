"""`run --dry-run --parallel`."""

import json
import re

PLAN = """\
# Base
- [ ] T1 Docs
- [ ] T2 Schema
- [ ] T3 Queries, depends on T2
# Screens
- [ ] T4 List
- [ ] T5 Form
"""
RANDOM = re.compile(r"-[0-9a-f]{4,8}\b")
RUN = "run", "--plan=PLAN.md", "--name=night", "--agent-command=agent"


def test_it_tells_the_order_and_the_prompt_that_a_run_then_has(project):
    project.commit({"PLAN.md": PLAN})
    project.agent("""i=$TREADLE_PLAN_ITEM; cp "$PROMPT" "$NOTES/told-$i"; echo $i >>"$NOTES/order"
        echo 1 >"made-$i"; claim COMPLETE""")
    serial = json.loads(project.treadle(*RUN, "--dry-run", "--json").out)
    assert (serial["next"], serial["items"][3]["after"]) == ("T1", [])

    dry = json.loads(project.treadle(*RUN, "--parallel=1", "--dry-run", "--json").out)
    assert [one["after"] for one in dry["items"]] == [[], [], ["T2"], ["T1", "T3"], ["T1", "T3"]]
    shown = project.treadle(*RUN, "--parallel=1", "--dry-run").out
    assert "Wave 1, 2 items: T2, T1\n" in shown
    assert "Longest chain, 3 of 5 items: T2, T3, T4\n" in shown

    project.treadle(*RUN, "--parallel=1")
    assert (project.notes / "order").read_text().split() == [dry["next"], "T1", "T3", "T4", "T5"]
    told, foretold = (project.notes / "told-T2").read_text(), dry["prompt"]
    assert RANDOM.sub("", told) == RANDOM.sub("", foretold)


def test_a_long_plan_takes_few_and_narrow_lines(project):
    boxes = [f"- [ ] T{n} {'[P] ' * (n > 250)}Do it\n" for n in range(1, 501)]
    project.commit({"PLAN.md": "".join(boxes)})
    project.agent("claim COMPLETE")
    shown = project.treadle(*RUN, "--parallel=8", "--dry-run").out
    lines = shown.partition("What can run together, 8 at a time\n")[2].split("\n\n")[0].split("\n")
    assert lines[0].startswith("  Waves 1-250, in turn: T1, T2, ")
    assert len(lines) < 70
    assert max(map(len, lines)) <= 80


def test_a_plan_that_cannot_be_ticked_is_refused_before_any_turn(project):
    project.commit({"plan.yaml": "- ? title\n  : Odd\n"})
    project.agent("claim COMPLETE")
    run = "run", "--plan=plan.yaml", "--parallel=2", "--agent-command=agent"
    assert 'cannot tick "Odd"' in project.treadle(*run, code=1).err
