"""Searches a second over HTTP from 16 clients, beside Chroma's own server; then searches and answers for a minute.

python -m tools.benchmarks.server_speed [SIZE] [--chroma PROGRAM] [--turns N] [--seconds S] [--soak S]
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2
import numpy as np
import psutil

from mimsi_index import Index
from mimsi_index.arrays import Matrix
from tools.benchmarks import http_load
from tools.benchmarks.http_load import Exchange, Request
from tools.benchmarks.search_speed import QUERIES, RECALL, truth
from tools.data import datasets, synthetic
from tools.report import table

CLIENTS = 16
ENCODER = "siglip2"
SEARCHES_AN_ANSWER = 50
EF_SEARCH = (10, 15, 20, 30, 40, 55, 70, 100, 150, 200, 400)

_TOKEN = "benchmark"
_COLLECTIONS = "/api/v2/tenants/default_tenant/databases/default_database/collections"
_CHROMA_BATCH = 2000


class Running:
    """A server's process on a free port of the loopback."""

    def __init__(self, command: list[Any], ready: str) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        variables = os.environ | {"MIMSI_TOKEN": _TOKEN, "ANONYMIZED_TELEMETRY": "False"}
        self.process = psutil.Popen([*command, "--port", str(self.port)], env=variables, stdout=subprocess.DEVNULL)
        transport = httpx2.HTTPTransport(retries=8)  # until it listens
        self.http = httpx2.Client(base_url=f"http://127.0.0.1:{self.port}", transport=transport, timeout=600)
        self.http.get(ready).raise_for_status()

    def cpu_seconds(self) -> float:
        return sum(sum(own.cpu_times()[:2]) for own in (self.process, *self.process.children(recursive=True)))

    def __enter__(self) -> Running:
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()
        self.process.terminate()
        self.process.wait()


class Mimsi:
    name = "mimsi serve"

    def __init__(self, path: Path) -> None:
        self.path = path

    def load(self, data: synthetic.Generated) -> None:
        with Index.create(self.path, encoder="vectors") as index:
            index.add_vectors(data.ids, data.vectors, metadata=data.metadata)

    def start(self) -> Running:
        return Running([sys.executable, "-m", "mimsi_index", "serve", self.path], "/openapi.json")

    def searches(self, queries: list[list[float]]) -> list[Request]:
        path = f"/v1/{self.path.stem}/query"
        return [Request.post(place, path, {"like": own, "k": 10}, _TOKEN) for place, own in enumerate(queries)]

    def ids(self, body: bytes) -> list[str]:
        return [hit["id"] for hit in json.loads(body)["hits"]]


class Chroma:
    """It checks no token, and is asked for ids and distances alone."""

    name = "chroma run"

    def __init__(self, path: Path, program: str) -> None:
        self.path, self._program = path, program

    def load(self, data: synthetic.Generated) -> None:
        metadata = data.metadata
        with self.start() as server:
            for start in range(0, len(data.ids), _CHROMA_BATCH):
                part = slice(start, start + _CHROMA_BATCH)
                batch = {"ids": data.ids[part], "embeddings": as_json(data.vectors[part]), "metadatas": metadata[part]}
                server.http.post(f"{self._collection}/add", json=batch).raise_for_status()

    def start(self) -> Running:
        server = Running([self._program, "run", "--path", self.path, "--host", "127.0.0.1"], "/api/v2/heartbeat")
        wanted = {"name": "images", "get_or_create": True, "configuration": {"hnsw": {"space": "ip"}}}
        self._collection = f"{_COLLECTIONS}/{server.http.post(_COLLECTIONS, json=wanted).json()['id']}"
        return server

    def tune(self, queries: list[list[float]], true: list[set[str]]) -> None:
        """Choose the lowest `ef_search` that reaches the recall. A loaded graph keeps its setting until a restart."""
        for effort in EF_SEARCH:
            with self.start() as server:
                changed = {"new_configuration": {"hnsw": {"ef_search": effort}}}
                server.http.put(self._collection, json=changed).raise_for_status()
                self.name = f"chroma run, ef_search {effort}"
                if recall(self, http_load.run(server.port, iter(self.searches(queries)), 1, 600), true) >= RECALL:
                    return

    def searches(self, queries: list[list[float]]) -> list[Request]:
        path, options = f"{self._collection}/query", {"n_results": 10, "include": ["distances"]}
        bodies = ({"query_embeddings": [own], **options} for own in queries)
        return [Request.post(place, path, body, _TOKEN) for place, body in enumerate(bodies)]

    def ids(self, body: bytes) -> list[str]:
        return json.loads(body)["ids"][0]


def as_json(vectors: Matrix) -> list[list[float]]:
    """With as many digits as float32 holds."""
    return vectors.astype(float).round(8).tolist()


def recall(database: Mimsi | Chroma, exchanges: list[Exchange], true: list[set[str]]) -> float:
    return statistics.mean(len(true[own.label].intersection(database.ids(own.body))) / 10 for own in exchanges)


