"""Node's own runner, Jest and Vitest, on the same tests."""

import json

import pytest

from tests.adapters.runners.hooked import Folder, program

pytestmark = pytest.mark.heavy

KINDS = """
test("twice", () => {});
test("twice", () => { throw new Error("no"); });
test.todo("later");
describe("group", () => { test("inner", () => {}); test.skip("off", () => {}); });
"""
OUTCOMES = {
    "a.test.js::twice": "passed",
    "a.test.js::twice (#2)": "failed",
    "a.test.js::later": "skipped",
    "a.test.js::group::inner": "passed",
    "a.test.js::group::off": "skipped",
}
COMMANDS = {"node": "node --test", "jest": "jest -i", "vitest": "vitest run --globals"}
IMPORT = "const { describe, test } = require('node:test');"


def project_for(runner, scratch, tests):
    program(runner)
    files = {name: IMPORT * (runner == "node") + text for name, text in tests.items()}
    return Folder(scratch, {"package.json": "{}", **files})


@pytest.mark.parametrize("runner", COMMANDS)
def test_behind_npm_with_node_options_of_its_own(runner, tmp_path):
    folder = project_for(runner, tmp_path, {"a.test.js": KINDS, "b.test.js": "syntax error("})
    script = f"NODE_OPTIONS=--no-warnings {COMMANDS[runner]}"
    folder.write({"package.json": json.dumps({"scripts": {"test": script}})})
    counted = folder.count("npm test --no-update-notifier")
    assert (counted.tests, counted.problems) == ({**OUTCOMES, "b.test.js": "failed"}, [])


@pytest.mark.parametrize(
    ("runner", "reporter"),
    [("node", "--test-reporter=dot"), ("jest", "--verbose"), ("vitest", "--reporter=tap-flat")],
)
def test_the_users_reporter_prints_the_same_and_a_nested_run_is_not_counted(
    runner, reporter, tmp_path
):
    nested = "test('outer', () => { require('child_process').spawnSync('node', ['inner.js']); });"
    folder = project_for(runner, tmp_path, {"a.test.js": nested})
    folder.write({"inner.js": IMPORT + KINDS})
    counted = folder.prints_the_same(f"{COMMANDS[runner]} {reporter} 2>&1 | sed 's/ ([0-9]* ms)//'")
    assert counted.tests == {"a.test.js::outer": "passed"}


@pytest.mark.parametrize("runner", COMMANDS)
def test_on_the_old_code_only_the_changed_files_run(runner, tmp_path):
    folder = project_for(runner, tmp_path, {"a.test.js": KINDS, "b.test.js": KINDS})
    assert folder.on_old_code(COMMANDS[runner], "a.test.js").tests == OUTCOMES


@pytest.mark.parametrize("runner", ["node", "jest"])
@pytest.mark.parametrize("text", ["process.exit(0);", "test('a', () => process.exit(0));"])
def test_an_exit_is_found_out(runner, text, tmp_path):
    counted = project_for(runner, tmp_path, {"a.test.js": text}).count(COMMANDS[runner])
    assert counted.status == 0 and counted.problems[0].endswith("did not finish")


def test_a_plain_script_is_one_test_and_may_exit(tmp_path):
    folder = project_for("node", tmp_path, {})
    folder.write({"a.test.js": "process.exit(0)"})
    assert folder.count("node --test")[:2] == ({"a.test.js": "passed"}, [])


def test_another_program_crashes_in_the_same_words(tmp_path):
    folder = project_for("node", tmp_path, {"crash.js": "require('./absent')"})
    assert folder.prints_the_same("node crash.js")[:2] == ({}, [])


def test_a_report_of_coverage_stays_as_it_is(tmp_path):
    folder = project_for("node", tmp_path, {"a.test.js": "test('a', () => {});"})
    assert folder.prints_the_same("node --test --experimental-test-coverage").tests
