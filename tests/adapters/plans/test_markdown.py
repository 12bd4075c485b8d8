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


@pytest.mark.parametrize("denial", ["not", "isn't", "is no longer"])
def test_a_dependency_that_is_denied_is_none(folder, denial):
    a, b = folder.load(f"- [ ] T001 a ({denial} blocked by T002)\n- [ ] T002 b (depends on T001)\n")
    assert (a.needs, b.needs) == ((), (a.key,))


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
    assert items[1].text.endswith("- Write the test\n- Pass it\nHalf goes to even.\n#### Later")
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
        ("- [ ] a\n## Validation Commands\n- `go vet` and `go test`\n", "line 3: this bullet has"),
        ("- [ ] a\n" * 10_001, "there are over 10,000 items"),
    ],
    ids=lambda value: value[:20],
)
def test_a_checklist_that_could_be_misread_is_refused(folder, text, fault):
    with pytest.raises(TreadleError, match=f"^PLAN.md: {fault}"):
        folder.load(text)


KIRO = """\
# Implementation Plan

- [ ] 1. Store orders

  - [x] 1.1 Add the table

    - Index it by day
    - _Requirements: 1.1, 2.3_

  - [ ]* 1.2 Property tests
- [ ] 2. Show orders
- [ ] 2.1 Draw the list
- _Requirements: 4.1_
"""

SPEC_KIT = """\
## Phase 1: Setup
**Goal**: an empty app starts.

- [X] T001 Make the project
- [ ] T002 [P] Add a linter, which depends on 2 plugins
## Phase 2: Orders
### User Story 1 - Place an order (Priority: P1)
- [ ] T003 [P] [US1] Add the model (depends on FR-001)
- [ ] T004 [US1] Add the service (depends on T001-T003)
- [ ] **T005** [US1] Add the route
  - Depends on: T003, and T004
## Dependencies
- T002 depends on T001
"""


def order(items):
    ids = {item.key: item.id for item in items}
    return {item.id: [ids[need] for need in item.needs] for item in items}


def test_kiro_has_parts_by_number_and_optional_tasks(folder):
    items = folder.load(KIRO)
    assert order(items) == {"1": ["1.1", "1.2"], "1.1": [], "1.2": [], "2": ["2.1"], "2.1": []}
    assert [item.title for item in items if item.optional] == ["1.2 Property tests"]
    assert items[1].text.endswith("- Index it by day\n- _Requirements: 1.1, 2.3_")
    assert items[4].text.endswith("Part of: 2. Show orders\n- _Requirements: 4.1_")


def test_spec_kit_has_ids_and_dependencies(folder):
    items = folder.load(SPEC_KIT)
    assert order(items) == {
        "T001": [],
        "T002": ["T001"],
        "T003": [],
        "T004": ["T001", "T002", "T003"],
        "T005": ["T003", "T004"],
    }
    assert ["an empty app" in item.text for item in items] == [True, True, False, False, False]


def test_openspec_and_ordered_lists_give_their_numbers(folder):
    text = "## 1. Parser\n- [ ] 1.1 Lex\n## More\n7. [ ] Seven\n- [ ] 5 verbs work\n"
    assert [item.id for item in folder.load(text)] == ["1.1", "7", "3"]


@pytest.mark.parametrize(
    ("heading", "own_id"),
    [
        ("### US-001: Sign in", "US-001"),
        ("### Iteration 4: Parser", "4"),
        ("## Story 2.1 - Sign in", "2.1"),
        ("## Phase 3: Parser\n**Acceptance criteria:**", "3"),
        ("## Step 3: Parser\n### Done when", "3"),
        ("###\xa0Task\xa05: Parser", "5"),
        ("###Task 6: Parser", "6"),
        ("Task 9: Parser\n---", "9"),
        ("### [x] 8. Parser", "8"),
    ],
)
def test_a_section_over_its_criteria_is_one_item(folder, heading, own_id):
    [item] = folder.load(f"{heading}\n- [x] It opens\n- [ ] It closes\n")
    assert (item.id, item.steps, item.done) == (own_id, ("It opens", "It closes"), False)


@pytest.mark.parametrize("heading", ["Phase 1: Parser", "UTF-8 support", "Task list"])
def test_other_sections_only_group_items(folder, heading):
    assert len(folder.load(f"## {heading}\n- [x] a\n- [ ] b\n")) == 2


