"""Refusals, limits and background jobs."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mimsi_index import Index
from mimsi_index.server import Limits, Server, Token, create_app
from mimsi_index.store.folder import WRITE_LOCK
from mimsi_index.store.locks import FolderLock
from tests import review_library
from tests.collection import ColorEncoder, picture
from tests.server.conftest import TOKEN, Client, upload


class GatedEncoder(ColorEncoder):
    """Encodes a picture only when a test lets it."""

    def __init__(self):
        self.entered, self.allowed = threading.Semaphore(0), threading.Event()

    def encode(self, image):
        self.entered.release()
        assert self.allowed.wait(120)
        return super().encode(image)


@pytest.fixture
def gated(library):
    encoder = GatedEncoder()
    with Index.open(library.path, encoder=encoder) as index:
        yield index, encoder
        encoder.allowed.set()


def finished(client, job):
    deadline = time.monotonic() + 120
    while (status := client.get(f"/v1/library/jobs/{job['id']}").json())["state"] == "running":
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return status


@pytest.mark.parametrize(
    ("method", "body", "status", "words"),
    [
        ("query", "[", 400, "JSON object"),
        ("query", "[]", 400, "JSON object"),
        ("query", '{"where": ' + '{"$not": ' * 5000, 400, "JSON object"),
        ("query", '{"text": "\\ud800"}', 400, "JSON object"),
        ("query", '{"txet": "red"}', 400, "no argument called 'txet'. This route takes text, k,"),
        ("query", '{"text": ["red"]}', 400, "'text' cannot be used"),
        ("query", '{"text": "red", "k": 10001}', 400, "less than or equal to 10000"),
        ("query", '{"text": "red", "min_score": NaN}', 400, "finite"),
        ("query", '{"text": "red", "where": {"$wrong": 1}}', 400, "A filter cannot start with $wrong"),
        ("query", '{"like": {"picture": "AAAA"}}', 400, "UnreadableImage"),
        ("query", '{"like": {"file": "a.png"}}', 400, "picture"),
        ("query", '{"like": "unknown"}', 404, "library.mimsi has no image with the id 'unknown'"),
        ("feedback", '{"concept": "red"}', 400, "no answer"),
        ("thumbnail", "{}", 400, "lacks 'ref'"),
        ("thumbnail", '{"ref": "a", "side": 5000}', 400, "4096"),
        ("import_concepts", '{"file": "UEsDBAAAAAAA"}', 400, "the upload is"),
        ("backup", "{}", 404, "Download an `export`"),
        ("no/such/route", "{}", 404, "NotFound"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_why_and_changes_nothing(client, library, method, body, status, words):
    reply = client.post(f"/v1/library/{method}", content=body)
    assert (reply.status_code, list(reply.json())) == (status, ["error", "message"])
    assert words in reply.text and library.history() == []


def test_an_unexpected_error_is_logged_and_not_told(library, caplog):
    def loader(_):
        raise RuntimeError("a secret of the host")

    library.add_images("own", picture("red"))
    with review_library.reopen(library, loader=loader) as own, Server(create_app(own, TOKEN)) as server:
        reply = Client(server).ask("thumbnail", ref="own")
    assert reply.status_code == 500 and "secret" not in reply.text and "a secret of the host" in caplog.text


def test_a_large_body_is_refused_whether_or_not_it_declares_its_length(library):
    with Server(create_app(library, TOKEN, limits=Limits(request_bytes=1000))) as server, Client(server) as client:
        for content in b" " * 1001, iter([b" " * 600, b" " * 600]):
            reply = client.post("/v1/library/info", content=content)
            assert reply.status_code == 413 and "1,000 bytes" in reply.text
        assert client("info")["images"] == len(library)


@pytest.mark.parametrize("limits", [Limits(pending_requests=2), Limits(pending_bytes=1000)])
def test_requests_past_the_pending_ones_are_refused_until_those_end(gated, limits):
    index, encoder = gated
    like = {"picture": upload(picture("red", size=(8, 8)))}
    with (
        Server(create_app(index, TOKEN, limits=limits)) as server,
        Client(server) as client,
        ThreadPoolExecutor() as pool,
    ):
        held = [pool.submit(client.ask, "query", like=like) for _ in range(2)]
        try:
            assert encoder.entered.acquire(timeout=60) and encoder.entered.acquire(timeout=60)
            refused = client.ask("query", text="red" + " " * 900)
        finally:
            encoder.allowed.set()
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        assert [own.result().status_code for own in held] == [200, 200]
        assert client("query", text="red" + " " * 900)["hits"]


def test_searches_go_on_while_writes_wait_for_the_lock(client, library):
    answer = {"concept": "red", "relevant": library.ids()[0]}
    with ThreadPoolExecutor(20) as pool:
        with FolderLock(library.path / WRITE_LOCK).hold(0):
            writes = [pool.submit(client, "feedback", **answer) for _ in range(20)]
            assert all(client("query", text="red")["hits"] for _ in range(20))
            assert not any(write.done() for write in writes)
        assert len({write.result()["id"] for write in writes}) == 20


def test_a_writer_that_stays_busy_is_told_to_try_again(library):
    with review_library.reopen(library, timeout=0) as own, Server(create_app(own, TOKEN)) as server:
        with FolderLock(library.path / WRITE_LOCK).hold(0):
            reply = Client(server).ask("define", name="red")
        assert (reply.status_code, reply.json()["error"], reply.headers["Retry-After"]) == (503, "Busy", "1")


def test_a_job_reports_progress_and_keeps_its_result_for_its_own_token(gated):
    index, encoder = gated
    pictures = [upload(picture("red", seed)) for seed in range(3)]
    app = create_app(index, [TOKEN, Token("other")], limits=Limits(jobs=1))
    with Server(app) as server, Client(server) as client, Client(server, "other") as other:
        started = client.ask("add_images/job", ids=["a", "b", "c"], images=pictures)
        address = f"/v1/library/jobs/{started.json()['id']}"
        try:
            assert started.status_code == 202 and encoder.entered.acquire(timeout=60)
            assert client.get(address).json() == started.json() | {"state": "running", "done": 0, "total": 3}
            assert client.get(f"{address}/result").status_code == 409
            assert client.ask("export/job").status_code == 429
        finally:
            encoder.allowed.set()
        assert finished(client, started.json()) == started.json() | {"state": "succeeded", "done": 3, "total": 3}
        assert other.get(address).status_code == other.get(f"{address}/result").status_code == 404
        assert client.get(f"{address}/result").json()["ids"] == ["a", "b", "c"]
        assert client.get(f"{address}/result").status_code == 404


def test_a_job_ends_in_a_download_or_in_an_error(client):
    jobs = [client.ask("export_answers/job", **own).json() for own in ({}, {"concepts": "unknown"})]
    assert [finished(client, job)["state"] for job in jobs] == ["succeeded", "failed"]
    table, error = (client.get(f"/v1/library/jobs/{job['id']}/result") for job in jobs)
    assert "concept" in table.text and (error.status_code, error.json()["error"]) == (404, "NotFound")


def test_a_cancelled_job_stops(gated):
    index, encoder = gated
    pictures = [upload(picture("red", seed, (8, 8))) for seed in range(300)]
    with Server(create_app(index, TOKEN)) as server, Client(server) as client:
        job = client.ask("add_images/job", ids=list(range(300)), images=pictures).json()
        try:
            assert encoder.entered.acquire(timeout=60)
            assert client.delete(f"/v1/library/jobs/{job['id']}").status_code == 204
        finally:
            encoder.allowed.set()
        assert client.get(f"/v1/library/jobs/{job['id']}").status_code == 404
    assert "299" not in index and index.verify() == []
