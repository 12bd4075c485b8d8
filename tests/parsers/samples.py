"""Valid input for each parser in the table."""

import json

from tests.adapters.agents.turns import TURN
from treadle.adapters.replay import export
from treadle.engine.log.store import Record, link


def lines(*messages):
    return "".join(json.dumps(message) + "\n" for message in messages)


def reply(name, **result):
    return {"id": f"{TURN}/{name}", "result": result}


def notice(method, **params):
    return {"method": method, "params": {"threadId": "s", "turnId": "t", **params}}


def update(what, **fields):
    return notice("session/update", sessionId="s", update={"sessionUpdate": what, **fields})


def exported():
    data = b'{"type":"TrackEnded"}'
    digest = link("", "track/a", 1, 1.5, "c", data)
    record = Record(1, "track/a", 1, 1.5, "c", "TrackEnded", data, digest)
    whole = export.Export("a", [record], [export.Diff(1, 1, "old", "new", "+x\n")])
    return b"".join(export.encode(whole)).decode()


CLAUDE = lines(
    {"type": "system", "subtype": "init", "session_id": "s", "model": "m"},
    {"type": "user", "uuid": TURN},
    {"type": "control_response", "response": {"response": {"maxTokens": 1000}}},
    {
        "type": "assistant",
        "message": {
            "id": "m",
            "usage": {"input_tokens": 5},
            "content": [
                {"type": "tool_use", "id": "u", "name": "Bash", "input": {"command": "ls"}}
            ],
        },
    },
    {
        "type": "control_request",
        "request_id": "r",
        "request": {"tool_name": "Bash", "input": {"command": "ls"}},
    },
    {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 9}},
    {"type": "result", "subtype": "success", "result": "Done.", "usage": {"output_tokens": 2}},
)
CODEX = lines(
    reply("thread", thread={"id": "s"}, model="m"),
    reply("prompt", turn={"id": "t"}),
    notice("item/started", item={"type": "commandExecution", "id": "i", "command": "sh -c ls"}),
    {"id": 1, **notice("item/commandExecution/requestApproval", command="/bin/sh -c 'cat a'")},
    notice(
        "thread/tokenUsage/updated",
        tokenUsage={
            "total": {"inputTokens": 5},
            "last": {"inputTokens": 5},
            "modelContextWindow": 1000,
        },
    ),
    notice("turn/completed", turn={"id": "t", "error": {"message": "model m does not exist"}}),
)
PI = lines(
    {
        "type": "response",
        "id": f"{TURN}/state",
        "success": True,
        "data": {"model": {"provider": "p", "id": "m", "contextWindow": 1000}},
    },
    {"type": "response", "id": f"{TURN}/prompt", "success": True},
    {
        "type": "message_end",
        "message": {
            "role": "assistant",
            "content": [{"text": "Done."}],
            "usage": {"input": 5, "cost": {"total": 0.5}},
            "stopReason": "toolUse",
        },
    },
    {"type": "tool_execution_start", "toolCallId": "u", "toolName": "bash", "args": {"path": "a"}},
    {"type": "agent_settled"},
)
ACP = lines(
    reply("new", sessionId="s", configOptions=[{"id": "o", "category": "model"}]),
    update("agent_message_chunk", content={"text": "Error: done."}),
    update("tool_call", toolCallId="u", kind="execute", rawInput={"command": "ls"}),
    update("usage_update", used=5, size=1000, cost={"amount": 0.5, "currency": "USD"}),
    {
        "id": 1,
        **notice(
            "session/request_permission",
            toolCall={"toolCallId": "u"},
            options=[{"optionId": "a", "kind": "allow_once"}],
        ),
    },
    reply("prompt", stopReason="end_turn", usage={"inputTokens": 5, "outputTokens": 2}),
    {"id": f"{TURN}/prompt", "error": {"code": 1, "message": "401", "data": {"details": "key"}}},
)

