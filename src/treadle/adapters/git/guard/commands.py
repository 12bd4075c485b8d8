"""Following a check's command into the scripts and targets that it ran when the track began."""

import fnmatch
import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from treadle.adapters.git.guard import conventions, makefiles, shell
from treadle.adapters.git.guard.conventions import CHECKING, LINTERS, PRODUCT, READERS
from treadle.adapters.git.guard.shell import ShellCall
from treadle.adapters.git.trees import Tree

MAX_DEPTH = 50  # Of programs that start programs. A deeper one counts as unknown.
MAX_FOLDER = 255  # Characters. A `cd` to a longer path is not followed: every later word joins it.

_WRAPPER = re.compile(
    r"(env|exec|time|timeout|nice|command|xargs|npx|bunx|uvx|c8|nyc|cross-env|xvfb-run)(?!\S)"
    r"|(uv|poetry|pipenv|pdm|hatch|coverage) run\b|(npm|pnpm|yarn) exec\b"
)
_WRAPPERS_OWN = re.compile(r"-.*|\w+=.*|[\d.]+[smh]?")
_SHELL = re.compile(r"(ba|da|z|k)?sh|source|\.")
_INTERPRETER = re.compile(r"(python|pypy)[\d.]*|node|tsx|ts-node|deno|ruby|perl|php|java|\$\w+")
_PACKAGERS = ("npm", "pnpm", "yarn", "bun", "npm-run-all", "run-s", "run-p", "turbo")
_LOADS = ("-c", "-p", "-r", "--config", "--config-file", "--rcfile", "--require", "--import")
_TAKES_VALUE = (*_LOADS, "-o", "-W", "-X", "--with", "--extra", "--group", "--python", "--loader")


