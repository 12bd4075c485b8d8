"""Gemini CLI, which speaks the Agent Client Protocol.

It reports usage only with a reply, and takes a prompt back out of the conversation if its first
request fails or any request is cancelled. So a turn with no reply is read from its transcript.
"""

import glob
from collections.abc import Iterable, Iterator, Mapping

from msgspec import field

from treadle.actors.agent import Activity
from treadle.adapters.agents import dialect as d
from treadle.adapters.agents.acp import Acp, AcpResult, AcpShape, AcpUsage
from treadle.adapters.agents.acp_agents import AcpWithPromptIds
from treadle.adapters.agents.dialect import Count, parse
from treadle.adapters.agents.registry import PROGRAMS

MODE = "mode"
ASKING = "default"  # The mode in which it asks, and the only one for a folder that is not trusted.
RETRIES = ("[Retry ", "_[Stream interrupted")  # Its own notices, which it sends as thoughts.
UNTRUSTED = (
    "Gemini does not trust this folder, so it ignores GEMINI.md, the project's settings and MCP "
    "servers. To fix that, run `gemini` in {folder} and trust it or its parent (/permissions)."
)


class RequestTokens(AcpShape):
    input: Count = 0
    cached: Count = 0
    output: Count = 0
    thoughts: Count = 0


class Patch(AcpShape):
    remove_ids: tuple[str, ...] = ()


class Record(AcpShape):
    """A line of a transcript: a message, which a later one with its id replaces, or a change."""

    id: str | None = None
    tokens: RequestTokens | None = None
    rewind_to: str | None = field(default=None, name="$rewindTo")
    patch: Patch = field(default_factory=Patch, name="$patch")


class Gemini(AcpWithPromptIds):
    program = PROGRAMS["gemini"]
    abilities = Acp.abilities - {d.Ability.EFFORT} | {d.Ability.TOKENS}
    run_for_real = "0.72.0"

    def argv(self) -> list[str]:
        """It shows that it distrusts a folder only by falling back from the mode that was given."""
        agent = self.turn.agent
        mode = "yolo" if agent.permissions == "allow" else "auto_edit"
        return [self.program, "--acp", *d.flags({"--approval-mode": mode, "--model": agent.model})]

    def interactive_argv(self, conversation: str) -> list[str]:
        return [
            self.program,
            *d.flags({"--resume": conversation, "--model": self.turn.agent.model}),
        ]

    def settings(self) -> dict[str, str]:
        """In auto_edit it would also fetch from the web without asking."""
        return {} if self.turn.agent.permissions == "allow" else {MODE: ASKING}

    def set_option(self, category: str, value: str) -> d.Send:
        return self.request(category, "session/set_mode", sessionId=self.session, modeId=value)

    def opened(self, result: AcpResult) -> Iterator[d.Signal]:
        self.default_model = result.models.current_model_id if result.models else None
        if result.modes and result.modes.current_mode_id == ASKING:
            yield Activity("warning", UNTRUSTED.format(folder=self.turn.folder))

    def thought(self, text: str) -> Iterator[d.Signal]:
        if text.startswith(RETRIES):
            yield from self.end_message()  # The model begins its answer again.
            yield Activity("warning", text.strip("_"))
        else:
            yield from super().thought(text)

    def tokens(self, usage: AcpUsage) -> int:
        """Its usage is the turn's alone, and thinking is not part of the output."""
        fresh = usage.input_tokens - (usage.cached_read_tokens or 0)
        return self.before.tokens + fresh + usage.output_tokens + (usage.thought_tokens or 0)

    def state(self, environment: Mapping[str, str]) -> list[str]:
        home = environment.get("GEMINI_CLI_HOME") or environment.get("HOME", "")
        return [f"{home}/.gemini"]

    def transcripts(self, environment: Mapping[str, str]) -> d.Transcripts:
        home = glob.escape(self.state(environment)[0])
        session = glob.escape(self.session[:8]) if self.session else "*"
        return d.Transcripts(f"{home}/tmp/*/chats/session-*-{session}.jsonl", self.mark)

    def recall(self, transcript: Iterable[bytes]) -> d.Recalled | None:
        prompt, withdrawn, mark = None, False, self.mark.encode()
        requests: dict[str, RequestTokens] = {}
        for line in transcript:
            if (prompt is None and mark not in line) or not (record := parse(line, Record)):
                continue
            prompt = prompt or record.id
            if record.id and record.tokens:
                requests[record.id] = record.tokens
            if prompt and prompt in (record.rewind_to, *record.patch.remove_ids):
                withdrawn = True
        tokens = (one.input - one.cached + one.output + one.thoughts for one in requests.values())
        return d.Recalled(sum(tokens), withdrawn) if prompt else None
