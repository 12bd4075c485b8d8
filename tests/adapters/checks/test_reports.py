import json

import pytest

from treadle.actors.track import prompts
from treadle.adapters.checks import reports
from treadle.adapters.checks.reports import judge_reports, matching, read_verdict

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
