from treadle.app.starting.preflight import (
    BLOCKED_TOOLS,
    Demand,
    blocked_by,
    demands,
    vet_agent,
    vet_program,
    with_agent,
    with_blocked_tools,
)

__all__ = [
    "BLOCKED_TOOLS",
    "Demand",
    "blocked_by",
    "demands",
    "vet_agent",
    "vet_program",
    "with_agent",
    "with_blocked_tools",
]
