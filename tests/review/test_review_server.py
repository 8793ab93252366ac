import io
import json
import re
import signal
import socket
import subprocess
import sys
import urllib.request

import pytest
from PIL import Image

from mimsi_index import InvalidInput
from mimsi_index.review import ReviewServer, server
from mimsi_index.review.app import MAX_REQUEST, create_app
from mimsi_index.review.session import MAX_FIELDS, Session
from tests import review_library
from tests.collection import picture


@pytest.fixture
def library(tmp_path):
    with review_library.create(tmp_path, each=3) as index:
        yield index


class Client:
    def __init__(self, index, **options):
        self.session = Session(index, **options)
        self.app = create_app(self.session)
        self.http = self.app.test_client()
        self.headers = {"Authorization": f"Bearer {self.session.token}"}

    def post(self, name, headers=None, **fields):
        return self.http.post(f"/api/{name}", json=fields, headers=self.headers | (headers or {}))

    def __call__(self, route, /, **fields):
        response = self.http.post(f"/api/{route}", json=fields, headers=self.headers)
        assert response.status_code == 200, response.text
        return response.json if response.is_json else response.data

    def upload(self, content):
        form = {"fields": json.dumps({"count": 3}), "picture": (io.BytesIO(content), "../name.png")}
        return self.http.post("/api/search", data=form, headers=self.headers)


@pytest.fixture
def client(library):
    return Client(library)


def test_every_route_but_the_page_itself_needs_the_token(client):
    routes = [rule.rule for rule in client.app.url_map.iter_rules() if rule.rule.startswith("/api/")]
    assert len(routes) > 10
    for route in routes:
        for wrong in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é"}):
            assert client.http.post(route, json={}, headers=wrong).status_code == 401
        assert client.http.post(f"{route}?token={client.session.token}", json={}).status_code == 401


def test_the_page_holds_no_secret_sets_no_cookie_and_allows_only_its_own_scripts(client):
    with client.http.get("/") as page:
        assert page.status_code == 200
        assert client.session.token not in page.text and "library" not in page.text
        for response in (page, client.post("index"), client.http.post("/api/index")):
            policy = response.headers["Content-Security-Policy"]
            assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
            assert response.headers["Cache-Control"] == "no-store"
            assert "Set-Cookie" not in response.headers and "Access-Control-Allow-Origin" not in response.headers


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:9000", "Origin": "http://127.0.0.1:9000"}, 200),
        ({"Host": "photos.example"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Origin": "http://photos.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "127.0.0.1:9000", "Origin": "http://127.0.0.1:9001"}, 403),
        ({"Mimsi-Index": "another"}, 409),
    ],
)
def test_host_origin_and_index_are_checked_even_with_the_token(client, headers, status):
    assert client.post("index", headers).status_code == status


def test_a_ticket_works_once_and_expires(client):
    client.session.tickets.update(fresh=float("inf"), old=1.0)
    codes = "fresh", "fresh", "old", "unknown", client.session.token
    replies = [client.http.post("/token", data={"token": code}) for code in codes]
    assert [reply.status_code for reply in replies] == [200, 401, 401, 401, 200]
    assert replies[0].text == client.session.token


def test_no_field_names_a_file(client, tmp_path):
    picture("red").save(tmp_path / "outside.png")
    for path in (tmp_path / "outside.png", tmp_path / "pictures" / "red-0.png"):
        assert client.post("picture", id=str(path)).status_code == 404
        assert client.post("search", like=str(path), count=3).status_code == 404
        assert client.post("tile", scene=str(path), x=0, y=0).status_code == 404
    folder = re.search(r"static-\w+", client.http.get("/").text)[0]
    assert [client.http.head(f"/{folder}/{name}").status_code for name in ("logo.svg", "../session.py")] == [200, 404]


