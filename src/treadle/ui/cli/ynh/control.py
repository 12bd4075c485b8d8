"""Reading ynh's control messages, and what each means at a gate."""

from collections.abc import Iterator
from typing import NamedTuple

from treadle.actors.inbox import Action, Item, ItemKind
from treadle.actors.track import prompts
from treadle.actors.track.bounds import MAX_SAID
from treadle.text.values import from_json, named, text, within
from treadle.views.wire import approval

MAX_LINE_BYTES = 16 * MAX_SAID  # JSON may spend twelve bytes on one character.

ACTIONS = ("approve_plan", "reject_plan", "approve_turn", "replace_feedback", "interrupt")


class Control(NamedTuple):
    action: str
    feedback: str = ""


class Lines:
    """Splits input that comes in pieces. Of an overlong line it keeps just enough to refuse it."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """An empty chunk is the end of the input."""
        *whole, rest = (self._rest + (chunk or b"\n")).split(b"\n")
        self._rest = rest[: MAX_LINE_BYTES + 1]
        return (line for line in whole if line.strip())


def read_control(line: bytes) -> Control:
    """Raises ValueError."""
    if len(line) > MAX_LINE_BYTES:
        raise ValueError(f"it has over {MAX_LINE_BYTES:,} bytes")
    message = named(from_json(line.decode("utf-8-sig")))
    action = str(message.get("action")).strip().lower()
    if action not in ACTIONS:
        raise ValueError(f'its "action" must be one of {", ".join(ACTIONS)}')
    feedback = message.get("feedback", message.get("content"))  # TermQ's first name for it.
    if action != "replace_feedback" or feedback is None or not str(feedback).strip():
        return Control(action)
    with within('"feedback"'):
        if len(text(feedback)) > MAX_SAID:
            raise ValueError(f"it has over {MAX_SAID:,} characters")
    return Control(action, text(feedback))


def meaning(control: Control, gate: Item | None) -> tuple[Action, str]:
    """How a message settles the gate that is open. Raises ValueError if it does not."""
    if gate is None:
        raise ValueError(f"{control.action} came while no approval was asked for")
    at_plan = gate.kind is ItemKind.PLAN
    fitting = ("approve_plan", "reject_plan") if at_plan else ("approve_turn",)
    if control.action not in (*fitting, "replace_feedback"):
        raise ValueError(f"{control.action} does not answer this gate. Send {fitting[0]}")
    if control.action == "reject_plan":
        return Action.REJECT, ""
    if not control.feedback:
        return approval(gate.kind), prompts.REMEDIES["guard"] if gate.kind is ItemKind.GUARD else ""
    # Whoever writes something else in place of a request for permission has not allowed it.
    return Action.REJECT if gate.kind is ItemKind.PERMISSION else Action.ANSWER, control.feedback
