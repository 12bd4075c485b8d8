import pytest

from treadle.errors import TreadleError

RALPHEX = """\
# Plan: totals
## Validation Commands
- `make test`
  - It is slow.
- Lint: `ruff check` (quick)
### Task 1: Add them up
- [x] Write the test
- [x] Pass it
### Task 2.5: Round them
Half goes to even.
- [x] Write the test
#### Later
- [ ] Pass it
### task 2a: Show them
- [ ] Draw
## Before release
- [ ] Tell everyone
"""


def ticks(items):
    return [(item.title, item.done) for item in items]


@pytest.mark.parametrize(
    "text",
    [
        "- [ ] One\n- [x] Two",
        "\ufeff* [ ] One\r\n+ [X] Two\r\n",
        "# Title\n\nProse.\n\n1. [ ] One\n\n## More\n2) [x]   Two  \n",
        "\t- [] One\n\t-[x]Two\n",
        "- [~] One <!-- id: 1 -->\n- [x](link)\n- [1] A source\n- [ ]\n- [x] Two\n",
        "- [ ] One\n````md\n```\n- [ ] No\n```\n````\n  ~~~\n- [ ] No\n  ~~~\n- [x] Two\n",
        "- [ ] One <!-- a\n- [ ] No\n```\n--> <!--\n- [ ] No -->\n- [x] Two\n",
        "```\n<!--\n```\n```inline``` code\n- [ ] \x1b[31mOne\n- [x] Two\n",
    ],
)
def test_a_checklist_reads_the_same_however_it_is_typed(folder, text):
    assert ticks(folder.load(text)) == [("One", False), ("Two", True)]


def test_a_comment_mark_in_a_code_span_is_text(folder):
    assert folder.load("- [ ] Escape `<!--`\n")[0].title == "Escape `<!--`"


def test_priority_headings_rank_what_is_below_them(folder):
    text = (
        "## Low Priority\n- [ ] a\n## 🔥 HIGH priority\n### Parser\n- [ ] b\n"
        "## High scores\n- [ ] c\n## Priority: Medium\n- [ ] d\n"
    )
    assert [item.priority for item in folder.load(text)] == [1, -1, 0, 0]


def test_a_parent_needs_its_children(folder):
    a, b, c, d, e = folder.load("- [ ] a\n  - [ ] b\n\t- [ ] c\n  - [ ] d\n- prose\n  - [ ] e\n")
    assert (a.needs, b.needs, e.needs) == ((b.key, d.key), (c.key,), ())


def test_items_with_one_title_are_told_apart_by_where_they_stand(folder):
    first, second = folder.load("## Server\n- [x] Test\n## Client\n- [ ] Test\n  With a browser.\n")
    assert first.key != second.key
    assert second.text == "Test\nUnder the heading: Client\nWith a browser."


def test_a_ralphex_task_is_one_item_and_its_validation_commands_are_gates(folder):
    items = folder.load(RALPHEX)
    assert ticks(items) == [
        ("Task 1: Add them up", True),
        ("Task 2.5: Round them", False),
        ("task 2a: Show them", False),
        ("Tell everyone", False),
    ]
    assert items[1].text.endswith("- Write the test\n- Pass it\nHalf goes to even.")
    assert [gate.command for gate in folder.plan.gates] == ["make test", "ruff check"]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("# Nothing\n- a bullet\n", "there are no items"),
        ("- [ ] a\n```\n- [ ] b\n", "line 2: this code fence never ends"),
        ("- [ ] a\n<!--\n- [ ] b\n", "line 2: this comment never ends"),
        ("- [ ] a\n### Task 1: Think\n", 'line 2: "Task 1: Think" has no checkbox'),
        ("## Validation Commands\n- make test\n", "line 2: this validation command is not in"),
        ("- [ ] a\n## Validation Commands\n```\nmake\n```\n", "line 2: no validation command"),
        ("- [ ] a\n" * 10_001, "there are over 10,000 items"),
    ],
    ids=lambda value: value[:20],
)
def test_a_checklist_that_could_be_misread_is_refused(folder, text, fault):
    with pytest.raises(TreadleError, match=f"^PLAN.md: {fault}"):
        folder.load(text)
