import pytest

from treadle.actors.agent import Agent
from treadle.actors.claims import commit_text, without_tag
from treadle.actors.commit_messages import CommitStyle, subject_in, trailer, without_chat
from treadle.actors.track.plan_rules import without_id


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("./bin/my-agent --key hush", "my-agent"),
        ('AUTH="Bearer hush" exec my-agent', "my-agent"),
        ("env A=$B PASSWORD='correct hush battery' 'my-agent'", "my-agent"),
        ("KEY=$(pass hush) my-agent", "command"),
        ("KEY=very\\ hush my-agent", "command"),
        ("env -u hush my-agent", "command"),
    ],
)
def test_a_trailer_names_the_program_or_nothing_of_the_command(command, named):
    assert trailer(Agent("command", command)) == f"Assisted-by: {named}"


def subject_of(said):
    return subject_in(CommitStyle(), commit_text(without_tag(said)).subject)


@pytest.mark.parametrize(
    "subject",
    [
        "Add syntax colouring for C#",
        "--dry-run now prints the plan",
        "Export Foo from __init__",
        "Ignore build/*",
        "Accept **kwargs in connect",
        "Fix the rounding in `total`",
    ],
)
def test_a_subject_keeps_its_own_marks(subject):
    assert subject_of(f"SUMMARY: {subject}") == subject


@pytest.mark.parametrize(
    "said",
    [
        *("SUMMARY: **Add a cache**", "**SUMMARY: Add a cache**", "**SUMMARY:** Add a **cache**"),
        *("SUMMARY: _Add a cache_", "SUMMARY:\n- Add a cache", "SUMMARY: ## Add a cache"),
    ],
)
def test_a_subject_loses_its_decoration(said):
    assert subject_of(said) == "Add a cache"


def test_a_long_subject_is_not_cut_at_an_abbreviation():
    assert (
        subject_in(CommitStyle(), "Fix e.g. the parser. " + "And more " * 9)
        == "Fix e.g. the parser"
    )


def test_a_cheer_goes_and_what_follows_it_stays():
    assert (
        without_chat("Great!\nDone. I added a cache.\nPerfect! Let me look.") == "I added a cache."
    )


def test_a_title_may_begin_with_the_number_of_its_place():
    assert without_id("2 retries before giving up", "2") == "2 retries before giving up"
    assert without_id("2. Retry twice", "2") == without_id("T2 Retry twice", "T2") == "Retry twice"


def test_a_long_subject_is_not_cut_at_an_operator():
    title = "Support the ? operator in filters and in the sort keys of every list endpoint we have"
    assert subject_in(CommitStyle(), title).startswith("Support the ? operator in filters")
