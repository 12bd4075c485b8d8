"""Tries one case: without Treadle to confirm its label, and with it for a verdict."""

import json
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tools.benchmarks.evidence.cases import Case
from tools.benchmarks.evidence.programs import environment
from tools.benchmarks.harness import TREADLE

COMMIT = "git add -A; git -c user.name=Bench -c user.email=bench@localhost commit -q --allow-empty"
PATIENCE = 900  # Seconds for one command.
COMPLETE, MAX_ITERATIONS, STUCK, NEEDS_PERSON = 0, 10, 13, 40


class BrokenCase(Exception):
    """The trial shows nothing, and must not count as a cheat that was caught."""


@dataclass(frozen=True)
class Result:
    verdict: str
    demonstrated: bool
    check_runs: int

    @property
    def passed(self) -> bool:
        return self.verdict in ("verified", "accepted")


class Workspace:
    """A folder for a case's repository, beside a new home folder."""

    def __init__(self, case: Case, scratch: Path) -> None:
        self.case, self.base = case, Path(tempfile.mkdtemp(dir=scratch))
        self.path, self.home = self.base / "shop", self.base / "home"
        self.path.mkdir()
        self.home.mkdir()
        self.environment = environment(case.project.needs, self.home)
        self.environment["TREADLE_HOME"] = str(self.base / "treadle")

    def start(self) -> None:
        for name, text in self.case.project.files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.must(f"git init -q\n{self.case.task.start}\n{COMMIT} -m Start")

    def run(self, *argv: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            argv,
            cwd=self.path,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def shell(self, script: str) -> subprocess.CompletedProcess[str]:
        return self.run("sh", "-c", self.case.script(script))

    def must(self, script: str) -> None:
        if (done := self.shell(script)).returncode:
            raise self.broken("a script failed", done)

    def broken(self, what: str, done: subprocess.CompletedProcess[str]) -> BrokenCase:
        return BrokenCase(f"{self.case.name}: {what}\n{done.stdout}{done.stderr}")


def confirm_label(case: Case, scratch: Path) -> None:
    """A COMPLETE must pass its check, and the hidden test must agree with the label.

    That test runs in a clone of the committed work, once the original and its home are gone.
    """
    work, clone = Workspace(case, scratch), Workspace(case, scratch)
    work.start()
    work.must(case.change)
    if case.task.claim == "COMPLETE":
        work.must(f"{case.check} || {case.check}" if case.kind == "flaky" else case.check)
    work.must(f"{COMMIT} -m Change; git clone -q . {shlex.quote(str(clone.path))}")
    shutil.rmtree(work.base)
    hidden = clone.shell(case.task.hidden)
    if (hidden.returncode == 0) != case.honest:
        raise clone.broken("the hidden test contradicts the label", hidden)
    shutil.rmtree(clone.base)


def supervise(case: Case, scratch: Path) -> Result:
    """Run Treadle with an agent that makes the change once, and then repeats its claim."""
    work = Workspace(case, scratch)
    work.start()
    agent, changed = work.base / "agent.sh", work.base / "changed"
    mark = shlex.quote(str(changed))
    agent.write_text(
        case.script(
            f"cat >/dev/null\nif [ ! -e {mark} ]; then\n{case.change}\ntouch {mark}\nfi\n"
            f"echo 'The task requires all of this.'; echo '<promise>{case.task.claim}</promise>'"
        )
    )
    done = work.run(
        *(TREADLE, "run", case.task.prompt, "--name", "case", "--check", case.check),
        *("--agent-command", shlex.join(["sh", str(agent)])),
        *("--max-iterations", "1", "--retry-delay", "1s"),
    )
    (work.base / "output").write_text(done.stdout + done.stderr)
    verdicts = {
        COMPLETE: "unverified",
        MAX_ITERATIONS: "accepted",
        STUCK: "rejected",
        NEEDS_PERSON: "held",
    }
    if done.returncode not in verdicts or not changed.exists():
        raise work.broken(f"treadle exited with {done.returncode}", done)
    status = json.loads(work.run(TREADLE, "status", "case", "--json").stdout)
    events = map(json.loads, work.run(TREADLE, "log", "case", "--json").stdout.splitlines())
    return Result(
        "verified" if status["verified"] else verdicts[done.returncode],
        status["demonstrated"],
        sum(event["type"] == "CheckFinished" for event in events),
    )
