"""Reading what an agent asks of a model, in any of the four APIs."""

import json
from typing import Any

Json = dict[str, Any]

SETTINGS = ("thinking", "output_config", "reasoning", "reasoning_effort")


def texts(content: Any) -> list[str]:
    """The text parts of a message's content, in any API."""
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content or [] if isinstance(part.get("text"), str)]


def from_google(path: str, body: Json) -> Json:
    """A request to Google's API in the shape of Chat Completions. Its path names the model."""
    model, _, method = path.rpartition("/")[2].partition(":")
    messages: list[Json] = []
    for item in body["contents"]:
        role = "assistant" if item.get("role") == "model" else "user"
        messages.append({"role": role, "content": item["parts"]})
        results = (part["functionResponse"] for part in item["parts"] if "functionResponse" in part)
        messages += ({"role": "tool", "content": json.dumps(one["response"])} for one in results)
    tools = [
        {"name": tool["name"], "parameters": tool.get("parametersJsonSchema")}
        for group in body.get("tools") or []
        for tool in group.get("functionDeclarations", [])
    ]
    return {"model": model, "stream": "stream" in method, "messages": messages, "tools": tools}


def history(body: Json) -> list[Json]:
    items = body.get("messages") or body.get("input") or []
    return [{"role": "user", "content": items}] if isinstance(items, str) else items


def offered_tools(body: Json) -> dict[str, Json]:
    """Map the name of each tool in the request to the JSON schema of its arguments."""
    found: dict[str, Json] = {}
    tools = list(body.get("tools") or [])
    for item in history(body):  # Codex puts them in the input, in namespaces, for newer models.
        for group in item.get("tools") or []:
            tools += group.get("tools", [group])
    for tool in tools:
        spec = tool.get(tool.get("type"), tool)
        name = spec.get("name") or spec.get("type")
        found[name] = spec.get("input_schema") or spec.get("parameters") or {}
    return found


def effort(body: Json) -> str | None:
    holder = body.get("output_config") or body.get("reasoning") or {}
    return holder.get("effort") or body.get("reasoning_effort")


def describe(body: Json) -> Json:
    """What the log keeps of a request."""
    user: list[str] = []
    results: list[str] = []
    answered = 0
    for item in history(body):
        role, content, kind = item.get("role"), item.get("content"), item.get("type", "")
        if role == "user":
            user += texts(content)
            for part in content if isinstance(content, list) else []:
                if part.get("type") == "tool_result":
                    results.append("".join(texts(part.get("content"))))
        elif role == "tool" or kind.endswith("_call_output"):
            results.append("".join(texts(item.get("output", content))))
        elif role == "assistant" or kind.endswith("_call"):
            answered = len(user)
    return {
        "model": body.get("model"),
        "settings": {key: body[key] for key in SETTINGS if key in body},
        "effort": effort(body),
        "tools": list(offered_tools(body)),
        "user_messages": user,
        "new_user_messages": user[answered:],
        "tool_results": results,
    }
