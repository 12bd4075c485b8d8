import os

import pytest

from tests.adapters.plans.samples import prd
from treadle.adapters.plans.loader import MAX_ERROR, load_plan
from treadle.errors import TreadleError

SECRET = "ghp_" + "a1B2" * 9
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def test_a_story_brings_its_criteria_priority_and_dependencies(folder):
    full = {"id": "B", "description": "Why.", "acceptanceCriteria": ["Fast"], "labels": ["ui"]}
    first, second = folder.load(
        prd({"id": 1, "passes": True}, full | {"priority": 2, "dependsOn": [1]}), "prd.json"
    )
    assert (first.done, second.done, second.needs) == (True, False, (first.key,))
    assert second.priority < first.priority
    assert second.text == "B: Do it\nWhy.\n- Fast\nlabels:\n  - ui"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.json", '\ufeff{"tasks": [{"title": "404"}, {"title": "No", "completed": true}]}'),
        ("t.YML", "---\r\ntasks:\r\n- title: 404\r\n- {title: No, completed: True}\r\n---\r\n"),
        (
            "t.yaml",
            "tasks:\n- title: |\n    404\n  completed: false\n  parallel_group: 1\n"
            "- title: 'No'\n  completed: true # Yes\n  description:\n",
        ),
    ],
)
def test_ralphys_tasks_read_the_same_in_yaml_and_json(folder, name, text):
    items = folder.load(text, name)
    assert [(item.text, item.done) for item in items] == [("404", False), ("No", True)]


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("p.json", prd(), "there are no items"),
        ("p.json", '{"name": "shop"}', "there is no list of items"),
        ("p.json", '{\n"tasks": [\n1,,]}', "line 3: this is not valid JSON"),
        ("p.json", "[" * 100_000, "nested too deeply"),
        ("p.json", prd({"id": "A"}, {"id": "A"}), "userStories[1].id: an earlier item has the id"),
        ("p.json", prd({"id": "A", "dependsOn": ["Z"]}), '"A: Do it" depends on "Z", which no'),
        ("p.json", prd({"id": 1, "dependsOn": [2]}, {"id": 2, "dependsOn": [1]}), "form a cycle"),
        ("p.json", prd({"id": 1, "passes": "so-so"}), "userStories[0].passes: it is not clear"),
        ("p.json", prd({"id": 1, "title": " "}), '[0]: this item has no "title"'),
        ("p.jsonl", '{"title": "a"}\n\n<<<<<<< HEAD', "line 3: this is not valid JSON"),
        ("p.json", '{"tasks": [{"title": "a", "title": "b"}]}', '"a" repeats the key "title"'),
        ("p.json", '{"tasks": [{"title": "a"}], "tasks": []}', 'an entry repeats the key "tasks"'),
        ("p.yaml", "tasks:\n- title: a: b\n", "line 2: this is not valid YAML"),
        ("p.yaml", "tasks: \x07", "this is not valid YAML"),
        ("p.yaml", "tasks:\n- title: a\n  title: b\n", "line 2: this entry repeats a key"),
        ("p.yaml", "tasks: []\n---\ntasks: []\n", "several YAML documents"),
        ("p.yaml", BOMB, "line 2: *a0 is an alias"),
        ("p.yaml", "[" * 60 + "]" * 60, "nested too deeply"),
        ("p.md", "x" * 1_000_001, "has over 1,000,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_plan_is_refused_by_file_and_place(folder, name, text, fault):
    with pytest.raises(TreadleError) as refusal:
        folder.load(text, name)
    assert name in str(refusal.value)
    assert fault in str(refusal.value)


def test_a_plan_may_be_anywhere_in_the_workspace_but_not_outside(folder):
    folder.write({"PLAN.md": "- [ ] a", "sub/file": "", "../outside.md": "- [ ] a"})
    assert load_plan("../PLAN.md", folder.path / "sub", folder.path).path == "../PLAN.md"
    (folder.path / "link.md").symlink_to("../outside.md")
    for typed in ("../outside.md", "link.md"):
        with pytest.raises(TreadleError, match="is outside"):
            load_plan(typed, folder.path, folder.path)


@pytest.mark.parametrize(
    ("put", "fault"),
    [
        (lambda path: None, "No such file"),
        (os.mkfifo, "not a regular file"),
        (os.mkdir, "not a regular file"),
        (lambda path: path.symlink_to("other.md"), "symbolic link"),
        (lambda path: path.write_bytes(b"\xff\xfe"), "not UTF-8"),
    ],
)
def test_whatever_takes_a_plans_place_is_an_error_in_the_reading(folder, put, fault):
    folder.load("- [ ] a")
    (folder.path / "PLAN.md").unlink()
    put(folder.path / "PLAN.md")
    assert fault in folder.read().error


def test_an_error_that_quotes_the_file_is_redacted_and_short(folder):
    folder.load(prd({"id": 1}), "prd.json")
    error = folder.read(prd(*[{"id": f"\x1b[2J{SECRET} {'long ' * 999}"}] * 2)).error
    assert '"[redacted] long' in error
    assert len(error) <= MAX_ERROR


def test_what_an_agent_adds_has_no_control_codes_or_secrets(folder):
    folder.load(prd({"id": 1}), "prd.json")
    loud = f"\x1b[2J{SECRET}"
    first = {"id": loud, "title": loud, "description": loud}
    _, one, two = folder.read(prd({"id": 1}, first, {"id": 3, "dependsOn": [1, loud]})).items
    assert one.text == "[redacted]: [redacted]\n[redacted]"
    assert two.needs == ("1", one.key)
    assert SECRET not in one.key


def test_added_items_may_not_wait_for_each_other(folder):
    folder.load(prd({"id": 1}), "prd.json")
    assert "cycle" in folder.read(prd({"id": 1}, {"id": 2, "dependsOn": [2]})).error
