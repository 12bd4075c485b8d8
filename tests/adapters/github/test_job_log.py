import io
from datetime import datetime

import pytest

from tests.text.test_excerpts import chatter
from tests.text.test_failures import FRAMES, STACK
from treadle.adapters.github.checks import JobStep
from treadle.adapters.github.evidence import log_excerpt
from treadle.text.redaction import Redactor

EXIT = "##[error]Process completed with exit code 1."
SET_UP = [
    "Current runner version: '2'",
    "##[group]Run actions/checkout@v4",
    "with:",
    "##[endgroup]",
]
CLEAN_UP = [
    "Print service container logs: db",
    *(f" FATAL:  no role {line}" for line in chatter(200)),
    "Cleaning up orphan processes",
]


def step(script, *output):
    lines = [f"\x1b[36;1m{line}\x1b[0m" for line in script.splitlines()]
    settings = ["shell: /usr/bin/bash -e {0}", "env:", "  CI: true", "##[endgroup]"]
    return [f"##[group]Run {script.splitlines()[0]}", *lines, *settings, *output]


def shown(*steps, failed=(), room=4000, ending="\n", secrets=None):
    """Each step takes a minute."""
    log = "".join(
        f"2026-04-16T14:{minute:02}:30.1234567Z {line}{ending}"
        for minute, lines in enumerate([SET_UP + chatter(99), *steps, CLEAN_UP])
        for line in "\n".join(lines).split("\n")
    )
    text = log_excerpt(io.BytesIO(log.encode("utf-8-sig")), failed, room, Redactor(secrets or {}))
    assert len(text) <= room
    assert "runner version" not in text and "no role" not in text
    return text


def test_two_dotnet_failures_lead_and_the_database_is_left_out():
    failures = [
        f"  Failed Shop.Cart.{name} [3 ms]\n  Error Message:\n   Assert.Equal() Failure\n"
        f"Expected: {n}\nActual:   0\n  Stack Trace:{STACK}"
        for n, name in enumerate(["Adds", "Rounds"], 41)
    ]
    assert shown(step("dotnet test", *chatter(300), *failures, EXIT)).startswith(
        "Command: dotnet test\nFailures:\n"
        "Failed Shop.Cart.Adds [3 ms]\n  Assert.Equal() Failure\n  Expected: 41\n  Actual:   0\n"
        "Failed Shop.Cart.Rounds [3 ms]\n  Assert.Equal() Failure\n  Expected: 42\n  Actual:   0\n"
        "Log:\n"
    )


def test_a_django_failure_leads_and_not_the_errors_that_passing_tests_logged():
    trace = f"Traceback (most recent call last):{FRAMES}"
    logged = [f"Internal Server Error: /{page}\n{trace}\nOSError: {page}" for page in "abcdef"]
    failure = f"ERROR: test_total (shop.Cart)\n-----\n{trace}\nshop.DoesNotExist: No cart."
    assert shown(step("./manage.py test", *logged, failure, "Ran 7 tests", EXIT)).startswith(
        "Command: ./manage.py test\nFailures:\n"
        "ERROR: test_total (shop.Cart)\n  shop.DoesNotExist: No cart.\nLog:\n"
    )


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_step_that_names_no_error_is_shown_alone_with_its_whole_script(ending):
    failing = step("cd app\nblack --check .", "would reformat cart.py", EXIT)
    text = shown(step("pip install black", *chatter(500)), failing, step("ls", "a"), ending=ending)
    assert text == f"Command: cd app\nblack --check .\nLog:\nwould reformat cart.py\n{EXIT}"


def test_an_action_is_shown_with_its_inputs():
    header = ["##[group]Run shop/ship@v1", "with:", "  to: sea", "env:", "  CI: 1", "##[endgroup]"]
    text = shown([*header, "##[error]No ship."])
    assert text == "Command: shop/ship@v1\nwith:\n  to: sea\nLog:\n##[error]No ship."


def test_a_group_that_a_script_opens_is_no_step():
    text = shown(step("make", "##[group]Run tests", "1 is not 2", "##[endgroup]", EXIT))
    assert text == f"Command: make\nLog:\nRun tests\n1 is not 2\n{EXIT}"


def test_the_step_that_failed_the_job_comes_before_those_that_were_allowed_to_fail():
    start, end = (datetime.fromisoformat(f"2026-04-16T14:05:{s}Z") for s in ("00", "30"))
    failed = JobStep(name="Test", status="completed", started_at=start, completed_at=end)
    text = shown(*[step("lint", *chatter(300), EXIT)] * 4, step("test", EXIT), failed=[failed])
    assert text.startswith("Command: test\n") and text.count("Command: lint\n") == 2


def test_with_no_error_the_last_step_is_shown():
    assert shown(step("build", "built"), step("test", "waiting")) == "Command: test\nLog:\nwaiting"


def test_a_service_that_did_not_start_is_the_failure():
    said = ["##[group]Service container db failed.", "no password", "##[error]Failed to initialize"]
    assert "no password" in shown(said)


def test_a_secret_is_hidden_in_the_command_and_in_a_message():
    failing = step("go test -key opensesame", "--- FAIL: Opens", "  a_test.go:1: opensesame", EXIT)
    text = shown(failing, secrets={"SHOP_TOKEN": "opensesame"})
    assert "opensesame" not in text and text.count("[redacted]") == 3
