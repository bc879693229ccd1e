"""The part of the Hugging Face hub's HTTP API that an upload uses, on loopback."""

import base64
import contextlib
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "hf_stand_in"
LARGE = (".parquet", ".safetensors", ".nemo")


@dataclass
class Hub:
    url: str = ""
    private: bool | None = None  # None until the one repository is created
    kind: str | None = None
    files: dict = field(default_factory=dict)
    history: list = field(default_factory=list)  # `files` after each commit
    blobs: dict = field(default_factory=dict)
    uploads: int = 0
    uploads_allowed: float = float("inf")

    def answer(self, path, body):
        if path == "/api/repos/create":
            request, exists = json.loads(body), self.private is not None
            if not exists:
                self.private, self.kind = request["visibility"] == "private", request["type"]
            prefix = "datasets/" if self.kind == "dataset" else ""
            return 409 if exists else 200, {"url": f"{self.url}/{prefix}ana/{request['name']}"}
        if path == "/api/validate-yaml":
            return 200, {}
        if path.startswith("/blobs/"):
            if self.uploads >= self.uploads_allowed:
                return 400, {"error": "the line went down"}
            self.uploads += 1
            self.blobs[hashlib.sha256(body).hexdigest()] = body
            return 200, {}
        if path.endswith("/info/lfs/objects/batch"):
            return 200, {"objects": [*map(self._action, json.loads(body)["objects"])]}
        verb = re.fullmatch(rf"/api/{self.kind}s/ana/[\w-]+(?:/(\w+)/main)?", path)[1]
        if verb == "preupload":
            return 200, {"files": [self._mode(file["path"]) for file in json.loads(body)["files"]]}
        if verb == "tree":
            return 200, [{"type": "file", "path": p, "size": 1, "oid": "0"} for p in self.files]
        if verb == "commit":
            self._commit(map(json.loads, body.splitlines()))
            return 200, {"commitUrl": f"{self.url}/ana/x/commit/{'0' * 40}", "commitOid": "0" * 40}
        return 200, {"id": "ana/x", "private": self.private, "sha": "0" * 40}

    def _action(self, blob):
        upload = {"actions": {"upload": {"href": f"{self.url}/blobs/{blob['oid']}"}}}
        return blob if blob["oid"] in self.blobs else blob | upload

    def _mode(self, path):
        mode = "lfs" if path.endswith(LARGE) else "regular"
        return {"path": path, "uploadMode": mode, "shouldIgnore": False}

    def _commit(self, lines):
        for line in lines:
            value = line["value"]
            if line["key"] == "file":
                self.files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                self.files[value["path"]] = self.blobs[value["oid"]]
            elif line["key"] == "deletedFile":
                del self.files[value["path"]]
        self.history.append(dict(self.files))


@contextlib.contextmanager
def running_hub():
    hub = Hub()

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.command == "PUT" or self.headers.get("Authorization") == f"Bearer {TOKEN}":
                status, content = hub.answer(self.path.partition("?")[0], body)
            else:
                status, content = 401, {"error": "Invalid credentials"}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        do_GET = do_POST = do_PUT = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        hub.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield hub
        finally:
            server.shutdown()
