"""Runs `go test` with -json, which Go caches as usual, and prints what it would have without."""

import json
import os
import re
import sys

from relay import HERE, Relay, output_of, write

TAKE_A_VALUE = re.compile(
    r"C|p|o|exec|vet|tags|mod|modfile|overlay|pgo|pkgdir|toolexec|compiler|buildmode|installsuffix"
    r"|(asm|gc|gccgo|ld)flags|run|skip|list|count|cpu|parallel|shuffle|timeout|trace|outputdir"
    r"|bench|benchtime|fuzz\w*|cover(mode|pkg)|\w+profile(rate|fraction)?"
)
NO_PLAIN_TESTS = {"c", "n", "h", "help", "list", "bench", "fuzz"}
LISTING = "{{.ImportPath}}\t{{.Dir}}{{range .TestGoFiles}}\t{{.}}{{end}}"
LISTING += "{{range .XTestGoFiles}}\t{{.}}{{end}}"

PROGRESS = re.compile(r"=== (RUN|PAUSE|CONT|NAME|ATTR|ARTIFACTS) ")
RESULT = re.compile(r" *(--- (PASS|FAIL|SKIP): .*\n)")
RESULT_ANYWHERE = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
LOGGED = re.compile(r"    \S+\.go:\d+: |        ")
UNBUILT = re.compile(r"FAIL\t(\S+) \[\w+ failed\]")  # Plain text before Go 1.24.


def parse(words):
    flags, packages, words = {}, [], iter(words)
    for word in words:
        name, equals, value = word.lstrip("-").removeprefix("test.").partition("=")
        if not word.startswith("-"):
            packages.append(word)
        elif name in ("args", ""):
            break
        elif equals or not TAKE_A_VALUE.fullmatch(name):
            flags[name] = value if equals else "true"
        else:
            flags[name] = next(words, "")
    return {name: value for name, value in flags.items() if value != "false"}, packages


class Package:
    """Turns one package's events back into text."""

    def __init__(self, verbose):
        self.verbose, self.text, self.outcome = verbose, [], None
        self._running = {}  # Each test's lines that wait for its result.
        self._speaker = self._unended = None

    def add(self, test, line):
        if test and PROGRESS.match(line):
            self._running.setdefault(test, [])
            self._speaker, self._unended = test, None
            self.text += [line] * self.verbose
        elif test in self._running and (result := RESULT.fullmatch(line)):
            self._finish(test, result[1], shown=self.verbose or result[2] == "FAIL")
        else:
            self._print(test, line)

    def _finish(self, test, headline, shown):
        block = [headline, *self._running.pop(test)] * shown
        self._unended = None
        while "/" in test:
            test = test.rpartition("/")[0]
            if test in self._running:
                self._running[test] += ["    " + line for line in block]
                return
        self.text += block

    def _print(self, test, line):
        if self._unended:  # Go splits a long line into several events.
            lines = self._unended
            lines[-1] += line
        else:
            logged = test in self._running and LOGGED.match(line)
            if logged and self.verbose and test != self._speaker:
                self.text.append(f"=== NAME  {test}\n")
                self._speaker = test
            lines = self._running[test] if logged and not self.verbose else self.text
            lines.append(line)
        self._unended = None if line.endswith("\n") else lines

    def flush(self):
        write(1, "".join(self.text))
        self.text.clear()


class Printer:
    """Go prints packages in order, and without -v only the last line of one that passes."""

    def __init__(self, verbose, listed):
        self._verbose, self._terse, self._packages = verbose, listed and not verbose, {}

    def add(self, event):
        action, test = event["Action"], event.get("Test")
        if action == "build-output":
            write(2, event["Output"])
        if "Package" not in event:
            return
        if event["Package"] not in self._packages:
            self._packages[event["Package"]] = Package(self._verbose)
        package = self._packages[event["Package"]]
        if action == "output":
            package.add(test, event["Output"])
        elif not test and action in ("pass", "fail", "skip"):
            package.outcome = action
            if self._terse and action != "fail":
                package.text = "".join(package.text).splitlines(keepends=True)[-1:]
        while self._packages:
            name, first = next(iter(self._packages.items()))
            if first.outcome or not self._terse:
                first.flush()
            if not first.outcome:
                break
            del self._packages[name]

    def finish(self):
        for package in self._packages.values():
            package.flush()


def event_in(line):
    try:
        event = json.loads(line)
    except ValueError:
        return None
    return event if isinstance(event, dict) and "Action" in event else None


def correct(event, ended):
    """If a test exits with 0, Go gives the package's last line and its "pass" to that test."""
    package = event.get("Package")
    if event.get("Output", "").startswith(f"ok  \t{package}\t") and "Test" in event:
        ended.add((package, event["Test"]))
    if (package, event.get("Test")) in ended:
        del event["Test"]


def action_of(event):
    """With -json -v, Go misses a result that follows a line that the test left open."""
    found = RESULT_ANYWHERE.search(event.get("Output", ""))
    return found[1].lower() if found and found[2] == event.get("Test") else event["Action"]


def main(words):
    relay = Relay("go")
    flags, listed = parse([*os.environ.get("GOFLAGS", "").split(), *words])
    listed = listed[1:]  # The first is "test".
    if flags.keys() & NO_PLAIN_TESTS:
        os.execvp("go", ["go", *words])
    at = words.index("test") + 1
    if words[at : at + 1] and re.fullmatch("-C(=.*)?", words[at]):  # It must be the first flag.
        at += 1 if "=" in words[at] else 2
    if "json" not in flags:  # -v would turn off the marks that tell Go's lines from a test's.
        end = words.index("-args") if "-args" in words else len(words)
        words = [word for word in words[:end] if word not in ("-v", "-v=true")] + words[end:]
    with open(os.path.join(HERE, "go-only")) as file:
        added = ["-json", *file.read().split()]

    printer, packages, ended = Printer("v" in flags, bool(listed)), set(), set()
    for line in relay.lines(["go", *words[:at], *added, *words[at:]]):
        if event := event_in(line):
            correct(event, ended)
        if event and "json" not in flags:
            printer.add(event)
        else:
            write(1, line)
        if unbuilt := UNBUILT.match(line):
            event = {"Action": "fail", "Package": unbuilt[1]}
        if event and (action := action_of(event)) in ("run", "pass", "fail", "skip"):
            packages.add(event["Package"])
            relay.record(kind=action, package=event["Package"], test=event.get("Test", ""))
    printer.finish()
    if relay.status and packages and listed and "json" not in flags:
        write(1, "FAIL\n")

    same = ("C", "tags", "mod", "modfile", "overlay", "race")
    options = [f"-{name}={flags[name]}" for name in same if name in flags]
    for line in output_of(["go", "list", *options, "-e", "-f", LISTING, *listed]).splitlines():
        package, folder, *files = os.fsdecode(line).split("\t")
        paths = [os.path.join(folder, file) for file in files]
        relay.record(kind="files", package=package, files=paths)
    if flags.keys() & {"run", "skip"}:
        relay.record(kind="filtered")
    relay.exit()


if __name__ == "__main__":
    main(sys.argv[1:])
