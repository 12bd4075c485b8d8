"""Setting a project up as real repositories are: with signed commits, or with Git LFS."""

import shutil
import subprocess

from tests.support.project import write_script


def sign_commits(project, passphrase=""):
    key, allowed = project.user / "key", project.user / "allowed"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", key], check=True)
    allowed.write_text(f"tester@example.com {key.with_suffix('.pub').read_text()}")
    settings = {"gpg.format": "ssh", "user.signingKey": key, "gpg.ssh.allowedSignersFile": allowed}
    for name, value in (settings | {"commit.gpgSign": "true"}).items():
        project.git("config", "--global", name, str(value))


def signatures(project, revisions):
    """A letter for each commit: G if its signature is good, and N if it has none."""
    return "".join(project.git("log", "--format=%G?", revisions).split())


def use_lfs(project):
    write_script(project.bin / "git-lfs", f'exec {shutil.which("git-lfs")} "$@"')
    project.git("lfs", "install")
    project.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old\n"})


def freshly_cloned(project, url, branch, path):
    clone = project.root.with_name("fresh")
    shutil.rmtree(clone, ignore_errors=True)
    project.git("clone", "--quiet", "--branch", branch, url, str(clone))
    return (clone / path).read_text()
