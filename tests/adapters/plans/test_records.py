import json

import pytest

from tests.adapters.plans.samples import prd
from treadle.actors.track.plan_rules import forbidden_edits, initial_progress, next_item
from treadle.errors import TreadleError


def load(folder, document):
    return folder.load(json.dumps(document), "plan.json")


def order(folder):
    """The titles, in the order in which they would be assigned."""
    plan, titles = folder.plan, []
    progress = initial_progress(plan)
    while item := next_item(plan, progress):
        titles.append(item.title)
        place = plan.items.index(item)
        progress = type(progress)(f"{progress.ticks[:place]}1{progress.ticks[place + 1 :]}")
    return titles


def objections(folder, document):
    reading = folder.read(json.dumps(document))
    assert not reading.error
    return list(forbidden_edits(folder.plan, initial_progress(folder.plan), reading.items))


def pair(title, tick, done, not_done):
    return [{title: "Opens", tick: done}, {title: "Closes", tick: not_done}]


@pytest.mark.parametrize(
    ("document", "how"),
    [
        (pair("description", "passes", True, False), '"passes" to true'),
        ([row | {"feature": "Doors"} for row in pair("description", "done", True, False)], "true"),
        ({"stories": pair("name", "complete", True, None)}, '"complete" to true'),
        ({"user_stories": pair("Title", "isDone", 1, 0)}, '"isDone" to true'),
        ({"features": pair("name", "status", "Passing", "not-started")}, '"status" to "Passing"'),
        ({"prd": {"work": pair("task", "done", "yes", "no")}}, '"done" to "yes"'),
        (
            {"main": {"tasks": pair("title", "state", "done", "To do")}, "x": {"tasks": []}},
            '"done"',
        ),
        ({"features": dict(enumerate(pair("name", "passed", True, False)))}, '"passed" to true'),
        ({"phases": [{"tasks": [one]} for one in pair("name", "done", True, False)]}, "to true"),
        ({"phases": [{"name": "I"}], "items": pair("text", "done", True, False)}, "to true"),
    ],
)
def test_the_usual_spellings_are_read_alike_and_ticked_in_their_own_words(folder, document, how):
    items = load(folder, document)
    assert [(item.title, item.done) for item in items] == [("Opens", True), ("Closes", False)]
    assert folder.plan.how_to_tick.endswith(how)


def task_master(**changes):
    subtasks = [
        {"id": 1, "title": "Tables", "details": "Use snake case.", "status": "pending"},
        {"id": 2, "title": "Triggers", "status": "cancelled"},
    ]
    tasks = [
        {"id": 1, "title": "Repo", "status": "done", "dependencies": [], "priority": "low"},
        {"id": 2, "title": "Schema", "status": "pending", "dependencies": [1], "priority": "low"}
        | {"details": "In SQL.", "testStrategy": "Migrate twice.", "subtasks": subtasks}
        | changes,
        {"id": 3, "title": "API", "status": "review", "dependencies": ["2.1"], "priority": "high"},
        {"id": 4, "title": "Themes", "status": "deferred"},
        {"id": 5, "title": "Docs", "status": "in-progress", "dependencies": [4]},
    ]
    return {"master": {"tasks": tasks, "metadata": {"description": "Tasks for master"}}}


def test_task_masters_subtasks_are_steps_and_deferred_tasks_hold_nothing_up(folder):
    schema = load(folder, task_master())[1]
    assert order(folder) == ["Docs", "Schema", "API"]
    assert (schema.id, schema.steps) == ("2", ("Tables",))
    assert all(text in schema.text for text in ("In SQL.", "Migrate twice.", "Use snake case."))


def test_an_agent_may_keep_notes_in_a_subtask_but_not_cancel_it_or_soften_the_test(folder):
    load(folder, task_master())
    noted = {"id": 1, "title": "Tables", "details": "Went well.", "status": "done"}
    assert not objections(folder, task_master(status="done", subtasks=[noted], updatedAt="now"))
    assert objections(folder, task_master(subtasks=[noted | {"status": "cancelled"}]))
    assert objections(folder, task_master(testStrategy="Look at it."))


