"""Searches that other processes answer."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from mimsi_index import Index
from mimsi_index.serialising import to_json
from mimsi_index.server import Server, create_app
from tests.server.conftest import TOKEN, Client


def searchers():
    running = [own for own in psutil.Process().children() if own.status() != psutil.STATUS_ZOMBIE]
    return [own for own in running if "answer_searches" in own.cmdline()[-1]]


@pytest.fixture
def crowded(index):
    """A client, once one process answers its searches. The server's own handle is closed until then to show that."""
    own = Index.open(index.path)
    own.close()
    with Server(create_app(own, TOKEN, processes=1)) as server, Client(server, index="test") as client:
        deadline = time.monotonic() + 120
        with ThreadPoolExecutor(16) as pool:
            while not all(pool.map(lambda _: client.ask("query", like="i0").is_success, range(64))):
                assert time.monotonic() < deadline
                time.sleep(0.1)
        with Index.open(index.path) as reopened:
            own._engine = reopened._engine
            yield client
    assert not searchers()


def test_each_of_many_searches_gets_its_own_hits(crowded, index, collection):
    searches = [{"like": f"i{n}", "k": 1 + n % 7, "where": {"album": "zoo"}} for n in range(60)]
    searches += [{"like": vector.tolist()} for vector in collection.vectors[:60]]
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda search: crowded("query", **search)["hits"], searches))
    assert replies == [json.loads(to_json(index.query(**search))) for search in searches]
    assert "no image with the id" in crowded.ask("query", like="unknown").json()["message"]


def test_no_search_is_stale(crowded):
    second = crowded("query", like="i0", k=2)["hits"][1]["id"]
    crowded("remove", refs=second, purge=True)
    crowded("compact")
    assert second not in [hit["id"] for hit in crowded("query", like="i0")["hits"]]


def test_the_server_answers_the_searches_of_a_process_that_dies(crowded):
    (process,) = searchers()
    process.suspend()
    with ThreadPoolExecutor(8) as pool:
        replies = [pool.submit(crowded, "query", like=f"i{n}", k=1) for n in range(8)]
        time.sleep(0.2)
        process.kill()
        assert [reply.result()["hits"][0]["id"] for reply in replies] == [f"i{n}" for n in range(8)]
