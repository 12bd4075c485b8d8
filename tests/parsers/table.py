"""Every parser of outside text, with valid samples. A new parser is one more line of `PARSERS`.

Each is called with a text and a folder of its own. It gives a result, or raises its `refusal`.
"""

import os
from collections.abc import Callable
from datetime import UTC
from types import SimpleNamespace
from typing import NamedTuple

import httpx
import msgspec

from tests.adapters.agents.turns import dialect
from tests.parsers import samples as s
from treadle.actors.ci import CiCheck
from treadle.actors.claims import read_claim, without_tag
from treadle.actors.watch.decide import mentions
from treadle.adapters.checks import discovery, reports
from treadle.adapters.checks.reports import read_junit
from treadle.adapters.checks.sarif import read_sarif
from treadle.adapters.checks.verdict import read_verdict
from treadle.adapters.extensions import read_fragment
from treadle.adapters.git import checkpoints
from treadle.adapters.git.guard import additions, manifests, suppressions
from treadle.adapters.git.guard.commands import CommandReach
from treadle.adapters.git.guard.globs import Globs
from treadle.adapters.github import addresses, checks, client, evidence, pulls, webhooks
from treadle.adapters.pages.diffs import changes_of
from treadle.adapters.plans import bundle
from treadle.adapters.plans.loader import load_plan
from treadle.adapters.replay import export, trajectory
from treadle.app.settings import config
from treadle.app.settings.options import OPTIONS
from treadle.app.watches import options, phrases
from treadle.engine.log.url import Url
from treadle.errors import TreadleError
from treadle.interop import harness, squad
from treadle.interop.ralph_handover import LoopFile
from treadle.text.durations import parse_duration
from treadle.text.excerpts import excerpt
from treadle.text.fingerprints import fingerprint
from treadle.text.redaction import Redactor, reveal
from treadle.text.usage_limits import read_limit
from treadle.ui.cli.ynh_driver import read_control
from treadle.ui.ipc import messages
from treadle.ui.web.access import Origin
from treadle.ui.web.actions import Form

NEVER = ()
BUNDLE_FILES = dict.fromkeys(bundle.FILES, "Mend it.") | {bundle.ITEMS: s.BUNDLE}


class Parser(NamedTuple):
    read: Callable
    sample: str | tuple[str, ...]
    refusal: type[Exception] | tuple = TreadleError

    @property
    def samples(self):
        return (self.sample,) if isinstance(self.sample, str) else self.sample


def encoded(text):
    """A lone surrogate becomes bytes that are not UTF-8."""
    return text.encode(errors="surrogatepass")


def of_text(read, *more, **options):
    return lambda text, _: read(text, *more, **options)


def of_bytes(read, *more, **options):
    return lambda text, _: read(encoded(text), *more, **options)


def of_file(name, read, beside=None):
    def reader(text, folder):
        for other, content in (beside or {}).items():
            if not (folder / other).exists():
                save(folder / other, content)
        return read(save(folder / name, text))

    return reader


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # A file system may sync a file that is overwritten.
    path.write_bytes(encoded(text))
    return path


def storable(result):
    """What goes into the log must be JSON."""
    return msgspec.json.encode(result)


def agent(name):
    def converse(text, _):
        program = dialect(name)
        program.begin()
        return [program.hear(line) for line in encoded(text).split(b"\n")], program.exited(1, "")

    return converse


def plan(path):
    return storable(load_plan(path.name, path.parent, path.parent))


def whole_bundle(path):
    return bundle.load_bundle(path.parents[1])


def loop(path):
    file = LoopFile(path)
    return storable((file.alive_until(), file.hand_over(whole_bundle(path))))


def settings(path):
    return config.read_file(path, personal=True)


def sensors(path):
    return storable(harness.load_harness(".", path.parent, {}).checks)


def discovered(path):
    return discovery.discover(path.parent)


def steps(path):
    return [*trajectory.notes_on(path)], trajectory.Trajectory(path).outline(None)


def team(path):
    return squad.read(path.parents[1])


def form(text):
    return Form(dict(field.partition("=")[::2] for field in text.split("&"))).flags(OPTIONS)


def complaint(body):
    request = httpx.Request("GET", "http://localhost/")
    return client._failure(httpx.Response(422, content=body, request=request), "a test", "")


