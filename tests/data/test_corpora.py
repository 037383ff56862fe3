import hashlib
import socket
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ice_jax.data import corpora
from ice_jax.data.corpora import Corpus, corpus_file
from ice_jax.errors import UserError

CONTENT = b"the published bytes"


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(self.server.content)


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.requests, server.status, server.content = [], 200, CONTENT
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def corpus(server):
    hashes = dict.fromkeys(["a.txt", "b.txt"], hashlib.sha256(CONTENT).hexdigest())
    return Corpus("toy", f"http://127.0.0.1:{server.server_port}/data", hashes)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("ICE_JAX_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
    return tmp_path / "ice-jax" / "toy"


@pytest.fixture
def provided(tmp_path, monkeypatch):
    monkeypatch.setenv("ICE_JAX_DATA", str(tmp_path))
    (tmp_path / "toy").mkdir()
    return tmp_path / "toy" / "a.txt"


def test_a_file_is_downloaded_once_and_standard_output_stays_clean(corpus, server, cache, capfd):
    assert corpus_file(corpus, "a.txt") == cache / "a.txt"
    assert corpus_file(corpus, "a.txt").read_bytes() == CONTENT
    assert server.requests == ["/data/a.txt"]
    assert capfd.readouterr().out == ""


def test_a_damaged_cache_is_downloaded_again(corpus):
    corpus_file(corpus, "a.txt").write_bytes(b"cut sho")
    assert corpus_file(corpus, "a.txt").read_bytes() == CONTENT


@pytest.mark.parametrize(("status", "reason"), [(200, "wrong SHA-256"), (404, "HTTPError")])
def test_a_bad_download_is_not_kept(corpus, server, cache, status, reason):
    server.status, server.content = status, b"other bytes"
    with pytest.raises(UserError, match=reason):
        corpus_file(corpus, "a.txt")
    assert list(cache.iterdir()) == []


@pytest.mark.parametrize("listens", [False, True], ids=["refused", "silent"])
def test_offline_the_error_says_which_files_go_where(corpus, cache, monkeypatch, listens):
    monkeypatch.setattr(corpora, "_TIMEOUT_SECONDS", 0.1)
    with socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))
        if listens:
            dead_end.listen()
        url = f"http://127.0.0.1:{dead_end.getsockname()[1]}"
        with pytest.raises(UserError) as error:
            corpus_file(replace(corpus, url=url), "a.txt")
    for part in (f"{url}/a.txt", f"{url}/b.txt", str(cache), "$ICE_JAX_DATA/toy/"):
        assert part in str(error.value)


def test_a_provided_file_is_read_in_place(corpus, server, provided):
    provided.write_bytes(CONTENT)
    assert corpus_file(corpus, "a.txt") == provided
    assert server.requests == []


def test_a_missing_provided_file_is_not_downloaded(corpus, server, provided):
    with pytest.raises(UserError, match=r"a\.txt is missing"):
        corpus_file(corpus, "a.txt")
    assert server.requests == []


def test_an_altered_provided_file_is_refused_and_left_alone(corpus, provided):
    provided.write_bytes(b"edited")
    with pytest.raises(UserError, match="does not match its published SHA-256"):
        corpus_file(corpus, "a.txt")
    assert provided.read_bytes() == b"edited"
