"""The review: a judge that is shown the change, and asked whether it does what the task says.

The change is shown with what matters first, with no secrets, and within a bound.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

import trio

from treadle.actors.checks import JudgePrompt
from treadle.actors.track import prompts
from treadle.adapters.git import paths
from treadle.adapters.git.git import Git, text
from treadle.adapters.git.guard.conventions import GENERATED, RUNNER_SETTINGS, TESTS
from treadle.adapters.git.trees import Tree
from treadle.app.effects.checks import judge
from treadle.app.effects.checks.check_run import CheckRun, Finding
from treadle.text.redaction import reveal
from treadle.text.shorten import counted

MAX_DIFF = 100_000  # Characters, or about 30,000 tokens: a small part of any agent's context.
LEAST_SHARE = 2_000  # Characters. Less of a file's patch than this tells a reader little.
MAX_FILE = 2 * 2**20  # Bytes. A larger file is only named.
MAX_NAMED = 100  # Of the files that are left out.


class Rank(IntEnum):
    EXISTING_TEST = auto()
    CODE = auto()
    NEW_TEST = auto()
    GENERATED = auto()


class ReviewPatch(NamedTuple):
    rank: Rank
    path: str
    content: bytes


async def run(check_run: CheckRun, source: JudgePrompt) -> Finding:
    effect = check_run.effect
    origin = effect.judge and effect.judge.old_tree
    assert origin
    diff, left_out = await trio.to_thread.run_sync(
        diff_for_review, check_run.workspace.git, origin, effect.tree, check_run.context.redact
    )
    prompt = prompts.review_with_diff(source.text, diff, left_out, origin, effect.tree)
    return await judge.ask(check_run, prompt)


def diff_for_review(
    git: Git, origin: str, tree: str, redact: Callable[[str], str]
) -> tuple[str, list[str]]:
    """The diff, and a line for each file that it does not show in full. This blocks."""
    huge = huge_files(git, origin, tree)
    every = sorted(patches(git, origin, tree, without=huge))
    left_out = [f"{paths.spell(path)}: too large to show" for path in huge]
    shown, room = [], MAX_DIFF
    for generated in (False, True):
        group = [one for one in every if (one.rank is Rank.GENERATED) == generated]
        share = fair_share([len(one.content) for one in group], room)
        for patch in group:
            part, whole = readable(patch.content, min(share, room), redact)
            shown.append(part)
            room -= len(part)
            if not whole:
                missing = max(1, patch.content.count(b"\n") - part.count("\n"))
                amount = f"its last {counted(missing, 'line')}" if part else "all of it"
                left_out.append(f"{patch.path}: {amount}")
    more = [f"and {counted(len(left_out) - MAX_NAMED, 'more file')}"] * (len(left_out) > MAX_NAMED)
    return "".join(shown), [redact(reveal(line)) for line in left_out[:MAX_NAMED]] + more


def huge_files(git: Git, origin: str, tree: str) -> list[str]:
    changes = Tree(git, origin).changes(Tree(git, tree))
    blobs = [(path, one.id) for path in changes for one in changes[path] if one and one.is_file]
    asked = "".join(f"{blob}\n" for _, blob in blobs).encode()
    sizes = git.run("cat-file", "--batch-check=%(objectsize)", feed=asked).stdout.splitlines()
    pairs = zip(blobs, sizes, strict=True)
    return sorted({path for (path, _), size in pairs if size.isdigit() and int(size) > MAX_FILE})


def patches(git: Git, origin: str, tree: str, without: Sequence[str]) -> Iterator[ReviewPatch]:
    """Every file is read as text, or a line in `.gitattributes` could hide its change."""

    def diff(*options: str) -> bytes:
        excluded = (os.fsencode(f":(exclude,literal){path}") for path in without)
        asked = "--find-renames", *options, origin, tree, "--"
        return git.compare(*asked, *excluded, settings=("core.quotePath=false",))

    start = b"\ndiff --git "
    bodies = iter((b"\n" + diff("--patch", "--text")).removesuffix(b"\n").split(start)[1:])
    listing = iter(paths.split(diff("--name-status", "-z")))
    for status in listing:
        names = [next(listing) for _ in range(2 if status[0] == "R" else 1)]
        # A file that becomes a link is a deletion and an addition.
        content = b"".join(start[1:] + next(bodies) + b"\n" for _ in range(1 + (status == "T")))
        if content.count(b"\0") > content.count(b"\n") // 2:  # One in a comment must hide nothing.
            content = content.partition(b"\n--- ")[0] + b"\nA binary file has changed.\n"
        yield ReviewPatch(rank_of(names, is_new=status == "A"), paths.spell(names[-1]), content)


def rank_of(names: Sequence[str], *, is_new: bool) -> Rank:
    """A file that was renamed has its old name and its new one."""
    if all(name in GENERATED for name in names):
        return Rank.GENERATED
    if names[0] in RUNNER_SETTINGS or (names[0] in TESTS and not is_new):
        return Rank.EXISTING_TEST
    return Rank.NEW_TEST if names[-1] in TESTS else Rank.CODE


def fair_share(sizes: Sequence[int], room: int) -> int:
    """The most that one patch may take, so that a long one does not crowd out the rest."""
    left = room
    for number, size in enumerate(sorted(sizes)):
        if size > (share := left // (len(sizes) - number)):
            return max(share, LEAST_SHARE)
        left -= size
    return room


def readable(content: bytes, limit: int, redact: Callable[[str], str]) -> tuple[str, bool]:
    """The first lines, and whether that is all. Half a secret is not recognised, so the cut that
    counts is made after redaction.
    """
    if len(content) > limit and limit < LEAST_SHARE:
        return "", False
    end = content.rfind(b"\n", 0, 2 * limit) + 1
    safe = redact(reveal(text(content[:end])))
    return safe[: safe.rfind("\n", 0, limit) + 1], end == len(content) and len(safe) <= limit
