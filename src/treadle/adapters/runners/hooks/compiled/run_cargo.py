"""Runs `cargo test` so that it names each test and its crate, and prints what it would have.

Stable Rust has no report for programs, so this reads the test harness's text.
"""

import json
import os
import re
import subprocess
import sys

from relay import Relay, output_of, settings, write

TAKE_A_VALUE = re.compile(
    r"-[pjFZ]|--(package|exclude|bin|example|test|bench|features|jobs|profile|target|target-dir"
    r"|manifest-path|lockfile-path|message-format|color|config|test-threads|format|logfile)"
)
CHOOSE_TARGETS = re.compile(r"--(lib|doc|all-targets|(bin|example|test|bench)(s|es)?)")
NO_PLAIN_TESTS = {"--no-run", "--list", "--help", "-h", "--message-format", "--format"}
QUIET = ("-q", "--quiet")
DOTS_IN_A_ROW = 87

COLOUR = re.compile(r"\x1b\[[\d;]*m|\x1b\(B|\x0f")
STATUS = re.compile(r"(?=[ \w-]{12} ) *[A-Z][a-z-]+ |warning: .* generated \d+ warning")
RUNNING = re.compile(r" +Running (?:.* \((.+)\)|`(?:\w+=\S* )*(\S+).*`)$|   Doc-tests ")
CARGO_SAYS = re.compile(r"error: (\w*test failed|\d+ targets? failed)|    `.*--\w+.*`$")
UNBUILT = re.compile(r'error: could not compile `(.+?)`(?: \((\w+)(?: "(.+?)")?( test)?\))?')
STARTED = re.compile(r"running (\d+) tests?$")
TEST = re.compile(r"test (\S+|\S.* - .*?\(line \d+\))(?: - [a-z ]+)? \.\.\. (ok$|FAILED|ignored)?")
OUTCOMES = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


def parse(words):
    """The flags with their values, and the other words."""
    flags, others, words = {}, [], iter(words)
    for word in words:
        name, equals, value = word.partition("=")
        if not word.startswith(("-", "+")):
            others.append(word)
        elif not equals and TAKE_A_VALUE.fullmatch(name):
            value = next(words, "")
        flags.setdefault(name, []).append(value)
    return flags, others


class HarnessOutput:
    """The output of one test program, from "running 3 tests" to "test result"."""

    def __init__(self, total, terse):
        self.tests, self._total, self._terse = {}, total, terse
        self._column, self._listing = 0, None

    def read(self, line, plain):
        """Gives what is to be printed."""
        if plain in ("failures:", "successes:"):
            self._listing = plain
            return line
        if self._listing:  # What follows is the tests' own output, and then their names.
            if self._listing == "failures:" and self.tests.get(plain[4:]) == "started":
                self.tests[plain[4:]] = "failed"
            return line
        if not (found := TEST.search(plain)):
            return line
        self.tests[found[1]] = outcome = OUTCOMES.get(found[2], "started")
        if not self._terse:
            return line
        printed = plain[: found.start()] + ("" if found[2] else plain[found.end() :] + "\n")
        return printed + self._dot(found[1], outcome)

    def _dot(self, name, outcome):
        if outcome == "failed":
            ended = f" {len(self.tests) - 1}/{self._total}\n" if self._column else ""
            self._column = 0
            return f"{ended}{name} --- FAILED\n"
        self._column = (self._column + 1) % DOTS_IN_A_ROW
        ended = "" if self._column else f" {len(self.tests)}/{self._total}\n"
        return ("i" if outcome == "skipped" else ".") + ended


class CargoOutput:
    def __init__(self, relay, quiet, terse):
        self._relay, self._quiet, self._terse = relay, quiet, terse
        self._built, self._harness, self._root = False, None, None
        self.programs = {}  # The root file of each test program that has yet to run.
        self.unbuilt = []

    def read(self, line):
        plain = COLOUR.sub("", line).rstrip("\n")
        if self._built and (running := RUNNING.match(plain)):
            self.close(finished=False)
            self._root = self.programs.pop(os.path.basename(running[1] or running[2] or ""), "")
            write(2, line * (not self._quiet))
        elif self._root is None:
            self._read_build(line, plain)
        elif not self._harness:
            if started := STARTED.search(plain):
                self._harness = HarnessOutput(int(started[1]), self._terse)
            write(2 if CARGO_SAYS.match(plain) else 1, line)
        else:
            write(1, self._harness.read(line, plain))
            if plain.startswith("test result: "):
                self.close(finished=True)

    def _read_build(self, line, plain):
        if line.startswith('{"reason":'):
            message = json.loads(line)
            self._built = message["reason"] == "build-finished" and message["success"]
            if message.get("executable") and message["profile"]["test"]:
                name = os.path.basename(message["executable"])
                self.programs[name] = message["target"]["src_path"]
        elif not (self._quiet and STATUS.match(plain)):
            write(2, line)
        if found := UNBUILT.match(plain):
            self.unbuilt.append(found.groups())

    def close(self, finished):
        if self._harness:
            # A test that printed over its own result has passed, unless it was listed as failed.
            started = "passed" if finished else "failed"
            tests = [(n, started if o == "started" else o) for n, o in self._harness.tests.items()]
            self._relay.record(kind="ran" if finished else "cut", root=self._root, tests=tests)
        self._harness = None


