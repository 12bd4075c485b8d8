"""Store a log, an export and a status that later releases must open: python -m tools.fixtures

They go in a folder named after this version. Never remake those of a version that is released.
"""

import json
import shutil
import tempfile
from collections.abc import Callable
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.support.project import NAME, Project, link_programs
from treadle.log.sqlite.log import SqliteLog
from treadle.log.store import Append
from treadle.replay import export
from treadle.replay.recording import records_of
from treadle.service.containment.authority import person

FIXTURES = Path(__file__).parents[1] / "tests/replay/fixtures"

AGENT = """case $TREADLE_TURN in
1) echo 'total = 1' >totals.py; claim COMPLETE ;;
2) echo 'total = 2' >totals.py; claim NEXT ;;
3) echo 'Which currency?'; claim BLOCKED ;;
*) gate busy; echo 'currency = "€"' >>totals.py; claim COMPLETE ;;
esac"""


def play(project: Project) -> None:
    """A rejected claim, a question, a crash and a verified end. Then a track at its limit."""
    project.agent(AGENT)
    project.run("--check", "grep 'total = 2' totals.py", code=40)
    project.treadle("answer", project.inbox()[0]["id"], "Euros.")
    host = project.start("resume", NAME)
    project.reached("busy")
    host.kill()
    project.open("busy")
    project.treadle("resume", NAME)
    project.agent("claim NEXT")
    project.run("--name", "limited", "--worktree", "--max-iterations", "1", code=10)


def store(project: Project, folder: Path, anonymous: Callable[[str], str]) -> None:
    """Events that name this machine are rewritten, so the log gives them all new hashes."""
    project.treadle("export", NAME, "-o", str(project.notes / "export.jsonl"))
    diffs = export.read(project.notes / "export.jsonl").diffs
    with (
        closing(SqliteLog(project.home / "log.db")) as real,
        closing(SqliteLog(folder / "log.db")) as log,
    ):
        for one in real.scan():
            event = one.type, anonymous(one.data.decode()).encode()
            log.append([Append(one.stream, one.version - 1, one.time, one.cause, [event])])
        lines = export.encode(export.Export(NAME, list(records_of(log, NAME)), diffs))
        (folder / "export.jsonl").write_bytes(b"".join(lines))
    statuses = json.loads(anonymous(project.treadle("status", "--json").out))
    (folder / "status.json").write_text(json.dumps(statuses, indent=2) + "\n")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()

        def anonymous(text: str) -> str:
            return text.replace(str(scratch), "/example").replace(f'"{person()}"', '"someone"')

        (programs := scratch / "programs").mkdir()
        project = Project(scratch, link_programs(programs))
        try:
            play(project)
            store(project, scratch / "made", anonymous)
        finally:
            project.end_processes()
        shutil.copytree(scratch / "made", FIXTURES / version("treadle"), dirs_exist_ok=True)


if __name__ == "__main__":
    main()