def test_bad_requests_get_a_sentence_and_change_nothing(client, library):
    first = library.ids()[0]
    replies = [
        client.http.post("/api/search", data="[", content_type="application/json", headers=client.headers),
        client.http.post("/api/search", json=[], headers=client.headers),
        client.post("search"),
        client.post("search", count=10**6),
        client.post("search", count=3, text=["red"]),
        client.post("search", count=3, where={"$wrong": 1}),
        client.post("search", count=3, skip=[[]]),
        client.post("search", count=3, like=first, box=[1, 0]),
        client.post("answer", id=first, answer=True),
        client.post("answer", id=first, concept="red", answer="yes"),
        client.post("answer", id=first, concept="\ud800", answer=True),
        client.post("answer", id=first, tag=True, answer=True),
        client.post("undo"),
        client.upload(b"no picture"),
    ]
    assert [(reply.status_code, reply.mimetype) for reply in replies] == [(400, "text/plain")] * len(replies)
    assert library.history() == []


def test_requests_are_bounded(client):
    assert client.post("search", count=1, text="x" * MAX_FIELDS).status_code == 413
    claimed = {"environ_overrides": {"CONTENT_LENGTH": str(MAX_REQUEST + 1)}, "headers": client.headers}
    reply = client.http.post("/api/search", content_type="multipart/form-data; boundary=b", **claimed)
    assert reply.status_code == 413 and "64 MB" in reply.text


def test_a_read_only_page_writes_nothing(library):
    receipt = library.feedback("red", library.ids()[0])
    client = Client(library, readonly=True)
    assert client.post("answer", id=library.ids()[1], concept="red", answer=True).status_code == 403
    assert client.post("undo", receipt=receipt.id).status_code == 403
    assert client.post("define", concept="red", hidden=False).status_code == 403
    assert library.history() == [receipt]


def test_pages_of_a_search_follow_each_other(client, library):
    first = [card["id"] for card in client("search", text="red", count=5)]
    rest = [card["id"] for card in client("search", text="red", count=20, skip=first)]
    assert first + rest == [hit.id for hit in library.query("red", 20)]


def test_clearing_tells_what_others_have_answered(library):
    first = library.ids()[0]
    library.feedback("red", first, user="other")
    client = Client(library, user="me")
    client("answer", concept="red", id=first, answer=False)
    assert client("answer", concept="red", id=first, answer=None)["stands"] is True
    assert [(receipt["user"], len(receipt["pictures"])) for receipt in client("history", limit=9)] == [
        ("me", 0),
        ("me", 0),
        ("other", 1),
    ]


def test_a_thumbnail_is_never_stale_and_never_outlives_its_image(client, library, tmp_path):
    path = tmp_path / "pictures" / "red-0.png"
    own = library.get(path).id

    def secret():
        return client("search", count=1, only=[own])[0]["secret"]

    before = secret()
    assert Image.open(io.BytesIO(client("picture", id=own))).size == (96, 64)
    assert Client(library)("search", count=1, only=[own])[0]["secret"] == before
    with Image.open(path) as image:
        image.resize((192, 128)).save(path)
    assert secret() != before
    assert Image.open(io.BytesIO(client("picture", id=own))).size == (192, 128)
    library.remove(own, purge=True)
    assert client.post("picture", id=own).status_code == 404


def test_ports(library, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        busy = other.getsockname()[1]
        with pytest.raises(InvalidInput, match=f"Port {busy} is in use"):
            ReviewServer(library, busy)
        monkeypatch.setattr(server, "USUAL_PORT", busy)
        with ReviewServer(library) as elsewhere:
            assert elsewhere.port != busy and elsewhere.url.startswith("http://127.0.0.1:")
    with ReviewServer(library) as usual:
        assert usual.port == busy and usual.url.partition("#")[2] != elsewhere.url.partition("#")[2]
    with pytest.raises(InvalidInput, match="0 to 65535"):
        ReviewServer(library, 70000)


def test_the_command_serves_until_it_is_interrupted(index):
    words = [sys.executable, "-m", "mimsi_index", "review", index.path, "--port", "0", "--no-browser", "--json"]
    listening = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}  # a background job ignores it
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **listening) as process:
        try:
            address, _, token = json.loads(process.stdout.readline())["url"].partition("#token=")
            request = urllib.request.Request(f"{address}api/index", b"{}", {"Authorization": f"Bearer {token}"})
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
                assert json.load(reply)["images"] == len(index)
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert token not in process.stderr.read()
