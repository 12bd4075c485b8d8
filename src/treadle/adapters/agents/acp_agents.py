"""Programs that speak the Agent Client Protocol, each with its own flags and configuration."""

import glob
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from treadle.actors.agent import Activity
from treadle.adapters.agents import dialect as d
from treadle.adapters.agents.acp import FATAL, Acp, AcpChunk, AcpUsage
from treadle.adapters.agents.dialect import parse, place
from treadle.adapters.agents.registry import PROGRAMS
from treadle.work_trees import up_to_root

OPENCODE_FILES = ("opencode.json", "opencode.jsonc")

_STRING = r'("(?:\\.|[^"\\])*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[]}}])")


class AcpWithPromptIds(Acp):
    """The protocol gives a prompt no id, so ours goes in its text, to be found in a transcript."""

    @property
    def mark(self) -> str:
        return f"(turn {self.turn.id})"

    def blocks(self) -> list[dict[str, object]]:
        unseen = {"audience": ["user"]}  # By the model, in an agent that heeds this.
        return [*super().blocks(), {"type": "text", "text": self.mark, "annotations": unseen}]


class OpenCode(AcpWithPromptIds):
    """Its usage covers only the last request of a turn, so it gives no count of tokens."""

    program = PROGRAMS["opencode"]
    abilities = Acp.abilities | {d.Ability.COST, d.Ability.BLOCK_TOOLS}
    run_for_real = "1.19.5"

    ASKED_BY_DEFAULT = ("external_directory", "doom_loop")
    BEYOND_FILES = ("bash", "webfetch", "websearch", "*_*")  # An MCP tool is named SERVER_TOOL.
    EDITORS = ("write", "apply_patch")  # One rule, "edit", governs all the editing tools.

    def argv(self) -> list[str]:
        return [self.program, "acp"]

    def interactive_argv(self, conversation: str) -> list[str]:
        return [self.program, f"--session={conversation}"]

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        agent = self.turn.agent
        if agent.permissions == "allow":
            rules = dict.fromkeys(self.ASKED_BY_DEFAULT, "allow")
        else:
            rules = dict.fromkeys(self.BEYOND_FILES, "ask")
            rules["task"] = "deny"  # A sub-agent's requests never reach us, so it would hang.
        theirs = opencode_permissions(Path(self.turn.folder), inherited)
        for name, ours in [*rules.items()]:
            matching = [rule for pattern, rule in theirs.items() if fnmatchcase(name, pattern)]
            match matching[-1:]:
                case ["deny"]:
                    rules[name] = "deny"
                case [dict(table)] if ours == "allow" and "deny" in table.values():
                    del rules[name]  # What their table leaves open is asked about, and allowed.
        rules |= parse(inherited.get("OPENCODE_PERMISSION", "").encode(), dict) or {}
        for tool in ("question", *agent.blocked_tools):
            rule = "edit" if tool in self.EDITORS else tool
            rules.pop(rule, None)  # The last rule that matches wins.
            rules[rule] = "deny"
        return {"OPENCODE_PERMISSION": json.dumps(rules)}

    def state(self, environment: Mapping[str, str]) -> list[str]:
        bases = {
            "DATA": ".local/share",
            "STATE": ".local/state",
            "CACHE": ".cache",
            "CONFIG": ".config",
        }
        return [
            f"{d.place(environment, f'XDG_{kind}_HOME', default)}/opencode"
            for kind, default in bases.items()
        ]

    def transcripts(self, environment: Mapping[str, str]) -> d.Transcripts:
        data = self.state(environment)[0]
        return d.Transcripts(f"{glob.escape(data)}/opencode*.db*", self.mark)