def issue(name, *links, status="open", priority=2):
    links = [{"issue_id": name, "depends_on_id": other, "type": kind} for kind, other in links]
    return {"id": name, "title": name, "status": status, "priority": priority} | {
        "dependencies": links,
        "created_at": "2026-01-01",
    }


def test_in_beads_only_blocking_links_count_and_an_epic_follows_its_children(folder):
    rows = [
        issue("epic", ("blocks", "design"), ("blocks", "child"), priority=0),
        issue("child", ("parent-child", "epic"), priority=1),
        issue("sibling", ("parent-child", "epic"), priority=1),
        issue("bug", ("discovered-from", "design"), ("related", "gone")),
        issue("design", priority=3),
        issue("deleted", status="tombstone"),
        issue("wisp") | {"ephemeral": True},
        issue("mail") | {"issue_type": "message"},
        {"_type": "memory", "key": "a", "value": "b"},
    ]
    items = folder.load("".join(f"{json.dumps(row)}\r\n\r\n" for row in rows), "issues.jsonl")
    assert order(folder) == ["bug", "design", "child", "sibling", "epic"]
    assert folder.plan.how_to_tick == 'set its "status" to "closed"'
    assert items[3].text == "bug\nid: bug"


def grouped(*groups):
    return {"tasks": [{"title": title, "parallel_group": group} for title, group in groups]}


def test_parallel_groups_wait_for_each_other_and_an_ungrouped_task_runs_alone(folder):
    groups = [("setup", None), ("link", 10), ("users", 2), ("posts", 2), ("ship", 0)]
    items = load(folder, grouped(*groups))
    titles = {item.key: item.title for item in items}
    assert {item.title: [titles[key] for key in item.needs] for item in items} == {
        "setup": [],
        "users": ["setup"],
        "posts": ["setup"],
        "link": ["users", "posts"],
        "ship": ["link"],
    }
    assert not objections(folder, grouped(groups[0], ("fix", None), *groups[1:]))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"blocked_by": "B"}, {}),
        ({"depends-on": "b, none"}, {}),
        ({"deps": ["second"]}, {}),
        ({"requires": ["A database", "B"]}, {}),
        ({}, {"blocks": ["A"]}),
        ({}, {"parentId": "A"}),
        ({"priority": "P1 - High"}, {"priority": "p0"}),
        ({"priority": "Nice to have"}, {}),
        ({"priority": "10"}, {"priority": 9.5}),
        ({}, {"order": 7}),
    ],
)
def test_each_way_of_putting_one_item_before_another(folder, first, second):
    load(folder, [{"id": "A", "title": "First"} | first, {"id": "B", "title": "Second"} | second])
    assert order(folder) == ["Second", "First"]


def test_an_id_with_a_decimal_point_can_be_blocked(folder):
    load(folder, [{"id": 1.1, "title": "First"}, {"id": 1.2, "title": "Second", "blocks": [1.1]}])
    assert order(folder) == ["Second", "First"]


def test_a_phase_passes_its_dependencies_and_its_name_to_its_tasks(folder):
    late = {"id": 2, "name": "Polish", "dependsOn": [1], "tasks": [{"id": 1, "name": "Icons"}]}
    icons, _ = load(folder, {"phases": [late, {"id": 1, "tasks": [{"id": 2, "name": "Core"}]}]})
    assert order(folder) == ["Core", "Icons"]
    assert "Part of: Polish" in icons.text


@pytest.mark.parametrize(
    "mark", [{"optional": True}, {"required": False}, {"passes": False, "status": "Won't fix"}]
)
def test_an_optional_item_is_not_assigned(folder, mark):
    load(folder, [{"title": "Maybe"} | mark, {"title": "Surely"}])
    assert order(folder) == ["Surely"]


def test_prose_around_the_list_is_the_plans_rules(folder):
    around = {"branchName": "ralph/x", "description": "A shop.", "rules": ["No \x1b[2Jnew tables"]}
    load(folder, around | {"stories": [{"title": "Pay"}]})
    assert folder.plan.rules == folder.read().rules
    assert folder.plan.rules == "description: A shop.\nrules:\n  - No new tables"


