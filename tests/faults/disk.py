"""A small disk under a project's repository and state folder, in a mount namespace of its own.

Only what is run through `Disk.enter` sees it. That is an ordinary user, even if root runs the test.
"""

import subprocess
from contextlib import contextmanager

UNSHARE = ["unshare", "--map-root-user", "--mount"]
ORDINARY = ["unshare", "--map-user=1000", "--map-group=1000"]
MOUNT = """
    mkdir disk treadle
    mount -t tmpfs -o size=32m small disk
    mkdir -m 700 disk/treadle
    cp -a repository disk
    mount --bind disk/treadle treadle
    mount --bind disk/repository repository
    echo ready
    exec cat
"""


def can_mount():
    command = [*UNSHARE, "sh", "-c", f"mount -t tmpfs small /tmp && {' '.join(ORDINARY)} true"]
    try:
        return subprocess.run(command, capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


class Disk:
    def __init__(self, project, holder):
        self.project = project
        self._inside = ["nsenter", f"--target={holder}", "--user", "--mount"]
        self._inside += ["--preserve-credentials", "env", f"--chdir={project.root}"]
        self.enter = [*self._inside, *ORDINARY]

    @classmethod
    @contextmanager
    def under(cls, project):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(
            [*UNSHARE, "sh", "-ec", MOUNT], cwd=project.root.parent, **pipes
        ) as holder:
            assert holder.stdout.readline() == b"ready\n"
            yield cls(project, holder.pid)

    def shell(self, script):
        command = [*self._inside, "sh", "-ec", script]
        return subprocess.check_output(command, env=self.project.environment, text=True).rstrip()

    def fill(self):
        self.shell("! cat /dev/zero >../disk/filler 2>/dev/null")

    def free(self):
        self.shell("rm ../disk/filler")

    def forbid(self):
        self.shell("chmod -R a-w ../treadle")

    def allow(self):
        self.shell("chmod -R u+w ../treadle")

    def mount_read_only(self):
        self.shell("mount -o remount,bind,ro ../treadle")

    def mount_writable(self):
        self.shell("mount -o remount,bind,rw ../treadle")
