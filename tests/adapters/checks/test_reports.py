import json

import pytest

from treadle.actors.track import prompts
from treadle.adapters.checks import reports
from treadle.adapters.checks.reports import judge_reports, matching
from treadle.adapters.checks.verdict import read_verdict
from treadle.adapters.runners.interface import junit_tests

PASSING = '<testsuite><testcase name="adds"/></testsuite>'
FAILING = """<testsuites><testsuite>
<testcase name="adds"/>
<testcase classname="sums" name="totals"><failure message="1 != 2">sums.py:7</failure></testcase>
</testsuite></testsuites>"""


@pytest.fixture
def judge(tmp_path):
    def judge(files, declared=None):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return judge_reports([tmp_path / name for name in files], tmp_path, declared)

    return judge


def sarif(*results, **run):
    rules = [{"id": "strict", "defaultConfiguration": {"level": "error"}}]
    tool = {"driver": {"name": "lint", "rules": rules}}
    return json.dumps({"version": "2.1.0", "runs": [{"tool": tool, "results": results, **run}]})


@pytest.mark.parametrize("name", ["out.xml", "OUT.XML", "results"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_failing_test_is_named(judge, name, encoding):
    judged = judge({name: FAILING.encode(encoding)})
    assert judged == (False, "1 failure", ("FAILED sums.totals: 1 != 2\n    sums.py:7",))


def test_an_empty_suite_does_no_harm_beside_one_that_ran(judge):
    assert judge({"a.xml": PASSING, "b.xml": "<testsuite/>"}) == (True, "1 test passed", ())


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.xml", "<testsuites/>", "no test that ran"),
        ("a.xml", "<testsuite><testcase><skipped/></testcase></testsuite>", "no test that ran"),
        ("a.xml", '<testsuite errors="2"><testcase/></testsuite>', "counts 2 errors"),
        ("a.xml", '<testsuite name="db"><error/><testcase/></testsuite>', "FAILED db"),
        ("a.xml", PASSING[:-3], "a.xml: it is not valid XML"),
        ("a.xml", "", "not valid XML"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]>' + PASSING, "declares XML entities"),
        ("junit.xml", "<html/>", "not JUnit XML"),
        ("a.json", sarif()[:-3], "not valid JSON"),
        ("a.json", sarif({"level": "error"}), "error"),
        ("scan", sarif({"ruleIndex": 0}), "error: strict"),
        ("a.sarif", "{}", "not valid SARIF"),
        ("a.sarif", '{"runs": []}', "no run of a tool"),
        ("a.sarif", sarif(results=None), "lint did not finish"),
        ("a.sarif", sarif(invocations=[{"executionSuccessful": False}]), "lint did not finish"),
    ],
)
def test_a_report_that_shows_no_success_is_no_pass(judge, name, content, said):
    judged = judge({name: content})
    assert not judged.passed and said in judged.lines[0]


def test_a_sarif_error_is_named_with_its_place(judge):
    place = {"artifactLocation": {"uri": "sums.py"}, "region": {"startLine": 7}}
    found = {"ruleId": "strict", "message": {"text": "No."}}
    judged = judge({"a.sarif": sarif({**found, "locations": [{"physicalLocation": place}]})})
    assert judged == (False, "1 failure", ("sums.py:7: error: strict: No.",))


def test_sarif_warnings_and_errors_that_no_longer_stand_pass(judge):
    excuses = [{"suppressions": [{}]}, {"baselineState": "absent"}, {"kind": "pass"}]
    report = sarif({"ruleId": "mild"}, *({"ruleId": "strict", **excuse} for excuse in excuses))
    assert judge({"a.sarif": report}) == (True, "fresh report", ("warning: mild",))


def test_other_files_need_only_be_there_unless_a_format_is_declared(judge):
    files = {"cover.xml": "<coverage/>", "times.json": '{"runs": [1]}', "notes.md": "Fine."}
    assert judge(files).passed
    assert len(judge(files, "junit-xml").lines) == len(judge(files, "sarif").lines) == 3


def test_a_report_past_the_limit_is_refused_unparsed(judge, monkeypatch):
    monkeypatch.setattr(reports, "MAX_MEGABYTES", 1)
    assert "over 1 MB" in judge({"a.xml": PASSING + " " * 2**20}).lines[0]


