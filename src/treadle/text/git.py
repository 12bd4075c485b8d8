"""Text for and from git: Treadle's ref names and messages, settings, and transient errors."""

import re
from collections.abc import Mapping, Sequence

_TRANSIENT = re.compile(
    r"returned error: (429|5..)|RPC failed; (HTTP 5|curl)|Internal Server Error|early EOF"
    r"|Could not resolve|Failed to connect|Empty reply|timed out|Connection (reset|refused)"
)


def private_ref(owner: str, leaf: str = "") -> str:
    """A ref that no branch or tag shows. With no leaf, the prefix of all the owner's."""
    return f"refs/treadle/{owner}/{leaf}"


def fetched_ref(track: str) -> str:
    """Where the remote's branch is fetched to for a track."""
    return private_ref(track, "fetched")


def merged_ref(track: str) -> str:
    """The commit that Treadle last merged in. It is the base's, though no branch here has it."""
    return private_ref(track, "merged")


def published_ref(track: str) -> str:
    return private_ref(track, "published")


def test_lists_ref(track: str) -> str:
    return private_ref(track, "tests")


def rewritten_ref(track: str, commit: str) -> str:
    """Keeps a commit that the track's branch once had."""
    return private_ref(track, f"rewritten-{commit[:8]}")


def repair_message(red: str) -> str:
    return f"Repair CI on {red[:8]}"


def with_git_settings(
    environment: Mapping[str, str], settings: Sequence[tuple[str, str]]
) -> dict[str, str]:
    """They come after any that the environment has already."""
    inherited = environment.get("GIT_CONFIG_COUNT", "")
    first = int(inherited) if inherited.isdecimal() else 0
    added = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings, start=first):
        added |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return {**environment, **added}


def is_transient(error: str) -> bool:
    """Whether git's error is about the network or the server, and is not a refusal."""
    return _TRANSIENT.search(error) is not None
