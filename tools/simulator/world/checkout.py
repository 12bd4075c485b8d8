"""A track's git checkout. `Fixing` answers as the real one does, which is tested on real git."""

from itertools import count


def files_of(tree):
    return frozenset(tree.split("+")[1:])


def tree_of(files):
    return "+".join(["tree", *sorted(files)])


class Checkout:
    def __init__(self, commits, head):
        self.commits, self.head = commits, head
        self.files = frozenset()
        self.refs = {}
        self.published = self.merging = None
        self.written = set()
        """Every file that was ever made here, unless its author took it away."""
        self.numbers = count(1)

    @property
    def dirty(self):
        return self.files != self.commits[self.head].files

    @property
    def tree(self):
        return tree_of(self.files)

    def write(self, author):
        self.written.add(file := f"{author}{next(self.numbers)}")
        self.files |= {file}

    def reset(self, sha):
        self.head, self.files = sha, self.commits[sha].files

    def commit(self, name):
        return self.refs.get(name) or (name if name in self.commits else None)


class Fixing:
    def __init__(self, world, red, number):
        self.world, self.git, self.commits = world, world.checkout, world.commits
        self.red, self.ref = red, f"repair-{number}"

    @property
    def published(self):
        return self.git.published

    def publish(self, commit):
        self.git.published = commit

    def go_to(self, commit, base):
        assert commit == self.red
        git = self.git
        if git.dirty:
            return "It has edits."
        if git.head not in self.commits.history(self.red):
            if not base or git.head not in (base, git.published):
                return "It has commits that are not pushed."
            git.refs[f"{self.ref}-before"] = git.head
        self.reset()
        self.publish(self.red)
        return ""

    def moved_from(self, fix):
        return "It has edits." if self.git.dirty or self.git.head != fix else ""

    def commit(self, files):
        fix = self.git.commit(self.ref) or self.keep(files)
        if self.git.files == files:
            self.git.head = fix
        return fix

    def set_aside(self, fix, *, clear):
        git = self.git
        kept = fix or git.commit(self.ref)
        if not kept and git.files != self.commits[self.red].files:
            kept = self.keep(git.files)
        if clear and git.files == self.commits[kept or self.red].files:
            self.reset()
        return self.ref if kept else None

    def keep(self, files):
        self.git.refs[self.ref] = sha = self.commits.add(self.red, files)
        return sha

    def reset(self):
        busy = self.world.busy
        assert not busy or (self.git.head == self.red and not self.git.dirty), f"reset under {busy}"
        self.git.reset(self.red)
