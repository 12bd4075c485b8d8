"""News in the form that each target takes. In none of them can it be more than text."""

from html import escape

import msgspec

from treadle.actors.outbox import Notification
from treadle.engine.actor import Value
from treadle.text.excerpts import clip, headline
from treadle.text.redaction import strip_controls

SUMMARY_CHARACTERS = 300
EVIDENCE_CHARACTERS = 1_200  # About a phone's screen.
SLACK_CHARACTERS = 3_000  # Slack refuses a longer section.
NTFY_BYTES = 4_000  # ntfy makes an attachment of a message over 4,096.

JSON = {"Content-Type": "application/json"}


class Post(Value, frozen=True):
    headers: dict[str, str]
    body: str


def summary(news: Notification) -> str:
    return strip_controls(headline(news.summary, SUMMARY_CHARACTERS))


def text(news: Notification, evidence_characters: int = EVIDENCE_CHARACTERS) -> str:
    """What happened, the evidence, and what to type. The evidence cannot pass for the last."""
    evidence = "" if news.evidence in news.summary else news.evidence
    lines = strip_controls(evidence).splitlines()
    quoted = clip("\n".join(f"│ {line}" for line in lines), evidence_characters)
    commands = "\n".join(f"{choice.command}  # {choice.effect}" for choice in news.choices)
    return "\n\n".join(filter(None, (summary(news), quoted, commands))) or news.title


def variables(news: Notification) -> dict[str, str]:
    return {
        "TREADLE_EVENT": news.event,
        "TREADLE_TRACK": news.track,
        "TREADLE_KIND": news.kind,
        "TREADLE_ITEM": news.id or "",
        "TREADLE_TITLE": news.title,
        "TREADLE_SUMMARY": summary(news),
        "TREADLE_TEXT": text(news),
    }


def as_json(news: Notification) -> Post:
    return Post(JSON, msgspec.json.encode(news).decode())


def as_slack(news: Notification) -> Post:
    """Slack finds mentions and links between angle brackets, and never in `plain_text`."""
    body = clip(escape(text(news), quote=False), SLACK_CHARACTERS)
    blocks = [
        {"type": kind, "text": {"type": "plain_text", "text": words, "emoji": False}}
        for kind, words in (("header", news.title), ("section", body))
    ]
    preview = escape(f"{news.title}: {summary(news)}", quote=False)
    message = {"text": preview, "mrkdwn": False, "blocks": blocks}
    return Post(JSON, msgspec.json.encode(message).decode())


def as_ntfy(news: Notification) -> Post:
    """Outside text goes only in the body: a title is a track's name and Treadle's own words."""
    headers = {
        "Content-Type": "text/plain; charset=utf-8",
        "Title": news.title,
        "Priority": "high" if news.event == "inbox" else "default",
    }
    body = text(news)
    if len(body.encode()) > NTFY_BYTES:
        body = text(news, EVIDENCE_CHARACTERS // 4)
    return Post(headers, body)


POSTS = {"json": as_json, "slack": as_slack, "ntfy": as_ntfy}


def desktop(news: Notification, platform: str) -> list[str]:
    if platform == "darwin":
        script = "display notification (item 2 of given) with title (item 1 of given)"
        lines = ("-e", "on run given", "-e", script, "-e", "end run")
        return ["osascript", *lines, "--", news.title, summary(news)]
    # notify-send reads backslash escapes in the body, and the desktop then reads markup.
    body = escape(summary(news), quote=False).replace("\\", "\\\\")
    return ["notify-send", "--app-name=Treadle", "--", news.title, body]
