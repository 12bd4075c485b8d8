import pytest

from treadle.app.watches.phrases import (
    Every,
    Report,
    Rescope,
    StartScanning,
    StopScanning,
    understand,
)
from treadle.errors import TreadleError

MEANINGS = [
    (
        StartScanning(),
        ["go", "start monitoring", "keep working", "work until done", "please resume"],
    ),
    (
        StopScanning(),
        ["idle", "stop", "take a break", "stop monitoring", "go idle", "STOP, please!"],
    ),
    (Report(), ["status", "What's on the board?", "How\u2019s the backlog?"]),
    (Every(1800.0), ["check every 30 minutes", "poll every half hour", "every thirty mins"]),
    (Every(3600.0), ["poll every hour", "check hourly", "scan once an hour", "poll every 1h."]),
    (Rescope(skip=("ci", "reviews")), ["just issues", "scope: just issues", "issues only"]),
    (Rescope(skip=("ci",)), ["skip CI"]),
    (Rescope(include=("ci",)), ["include CI", "don't skip CI"]),
    (Rescope(include=("ci", "reviews")), ["everything", "scope: all"]),
]


@pytest.mark.parametrize("name", ["", "Ralph, ", "ralph ", "Hey Ripley: ", "@treadle "])
def test_each_phrase_means_the_same_after_a_name(name):
    for meaning, phrases in MEANINGS:
        assert [repr(understand(name + words)) for words in phrases] == [repr(meaning)] * len(
            phrases
        )


@pytest.mark.parametrize(
    "words",
    [
        *("don't stop", "Ralph, don't stop", "do not stop", "never stop", "don't, stop"),
        *("stop, go", "stop when the board is clear", "don't go", "stop skipping CI"),
        *("check every 30", "check every -5 minutes", "every blue moon", "merge PR #4"),
        *("", "Ralph,", "go " * 100_000),
    ],
    ids=lambda words: words[:30],
)
def test_what_is_not_wholly_understood_is_refused_with_what_is(words):
    with pytest.raises(TreadleError, match=r"(?s)nothing has changed.*check every 30 minutes"):
        understand(words)
