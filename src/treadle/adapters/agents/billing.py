"""The variables that make an agent pay for each request, though it is signed in to a subscription.

The other agents prefer their sign-in to a variable, as Codex does when it is an app server.
"""

import re
from collections.abc import Iterator, Mapping

from treadle.actors.agent import Agent

# By the words in an agent's name or command.
KEYS = {
    "claude": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "codex exec": ("CODEX_API_KEY",),
    "copilot": ("COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN"),
}


def billed_keys(agent: Agent, environment: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each program that the agent runs, with the name of a key that it would bill."""
    command = " ".join((agent.command or agent.name).split())
    for program, names in KEYS.items():
        # A model's name, such as claude-opus-4-6, is no program.
        if re.search(rf"(?<![\w.-]){program}(?:(?:-code|-agent)(?:-acp)?)?(?![\w./-])", command):
            inherited = (name for name in names if f"{name}=" not in command)
            yield from ((program, name) for name in inherited if environment.get(name))