def pause(header):
    headers = dict.fromkeys([b"retry-after", b"x-ratelimit-reset"], encoded(header))
    reply = httpx.Response(429, headers={b"x-ratelimit-remaining": b"0", **headers})
    return client._rate_limit(reply, 0)


def reviews(body):
    said = [client._decode(line, pulls._Said, "/reviews") for line in body.splitlines()]
    return list(pulls._reviews(said, said))


def jobs(names):
    return evidence._choose([CiCheck(name, "failed") for name in names.splitlines()])


def reach(command, files):
    """As git's trees are read, but without a process for each file."""
    texts = {name: os.fsdecode(encoded(text)) for name, text in files.items()}
    return CommandReach(
        SimpleNamespace(entries=texts, read=lambda name: texts.get(name, "")), "", command
    )


def followed(name, command, sample):
    return Parser(lambda text, _: reach(command, {name: text}), sample, NEVER)


def merged(name, command, sample):
    """An agent's version of a manifest, and then the same as the version that it began with."""

    def merge(text, _):
        put_back = manifests.merger(name, [reach(command, {name: sample})])
        text = os.fsdecode(encoded(text))
        return os.fsencode(put_back(sample, text)), os.fsencode(put_back(text, sample))

    return Parser(merge, sample, manifests.MALFORMED)


def changed_source(name, sample):
    def compare(text, _):
        text = os.fsdecode(encoded(text))
        suppressions.without_new({name: sample}, {name: text}, None)
        additions.added_lines(name, sample, text)
        return additions.only_added(name, sample, text)

    return Parser(compare, sample, NEVER)