class Copilot(AcpWithPromptIds):
    """It passes its own notices off as the model's words, each in a chunk of its own."""

    program = PROGRAMS["copilot"]
    abilities = Acp.abilities | {d.Ability.TOKENS, d.Ability.BLOCK_TOOLS}
    run_for_real = "1.0.102"

    def __init__(self, turn: d.AgentTurn) -> None:
        super().__init__(turn)
        self._error: str | None = None

    def argv(self) -> list[str]:
        agent = self.turn.agent
        return [
            self.program,
            "--acp",
            "--no-ask-user",
            *(["--allow-all"] if agent.permissions == "allow" else []),
            *d.flags({"--model": agent.model, "--reasoning-effort": agent.effort}),
            *(f"--excluded-tools={tool}" for tool in agent.blocked_tools),
        ]

    def interactive_argv(self, conversation: str) -> list[str]:
        return [
            self.program,
            *d.flags({"--resume": conversation, "--model": self.turn.agent.model}),
        ]

    def settings(self) -> dict[str, str]:
        return {}

    def tokens(self, usage: AcpUsage) -> int:
        return usage.input_tokens - (usage.cached_read_tokens or 0) + usage.output_tokens

    def said(self, chunk: AcpChunk) -> Iterator[d.Signal]:
        label, _, notice = chunk.content.text.partition(": ")
        self._error = notice if label == "Error" else None
        if notice and label in ("Info", "Warning", "Error"):
            yield from self.end_message()
            yield Activity("warning", notice)
        else:
            yield from super().said(chunk)

    def finished(self, reply: str) -> d.Replied | d.Failed:
        if self._error:
            return d.Failed(self._error, bool(FATAL.search(self._error)))
        return d.Replied(reply)

    def state(self, environment: Mapping[str, str]) -> list[str]:
        cache = d.place(environment, "XDG_CACHE_HOME", ".cache")  # Where it unpacks itself.
        return [d.place(environment, "COPILOT_HOME", ".copilot"), f"{cache}/copilot"]

    def transcripts(self, environment: Mapping[str, str]) -> d.Transcripts:
        home = self.state(environment)[0]
        session = glob.escape(self.session) if self.session else "*"
        return d.Transcripts(f"{glob.escape(home)}/session-state/{session}/events.jsonl", self.mark)


class Cursor(Acp):
    program = PROGRAMS["cursor"]

    def argv(self) -> list[str]:
        return [self.program, "acp"]

    def state(self, environment: Mapping[str, str]) -> list[str]:
        sign_in = f"{d.place(environment, 'XDG_CONFIG_HOME', '.config')}/cursor"
        return [d.place(environment, "CURSOR_CONFIG_DIR", ".cursor"), sign_in]


def opencode_permissions(folder: Path, environment: Mapping[str, str]) -> dict[str, object]:
    """By name or pattern, each an action or a table of them. The last that matches wins."""
    rules: dict[str, object] = {}
    for text in _opencode_configs(folder, environment):
        plain = _LAST_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text))
        given = (parse(plain.encode(), dict) or {}).get("permission", {})
        for name, rule in (given if isinstance(given, dict) else {"*": given}).items():
            old = rules.get(name)
            rules[name] = old | rule if isinstance(old, dict) and isinstance(rule, dict) else rule
    return rules


def _opencode_configs(folder: Path, environment: Mapping[str, str]) -> Iterator[str]:
    """A later one overrides an earlier one."""
    own = Path(place(environment, "XDG_CONFIG_HOME", ".config"), "opencode")
    project = up_to_root(folder)[::-1]
    later = [*project, *(one / ".opencode" for one in project)]
    later += map(Path, filter(None, [environment.get("OPENCODE_CONFIG_DIR")]))
    for path in (
        *(own / name for name in ("config.json", *OPENCODE_FILES)),
        *map(Path, filter(None, [environment.get("OPENCODE_CONFIG")])),
        *(one / name for one in later for name in OPENCODE_FILES),
    ):
        with suppress(OSError):
            yield path.read_text("utf-8-sig", errors="replace")
    yield environment.get("OPENCODE_CONFIG_CONTENT", "")
