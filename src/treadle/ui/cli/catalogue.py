"""Every command, as `treadle --help` lists it. To list them imports none of them."""

from typing import NamedTuple


class Derived(NamedTuple):
    """Stands in for a module: the arguments and help come from a request in the table."""

    command: str
    """In `treadle.app.commands`."""
    example: str
    report: str
    """What is printed when it is done, with the request's fields."""


class Entry(NamedTuple):
    name: str
    module: str | Derived
    """In `treadle.ui.cli.commands`."""
    summary: str


SECTIONS = {
    "Get started": (
        Entry("demo", "demo", "Watch Treadle at work. Needs no account."),
        Entry("init", "setup", "Write a treadle.toml with this project's checks."),
        Entry("doctor", "setup", "Check that a track could run here."),
    ),
    "Start work": (
        Entry("run", "run", "Have an agent work on a task until its checks pass."),
        Entry("plan", "run", "Have an agent write a plan for a task."),
        Entry("resume", "run", "Go on with a track, changing any of its settings."),
        Entry("restart", "run", "Begin a track again at iteration 1."),
        Entry("fork", "run", "Start a new track from an iteration of another."),
        Entry("fleet", "fleets", "Set rivals on one task, and rank their work."),
    ),
    "Look": (
        Entry("status", "status", "Show where one track stands, or all of them."),
        Entry("log", "status", "Show what has happened in a track."),
        Entry("diff", "leftovers", "Show all that a track has changed."),
        Entry("why", "replay", "Explain a track's state, with the evidence."),
        Entry("replay", "replay", "Show a track's timeline."),
        Entry("export", "export", "Write a track's events and diffs as one file."),
        Entry("web", "web", "Serve a live page of the tracks and the inbox."),
    ),
    "Steer": (
        Entry("pause", "control", "Hold a track when its turn has finished."),
        Entry("stop", "control", "End a track."),
        Entry("say", "prompt_queue", "Tell a track's agent something."),
        Entry("queue", "prompt_queue", "List the prompts that wait to be sent."),
        Entry(
            "withdraw",
            Derived("tracks.withdraw", "make-the-tests-pass p4", "{prompt} is withdrawn."),
            "Take a prompt out of the queue.",
        ),
        Entry("promote", "leftovers", "Merge a track's branch, if the checks pass on the merge."),
    ),
    "Answer": (
        Entry("inbox", "inbox", "List everything that waits for a person."),
        Entry("approve", "inbox", "Say yes to an item."),
        Entry("reject", "inbox", "Say no to an item."),
        Entry("answer", "inbox", "Answer an item in your own words."),
        Entry("dismiss", "inbox", "Clear an item without acting on it."),
    ),
    "Work with GitHub and other programs": (
        Entry("repair", "repairs", "Fix a branch whose CI fails."),
        Entry("watch", "watches", "Take labelled issues to green pull requests."),
        Entry("webhook", "webhook", "Receive GitHub's webhooks."),
        Entry("ci", "ci", "Run a track in a CI job."),
        Entry("mcp", "mcp", "Let your own agent ask about tracks."),
        Entry("agent", "agent", "Stand in for `ynh agent run`."),
    ),
    "Look after Treadle": (
        Entry("daemon", "daemon", "Start, stop or install the daemon."),
        Entry("hosts", "hosts", "List the daemons and foreground runs."),
        Entry("extensions", "extensions", "List or install extension fragments."),
        Entry("gc", "leftovers", "Remove what ended tracks left behind."),
        Entry("migrate", "migrate", "Copy the log to PostgreSQL or SQLite."),
    ),
}

COMMANDS = {entry.name: entry for entries in SECTIONS.values() for entry in entries}
