import pytest

from treadle.text.fingerprints import fingerprint


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("===== 3 failed in 9.12s =====", "==== 3 failed in 61.50s (0:01:01) ===="),
        ("✕ adds up (5 ms)", "✕ adds up"),
        ("BUILD FAILED in 1m 3s", "BUILD FAILED in 58s"),
        ("ok shop 0.012s", "ok shop (cached)"),
        ("  duration_ms: 1.25", "  duration_ms: 30.5"),
        ("2025-01-02T03:04:05.678Z down", "2025-01-03T13:14:15.000Z down"),
        ("<Cart at 0x7f3a2c1d90>", "<Cart at 0x7f99aa0010>"),
        ("pid 412, --randomly-seed=17", "pid 9001, --randomly-seed=4242"),
        ("thread 'a' (41) panicked", "thread 'a' (977) panicked"),
        ("/tmp/pytest-of-a/pytest-12/x0", "/tmp/pytest-of-a/pytest-123/x0"),
        ("/var/folders/ab/cd/T/tmpq1w2/x", "/var/folders/ab/cd/T/tmpz9_k/x"),
        ("127.0.0.1:40123 refused", "127.0.0.1:51877 refused"),
        ("[gw0] [ 50%] FAILED a\n[gw1] [100%] PASSED b", "[gw0] [ 50%] PASSED b\n[gw1] FAILED a"),
        ("..F. [ 66%]\n.. [100%]", ".... [ 66%]\nF. [100%]"),
        ("\x1b[31mred\x1b[0m\r\n", "red"),
    ],
)
def test_two_runs_with_the_same_results_match(first, second):
    assert fingerprint(first) == fingerprint(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("3 failed in 1s", "2 failed in 1s"),
        ("3 skipped, 2 mismatches", "3 skipped, 1 mismatches"),
        ("assert 40 == 42", "assert 41 == 42"),
        ("assert 1200000000 == 0", "assert 1300000000 == 0"),
        ("FAILED test_a", "FAILED test_b"),
        ("coverage: 71%", "coverage: 78%"),
        ("cart.py:12:10:5 bad", "till.py:12:10:5 bad"),
        ("/tmp/shop/cart.py bad", "/tmp/shop/till.py bad"),
        ("..FF", "...F"),
        ("bad\nbad", "bad"),
    ],
)
def test_a_different_result_differs(first, second):
    assert fingerprint(first) != fingerprint(second)
