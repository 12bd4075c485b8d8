"""A stand-in ACP agent. It asks for permission again and again, and notes when each answer came."""

import json
import sys
import time
from pathlib import Path


def write(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def take_turn(notes: str, requests: int) -> None:
    options = [{"optionId": kind, "kind": kind} for kind in ("reject_once", "allow_once")]
    for number in range(requests):
        call = {"toolCallId": f"call-{number}", "kind": "execute", "title": f"step {number}"}
        params = {"toolCall": call, "options": options}
        write(id=number, method="session/request_permission", params=params)
        answer, heard = json.loads(input()), time.time()
        assert answer["result"]["outcome"]["optionId"] == "allow_once"
        with Path(notes).open("a") as file:
            print(heard, file=file)
    content = {"type": "text", "text": "<promise>COMPLETE</promise>"}
    update = {"sessionUpdate": "agent_message_chunk", "content": content}
    write(method="session/update", params={"sessionId": "only", "update": update})


RESULTS = {
    "initialize": {"protocolVersion": 1},
    "session/new": {"sessionId": "only"},
    "session/prompt": {"stopReason": "end_turn"},
}

if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if request["method"] == "session/prompt":
            take_turn(sys.argv[1], int(sys.argv[2]))
        write(id=request["id"], result=RESULTS[request["method"]])
