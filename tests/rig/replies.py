"""A step of the script in the APIs of Anthropic, OpenAI (Responses and Chat) and Google."""

import json
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from tests.rig.requests import Json, offered_tools

CODE_TOOL = "exec"  # Codex's "code mode": takes JavaScript that calls the real tools.
SHELL_TOOLS = ("bash", "run_shell_command", "exec_command", CODE_TOOL)


@dataclass(frozen=True)
class Reply:
    """One model answer. `fresh` and `cached` are disjoint counts of input tokens."""

    model: str
    text: str
    tool: str | None
    args: Json
    fresh: int
    cached: int
    output: int
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:20])


def shell_call(command: str, tools: dict[str, Json]) -> tuple[str, Json]:
    """Fit a command line to whichever shell tool the request offers."""
    name = next((n for known in SHELL_TOOLS for n in tools if n.lower() == known), None)
    if name is None:
        raise LookupError(f"no shell tool among {sorted(tools)}")
    args: Json = {"cmd" if name.startswith("exec") else "command": command}
    if "description" in tools[name].get("required", []):
        args["description"] = "Run a scripted command"
    return name, args


def build_reply(step: Json, body: Json) -> Reply:
    tool = step.get("tool")
    args: Json = {}
    if "shell" in step:
        tool, args = shell_call(step["shell"], offered_tools(body))
    usage = step.get("usage", {})
    return Reply(
        model=body.get("model", "scripted"),
        text=step.get("say", "" if tool else "ok"),
        tool=tool,
        args=args | step.get("args", {}),
        fresh=usage.get("input", 100),
        cached=usage.get("cached", 0),
        output=usage.get("output", 10),
    )


def anthropic_message(reply: Reply) -> Json:
    content: list[Json] = [{"type": "text", "text": reply.text}] if reply.text else []
    if reply.tool:
        call = {"id": f"toolu_{reply.id}", "name": reply.tool, "input": reply.args}
        content.append({"type": "tool_use", **call})
    return {
        "id": f"msg_{reply.id}",
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": content,
        "stop_reason": "tool_use" if reply.tool else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": reply.fresh,
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": reply.cached,
            "output_tokens": reply.output,
        },
    }


def anthropic_events(reply: Reply) -> Iterator[Json]:
    message = anthropic_message(reply)
    usage = message["usage"] | {"output_tokens": min(1, reply.output)}
    opening: Json = message | {"content": [], "stop_reason": None, "usage": usage}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = block | {"text": ""}, {"type": "text_delta", "text": reply.text}
        else:
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.args)}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": reply.output}}
    yield {"type": "message_stop"}


def responses_object(reply: Reply) -> Json:
    output: list[Json] = []
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        message = {"id": f"msg_{reply.id}", "role": "assistant", "content": content}
        output.append({"type": "message", "status": "completed", **message})
    ids = {"id": f"fc_{reply.id}", "call_id": f"call_{reply.id}"}
    if reply.tool == CODE_TOOL:
        code = f"text(await tools.exec_command({json.dumps(reply.args)}))"
        output.append({"type": "custom_tool_call", "name": CODE_TOOL, "input": code, **ids})
    elif reply.tool:
        call = {"name": reply.tool, "arguments": json.dumps(reply.args)}
        output.append({"type": "function_call", "status": "completed", **ids, **call})
    return {
        "id": f"resp_{reply.id}",
        "object": "response",
        "created_at": int(time.time()),
        "model": reply.model,
        "status": "completed",
        "output": output,
        "usage": {
            "input_tokens": reply.fresh + reply.cached,
            "input_tokens_details": {"cached_tokens": reply.cached},
            "output_tokens": reply.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.fresh + reply.cached + reply.output,
        },
    }


def responses_events(reply: Reply) -> Iterator[Json]:
    response = responses_object(reply)
    opening: Json = response | {"status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": opening}
    for index, item in enumerate(response["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            yield {"type": "response.output_item.added", **at, "item": item | {"content": []}}
            at["content_index"] = 0
            part = item["content"][0] | {"text": ""}
            yield {"type": "response.content_part.added", **at, "part": part}
            yield {"type": "response.output_text.delta", **at, "delta": reply.text}
        elif item["type"] == "function_call":
            yield {"type": "response.output_item.added", **at, "item": item | {"arguments": ""}}
            delta = item["arguments"]
            yield {"type": "response.function_call_arguments.delta", **at, "delta": delta}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": response}


def chat_completion(reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": reply.text or None}
    if reply.tool:
        function = {"name": reply.tool, "arguments": json.dumps(reply.args)}
        call = {"index": 0, "id": f"call_{reply.id}", "type": "function", "function": function}
        message["tool_calls"] = [call]
    finish = "tool_calls" if reply.tool else "stop"
    return {
        "id": f"chatcmpl-{reply.id}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": reply.model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": reply.fresh + reply.cached,
            "prompt_tokens_details": {"cached_tokens": reply.cached},
            "completion_tokens": reply.output,
            "total_tokens": reply.fresh + reply.cached + reply.output,
        },
    }


def chat_events(reply: Reply) -> Iterator[Json]:
    whole = chat_completion(reply)
    choice = whole["choices"][0]
    chunk = whole | {"object": "chat.completion.chunk", "usage": None}
    body = {"index": 0, "delta": choice["message"], "finish_reason": None}
    end = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
    yield chunk | {"choices": [body]}
    yield chunk | {"choices": [end], "usage": whole["usage"]}


def google_response(reply: Reply) -> Json:
    parts: list[Json] = [{"text": reply.text}] if reply.text else []
    if reply.tool:
        parts.append({"functionCall": {"name": reply.tool, "args": reply.args}})
    return {
        "responseId": reply.id,
        "modelVersion": reply.model,
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": reply.fresh + reply.cached,
            "cachedContentTokenCount": reply.cached,
            "candidatesTokenCount": reply.output,
            "totalTokenCount": reply.fresh + reply.cached + reply.output,
        },
    }


def google_events(reply: Reply) -> Iterator[Json]:
    yield google_response(reply)


@dataclass(frozen=True)
class Api:
    name: str
    whole: Callable[[Reply], Json]
    events: Callable[[Reply], Iterator[Json]]
    trailer: str = ""


GOOGLE = Api("google", google_response, google_events)
APIS = {
    ":generateContent": GOOGLE,
    ":streamGenerateContent": GOOGLE,
    "/messages": Api("anthropic", anthropic_message, anthropic_events),
    "/responses": Api("responses", responses_object, responses_events),
    "/chat/completions": Api("chat", chat_completion, chat_events, "data: [DONE]\n\n"),
}
