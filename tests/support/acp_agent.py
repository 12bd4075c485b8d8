"""The least agent that speaks the Agent Client Protocol. It cannot load a session.

It gives each prompt to the `agent` script of a `project`, with permission, and replies with that
script's output, a character at a time.
"""

import itertools
import json
import subprocess
import sys

TURNS = itertools.count(1)
USAGE = {"inputTokens": 1100, "cachedReadTokens": 1000, "outputTokens": 10}  # Of each turn.


def write(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(what, **fields):
    params = {"sessionId": "only", "update": {"sessionUpdate": what, **fields}}
    write(method="session/update", params=params)


def take_turn(prompt):
    call = {"toolCallId": "call", "kind": "execute", "title": "agent"}
    options = [{"optionId": kind, "kind": kind} for kind in ("reject_once", "allow_once")]
    update("tool_call", **call)
    write(id=0, method="session/request_permission", params={"toolCall": call, "options": options})
    if json.loads(input())["result"]["outcome"]["optionId"] == "allow_once":
        for character in subprocess.check_output("agent", input=prompt, text=True):
            update("agent_message_chunk", content={"type": "text", "text": character})
    update("tool_call_update", toolCallId="call", status="completed")
    turns = next(TURNS)
    return {"stopReason": "end_turn", "usage": {kind: turns * each for kind, each in USAGE.items()}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        match request["method"]:
            case "initialize":
                write(id=request["id"], result={"protocolVersion": 1})
            case "session/new":
                write(id=request["id"], result={"sessionId": "only"})
            case "session/prompt":
                write(id=request["id"], result=take_turn(request["params"]["prompt"][0]["text"]))