PARSERS = {
    "claim": Parser(of_text(lambda text: (read_claim(text), without_tag(text))), s.CLAIM, NEVER),
    "verdict": Parser(of_text(read_verdict), s.VERDICT, NEVER),
    "claude": Parser(agent("claude"), s.CLAUDE, NEVER),
    "codex": Parser(agent("codex"), s.CODEX, NEVER),
    "pi": Parser(agent("pi"), s.PI, NEVER),
    "acp": Parser(agent("acp:serve"), s.ACP, NEVER),
    "opencode": Parser(agent("opencode"), s.ACP, NEVER),
    "copilot": Parser(agent("copilot"), s.ACP, NEVER),
    "gemini": Parser(agent("gemini"), s.ACP, NEVER),
    "cursor": Parser(agent("cursor"), s.ACP, NEVER),
    "command": Parser(agent("command"), s.CLAIM, NEVER),
    "usage limit": Parser(of_text(read_limit, 1.8e9, local=UTC), s.LIMITS, NEVER),
    "redaction": Parser(of_text(Redactor()), s.OUTPUT, NEVER),
    "hidden characters": Parser(of_text(reveal), s.OUTPUT, NEVER),
    "excerpt": Parser(of_text(lambda text: excerpt([text], 200)), s.OUTPUT, NEVER),
    "fingerprint": Parser(of_text(fingerprint), s.OUTPUT, NEVER),
    "duration": Parser(of_text(parse_duration), "1.5 hours, and 5s", ValueError),
    "quiet hours": Parser(of_text(options.hours), "22:00 - 07:00", ValueError),
    "treadle.toml": Parser(of_file("treadle.toml", settings), s.SETTINGS),
    "glob": Parser(of_text(lambda text: "docs/a.md" in Globs([text], "a")), "../**/[a-c]*.md"),
    "Markdown plan": Parser(of_file("PLAN.md", plan), s.MARKDOWN),
    "JSON plan": Parser(of_file("plan.json", plan), (s.PRD, s.RALPHY)),
    "YAML plan": Parser(of_file("tasks.yaml", plan), s.RALPHY_YAML),
    "bundle": Parser(of_file(bundle.ITEMS, whole_bundle, BUNDLE_FILES), s.BUNDLE),
    "loop.md": Parser(of_file(".ralph/loop.md", loop, BUNDLE_FILES), s.LOOP),
    "fragment": Parser(of_file("brief.md", read_fragment), s.FRAGMENT),
    "harness": Parser(of_file(".harness.json", sensors), s.HARNESS),
    "JUnit": Parser(of_bytes(read_junit, expected=True), s.JUNIT, ValueError),
    "SARIF": Parser(of_bytes(read_sarif, expected=True), s.SARIF, ValueError),
    "report of either kind": Parser(
        of_file("out", lambda path: reports._read(path, None)), (s.JUNIT, s.SARIF), ValueError
    ),
    "checks in pyproject.toml": Parser(of_file("pyproject.toml", discovered), s.PYPROJECT, NEVER),
    "checks in package.json": Parser(of_file("package.json", discovered), s.PACKAGE, NEVER),
    "checks in a makefile": Parser(of_file("Makefile", discovered), s.MAKEFILE, NEVER),
    "followed script": followed("check.sh", "./check.sh", s.SCRIPT),
    "followed makefile": followed("Makefile", "make test", s.MAKEFILE),
    "followed package.json": followed("package.json", "npm test", s.PACKAGE),
    "merged makefile": merged("Makefile", "make", s.MAKEFILE),
    "merged package.json": merged("package.json", "npm test", s.PACKAGE),
    "merged pyproject.toml": merged("pyproject.toml", "pytest", s.PYPROJECT),
    "merged Cargo.toml": merged("Cargo.toml", "cargo test", s.CARGO),
    "merged setup.cfg": merged("setup.cfg", "pytest", s.SETUP_CFG),
    "merged pom.xml": merged("pom.xml", "mvn test", s.POM),
    "merged build.gradle": merged("build.gradle", "gradle test", s.GRADLE),
    "merged Rust": merged("lib.rs", "cargo test", s.RUST),
    "changed Rust": changed_source("lib.rs", f"#[allow(a)]\nuse a::{{b, c}};\n{s.RUST}"),
    "changed Python": changed_source("a.py", "import a  # noqa: F401\nclass A:\n  def b(c): 1\n"),
    "changed Go": changed_source("a.go", 'import (\n"a"\n) //nolint:a\nfunc TestA(t T) { `a` }\n'),
    "changed TypeScript": changed_source(
        "a.ts", "import {a} from 'a'\n/* eslint-disable a */\ndescribe('a', () => { it(/a/) })\n"
    ),
    "export": Parser(of_file("a.jsonl", export.read), s.EXPORT),
    "trajectory": Parser(of_file("a.jsonl", steps), s.TRAJECTORY),
    "ynh control": Parser(of_bytes(read_control), s.CONTROL, ValueError),
    "IPC request": Parser(of_bytes(messages.read), s.REQUEST, NEVER),
    "GitHub's reply": Parser(of_bytes(client._decode, checks.WorkflowJob, "/jobs/1"), s.JOB),
    "GitHub's complaint": Parser(of_bytes(complaint), s.COMPLAINT, NEVER),
    "rate limit": Parser(of_text(pause), "60", NEVER),
    "reviews": Parser(of_bytes(reviews), s.REMARKS),
    "job names": Parser(of_text(jobs), "CI / test (3.11)\nCI / test (3.13)\nlint\n", NEVER),
    "issue's words": Parser(of_text(mentions, "ui"), "Build the UIs, twice.", NEVER),
    "webhook": Parser(of_bytes(webhooks.repository_in), s.DELIVERIES, ValueError),
    "API address": Parser(
        of_text(lambda url: addresses.server_of({"GITHUB_API_URL": url})), "http://[::1]:80/api/v3"
    ),
    "remote": Parser(of_text(addresses.repository_of, {}), s.REMOTES),
    "shared remote": Parser(checkpoints.shareable, s.REMOTES),
    "database URL": Parser(of_text(Url.parse, "--log"), "postgresql://me:a%40@[::1]:1/b?port=2"),
    "plain words": Parser(of_text(phrases.understand), "Hey Ralph, check every two hours please"),
    "Squad's team": Parser(of_file(squad.TEAM, team), s.TEAM),
    "Squad's routing": Parser(of_file(squad.ROUTING, team, {squad.TEAM: s.TEAM}), s.ROUTING),
    "web form": Parser(of_text(form), s.FORM),
    "web origin": Parser(of_text(Origin.parse), "https://a.localhost:8080/", NEVER),
    "patch": Parser(of_text(changes_of), s.PATCH, NEVER),
}
