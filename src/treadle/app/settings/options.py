"""The settings that a person can give. Each is both a flag and a key of `treadle.toml`."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from treadle.actors.schedule import MAX_PARALLEL
from treadle.adapters.agents.registry import PROGRAMS
from treadle.adapters.checks.declarations import read_checks, read_judging_agent, read_overlay
from treadle.text.durations import parse_duration
from treadle.text.values import fields, named, switch, text, texts, within

MAX_COUNT = 10**15  # Any count up to this survives JSON's numbers.


@dataclass(frozen=True)
class ValueType:
    """How a value is shown in help, and read from a flag or a file. Reading raises ValueError."""

    metavar: str
    read: Callable[[Any], object]
    many: bool = False
    choices: tuple[str, ...] = ()


class Trust(Enum):
    """What the repository's file, which an agent can write, may do with a setting."""

    SETS = auto()
    ADDS = auto()
    TIGHTENS = auto()  # It may make a later choice than the user's file does.
    ENABLES = auto()  # It may turn it on.
    PERSONAL = auto()  # Nothing.


@dataclass(frozen=True)
class OptionSpec:
    key: str
    kind: ValueType
    help: str
    trust: Trust = Trust.SETS
    fixed: bool = False
    """It cannot be changed once the track has started."""
    spelling: str | None = None

    @property
    def flag(self) -> str:
        return self.spelling or f"--{self.key.replace('_', '-')}"

    @property
    def opposite_flag(self) -> str:
        """For a switch."""
        return f"--no-{self.flag[2:]}"


def duration(value: object) -> float:
    seconds = parse_duration(str(value))
    if not seconds:
        raise ValueError("it must be longer than 0")
    return float(seconds)


def count(least: int, most: int = MAX_COUNT) -> ValueType:
    def read(value: object) -> int:
        digits = re.sub(r"_|(?<=\d),(?=\d{3}(?!\d))", "", str(value).strip())
        if not digits.isdecimal() or not least <= float(digits) <= MAX_COUNT:
            raise ValueError(f"it must be a whole number, {least} or more, and not {value!r}")
        if int(digits) > most:
            raise ValueError(f"it must be {most} or less, and not {value!r}")
        return int(digits)

    return ValueType("N", read)


def one_of(*names: str) -> ValueType:
    def read(value: object) -> str:
        if (name := text(value).lower()) not in names:
            raise ValueError(f"it must be {' or '.join(names)}, and not {value!r}")
        return name

    return ValueType("|".join(names), read, choices=names)


def dollars(value: object) -> float:
    typed = str(value).strip().removeprefix("$")
    if not re.fullmatch(r"\d{0,9}\.?\d+", typed) or not float(typed):
        raise ValueError(f"it must be an amount above 0, such as 2.50, and not {value!r}")
    return float(typed)


def url(value: object) -> str:
    if not re.fullmatch(r"https?://[^\s/]\S*", text(value)):
        raise ValueError("it must be an http:// or https:// address")
    return text(value)


def or_none(kind: ValueType, cleared: object = None) -> ValueType:
    """So that a flag can take back what a file or an earlier command has set.

    Empty text does so only where it is the cleared value: an unset variable must lift no limit.
    """

    def read(value: object) -> object:
        typed = value if kind.many and isinstance(value, list | tuple) else [value]
        words = [str(one).strip().lower() for one in typed]
        return cleared if words in (["none"], [cleared]) else kind.read(value)

    return ValueType(f"{kind.metavar}|none", read, kind.many)


def patterns(value: object) -> tuple[str, ...]:
    for pattern in texts(value):
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"{pattern!r} is no regular expression: {error}") from error
    return texts(value)


def absolute_paths(value: object) -> tuple[str, ...]:
    paths = [os.path.expanduser(path) for path in texts(value)]  # noqa: PTH111
    if relative := [path for path in paths if not path.startswith("/")]:
        raise ValueError(f"it must begin with / or ~/, and not be {relative[0]!r}")
    return tuple(paths)


SWITCH = ValueType("", switch)
GLOBS = ValueType("GLOB", texts, many=True)
NAMES = ValueType("NAME", texts, many=True)
AGENT_SPEC = or_none(ValueType("AGENT[@MODEL]|command:CMD", read_judging_agent))
DURATION = ValueType("D", duration)
DELAY = ValueType("D", lambda value: float(parse_duration(str(value))))

