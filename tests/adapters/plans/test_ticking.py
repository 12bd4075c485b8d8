"""`Folder.load` also ticks each item of every plan in the other tests, and reads it back."""

import json
import random
import re

import pytest
import yaml

from tests.adapters.plans.samples import prd
from treadle.adapters.plans.loader import load_plan
from treadle.adapters.plans.ticking import check_tickable
from treadle.errors import TreadleError

# «before|after» marks all that a tick of the first item changes.
CHANGES = [
    ("a.md", "# Café 🎉\n\n* [« |x»] One [ ]  \n* [ ] Two"),
    ("a.md", "- [«|x»] One\n- [ ] One\n"),
    ("a.md", "<!-- [ ] -->1. [«~|x»] One\n"),
    ("a.md", "## [« |x»] One\n- [X] a\n  - [« |x»] b\n- [ ]* c\n```\n- [ ] d\n```\n- [« |x»] e\n"),
    ("a.json", '{"x": "}\\"", "tasks": [\n\t{"title": "é🎉",  "passes" : «false|true»}\n]}'),
    ("a.json", '[\n  {\n    "title": "A"«|,\n    "completed": true»\n  }\n]\n'),
    ("a.json", '[{"title": "A", "done": «0|1»}]'),
    ("a.json", '{"features": {"a": {"name": "A", "done": «null|true»}}}'),
    ("a.json", '[{"name": "A", "status": "«todo|done»"}, {"name": "B", "passes": false}]'),
    (
        "a.json",
        '{"master": {"tasks": [{"id": 1, "title": "A", "status": "«pending|done»", "subtasks": ['
        '{"title": "a", "status": "«pending|done»"}, {"title": "b", "status": "cancelled"}]}]}}',
    ),
    ("a.jsonl", '{"_type":"memory"}\n\n{"id":"b-1","title":"A","status":"«open|closed»"}\n'),
    ("a.jsonl", '{"title":"A"«|,"done":true»}\n{"title":"B","done":false}'),
    ("a.yaml", "# é🎉\ntasks:\n  - title: é🎉\n    completed: «false|true»  # soon\n"),
    ("a.yaml", "---\ntasks:\n- title: A  # first«|\n  completed: true»\n\n- title: B\n---\n"),
    ("a.yaml", "- title: A\n  «|completed: true\n  »details: |\n    Text\n"),
    ("a.yaml", "- title: A\n  done:«| true»\n  notes: x\n"),
    ("a.yaml", "- title: A\n  status: '«pending|done»'"),
    ("a.yaml", "- title: A\n  done: «no|yes»\n"),
    ("a.yml", "tasks: [{title: A«|, completed: true»}, {title: B}]"),
]


@pytest.mark.parametrize(("name", "marked"), CHANGES)
def test_a_tick_changes_nothing_else(folder, name, marked):
    for start, newline in (("", "\n"), ("\ufeff", "\r\n"), ("", "\r")):
        text = start + marked.replace("\n", newline)
        before, after = (re.sub(r"«([^|]*)\|([^»]*)»", side, text) for side in (r"\1", r"\2"))
        first, *_ = folder.load(before, name)
        assert folder.tick(before.encode(), first).decode() == after


def test_a_note_on_the_tick_of_its_twin_does_not_hide_an_item(folder):
    _, second = folder.load("- [ ] Test\n- [ ] Test\n")
    assert folder.tick(b"- [x] Test - done\n- [ ] Test\n", second).endswith(b"- [x] Test\n")


def test_an_item_that_an_agent_added_is_ticked(folder):
    folder.load(prd({"id": "A"}), "prd.json")
    grown = prd({"id": "A"}, {"id": "B"})
    ticked = folder.tick(grown.encode(), folder.read(grown).items[1])
    assert [item.done for item in folder.read(ticked.decode()).items] == [False, True]


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"- [ ] Two\n", '"One" is missing'), (b"\xff", "not UTF-8"), (b"```\n", "never ends")],
)
def test_what_stops_a_tick_is_named(folder, data, cause):
    [item] = folder.load("- [ ] One\n")
    with pytest.raises(TreadleError, match=f"PLAN.md: .*{cause}"):
        folder.tick(data, item)


def test_a_plan_that_cannot_be_ticked_is_found_out_beforehand(folder):
    folder.write({"a.yaml": "- title: A\n- ? title\n  : B\n"})
    with pytest.raises(TreadleError, match="cannot tick"):
        check_tickable(load_plan("a.yaml", folder.path, folder.path), folder.path)


@pytest.mark.parametrize("seed", range(20))
def test_records_in_any_layout_are_ticked_in_any_order(folder, seed):
    pick = random.Random(seed)
    words = ["é🎉", 'a "b" \\', "x: y # z", "}],{", "two\nlines", "done: false", "long " * 30]
    name, value = pick.choice([("passes", False), ("status", "open"), ("done", None), ("x", 1)])
    rows = []
    for number in range(5):
        pairs = [("title", pick.choice(words)), ("steps", pick.sample(words, 2)), ("n", number)]
        pairs += [(name, value)] * pick.randrange(2)
        rows.append(dict(pick.sample(pairs, len(pairs))))
    unicode, flow = pick.random() < 0.5, pick.choice([True, False, None])
    texts = {
        "a.json": json.dumps({"tasks": rows}, indent=pick.choice([None, 2, "\t"])),
        "a.jsonl": "\n".join(json.dumps(row, ensure_ascii=not unicode) for row in rows),
        "a.yaml": yaml.dump(rows, allow_unicode=unicode, default_flow_style=flow, sort_keys=False),
    }
    for file, text in texts.items():
        items, data, done = folder.load(text, file), text.encode(), set()
        for item in pick.sample(items, len(items)):
            data = folder.tick(data, item)
            done.add(item.key)
            assert {one.key for one in folder.read(data.decode()).items if one.done} == done
