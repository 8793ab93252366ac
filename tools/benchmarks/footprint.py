"""Private memory to build and to serve a large index, and its size on disk before and after many feedback rounds.

python -m tools.benchmarks.footprint [SIZE] [--build] [--rounds N]    needs Linux
"""

from __future__ import annotations

import argparse
import re
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from mimsi_index import Index
from tools.data import datasets, synthetic
from tools.report import table


def private_peak(work: Callable[..., None], *arguments: object) -> float:
    """The most anonymous memory, in MB, that this process holds during some work. Mapped files are not private."""
    samples = []

    def watch() -> None:
        while True:
            samples.append(int(re.search(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[1]))
            time.sleep(0.02)

    threading.Thread(target=watch, daemon=True).start()
    work(*arguments)
    return max(samples) / 1024


def build(path: Path, size: int) -> None:
    with Index.create(path, encoder="vectors") as index:
        synthetic.fill(index, size)


def serve(path: Path, tags: list[str]) -> None:
    with Index.open(path) as index:
        for i, tag in enumerate(tags):
            index.query(like=i, where={"shard": {"$lt": 100 * i + 1}})
            index.query(like=i + 100)
            index.annotate(i)
            index.suggest(tag)
            answer(index, tag)


def answer(index: Index, tag: str) -> None:
    hits = [hit.id for hit in index.query(tag, k=10, unjudged=True)]
    index.feedback(tag, hits[::2], hits[1::2])


def alone(work: Callable[..., None], *arguments: object) -> float:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(private_peak, work, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int, nargs="?", default=1_000_000)
    parser.add_argument(
        "--build", action="store_true", help="build the index afresh, in place of copying the cached one"
    )
    parser.add_argument("--rounds", type=int, default=10_000)
    arguments = parser.parse_args()
    size, rows = arguments.size, []
    with tempfile.TemporaryDirectory(dir=datasets.cache_folder()) as folder:
        path = Path(folder, "index")
        if arguments.build:
            start = time.perf_counter()
            rows += [
                ("memory to build, MB", alone(build, path, size)),
                ("seconds to build", time.perf_counter() - start),
            ]
        else:
            with Index.open(synthetic.shared_index(size)) as shared:
                shared.backup(path)
        with Index.open(path) as index:
            tags = synthetic.teach(index, size)
            rows.append(("memory to serve, MB", alone(serve, path, tags)))
            before = index.info().bytes
            rows += [("disk, MB", before / 1e6), ("times float16", before / (size * 384 * (1 + synthetic.REGIONS) * 2))]
            for round_ in range(arguments.rounds):
                answer(index, tags[round_ % len(tags)])
            rows.append((f"growth after {arguments.rounds:,} rounds, MB", (index.info().bytes - before) / 1e6))
    table(f"{size:,} images with bags, and 100 concepts", ("", ""), rows, 2)


if __name__ == "__main__":
    main()
