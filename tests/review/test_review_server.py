import json
import re
import signal
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest

from mimsi_index import InvalidInput
from mimsi_index.review import ReviewServer, page, server
from tests import review_library
from tests.server.conftest import Client


@pytest.fixture
def library(tmp_path):
    with review_library.create(tmp_path, each=3) as index:
        yield index


@pytest.fixture
def review(library):
    with ReviewServer(library, 0, user="ann") as review:
        yield review


def code_of(url):
    return url.partition("#token=")[2]


def test_the_page_holds_no_secret_sets_no_cookie_and_allows_only_its_own_scripts(review):
    with Client(review, None) as anyone, Client(review, code_of(review.url)) as client:
        shown = anyone.get("/")
        assert shown.status_code == 200 and code_of(review.url) not in shown.text and "library" not in shown.text
        replies = shown, client.ask("info"), anyone.ask("info"), anyone.get("/", headers={"Host": "photos.example"})
        assert [reply.status_code for reply in replies] == [200, 200, 401, 403]
        for reply in replies:
            policy = reply.headers["Content-Security-Policy"]
            assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
            assert reply.headers["Cache-Control"] == "no-store"
            assert "Set-Cookie" not in reply.headers and "Access-Control-Allow-Origin" not in reply.headers


def test_host_and_origin_are_checked_even_with_the_token(review):
    with Client(review, code_of(review.url)) as client:
        for headers in {"Host": "photos.example"}, {"Origin": "http://photos.example"}:
            assert client.ask("info", headers).status_code == 403
        assert client.get("/v1").json()["user"] == "ann"


def test_only_the_pages_own_files_are_served(review):
    with Client(review, None) as client:
        folder = re.search(r"static-\w+", client.get("/").text)[0]
        logo, source = (client.get(f"/{folder}/{name}") for name in ("logo.svg", "%2e%2e/page.py"))
    assert (logo.status_code, source.status_code) == (200, 404) and "max-age" in logo.headers["Cache-Control"]


def test_a_ticket_works_once_and_expires(review, monkeypatch):
    fresh, token = code_of(review.one_time_url()), code_of(review.url)
    monkeypatch.setattr(page, "TICKET_SECONDS", -1)
    codes = fresh, fresh, code_of(review.one_time_url()), "unknown é", token
    with Client(review, fresh) as client:
        assert client.ask("info").status_code == 401
        replies = [client.post("/token", data={"token": code}) for code in codes]
    assert [reply.status_code for reply in replies] == [200, 401, 401, 401, 200]
    assert replies[0].json() == {"token": token}


def test_a_read_only_page_writes_nothing(library):
    with ReviewServer(library, 0, readonly=True) as review, Client(review, code_of(review.url)) as client:
        assert client.get("/v1").json()["indexes"][0]["readonly"]
        assert client.ask("feedback", concept="red", relevant=library.ids()[0]).status_code == 403
    assert library.history() == []


def test_ports(library, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        busy = other.getsockname()[1]
        with pytest.raises(InvalidInput, match=f"Port {busy} is in use"):
            ReviewServer(library, busy)
        monkeypatch.setattr(server, "USUAL_PORT", busy)
        with ReviewServer(library) as elsewhere:
            assert elsewhere.port != busy and elsewhere.url.startswith("http://127.0.0.1:")
    for _ in range(2):  # closing frees the port, however soon it comes
        with ReviewServer(library) as usual:
            assert usual.port == busy and code_of(usual.url) != code_of(elsewhere.url)
    with pytest.raises(InvalidInput, match="0 to 65535"):
        ReviewServer(library, 70000)


def test_the_command_serves_until_it_is_interrupted(index):
    words = [sys.executable, "-m", "mimsi_index", "review", index.path, "--port", "0", "--no-browser", "--json"]
    listening = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}  # a background job ignores it
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **listening) as process:
        try:
            address, _, token = json.loads(process.stdout.readline())["url"].partition("/#token=")
            with Client(SimpleNamespace(address=address), token, "test") as client:
                assert client("info")["images"] == len(index)
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert token not in process.stderr.read()
