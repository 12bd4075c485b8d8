"""Anthropic's sandbox runtime as a wrapper, with the network that ynh gives it."""

import shlex
import shutil
from collections.abc import Mapping, Sequence
from hashlib import blake2b

import msgspec

from treadle.adapters.home import Home
from treadle.errors import TreadleError

DOMAINS = ("anthropic.com", "claude.ai", "claude.com", "openai.com", "chatgpt.com")
STATE = {"CLAUDE_CONFIG_DIR": "~/.claude", "CODEX_HOME": "~/.codex"}


def srt_command(home: Home, writable: Sequence[str], environment: Mapping[str, str]) -> str:
    """The rules' file is named after its content, so a track keeps those that it began with."""
    if not shutil.which("srt", path=environment.get("PATH")):
        raise TreadleError(
            '"srt" was not found on PATH. Install @anthropic-ai/sandbox-runtime with npm, '
            "or choose --sandbox bwrap."
        )
    folder = home.path / "srt"
    state = [environment.get(variable) or usual for variable, usual in STATE.items()]
    domains = [f"{prefix}{domain}" for domain in DOMAINS for prefix in ("", "*.")]
    rules = msgspec.json.encode(
        {
            "network": {"allowedDomains": domains, "deniedDomains": []},
            "filesystem": {
                "denyRead": [],
                "allowWrite": [".", "~/.claude.json", *state, *writable],
                "denyWrite": [str(folder)],
            },
        }
    )
    path = folder / f"{blake2b(rules, digest_size=8).hexdigest()}.json"
    if not path.exists() or path.read_bytes() != rules:
        home.prepare()
        folder.mkdir(exist_ok=True)
        path.write_bytes(rules)
    return shlex.join(["srt", "--settings", str(path), "--"])
