"""Git over HTTP, for tests of what a fetch or a push is authorised by."""

import base64
import subprocess
from dataclasses import replace

from treadle.ui.demo.github.api import Api
from treadle.ui.demo.github.web import HttpReply


class Transport(Api):
    def __init__(self, actions):
        super().__init__(actions)
        self.pushers = []
        """The login behind each push over HTTP."""
        self.large_files = {}
        """What Git LFS has uploaded, by object id."""

    @property
    def git_url(self):
        return f"{self.origin}/{self.name}.git"

    def answer(self, request):
        name = self.fork if self.at_fork(request) else self.name
        before, found, path = request.path.partition(f"/{name}.git")
        if before or not found:
            return super().answer(request)
        password = base64.b64decode(request.token).decode().partition(":")[2]
        login = self.caller(replace(request, headers={"authorization": f"Bearer {password}"}))
        if not login or self.revoked == 401:
            return HttpReply(b"Invalid token.", 401, {"WWW-Authenticate": 'Basic realm="GitHub"'})
        if self.revoked:
            return HttpReply(b"Repository not found.", self.revoked)
        if path.startswith("/info/lfs/"):
            return self.lfs(request, path.removeprefix("/info/lfs/"))
        service = request.query.get("service", path[1:])
        writable = self.permissions["contents"] == "write" and name == (self.fork or self.name)
        if service == "git-receive-pack" and not writable:
            return HttpReply(b"Write access to repository not granted.", 403)
        if path == "/git-receive-pack":
            self.pushers.append(login)
        return self.backend(request, path, login)

    def lfs(self, request, path):
        """The batch API, and basic transfers."""
        kind, _, name = path.partition("/")
        if kind == "files":
            if request.method == "PUT":
                self.large_files[name] = request.body
            return HttpReply(self.large_files[name])
        if path != "objects/batch":
            return HttpReply(b"", 404)
        operation, objects = request.json()["operation"], request.json()["objects"]
        for one in objects:
            if (one["oid"] in self.large_files) == (operation == "download"):
                one["actions"] = {
                    operation: {"href": f"{self.git_url}/info/lfs/files/{one['oid']}"}
                }
            elif operation == "download":
                one["error"] = {"code": 404, "message": "Object does not exist on the server"}
        return HttpReply(
            {"objects": objects}, 200, {"Content-Type": "application/vnd.git-lfs+json"}
        )

    def backend(self, request, path, login):
        variables = {
            "GIT_PROJECT_ROOT": str(self.actions.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "QUERY_STRING": "&".join(map("=".join, request.query.items())),
            "REQUEST_METHOD": request.method,
            "REMOTE_USER": login,
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
        }
        environment = self.actions.git.environment | variables
        output = subprocess.check_output(
            ["git", "http-backend"], input=request.body, env=environment
        )
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return HttpReply(body, int(headers.pop("Status", "200")[:3]), headers)
