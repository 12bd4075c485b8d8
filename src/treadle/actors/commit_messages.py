"""The words of Treadle's commits, in the convention of the repository that they are for."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Literal

from treadle.actors.agent import Agent
from treadle.engine.actor import Value
from treadle.text.shorten import sentences_of

SUBJECT_LENGTH = BODY_WIDTH = 72
SAMPLE = 40  # The latest subjects, from which a convention is read.
LEAST_SAMPLE = 3
CLEAR_SHARE = 0.7
TRAILER = "Assisted-by"

_TYPES = "feat|fix|docs|style|refactor|perf|tests?|build|ci|chore|revert"
_TYPED = re.compile(rf"(?:{_TYPES})(?:\([^()]{{1,40}}\))?!?: +", re.IGNORECASE)
_AREA = re.compile(r"[a-z][\w./-]{0,30}(?:, ?[\w./-]{1,30}){0,3}: +")
_TYPE_BY_WORD = {
    "fix": "fix|fixes|fixed|correct|repair|handle|prevent|stop|avoid|resolve",
    "docs": "document|describe|explain|docs:?|readme:?",
    "test": "test|tests|cover",
    "refactor": "refactor|rename|move|extract|split|simplify|tidy|clean|inline",
    "perf": "optimi[sz]e|speed",
    "chore": "bump|upgrade|update|remove|delete|drop",
}
_TAGS = re.compile(r"^(?:\[[\w-]{1,12}\] *)+")
_SAYS_NOTHING = re.compile(
    r"(?:wip|fixup!|squash!|done|ok|okay|sure|perfect|great|all (?:\w+ )?(?:tests|checks)"
    r"|the (?:task|work|tests?|checks?)|here(?:'s| is)|i\b|now|let me)(?!\w)",
    re.IGNORECASE,
)
_CHAT = re.compile(
    r"#{1,6} |(?:now,? )?let me\b|here(?:'s| is) what\b"
    r"|signed-off-by:",  # That is for a person to assert.
    re.IGNORECASE,
)
_CHEER = re.compile(r"^(?:perfect|great|excellent|done)[!.]+(?: +|$)", re.IGNORECASE)
_BOLD = re.compile(r"\*\*(\S(?:[^*]*\S)?)\*\*")
_PLAIN_VALUE = r"""(?>(?:[^\s'"\\$`(]|"[^"\\$`]*+"|'[^']*+'|\$\w)*)"""
# After a value that is not plain, or an option of `env`, the next word may be a secret: no match.
_PROGRAM = re.compile(rf"\s*+(?>(?:(?:exec|env|\w++={_PLAIN_VALUE})\s++)*)([^\s=-][^\s=]*+)(?!=)")
_CLOSES = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?=:? [\w./-]*#\d)", re.I)
_BREAKING = re.compile(r"^BREAKING[ -]CHANGE: .*(?:\n.+)*", re.MULTILINE)


class CommitStyle(Value, frozen=True):
    """It is stored with a track."""

    prefix: Literal["none", "type", "area"] = "none"
    """As in "fix(parser): ..." or "parser: ..."."""
    lower_case: bool = False


class CommitText(Value, frozen=True):
    """What an agent has said of its work. It is stored."""

    subject: str = ""
    body: str = ""


def style_of(subjects: Sequence[str]) -> CommitStyle:
    """Plain, unless most of these agree on something else."""

    def most(found: Sequence[object]) -> bool:
        enough = max(LEAST_SAMPLE, CLEAR_SHARE * len(subjects))
        return sum(map(bool, found)) >= enough

    lower = [split_prefix(one, "area")[1][:1].islower() for one in subjects]
    if most([_TYPED.match(one) for one in subjects]):
        return CommitStyle("type", 2 * sum(lower) >= len(lower))
    return CommitStyle(
        "area" if most([_AREA.match(one) for one in subjects]) else "none", most(lower)
    )


def split_prefix(subject: str, kind: str) -> tuple[str, str]:
    found = _TYPED.match(subject) or (kind == "area" and _AREA.match(subject))
    return (f"{found[0].rstrip()} ", subject[found.end() :]) if found else ("", subject)


def is_informative(subject: str) -> bool:
    """Whether it could stand in a history, as "wip" or "All tests pass" could not."""
    fits = len(subject.split()) > 1 and len(subject) <= SUBJECT_LENGTH
    return (
        fits and subject[0].isalpha() and not (_SAYS_NOTHING.match(subject) or subject[-1] == ":")
    )


def without_bold(text: str) -> str:
    return _BOLD.sub(r"\1", text)


def subject_in(style: CommitStyle, title: str, suggestion: str = "") -> str:
    """The agent's `suggestion` knows the type or area of the change, where a title does not."""
    title = _TAGS.sub("", " ".join(without_bold(title).split()).lstrip("# "))
    prefix, words = split_prefix(title.rstrip(".") or "Update files", style.prefix)
    if style.prefix != "none":
        prefix = prefix or split_prefix(suggestion, style.prefix)[0]
    first = words.partition(" ")[0]
    if style.prefix == "type":
        kinds = (
            kind for kind, verbs in _TYPE_BY_WORD.items() if re.fullmatch(verbs, first.lower())
        )
        prefix = prefix.lower() or f"{next(kinds, 'feat')}: "
    if first.isalpha() and first[1:].islower() and (style.prefix != "none" or not prefix):
        words = (words[0].lower() if style.lower_case else words[0].upper()) + words[1:]
    return shortened(prefix + words)


def shortened(subject: str) -> str:
    if len(subject) <= SUBJECT_LENGTH:
        return subject
    start = subject[:SUBJECT_LENGTH]
    first, *rest = sentences_of(start, ends=".")  # In a subject, "?" and "!" are often code.
    if rest:
        return first.removesuffix(".")
    return (start.rpartition(" ")[0] or start[:-1]).rstrip(",;:") + "…"


def message(style: CommitStyle, title: str, said: CommitText, agent: Agent) -> str:
    """The subject is the `title`, and what the agent said makes the body."""
    title = without_closing(title) if title == said.subject else title
    said = CommitText(without_closing(said.subject), without_closing(said.body))
    subject = subject_in(style, title, said.subject)
    says_more = words_of(said.subject) not in ("", words_of(subject))
    lead = split_prefix(said.subject, style.prefix)[1].rstrip(".") + "."
    lead = lead[0].upper() + lead[1:] if re.match(r"[a-z]+ ", lead) else lead
    cut = [title] * (subject.endswith("…") and title != said.subject)
    parts = *cut, *[lead] * says_more, without_chat(said.body)
    body = "\n".join(wrapped("\n\n".join(filter(None, parts))))
    return "\n\n".join(filter(None, (subject, body, trailer(agent))))


def without_closing(text: str) -> str:
    """Only a person may close an issue."""
    return _CLOSES.sub(lambda word: "Refs" if word[0][0].isupper() else "refs", text)


def lines_in(text: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is code."""
    is_fenced = False
    for line in text.splitlines():
        is_fence = line.lstrip().startswith("```")
        yield line, is_fenced or is_fence or line.startswith("    ")
        is_fenced ^= is_fence


def without_chat(text: str) -> str:
    lines = ((line if code else _CHEER.sub("", line), code) for line, code in lines_in(text))
    kept = (line for line, is_code in lines if is_code or not _CHAT.match(line))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip("\n")


def words_of(subject: str) -> str:
    return " ".join(re.findall(r"\w+", split_prefix(subject, "area")[1].lower()))


def wrapped(text: str) -> Iterator[str]:
    for line, is_code in lines_in(text):
        bullet = re.match(r"\s*(?:[-*]|\d+\.) ", line)
        if is_code or len(line) <= BODY_WIDTH:
            yield line.rstrip()
        else:
            indent = " " * (bullet.end() if bullet else 0)
            yield from textwrap.wrap(
                line,
                BODY_WIDTH,
                subsequent_indent=indent,
                break_long_words=False,
                break_on_hyphens=False,
            )


def trailer(agent: Agent) -> str:
    """Of a command only the program is named, since its arguments may hold a secret."""
    found = _PROGRAM.match(agent.command or "")
    name = found[1].strip("'\";").rpartition("/")[2] if found else agent.name
    name = name if re.fullmatch(r"[\w.+-]+", name) else agent.name
    return f"{TRAILER}: {name}" + (f" ({agent.model})" if agent.model else "")


def title_of_all(style: CommitStyle, task: str | None, subjects: Sequence[str]) -> str:
    """For a pull request or a squash of these commits, oldest first. A plan may have no task."""
    if len(subjects) == 1:
        return subjects[0]
    if task or not subjects:
        return subject_in(style, (task or "").strip().partition("\n")[0], "".join(subjects[:1]))
    return f"{min(subjects, key=importance)} (and {len(subjects) - 1} more)"


def importance(subject: str) -> tuple[bool, bool, bool]:
    """Release tools read the type, so the one with the largest effect sorts first."""
    prefix = split_prefix(subject, "type")[0]
    return "!" not in prefix, not prefix.startswith("feat"), not prefix.startswith("fix")


def squashed(style: CommitStyle, task: str | None, messages: Sequence[str]) -> str:
    """One message for all of these, oldest first."""
    if len(messages) == 1:
        return messages[0]
    subjects = [one.partition("\n")[0] for one in messages]
    lines = (line for one in messages for line in one.splitlines())
    trailers = dict.fromkeys(line for line in lines if line.startswith(f"{TRAILER}: "))
    listed = "\n".join(f"- {subject}" for subject in subjects)
    breaking = [found for one in messages for found in _BREAKING.findall(one)]
    parts = title_of_all(style, task, subjects), listed, *breaking, "\n".join(trailers)
    return "\n\n".join(parts).strip()


def with_agents_commits(ours: str, messages: Sequence[str]) -> str:
    """An item lands as one commit. That keeps the words of the good ones that its agent made."""
    own = [one for one in messages if f"\n{TRAILER}: " not in one]
    good = [without_closing(one) for one in own if is_informative(one.partition("\n")[0])]
    text, _, last_line = ours.rpartition("\n\n")
    if len(own) == len(good) == 1:
        has_trailers = re.search(r"\n[\w-]+-by: .*\Z", good[0], re.IGNORECASE)
        return good[0] + ("\n" if has_trailers else "\n\n") + last_line
    listed = "\n".join("- " + one.partition("\n")[0] for one in good)
    return "\n\n".join(filter(None, (text, listed, last_line)))