CLAIM = 'It works (e.g. "so").\nDone. `<promise>NEXT</promise>`.'
VERDICT = "It holds. **Final verdict:** <verdict>PASS</verdict>."
LIMITS = (
    "You've hit your weekly limit · resets Feb 3, 2027 at 5:30pm (Europe/Berlin)",
    "Usage limit reached|1798761600, try again in 1.5 hours and 2 min or 2027-01-01T10:00:00+01:00",
)
OUTPUT = (
    "2027-01-01T10:00:00.5Z \x1b[31mFAILED\x1b]0;t\x07 test_a in 1.5s (pid 12) /tmp/x ..F\n"
    'Error: password = "made-up-1a2" at https://me:made-up@localhost?sig=a Bearer a1 sk-a eyJa.\n'
    "-----BEGIN PRIVATE KEY-----\nbWFkZSB1cCBmb3IgYSB0ZXN0\n-----END PRIVATE KEY-----\u200d\n"
)
SETTINGS = """\
max_iterations = 5
max_time = "1h 30m"
max_cost = 2.5
limit_pattern = ["wait (?P<reset>.{1,9})"]
protect = ["docs/**"]
notify_webhook = "http://localhost/hook"
sensor_overlay = '{"unit": {"role": "final"}}'
[checks.unit]
command = "pytest"
files = ["out/**/*.xml"]
role = "final"
"""
MARKDOWN = """\
# High priority
- [ ] One <!-- note --> `a`
  1. [x] Two
```sh
make
```
## Validation Commands
- Unit: `make test`
### Task 1: Three
- [ ] Four
"""
PRD = lines(
    {
        "userStories": [
            {"id": 1, "title": "One", "priority": 1.5, "acceptanceCriteria": ["a"]},
            {"id": "b", "title": "Two", "passes": False, "dependsOn": [1]},
        ]
    }
)
RALPHY = lines({"tasks": [{"title": "One", "completed": False, "description": "a"}]})
RALPHY_YAML = 'tasks:\n  - title: "One"\n    completed: false\n  - {title: Two, description: a}\n'
ITEM = {"category": "a", "description": "One", "steps": ["b"], "passes": False}
BUNDLE = lines(
    {
        "version": 1,
        "items": [ITEM | {"regression_notes": ""}],
        "runtime_contract": {
            "source_docs": [".ralph/plan.md"],
            "verification_gates": [{"name": "a", "command": "true"}],
        },
    }
)
LOOP = f"""\
---
running: true
iteration: 2
max_iterations: 9
loop_token: "a"
git_head: "b"
owner_heartbeat_at: "2027-01-01T10:00:00Z"
progress_size: 1
progress_hash: "c"
source_doc_hashes: "{{}}"
bundle_items_snapshot: {json.dumps(json.dumps([ITEM]))}
---
Mend it.
"""
FRAGMENT = '<!-- a -->\n---\nextends: "treadle"\ninject_into: [session_start]\n---\nBe brief.\n'
HARNESS = lines(
    {
        "focuses": {"f": {"prompt": "Judge"}},
        "hooks": 1,
        "sensors": {
            "a": {"source": {"files": ["*.xml"]}, "output": {"format": "junit"}, "role": "final"},
            "b": {"source": {"focus": "f"}},
        },
    }
)
JUNIT = """\
<?xml version="1.0" encoding="utf-8"?>
<testsuite name="s" failures="1">
<testcase classname="c" name="a"><failure message="no">E &lt; 1</failure></testcase>
</testsuite>
"""
SARIF = lines(
    {
        "version": "2.1.0",
        "runs": [
            {
                "tool": {"driver": {"rules": [{"id": "r"}]}},
                "results": [
                    {
                        "ruleIndex": 0,
                        "level": "error",
                        "message": {"text": "No"},
                        "locations": [{"physicalLocation": {"region": {"startLine": 1}}}],
                    }
                ],
            }
        ],
    }
)

PACKAGE = json.dumps({"name": "a", "jest": {"bail": 1}, "scripts": {"test": "jest"}}, indent=1)
PYPROJECT = '[project]\nname = "a"\n\n[tool.pytest.ini_options]\naddopts = ["-q", 1]\n'
CARGO = '[package]\nname = "a"\nautotests = true\n\n[[test]]\nname = "b"\n'
SETUP_CFG = "[metadata]\nname = a\n\n[tool:pytest]\naddopts = -q\n"
POM = "<project>\n<skipTests>false</skipTests>\n<plugin><id>surefire</id></plugin>\n</project>\n"
GRADLE = 'plugins { id "java" } // a\ntest {\n  /* b */ include "\\"c"\n}\n'
RUST = "fn a() { r#\"b\"#; '{' }\n\n#[cfg(test)]\nmod tests { /* c */ fn d() {} }\n"
MAKEFILE = """\
include more.mk
export RUN += pytest $(FLAGS) \\
  -q
define FLAGS
-x $(RUN)
endef
.PHONY: test
test: lint a.o
\t@$(RUN) $<
lint:; ruff check
%.o: %.c
"""
SCRIPT = """\
#!/bin/sh
cd "$(dirname $0)" # here
A=${B:-tests}
for f in a b; do env C=1 timeout 5 python -m pytest $A > out | diff - `pwd`; done
sh -c 'npm run test' && make -C . test
"""

EXPORT = exported()
TRAJECTORY = lines(
    {"type": "session_start", "timestamp": "2027-01-01T10:00:00Z", "data": {"task": "Mend it"}},
    {"type": "turn_start", "turn": 1},
    {"type": "sensor_result", "data": {"name": "a", "exit_code": 1, "duration_ms": 5}},
    {"kind": "session_end", "exit_code": 10, "total_tokens": 5},
)
CONTROL = lines({"action": "replace_feedback", "feedback": "Try again"})
REQUEST = lines(
    {
        "version": 1,
        "id": "a",
        "body": {
            "type": "Run",
            "folder": "/a",
            "environment": {"A": "b"},
            "settings": {"max_iterations": 5},
        },
    }
)
JOB = lines({"id": 1, "name": "a", "labels": ["b"], "steps": [{"name": "c", "status": "queued"}]})
COMPLAINT = lines({"message": "Validation Failed", "errors": [{"message": "a"}, "b"]})
REMARKS = lines(
    {"id": 1, "user": {"login": "a"}, "state": "approved", "body": " /treadle: mend it"},
    {"id": 2, "user": {"login": "a"}, "path": "b", "line": 3, "pull_request_review_id": 1},
)
DELIVERIES = (
    lines({"action": "a", "repository": {"full_name": "acme/shop"}}),
    'payload=%7B"repository":{"full_name":"a/b"}%7D',
)
REMOTES = ("git@github.com:acme/shop.git", "ssh://me:a@github.com:22/acme/shop/")
TEAM = "## Members\n<!-- a -->\n| Name | Role |\n|---|---|\n| **[Ash](a)** | QA \\| lead |\n"
ROUTING = "| Work Type | Agent | Examples |\n|---|---|---|\n| Tests | Ash (qa) | a, `b` |\n"
FORM = "max_iterations=5&max_time=1h&max_cost=2.5&check=a\nb&limit_pattern=a{1}&sandbox=none"
PATCH = "diff --git a/x b/x\nindex 1..2\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\nCut short"
