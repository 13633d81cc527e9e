"""A stand-in for GitHub's REST API on loopback: stateful, with a request log and injected faults.

Its payloads, its replies and the requests that it gets are all checked against GitHub's published schemas.
"""

import itertools
import re
import secrets
import threading
import time
from functools import cache

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from flask import Flask, abort, g, make_response, redirect, request
from werkzeug.serving import WSGIRequestHandler, make_server

from tests.support.github_code import CODE_ROUTES, CodeHost
from tests.support.github_schemas import check, conform, schema
from tests.support.github_things import (
    APP_ID,
    APP_LOGIN,
    APP_SLUG,
    INSTALLATION_ID,
    REPOSITORY,
    TOKEN,
    TOKEN_LOGIN,
    Comment,
    Exchange,
    Fault,
    Issue,
    timestamp,
)
from tests.support.github_things import refuse as _refuse

MAX_COMMENT_CHARACTERS = 65_536
MANIFEST_CODE = "one-time-code"
NEW_WEBHOOK_SECRET = "made-by-github"

# The older `permission` field has no word for triage or maintain.
PERMISSION_OF_ROLE = {"admin": "admin", "maintain": "write", "write": "write", "triage": "read", "read": "read"}

_REPOSITORY = "/repos/<owner>/<name>"
_ISSUE, _COMMENT = f"{_REPOSITORY}/issues/<int:number>", f"{_REPOSITORY}/issues/comments/<int:comment_id>"
_OF_ISSUE, _OF_COMMENT = "ReposOwnerRepoIssuesIssueNumber", "ReposOwnerRepoIssuesCommentsCommentId"
# Method, path, view, and the schemas of the request and the reply.
_ROUTES = [
    ("GET", "/app", "_get_app", None, "Integration"),
    (
        "POST",
        "/app/installations/<int:installation>/access_tokens",
        "_mint_token",
        "AppInstallationsInstallationIdAccessTokensPostBody",
        "InstallationToken",
    ),
    ("POST", "/app-manifests/<code>/conversions", "_convert", None, "AppManifestsCodeConversionsPostResponse201"),
    ("GET", "/user", "_get_user", None, "PublicUser"),
    ("GET", f"{_REPOSITORY}/installation", "_get_installation", None, "Installation"),
    (
        "GET",
        f"{_REPOSITORY}/collaborators/<login>/permission",
        "_get_permission",
        None,
        "RepositoryCollaboratorPermission",
    ),
    ("GET", f"{_REPOSITORY}/issues", "_list_issues", None, "Issue"),
    ("GET", _ISSUE, "_get_issue", None, "Issue"),
    ("GET", f"{_ISSUE}/comments", "_list_comments", None, "IssueComment"),
    ("POST", f"{_ISSUE}/comments", "_create_comment", f"{_OF_ISSUE}CommentsPostBody", "IssueComment"),
    ("POST", f"{_ISSUE}/labels", "_add_labels", f"{_OF_ISSUE}LabelsPostBodyOneof0", "Label"),
    ("DELETE", f"{_ISSUE}/labels/<path:label>", "_remove_label", None, "Label"),
    ("PATCH", _COMMENT, "_edit_comment", f"{_OF_COMMENT}PatchBody", "IssueComment"),
    ("POST", f"{_COMMENT}/reactions", "_react", f"{_OF_COMMENT}ReactionsPostBody", "Reaction"),
    *CODE_ROUTES,
]


@cache
def app_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def app_pem():
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return app_key().private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


class _QuietHandler(WSGIRequestHandler):
    def log(self, *_):
        pass


