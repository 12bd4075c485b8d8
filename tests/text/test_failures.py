import time

import pytest

from tests.text.test_excerpts import chatter
from treadle.text.excerpts import excerpt, failure_list
from treadle.text.failures import failures_in

STACK = "\n     at Shop.Cart.Total() in /app/Cart.cs:line 9" * 12
FRAMES = '\n  File "/app/cart.py", line 9, in total\n    return add(items)' * 20
RUNNERS = {
    "dotnet": "  Failed NAME [< 1 ms]\n  Error Message:\n   Values differ\nExpected: SAID"
    f"\n  Stack Trace:{STACK}",
    "django": "ERROR: NAME (shop.Cart)\n------\nTraceback (most recent call last):"
    f"{FRAMES}\nshop.Gone: SAID",
    "pytest": "____ NAME ____\n" + "    step()\n" * 30 + "E   KeyError: SAID",
    "go": "--- FAIL: NAME (0.00s)\n    cart_test.go:9: SAID",
    "go -v": "=== RUN   Cart\n    cart_test.go:9: SAID\n--- FAIL: NAME (0.00s)\n=== RUN   Next",
    "gotestsum": "=== FAIL: shop NAME (0.00s)\n    cart_test.go:9: SAID",
    "rust": "thread 'NAME' (41) panicked at src/cart.rs:9:5:\nSAID\nstack backtrace:",
    "jest": "  ● NAME\n\n    SAID" + STACK,
    "vitest": " FAIL  cart.test.js > NAME\nSAID\n ❯ cart.test.js:9:5",
    "mocha": "  1) NAME:\n     TypeError: SAID" + STACK,
    "tap": "not ok 1 - NAME\n  ---\n" + "  key: value\n" * 5 + "  error: SAID\n  stack: |-",
    "surefire": "[ERROR] NAME -- Time elapsed: 0 s <<< FAILURE!\nSAID" + STACK,
    "gradle": "Cart > NAME FAILED\n    SAID" + STACK,
    "minitest": "Failure:\nNAME [cart_test.rb:9]:\nSAID" + STACK,
}


def run_of(runner, failures):
    """Harmless errors surround the failures, which differ only in their numbers."""
    noise = [f"FATAL: no role {line}" for line in chatter(200)]
    lines = [*noise]
    for n in range(failures):
        lines += [RUNNERS[runner].replace("NAME", f"case{n}x").replace("SAID", f"said{n}x")]
        lines += ["", *chatter(30)]
    return [*lines, *noise, *chatter(2500), "That was all."]


@pytest.mark.parametrize("runner", RUNNERS)
def test_every_failure_keeps_its_name_and_message(runner):
    lines = run_of(runner, 12)
    kept, listed = excerpt(lines, 6000), failure_list(lines, 6000)
    for n in range(12):
        assert f"case{n}x" in kept and f"said{n}x" in kept
        assert listed.index(f"case{n}x") < listed.index(f"said{n}x")
    assert kept.endswith("That was all.") and "FATAL" not in listed


def test_with_little_room_a_failure_keeps_the_line_that_sets_it_apart():
    alike = "    the two values that were compared are not the same\n" * 3
    lines = [f"  ● case{n}x\n{alike}    said{n}x{STACK}" for n in range(20)]
    assert all(f"said{n}x" in excerpt(lines, 3000) for n in range(20))


def test_a_list_that_is_cut_says_so():
    listed = failure_list(run_of("go", 40), 300)
    assert len(listed) <= 300 and "said0x" in listed and listed.endswith("more failures cut ...]")


def test_what_only_looks_like_a_failure_is_not_listed():
    lines = ["1) Install it", "2) Run it", "___ coverage ___", "  ● Console", "not ok 1 # TODO"]
    lines.append("✖  shop (6ms)")
    assert failure_list(lines, 500) == ""


@pytest.mark.parametrize("piece", ["_ a", "a > ", "Failed a [1", "not ok 1 ", " ", "thread '"])
def test_a_long_line_takes_linear_time(piece):
    began = time.process_time()
    failure_list([piece * 30_000 + " error"], 500)
    assert time.process_time() - began < 2


def test_a_deeply_indented_message_takes_linear_time():
    began = time.process_time()
    assert failures_in({0: "  ● adds", 1: " " * 60_000 + "differs"}) == [[0, 1]]
    assert time.process_time() - began < 1
