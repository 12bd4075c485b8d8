"""A server with no ETags, few endpoints and only the fields that any stand-in would have."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.app.repairs.branch import CI


@pytest.mark.parametrize("lists", ["runs", "check-runs", "runs check-runs"])
def test_a_plain_server_is_enough(project, branch, lists):
    red = branch.break_ci({"ci.sh": CI})

    def reply(path):
        tip = branch.tip
        done = {"status": "completed", "conclusion": "failure" if tip == red else "success"}
        job = {"id": 7, "name": "test", **done}
        maker = {} if "runs" in lists.split() else {"app": {"slug": "github-actions"}}
        replies = {
            "": {"default_branch": "main"},
            "/git/ref/heads/fix": {"object": {"sha": tip}},
            "/actions/runs/1/jobs": {"jobs": [job]},
            "/actions/jobs/7/logs": "error: the cause",
        }
        offered = {
            "runs": {"/actions/runs": {"workflow_runs": [{"id": 1, "name": "CI", **done}]}},
            "check-runs": {f"/commits/{tip}/check-runs": {"check_runs": [job | maker]}},
        }
        for name in lists.split():
            replies |= offered[name]
        return replies.get(re.sub(r"^/repos/acme/shop|\?.*", "", path))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = reply(self.path)
            self.send_response(200 if body else 404)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            branch.enable(
                "--push", env={"GITHUB_API_URL": f"http://127.0.0.1:{server.server_port}"}
            )
            assert branch.results() == ["green"]
        finally:
            server.shutdown()
    [prompt] = project.prompts()
    assert ("error: the cause" in prompt, prompt.count("Check: ")) == (True, 1)
