"""One round's work, and a person who types each command again until it has succeeded."""

import json
from pathlib import Path
from typing import NamedTuple

import treadle
from treadle.app.daemon import RIVAL_WON
from treadle.views.status import EXIT_CODES, NEEDS_A_PERSON

STEPS = (
    4  # That each track takes, so that a round is short and kills meet many beginnings and ends.
)
FIXES = 2  # That CI needs, so that the first is pushed and found still red.
FOREGROUND, DETACHED, FLEET, REPAIR = "foreground", "detached", "fleet", "repair-fix"
PLAN = "plan"
TRACKS = {FOREGROUND, DETACHED, f"{FLEET}-1", f"{FLEET}-2", REPAIR, PLAN}
ITEMS = {"a": [], "b": [], "c": [], "d": ["a"], "e": ["b", "c"]}
STORIES = [{"id": key, "title": key, "passes": False, "dependsOn": ITEMS[key]} for key in ITEMS]

# It notes its beginning and end. Some turns leave a child, which only Treadle would ever end.
AGENT = f"""
turn=$TREADLE_TURN
[ $TREADLE_TRACK = {REPAIR} ] && read -r red <"$REMOTE/refs/heads/fix" && turn=$red/$turn
echo "begin $$ $TREADLE_TRACK $turn" >>"$NOTES/journal"
[ $(($$ % 7)) = 0 ] && sleep 3600 &
sleep 0.$(($$ % 10))
echo $$ >>"$TREADLE_TRACK.steps"
[ -z "$TREADLE_PLAN_ITEM" ] || echo $TREADLE_PLAN_ITEM >"made-$TREADLE_PLAN_ITEM"
echo "The reply of $$."
if [ $TREADLE_TRACK = {REPAIR} ] || [ -n "$TREADLE_PLAN_ITEM" ] ||
    [ $(wc -l <"$TREADLE_TRACK.steps") -ge {STEPS} ]
then claim COMPLETE; else claim NEXT; fi
echo "end $$ $TREADLE_TRACK $turn" >>"$NOTES/journal"
"""
CI = f'test "$(cat {REPAIR}.steps | wc -l)" -ge {FIXES}\n'
SETTINGS = (
    *("--agent-command=exec agent", "--check=sleep 0.05", "--retry-delay=0.05s"),
    *("--max-iterations=100", "--max-turns=100"),
)
DAEMON = ("daemon", "run")
ENABLED_ALREADY = "has a repair under way"  # If `repair enable` was killed after it took effect.


class Note(NamedTuple):
    """A line of the agents' journal."""

    what: str
    pid: str
    track: str
    turn: str
    """With its red commit in a repair, since each attempt counts from 1."""


class Work:
    def __init__(self, project, github):
        self.project, self.github = project, github
        project.environment["PYTHONPATH"] = str(Path(treadle.__file__).parents[1])
        project.environment["REMOTE"] = github.remote
        project.agent(AGENT)
        github.push({"prd.json": json.dumps({"userStories": STORIES}, indent=2)})
        project.git("switch", "--quiet", "--create", "fix")
        github.push({"ci.sh": CI})
        repair = ("--push", f"--github={github.name}", "--poll-interval=0.3s", "--attempts=5")
        commands = [
            DAEMON,
            ("run", "Take steps", f"--name={FOREGROUND}", "--auto-commit", *SETTINGS),
            ("run", "Take steps", f"--name={DETACHED}", "--worktree", "--detach", *SETTINGS),
            ("fleet", "Take steps", f"--name={FLEET}", "--size=2", "--detach", *SETTINGS),
            ("run", "--plan=prd.json", f"--name={PLAN}", "--parallel=3", "--base=main", *SETTINGS),
            ("repair", "enable", *repair, *SETTINGS),
        ]
        self.typed = {arguments: project.start(*arguments) for arguments in commands}
        self.said = []
        """The words of each `say` that has succeeded."""

    def say(self, words):
        arguments = ("say", DETACHED, words, f"--id={words}")
        self.typed[arguments] = self.project.start(*arguments)

    def retype(self):
        for arguments, command in list(self.typed.items()):
            if command.code is None:
                continue
            command.wait(None)
            if arguments == DAEMON:
                assert command.code < 0 or command.code == RIVAL_WON, f"the daemon: {command}"
                if self.project.daemon_pid():  # Another command has started it.
                    continue
            elif command.code >= 0:
                done = command.code in (*EXIT_CODES.values(), NEEDS_A_PERSON)
                assert done or ENABLED_ALREADY in command.err, (arguments, command)
                self.said += arguments[2:3] if arguments[0] == "say" else ()
                del self.typed[arguments]
                continue
            self.typed[arguments] = self.project.start(*arguments)

    def journal(self):
        path = self.project.notes / "journal"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [Note(*line.split()) for line in lines]

    def inactive(self, statuses):
        """Whether all has ended or asks for a person. A repair that went green stays in force."""
        green = any(one["result"] == "green" for one in self.project.events("AttemptClosed"))
        resting = {
            one.name
            for one in statuses
            if (green or one.inbox if one.name == REPAIR else one.state in ("ended", "needs_you"))
        }
        return resting == TRACKS and self.typed.keys() == {DAEMON}
