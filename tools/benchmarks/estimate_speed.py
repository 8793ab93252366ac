"""The processor time of `audit` and `estimate` in a large index of generated vectors.

python -m tools.benchmarks.estimate_speed [--images 1000000] [--dimension 64]

It runs inside `bulk`, so that it need not wait for the search files, which neither call uses.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

from mimsi_index import Hits, Index
from tools import report

T = TypeVar("T")
GROUPS = 20
BATCH = 100_000


def measure(index: Index, images: int, dimension: int) -> None:
    """Image i is in group i % GROUPS."""
    random, rows = np.random.default_rng(0), []
    centres = random.normal(size=(GROUPS, dimension))
    for start in range(0, images, BATCH):
        numbers = np.arange(start, min(start + BATCH, images))
        index.add_vectors(
            numbers.tolist(), centres[numbers % GROUPS] + 2 * random.normal(size=(len(numbers), dimension))
        )

    def timed(title: str, call: Callable[[], T]) -> T:
        start = time.process_time()
        result = call()
        rows.append((title, time.process_time() - start))
        return result

    def grouped(hits: Hits) -> dict[str, list[str]]:
        return {str(group): [hit.id for hit in hits if int(hit.id) % GROUPS == group] for group in range(GROUPS)}

    index.label({image: {"first": image % GROUPS == 0} for image in range(5 * GROUPS)})
    land = index.create_clusters("land", {str(group): range(group, 5 * GROUPS, GROUPS) for group in range(GROUPS)})
    for title in "first", "second":
        hits = timed(f"concept, {title} audit", lambda: index.audit("first", 100))
        index.label({hit.id: {"first": int(hit.id) % GROUPS == 0} for hit in hits})
        land.label(grouped(timed(f"set, {title} audit", lambda: land.audit(100))))
    count = timed("concept, estimate", lambda: index.estimate("first")).count
    accuracy = timed("set, estimate", land.estimate).accuracy
    report.table(f"{images:,} images", ["call", "seconds"], sorted(rows), digits=2)
    print(f"\nTrue count: {images // GROUPS:,}. Estimated: {count}. The set's accuracy: {accuracy}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=int, default=1_000_000)
    parser.add_argument("--dimension", type=int, default=64)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Index.create(Path(folder) / "i.mimsi", "vectors") as index,
        index.bulk(),
    ):
        measure(index, options.images, options.dimension)
        index.remove(index.ids())  # or leaving the block would build the search files after all


if __name__ == "__main__":
    main()
