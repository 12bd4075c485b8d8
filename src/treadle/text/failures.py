"""Finding each failed test's name and message in what a test runner printed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, islice, takewhile

REACH_BACK, REACH = 8, 150  # Lines around a name in which its message may be.
MESSAGE_LINES = 5  # A sentence, what was expected and what came, and a label for each.

NAME = re.compile(
    r"""^[ ]{0,16} (?:
        (?P<unittest> (?:FAIL|ERROR):[ ] \w+ [ ]\( )
      | (?P<pytest> _+[ ] [^\s_] .* [ ]_+$ )
      | (?P<go> (?:---|===)[ ]FAIL:[ ] )
      | (?P<tap> not[ ]ok[ ][0-9] (?! .* \#[ ]TODO ) )
      | (?P<numbered> [0-9]{1,4}\)[ ]\S )                                # Mocha, RSpec, PHPUnit
      | Failed[ ] \S .* [ ]\[ [<0-9] [ 0-9hms]{1,16} \]$                 # .NET
      | ●[ ] (?!Console$) | FAIL[ ][ ]\S | ✖[ ]\S .* ms\)$               # Jest, Vitest, Node
      | thread[ ]' [^'\n]* ' [ ()0-9]{1,16} panicked[ ]at                # Rust
      | \[ERROR\][ ] (?!Tests[ ]run) .* <<<[ ] (?:FAILURE|ERROR)!$       # Surefire
      | (?= .* [ ]FAILED$ ) [^\s>] [^>\n]* [ ]>[ ]                       # Gradle
      | (?:Failure|Error):$                                              # Minitest
    )""",
    re.VERBOSE | re.MULTILINE,
)

COLLISION = re.compile(
    r"""address[ ]already[ ]in[ ]use | EADDRINUSE | AddrInUse | port[ ]is[ ]already[ ]allocated
      | port[ ][0-9]{2,5}[ ](?:is|was)[ ](?:already[ ])?in[ ]use
      | is[ ]already[ ]in[ ]use[ ]by[ ]container
      | database[ ]is[ ]locked | is[ ]being[ ]accessed[ ]by[ ]other[ ]users
      | database[ ]"test_\w+"[ ]already[ ]exists""",
    re.VERBOSE | re.IGNORECASE,
)
"""What a check prints when another run has its port, container or database."""

_FRAME = re.compile(r"\s*(?:at \S|❯ \S+:[0-9]|# \S+:[0-9])")
_LIBRARY = re.compile(
    r"""\s* at[ ]
        (?: (?:java|jdk|sun|org\.junit|org\.gradle|org\.apache\.maven|System|Xunit|NUnit)\.
          | .* (?: node_modules | node:[a-z] | <anonymous>\)$ | /rustc/ ) )""",
    re.VERBOSE,
)
_DETAILS = re.compile(
    r"\s*(?:Stack Trace:|stack(?: backtrace)?:|note: run with|(?:> *)?[0-9]+ ?\||⎯)"
)
_LABEL = re.compile(  # Says nothing of this failure.
    r"Error Message:|[-+] (?:Expected|Received|expected|actual)\b.*|(?:Object|Array) [{\[]|"
)
_TROUBLE = re.compile("error|exception|fail(?!ing)|expect|assert", re.IGNORECASE)
_GO_MESSAGE = re.compile(r"\s+\S+\.go:[0-9]+: |\s+Error: |panic: ")


def failures_in(lines: Mapping[int, str]) -> list[list[int]]:
    """For each failure, the numbers of the lines with its name and then its message.

    Lines may be missing. A failure that is printed twice is given once.
    """
    names = {number: found for number, line in lines.items() if (found := NAME.match(line))}

    def stretch(numbers: Iterator[int], most: int) -> list[int]:
        return [*islice(takewhile(lambda n: n in lines and n not in names, numbers), most)]

    failures: dict[tuple[str, ...], list[int]] = {}
    for number, name in names.items():
        after = stretch(count(number + 1), REACH)
        match name.lastgroup:
            case "unittest":
                message = _exceptions(lines, after)
            case "pytest":
                message = [n for n in after if lines[n].startswith("E ") and lines[n][1:].strip()]
            case "go":
                message = _go_message(lines, stretch(count(number - 1, -1), REACH_BACK), after)
            case "tap":
                error = (at for at, n in enumerate(after) if lines[n].lstrip().startswith("error:"))
                message = _opening(lines, after[next(error, 0) :])
            case _:
                message = _opening(lines, after)
        said = tuple(lines[n].strip() for n in (number, *message[:MESSAGE_LINES]))
        # Other output has numbered lists and underlined titles too.
        if name.lastgroup == "numbered" and not _TROUBLE.search(" ".join(said[1:])):
            continue
        if message or name.lastgroup != "pytest":
            failures.setdefault(said, [number, *message[:MESSAGE_LINES]])
    return [*failures.values()]


def undecorated(line: str) -> str:
    """Without its indentation, or the rules that pytest draws beside a name."""
    name = NAME.match(line)
    return (line.strip("_") if name and name["pytest"] else line).strip()


def without_library_frames(text: str) -> list[str]:
    """Its lines that say anything, but for the stack frames of test runners and runtimes."""
    return [line for line in text.splitlines() if line.strip() and not _LIBRARY.match(line)]


def has_frames(lines: Sequence[str]) -> bool:
    """Such a stack follows its message, unlike Python's."""
    return any(map(_FRAME.match, lines))


def _opening(lines: Mapping[int, str], after: Sequence[int]) -> list[int]:
    """What is said before the stack or the source is shown."""
    said = takewhile(lambda n: not (_FRAME.match(lines[n]) or _DETAILS.match(lines[n])), after)
    return [*islice((n for n in said if not _LABEL.fullmatch(lines[n].strip())), MESSAGE_LINES)]


def _exceptions(lines: Mapping[int, str], after: Sequence[int]) -> list[int]:
    """The line that ends each of Python's tracebacks, the last raised first."""
    ends, inside = [], False
    for number in takewhile(
        lambda n: not lines[n].startswith(("Ran ", "Stdout:", "Stderr:")), after
    ):
        if inside and not lines[number].startswith(" "):
            ends.append(number)
            inside = False
        inside = inside or lines[number].startswith("Traceback ")
    return ends[::-1]


def _go_message(lines: Mapping[int, str], before: Sequence[int], after: Sequence[int]) -> list[int]:
    """It follows the name, but with `-v` it comes first."""
    for side in (after, before):
        own = takewhile(lambda n: not lines[n].startswith(("=== ", "FAIL", "ok ")), side)
        if message := [n for n in own if _GO_MESSAGE.match(lines[n])]:
            return message
    return []
