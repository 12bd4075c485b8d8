"""What an agent does with one prompt, and what one run of a check does."""

from dataclasses import dataclass

from treadle.actors.turns import Ending

FOREVER = 1e9
HOURS = 3600


@dataclass(frozen=True)
class Answer:
    claim: str | None = "COMPLETE"
    ending: Ending = Ending.REPLIED
    seconds: float = 1
    edits: bool = True
    stays_up: bool = True
    reads: bool = True
    """Whether an agent that does not reply got as far as reading the prompt."""
    traceless: bool = False
    """Nothing shows whether it did."""
    silent: bool = False
    ticks: bool = False
    deletes: bool = False
    """It takes the last item out of the plan, and puts it back in its next turn."""
    tampers: bool = False
    asks: float = 0
    """For how many seconds it waits for a permission, before it goes on without."""
    denied: tuple = ()
    reset: float | None = None
    """Seconds from the end of the turn until its usage limit ends."""


@dataclass(frozen=True)
class Trial:
    passes: bool = True
    seconds: float = 1
    edits: bool = False
    killed: bool = False


def wild_answer(chance):
    pick, failures = chance.choice, [Ending.FAILED, Ending.KILLED, Ending.LIMITED]
    return Answer(
        claim=pick(["NEXT", "NEXT", "COMPLETE", "COMPLETE", "WAIT", "BLOCKED", "STOP", None]),
        ending=pick([Ending.REPLIED] * 12 + failures * 2 + [Ending.FATAL]),
        seconds=pick([1, 1, 1, 1, 0, 5, 5, FOREVER]),
        edits=pick([True, True, False]),
        stays_up=pick([True, True, False]),
        reads=pick([True, False]),
        traceless=pick([True, False]),
        silent=pick([False, False, True]),
        ticks=pick([True, False]),
        tampers=pick([False, False, True]),
        asks=pick([0, 0, 0, 0, 3, FOREVER]),
        denied=pick([(), (), ("Bash: make",)]),
        reset=pick([3, 12, 7 * HOURS, None]),
    )


def wild_trial(chance):
    return Trial(
        passes=chance.random() < 0.6,
        seconds=chance.choice([1, 0, 1, 0, 1, 0, 3, FOREVER]),
        edits=chance.random() < 0.15,
        killed=chance.random() < 0.1,
    )


def tame_answer(chance):
    """Mostly done at once, so that a run gets on to what follows the work."""
    return chance.choice(
        [Answer()] * 10
        + [
            Answer(edits=False),
            Answer(seconds=6),
            Answer(claim=None),
            Answer(claim="BLOCKED"),
            Answer(ending=Ending.FAILED, traceless=True),
            Answer(ending=Ending.FATAL),
            Answer(ending=Ending.KILLED, reads=False),
            Answer(ending=Ending.LIMITED, reads=False, edits=False, reset=3),
        ]
    )


def tame_trial(chance):
    return Trial(passes=chance.random() < 0.75)
