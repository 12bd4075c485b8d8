"""Choosing the agent, and refusing one that is missing or cannot honour the settings."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from treadle.actors.agent import Agent, agent_named
from treadle.actors.settings import Settings
from treadle.adapters.agents.dialect import Ability
from treadle.adapters.agents.registry import KINDS, PROGRAMS, dialect_for
from treadle.app.starting.preflight import vet_command
from treadle.errors import TreadleError

BLOCKED_TOOLS = "RALPH_BLOCKED_TOOLS"

Demand = tuple[Ability, str, str]
"""An ability that is needed, what needs it, and how to do without."""


def with_agent(settings: Settings, environment: Mapping[str, str]) -> Settings:
    """Choose the agent on PATH, for settings that name none."""
    for name, program in PROGRAMS.items():
        if shutil.which(program, path=environment.get("PATH")):
            return replace(settings, agent=name)
    raise TreadleError(
        f"no agent was found on PATH. Install one of {', '.join(PROGRAMS.values())}, "
        "or give --agent-command."
    )


def with_blocked_tools(settings: Settings, environment: Mapping[str, str]) -> Settings:
    tools = dict.fromkeys((*settings.block_tools, *blocked_by(environment)))
    return replace(settings, block_tools=tuple(tools))


def blocked_by(environment: Mapping[str, str]) -> list[str]:
    names = map(str.strip, environment.get(BLOCKED_TOOLS, "").split(","))
    return [name for name in names if name]


def vet_agent(
    settings: Settings, folder: Path | None, environment: Mapping[str, str], *more: Demand
) -> None:
    agents = [("agent", settings.chosen_agent)]
    if settings.fallback_agent:
        agents.append(("fallback agent", agent_named(settings.fallback_agent)))
    for role, agent in agents:
        vet_program(role, agent, folder, environment)
        for ability, cause, remedy in (*demands(agent, settings, environment), *more):
            if ability not in dialect_for(agent).abilities:
                who = f"the {role} command" if agent.command else f'the {role} "{agent.name}"'
                raise TreadleError(
                    f"{who} cannot honour {cause}. {remedy}, or choose an agent that {ability}."
                )


def vet_program(
    role: str, agent: Agent, folder: Path | None, environment: Mapping[str, str]
) -> None:
    flag = f"--{role.replace(' ', '-')}"
    kind, _, command = agent.name.partition(":")
    if agent.command:
        vet_command(f"the {role} command", agent.command, folder, environment)
    elif command.strip() and kind in KINDS.keys() - PROGRAMS.keys() - {"command"}:
        vet_command(f"the {role} command", command, folder, environment)
    elif agent.name not in PROGRAMS:
        plain = "--agent-command" if role == "agent" else "command:CMD"
        raise TreadleError(
            f'unknown {role} "{agent.name}". Choose {", ".join(PROGRAMS)} or acp:CMD, '
            f"or give {plain}."
        )
    elif not shutil.which(PROGRAMS[agent.name], path=environment.get("PATH")):
        raise TreadleError(
            f'the {role} "{PROGRAMS[agent.name]}" was not found on PATH. '
            f"Install it, or choose another with {flag}."
        )


def demands(agent: Agent, settings: Settings, environment: Mapping[str, str]) -> Iterator[Demand]:
    """A model and an effort are one agent's own. The rest bind whichever agent is at work."""
    if set(settings.block_tools) & set(blocked_by(environment)):
        yield Ability.BLOCK_TOOLS, f"the variable {BLOCKED_TOOLS}", "Unset it"
    flags = (
        (Ability.MODEL, "--model", agent.model),
        (Ability.EFFORT, "--effort", agent.effort),
        (Ability.TOKENS, "--max-tokens", settings.max_tokens),
        (Ability.COST, "--max-cost", settings.max_cost),
        (Ability.BLOCK_TOOLS, "--block-tool", settings.block_tools),
        (Ability.PERMISSIONS, "--permissions", settings.permissions != "allow"),
    )
    yield from ((ability, flag, "Leave it out") for ability, flag, given in flags if given)
