import json
import re
import tomllib

import pytest

from treadle.actors.checks import Check, Command, JudgePrompt, Reports
from treadle.adapters.checks.declarations import combine, patch, read_checks, read_overlay
from treadle.errors import TreadleError

UNIT = Check("unit", Command("pytest"))
REPORT = Check("report", Reports(("out.xml",), "make out.xml"))
REVIEW = Check("review", JudgePrompt("judge", "Is it tidy?"), "final")


def from_toml(source):
    return read_checks(tomllib.loads(source)["checks"])


def patched(overlay):
    checks = (UNIT, REPORT, REVIEW)
    return patch(checks, read_overlay(json.dumps(overlay)), {"safety": "Is it safe?"})


def test_a_bare_command_is_its_own_name_and_counts_once():
    assert (
        read_checks("make") == read_checks(("make", " make")) == (Check("make", Command("make")),)
    )


@pytest.mark.parametrize(
    "source",
    [
        '[checks]\nunit = "pytest"\n[checks.report]\n{report}\n[checks.review]\n{review}',
        '[[checks]]\nName = "unit"\ncommand = "pytest"\n[[checks]]\nname = "report"\n{report}\n'
        '[[checks]]\nname = "review"\n{review}',
    ],
)
def test_named_checks_keep_their_order_in_every_spelling(source):
    report = 'command = "make out.xml"\nfiles = "out.xml"'
    review = 'JUDGE = "Is it tidy?"\nrole = "Final"'
    assert from_toml(source.format(report=report, review=review)) == (UNIT, REPORT, REVIEW)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('checks.a.comand = "x"', 'check "a": unknown key "comand"'),
        ('checks.a.role = "final"', 'check "a": it has nothing to run'),
        ('checks.a = {command = "x", role = "last"}', 'check "a": "role" must be'),
        ('checks.a = {command = "x", judge = "y"}', "Make two checks"),
        ("checks.a.command = 3", 'check "a": "command": it must be text'),
        ("checks.a.files = []", '"files": it must name files'),
        ('checks.a.files = "."', '"files": it must name files'),
        ('checks.a.files = "**.xml"', "must stand for whole folders"),
        ("checks.a = 3", 'check "a": it must be a table'),
        ('checks.command = "x"', "[checks.NAME]"),
        ('checks = [{command = "x"}]', 'check 1: "name"'),
        ('checks = ["x", {name = "x", command = "y"}]', 'two different checks are named "x"'),
    ],
)
def test_a_faulty_declaration_is_refused_with_its_place(source, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        from_toml(source)


def test_sources_may_repeat_a_check_but_not_reuse_its_name():
    assert combine([UNIT], [UNIT, REVIEW]) == (UNIT, REVIEW)
    with pytest.raises(TreadleError, match='named "unit"'):
        combine([UNIT], [Check("unit", Command("tox"))])


def test_an_overlay_replaces_the_keys_that_it_gives_and_no_others():
    assert patched(
        {
            "unit": {"source": {"command": "pytest -x"}},
            "report": {"role": "stuck-recovery", "output": {"format": "junit-xml"}},
            "review": {"source": {"focus": "safety"}},
        }
    ) == (
        Check("unit", Command("pytest -x")),
        Check("report", Reports(("out.xml",), "make out.xml", "junit-xml"), "recovery"),
        Check("review", JudgePrompt("judge", "Is it safe?"), "final"),
    )
    assert patched({"unit": {}, "report": {}, "review": {}}) == (UNIT, REPORT, REVIEW)


@pytest.mark.parametrize(
    ("overlay", "message"),
    [
        ({"unti": {}}, 'no check "unti" to patch. The checks are: unit, report, review.'),
        ({"unit": {"source": {}}}, 'check "unit": "source": give one of'),
        ({"unit": {"source": {"focus": "style"}}}, 'no focus "style"'),
        ({"unit": {"source": {"command": "\ud800"}}}, "it must be UTF-8"),
        ({"unit": {"command": "tox"}}, 'check "unit": unknown key "command"'),
        ([], "it must be a table"),
    ],
)
def test_a_faulty_overlay_is_refused_with_its_place(overlay, message):
    with pytest.raises((ValueError, TreadleError), match=re.escape(message)):
        patched(overlay)
