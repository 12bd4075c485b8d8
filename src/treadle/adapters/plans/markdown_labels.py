"""What the words of a heading or a checkbox say: an id, a priority, that it is optional."""

import re
from typing import NamedTuple

PRIORITIES = {"critical": -2, "high": -1, "medium": 0, "low": 1}

NUMBER = r"\d{1,4}(?:\.\d{1,4}){0,5}[a-z]?"
CODE = rf"(?:T|[A-Z]{{1,8}}-|US){NUMBER}"

_ID = re.compile(
    rf"[*_`\[]{{0,3}}(?:(?P<code>{CODE})|(?:#|(?i:task) )(?P<named>{NUMBER})"
    rf"|(?=\d++[a-z]?[.):])(?P<number>{NUMBER}))(?![\w-]|\.\w)"
)
_LABEL = re.compile(
    r"\W{0,8}(?:(?P<kind>(?i:task|(?:user )?story|iteration|phase|stage|step|milestone))"
    rf" #?(?P<number>{NUMBER})(?=\W{{0,3}}$|[*_]{{0,2}} ?[-–—:.(]| [A-Z])"
    rf"|(?P<code>US-?\d++\b|{CODE}(?=[*\]]{{0,2}}(?::| [-–—] ))))"
)
_TASK = re.compile(r"task (\d[\w.]*+) ?:", re.IGNORECASE)
_PRIORITY = re.compile(
    r"\b({0})[ -]priority\b|\bpriority\W{{1,5}}({0})\b|^\W*+({0})\W*+$".format("|".join(PRIORITIES))
)
_OPTIONAL_HEADING = re.compile(
    r"""(?: ^ [\W\d]{0,12} | (?: : | \s[-–—] ) \W{1,4} )
        (?: optional | nice[ -]to[ -]haves? | stretch | future | out[ ]of[ ]scope | non-goals )
        (?: [ ] (?: tasks | items | work | goals | steps | extras | features | tests | ideas
                  | enhancements | improvements | polish ) )?
        (?: \W*+ $ | [ ]? [:(/] | [ ][-–—][ ] )
      | [(\[] (?: [^()\[\]]{1,30} , [ ] )? optional (?: [)\],;:] | [ ][-–—](?![ ]only[ ]if) )""",
    re.VERBOSE | re.IGNORECASE,
)
# Only at the start: in "Add a phone field (optional)" it is the field that is optional.
_OPTIONAL_BOX = re.compile(
    r"[\W_]{0,6}(?:\[\w{1,8}\] ){0,4}[*_]{0,2}(?:[(\[]optional[)\]]|optional[*_]{0,2}:)",
    re.IGNORECASE,
)
_PARALLEL = re.compile(r"[\W_]{0,6}?(?:\[[\w-]{1,12}\][*_` ]{0,5}){0,4}\[[Pp]\](?!\()")


class Label(NamedTuple):
    """How a heading numbers a piece of work: "Phase 2", or "US-001", whose kind is "story"."""

    kind: str
    id: str


def label_of(heading: str) -> Label | None:
    if task := _TASK.match(heading):
        return Label("task", task[1])
    if not (found := _LABEL.match(heading)):
        return None
    kind = (found["kind"] or "story").lower().removeprefix("user ")
    return Label(kind, found["number"] or found["code"])


def is_ralphex_task(heading: str) -> bool:
    return bool(_TASK.match(heading))


def id_of(title: str) -> str:
    found = _ID.match(title)
    return found["code"] or found["named"] or found["number"] if found else ""


def priority_of(heading: str) -> int | None:
    named = _PRIORITY.search(heading.lower())
    return PRIORITIES[named[1] or named[2] or named[3]] if named else None


def is_optional_heading(heading: str) -> bool:
    return bool(_OPTIONAL_HEADING.search(heading))


def is_marked_parallel(title: str) -> bool:
    """spec-kit's "[P]", among the tags that follow the id."""
    own_id = _ID.match(title)
    return bool(_PARALLEL.match(title, own_id.end() if own_id else 0))


def is_optional_box(title: str) -> bool:
    own_id = _ID.match(title)
    return bool(_OPTIONAL_BOX.match(title, own_id.end() if own_id else 0))