@pytest.mark.parametrize(
    ("text", "optional"),
    [
        ("## Optional\n### Colours\n- [ ] a", True),
        ("## Phase 4: Polish (optional)\n- [ ] a", True),
        ("## 5. Nice to have\n- [ ] a", True),
        ("### Task 2: Polish (Optional)\n- [ ] a", True),
        ("- [ ] T009 [P] (Optional) a\n  - [ ] b", True),
        ("- [ ] **Optional:** a", True),
        ("## Optional arguments\n- [ ] a", False),
        ("## Tests (OPTIONAL - only if tests requested)\n- [ ] a", False),
        ("- [ ] Add a phone field (optional)", False),
        ("- [ ] *Really* do it", False),
    ],
)
def test_what_is_optional(folder, text, optional):
    _, *items = folder.load(f"- [ ] Required\n{text}\n")
    assert {item.optional for item in items} == {optional}


def test_ground_rules_are_the_text_around_the_items(folder):
    folder.load(
        "---\nowner: me\n---\n# Plan\nNever touch `vendor/`.\n## Context\nIt is Go.\n"
        "## Validation Commands\n- `make`\n## Work\n- [ ] a\n"
        "## Log\nTuesday.\n## Rules\nBe brief.\n"
    )
    assert folder.plan.rules == "Never touch `vendor/`.\n## Context\nIt is Go.\n## Rules\nBe brief."


@pytest.mark.parametrize(
    "text",
    [
        "- [ ] a\n  ```sh\n  if x; then\n    make\n  ```\n- [ ] b\n",
        "- [ ] a\n\n```sh\nif x; then\n  make\n```\n- [ ] b\n",
        "- [ ] a\n  - ```sh\n    if x; then\n      make\n    ```\n- [ ] b\n",
        "- [ ] a\r\n\t\t```sh\r\nif x; then\r\n\t\t  make\r\n```\r\n- [ ] b\r\n",
        "## Task 1: a\n```sh\nif x; then\n  make\n```\n- [ ] a\n## Task 2: b\n- [ ] b\n",
    ],
)
def test_fenced_commands_belong_to_their_item(folder, text):
    first, second = folder.load(text)
    assert first.text.endswith("```sh\nif x; then\n  make\n```")
    assert "make" not in second.text


def test_keys_are_those_of_stored_contracts(folder):
    items = folder.load("- [ ] a\n  - [ ] b\n- [ ] a\n### Task 1: c\n- [ ] d\n")
    assert [item.key for item in items] == [
        "40f89e395b66422f",
        "2b8671c07484662a",
        "40f89e395b66422f-2",
        "30d2ad8ba4686a98",
    ]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("## Phase 1: Lex\nDo.\n## Checklist\n- [ ] a\n", 'line 1: "Phase 1: Lex" has no checkbox'),
        ("## Phase 1\n- [ ] a\n## Phase 2\n- Parse\n", 'line 3: "Phase 2" has no checkbox'),
        ("## Phase 1\nComplete the lexer.\n## End\n- [ ] a\n", 'line 1: "Phase 1" has no'),
        ("- [ ] a\n- [>] b\n", r'line 2: "\[>\]" is neither'),
        ("- [ ] a\n\n| [ ] | b |\n", "line 3: a box in a table"),
        ("- [ ] T001 a (depends on T007)\n", "line 1: .* T007, which is the id of no item"),
        ("- [ ] T1 a\n- [ ] T1 b\n- [ ] T2 depends on T1\n", "line 3: .* several items"),
        ("- [ ] T1 a, depends on T2\n- [ ] T2 b, depends on T1\n", "line 1: .* on each other"),
        ("## Optional\n- [ ] a\n", "line 2: this item and all after it are optional"),
    ],
)
def test_a_doubt_stops_a_start_but_not_a_track_under_way(folder, text, fault):
    folder.load("- [ ] a\n")
    assert not folder.read(text.replace("T2 b, depends on T1", "T2 b")).error
    with pytest.raises(TreadleError, match=f"^PLAN.md: {fault}"):
        folder.load(text)


@pytest.mark.parametrize(
    "text",
    [
        "## Phase 1: Lex ✅\nDone in May.\n## Phase 2: Parse\n- [ ] a\n",
        "## Phase 1: Lex\n**Status**: ✅ Complete\n## Phase 2: Parse\n- [ ] a\n",
        "## Phase 1: Lex\nHow.\n## Progress\n- [ ] Phase 1\n",
        "## Phase 1\n- [ ] a\n## Quick start\n### Step 1: Install\nRun make.\n",
        "- [ ] a\n## Log\n### Iteration 1\nTried b.\n",
    ],
)
def test_a_numbered_section_that_asks_for_nothing_more_needs_no_box(folder, text):
    assert len(folder.load(text)) == 1
