"""Downloads, from a server on this computer."""

import hashlib
import http.server
import shutil
import threading
from pathlib import Path

import pytest
from step70 import Step70

from knocklib.sources import download


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests += 1
        if server.body is None:
            server.is_over.wait()
            return
        self.send_response(server.status)
        self.send_header("Content-Length", str(max(len(server.body), len(server.archive))))
        self.end_headers()
        self.wfile.write(server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def step(tmp_path):
    return Step70(tmp_path)


@pytest.fixture
def server(step, monkeypatch):
    step.file("in/rt-polarity.pos", "warm and wise \n")
    step.file("in/rt-polarity.neg", "cold and dim \n")
    archive = Path(shutil.make_archive(step.root / "packed", "gztar", step.root, "in")).read_bytes()
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.archive = server.body = archive
        server.status, server.requests, server.is_over = 200, 0, threading.Event()
        url = f"http://127.0.0.1:{server.server_port}/reviews.tar.gz"
        local = download.Archive(url, len(archive), hashlib.sha256(archive).hexdigest())
        monkeypatch.setattr(download, "ARCHIVES", {"polarity": local})
        monkeypatch.setenv("XDG_CACHE_HOME", str(step.root / "cache"))
        monkeypatch.setenv("no_proxy", "*")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.is_over.set()
        server.shutdown()


def test_an_archive_is_downloaded_once_and_again_if_damaged(step, server):
    assert step.build("polarity") == step.build("polarity") == [("+1", "warm and wise"), ("-1", "cold and dim")]
    assert server.requests == 1
    (download.cache_folder() / "reviews.tar.gz").write_bytes(b"damaged")
    assert len(step.build("polarity")) == 2 and server.requests == 2


@pytest.mark.parametrize(
    "status, spoil, expected",
    [
        (404, lambda body: body, "404"),
        (200, lambda body: body[:50], "ended after 50"),
        (200, lambda body: body[::-1], "SHA-256"),
        (200, lambda body: body * 2, "longer"),
        (200, lambda body: None, "timed out"),
    ],
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(step, server, monkeypatch, status, spoil, expected):
    server.status, server.body = status, spoil(server.archive)
    if server.body is None:
        monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.1)
    message = step.refusal("polarity")
    assert expected in message and "give its path as the source" in message
    assert not list(download.cache_folder().iterdir()) and not step.dir.exists()