def kind_of(target):
    kind = target["kind"][0]
    return kind if kind in ("bin", "test", "example", "bench") else "lib"


def is_chosen(target, flags):
    kind, chosen = kind_of(target), set(filter(CHOOSE_TARGETS.fullmatch, flags))
    if not chosen or chosen & {"--tests", "--all-targets"}:
        return target["test"] and not target.get("required-features")
    named = target["name"] in flags.get(f"--{kind}", ())
    return named or {"lib": "--lib", "bin": "--bins"}.get(kind) in chosen


def record_unbuilt(relay, unbuilt, packages, flags):
    for package in packages:
        errors = [error[1:] for error in unbuilt if error[0] == package["name"]]
        # Every test needs the library and the build script.
        all_broken = any(not (name or as_test) for _, name, as_test in errors)
        broken = {(kind, name) for kind, name, _ in errors}
        for target in package["targets"]:
            if errors and is_chosen(target, flags):
                kind = kind_of(target)
                failed = all_broken or (kind, None if kind == "lib" else target["name"]) in broken
                relay.record(kind="unbuilt" if failed else "unrun", root=target["src_path"])


def on_old_code(flags, only, root):
    """Flags that run only the given files, if each is a test program of the package here."""
    paths = [os.path.relpath(os.path.join(root, file)) for file in only]
    names = [re.fullmatch(r"tests/([\w-]+)\.rs", path) for path in paths]
    scope = ("-p", "--package", "--exclude", "--manifest-path")
    plain = not any(CHOOSE_TARGETS.fullmatch(flag) or flag.startswith(scope) for flag in flags)
    if plain and all(names) and all(map(os.path.isfile, ["Cargo.toml", *paths])):
        with open("Cargo.toml", errors="replace") as file:
            if not re.search(r"\[\[test]]|autotests|default-members", file.read()):
                return [f"--test={name[1]}" for name in names]
    return []


def main(words):
    relay, (flags, others), wanted = Relay("cargo"), parse(words), settings()
    if others[:1] not in (["test"], ["t"]) or flags.keys() & NO_PLAIN_TESTS:
        os.execvp("cargo", ["cargo", *words])
    own = words[: words.index("--")] if "--" in words else words
    quiet = os.environ.pop("CARGO_TERM_QUIET", "") == "true" or any(w in QUIET for w in own)
    terse = quiet or any(word in QUIET for word in words)
    words = [word for word in words if word not in QUIET]
    added = ["--message-format=json-render-diagnostics"]
    if wanted["old_code"]:
        added += on_old_code(flags, wanted["only"], wanted["root"])
        added += ["--no-fail-fast"] * ("--no-fail-fast" not in flags)
    at = words.index(others[0]) + 1

    session = CargoOutput(relay, quiet, terse)
    for line in relay.lines(["cargo", *words[:at], *added, *words[at:]], subprocess.STDOUT):
        session.read(line)
    session.close(finished=False)

    toolchain = [word for word in words[:1] if word.startswith("+")]
    manifest = [f"--manifest-path={path}" for path in flags.get("--manifest-path", ())]
    options = ["--no-deps", "--offline", "--format-version=1", *manifest]
    if metadata := json.loads(output_of(["cargo", *toolchain, "metadata", *options]) or "{}"):
        relay.record(kind="workspace", root=metadata["workspace_root"])
        record_unbuilt(relay, session.unbuilt, metadata["packages"], flags)
    for root in session.programs.values():
        relay.record(kind="unrun", root=root)
    if others[1:] or flags.keys() & {"--skip", "--ignored"}:
        relay.record(kind="filtered")
    relay.exit()


if __name__ == "__main__":
    main(sys.argv[1:])