def test_an_item_without_an_id_is_numbered_by_its_place_unless_that_is_taken(folder):
    rows = [{"title": "a"}, {"title": "b"}, {"id": 1, "title": "c"}]
    assert [item.id for item in load(folder, rows)] == ["4", "2", "1"]
    assert folder.read(json.dumps([*rows, {"id": "X-1", "title": "d"}])).items[-1].id == "X-1"


def test_the_first_released_layouts_keep_their_keys_and_wording(folder):
    extra = {"id": 7, "title": " Pay ", "description": "By card.", "details": "Later."}
    [task] = load(folder, {"tasks": [extra | {"completed": False}]})
    assert (task.key, task.title, task.detail) == ("1815998e2cb1d83f", "Pay", "By card.")
    [story] = load(folder, {"userStories": [extra | {"acceptanceCriteria": ["Fast"]}]})
    assert (story.key, story.title, story.detail) == ("7", "7: Pay", "By card.\n- Fast")
    assert "Later." in task.context
    assert "Later." in story.context


OPEN = [{"title": "a", "done": False}]


@pytest.mark.parametrize(
    ("document", "fault"),
    [
        ({"features": OPEN, "bugs": OPEN}, 'several lists of items: "features", "bugs"'),
        ({"master": {"tasks": OPEN}, "v2": {"tasks": OPEN}}, 'of items: "master", "v2"'),
        ({"tasks": ["Pay"]}, "tasks[0]: this item has no keys"),
        ([{"title": "a", "status": -1}], "not clear whether"),
        ([{"title": "a", "status": "parked"}], 'not clear whether "parked" means done'),
        ([{"title": "a", "passes": False, "status": "done"}], '"status" says done'),
        ([{"title": "a", "tests_pass": True}], "item 1.tests_pass: it is not clear whether"),
        ([{"title": "a", "userPriority": "high"}], 'whether this means "priority"'),
        ([{"title": "a", "priority": "soon"}], '"soon" is not a known priority'),
        ([{"title": "a", "dependencies": [["b"]]}], "expected the ids of other items"),
        ([{"title": "a", "dependencies": ["b"]}, *[{"title": "b"}] * 2], 'depends on "b"'),
        ([issue("a", ("before", "b")), issue("b")], 'whether the type "before" holds work up'),
        ([{"title": "a", "id": [1]}], "item 1.id: expected text or a number"),
        (grouped(*((str(n), 1 + n % 2) for n in range(1000))), "over 200,000 dependencies"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_is_ambiguous_is_refused_with_its_cause(folder, document, fault):
    with pytest.raises(TreadleError) as refusal:
        load(folder, document)
    assert fault in str(refusal.value)


def test_a_doubt_does_not_stop_a_track_under_way_and_ticks_nothing(folder):
    load(folder, {"userStories": [{"id": 1, "title": "a"}]})
    story = {"id": 1, "title": "a", "passes": False, "status": "done", "priority": "soon"}
    assert not objections(folder, {"userStories": [story], "bugs": OPEN})
    assert not folder.read().items[0].done


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("docs/plans/pay.json", "docs/plans/completed/pay.json"),
        ("plans/active/pay.json", "plans/Done/2026-01-02-pay.json"),
        ("changes/pay/prd.json", "changes/archive/2026-01-02-pay/prd.json"),
    ],
)
def test_a_plan_that_is_put_away_is_found_again(folder, start, end):
    folder.load(prd({"id": 1}), start)
    (folder.path / start).unlink()
    folder.write({end: prd({"id": 1, "passes": True})})
    reading = folder.read()
    assert (reading.path, reading.items[0].done) == (end, True)


def test_an_older_plan_in_the_archive_does_not_stand_in_for_a_deleted_one(folder):
    folder.write({"archive/old/prd.json": prd({"id": 1, "title": "Other", "passes": True})})
    folder.load(prd({"id": 1}), "prd.json")
    (folder.path / "prd.json").unlink()
    assert "No such file" in folder.read().error
