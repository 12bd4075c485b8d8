import pytest
from msgspec.structs import replace


def agreed(items):
    return [(item.key, item.title, item.steps, item.needs) for item in items]


@pytest.mark.parametrize(
    "line",
    [
        "Add paging - done, see feed.go",
        "Add paging - **Done: the feed has next links, and the last page has only a previous one**",
        "Add paging ✅",
        "✅ Add paging",
        "DONE: Add paging",
        "~~Add paging~~",
        "~~Add paging~~ (2026-03-01)",
        "**Add paging** — `not_found.go`",
        "Add paging 2026-03-01",
        "Add paging (41 pass, 2 skipped)",
        "Add paging.",
    ],
)
def test_a_note_on_a_tick_is_no_rewording(folder, line):
    before = folder.load("- [ ] Add paging\n  - [ ] Test it\n")
    after = folder.read(f"- [x] {line}\n  - [x] Test it ✅\n").items
    assert agreed(after) == agreed(before)
    assert all(item.done for item in after)


@pytest.mark.parametrize(
    "line",
    [
        "[ ] Add paging - done",
        "[ ] ~~Add paging~~",
        "[x] Add some paging",
        "[x] Add paging notes to the README",
        "[x] Add ~~paging~~",
        "[x] Add paging (skipped)",
        "[x] Add paging - first page only",
        "[x] Add paging, if time allows",
        "[x] Add paging - done, but not for search",
        "[x] Add paging - done in feed.go and its tests; search is deferred",
        "[x] ~~Add paging~~ - not needed",
        "[x] Add paging ❌",
    ],
)
def test_a_rewording_or_a_retreat_is_not_that_item(folder, line):
    [before] = folder.load("- [ ] Add paging\n")
    [after] = folder.read(f"- {line}\n").items
    assert after.key != before.key


def test_the_note_ticks_the_right_one_of_two_alike(folder):
    before = folder.load("- [ ] Test\n- [ ] Test\n")
    after = folder.read("- [x] Test - done\n- [ ] Test\n").items
    assert [(item.key, item.done) for item in after] == [
        (before[0].key, True),
        (before[1].key, False),
    ]


def test_a_new_item_does_not_tick_one_that_it_resembles(folder):
    [before] = folder.load("- [ ] Test\n")
    new, old = folder.read("- [x] Test - the parser\n- [ ] Test\n").items
    assert (new.title, old.key, old.done) == ("Test - the parser", before.key, False)


def test_an_item_that_an_agent_added_may_be_annotated(folder):
    folder.load("- [ ] One\n")
    before = folder.read("- [ ] One\n- [ ] Two\n").items
    folder.plan = replace(folder.plan, items=before)
    assert agreed(folder.read("- [ ] One\n- [x] Two - done\n").items) == agreed(before)


def test_a_section_and_its_steps_may_be_annotated(folder):
    before = folder.load("## US-1: Sign in\n- [ ] It opens\n- [ ] It closes\n")
    half = "## US-1: Sign in\n- [x] It opens (a1b2c3d)\n- [ ] It closes\n"
    whole = "## US-1: Sign in ✅\n- [x] It opens (a1b2c3d)\n- [x] It closes - done\n"
    assert agreed(folder.read(half).items) == agreed(folder.read(whole).items) == agreed(before)
