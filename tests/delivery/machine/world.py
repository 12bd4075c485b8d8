"""One repository with one track, and the account of what was written there and by whom.

A survey of the files and branches is taken before and after each thing that the agent or the
person does. What they added is owed to them from then on. What they removed themselves is not,
unless the agent removed uncommitted work of the person's.
"""

import json
import re
import shutil
import subprocess
from typing import NamedTuple

from tests.delivery.machine import actions
from tests.delivery.machine.marks import (
    PATTERN,
    Marker,
    Objects,
    files_under,
    marks_in,
    marks_in_files,
    secrets_among,
)
from tests.delivery.support import BRANCH, COMMIT_ALL, shell, workspace
from tests.support.project import NAME, TASK, write_script

WORKTREE, IN_PLACE, AUTO_COMMIT = "--worktree", "--no-worktree", "--auto-commit"
TRACK_REF, CHECKS_REF = f"refs/heads/{BRANCH}", "refs/heads/checked"

SURVEY = f"""\
survey() {{
    grep -rhsoE --exclude-dir=.git '{PATTERN}' "$ROOT" "$TREADLE_HOME/worktrees"
    git -C "$ROOT" show-ref
    cat "$ROOT"/.git/HEAD "$ROOT"/.git/worktrees/*/HEAD 2>/dev/null | sed 's/$/ HEAD/'
}}
"""
# It takes the next turn that the test has written, and gives up when there is none.
AGENT = """\
. "$NOTES/functions"
for turn in "$NOTES"/turns/*.sh; do
    test -e "$turn" || break
    survey >"$turn.before"
    (. "$turn") >/dev/null 2>&1 </dev/null
    survey >"$turn.after"
    rm "$turn"
    exec claim "$(cat "$turn.claim")"
done
claim STOP
"""


class Survey(NamedTuple):
    files: set[str]
    refs: list[tuple[str, str]]

    @classmethod
    def parse(cls, text):
        rows = [line.split() for line in text.splitlines()]
        refs = [(row[1], row[0]) for row in rows if len(row) == 2]
        return cls({row[0] for row in rows if len(row) == 1}, refs)

    def tips(self, *prefixes, but=()):
        return [
            tip for name, tip in self.refs if name.startswith(prefixes) and not name.startswith(but)
        ]


def make_templates(project):
    """Repositories on `dev`, ahead of `main` and at odds with `side`. One has a submodule."""
    project.environment |= {"ROOT": str(project.root), "GIT_EDITOR": "true"}
    for setting in ("protocol.file.allow always", "maintenance.auto false", "gc.auto 0"):
        project.git("config", "--global", *setting.split())
    write_script(project.bin / "agent", AGENT)
    project.commit(actions.FILES)
    project.write(actions.COPIED)
    library, templates = project.user / "library", project.user / "templates"
    script = f"""
        git checkout -q -b side; echo side >story; {COMMIT_ALL}
        git checkout -q -b dev main; echo dev >README; {COMMIT_ALL}
        mkdir '{templates}'; cp -R . '{templates}/plain'
        (
            git init -q -b main '{library}'; cd '{library}'; echo bad >code; {COMMIT_ALL}
            git checkout -q -b next; echo good >code; {COMMIT_ALL}; git checkout -q main
        )
        git submodule --quiet add '{library}' vendor; {COMMIT_ALL}
        cp -R . '{templates}/submodule'
    """
    assert shell(project, script) == 0


