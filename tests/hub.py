"""A stand-in for the Hugging Face Hub, on loopback. The real client talks to it, with Git LFS for binary files."""

import base64
import dataclasses
import hashlib
import json
import logging
import threading

import flask
from werkzeug.serving import make_server

LICENCES = ("mit", "apache-2.0", "cc0-1.0", "cc-by-4.0", "gpl-3.0")
_LARGEST_REGULAR_FILE = 10 << 20


@dataclasses.dataclass
class Repository:
    private: bool
    commits: dict = dataclasses.field(default_factory=dict)  # Each one's files, oldest first.

    def commit(self, files):
        files = (self.files if self.commits else {}) | files
        name = hashlib.sha1(repr((len(self.commits), id(self), sorted(files))).encode()).hexdigest()
        self.commits[name] = files
        return name

    @property
    def files(self):
        return list(self.commits.values())[-1]


def refuse(status, code=None):
    flask.abort(flask.Response('{"error": "No."}', status, {"X-Error-Code": code} if code else {}))


def needs_lfs(start, size):
    return b"\0" in start or size > _LARGEST_REGULAR_FILE


class Hub:
    user, token = "me", "hf_stand_in"

    def __init__(self):
        self.repositories, self.blobs, self.downloads, self.requests = {}, {}, [], 0
        self.failures = []  # Each status answers one request for a listing.

    def environment(self, home):
        quiet = dict.fromkeys(("HF_HUB_DISABLE_XET", "HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_UPDATE_CHECK"), "1")
        places = {"HF_ENDPOINT": self.url, "HF_HOME": str(home), "HF_HUB_CACHE": str(home / "hub")}
        return quiet | places | {"HF_TOKEN": "", "HF_HUB_OFFLINE": "0"}

    def add(self, name, files):
        """`name` is as in models/USER/REPO."""
        return self.repositories.setdefault(name, Repository(private=False)).commit(files)

    def _is_owner(self, owner):
        return flask.request.headers.get("Authorization") == f"Bearer {self.token}" and owner == self.user

    def _open(self, kind, owner, name, revision="main", *, writing=False):
        found = self.repositories.get(f"{kind}/{owner}/{name}")
        if not found or (found.private and not self._is_owner(owner)):
            refuse(*((404, "RepoNotFound") if "Authorization" in flask.request.headers else (401,)))
        if writing and not self._is_owner(owner):
            refuse(403)
        revision = list(found.commits)[-1] if revision == "main" else revision
        if revision not in found.commits:
            refuse(404, "RevisionNotFound")
        return found, revision

    def _app(self):
        app, request, api = flask.Flask(__name__), flask.request, "/api/<any(models,datasets):kind>/<owner>/<name>"

        @app.before_request
        def count():
            self.requests += 1
            if self.failures and "/tree/" in request.path:
                refuse(self.failures.pop())

        @app.post("/api/repos/create")
        def create():
            asked = request.json
            kind, name = asked.get("type", "model") + "s", f"{asked['organization']}/{asked['name']}"
            if not self._is_owner(asked["organization"]):
                refuse(403 if "Authorization" in request.headers else 401)
            answer = {"url": f"{self.url}/{'datasets/' * (kind == 'datasets')}{name}"}
            if f"{kind}/{name}" in self.repositories:
                return answer, 409
            self.repositories[f"{kind}/{name}"] = Repository(asked.get("visibility") == "private")
            self.add(f"{kind}/{name}", {".gitattributes": b""})
            return answer

        @app.post("/api/validate-yaml")
        def validate():
            lines = request.json["content"].split("---")[1].strip().splitlines()
            metadata = {key: json.loads(value) for key, value in (line.split(": ", 1) for line in lines)}
            if metadata.get("license", LICENCES[0]) not in LICENCES:
                return {"errors": [{"message": f'"license" must be one of {LICENCES}'}]}, 400
            return {}

        @app.get(api)
        @app.get(f"{api}/revision/<revision>")
        def describe(kind, owner, name, revision="main"):
            found, commit = self._open(kind, owner, name, revision)
            return {"id": f"{owner}/{name}", "sha": commit, "private": found.private}

        @app.put(f"{api}/settings")
        def change(**where):
            found, _ = self._open(**where, writing=True)
            found.private = request.json["visibility"] == "private"
            return {}

        @app.get(f"{api}/tree/<revision>")
        @app.get(f"{api}/tree/<revision>/<path:folder>")
        def tree(kind, owner, name, revision, folder=""):
            found, commit = self._open(kind, owner, name, revision)
            entries, start = {}, f"{folder}/".lstrip("/")
            for path, content in found.commits[commit].items():
                parts = path.removeprefix(start).split("/") if path.startswith(start) else []
                for depth in range(1, len(parts) + 1 if request.args["recursive"].lower() == "true" else 2):
                    if parts:
                        is_file = depth == len(parts)
                        entry = {"type": "file" if is_file else "directory", "size": len(content) * is_file, "oid": "0"}
                        entries[start + "/".join(parts[:depth])] = entry
            if not entries:
                refuse(404, "EntryNotFound")
            return [entry | {"path": path} for path, entry in entries.items()]

        @app.get("/<owner>/<name>/resolve/<revision>/<path:path>")
        @app.get("/<any(datasets):kind>/<owner>/<name>/resolve/<revision>/<path:path>")
        def resolve(owner, name, revision, path, kind="models"):
            found, commit = self._open(kind, owner, name, revision)
            if (content := found.commits[commit].get(path)) is None:
                refuse(404, "EntryNotFound")
            response = flask.Response(content, headers={"X-Repo-Commit": commit})
            response.set_etag(hashlib.sha256(content).hexdigest())
            self.downloads += [path] * (request.method == "GET")
            return response.make_conditional(request, accept_ranges=True, complete_length=len(content))

        @app.post(f"{api}/preupload/<revision>")
        def preupload(**where):
            self._open(**where, writing=True)
            modes = {
                each["path"]: "lfs" if needs_lfs(base64.b64decode(each["sample"]), each["size"]) else "regular"
                for each in request.json["files"]
            }
            return {
                "files": [{"path": path, "uploadMode": mode, "shouldIgnore": False} for path, mode in modes.items()]
            }

        @app.post("/<owner>/<name>.git/info/lfs/objects/batch")
        @app.post("/<any(datasets):kind>/<owner>/<name>.git/info/lfs/objects/batch")
        def batch(owner, name, kind="models"):
            self._open(kind, owner, name, writing=True)
            objects = request.json["objects"]
            return {"objects": [o | {"actions": {"upload": {"href": f"{self.url}/lfs/{o['oid']}"}}} for o in objects]}

        @app.put("/lfs/<oid>")
        def upload(oid):
            if hashlib.sha256(request.data).hexdigest() != oid:
                refuse(400)
            self.blobs[oid] = request.data
            return ""

        @app.post(f"{api}/commit/<revision>")
        def commit(**where):
            found, _ = self._open(**where, writing=True)
            header, *lines = map(json.loads, request.data.splitlines())
            files = {}
            for line in lines:
                added, is_lfs = line["value"], line["key"] == "lfsFile"
                files[added["path"]] = content = (
                    self.blobs[added["oid"]] if is_lfs else base64.b64decode(added["content"])
                )
                if not header["value"]["summary"] or (not is_lfs and needs_lfs(content, len(content))):
                    refuse(400)
            name, prefix = found.commit(files), "datasets/" * (where["kind"] == "datasets")
            return {
                "commitOid": name,
                "commitUrl": f"{self.url}/{prefix}{where['owner']}/{where['name']}/commit/{name}",
            }

        return app

    def __enter__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._server = make_server("127.0.0.1", 0, self._app(), threaded=True)
        self.url = f"http://127.0.0.1:{self._server.port}"
        threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.1}, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()


HUB = Hub()
