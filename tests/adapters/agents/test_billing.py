import pytest

from tests.support.project import write_script
from treadle.actors.agent import agent_named
from treadle.adapters.agents.billing import billed_keys

VALUE = "a-value-for-nobody"
NAMES = "ANTHROPIC_API_KEY CODEX_API_KEY OPENAI_API_KEY GEMINI_API_KEY COPILOT_PROVIDER_API_KEY"
INHERITED = dict.fromkeys(NAMES.split(), VALUE) | {"ANTHROPIC_AUTH_TOKEN": ""}


@pytest.mark.parametrize(
    ("agent", "names"),
    [
        ("claude", ["ANTHROPIC_API_KEY"]),
        ("copilot", ["COPILOT_PROVIDER_API_KEY"]),
        ("command:cat | /opt/bin/claude -p", ["ANTHROPIC_API_KEY"]),
        ("acp:npx claude-agent-acp", ["ANTHROPIC_API_KEY"]),
        ("command:codex  exec -", ["CODEX_API_KEY"]),
        ("command:ANTHROPIC_API_KEY= claude -p", []),
        ("command:~/.claude/mine --model claude-opus-4-6", []),
        ("codex", []),
        ("gemini", []),
        ("pi", []),
    ],
)
def test_only_a_key_that_wins_over_a_sign_in_is_named(agent, names):
    assert [name for _, name in billed_keys(agent_named(agent), INHERITED)] == names


def test_the_doctor_and_a_run_name_the_key_and_never_its_value(project):
    write_script(project.bin / "claude", "echo 1.2.3")
    assert "ANTHROPIC_API_KEY" not in project.treadle("doctor").out
    project.environment["ANTHROPIC_API_KEY"] = VALUE

    for command in (project.treadle("doctor"), project.run("--fallback-agent=claude")):
        said = " ".join((command.out + command.err).split())
        assert said.count("ANTHROPIC_API_KEY is set, so claude bills that key") == 1
        assert VALUE not in said
