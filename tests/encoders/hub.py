"""A stand-in for the Hugging Face hub."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(monkeypatch, files_by_commit):
    """A hub on loopback whose main branch is the last commit. It answers with `status`, and always with a warning."""

    class Hub(BaseHTTPRequestHandler):
        status, requests, tokens, commits = 200, 0, frozenset(), files_by_commit

        def do_HEAD(self):
            Hub.requests += 1
            Hub.tokens |= {self.headers["Authorization"]}
            revision, name = self.path.split("/")[-2:]
            commit = list(Hub.commits)[-1] if revision == "main" else revision
            content = Hub.commits.get(commit, {}).get(name, b"")
            self.send_response(Hub.status if content else 404)
            if not content:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("X-HF-Warning", "unauthenticated; Please log in.")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield Hub
        finally:
            server.shutdown()