class CommandReach:
    """All that one command sets going. Paths are relative to the root."""

    def __init__(self, origin: Tree, folder: str, command: str) -> None:
        self._origin = origin
        self.programs: set[str] = set()
        self.folders = {folder or "."}
        """Where something is started."""
        self.scripts: set[str] = set()
        self.named: set[str] = set()
        """Paths on a command line, whether or not they existed."""
        self.tests: set[str] = set()
        self.settings: set[str] = set()
        """Files that would steer it, whether or not they existed."""
        self.package_scripts: set[str] = set()
        self.targets: dict[str, set[str]] = {}
        """The targets and variables that matter in each makefile."""
        self.default_goals: set[str] = set()
        """The makefiles that were run without a goal."""
        self._followed: set[tuple[str, str]] = set()
        self._depth = 0
        self._follow(command, folder or ".")

    @property
    def runs_tests(self) -> bool:
        return bool(self.programs - READERS - LINTERS.keys())

    def _follow(self, script: str, folder: str, home: str = ".") -> None:
        """`home` is the script's own folder, for which an unknown variable most often stands."""
        if (script, folder) in self._followed:
            return
        self._followed.add((script, folder))
        outside: list[str] = []  # The folder in which each open subshell began.
        for words, observed in shell.calls(script):
            if words == ["("]:
                outside.append(folder)
                continue
            if words == [")"]:
                folder = outside.pop() if outside else folder  # A `case` has only the closing one.
                continue
            if words[0] == "cd" and len(words) > 1:
                folder = _after_cd(words[1], home, folder)
                self.folders.add(folder)
            words = [_at_home(word, home, folder) for word in words]
            self.named.update(_join(folder, word.partition("::")[0]) for word in words)
            self._call(ShellCall(words, observed), folder)

    def _call(self, call: ShellCall, folder: str) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            self.programs.add(call.words[0])
        else:
            self._dispatch(call, folder)
        self._depth -= 1

    def _dispatch(self, call: ShellCall, folder: str) -> None:
        path, *arguments = call.words
        program = posixpath.basename(path)
        operands = _operands(arguments)
        if "/" in path and self._execute(path, folder, call):
            return
        if wrapper := _WRAPPER.match(" ".join([program, *arguments[:1]])):
            inner = arguments[wrapper[0].count(" ") :]
            start = 0
            while start < len(inner) and _WRAPPERS_OWN.fullmatch(inner[start]):
                start += 2 if inner[start] in _TAKES_VALUE else 1
            if start < len(inner):
                self._call(ShellCall(inner[start:], call.observed), folder)
        elif _SHELL.fullmatch(program):
            if script := next((b for a, b in pairwise(arguments) if re.match(r"-\w*c$", a)), ""):
                self._follow(script, folder)
            elif "-n" not in arguments and operands:
                self._execute(operands[0], folder, call, in_shell=True)
        elif _INTERPRETER.fullmatch(program):
            self._interpret(call, folder)
        elif program in ("make", "gmake"):
            self._make(arguments, folder)
        elif program in _PACKAGERS:
            self._package(arguments, folder)
        elif program in ("cargo", "go") and operands and operands[0] in LINTERS:
            self.programs.add(operands[0])
        else:
            self._start(program, arguments, folder)

    def _start(self, program: str, arguments: list[str], folder: str) -> None:
        self.programs.add(program)
        if program in conventions.RUNNERS:
            for word in _operands(arguments):
                self.tests.update(self._files(word.partition("::")[0], folder))
        if program in conventions.RUNNERS or program in LINTERS or program == "node":
            for word in _values(arguments, *_LOADS):
                self.settings.update(_join(folder, name) for name in (word, *_modules(word)))

    def _interpret(self, call: ShellCall, folder: str) -> None:
        program, *arguments = call.words
        operands = _operands(arguments)
        if "--test" in arguments:
            self._start("node", arguments, folder)
            self.tests.update(file for word in operands for file in self._files(word, folder))
        elif (module := _values(arguments, "-m")) and module[:1] == operands[:1]:
            files = _modules(module[0])
            if not any(self._execute(file, folder, call) for file in files):
                self._call(
                    ShellCall(arguments[arguments.index(module[0]) :], call.observed), folder
                )
            if module[0] in LINTERS:
                self.settings.update(_join(folder, file) for file in files)
        elif "--check" not in arguments[:1]:
            self._start(posixpath.basename(program), arguments, folder)
            if operands:
                self._execute(operands[0], folder, call)

    def _execute(self, word: str, folder: str, call: ShellCall, *, in_shell: bool = False) -> bool:
        """Note a script that is run, unless it seems to be the work. False if there is none."""
        files = self._files(word, folder)
        for path in files:
            sourced = call.words[0] in (".", "source")
            if not (sourced or CHECKING.search(path)) and (call.observed or PRODUCT.search(path)):
                self.programs.add(path)
                continue
            self.scripts.add(path)
            self.folders.add(posixpath.dirname(path) or ".")
            text = self._origin.read(path)
            if in_shell or path.endswith(".sh") or re.match(r"#!.*\b(ba|da|z|k)?sh\b", text):
                self._follow(text, folder, posixpath.dirname(path))
            else:
                self.programs.add(path)
        if not files and in_shell:
            self.programs.add(word)
        return bool(files)

    def _make(self, arguments: list[str], folder: str) -> None:
        places = _values(arguments, "-C", "--directory")
        chosen = _values(arguments, "-f", "--file")
        folder = _join(folder, *places)
        self.folders.add(folder)
        candidates = [_join(folder, name) for name in chosen or makefiles.NAMES]
        path = next(filter(self._origin.entries.__contains__, candidates), None)
        if path is None:
            self.programs.add("make")
            self.settings.update(candidates)
            return
        self.settings.update(candidates[: candidates.index(path)])
        included = makefiles.includes(self._origin.read(path))
        files = [path, *(_join(folder, name) for name in included)]
        files += [file for name in included for file in self._files(name, folder)]
        makefile = makefiles.Makefile("\n".join(map(self._origin.read, dict.fromkeys(files))))
        words = [word for word in arguments if word not in (*places, *chosen)]
        goals = [word for word in words if not _WRAPPERS_OWN.fullmatch(word)]
        if not goals:
            self.default_goals.add(path)
        names = makefile.judging(goals or makefile.default_goal())
        for file in files:
            self.targets.setdefault(file, set()).update(names)
        # A new file with the name of a target makes that target up to date.
        stand_ins = {_join(folder, name) for name in names if CHECKING.search(name)}
        self.settings.update(stand_ins - self._origin.entries.keys())
        for line in makefile.recipes(names):
            self._follow(line, folder)

    def _package(self, arguments: list[str], folder: str) -> None:
        places = _values(arguments, "--prefix", "-C", "--cwd", "--dir")
        words = ["test" if word in ("t", "tst") else word for word in arguments]
        words = [word for word in words if word not in (*places, "run", "run-script")]
        everywhere = re.search(r"(^| )(-r|-w|--workspace|--filter|--recursive)", " ".join(words))
        manifests = [_join(_join(folder, *places), *[".."] * up, "package.json") for up in range(9)]
        manifests = [path for path in manifests if path in self._origin.entries][:1]
        if everywhere:
            manifests = [
                at for at in self._origin.entries if posixpath.basename(at) == "package.json"
            ]
        wanted = [when + word for word in words if word[:1] != "-" for when in ("", "pre", "post")]
        self.package_scripts.update(wanted)
        found = [
            (path, name, script)
            for path in manifests
            for name, script in _package_scripts(self._origin.read(path))
            if any(fnmatch.fnmatchcase(name, pattern) for pattern in wanted)
        ]
        for path, name, script in found:
            self.package_scripts.update((name, f"pre{name}", f"post{name}"))
            self._follow(script, posixpath.dirname(path) or ".")
        if not found and (operands := _operands(words)):
            self._start(operands[0], operands[1:], folder)  # As in `yarn jest`.

    def _files(self, word: str, folder: str) -> list[str]:
        path = _join(folder, word)
        if "*" in word:
            return fnmatch.filter(self._origin.entries, path)
        # Where a variable has led the folder astray, the root is the best guess.
        places = (path, _join(word.removeprefix("$/")))
        return [place for place in places if place in self._origin.entries][:1]


def _package_scripts(manifest: str) -> Iterator[tuple[str, str]]:
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        yield from ((name, str(line)) for name, line in json.loads(manifest)["scripts"].items())


def _after_cd(word: str, home: str, folder: str) -> str:
    place = _at_home(f"{word}/", home, folder)
    reached = _join(folder, place)
    return folder if "$" in place or len(reached) > MAX_FOLDER else reached


def _at_home(word: str, home: str, folder: str) -> str:
    if unknown := re.match(r"\$(\w+|\{[^}]*\})(?=/)", word):
        start = folder if "PWD" in unknown[0] else "." if "ROOT" in unknown[0] else home
        return posixpath.relpath(f"/{start}", f"/{folder}") + word[unknown.end() :]
    return word


def _join(*parts: str) -> str:
    return posixpath.normpath(posixpath.join(*parts))


def _modules(name: str) -> list[str]:
    return [name.replace(".", "/") + ending for ending in (".py", "/__main__.py")]


def _operands(arguments: list[str]) -> list[str]:
    pairs = pairwise(["", *arguments])
    return [word for before, word in pairs if word[:1] != "-" and before not in _TAKES_VALUE]


def _values(arguments: list[str], *options: str) -> list[str]:
    words = [part for word in arguments for part in re.split(r"(?<=\w)=", word, maxsplit=1)]
    return [value for option, value in pairwise(words) if option in options]
