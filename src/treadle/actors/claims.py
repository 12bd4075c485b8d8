"""Reading a claim from the promise tag that ends a reply."""

import re
from enum import StrEnum


class Claim(StrEnum):
    NEXT = "NEXT"
    COMPLETE = "COMPLETE"
    WAIT = "WAIT"
    BLOCKED = "BLOCKED"
    STOP = "STOP"


# Code and emphasis marks around a tag are decoration, and so is a full stop after it.
_FINAL_TAG = re.compile(rf"<promise>({'|'.join(Claim)})</promise>[`*]*\.?\Z")
_FINISHED_SENTENCE = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\.)[.!?。！？][\"'”’)*`]*\Z")


def read_claim(reply: str) -> Claim | None:
    """A tag counts only when it ends the reply, alone on its line or after a finished sentence."""
    line = reply.rstrip().rpartition("\n")[2]
    tag = _FINAL_TAG.search(line)
    if tag is None:
        return None
    before = line[: tag.start()].rstrip("`*").strip()
    return Claim(tag[1]) if not before or _FINISHED_SENTENCE.search(before) else None


def without_tag(reply: str) -> str:
    return _FINAL_TAG.sub("", reply.rstrip()).rstrip("`*").rstrip()