class FakeGitHub(CodeHost):
    """Use as a context manager. Tests act as people through its methods; the bot acts through HTTP."""

    def __init__(self, host="127.0.0.1", prefix=""):
        """`prefix` is "/api/v3" for GitHub Enterprise Server."""
        super().__init__()
        self.issues = {}
        self.roles = {"maintainer": "write"}  # anyone else can read, as on a public repository
        self.tokens = {TOKEN: TOKEN_LOGIN}
        self.token_seconds = 3600
        self.faults = []
        self.log = []
        self.violations = []
        self._prefix = prefix
        self._ids = itertools.count(1000)
        self._seconds = itertools.count()
        self._lock = threading.Lock()
        self._server = make_server(host, 0, self._make_app(), threaded=True, request_handler=_QuietHandler)
        self.url = f"http://{host}:{self._server.port}{prefix}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        assert not self.violations

    def tick(self):
        """The time of an act. GitHub's clock has whole seconds, and people take longer than that."""
        return timestamp(next(self._seconds))

    def open_issue(self, title="Wrong sum", body="", *, author="reporter", repository=REPOSITORY, **state):
        issue = Issue(repository, len(self.issues) + 1, title, body, author, next(self._ids), self.tick(), **state)
        self.issues[repository, issue.number] = issue
        return issue

    def comment(self, issue, body, author="maintainer"):
        issue.comments.append(Comment(next(self._ids), author, body, self.tick()))
        return issue.comments[-1]

    def transfer(self, issue, repository):
        issue.moved_to = self.open_issue(issue.title, issue.body, repository=repository, comments=issue.comments)
        return issue.moved_to

    def fail(self, method, path, status=None, **details):
        self.faults.append(Fault(method, path, status, **details))

    def requests(self, method, path):
        return [each for each in self.log if each.method == method and re.search(path, each.path)]

    def app_settings(self, folder):
        """The variables that make the bot act as the App. The key is written into `folder`."""
        key_file = folder / "app.pem"
        key_file.write_text(app_pem())
        return {"GITHUB_API_URL": self.url, "GITHUB_APP_ID": APP_ID, "GITHUB_PRIVATE_KEY_FILE": str(key_file)}

    # What GitHub says about things, in replies and deliveries

    def comment_event(self, issue, comment, action="created", sender=None, **details):
        described = self.describe_comment(issue, comment)
        return self._event("IssueComment", issue, action, sender or comment.author, comment=described, **details)

    def issue_event(self, issue, action="opened", sender=None, **details):
        issue.updated_at = self.tick()
        return self._event("Issues", issue, action, sender or issue.author, **details)

    def _event(self, kind, issue, action, sender, **details):
        fields = {
            "action": action,
            "issue": self.describe_issue(issue),
            "repository": {"full_name": issue.repository},
            "sender": self.describe_user(sender),
            "installation": {"id": INSTALLATION_ID},
        }
        return conform(f"Webhook{kind}{action.title()}", fields | details)

    def describe_user(self, login):
        return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}

    def describe_issue(self, issue):
        url = f"{self.url}/repos/{issue.repository}"
        return {
            "url": f"{url}/issues/{issue.number}",
            **{
                name: getattr(issue, name)
                for name in ("id", "number", "title", "body", "state", "locked", "updated_at")
            },
            "user": self.describe_user(issue.author),
            "labels": [{"name": label} for label in issue.labels],
            **({"pull_request": {"url": f"{url}/pulls/{issue.number}"}} if issue.is_pull_request else {}),
        }

    def describe_comment(self, issue, comment):
        return {
            "url": f"{self.url}/repos/{issue.repository}/issues/comments/{comment.id}",
            "id": comment.id,
            "body": comment.body,
            "user": self.describe_user(comment.author),
            "created_at": comment.created_at,
            "updated_at": comment.updated_at or comment.created_at,
        }

    # The server

    def _make_app(self):
        app = Flask(__name__)
        app.before_request(self._receive)
        app.after_request(self._answer)
        for method, rule, view, *schemas in _ROUTES:
            checked = self._checked(getattr(self, view), *schemas)
            app.add_url_rule(self._prefix + rule, f"{method} {rule}", checked, methods=[method])
        return app

    def _checked(self, view, request_schema, reply_schema):
        for name in filter(None, [request_schema, reply_schema]):
            schema(name)  # loaded now, so that no request waits for it

        def checked(**arguments):
            try:
                if request_schema:
                    check(request_schema, request.get_json(silent=True) or {})
                answer = view(**arguments)
                if not reply_schema:
                    return answer
                reply, *rest = answer if isinstance(answer, tuple) else (answer, 200)
                is_list = isinstance(reply, list)
                return [conform(reply_schema, each) for each in reply] if is_list else conform(
                    reply_schema, reply
                ), *rest
            except (ValueError, KeyError) as error:
                self.violations.append(f"{request.method} {request.path}: {error!r}")
                return {"message": "Validation Failed"}, 422

        return checked

    def _receive(self):
        g.exchange = Exchange(request.method, request.path, request.get_json(silent=True))
        with self._lock:
            self.log.append(g.exchange)
            matching = (f for f in self.faults if f.method == request.method and re.search(f.path, request.path))
            g.fault = next((fault for fault in matching if fault.times), None)
            if g.fault:
                g.fault.times -= 1
        if g.fault and g.fault.status and not g.fault.after_acting:
            return ""  # replaced in _answer
        self._authenticate()
        return None

    def _answer(self, response):
        response.headers.update({"X-RateLimit-Limit": 5000, "X-RateLimit-Remaining": max(1, 5000 - len(self.log))})
        if g.fault:
            time.sleep(g.fault.delay)
            if g.fault.status:
                response = make_response({"message": g.fault.message}, g.fault.status, g.fault.headers)
        g.exchange.status, g.exchange.reply = response.status_code, response.get_json(silent=True)
        return response

    def _authenticate(self):
        credential = request.headers.get("Authorization", "").partition(" ")[2]
        path = request.path.removeprefix(self._prefix)
        is_public = request.method == "GET" and not re.search(r"^/user$|/permission$", path)
        if path == "/app" or path.startswith("/app/") or path.endswith("/installation"):
            try:
                jwt.decode(credential, app_key().public_key(), algorithms=["RS256"], issuer=APP_ID)
            except jwt.PyJWTError:
                _refuse(401, "A JSON web token could not be decoded")
        elif credential or not (is_public or path.startswith("/app-manifests/")):
            g.login = self.tokens.get(credential) or _refuse(401, "Bad credentials")

    def _get_app(self):
        return {"id": int(APP_ID), "slug": APP_SLUG}

    def _convert(self, code):
        if code != MANIFEST_CODE:
            _refuse(404, "Not Found")
        made = {"html_url": f"{self.url}/apps/{APP_SLUG}", "pem": app_pem(), "webhook_secret": NEW_WEBHOOK_SECRET}
        return {"id": int(APP_ID), **made}, 201

    def _get_installation(self, owner, name):
        return {"id": INSTALLATION_ID} if f"{owner}/{name}" == REPOSITORY else _refuse(404, "Not Found")

    def _mint_token(self, installation):
        if installation != INSTALLATION_ID:
            _refuse(404, "Not Found")
        token = f"ghs_{secrets.token_hex(18)}"
        self.tokens[token] = APP_LOGIN
        return {"token": token, "expires_at": timestamp(self.token_seconds)}, 201

    def _get_user(self):
        if g.login == APP_LOGIN:
            _refuse(403, "Resource not accessible by integration")
        return self.describe_user(g.login)

    def _get_permission(self, owner, name, login):
        """A role is a built-in name, or a pair of a custom name and the built-in role that it extends."""
        role = self.roles.get(login, "read")
        role_name, base = role if isinstance(role, tuple) else (role, role)
        return {"permission": PERMISSION_OF_ROLE[base], "role_name": role_name, "user": self.describe_user(login)}

    def _list_issues(self, owner, name):
        issues = [issue for issue in reversed(self.issues.values()) if issue.repository == f"{owner}/{name}"]
        return _page(issues, self.describe_issue)

    def _get_issue(self, owner, name, number):
        return self.describe_issue(self._find_issue(owner, name, number))

    def _list_comments(self, owner, name, number):
        issue = self._find_issue(owner, name, number)
        return _page(issue.comments, lambda comment: self.describe_comment(issue, comment))

    def _create_comment(self, owner, name, number):
        issue = self._find_issue(owner, name, number)
        if issue.locked:
            _refuse(403, "Unable to create comment because issue is locked.")
        return self.describe_comment(issue, self.comment(issue, _comment_body(), g.login)), 201

    def _edit_comment(self, owner, name, comment_id):
        issue, comment = self._find_comment(owner, name, comment_id)
        comment.body = _comment_body()
        comment.edits += 1
        return self.describe_comment(issue, comment)

    def _react(self, owner, name, comment_id):
        _, comment = self._find_comment(owner, name, comment_id)
        content = request.json["content"]
        is_new = content not in comment.reactions
        if is_new:
            comment.reactions.append(content)
        return {"id": comment_id, "content": content}, 201 if is_new else 200

    def _add_labels(self, owner, name, number):
        issue = self._find_issue(owner, name, number)
        issue.labels += [label for label in request.json["labels"] if label not in issue.labels]
        return [{"name": label} for label in issue.labels]

    def _remove_label(self, owner, name, number, label):
        issue = self._find_issue(owner, name, number)
        issue.labels.remove(label if label in issue.labels else _refuse(404, "Label does not exist"))
        return [{"name": label} for label in issue.labels]

    def _find_issue(self, owner, name, number):
        issue = self.issues.get((f"{owner}/{name}", number)) or _refuse(404, "Not Found")
        if new := issue.moved_to:
            old_path, new_path = (f"/{each.repository}/issues/{each.number}" for each in (issue, new))
            abort(redirect(request.url.replace(old_path, new_path), 301 if request.method == "GET" else 307))
        return _refuse(410, "This issue was deleted") if issue.deleted else issue

    def _find_comment(self, owner, name, comment_id):
        for issue in list(self.issues.values()):
            for comment in issue.comments:
                if comment.id == comment_id and issue.repository == f"{owner}/{name}" and not issue.deleted:
                    return issue, comment
        return _refuse(404, "Not Found")


def _page(things, describe):
    size, page = min(request.args.get("per_page", 30, int), 100), request.args.get("page", 1, int)
    link = f'<{request.base_url}?per_page={size}&page={page + 1}>; rel="next"'
    headers = {"Link": link} if page * size < len(things) else {}
    return [describe(thing) for thing in things[(page - 1) * size : page * size]], 200, headers


def _comment_body():
    body = request.json["body"]
    return _refuse(422, "Validation Failed") if not body or len(body) > MAX_COMMENT_CHARACTERS else body
