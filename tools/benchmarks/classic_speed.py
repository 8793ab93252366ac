"""The speed of the classic encoder beside a plain scikit-image version of the same steps.

python -m tools.benchmarks.classic_speed
"""

from __future__ import annotations

import tempfile
import time
from concurrent.futures import Executor, ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from mimsi_index import Encoder, Index
from mimsi_index.encoders.classic import ClassicEncoder
from mimsi_index.images import decode
from tools.benchmarks.peers.classic_encoder import PlainEncoder
from tools.data import datasets
from tools.papers import pages
from tools.report import milliseconds, table

IMAGES, WARM_UP = 250, 50


def main() -> None:
    paths = datasets.corel5k().paths[::20][:IMAGES]
    pictures = [decode(path, ClassicEncoder().size) for path in paths]
    rows = []
    for features in "both", "paper2":
        encoders = ClassicEncoder(features), PlainEncoder(features)
        alone = [1000 / milliseconds(lambda i, own=own: own.encode(pictures[i]), IMAGES) for own in encoders]
        rows += [[features, "`encode`, one core", *alone, alone[0] / alone[1]]]
        with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
            for step, executor in ("`add`, threads", None), ("`add`, a process pool", pool):
                added = [_adding(own, paths, executor) for own in encoders]
                rows += [[features, step, *added, added[0] / added[1]]]
    text = table("Images a second", ["features", "step", "classic", "scikit-image", "ratio"], rows, digits=1)
    pages.publish("propagation.md", "classic", text)


def _adding(encoder: Encoder, paths: list[Path], executor: Executor | None) -> float:
    with tempfile.TemporaryDirectory() as folder, Index.create(Path(folder, "index"), encoder) as index:
        index.add(paths[:WARM_UP], executor=executor)  # so that neither pays for the imports
        start = time.perf_counter()
        return index.add(paths[WARM_UP:], executor=executor).added / (time.perf_counter() - start)


if __name__ == "__main__":
    main()