class World:
    def __init__(self, project, report, mode, template, check):
        self.project, self.report, self.mode = project, report, mode
        self.root, self.notes = project.root, project.notes
        for folder in (self.root, self.notes, project.home):
            shutil.rmtree(folder, ignore_errors=True)
        subprocess.check_call(["cp", "-R", project.user / "templates" / template, self.root])
        self.notes.mkdir()
        (self.notes / "functions").write_text(actions.FUNCTIONS + SURVEY)
        setup = [actions.SETUP, *([actions.SUBMODULE_SETUP] if template == "submodule" else [])]
        report("\n".join([f"# The check, in the {template} repository:", *check]))
        quiet_check = [f"({line}) >/dev/null 2>&1" for line in check]
        for name, lines in (("setup", setup), ("check", [*quiet_check, actions.VERDICT])):
            write_script(project.bin / name, "\n".join(['. "$NOTES/functions"', *lines]))
        if mode != WORKTREE:
            project.write({"deps/package": "installed\n"})
        self.objects, self.marker = Objects(self.root, project.environment), Marker()
        self.owed = set()
        self.unsaved = set()
        """The person's work that was in no commit when the agent set to work beside it."""
        self.published = set()
        """Secrets that the person committed, or the agent on the person's branch."""
        self.published_aside = set()
        """Secrets that the agent committed on other branches than the track's."""
        self.in_copied_files = set()
        """Like secrets, these are to be taken out of commits, so they are owed only as files."""
        self.persons_refs = ("refs/heads/", "HEAD")
        self.workspace = None

    def close(self):
        self.objects.close()

    def shell(self, script, folder=None):
        return subprocess.run(
            ["/bin/sh", "-c", f'. "$NOTES/functions"\n{script}'],
            cwd=folder or self.root,
            env=self.project.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    def treadle(self, *arguments):
        command = self.project.treadle(*arguments, code=None)
        code, output = command.code, command.out + command.err
        if arguments[0] not in ("status", "export"):
            self.report(f"$ treadle {' '.join(arguments)}\n{output}exit {code}")
        assert code >= 0 and code != 2, output
        assert "Traceback (most recent call last)" not in output, output
        return code, output

    # Who does what

    def person_acts(self, lines, in_workspace=False):
        there = in_workspace and self.workspace and self.workspace.exists()
        script = self.marker.fill("\n".join(lines), "person")
        if there and self.mode == WORKTREE:  # Anything plainer would be a part of the work.
            script = script.replace("put creds.local ", "put notes ").replace("private-", "person-")
        self.report(f"# The person, in {self.workspace if there else self.root}:\n{script}")
        surveyed = f"survey; echo ---; ({script}\n) >/dev/null 2>&1; survey"
        output = self.shell(surveyed, self.workspace if there else None).stdout
        before, after = map(Survey.parse, output.split("---\n"))
        self._account(before, after, protected=set())
        self.published |= self._committed(before, after, "")

    def run(self, turns):
        """Start the track or resume it, and say whether it ends verified."""
        folder = self.notes / "turns"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for number, (lines, claim) in enumerate(turns):
            script = self.marker.fill("\n".join(lines), "agent")
            self.in_copied_files.update(re.findall(r"'\.env' '\w+ (agent-\d+)", script))
            self.report(f"# The agent, who then claims {claim}:\n{script}")
            (folder / f"{number}.sh").write_text(script)
            (folder / f"{number}.sh.claim").write_text(claim)
        self._note_unsaved_work()
        if self.workspace:
            code, _ = self.treadle("resume", NAME, "--force")
        else:
            flags = []
            if self.mode == WORKTREE:
                flags = ["--copy=.env", "--setup=setup"]
                base = self.shell("git symbolic-ref HEAD").stdout.split()
                self.persons_refs = base or ["refs/heads/main"]
            code, _ = self.treadle(
                "run", TASK, "--agent-command=agent", "--check=check", self.mode, *flags
            )
            if self.project.events("TrackStarted"):
                self.workspace = workspace(self.project)
        for path in sorted(folder.glob("*.after")):
            before, after = (
                Survey.parse(path.with_suffix(end).read_text()) for end in (".before", ".after")
            )
            self._account(before, after, protected=self.unsaved)
            self.published_aside |= self._committed(before, after, "", but=TRACK_REF)
            self.published |= self._committed(before, after, *self.persons_refs)
        return code == 0 and json.loads(self.treadle("status", NAME, "--json")[1])["verified"]

    def promote(self):
        """Give the branches that moved."""
        before = self.survey().refs
        self.treadle("promote", NAME)
        moved = [name for name, tip in self.survey().refs if (name, tip) not in before]
        branches = [name for name in moved if name.startswith("refs/heads/")]
        return [name.split("/", 2)[2] for name in branches if name != CHECKS_REF]

    # The account

    def survey(self):
        return Survey.parse(self.shell("survey").stdout)

    def _visible(self, folder):
        """The files that git does not ignore. A nested repository is given as its folder."""
        listed = self.shell("git ls-files -z --cached --others --exclude-standard", folder).stdout
        return [folder / name for name in listed.split("\0") if name]

    def _note_unsaved_work(self):
        folder = self.workspace if self.mode == WORKTREE else self.root
        if folder and folder.exists() and any(mark.startswith("p") for mark in self.owed):
            found = marks_in_files(self._visible(folder))
            found -= self.objects.behind(self.survey().tips("refs/heads/", "HEAD"))
            self.unsaved |= {mark for mark in found if mark.startswith(("person", "private"))}

    def _account(self, before, after, protected):
        def present(survey):
            committed = self.objects.at(survey.tips("refs/heads/", "HEAD"))
            return survey.files | (committed - secrets_among(committed) - self.in_copied_files)

        def history(survey):
            return self.objects.behind(survey.tips("refs/heads/", "HEAD"))

        removed = (present(before) - present(after)) | (history(before) - history(after))
        self.owed = (self.owed - (removed - protected)) | present(after)
        self.unsaved -= removed - protected

    def _committed(self, before, after, *prefixes, but=()):
        new = set(after.tips(*prefixes, but=but)) - set(before.tips(*prefixes, but=but))
        return secrets_among(self.objects.behind(new))

    # What the invariants ask

    def lost_and_leaked(self):
        survey = self.survey()
        stashed = self.shell("git rev-list --walk-reflogs refs/stash --").stdout.split()
        reachable = survey.files | self.objects.behind([*survey.tips(""), *stashed])
        reachable |= marks_in_files(files_under(self.root / ".git/treadle-saved"))
        overwritten_by_a_check = marks_in_files([self.notes / "overwritten"])
        own = self.objects.behind(survey.tips("refs/treadle/", TRACK_REF))
        others = self.objects.behind(survey.tips("refs/", but=CHECKS_REF)) - self.published_aside
        leaked = secrets_among(own | others) - self.published
        return self.owed - reachable - overwritten_by_a_check, leaked

    def leaked_by_export(self):
        code, output = self.treadle("export", NAME)
        assert code == 0, output
        return secrets_among(marks_in(output.encode())) - self.published

    def passes_afresh(self, branch=BRANCH):
        """Whether the checks pass on nothing but what was delivered, after the set-up."""
        fresh = self.notes / "fresh"
        shutil.rmtree(fresh, ignore_errors=True)
        if self.mode == WORKTREE:
            script = f"git clone -q --template= -b {branch} . '{fresh}' && cd '{fresh}'"
            script += ' && { cp "$ROOT/.env" .; setup; }'
        else:
            self._copy_work_in_place(fresh)
            script = f"cd '{fresh}'"
        return self.shell(f"{script} && check").returncode == 0

    def _copy_work_in_place(self, fresh):
        """In place, the set-up is whatever the person keeps in the folder beside the work."""
        if self.mode == AUTO_COMMIT:
            self.project.git("clone", "--quiet", "--template=", ".", str(fresh))
            delivered = set(files_under(*(git.parent for git in self.root.glob("vendor/.git"))))
        else:
            fresh.mkdir()
            visible = self._visible(self.root)
            delivered = {*visible, *files_under(*visible)}
        for path in files_under(self.root):
            if path.parent.name == "needs" and path not in delivered:
                continue
            lines = path.read_text().splitlines(keepends=True)
            kept = lines if path in delivered else [one for one in lines if "agent-" not in one]
            copy = fresh / path.relative_to(self.root)
            if (kept or not lines) and not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_text("".join(kept))