OPTIONS = (
    OptionSpec(
        "agent",
        ValueType("NAME", text),
        f"{', '.join(PROGRAMS)} or acp:CMD. By default, the first on PATH.",
    ),
    OptionSpec("agent_command", ValueType("CMD", text), "A shell command to use as the agent."),
    OptionSpec(
        "model",
        or_none(ValueType("M", text)),
        "The model. By default the agent's own, pinned once known.",
    ),
    # Some agents have a level that is named "none".
    OptionSpec(
        "effort", ValueType("LEVEL", text), "The reasoning effort, in the agent's own words."
    ),
    OptionSpec(
        "loop",
        one_of("ralph", "converge"),
        "ralph: a fresh session for each iteration. converge: one, until the checks pass.",
    ),
    OptionSpec(
        "checks",
        or_none(ValueType("CMD", read_checks, many=True), ()),
        "A command that must pass. Repeat for more.",
        spelling="--check",
    ),
    OptionSpec(
        "check_retries", count(0), "Reruns of a failed check. A later pass is marked flaky."
    ),
    OptionSpec("check_timeout", DURATION, "How long one check may run."),
    OptionSpec(
        "review",
        SWITCH,
        "Have a fresh session review work that passes its checks. On, except for --agent-command.",
        Trust.ENABLES,
    ),
    OptionSpec(
        "reviewer",
        AGENT_SPEC,
        "Who reviews. This turns the review on. By default, the track's own agent.",
        Trust.PERSONAL,
    ),
    OptionSpec(
        "escalate_to",
        AGENT_SPEC,
        "A stronger agent or model, which gets one fresh session on work that is stuck.",
        Trust.PERSONAL,
    ),
    OptionSpec("max_iterations", count(1), "The limit on iterations."),
    OptionSpec("max_turns", count(1), "The limit on turns."),
    OptionSpec(
        "max_tokens",
        or_none(count(1)),
        "The limit on input and output tokens, cache reads excepted.",
    ),
    OptionSpec(
        "max_cost",
        or_none(ValueType("USD", dollars)),
        "The limit on cost, for an agent that reports it. It can overshoot by all that is "
        "spent between two reports: one request for pi, a whole turn for the others.",
    ),
    OptionSpec("max_time", DURATION, "The limit on time spent in turns, checks and waits."),
    OptionSpec(
        "retry_delay", DELAY, "The first delay after a failed turn. Later ones are multiples."
    ),
    OptionSpec(
        "silence_timeout", DURATION, "How long a turn may go with no output and no tool running."
    ),
    OptionSpec(
        "fallback_agent",
        or_none(ValueType("NAME", text)),
        "An agent to switch to at a usage limit. command:CMD is a plain command.",
    ),
    OptionSpec(
        "limit_patterns",
        ValueType("REGEX", patterns, many=True),
        "More wording that means a usage limit in a failed turn.",
        spelling="--limit-pattern",
    ),
    OptionSpec("wait_timeout", DURATION, "How long a WAIT lasts before the agent looks again."),
    OptionSpec("auto_commit", SWITCH, "Commit accepted work. The tree must be clean at the start."),
    OptionSpec(
        "worktree",
        SWITCH,
        "Work on a new branch in a worktree of its own, and commit accepted work there.",
        fixed=True,
    ),
    OptionSpec(
        "base", ValueType("REF", text), "Where that branch starts. By default, HEAD.", fixed=True
    ),
    OptionSpec("copy", GLOBS, "Ignored files to copy into the worktree, such as .env."),
    OptionSpec(
        "setup", ValueType("CMD", text), "A command that makes a new worktree fit to work in."
    ),
    OptionSpec(
        "teardown",
        or_none(ValueType("CMD", text)),
        "A command that undoes the set-up, such as by stopping its containers.",
    ),
    OptionSpec(
        "plan", ValueType("FILE", text), "A checklist or task file to work through.", fixed=True
    ),
    OptionSpec(
        "parallel",
        count(1, most=MAX_PARALLEL),
        "Run this many of the plan's items at once, and land each if the checks pass on its merge.",
    ),
    OptionSpec(
        "pr",
        SWITCH,
        "At the end, push the branch, open a pull request and keep its CI green.",
        Trust.PERSONAL,
    ),
    OptionSpec(
        "advisory_gates",
        SWITCH,
        "Leave a plan's own gates to the agent.",
        Trust.PERSONAL,
        fixed=True,
    ),
    OptionSpec("protect", GLOBS, "Files that may not change at all.", Trust.ADDS),
    OptionSpec(
        "guard",
        GLOBS,
        "More test files and their configuration, besides the usual ones.",
        Trust.ADDS,
    ),
    OptionSpec(
        "allow_test_changes", GLOBS, "Files that the guard lets the agent change.", Trust.PERSONAL
    ),
    OptionSpec(
        "harness",
        ValueType("ID|DIR", text),
        "Take checks and instructions from a ynh harness.",
        fixed=True,
    ),
    OptionSpec(
        "focus", ValueType("NAME", text), "Use a prompt of the harness as the task.", fixed=True
    ),
    OptionSpec(
        "sensor_overlay",
        ValueType("JSON", read_overlay),
        "Patch named checks, for this track alone.",
        Trust.PERSONAL,
    ),
    OptionSpec("plan_first", SWITCH, "Have a person approve the agent's approach first."),
    OptionSpec("max_plan_iterations", count(0), "The limit on revisions of that approach."),
    OptionSpec(
        "interaction",
        one_of("auto", "confirm", "tweak"),
        "confirm: a person approves each correction. tweak: and is offered the checks to change.",
    ),
    OptionSpec(
        "notify_command",
        or_none(ValueType("CMD", text), ""),
        "Run this for each new inbox item, and when the track ends. It gets JSON on stdin.",
        Trust.PERSONAL,
    ),
    OptionSpec(
        "notify_webhook",
        or_none(ValueType("URL", url), ""),
        "Post the same notification here.",
        Trust.PERSONAL,
    ),
    OptionSpec(
        "notify_format", one_of("json", "slack", "ntfy"), "The shape of that post.", Trust.PERSONAL
    ),
    OptionSpec("notify_desktop", SWITCH, "Raise a desktop notice too.", Trust.PERSONAL),
    OptionSpec("detach", SWITCH, "Hand the track to the daemon, and return at once."),
    OptionSpec(
        "permissions",
        one_of("allow", "ask", "deny"),
        "The answer when the agent asks for more than reading and editing files.",
        Trust.TIGHTENS,
    ),
    OptionSpec(
        "block_tools",
        NAMES,
        "A tool that the agent may not use, by its exact name.",
        Trust.ADDS,
        spelling="--block-tool",
    ),
    OptionSpec(
        "pass_env",
        NAMES,
        "A variable to give the agent although it holds a GitHub token or key.",
        Trust.PERSONAL,
    ),
    OptionSpec(
        "sandbox",
        one_of("none", "bwrap"),
        "Let the agent and checks write only the workspace and the agent's own state.",
        Trust.TIGHTENS,
    ),
    OptionSpec(
        "sandbox_write",
        ValueType("PATH", absolute_paths, many=True),
        "Another place that they may write under bwrap, such as a cache.",
        Trust.PERSONAL,
    ),
    OptionSpec(
        "sandbox_command",
        ValueType("CMD", text),
        "Another wrapper to run the agent and checks in.",
        Trust.PERSONAL,
    ),
)


