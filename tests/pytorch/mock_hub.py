"""As much of the Hugging Face Hub as downloads need, on loopback, for a folder of repositories."""

import contextlib
import functools
import hashlib
import http.server
import json
import re
import threading
from urllib.parse import unquote, urlsplit

COMMIT = "1" * 40


@functools.cache
def _sha256(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        if match := re.fullmatch(r"/api/models/([^/]+/[^/]+)(/tree)?.*", path):
            self._describe(match[1], is_tree=bool(match[2]))
        elif match := re.fullmatch(r"/(.+)/resolve/[^/]+/(.+)", path):
            self._send_file(match[1], match[2])
        else:
            self._answer(404)

    do_HEAD = do_GET

    def _describe(self, repository, is_tree):
        folder = self.server.root / repository
        files = {str(f.relative_to(folder)): f for f in folder.rglob("*") if f.is_file()}
        tree = [
            {"type": "file", "path": name, "size": file.stat().st_size, "oid": _sha256(file)}
            for name, file in files.items()
        ]
        model = {"id": repository, "sha": COMMIT, "siblings": [{"rfilename": n} for n in files]}
        self._answer(200, json.dumps(tree if is_tree else model).encode())

    def _send_file(self, repository, name):
        file = self.server.root / repository / name
        if not file.is_file():
            self._answer(404, headers={"X-Error-Code": "EntryNotFound"})
            return
        headers = {"ETag": f'"{_sha256(file)}"'}
        if repository.startswith("xet/"):
            headers |= {
                "X-Xet-Hash": _sha256(file),
                "X-Xet-Refresh-Route": f"{self.server.url}/xet",
            }
        status, start, end = 200, 0, file.stat().st_size
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if wanted and not repository.startswith("no-ranges/"):
            headers["Content-Range"] = f"bytes {wanted[1]}-{wanted[2]}/{end}"
            status, start, end = 206, int(wanted[1]), int(wanted[2]) + 1
        with file.open("rb") as stream:
            stream.seek(start)
            content = stream.read(end - start)
        if self.command == "GET":
            self.server.sent.append((repository, len(content)))
        self._answer(status, content, headers)

    def _answer(self, status, content=b"", headers=None):
        self.send_response(status)
        always = {"Content-Length": len(content), "X-Repo-Commit": COMMIT}
        for name, value in (always | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            with contextlib.suppress(ConnectionError):
                self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(root):
    """Files of the owner `xet` are said to be in Xet, and those of `no-ranges` come whole."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.root, server.url = root, f"http://127.0.0.1:{server.server_port}"
        # The repository and the bytes of each answer with a file's content.
        server.sent = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
