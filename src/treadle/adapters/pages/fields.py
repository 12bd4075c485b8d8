"""What the forms call their fields, so that a refusal can use the same words."""

import re
from collections.abc import Container

LABELS = {
    "agent": "Agent",
    "agent_command": "Shell command",
    "attempts": "Attempts",
    "checks": "Checks",
    "deadline": "In force for",
    "github": "Repository",
    "interaction": "Interaction",
    "loop": "Loop",
    "max_cost": "Dollars at most",
    "max_iterations": "Iterations at most",
    "max_time": "Time at most",
    "max_tokens": "Tokens at most",
    "max_turns": "Turns at most",
    "model": "Model",
    "name": "Name",
    "parallel": "Items at once",
    "plan": "Plan file",
    "plan_first": "Approve the approach first",
    "size": "How many rivals",
    "worktree": "In a worktree",
}
_FLAG = re.compile(r"(?<![\w-])--([a-z][a-z-]*)(?: (?:N|CMD|COMMAND|FILE|NAME|OWNER/REPO)\b)?")


def label_of(field: str) -> str:
    return LABELS.get(field) or field.replace("_", " ").capitalize()


def in_form_words(message: str, fields: Container[str]) -> str:
    """A flag becomes its field's label, except in a command that is there to be typed."""

    def label(flag: re.Match[str]) -> str:
        field = "checks" if flag[1] == "check" else flag[1].replace("-", "_")
        is_typed = "treadle " in message[: flag.start()].rpartition(". ")[2]
        return f"“{label_of(field)}”" if field in fields and not is_typed else flag[0]

    return _FLAG.sub(label, message)
