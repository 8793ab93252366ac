"""The time to load and index vectors, and to find the top 10 by vector, beside Chroma and LanceDB.

python -m tools.benchmarks.search_speed [SIZE] [--only Mimsi ...]
"""

from __future__ import annotations

import argparse
import shutil
import time
from pathlib import Path
from typing import Any

import numpy as np

from mimsi_index.arrays import Matrix
from tools.benchmarks.peers.databases import DATABASES, Mimsi
from tools.data import datasets, synthetic
from tools.report import table

RECALL = 0.98
QUERIES = 300
FILTERS = {"none": None, "50 %": 5000, "1 %": 100, "0.01 %": 1}
_SECONDS_A_SETTING = 1.5


def place(kind: str, size: int) -> Path:
    """Where the loaded databases stay, for the cold start benchmark."""
    return datasets.cache_folder() / f"{kind}-{size}"


def truth(vectors: Matrix, queries: Matrix, below: int | None) -> list[set[str]]:
    rows = np.arange(len(vectors))
    rows = rows if below is None else rows[synthetic.shard_of(rows) < below]
    scores = (queries @ vectors.T)[:, rows]
    return [set(map(str, rows[np.argpartition(-own, min(10, len(own)) - 1)[:10]])) for own in scores]


def measure(database: Any, queries: Matrix, below: int | None, true: list[set[str]]) -> tuple[float, float, float]:
    """p50 and p99 in milliseconds, and recall. A slow setting answers fewer of the queries, but at least 20."""
    for query in queries[-5:]:
        database.query(query, below)
    seconds, recalls = [], []
    for query, expected in zip(queries, true, strict=True):
        start = time.perf_counter()
        found = database.query(query, below)
        seconds.append(time.perf_counter() - start)
        recalls.append(len(expected.intersection(found)) / len(expected))
        if len(seconds) >= 20 and sum(seconds) > _SECONDS_A_SETTING:
            break
    return *(np.percentile(seconds, [50, 99]) * 1000).tolist(), float(np.mean(recalls))


def best(database: Any, queries: Matrix, truths: dict[str, list[set[str]]]) -> dict[str, tuple[float, float, float]]:
    """For each filter, the fastest setting that reaches the recall, or else the one that comes closest."""
    trials: dict[str, list[tuple[float, float, float]]] = {name: [] for name in FILTERS}
    for setting in database.settings:
        database.prepare(setting)
        for name, below in FILTERS.items():
            if setting is None or not any(recall >= RECALL for *_, recall in trials[name]):
                trials[name].append(measure(database, queries, below, truths[name]))
    return {name: min(own, key=lambda trial: (max(RECALL - trial[2], 0), trial[0])) for name, own in trials.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int, nargs="?", default=100_000)
    parser.add_argument("--only", nargs="+", choices=DATABASES, default=list(DATABASES))
    arguments = parser.parse_args()
    data, queries = synthetic.vectors_and_bags(arguments.size, bags=False), synthetic.outsiders(QUERIES).vectors
    metadata = data.metadata
    truths = {name: truth(data.vectors, queries, below) for name, below in FILTERS.items()}
    loads, searches = {}, {}
    for kind in arguments.only:
        shutil.rmtree(place(kind, arguments.size), ignore_errors=True)
        database = DATABASES[kind](place(kind, arguments.size))
        start = time.perf_counter()
        database.load(data.ids, data.vectors, metadata)
        loads[database.name] = time.perf_counter() - start
        searches[database.name] = best(database, queries, truths)

    rows = [(name, seconds, seconds / loads[Mimsi.name]) for name, seconds in loads.items()]
    table(f"Load and index {arguments.size:,} vectors", ("", "seconds", "times ours"), rows, 2)
    rows = [
        (passing, name, *found[passing], found[passing][0] / searches[Mimsi.name][passing][0])
        for passing in FILTERS
        for name, found in searches.items()
    ]
    table(f"Top 10 of {arguments.size:,}", ("filter passes", "", "p50 ms", "p99 ms", "recall", "times ours"), rows)


if __name__ == "__main__":
    main()
