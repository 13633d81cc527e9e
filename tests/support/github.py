"""A stand-in for GitHub's REST API on loopback: stateful, with a request log and injected faults."""

import itertools
import re
import secrets
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from flask import Flask, abort, g, jsonify, make_response, request
from werkzeug.serving import WSGIRequestHandler, make_server

APP_ID = "4242"
APP_SLUG = "reprobot-test"
APP_LOGIN = f"{APP_SLUG}[bot]"
INSTALLATION_ID = 77
TOKEN = "personal-token"
TOKEN_LOGIN = "token-owner"
REPOSITORY = "acme/tensors"
MAX_COMMENT_CHARACTERS = 65_536

# The older `permission` field has no word for triage or maintain.
PERMISSION_OF_ROLE = {"admin": "admin", "maintain": "write", "write": "write", "triage": "read", "read": "read"}


@cache
def app_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def timestamp(seconds_ahead=0):
    return (datetime.now(UTC) + timedelta(seconds=seconds_ahead)).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass
class Comment:
    id: int
    author: str
    body: str
    created_at: str = field(default_factory=timestamp)
    edits: int = 0
    reactions: list = field(default_factory=list)


@dataclass
class Issue:
    repository: str
    number: int
    title: str
    body: str | None
    author: str
    is_pull_request: bool = False
    locked: bool = False
    deleted: bool = False
    comments: list = field(default_factory=list)

    @property
    def bot_comments(self):
        return [comment for comment in self.comments if comment.author in (APP_LOGIN, TOKEN_LOGIN)]


@dataclass
class Fault:
    method: str
    path: str  # a regular expression, searched for in the path
    status: int | None = None  # None leaves the answer as it is
    message: str = "Server Error"
    headers: dict = field(default_factory=dict)
    after_acting: bool = False  # the request takes effect, though its sender is not told so
    delay: float = 0
    times: int = 1


@dataclass
class Exchange:
    method: str
    path: str
    body: object
    status: int | None = None
    reply: object = None


class _QuietHandler(WSGIRequestHandler):
    def log(self, *_):
        pass


