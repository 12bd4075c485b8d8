"""Issues, with their labels, assignees, events and comments, and who may do what."""

from dataclasses import dataclass, field

from treadle.ui.demo.github.actions import now
from treadle.ui.demo.github.api import REPO, Api
from treadle.ui.demo.github.shapes import each, resource
from treadle.ui.demo.github.web import HttpRefusal, HttpReply

ISSUE = REPO + "/issues/{issue_number}"
PERMISSION_OF_ROLE = {"maintain": "write", "triage": "read"}


@dataclass
class Issue:
    number: int
    title: str
    body: str | None
    author: str
    state: str = "open"
    labels: list = field(default_factory=list)
    assignees: list = field(default_factory=list)
    blocked_by: list = field(default_factory=list)
    """Other issues."""
    events: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    created: str = field(default_factory=now)
    updated: str = field(default_factory=now)


def invalid(resource, message):
    error = {"resource": resource, "code": "custom", "message": message}
    return HttpRefusal(422, "Validation Failed", errors=[error], documentation_url="about:blank")


def since(request, items):
    return [item for item in items if item["updated_at"] >= request.query.get("since", "")]


class Issues(Api):
    def __init__(self, actions):
        super().__init__(actions)
        self.issues, self.roles = {}, {self.login: "admin"}

    def routes(self):
        return super().routes() | {
            ("GET", REPO + "/issues"): self.get_issues,
            ("GET", REPO + "/issues/comments"): self.get_all_comments,
            ("GET", ISSUE): self.get_issue,
            ("GET", ISSUE + "/events"): self.get_events,
            ("GET", ISSUE + "/comments"): self.get_comments,
            ("POST", ISSUE + "/comments"): self.post_comment,
            ("POST", ISSUE + "/labels"): self.post_labels,
            ("DELETE", ISSUE + "/labels/{name}"): self.delete_label,
            ("GET", REPO + "/collaborators/{username}/permission"): self.get_permission,
        }

    # What a test does

    def open_issue(self, title, body=None, labels=(), by=None, **fields):
        with self.actions.lock:
            issue = Issue(len(self.issues) + 1, title, body, by or self.login, **fields)
            self.issues[issue.number] = issue
            for name in labels:
                self.label(issue, name, by)
            return issue

    def edit(self, issue, **fields):
        with self.actions.lock:
            vars(issue).update(fields, updated=now())

    def label(self, issue, name, by=None):
        if name not in issue.labels:
            self.change(issue, "labeled", by, name, labels=[*issue.labels, name])

    def unlabel(self, issue, name, by=None):
        self.change(issue, "unlabeled", by, name, labels=[x for x in issue.labels if x != name])

    def close(self, issue, by=None):
        self.change(issue, "closed", by, state="closed")

    def reopen(self, issue, by=None):
        self.change(issue, "reopened", by, state="open")

    def comment(self, issue, body, by=None):
        comment = self.remark("issues/comments", body, by, "html")
        comment["issue_url"] = f"{self.shapes.api}/issues/{issue.number}"
        self.edit(issue, comments=[*issue.comments, comment])
        return comment

    def change(self, issue, kind, by, label=None, **fields):
        number = next(self.actions.ids)
        event = {
            **resource(number, f"{self.shapes.api}/issues/events/{number}"),
            **each("commit_id commit_url performed_via_github_app", None),
            **({"label": {"name": label, "color": "ededed"}} if label else {}),
            "event": kind,
            "actor": self.shapes.user(by or self.login),
            "created_at": now(),
        }
        self.edit(issue, events=[*issue.events, event], **fields)

    # As JSON

    def authored(self, login):
        association = "COLLABORATOR" if login in self.roles else "NONE"
        return {"user": self.shapes.user(login), "author_association": association}

    def remark(self, kind, body, by, links):
        number = next(self.actions.ids)
        return {
            **resource(number, f"{self.shapes.api}/{kind}/{number}", links),
            **self.authored(by or self.login),
            **each("created_at updated_at", now()),
            "body": body,
        }

    def labels_of(self, issue):
        plain = each("description archived_at archived_by", None) | {"default": False}
        return [
            resource(sum(name.encode()), f"{self.shapes.api}/labels/{name}")
            | plain
            | {"name": name, "color": "ededed"}
            for name in issue.labels
        ]

    def issue_json(self, issue):
        url = f"{self.shapes.api}/issues/{issue.number}"
        assignees = [self.shapes.user(login) for login in issue.assignees]
        return {
            **resource(issue.number, url, "comments events labels"),
            **self.authored(issue.author),
            **{name: getattr(issue, name) for name in ("number", "title", "body", "state")},
            "html_url": f"{self.shapes.context}/issues/{issue.number}",
            "repository_url": self.shapes.api,
            "labels": self.labels_of(issue),
            "assignee": next(iter(assignees), None),
            "assignees": assignees,
            "issue_dependencies_summary": {
                "blocked_by": sum(other.state == "open" for other in issue.blocked_by),
                "total_blocked_by": len(issue.blocked_by),
                **each("blocking total_blocking", 0),
            },
            "milestone": None,
            "locked": False,
            "comments": len(issue.comments),
            "created_at": issue.created,
            "updated_at": issue.updated,
            "closed_at": issue.updated if issue.state == "closed" else None,
        }

    # What a client asks

    def find_issue(self, number):
        if not (number.isdigit() and int(number) in self.issues):
            raise HttpRefusal
        return self.issues[int(number)]

    def listed(self, request):
        state = request.query.get("state", "open")
        issues = [issue for issue in self.issues.values() if state in (issue.state, "all")]
        if request.query.get("sort") == "updated":
            issues.sort(key=lambda issue: issue.updated)
        return issues if request.query.get("direction") == "asc" else issues[::-1]

    def get_issues(self, request):
        wanted = set(request.query.get("labels", "").lower().split(",")) - {""}
        issues = [i for i in self.listed(request) if wanted <= set(map(str.lower, i.labels))]
        return self.page(request, since(request, map(self.issue_json, issues)))

    def get_issue(self, request, number):
        return HttpReply(self.issue_json(self.find_issue(number)))

    def get_events(self, request, number):
        return self.page(request, self.find_issue(number).events)

    def get_comments(self, request, number):
        return self.page(request, since(request, self.find_issue(number).comments))

    def get_all_comments(self, request):
        comments = [comment for issue in self.issues.values() for comment in issue.comments]
        return self.page(request, since(request, sorted(comments, key=lambda c: c["id"])))

    def post_comment(self, request, number):
        if not (body := request.json().get("body")):
            raise invalid("IssueComment", "Body cannot be blank")
        return HttpReply(self.comment(self.find_issue(number), body, self.caller(request)), 201)

    def post_labels(self, request, number):
        issue, sent = self.find_issue(number), request.json()
        for name in sent["labels"] if isinstance(sent, dict) else sent:
            self.label(issue, name, self.caller(request))
        return HttpReply(self.labels_of(issue))

    def delete_label(self, request, number, name):
        issue = self.find_issue(number)
        if name not in issue.labels:
            raise HttpRefusal(404, "Label does not exist")
        self.unlabel(issue, name, self.caller(request))
        return HttpReply(self.labels_of(issue))

    def get_permission(self, request, login):
        role = self.roles.get(login, "none")
        user = self.shapes.user(login) | {"role_name": role}
        permission = PERMISSION_OF_ROLE.get(role, role)
        return HttpReply({"permission": permission, "role_name": role, "user": user})
