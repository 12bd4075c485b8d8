"""Making turns and reading signals, for the tests of every dialect."""

import json

from treadle.actors.agent import Activity, Agent
from treadle.adapters.agents.dialect import AgentTurn, Send
from treadle.adapters.agents.registry import dialect_for

TURN = "5b0e7a52-1111-4222-8333-444455556666"


def dialect(name, conversation=None, launching=True, turn_id=TURN, **settings):
    turn = AgentTurn(
        Agent(name, **settings), "/project", "Mend it", turn_id, conversation, launching
    )
    return dialect_for(turn.agent)(turn)


def hear(dialect, *messages):
    return [signal for message in messages for signal in dialect.hear(json.dumps(message).encode())]


def only(kind, signals):
    return [signal for signal in signals if isinstance(signal, kind)]


def activities(kind, signals):
    return [activity.text for activity in only(Activity, signals) if activity.kind == kind]


def sent(signals):
    return [json.loads(send.data) for send in only(Send, signals)]
