"""A check that is the repository's pre-commit hook, run as if all the work were being committed.

The work may be uncommitted or in many commits, so the hook gets a git folder of its own. Its HEAD
is where the work began, and its index has the work.
"""

import os
import shlex
from pathlib import Path

import trio

from treadle.actors.checks import Command, Hook
from treadle.adapters.checks.discovery import hook_command
from treadle.app.effects.checks import command
from treadle.app.effects.checks.check_run import CheckRun, Finding


async def run(check_run: CheckRun, source: Hook) -> Finding:
    git, folder = check_run.workspace.git, check_run.context.spool / f"{check_run.effect.key}.git"
    hook = await trio.to_thread.run_sync(hook_command, git, source.name)
    if hook is None:
        return Finding(False, "exit 127", f"This repository has no {source.name} hook.")
    if not check_run.job.taken():
        await trio.to_thread.run_sync(stage, check_run, folder)
    root, own = shlex.quote(str(git.folder)), shlex.quote(str(folder))
    script = f"cd {root} && GIT_DIR={own} GIT_INDEX_FILE={own}/index GIT_WORK_TREE={root} {hook}"
    return await command.run(check_run, Command(script), writable=[str(folder)])


def stage(check_run: CheckRun, folder: Path) -> None:
    git, effect = check_run.workspace.git, check_run.effect
    start = (effect.judge and effect.judge.old_tree) or effect.tree
    folder.mkdir(exist_ok=True)
    (folder / "commondir").write_bytes(os.fsencode(git.common_folder) + b"\n")
    (folder / "HEAD").write_text(git.commit_tree(git.tree_of(start), "The start") + "\n")
    git.run("read-tree", effect.tree, index=folder / "index")
    git.run("update-index", "-q", "--refresh", index=folder / "index", allow=(0, 1))
