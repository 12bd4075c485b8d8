"""Whether a new track is reviewed, and by whom, where its options leave that open.

A track's own agent reviews it by default. But an agent can write the repository's files, and can
start a track, so a command that no person has named must neither become the reviewer nor take the
review away.
"""

from msgspec.structs import replace

from treadle.actors.agent import COMMANDS
from treadle.actors.settings import Settings
from treadle.app.settings.config import PERSONAL, Layer, users_settings
from treadle.errors import TreadleError


def with_review(settings: Settings, options: Layer) -> Settings:
    """For settings that have their agent."""
    personal, own = (
        options.get(PERSONAL, options),
        agent_spec_of({**options, "agent": settings.agent}),
    )
    assert own
    asked = options.get("review")
    if asked is None and options.get("free_approach"):  # ynh's `agent run`, which has no review.
        return settings
    if asked is False or settings.reviewer:
        return settings
    if own.startswith(COMMANDS) and own not in named_in(personal):
        theirs = agent_spec_of(personal)
        if theirs and (asked or not theirs.startswith("command:")):
            return replace(settings, review=True, reviewer=theirs)
        if asked:
            raise TreadleError(
                "the agent is a command that the repository or another agent has chosen, so it "
                "cannot review its own work. A person can give --reviewer or --no-review."
            )
        return settings
    review, fallback = asked or not settings.agent_command, settings.fallback_agent or ""
    if review and fallback.startswith(COMMANDS) and fallback not in named_in(personal):
        return replace(settings, review=True, reviewer=own)
    return replace(settings, review=review)


def names_reviewing_command(flags: Layer) -> bool:
    """Whether these flags name a command, which might review or displace a reviewer."""
    named = agent_spec_of(flags) or "", flags.get("fallback_agent") or ""
    if not any(one.startswith(COMMANDS) for one in named):
        return False
    return not named[0].startswith("command:") or bool(
        users_settings().keys() & {"agent", "review"}
    )


def lacks_trusted_reviewer(settings: Settings, options: Layer) -> bool:
    """Whether the track has no review only because no person chose its agent."""
    chose = agent_spec_of(options.get(PERSONAL, options)) or "review" in options
    return bool(agent_spec_of(options)) and not (settings.review or chose or settings.free_approach)


def agent_spec_of(options: Layer) -> str | None:
    """The agent that these options name, as `--reviewer` would be given it."""
    if command := options.get("agent_command"):
        return f"command:{command}"
    agent: str | None = options.get("agent")
    model = options.get("model")
    return f"{agent}@{model}" if agent and model and not agent.startswith(COMMANDS) else agent


def named_in(personal: Layer) -> set[str | None]:
    roles = personal.get("roles", {}).values()
    return {*map(agent_spec_of, (personal, *roles)), personal.get("fallback_agent")}
