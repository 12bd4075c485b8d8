"""What each format says may run together."""

import json

import pytest

from treadle.actors.schedule import waves


def together(items):
    required = [item for item in items if not (item.done or item.optional)]
    return " ".join("".join(sorted(item.title[-1] for item in wave)) for wave in waves(required))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- [ ] a\n# I\n- [ ] b\n- [ ] c\n## II\n- [x] d\n# I\n- [ ] e\n- [ ] f", "a bc ef"),
        ("- [ ] a\n  - [ ] b\n  - [ ] c\n- [ ] d", "bcd a"),
        ("# Low priority\n- [ ] a\n# High priority\n- [ ] b\n- [ ] c", "bc a"),
        ("# I\n- [ ] T1 a\n  Depends on T4\n- [ ] T2 b\n# II\n- [ ] T3 c\n- [ ] T4 d", "b cd a"),
        ("## Task 1: a\n- [ ] x\n## Task 2: b\n- [ ] x", "a b"),
        ("## US-1: a\n- [ ] x\n## US-2: b\n- [ ] x\n## US-3: c\nDepends on US-1\n- [ ] x", "ab c"),
        (
            "## Phase 1\n- [ ] T1 a\n- [ ] T2 [P] b\n- [ ]* T3 x\n- [ ] **T4** [US1] [P] c\n"
            "- [ ] T5 d\n- [ ] T6 e\n- [ ] [P] f\n## Phase 2\n- [ ] T8 `[P]` g\n- [ ] T9 [P] h",
            "a bc d e f gh",
        ),
        ("- [ ] Explain [P] in a\n- [ ] b", "ab"),
    ],
)
def test_markdown(folder, text, expected):
    assert together(folder.load(text)) == expected


def task(title, **fields):
    return {"id": title, "title": title, "done": False} | fields


def sections(name, **last):
    return {name: [{"tasks": [task("a"), task("b")]}, {"tasks": [task("c"), task("d", **last)]}]}


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ([task("a", priority=2), task("b", priority=1)], "ab"),
        ([task("a", dependsOn=["c"]), task("b"), task("c")], "bc a"),
        (
            [task("a", parallel_group=1), task("b", parallel_group=1), task("c"), task("d")],
            "ab c d",
        ),
        (sections("phases"), "ab cd"),
        (sections("phases", dependsOn=["c"]), "ab c d"),
        (sections("phases", dependsOn=["a"]), "abc d"),
        (sections("epics"), "abcd"),
    ],
)
def test_records(folder, document, expected):
    assert together(folder.load(json.dumps(document), "plan.json")) == expected
