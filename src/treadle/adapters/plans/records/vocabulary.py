"""The usual names of a record's keys, and the usual words in their values.

Names and words are compared without case, spaces or punctuation. Earlier names are preferred.
"""

import re
from enum import Enum
from functools import lru_cache
from typing import Literal

Role = Literal[
    "id", "title", "detail", "steps", "done", "optional", "required", "priority",
    "needs", "blocks", "parent", "group", "bookkeeping", "other",
]  # fmt: skip

LISTS = (
    *("userstories", "tasks", "stories", "features", "featurelist", "items", "issues", "todos"),
    *("todo", "tickets", "backlog", "workitems", "bugs", "tests", "testcases", "requirements"),
)
PHASES = ("phases", "milestones", "sprints", "stages", "waves")
"""The sections that come one after another."""
SECTIONS = (*PHASES, "epics", "categories", "sections", "groups", "modules")

NAMES: dict[Role, str] = {
    "id": "id taskid storyid featureid",
    "title": "title name task subject summary content text",
    "detail": "description desc story feature details body design teststrategy",
    "steps": "acceptancecriteria acceptance criteria steps teststeps subtasks tasks checklist",
    "done": "passes completed complete done passed passing pass finished isdone iscomplete "
    "iscompleted checked status state",
    "optional": "optional isoptional skip skipped deferred cancelled canceled ephemeral istemplate",
    "required": "required",
    "priority": "priority prio rank order",
    "needs": "dependson dependencies depends dependency deps blockedby",
    "blocks": "blocks dependents requiredby",
    "parent": "parent parentid",
    "group": "parallelgroup",
    "bookkeeping": "owner assignee sourcerepo compactionlevel originalsize contenthash",
}
_ROLES = {
    name: (role, rank) for role, names in NAMES.items() for rank, name in enumerate(names.split())
}
_BOOKKEEPING = re.compile(r"^_|(?:_at|[a-z]At|_by|_count)$")

LOOKS_LIKE_DONE = re.compile(r"done|complet|pass|finish|status|implement|verif|tested|closed")
LOOKS_LIKE_NEEDS = re.compile(
    r"(?:depend(?:s|enc|enton)|^pre(?:req|decessor))(?!.*count)"
    r"|^(?:requires|needs|(?:run)?after|blockers|wait(?:s|ing)?(?:for|on))$"
)
LOOKS_LIKE_PRIORITY = re.compile(r"priorit|urgency|importance")
RULES = re.compile(
    r"description|rule|note|constraint|guideline|instruction|convention|principle|goal|objective"
    r"|overview|context|stack|gate|definitionofdone|outofscope"
)


class Status(Enum):
    OPEN = (
        "false no 0 pending open todo new ready backlog planned notstarted inprogress started "
        "active doing wip partial blocked review inreview needsreview testing failing failed fail "
        "incomplete notdone draft queued hooked specready notimplemented untested"
    )
    DONE = (
        "true yes 1 done complete completed closed passing passed passes pass finished "
        "implemented verified resolved fixed merged shipped"
    )
    DROPPED = (
        "cancelled canceled deferred skipped skip wontfix wontdo dropped abandoned obsolete "
        "superseded deprecated duplicate postponed onhold tombstone pinned"
    )


_STATUSES = {word: status for status in Status for word in status.value.split()}

DONE_WORD_FOR = {"open": "closed", "failing": "passing"}
"""What to write in a file that has nothing done yet."""

OPPOSITES = {"no": "yes", "false": "true", "0": "1"}

MEDIUM = 2
PRIORITIES = {
    word: level
    for level, words in enumerate(
        (
            "critical urgent highest blocker",
            "high must musthave",
            "medium med normal should shouldhave",
            "low could couldhave nicetohave",
            "lowest backlog",
        )
    )
    for word in words.split()
}

BLOCKING = {"blocks", "blockedby", "dependson", "conditionalblocks", "waitsfor", "requires", "hard"}
RELATING = {
    *("related", "relatesto", "discoveredfrom", "repliesto", "duplicates", "supersedes"),
    *("causedby", "tracks", "validates", "soft"),
}
"""The kinds of typed dependency that hold no work up."""

NOT_WORK = ("agent", "role", "rig", "message", "event", "merge-request", "convoy")
"""Values of `issue_type` under which beads keeps other things than tasks."""

NOTHING = {"", "none", "na"}


@lru_cache(maxsize=1024)
def plain(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold()))


@lru_cache(maxsize=1024)
def role_of(name: str) -> tuple[Role, int]:
    """With the name's rank among those of its role."""
    other: Role = "bookkeeping" if _BOOKKEEPING.search(name) else "other"
    return _ROLES.get(plain(name), (other, 0))


def status_of(value: object) -> Status | None:
    is_negated = str(value).lstrip().startswith(("-", "!"))  # `plain` would drop the sign.
    return (
        None if is_negated or isinstance(value, list | dict) else _STATUSES.get(plain(str(value)))
    )