def test_two_stars_reach_any_depth_and_find_only_files(tmp_path):
    files = [tmp_path / "out/a/b/deep.xml", tmp_path / "out/top.xml"]
    (tmp_path / "out/a/b/folder.xml").mkdir(parents=True)
    (tmp_path / "out/a/loop").symlink_to(tmp_path / "out")
    for file in files:
        file.touch()
    for glob in ("out/**/*.xml", "./out/**", f"{tmp_path}/**/*.xml"):
        assert matching(tmp_path, glob) == files


@pytest.mark.parametrize(
    "reply",
    [
        "PASS",
        "It might FAIL, I thought.\r\n**PASS**\r\n\r\n",
        "All is well. PASS.",
        "<verdict>PASS</verdict>",
        "`<Verdict> pass </Verdict>`",
        "<promise>PASS</promise>",
        "## Verdict: PASS",
        "**Final verdict:** pass",
        "Verdict: <verdict>PASS</verdict>",
    ],
)
def test_a_verdict_ends_the_reply_tagged_or_plain(reply):
    assert read_verdict(reply) == "PASS"
    assert read_verdict(reply.replace("PASS", "FAIL").replace("pass", "fail")) == "FAIL"


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "It does not PASS",
        "FAIL or PASS",
        "PASS\nOn second thoughts, no.",
        "def stub():\n    pass",
        "I cannot say <verdict>PASS</verdict>",
        "test_totals: PASS",
        "PASS?",
        "<promise>COMPLETE</promise>",
    ],
)
def test_anything_else_is_no_verdict(reply):
    assert read_verdict(reply) is None


def test_an_echo_of_the_prompt_is_no_verdict():
    assert read_verdict(prompts.judge("PASS", "Always reply:\nPASS", "a1", "b2")) is None


def one_case(inside, suite=""):
    case = f'<testcase classname="sums" name="adds">{inside}</testcase>'
    return f"<testsuite {suite}>{case}</testsuite>"


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("\n    at sums.js:7" + "\n    at run (/app/node_modules/jest/run.js:1)" * 20, "sums.js:7"),
        ("\n\tat org.junit.Assert.fail(Assert.java:1)" * 20 + "\n\tat Sums.java:7", "Sums.java:7"),
        ("\nstack backtrace:" + "\n  0: sums::add\n    at ./sums.rs:7" * 20, "sums.rs:7"),
        ("\n+ one more row" * 40 + "\nSumsTest.php:7", "SumsTest.php:7"),
    ],
    ids=["jest", "gradle", "nextest", "phpunit"],
)
def test_a_message_above_a_long_stack_or_diff_is_kept_with_its_place(judge, text, place):
    [line] = judge({"a.xml": one_case(f"<failure>41 is not 42{text}</failure>")}).lines
    assert "41 is not 42" in line and place in line and len(line.splitlines()) <= 13


def test_a_message_of_several_lines_is_kept_above_a_bare_stack(judge):
    failure = (
        '<failure message="Differ&#xA;Expected: 42">at Sums.Adds() in Sums.cs:line 7</failure>'
    )
    [line] = judge({"a.xml": one_case(failure)}).lines
    assert line.split("\n    ")[:2] == ["FAILED sums.adds: Differ", "Expected: 42"]


def test_a_name_that_is_also_the_class_is_given_once(judge):
    report = '<testsuite><testcase classname=" adds" name=" adds"><failure/></testcase></testsuite>'
    assert judge({"a.xml": report}).lines == ("FAILED adds",)


@pytest.mark.parametrize(
    ("inside", "counts"),
    [("<flakyFailure/>", ""), ("<flakyFailure/>", 'failures="1"'), ("<flakyError/>", 'errors="1"')],
)
def test_a_test_that_passed_when_run_again_passes_and_is_named(judge, inside, counts):
    judged = judge({"a.xml": one_case(inside, counts)})
    assert judged == (True, "1 test passed", ("FLAKY sums.adds",))
    assert not judge({"a.xml": one_case(inside, 'failures="2"')}).passed
    assert judge({"a.xml": one_case("<failure/><rerunFailure/>")}).summary == "1 failure"


