import json
import time
from email.utils import formatdate

import pytest

from treadle.actors.inbox import Choice
from treadle.actors.outbox import Notification, Notify, Target
from treadle.adapters.home import Home
from treadle.adapters.notify import formats
from treadle.adapters.notify.poster import seconds_asked
from treadle.adapters.sandbox import SandboxPaths
from treadle.app.effects.context import EffectContext
from treadle.app.effects.notifications import send, spec_of
from treadle.engine.jobs.launcher import open_launcher

ODD = "--help <!channel> <b>&</b> \\n \x1b[2J\0é\r\nPriority: min"


def news(summary=ODD, evidence=ODD):
    choices = (Choice("answer", "treadle answer t.1 TEXT", "answer the agent"),)
    return Notification(
        "inbox", "t", "blocked", "t needs you (blocked)", summary, "t.1", evidence, choices
    )


def test_slack_gets_no_mention():
    body = formats.as_slack(news()).body
    assert "<" not in body and "&lt;!channel&gt;" in body
    assert {block["text"]["type"] for block in json.loads(body)["blocks"]} == {"plain_text"}


def test_ntfy_gets_outside_text_only_in_the_body():
    post = formats.as_ntfy(news())
    assert post.headers == formats.as_ntfy(news("", "")).headers
    assert "<!channel>" in post.body and "\x1b" not in post.body


@pytest.mark.parametrize("character", "&🧵\n")
def test_long_news_fits_each_service_and_keeps_its_commands(character):
    long = news("a" + character * 9_000, "b" + character * 90_000)
    slack = json.loads(formats.as_slack(long).body)["blocks"][1]["text"]["text"]
    ntfy = formats.as_ntfy(long).body
    assert len(slack) <= 3_000 and len(ntfy.encode()) <= 4_096
    assert "treadle answer t.1" in slack and "treadle answer t.1" in ntfy


def test_the_desktop_gets_text_as_operands():
    title = "t needs you (blocked)"
    body = "--help &lt;!channel&gt; &lt;b&gt;&amp;&lt;/b&gt; \\\\n é"
    assert formats.desktop(news(), "linux")[-3:] == ["--", title, body]
    assert formats.desktop(news('" & beep'), "darwin")[-3:] == ["--", title, '" & beep']


def test_the_applescript_names_its_arguments_with_no_reserved_word():
    command = formats.desktop(news(), "darwin")
    assert command[:3] == ["osascript", "-e", "on run argv"]
    assert "given" not in " ".join(command)


def test_no_program_comes_from_a_sandboxed_workspace(tmp_path):
    effect = Notify("notify-1-1", Target("command", "tell", distrusted="/project"), news())
    spec = spec_of(effect, Home(tmp_path), {"PATH": "/project/.venv/bin:/usr/bin"})
    assert spec.env["PATH"] == "/usr/bin"


@pytest.mark.parametrize(
    ("target", "error", "final"),
    [
        (Target("command", "while :; do :; done"), "timed out after 0.2s", False),
        (Target("desktop"), "is not on PATH", True),
    ],
)
async def test_a_target_that_hangs_or_is_missing_is_a_failure(tmp_path, target, error, final):
    home = Home(tmp_path)
    async with open_launcher() as launcher:
        context = EffectContext(
            home.spool("t"), launcher, {"PATH": str(tmp_path)}, SandboxPaths(tmp_path, home)
        )
        result = await send(context, Notify("notify-1-1", target, news(), seconds=0.2))
    assert error in result.error and result.final == final


def test_retry_after_is_seconds_or_a_date_or_nothing():
    assert seconds_asked("120") == 120
    assert seconds_asked(formatdate(time.time() + 3600, usegmt=True)) == pytest.approx(3600, abs=60)
    odd = ("", "soon", "-5", "9" * 400, formatdate(0, usegmt=True))
    assert {seconds_asked(value) for value in odd} == {0}