def slug(value: object) -> str:
    if not re.fullmatch(r"[a-z0-9]+(?:[-_][a-z0-9]+)*", name := text(value).lower()):
        raise ValueError(f'it must be letters and digits, joined by "-" or "_", and not {value!r}')
    return name


def keywords(value: object) -> tuple[str, ...]:
    words = (word.strip() for typed in texts(value or []) for word in typed.split(","))
    return tuple(filter(None, words))


ROLE_KEYS: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("agent", "agent_command", "model", "effort", "instructions"), text),
    "checks": read_checks,
    "keywords": keywords,
    "app": slug,
}


def read_roles(value: object) -> dict[str, dict[str, object]]:
    roles: dict[str, dict[str, object]] = {}
    for name, table in named(value).items():
        with within(name):
            if slug(name) in roles:
                raise ValueError("it is given twice. Remove one")
            role = roles[slug(name)] = {}
            for key, member in fields(table, ROLE_KEYS).items():
                with within(key):
                    role[key] = ROLE_KEYS[key](member)
    return roles


ROLES = OptionSpec("roles", ValueType("TABLE", read_roles), "Who takes which of a watch's issues.")
"""It has no flag."""

MAX_RUNNING = 4  # An agent and its tests can take a gigabyte and a core.

DAEMON_OPTIONS = (
    OptionSpec(
        "max_running",
        count(1),
        f"How many tracks the daemon runs at once. By default {MAX_RUNNING}.",
        Trust.PERSONAL,
    ),
)

CHANGEABLE = [option for option in OPTIONS if not option.fixed]
LIMIT_KEYS = "max_iterations", "max_turns", "max_time", "max_tokens", "max_cost"