class FakeGitHub:
    """Use as a context manager. Tests act as people through its methods; the bot acts through HTTP."""

    def __init__(self):
        self.issues = {}
        self.roles = {"maintainer": "write"}  # anyone else can read, as on a public repository
        self.tokens = {TOKEN: TOKEN_LOGIN}
        self.faults = []
        self.log = []
        self._ids = itertools.count(1000)
        self._lock = threading.Lock()
        self._server = make_server("127.0.0.1", 0, self._make_app(), threaded=True, request_handler=_QuietHandler)
        self.url = f"http://127.0.0.1:{self._server.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def open_issue(self, title="Wrong sum", body="", *, author="reporter", repository=REPOSITORY, **state):
        issue = Issue(repository, len(self.issues) + 1, title, body, author, **state)
        self.issues[repository, issue.number] = issue
        return issue

    def comment(self, issue, body, author="maintainer"):
        issue.comments.append(Comment(next(self._ids), author, body))
        return issue.comments[-1]

    def fail(self, method, path, status=None, **details):
        self.faults.append(Fault(method, path, status, **details))

    def requests(self, method, path):
        return [each for each in self.log if each.method == method and re.search(path, each.path)]

    def app_settings(self, folder):
        """The variables that make the bot act as the App. The key is written into `folder`."""
        key_file = folder / "app.pem"
        form = serialization.PrivateFormat.TraditionalOpenSSL
        key_file.write_bytes(app_key().private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()))
        return {"GITHUB_API_URL": self.url, "GITHUB_APP_ID": APP_ID, "GITHUB_PRIVATE_KEY_FILE": str(key_file)}

    # What GitHub says about things, in replies and deliveries

    def comment_event(self, issue, comment, action="created"):
        return {
            "action": action,
            "issue": self.describe_issue(issue),
            "comment": self.describe_comment(issue, comment),
            "repository": {"full_name": issue.repository},
            "sender": self.describe_user(comment.author),
            "installation": {"id": INSTALLATION_ID},
        }

    def describe_user(self, login):
        return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}

    def describe_issue(self, issue):
        url = f"{self.url}/repos/{issue.repository}"
        return {
            "url": f"{url}/issues/{issue.number}",
            "number": issue.number,
            "title": issue.title,
            "body": issue.body,
            "user": self.describe_user(issue.author),
            "locked": issue.locked,
            **({"pull_request": {"url": f"{url}/pulls/{issue.number}"}} if issue.is_pull_request else {}),
        }

    def describe_comment(self, issue, comment):
        return {
            "url": f"{self.url}/repos/{issue.repository}/issues/comments/{comment.id}",
            "id": comment.id,
            "body": comment.body,
            "user": self.describe_user(comment.author),
            "created_at": comment.created_at,
        }

    # The server

    def _make_app(self):
        app = Flask(__name__)
        app.before_request(self._receive)
        app.after_request(self._answer)
        repository = "/repos/<owner>/<name>"
        for method, rule, view in [
            ("GET", "/app", lambda: {"id": int(APP_ID), "slug": APP_SLUG}),
            ("POST", "/app/installations/<int:installation>/access_tokens", self._mint_token),
            ("GET", "/user", self._get_user),
            ("GET", f"{repository}/collaborators/<login>/permission", self._get_permission),
            ("GET", f"{repository}/issues/<int:number>/comments", self._list_comments),
            ("POST", f"{repository}/issues/<int:number>/comments", self._create_comment),
            ("PATCH", f"{repository}/issues/comments/<int:comment_id>", self._edit_comment),
            ("POST", f"{repository}/issues/comments/<int:comment_id>/reactions", self._react),
        ]:
            app.add_url_rule(rule, f"{method} {rule}", view, methods=[method])
        return app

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
        if g.fault:
            time.sleep(g.fault.delay)
            if g.fault.status:
                response = make_response({"message": g.fault.message}, g.fault.status, g.fault.headers)
        g.exchange.status, g.exchange.reply = response.status_code, response.get_json(silent=True)
        return response

    def _authenticate(self):
        credential = request.headers.get("Authorization", "").partition(" ")[2]
        if request.path == "/app" or request.path.startswith("/app/"):
            try:
                jwt.decode(credential, app_key().public_key(), algorithms=["RS256"], issuer=APP_ID)
            except jwt.PyJWTError:
                _refuse(401, "A JSON web token could not be decoded")
        else:
            g.login = self.tokens.get(credential) or _refuse(401, "Bad credentials")

    def _mint_token(self, installation):
        if installation != INSTALLATION_ID:
            _refuse(404, "Not Found")
        token = f"ghs_{secrets.token_hex(18)}"
        self.tokens[token] = APP_LOGIN
        return {"token": token, "expires_at": timestamp(3600)}, 201

    def _get_user(self):
        if g.login == APP_LOGIN:
            _refuse(403, "Resource not accessible by integration")
        return self.describe_user(g.login)

    def _get_permission(self, owner, name, login):
        """A role is a built-in name, or a pair of a custom name and the built-in role that it extends."""
        role = self.roles.get(login, "read")
        role_name, base = role if isinstance(role, tuple) else (role, role)
        return {"permission": PERMISSION_OF_ROLE[base], "role_name": role_name, "user": self.describe_user(login)}

    def _list_comments(self, owner, name, number):
        issue = self._find_issue(owner, name, number)
        size, page = min(request.args.get("per_page", 30, int), 100), request.args.get("page", 1, int)
        response = jsonify([self.describe_comment(issue, c) for c in issue.comments[(page - 1) * size : page * size]])
        if page * size < len(issue.comments):
            response.headers["Link"] = f'<{request.base_url}?per_page={size}&page={page + 1}>; rel="next"'
        return response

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

    def _find_issue(self, owner, name, number):
        issue = self.issues.get((f"{owner}/{name}", number)) or _refuse(404, "Not Found")
        return _refuse(410, "This issue was deleted") if issue.deleted else issue

    def _find_comment(self, owner, name, comment_id):
        for issue in list(self.issues.values()):
            for comment in issue.comments:
                if comment.id == comment_id and issue.repository == f"{owner}/{name}" and not issue.deleted:
                    return issue, comment
        return _refuse(404, "Not Found")


def _comment_body():
    body = request.json["body"]
    return _refuse(422, "Validation Failed") if not body or len(body) > MAX_COMMENT_CHARACTERS else body


def _refuse(status, message):
    abort(make_response({"message": message}, status))
