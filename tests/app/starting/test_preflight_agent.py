"""No setting is ignored: an agent that cannot honour one is refused."""

import pytest

from tests.support.project import NAME, write_script
from treadle.actors.checks import Check, JudgePrompt
from treadle.actors.settings import Settings
from treadle.app.starting.preflight import vet_agent, with_blocked_tools
from treadle.errors import TreadleError

COMMAND = {"agent_command": "true"}


@pytest.fixture
def vet(tmp_path):
    for program in ("pi", "codex"):
        write_script(tmp_path / program, "exit 1")

    def vet(settings, **variables):
        environment = {"PATH": str(tmp_path), **variables}
        settings = with_blocked_tools(Settings(**{"agent": "command", **settings}), environment)
        vet_agent(settings, tmp_path, environment)
        return settings

    return vet


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({**COMMAND, "model": "m"}, "the agent command cannot honour --model"),
        ({**COMMAND, "effort": "low"}, "cannot honour --effort"),
        ({**COMMAND, "max_tokens": 5}, "cannot honour --max-tokens"),
        ({**COMMAND, "block_tools": ("bash",)}, "cannot honour --block-tool"),
        ({"agent": "codex", "max_cost": 1}, "--max-cost. .* an agent that reports cost"),
        ({"agent": "pi", "permissions": "deny"}, '"pi" cannot honour --permissions'),
        (
            {"agent": "pi", "max_cost": 1, "fallback_agent": "codex"},
            'fallback agent "codex" cannot',
        ),
        ({"agent": "pi", "fallback_agent": "claude"}, "not found on PATH.* --fallback-agent"),
        ({"agent": "pi", "fallback_agent": "clod"}, 'unknown fallback agent "clod"'),
        ({"agent": "pi", "fallback_agent": "command:absent"}, '"absent" was not found'),
        ({"agent": "acp:absent --acp"}, '"absent" was not found'),
        ({**COMMAND, "review": True, "reviewer": "claude"}, "not found on PATH.* --reviewer"),
        ({**COMMAND, "review": True, "reviewer": "clod@m"}, 'unknown reviewer "clod"'),
        (
            {"agent": "pi", "max_cost": 1, "review": True, "reviewer": "codex"},
            'reviewer "codex" cannot honour --max-cost',
        ),
        (
            {**COMMAND, "checks": (Check("tidy", JudgePrompt("judge", "Tidy?", "claude")),)},
            'judge "claude" was not found.* the check "tidy"',
        ),
        ({"agent": "acp: "}, "unknown agent"),
        ({"agent": "pi:large"}, "unknown agent"),
        ({"agent": "command:true"}, "give --agent-command"),
    ],
)
def test_what_cannot_work_is_named(vet, settings, said):
    with pytest.raises(TreadleError, match=said):
        vet(settings)


def test_a_model_and_an_effort_do_not_bind_the_fallback(vet):
    assert vet({"agent": "pi", "model": "m", "effort": "low", "fallback_agent": "command:true"})


def test_the_variable_adds_to_the_blocked_tools(vet):
    settings = vet({"agent": "pi", "block_tools": ("a",)}, RALPH_BLOCKED_TOOLS=" b, a,,c ")
    assert settings.block_tools == ("a", "b", "c")


def test_the_variable_is_named_when_it_is_the_cause(project):
    project.environment["RALPH_BLOCKED_TOOLS"] = "ask_user"
    refused = project.treadle("run", "Mend it", "--agent-command", "agent", code=1)
    assert "the variable RALPH_BLOCKED_TOOLS. Unset it" in refused.err
    assert not project.events("TrackStarted")


def test_resume_refuses_a_setting_too(project):
    run = ("run", "Mend it", "--name", NAME, "--agent-command", "true", "--max-turns", "1")
    project.treadle(*run, code=10)
    refused = project.treadle("resume", NAME, "--max-turns=2", "--max-cost=1", code=1)
    assert "cannot honour --max-cost" in refused.err
