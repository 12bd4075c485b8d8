"""The whole fake, and its tie to a test's project."""

from tests.support.github.access import Access
from tests.support.github.ci import Ci, Scripted
from tests.support.github.pulls import Pulls
from tests.support.github.transport import Transport
from tests.support.github.trouble import Trouble


class FakeGitHub(Trouble, Transport, Pulls, Ci, Access):
    def __init__(self, project, folder):
        super().__init__(Scripted(folder, project.environment, "sh ci.sh"))
        self.project, self.remote = project, str(folder)

    def connect(self):
        self.project.environment |= self.environment
        self.project.git("remote", "add", "origin", self.remote)
        self.actions.enabled = False
        self.push()
        self.actions.enabled = True

    def push(self, files=None):
        """Commit any files in the project, push its branch, and give the SHA."""
        if files:
            self.project.commit(files)
        self.project.git("push", "--quiet", "--set-upstream", "origin", "HEAD")
        self.actions.notice_pushes()
        return self.actions.pushes[-1].sha
