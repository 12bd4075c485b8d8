"""Answering a turn's requests for permission, by the policy and by what a person has said."""

from hashlib import blake2b

from treadle.actors.turns import Bounds, Permission, TurnRequest
from treadle.adapters.agents.dialect import Asks, Send
from treadle.app.effects.context import EffectContext

WHAT_CHARACTERS = 1_000  # As much of a command as a person will read before allowing it.
MAX_DENIED = 20  # Different calls, in one turn's result.


class Permissions:
    def __init__(self, context: EffectContext, request: TurnRequest, bounds: Bounds) -> None:
        self.context, self.request = context, request
        self.answers = dict(bounds.answers)
        self.asking: Permission | None = None
        """The oldest request that waits for a person. An answer starts the effect again."""
        self.denied: list[str] = []
        self.rejected: list[str] = []
        """What a person, and not the policy, has denied."""

    def by_policy(self, asks: Asks) -> bool | None:
        """Whether it may, or None if that is for a person to say."""
        agent = self.request.agent
        if any(f"{asks.what}:".startswith(f"{tool}:") for tool in agent.blocked_tools):
            return False
        if agent.permissions == "allow" or self.label(asks.what) in self.request.granted:
            return True
        return None if agent.permissions == "ask" else False

    def by_person(self, asks: Asks) -> bool | None:
        allowed = self.answers.get(asks.id)
        if allowed is None:
            self.asking = self.asking or Permission(asks.id, self.label(asks.what))
        elif not allowed:
            self.rejected.append(self.deny(asks.what))
        return allowed

    def deny(self, what: str) -> str:
        label = self.label(what)
        if label not in self.denied and len(self.denied) < MAX_DENIED:
            self.denied.append(label)
        return label

    def label(self, what: str) -> str:
        """Fit to store. A grant names it, so two calls must differ even where they are cut."""
        label = self.context.clean(what, WHAT_CHARACTERS)
        if len(what) <= WHAT_CHARACTERS:
            return label
        return f"{label} [{blake2b(what.encode(errors='replace'), digest_size=8).hexdigest()}]"


def answer(asks: Asks, *, allowed: bool) -> Send:
    """Both answers go by one name, so the keeper writes only the first."""
    return Send(asks.allow.name, (asks.allow if allowed else asks.deny).data)