def compare(databases: list[Any], queries: list[list[float]], true: list[set[str]], turns: int, seconds: float) -> None:
    """Both servers run throughout, and take the load in turns, so that other work on the machine hits both."""
    with databases[0].start() as ours, databases[1].start() as theirs:
        results: list[list[Exchange]] = [[], []]
        cpu, elapsed = [0.0, 0.0], [0.0, 0.0]
        for turn in range(-1, turns):  # the first only warms up
            for side, server in enumerate((ours, theirs)):
                requests = itertools.cycle(databases[side].searches(queries))
                cpu_before, start = server.cpu_seconds(), time.perf_counter()
                exchanges = http_load.run(server.port, requests, CLIENTS, seconds)
                if turn >= 0:
                    elapsed[side] += time.perf_counter() - start
                    cpu[side] += server.cpu_seconds() - cpu_before
                    results[side] += exchanges
    rates = [len(own) / spent for own, spent in zip(results, elapsed, strict=True)]
    rows = []
    for database, exchanges, rate, spent in zip(databases, results, rates, cpu, strict=True):
        good = [own for own in exchanges if own.status == 200]
        latencies = (1000 * np.percentile([own.seconds for own in good], [50, 99])).tolist()
        quality = f"{recall(database, good, true):.3f}", len(exchanges) - len(good)
        rows.append((database.name, round(rate), rates[0] / rate, *latencies, 1000 * spent / len(exchanges), *quality))
    header = "", "searches a second", "ours / this", "p50 ms", "p99 ms", "CPU ms a search", "recall", "errors"
    table(f"{CLIENTS} clients, {turns} turns of {seconds:g} s each", header, rows, 2)


def soak(database: Mimsi, queries: list[list[float]], size: int, seconds: float) -> None:
    """Each answer is sent twice under its key, and the server is killed at the end."""

    def requests() -> Iterator[Request]:
        searches = itertools.cycle(database.searches(queries))
        for number in range(size):
            yield from itertools.islice(searches, SEARCHES_AN_ANSWER)
            answer = {"text": f"concept {number % 4}", "irrelevant" if number % 3 else "relevant": [str(number)]}
            body = answer | {"key": f"answer {number}"}
            yield from [Request.post(str(number), f"/v1/{database.path.stem}/feedback", body, _TOKEN)] * 2

    with database.start() as server:
        exchanges = http_load.run(server.port, requests(), CLIENTS, seconds)
        server.process.kill()
    answers = [own for own in exchanges if isinstance(own.label, str)]
    told = {(own.label, json.loads(own.body)["id"]) for own in answers if own.status == 200}
    with Index.open(database.path) as index:
        stored = {(own.id, own.receipt) for tag in index.concepts(hidden=True) for own in index.judgments(tag.name)}
        twice = len(index.history()) - len(stored)
    errors = sum(own.status != 200 for own in exchanges)
    row = len(exchanges) - len(answers), len(told), errors, len(told - stored), twice
    table(f"{CLIENTS} clients for {seconds:g} s", ("searches", "answers", "errors", "lost", "stored twice"), [row])


@contextmanager
def copy_of(database: Mimsi) -> Iterator[Mimsi]:
    with tempfile.TemporaryDirectory() as folder:
        yield Mimsi(shutil.copytree(database.path, Path(folder) / database.path.name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int, nargs="?", default=100_000)
    parser.add_argument("--chroma", default="chroma", help="Chroma's command")
    parser.add_argument("--turns", type=int, default=12)
    parser.add_argument("--seconds", type=float, default=5, help="of one turn")
    parser.add_argument("--soak", type=float, default=60, help="seconds of searches and answers")
    arguments = parser.parse_args()
    data = synthetic.vectors_and_bags(arguments.size, bags=False, encoder=ENCODER)
    queries = synthetic.outsiders(QUERIES, encoder=ENCODER).vectors
    true, cache = truth(data.vectors, queries, None), datasets.cache_folder()
    ours = Mimsi(cache / f"served-{arguments.size}.mimsi")
    theirs = Chroma(cache / f"served-{arguments.size}.chroma", arguments.chroma)
    for database in ours, theirs:
        if not (loaded := database.path.with_name(f"{database.path.name}.loaded")).exists():
            shutil.rmtree(database.path, ignore_errors=True)
            database.load(data)
            loaded.touch()
    with Index.open(ours.path) as index:
        index.warm()  # rebuilds the search files if the cached index is from an earlier release
    if arguments.turns:
        theirs.tune(as_json(queries), true)
        compare([ours, theirs], as_json(queries), true, arguments.turns, arguments.seconds)
    if arguments.soak:
        with copy_of(ours) as scratch:
            soak(scratch, as_json(queries), arguments.size, arguments.soak)


if __name__ == "__main__":
    main()
