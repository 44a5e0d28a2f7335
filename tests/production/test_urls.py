"""Scenes at URLs resume, and count as unchanged, only while their server says that they are the same."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from interruptions import contents, finish, patchwork, start


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self._answer()

    def do_GET(self):
        self.wfile.write(self._answer())

    def _answer(self):
        content = self.server.files.get(urlsplit(self.path).path)
        if content is None or self.server.is_down():
            self.send_error(404)
            return b""
        wanted = re.match(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        body = content[int(wanted[1]) : int(wanted[2]) + 1] if wanted else content
        self.send_response(206 if wanted else 200)
        if wanted:
            self.send_header(
                "Content-Range", f"bytes {wanted[1]}-{int(wanted[1]) + len(body) - 1}/{len(content)}"
            )
        if self.server.has_etags:
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.files, running.has_etags, running.is_down = {}, True, lambda: False
        running.url = f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.05,)).start()
        yield running
        running.shutdown()


def run(*arguments):
    """In a process of its own, because GDAL remembers what a server answered."""
    status, output, errors = finish(start(*arguments, "--json"))
    return json.loads(output) if status == 0 else errors


def test_a_url_is_mapped_again_only_when_it_may_have_changed(server, toy, tmp_path):
    def outcome(query):
        result = run("batch", f"{server.url}/scene.tif?{query}", "-o", tmp_path / "maps", *toy)
        return result["scenes"][0]["name"], result["scenes"][0]["outcome"]

    server.files["/scene.tif"] = patchwork(tmp_path / "scene.tif").read_bytes()
    assert outcome("sv=1&sig=SECRET1") == ("scene", "mapped")
    assert outcome("sv=1&sig=SECRET2") == ("scene", "unchanged")
    assert outcome("date=2024")[0] != "scene"
    server.files["/scene.tif"] = patchwork(tmp_path / "scene.tif", seed=1).read_bytes()
    assert outcome("sig=SECRET3") == ("scene", "mapped")
    server.has_etags = False
    assert outcome("sig=SECRET3") == outcome("sig=SECRET3") == ("scene", "mapped")
    assert not any(b"SECRET" in content for content in contents(tmp_path / "maps").values())


def test_tiles_outlive_a_server_that_goes_away(server, toy, tmp_path):
    layout = {"tiled": True, "blockxsize": 512, "blockysize": 512}
    scene = patchwork(tmp_path / "scene.tif", shape=(3072, 3072), **layout)
    server.files["/scene.tif"] = scene.read_bytes()
    server.is_down = lambda: len(list((tmp_path / "out").rglob("*.tile"))) > 1
    command = (
        "classify",
        f"{server.url}/scene.tif",
        "-o",
        tmp_path / "out" / "map.tif",
        *toy,
        "--workers",
        1,
    )
    assert "Cannot read" in run(*command)
    server.is_down = lambda: False
    assert run(*command)["tiles_resumed"] >= 2


def test_a_collection_at_a_url_reaches_no_local_file(server, toy, tmp_path):
    scene = patchwork(tmp_path / "scene.tif")
    items = [
        {
            "type": "Feature",
            "stac_version": "1.0.0",
            "id": name,
            "geometry": None,
            "properties": {"datetime": "2024-01-01T00:00:00Z"},
            "links": [{"rel": "self", "href": str(tmp_path / "item.json")}],
            "assets": {"image": {"href": href}},
        }
        for name, href in (("remote", "scene.tif"), ("local", str(scene)))
    ]
    page = {"type": "FeatureCollection", "features": items, "links": [{"rel": "next", "href": "more"}]}
    server.files = {"/scene.tif": scene.read_bytes(), "/search": json.dumps(page).encode()}
    errors = run("batch", f"{server.url}/search", "-o", tmp_path / "maps", *toy)
    assert "one page of a longer search" in errors and "local: failed" in errors
    assert [path.name for path in (tmp_path / "maps").glob("*.tif")] == ["remote.map.tif"]
