"""A notification in the format of each target, escaped so that it is never read as markup."""

from html import escape

import msgspec

from treadle.actors.outbox import Notification
from treadle.engine.actor import Value
from treadle.text.redaction import strip_controls
from treadle.text.shorten import clip, clip_sections, headline

SUMMARY_CHARACTERS = 300
EVIDENCE_CHARACTERS = 1_200  # About a phone's screen.
SLACK_CHARACTERS = 3_000  # Slack refuses a longer section.
NTFY_BYTES = 4_000  # ntfy makes an attachment of a message over 4,096.

JSON = {"Content-Type": "application/json"}


class Post(Value, frozen=True):
    headers: dict[str, str]
    body: str


def summary(notification: Notification) -> str:
    return strip_controls(headline(notification.summary, SUMMARY_CHARACTERS))


def text(notification: Notification, evidence_characters: int = EVIDENCE_CHARACTERS) -> str:
    """What happened, the evidence, and what to type. Evidence is quoted, unlike the commands."""
    evidence = "" if notification.evidence in notification.summary else notification.evidence
    lines = clip_sections(strip_controls(evidence), evidence_characters).splitlines()
    quoted = "\n".join(f"│ {line}" for line in lines)
    commands = "\n".join(f"{choice.command}  # {choice.effect}" for choice in notification.choices)
    return (
        "\n\n".join(filter(None, (summary(notification), quoted, commands))) or notification.title
    )


def variables(notification: Notification) -> dict[str, str]:
    return {
        "TREADLE_EVENT": notification.event,
        "TREADLE_TRACK": notification.track,
        "TREADLE_KIND": notification.kind,
        "TREADLE_ITEM": notification.id or "",
        "TREADLE_TITLE": notification.title,
        "TREADLE_SUMMARY": summary(notification),
        "TREADLE_TEXT": text(notification),
    }


def as_json(notification: Notification) -> Post:
    return Post(JSON, msgspec.json.encode(notification).decode())


def as_slack(notification: Notification) -> Post:
    """Slack finds mentions and links between angle brackets, and never in `plain_text`."""
    body = clip(escape(text(notification), quote=False), SLACK_CHARACTERS)
    blocks = [
        {"type": kind, "text": {"type": "plain_text", "text": words, "emoji": False}}
        for kind, words in (("header", notification.title), ("section", body))
    ]
    preview = escape(f"{notification.title}: {summary(notification)}", quote=False)
    message = {"text": preview, "mrkdwn": False, "blocks": blocks}
    return Post(JSON, msgspec.json.encode(message).decode())


def as_ntfy(notification: Notification) -> Post:
    """Outside text goes only in the body: a title is a track's name and Treadle's own words."""
    headers = {
        "Content-Type": "text/plain; charset=utf-8",
        "Title": notification.title,
        "Priority": "high" if notification.event == "inbox" else "default",
    }
    body = text(notification)
    if len(body.encode()) > NTFY_BYTES:
        body = text(notification, EVIDENCE_CHARACTERS // 4)
    return Post(headers, body)


POSTS = {"json": as_json, "slack": as_slack, "ntfy": as_ntfy}


def desktop(notification: Notification, platform: str) -> list[str]:
    if platform == "darwin":
        script = "display notification (item 2 of argv) with title (item 1 of argv)"
        lines = ("-e", "on run argv", "-e", script, "-e", "end run")
        return ["osascript", *lines, "--", notification.title, summary(notification)]
    # notify-send reads backslash escapes in the body, and the desktop then reads markup.
    body = escape(summary(notification), quote=False).replace("\\", "\\\\")
    return ["notify-send", "--app-name=Treadle", "--", notification.title, body]
