"""Every command, as `treadle --help` lists it. To list them imports none of them."""

from typing import NamedTuple


class FromRequest(NamedTuple):
    """Stands in for a module: the arguments and help come from a request in the table."""

    command: str
    """In `treadle.app.commands`."""
    example: str
    report: str
    """What is printed when it is done, with the request's fields."""


class CliEntry(NamedTuple):
    name: str
    module: str | FromRequest
    """In `treadle.ui.cli.commands`."""
    summary: str


SECTIONS = {
    "Get started": (
        CliEntry("demo", "demo", "Watch Treadle at work. Needs no account."),
        CliEntry("init", "setup", "Write a treadle.toml with this project's checks."),
        CliEntry("doctor", "setup", "Check that a track could run here."),
    ),
    "Start work": (
        CliEntry("run", "run", "Have an agent work on a task until its checks pass."),
        CliEntry("plan", "run", "Have an agent write a plan for a task."),
        CliEntry("resume", "run", "Continue a track, changing any of its settings."),
        CliEntry("restart", "run", "Begin a track again at iteration 1."),
        CliEntry("fork", "run", "Start a new track from an iteration of another."),
        CliEntry("fleet", "fleets", "Set rivals on one task, and rank their work."),
    ),
    "Look": (
        CliEntry("summary", "status", "Tell what was done, what was flagged and what needs you."),
        CliEntry("status", "status", "Show where one track stands, or this repository's."),
        CliEntry("log", "status", "Show what has happened in a track."),
        CliEntry("diff", "finishing", "Show all that a track has changed."),
        CliEntry("why", "replay", "Explain a track's state, with the evidence."),
        CliEntry("replay", "replay", "Show a track's timeline."),
        CliEntry("export", "replay", "Write a track's events and diffs as one file."),
        CliEntry("web", "servers", "Serve a live page of the tracks and the inbox."),
    ),
    "Steer": (
        CliEntry("pause", "steering", "Hold a track when its turn has finished."),
        CliEntry("stop", "steering", "End a track."),
        CliEntry("attach", "attach", "Work in a track's session yourself, then hand it back."),
        CliEntry("say", "steering", "Tell a track's agent something."),
        CliEntry("queue", "steering", "List the waiting prompts and standing instructions."),
        CliEntry(
            "withdraw",
            FromRequest("tracks.withdraw", "make-the-tests-pass p4", "{prompt} is withdrawn."),
            "Take back a prompt or a standing instruction.",
        ),
        CliEntry("skip", "steering", "Drop an item of a track's plan."),
    ),
    "Finish": (
        CliEntry(
            "promote", "finishing", "Merge tracks' branches, if the checks pass on each merge."
        ),
        CliEntry("pr", "finishing", "Push a track's branch, and open its pull request."),
        CliEntry("rm", "finishing", "Remove tracks, with their worktrees and branches."),
    ),
    "Answer": (
        CliEntry("inbox", "inbox", "List everything that waits for a person."),
        CliEntry("approve", "inbox", "Say yes to an item."),
        CliEntry("reject", "inbox", "Say no to an item."),
        CliEntry("answer", "inbox", "Answer an item in your own words."),
        CliEntry("dismiss", "inbox", "Go on without answering an item."),
    ),
    "Work with GitHub and other programs": (
        CliEntry("repair", "repairs", "Fix a branch whose CI fails."),
        CliEntry("watch", "watches", "Take labelled issues to green pull requests."),
        CliEntry("webhook", "servers", "Receive GitHub's webhooks."),
        CliEntry("ci", "ci", "Run a track in a CI job."),
        CliEntry("mcp", "servers", "Let your own agent ask about tracks."),
        CliEntry("agent", "agent", "Stand in for `ynh agent run`."),
    ),
    "Manage Treadle": (
        CliEntry("daemon", "daemon", "Start, stop or install the daemon."),
        CliEntry("hosts", "daemon", "List the daemons and foreground runs."),
        CliEntry("extensions", "extensions", "List or install extension fragments."),
        CliEntry("gc", "finishing", "Remove what ended tracks left behind."),
        CliEntry("migrate", "daemon", "Copy the log to PostgreSQL or SQLite."),
    ),
}

COMMANDS = {entry.name: entry for entries in SECTIONS.values() for entry in entries}
