"""The comment APIs of GitHub and GitLab, for request 7 of one project, on a loopback port."""

import json
import re
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

TOKEN = "token-that-must-stay-secret"
OWN_ID = 41
GITHUB = "/repos/shop/data/issues"
GITLAB = "/api/v4/projects/12/merge_requests/7/notes"


@dataclass
class Comment:
    author: int | None
    body: str


class Api(HTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.comments: list[Comment] = []
        self.paths: list[str] = []
        self.read_only = False
        self.forced: tuple[int, object] | None = None


class Handler(BaseHTTPRequestHandler):
    server: Api

    def log_message(self, *_: Any) -> None:
        pass

    def answer(self, code: int, body: object, **headers: str) -> None:
        self.send_response(code)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def route(self) -> None:
        api, url = self.server, urlsplit(self.path)
        api.paths.append(url.path)
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        request = f"{self.command} {url.path}"
        edit = re.fullmatch(rf"(?:PATCH {GITHUB}/comments|PUT {GITLAB})/(\d+)", request)
        is_list = url.path in (f"{GITHUB}/7/comments", GITLAB)
        if api.forced:
            self.answer(*api.forced, Location=f"{api.url}/elsewhere")
        elif self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.answer(401, {})
        elif request == "POST /graphql" and sent == {"query": "{ viewer { databaseId } }"}:
            self.answer(200, {"data": {"viewer": {"databaseId": OWN_ID}}})
        elif request == "GET /api/v4/user":
            self.answer(200, {"id": OWN_ID})
        elif is_list and self.command == "GET":
            self.page(url.path, {name: int(value) for name, (value,) in parse_qs(url.query).items()})
        elif api.read_only:
            self.answer(403, {})
        elif is_list and self.command == "POST":
            api.comments.append(Comment(OWN_ID, sent["body"]))
            self.answer(201, {"id": len(api.comments)})
        elif edit:
            # Like a maintainer's token, this one may edit anybody's comment.
            api.comments[int(edit[1]) - 1].body = sent["body"]
            self.answer(200, {"id": int(edit[1])})
        else:
            self.answer(404, {})

    def page(self, path: str, query: dict[str, int]) -> None:
        field = "author" if path == GITLAB else "user"
        listed = [
            {"id": number, "body": comment.body, field: comment.author and {"id": comment.author}}
            for number, comment in enumerate(self.server.comments, 1)
        ]
        if path == GITLAB:
            listed.reverse()
        size, page = min(query.get("per_page", 20), 100), query.get("page", 1)
        relation, other = ("next", page + 1) if page * size < len(listed) else ("first", 1)
        link = f'<{self.server.url}{path}?per_page={size}&page={other}>; rel="{relation}"'
        self.answer(200, listed[(page - 1) * size : page * size], Link=link)

    do_GET = do_POST = do_PATCH = do_PUT = route
