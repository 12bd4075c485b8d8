import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.text.made_up import KEY, KEY_LINES, RANDOM
from treadle.text.excerpts import excerpt
from treadle.text.redaction import Redactor
from treadle.text.shorten import clip, clip_sections, first_lines, headline

FAILURES = {
    "pytest": [
        "    def test_total():",
        "E       assert 41 == 42",
        "test_cart.py:9: AssertionError",
    ],
    "jest": ["  ● cart › adds up", "", "    Expected: 42", "    Received: 41"],
    "go": ["    cart_test.go:9: got 41, want 42", "--- FAIL: TestTotal (0.00s)"],
    "cargo": ["error[E0308]: mismatched types", " --> src/cart.rs:9:5"],
    "tsc": ["cart.ts(9,5): error TS2304: Cannot find name 'total'."],
    "gradle": ["e: Cart.kt:9:5 Unresolved reference: total"],
    "npm": ["npm error code E404", "npm error left-over is not in this registry"],
    "make": ["cart.c:9: the compiler gave up", "make: *** [cart.o] Error 1"],
    "unknown": ["could not open the ledger"],
}


def chatter(count):
    """Lines that differ in more than their numbers, and say nothing of a failure."""
    letters = str.maketrans("0123456789", "bcdghjkmpq")
    return [f"Compiling thiserror-{str(n).translate(letters)}" for n in range(count)]


def test_short_output_is_returned_whole():
    lines = ["same", "same", "", "\x1b[31mred\x1b[0m"]
    assert excerpt(lines, 14) == "same\nsame\n\nred"
    assert excerpt([], 14) == ""


@pytest.mark.parametrize("place", [0, 6000, 12_000])
@pytest.mark.parametrize("tool", FAILURES)
def test_the_cause_is_kept_wherever_it_is(tool, place):
    lines = chatter(12_000)
    lines[place:place] = FAILURES[tool]
    kept = excerpt(lines, 2000)
    assert "\n".join(FAILURES[tool]) in kept
    assert kept.startswith(lines[0])
    assert kept.endswith(lines[-1])


def test_an_odd_line_among_repeats_is_kept_and_the_gaps_are_counted():
    lines = ["waiting"] * 5000 + ["the ledger is upside down"] + ["waiting"] * 5000
    kept = excerpt(lines, 2000).split("\n")
    cuts = [int(line.split()[1]) for line in kept if line.startswith("[...")]
    assert "the ledger is upside down" in kept
    assert len(kept) < 10
    assert sum(cuts) + len(kept) - len(cuts) == len(lines)


def test_a_flood_of_one_error_does_not_hide_another():
    flood = [f"ERROR retry {n} failed" for n in range(20_000)]
    assert "KeyError: 'total'" in excerpt([*flood, "KeyError: 'total'", *flood], 2000)


def test_a_cause_inside_a_long_line_is_kept():
    line = "fine " * 6000 + "TypeError: total is missing " + "fine " * 6000
    assert "TypeError: total is missing" in excerpt([line, *chatter(500)], 6000)


def test_an_item_may_hold_several_lines():
    lines = [*chatter(500), "error: no ledger", *chatter(500)]
    assert excerpt(["\n".join(lines[:700]), "\n".join(lines[700:])], 900) == excerpt(lines, 900)


def test_memory_does_not_grow_with_the_output():
    block = "\n".join(chatter(2000))
    tracemalloc.start()
    excerpt((block for _ in range(300)), 6000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(block) * 300 / 4


@pytest.mark.parametrize("separator", [" ", ",", "=", ""])
def test_no_cut_leaves_part_of_a_secret(separator):
    redact = Redactor({"SHOP_TOKEN": RANDOM})
    line = separator.join([RANDOM] * 40)
    for limit in range(300, 400):
        for kept in (excerpt([line], limit), clip(line, limit)):
            assert not any(map(str.isupper, redact(kept)))


def test_no_cut_leaves_part_of_a_private_key():
    for limit in range(200, 900, 20):
        kept = Redactor({})(excerpt([*chatter(50), "error: bad key", *KEY], limit))
        assert not [line for line in KEY_LINES if line in kept]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["", "ok", "error: é", "a b " * 90, "x" * 300, "\n"]), max_size=60),
    st.integers(0, 900),
)
def test_nothing_is_longer_than_its_limit(lines, limit):
    assert len(excerpt(lines, limit)) <= limit
    assert len(clip("\n".join(lines), limit)) <= limit
    assert len(headline("\n".join(lines), limit)) <= limit


def test_a_clip_keeps_the_start_and_the_whole_last_line():
    last = "All of the work is done now. <promise>COMPLETE</promise>\n"
    clipped = clip("First, " + "and then " * 100 + "\n" + last, 100)
    assert clipped.startswith("First, ")
    assert clipped.endswith("[... cut ...] \n" + last)
    assert clip(last, 100) == last


def test_a_headline_is_the_first_line_with_words():
    assert headline("\r\n  \n  Fix the cart\r\nand more") == "Fix the cart"
    assert headline("Fix the shopping cart", 18) == "Fix the shopping…"
    assert headline("x" * 50, 5) == "xxxx…"
    assert headline(" \n") == ""


SHORT, LONG = "These fail:\ntest_total", "The agent says:\n" + "so\n" * 99 + "there"


def test_what_a_short_section_does_not_need_goes_to_a_long_one():
    assert first_lines(f"{LONG}\n\n{SHORT}", 5, ": see more") == [
        *("The agent says:", "so", "so", "… and 98 more lines: see more", ""),
        *SHORT.splitlines(),
    ]


@given(st.lists(st.sampled_from([SHORT, LONG, ""]), max_size=20), st.integers(20, 500))
def test_the_limit_holds_however_many_sections_there_are(sections, limit):
    assert len(clip_sections("\n\n".join(sections), limit)) <= limit


def test_other_text_is_clipped_as_usual():
    text = "One paragraph.\n\nAnother:\n" * 50
    assert clip_sections(text, 100) == clip(text, 100)


def test_a_long_explanation_does_not_crowd_out_a_failed_check():
    text = "The agent says:\n" + "    words\n" * 60 + "\npytest (exit 1):\n    1 failed"
    assert first_lines(text, 10)[-1] == "    1 failed"