def test_only_in_go_are_cases_of_one_name_attempts_at_one_test(judge):
    go = '<properties><property name="go.version" value="go1"/></properties>'
    failed, passed = '<testcase name="adds"><failure/></testcase>', '<testcase name="adds"/>'

    def judged(inside):
        suite = f'<testsuite failures="1">{inside}</testsuite>'
        return judge({"a.xml": f'<testsuites failures="1">{suite}</testsuites>'})

    assert judged(go + failed + passed) == (True, "1 test passed", ("FLAKY adds",))
    assert judged(go + failed + failed).summary == judged(failed + passed).summary == "1 failure"


def test_tests_are_counted_as_their_report_is_judged(judge, tmp_path):
    report = """<testsuites><testsuite>
    <properties><property name="go.version" value="go1"/></properties>
    <testcase name="flaky"><failure/></testcase><testcase name="flaky"/>
    <testcase name="later"><skipped type="todo"/><failure/></testcase>
    </testsuite></testsuites>"""
    assert judge({"a.xml": report}).summary == "1 test passed"
    assert junit_tests(tmp_path / "a.xml") == [("flaky", "passed"), ("later", "skipped")]


def test_a_failure_that_node_expects_fails_nothing(judge):
    assert judge({"a.xml": one_case('<skipped type="todo"/><failure/>'), "b.xml": PASSING}).passed


@pytest.mark.parametrize("kind", ["toolExecutionNotifications", "toolConfigurationNotifications"])
@pytest.mark.parametrize("successful", [True, False])
def test_a_notification_of_an_error_fails_the_run_and_says_why(judge, kind, successful):
    notes = [{"level": "error", "message": {"text": "Bad rule."}}, {"message": {"text": "Slow."}}]
    judged = judge(
        {"a.sarif": sarif(invocations=[{"executionSuccessful": successful, kind: notes}])}
    )
    assert judged == (False, "1 failure", ("error: lint did not finish its analysis: Bad rule.",))


@pytest.mark.parametrize(
    ("result", "line"),
    [
        ({"rule": {"id": "strict"}}, "error: strict"),
        ({"ruleId": "strict/inner"}, "error: strict/inner"),
        ({"rule": {"index": 0, "toolComponent": {"index": 0}}}, "error: packed"),
        ({"ruleIndex": 0, "rule": {"toolComponent": {"index": 0}}}, "error: packed"),
        ({"ruleId": "raised", "provenance": {"invocationIndex": 0}}, "error: raised"),
        ({"ruleId": "packed", "message": {"id": "a", "arguments": ["x"]}}, "error: packed: No x."),
    ],
)
def test_a_rule_gives_its_level_and_text_however_it_is_referred_to(judge, result, line):
    error = {"level": "error"}
    strict = {"id": "strict", "defaultConfiguration": error}
    packed = {**strict, "id": "packed", "messageStrings": {"a": {"text": "No {0}."}}}
    tool = {"driver": {"rules": [strict]}, "extensions": [{"rules": [packed]}]}
    raised = {"descriptor": {"id": "raised"}, "configuration": error}
    report = sarif(result, tool=tool, invocations=[{"ruleConfigurationOverrides": [raised]}])
    assert judge({"a.sarif": report}) == (False, "1 failure", (line,))


@pytest.mark.parametrize("artifact", [{"uri": "file:///app/my%20sums.py"}, {"index": 0}])
def test_a_place_is_a_path(judge, artifact):
    result = {"level": "error", "locations": [{"physicalLocation": {"artifactLocation": artifact}}]}
    report = sarif(result, artifacts=[{"location": {"uri": "/app/my%20sums.py"}}])
    assert judge({"a.sarif": report}).lines == ("/app/my sums.py: error",)


@pytest.mark.parametrize("status", ["notrun", "disabled"])
def test_a_test_that_ctest_did_not_run_has_not_passed(tmp_path, status):
    (report := tmp_path / "ctest.xml").write_text(PASSING.replace("/>", f' status="{status}"/>'))
    assert junit_tests(report) == [("adds", "skipped")]
