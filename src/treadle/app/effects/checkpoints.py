"""What passes between an `--anywhere` track's machine and the remote."""

import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from trio.to_thread import run_sync

from treadle.actors.track.pending import DoRemoteTask, SaveWork
from treadle.actors.track.state import Track
from treadle.actors.track.values import Checkpoint
from treadle.adapters.git import checkpoints
from treadle.adapters.git.git import BRANCHES, MAX_STDERR, TIMEOUT_SECONDS, Git, GitError
from treadle.adapters.git.remotes import Remote
from treadle.adapters.git.repository import Repository
from treadle.app.effects.context import EffectContext
from treadle.app.worktrees import linked_tree
from treadle.engine.failures import retry
from treadle.engine.jobs.spec import Spec
from treadle.text.git import private_ref

RETRY_SECONDS = (1, 5, 15, 60, 120)  # Between tries of a transfer, before a person is told.


class CheckpointSync:
    """Each method is safe to repeat."""

    def __init__(self, context: EffectContext, track: Track) -> None:
        self._track, assignment = track, track.assignment
        assert assignment.anywhere
        self.context, self.assignment, self.source = context, assignment, assignment.anywhere
        self.tree = linked_tree(assignment, context.environment)
        self.clone = self.tree.repository
        self.environment = self.clone.environment
        """For transfers. It may hold a token, which no other git is given."""
        self._arrival = self.clone.folder / f"treadle-arrived-{assignment.id}"

    @property
    def arrived(self) -> bool:
        """Whether the track's branch has been made on this machine since it claimed the track."""
        return self._arrival.exists()

    @property
    def remote(self) -> Remote:
        return Remote(Repository(self.clone.folder, self.environment), self.source.remote)

    async def restore(self, kept: Checkpoint | None) -> None:
        """Make the worktree from the last accepted work, and take in what others have pushed."""
        await self._transfer(partial(run_sync, self._restore, kept))

    async def restore_unless_here(self) -> None:
        if not self.arrived:
            await self.restore(self._track.remote.checkpoint)

    async def fetch_commit(self, commit: str) -> None:
        """Get one that a branch on the remote has, with all that checking it out needs."""
        await self._transfer(partial(run_sync, self._fetch_commit, commit))
        await self._transfer(partial(run_sync, lambda: self.remote.fetch_large_files(commit)))

    async def save(self, effect: SaveWork) -> Checkpoint:
        return await self._checkpoint(effect.key, effect.tree, effect.start_tree)

    async def save_branch(self, effect: DoRemoteTask) -> Checkpoint:
        """The branch as it stands, for a watch on any machine to publish."""
        if not self.arrived:
            await self.restore(effect.checkpoint)
        tree = await run_sync(lambda: self.clone.tree_of(self.tree.require_tip()))
        return await self._checkpoint(effect.key, tree, effect.start_tree)

    async def push_branch(self, kept: Checkpoint) -> None:
        if not self.arrived:
            await self._transfer(partial(run_sync, self._fetch, kept))
        await self._transfer(partial(self._push, kept.head, BRANCHES + self.tree.branch))

    def _restore(self, kept: Checkpoint | None) -> None:
        base = self.assignment.first_commit
        if not self.arrived:
            self._fetch(kept)
            if self.source.push:
                self.remote.require_push(base)
            else:
                self.clone.require_signer()
            if kept:
                checkpoints.take_test_lists(self.clone, self._track.name, kept.ref)
            checkpoints.set_branch(self.tree, kept.head if kept else base)
            self._arrival.touch()
        self.tree.make(base)
        if kept and self.remote.tips(BRANCHES + self.tree.branch):
            self.tree.take_in(self.remote, self._track, base)

    def _fetch(self, kept: Checkpoint | None) -> None:
        source, base = self.source, self.assignment.first_commit
        checkpoints.open_clone(
            self.clone.folder, source.remote, source.url, self.context.environment
        )
        self.clone.require_version()
        self._fetch_commit(base)
        if not kept:
            self.remote.fetch_large_files(base)
        elif not self.clone.commit(kept.ref):
            self.remote.fetch_ref(kept.ref, kept.ref)

    def _fetch_commit(self, commit: str) -> None:
        if not self.clone.commit(commit):
            self.remote.fetch_branches()
        if not self.clone.commit(commit):
            url = self.source.url
            raise GitError(f"{url} no longer has the commit {commit[:8]}. Push it again.")

    async def _checkpoint(self, key: str, tree: str, origin: str | None) -> Checkpoint:
        head = await run_sync(self.tree.require_tip)
        commit = await run_sync(checkpoints.make, self.clone, self._track.name, head, tree, origin)
        ref = private_ref(self.assignment.id, f"{key}-{commit[:8]}")
        await self._transfer(partial(self._push, commit, ref))
        await run_sync(self.clone.point, ref, commit)
        return Checkpoint(ref, head, tree)

    async def _push(self, commit: str, ref: str) -> None:
        """A push is a job, so that it ends with the lease even while this host is frozen."""
        for argv in await run_sync(self.remote.push_commands, commit, ref):
            # Not in the worktree, where the agent's `.lfsconfig` could name any server.
            await self._run_job(argv, self.clone.folder)

    async def _run_job(self, argv: list[str], folder: Path) -> None:
        spec = Spec(argv, folder, self.environment, TIMEOUT_SECONDS, b"", merge_stderr=True)
        while True:
            job = self.context.job(f"push-{os.urandom(4).hex()}")
            await self.context.launch_uncontained(job, spec)
            exited = await job.wait()
            if exited and exited.status == 0:
                return
            if not exited or exited.cause != "lapsed":
                said = await run_sync(self.context.excerpt, job.stdout, MAX_STDERR)
                git = Git(folder, self.environment)
                raise git.failure("push", (said or "it timed out or was killed").encode())

    async def _transfer(self, step: Callable[[], Awaitable[None]]) -> None:
        async def attempt() -> None:
            await self._sign_in()
            await step()

        await retry(attempt, RETRY_SECONDS)

    async def _sign_in(self) -> None:
        """With no GitHub credential that works, git's own settings on this machine must do."""
        if self.source.github:
            from treadle.adapters.github import GitHubError
            from treadle.adapters.github.repositories import connect, for_transfer

            with suppress(GitHubError):
                github = await connect(self.context.environment, self.source.github)
                self.environment = await for_transfer(github, self.clone.environment)
