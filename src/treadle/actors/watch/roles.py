"""Which role takes an issue."""

import re

from treadle.actors.watch.board import Text
from treadle.actors.watch.terms import Role, Terms


def choose(terms: Terms, text: Text) -> Role | None:
    """A label decides. Otherwise the most keywords do, then the longest, then the first role."""
    labels = {label.lower() for label in text.labels}
    for role in terms.roles:
        if f"{terms.label}:{role.name}".lower() in labels:
            return role
    words = f"{text.title}\n{text.body}"

    def score(role: Role) -> tuple[int, int]:
        found = [keyword for keyword in role.keywords if mentions(words, keyword)]
        return len(found), sum(map(len, found))

    best = max(terms.roles, key=score, default=None)
    lead = next((role for role in terms.roles if role.leads), None)
    return best if best and any(score(best)) else lead


def mentions(text: str, keyword: str) -> bool:
    """As a whole word, so that "ui" is not found in "build"."""
    end = r"s?\b" if keyword[-1:].isalnum() else ""
    return re.search(rf"(?<!\w){re.escape(keyword)}{end}", text, re.IGNORECASE) is not None
