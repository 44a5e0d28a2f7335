"""A web server on loopback that honours ranges. It has its own process, as GDAL may hold the GIL.

It logs each request to `requests.log` in its folder, and hangs up mid-reply while `drop` exists there.
"""

import mmap
import re
import subprocess
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit


@contextmanager
def serving(folder):
    with subprocess.Popen(
        [sys.executable, __file__], cwd=folder, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield f"http://127.0.0.1:{server.stdout.readline().strip()}"
        finally:
            server.terminate()


def mapped(path):
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = Path(urlsplit(self.path).path.lstrip("/"))
        whole = mapped(path) if path.is_file() and path.stat().st_size else b""
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        body = whole[int(asked[1]) : int(asked[2]) + 1] if asked else whole[:]
        with Path("requests.log").open("a") as log:
            print(self.command, self.path, len(body) * (self.command == "GET"), file=log)
        self.send_response(404 if not whole else 206 if asked else 200)
        if asked and whole:
            self.send_header(
                "Content-Range", f"bytes {asked[1]}-{int(asked[1]) + len(body) - 1}/{len(whole)}"
            )
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if Path("drop").exists() else body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        print(httpd.server_port, flush=True)
        httpd.serve_forever()
