"""As much of the Hub as the real clients need to push and load, on loopback."""

import base64
import hashlib
import json
import re
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import yaml

WRITE_TOKEN, READ_TOKEN, USER = "hf_write", "hf_read", "tester"


def metadata_of(card):
    return yaml.safe_load(card.split("---\n")[1]) if card.startswith("---\n") else {}


@dataclass
class Repo:
    private: bool
    files: dict = field(default_factory=dict)
    commits: int = 0

    @property
    def sha(self):
        return hashlib.sha1(repr((id(self), self.commits)).encode()).hexdigest()


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self):
        self.repos, self.blobs = {}, {}  # repositories under ("model" or "dataset", name)
        self.faults = {}  # a handler's name -> an HTTP status, or "cut"

    def environment(self, home):
        return {
            "HF_ENDPOINT": self.url,
            "HF_HOME": home,
            "HF_TOKEN": WRITE_TOKEN,
            "HF_HUB_DISABLE_XET": 1,
            "HF_HUB_ETAG_TIMEOUT": 60,
            "HF_HUB_DISABLE_TELEMETRY": 1,
            "HF_UPDATE_DOWNLOAD_COUNTS": 0,
            "NO_PROXY": "127.0.0.1",
        }

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


API = r"/api/(?P<kind>model|dataset)s/(?P<name>[^/]+/[^/]+)"
FILES = r"/(?:(?P<kind>dataset)s/)?(?P<name>[^/]+/[^/]+?)"
ROUTES = {
    "create": r"/api/repos/create",
    "validate": r"/api/validate-yaml",
    "put": r"/blobs/(?P<path>\w+)",
    "auth": API + r"/auth-check/write",
    "preupload": API + r"/preupload/\w+",
    "commit": API + r"/commit/\w+",
    "tree": API + r"/tree/\w+(?P<path>/.*)?",
    "paths": API + r"/paths-info/\w+",
    "info": API + r"(?:/revision/\w+)?",
    "batch": FILES + r"\.git/info/lfs/objects/batch",
    "resolve": FILES + r"/resolve/\w+/(?P<path>.+)",
}
WRITES = ("create", "auth", "preupload", "commit", "batch")


class Handler(BaseHTTPRequestHandler):
    def route(self):
        path = unquote(urlsplit(self.path).path)
        matches = ((name, re.fullmatch(pattern, path)) for name, pattern in ROUTES.items())
        name, found = next((match for match in matches if match[1]), (None, None))
        size, fault = int(self.headers.get("Content-Length", 0)), self.server.faults.get(name)
        if fault == "cut":
            self.rfile.read(size // 2)
            return self.connection.shutdown(socket.SHUT_RDWR)
        self.body = self.rfile.read(size)
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if fault or not found:
            return self.reply({"error": "no"}, fault or 404)
        if name in WRITES and token != WRITE_TOKEN:
            return self.reply({"error": "refused"}, 403 if token == READ_TOKEN else 401)
        self.parts = parts = found.groupdict()
        if "name" in parts:
            self.repo = self.server.repos.get((parts["kind"] or "model", parts["name"]))
            if not self.repo or (self.repo.private and token not in (WRITE_TOKEN, READ_TOKEN)):
                return self.reply({"error": "none"}, 404, {"X-Error-Code": "RepoNotFound"})
        return getattr(self, name)()

    do_GET = do_HEAD = do_POST = do_PUT = route

    def reply(self, content, status=200, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass

    def create(self):
        asked = json.loads(self.body)
        key = asked.get("type") or "model", f"{asked['organization'] or USER}/{asked['name']}"
        status = 409 if key in self.server.repos else 200
        private = asked.get("private") or asked.get("visibility") == "private"
        self.server.repos.setdefault(key, Repo(bool(private)))
        prefix = "datasets/" * (key[0] == "dataset")
        self.reply({"url": f"{self.server.url}/{prefix}{key[1]}"}, status)

    def validate(self):
        metadata_of(json.loads(self.body)["content"])
        self.reply({})

    def auth(self):
        self.reply({})

    def preupload(self):
        def mode(path):
            return "lfs" if path.endswith((".safetensors", ".parquet")) else "regular"

        paths = [file["path"] for file in json.loads(self.body)["files"]]
        self.reply(
            {"files": [{"path": p, "uploadMode": mode(p), "shouldIgnore": False} for p in paths]}
        )

    def batch(self):
        objects = json.loads(self.body)["objects"]
        for blob in objects:
            blob["actions"] = {"upload": {"href": f"{self.server.url}/blobs/{blob['oid']}"}}
        self.reply({"transfer": "basic", "objects": objects})

    def put(self):
        self.server.blobs[hashlib.sha256(self.body).hexdigest()] = self.body
        self.reply({})

    def commit(self):
        for line in map(json.loads, self.body.splitlines()):
            key, value = line["key"], line["value"]
            if key == "file":
                self.repo.files[value["path"]] = base64.b64decode(value["content"])
            elif key == "lfsFile":
                self.repo.files[value["path"]] = self.server.blobs[value["oid"]]
            elif key == "deletedFile":
                del self.repo.files[value["path"]]
        self.repo.commits += 1
        name = "datasets/" * (self.parts["kind"] == "dataset") + self.parts["name"]
        url = f"{self.server.url}/{name}/commit/{self.repo.sha}"
        self.reply({"commitUrl": url, "commitOid": self.repo.sha})

    def info(self):
        siblings = [{"rfilename": name} for name in self.repo.files]
        about = {"id": self.parts["name"], "sha": self.repo.sha, "private": self.repo.private}
        self.reply(about | {"siblings": siblings})

    def listing(self):
        return [
            {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
            for name, data in self.repo.files.items()
        ]

    def tree(self):
        if self.parts["path"] in (None, "/"):
            return self.reply(self.listing())
        return self.missing()

    def paths(self):
        self.reply([file for file in self.listing() if file["path"].encode() in self.body])

    def resolve(self):
        if (data := self.repo.files.get(self.parts["path"])) is None:
            return self.missing()
        headers = {"X-Repo-Commit": self.repo.sha, "ETag": f'"{hashlib.sha1(data).hexdigest()}"'}
        if part := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            return self.reply(data[int(part[1]) : int(part[2] or len(data)) + 1], 206, headers)
        return self.reply(data, 200, headers)

    def missing(self):
        self.reply({}, 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": self.repo.sha})
