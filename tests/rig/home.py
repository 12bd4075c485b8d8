"""A scratch HOME and an environment that point every agent at the scripted model."""

import json
from pathlib import Path

# For each agent, two models that it knows and that take an effort.
MODELS = {"claude": ("claude-opus-4-6", "claude-sonnet-4-6"), "codex": ("gpt-5.4", "gpt-5.5")}

GIT = """\
[user]
name = Rig
email = rig@example.invalid
[init]
defaultBranch = main
"""

CODEX = """\
model = "{model}"
model_provider = "rig"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
[model_providers.rig]
name = "rig"
base_url = "{url}/v1"
env_key = "RIG_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 1
"""


def furnish(home: Path, url: str, model: str | None = None) -> dict[str, str]:
    """Write each agent's configuration, and return the variables that go with it.

    Claude Code, Codex, pi and Gemini retry a failed request once, and not on and on.
    """
    pi_model = {
        "id": "scripted",
        "reasoning": True,
        "contextWindow": 200_000,
        "cost": {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75},
    }
    pi = {"baseUrl": url, "api": "anthropic-messages", "apiKey": "dummy", "models": [pi_model]}
    opencode = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
        "models": {
            "scripted": {
                "limit": {"context": 200_000, "output": 8000},
                "cost": {"input": 3, "output": 15},
            },
            "thinker": {"limit": {"context": 200_000, "output": 8000}, "reasoning": True},
        },
    }
    files = {
        ".gitconfig": GIT,
        ".config/treadle/treadle.toml": "review = false\n",  # Few scripts have a verdict in them.
        ".codex/config.toml": CODEX.format(url=url, model=model or "scripted"),
        ".claude/settings.json": {"model": model} if model else {},
        ".pi/agent/settings.json": {
            "defaultProvider": "rig",
            "defaultModel": "scripted",
            "retry": {"maxRetries": 1, "baseDelayMs": 10},
        },
        ".gemini/settings.json": {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "maxAttempts": 2},
            "model": {"name": model or "scripted"},
        },
        ".pi/agent/models.json": {"providers": {"rig": pi}},
        ".config/opencode/opencode.json": {
            "model": "rig/scripted",
            "autoupdate": False,
            "share": "disabled",
            "enabled_providers": ["rig"],
            "provider": {"rig": opencode},
        },
    }
    for name, content in files.items():
        path = home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    return {
        "HOME": str(home),
        # Claude Code
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
        # Codex
        "RIG_KEY": "dummy",
        # pi
        "PI_OFFLINE": "1",
        "PI_TELEMETRY": "0",
        # OpenCode
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "npm_config_offline": "true",
        # Gemini CLI
        "GEMINI_API_KEY": "dummy",
        "GOOGLE_GEMINI_BASE_URL": url,
        # Copilot
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_MODEL": "scripted",
        "COPILOT_OFFLINE": "true",
        "COPILOT_PROVIDER_API_KEY": "dummy",
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
    }
