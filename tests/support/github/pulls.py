"""Pull requests, which are issues too, with their reviews and inline comments."""

from dataclasses import dataclass, field

from tests.support.github.issues import Issue, Issues, invalid, since
from treadle.ui.demo.github.actions import FakeRun, now
from treadle.ui.demo.github.api import REPO
from treadle.ui.demo.github.shapes import each, resource
from treadle.ui.demo.github.web import HttpRefusal, HttpReply

PULL = REPO + "/pulls/{pull_number}"
LINKS = "comments commits diff issue patch review_comment review_comments statuses"


@dataclass(kw_only=True)
class Pull(Issue):
    head: str
    base: str
    draft: bool
    fork: str | None
    """The owner of the head, if it is in another repository."""
    sha: str = ""
    """The head when last seen open."""
    merge_commit: str | None = None
    asked_about: tuple = ()
    """The head and the base for which a client has last asked whether it can be merged."""
    reviews: list = field(default_factory=list)
    inline: list = field(default_factory=list)


def hrefs(url, names):
    return {"_links": {name: {"href": f"{url}/{name}"} for name in names.split()}}


class Pulls(Issues):
    computes_mergeability = True
    """While it is off, GitHub's background job does not finish."""

    def routes(self):
        return super().routes() | {
            ("GET", REPO + "/pulls"): self.get_pulls,
            ("POST", REPO + "/pulls"): self.post_pull,
            ("GET", PULL): self.get_pull,
            ("PATCH", PULL): self.patch_pull,
            ("POST", "/graphql"): self.post_mutation,
            ("GET", PULL + "/reviews"): self.get_reviews,
            ("GET", PULL + "/comments"): self.get_inline,
        }

    @property
    def pulls(self):
        return [issue for issue in list(self.issues.values()) if isinstance(issue, Pull)]

    # What a test does

    def open_pull(self, head, title="A change", body=None, base="main", **more):
        """More may be `by`, `draft` and `fork`."""
        with self.actions.lock:
            opening = (len(self.issues) + 1, title, body, more.pop("by", self.login))
            pull = Pull(*opening, head=head, base=base, **{"draft": False, "fork": None} | more)
            self.issues[pull.number] = pull
            self.head_of(pull)
            return pull

    def merge(self, pull, delete_branch=False):
        """Squash it onto its base, so that the head is no ancestor of the result."""
        git = self.actions.git
        with self.actions.lock:
            head, base = self.head_of(pull), self.tip(pull.base)
            tree = git.run("merge-tree", "--write-tree", base, head).stdout.strip()
            commit = git.run("commit-tree", tree, "-p", base, "-m", pull.title).stdout.strip()
            deletion = [f":{pull.head}"] * delete_branch
            git.run("push", ".", f"{commit.decode()}:refs/heads/{pull.base}", *deletion)
            self.change(pull, "merged", None, merge_commit=commit.decode())
            self.close(pull)

    def conflicts(self, pull):
        sides = self.tip(pull.base), self.head_of(pull)
        tried = self.actions.git.run("merge-tree", "--write-tree", *sides, allow=(0, 1))
        return bool(tried.returncode)

    def review(self, pull, state, body="", by=None, inline=()):
        """Each inline comment is (path, line, body)."""
        with self.actions.lock:
            review = self.feedback(pull, "reviews", body, by)
            review |= {"state": state} | ({} if state == "PENDING" else {"submitted_at": now()})
            self.edit(pull, reviews=[*pull.reviews, review])
            for note in inline:
                self.comment_inline(pull, *note, by, pull_request_review_id=review["id"])
            return review

    def comment_inline(self, pull, path, line, body, by=None, **fields):
        comment = {
            **self.feedback(pull, "comments", body, by),
            "path": path,
            "line": line,
            "diff_hunk": f"@@ -{line} +{line} @@",
            "original_commit_id": pull.sha,
            "pull_request_review_id": None,
            **fields,
        }
        self.edit(pull, inline=[*pull.inline, comment])
        return comment

    # As JSON

    def head_of(self, pull):
        if pull.state == "open":
            pull.sha = self.tip(pull.head) or pull.sha
        return pull.sha

    def feedback(self, pull, kind, body, by):
        url = f"{self.shapes.api}/pulls/{pull.number}"
        return {
            **self.remark(f"pulls/{kind}", body, by, "html"),
            **hrefs(url, "self html pull_request"),
            "pull_request_url": url,
            "commit_id": self.head_of(pull),
        }

    def issue_json(self, issue):
        plain = super().issue_json(issue)
        if not isinstance(issue, Pull):
            return plain
        links = each("url html_url diff_url patch_url", f"{self.shapes.api}/pulls/{issue.number}")
        return plain | {"pull_request": links, "draft": issue.draft}

    def end_json(self, branch, sha, fork=None):
        owner = fork or self.shapes.owner
        repository, user = self.shapes.repository(), self.shapes.user(owner)
        repository |= {"full_name": f"{owner}/{repository['name']}", "owner": user}
        end = {"label": f"{owner}:{branch}", "ref": branch, "sha": sha, "user": user}
        return end | {"repo": repository | {"fork": bool(fork)}}

    def pull_json(self, pull):
        url = f"{self.shapes.api}/pulls/{pull.number}"
        return {
            **super().issue_json(pull),
            **resource(pull.number, url, LINKS),
            **hrefs(url, f"self html {LINKS}"),
            "html_url": f"{self.shapes.context}/pull/{pull.number}",
            "head": self.end_json(pull.head, self.head_of(pull), pull.fork),
            "base": self.end_json(pull.base, self.tip(pull.base)),
            "draft": pull.draft,
            "auto_merge": None,
            "merge_commit_sha": pull.merge_commit,
            "merged_at": pull.updated if pull.merge_commit else None,
        }

    def mergeable(self, pull):
        """The first request after either side has moved only starts the job that finds out."""
        sides = self.head_of(pull), self.tip(pull.base)
        known, pull.asked_about = pull.asked_about == sides, sides
        if known and pull.state == "open" and self.computes_mergeability:
            clean = not self.conflicts(pull)
            if clean and self.actions.event == "pull_request":
                self.start_workflow(pull)
            return clean
        return None

    def start_workflow(self, pull):
        """Once for each head, and only when the test merge has been made."""
        actions = self.actions
        with actions.lock:
            if all((run.sha, run.event) != (pull.sha, actions.event) for run in actions.runs):
                run = FakeRun(next(actions.ids), pull.sha, pull.head, event=actions.event)
                actions.runs.append(run)

    def whole_pull_json(self, pull):
        """A list leaves these out, so `merged` cannot be read from one."""
        return {
            **self.pull_json(pull),
            **each("additions changed_files commits deletions", 1),
            "mergeable": (mergeable := self.mergeable(pull)),
            "mergeable_state": {None: "unknown", True: "clean", False: "dirty"}[mergeable],
            "maintainer_can_modify": False,
            "merged": bool(pull.merge_commit),
            "merged_by": self.shapes.user(self.login) if pull.merge_commit else None,
            "review_comments": len(pull.inline),
        }

    # What a client asks

    def find_pull(self, number):
        if not isinstance(pull := self.find_issue(number), Pull):
            raise HttpRefusal
        return pull

    def label_of(self, pull):
        return f"{pull.fork or self.shapes.owner}:{pull.head}"

    def get_pulls(self, request):
        if self.at_fork(request):
            return self.page(request, [])
        pulls = [issue for issue in self.listed(request) if isinstance(issue, Pull)]
        if ":" in (head := request.query.get("head", "")):  # Without an owner, it is ignored.
            pulls = [pull for pull in pulls if self.label_of(pull) == head]
        pulls = [pull for pull in pulls if request.query.get("base", pull.base) == pull.base]
        return self.page(request, [self.pull_json(pull) for pull in pulls])

    def post_pull(self, request):
        sent = request.json()
        (owner, _, head), base = sent.get("head", "").rpartition(":"), sent.get("base", "")
        fork = owner if owner not in ("", self.shapes.owner) else None
        label = f"{fork or self.shapes.owner}:{head}"
        if not (sent.get("title") and self.tip(head) and self.tip(base)):
            raise invalid("PullRequest", "A title, a head and a base are needed.")
        if any((self.label_of(p), p.base, p.state) == (label, base, "open") for p in self.pulls):
            raise invalid("PullRequest", f"A pull request already exists for {label}.")
        if not self.actions.git.run("rev-list", f"{base}..{head}", "--").stdout:
            raise invalid("PullRequest", f"No commits between {base} and {head}")
        more = {"by": self.caller(request), "draft": sent.get("draft", False), "fork": fork}
        pull = self.open_pull(head, sent["title"], sent.get("body"), base, **more)
        return HttpReply(self.whole_pull_json(pull), 201)

    def get_pull(self, request, number):
        return HttpReply(self.whole_pull_json(self.find_pull(number)))

    def patch_pull(self, request, number):
        self.edit(self.find_pull(number), body=request.json()["body"])
        return self.get_pull(request, number)

    def post_mutation(self, request):
        sent = request.json()
        node = sent["variables"]["input"]["pullRequestId"]
        [pull] = (pull for pull in self.pulls if self.pull_json(pull)["node_id"] == node)
        drafts = {"convertPullRequestToDraft": True, "markPullRequestReadyForReview": False}
        [name] = (name for name in drafts if f"{name}(" in sent["query"])
        self.edit(pull, draft=drafts[name])
        return HttpReply({"data": {name: {"clientMutationId": None}}})

    def get_reviews(self, request, number):
        return self.page(request, self.find_pull(number).reviews)

    def get_inline(self, request, number):
        return self.page(request, since(request, self.find_pull(number).inline))
