"""What `detail=` gains and costs: search by words in ADE20K's scenes, for things of any size and for small ones.

python -m tools.benchmarks.detail [--images 200] [--detail 2]
"""

from __future__ import annotations

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from mimsi_index import Index
from mimsi_index.arrays import Matrix
from tools import report
from tools.data import datasets

_SMALL = 0.02  # of the picture's area, for the largest box of a thing
_FEWEST = 3  # images that a word needs to count


def average_precision(relevant: list[bool]) -> float:
    ranks = 1 + np.flatnonzero(relevant)
    return float((np.arange(1, len(ranks) + 1) / ranks).mean())


def holds_centre(boxes: Matrix, region: tuple[float, ...]) -> bool:
    centre = np.add(region[:2], region[2:]) / 2
    return bool(((boxes[:, :2] <= centre) & (centre <= boxes[:, 2:])).all(axis=1).any())


def search_figures(index: Index, names: dict[Path, str]) -> list[float]:
    """MAP, MAP where the thing is small (pictures with a larger one left out), and pointing."""
    boxes = datasets.ade20k_boxes()
    overall, small, pointing = [], [], []
    for word in datasets.collection("ade20k").concepts:
        hits = [(hit, boxes.get((names[hit.path], word))) for hit in index.query(word, k=len(names))]
        areas = [0.0 if own is None else (own[:, 2:] - own[:, :2]).prod(axis=1).max() for _, own in hits]
        if np.count_nonzero(areas) >= _FEWEST:
            overall.append(average_precision([area > 0 for area in areas]))
            pointing.append(np.mean([holds_centre(own, hit.region) for hit, own in hits if own is not None]))
        if sum(relevant := [area > 0 for area in areas if area < _SMALL]) >= _FEWEST:
            small.append(average_precision(relevant))
    return [float(np.mean(values)) for values in (overall, small, pointing)]


def main(count: int, details: list[int]) -> None:
    scenes = datasets.collection("ade20k")
    paths = scenes.paths
    names = {paths[row]: scenes.ids[row] for row in np.random.default_rng(0).choice(len(scenes), count, replace=False)}
    rows = []
    for detail in [None, *details]:
        with (
            tempfile.TemporaryDirectory() as folder,
            Index.create(Path(folder, "scenes"), encoder_options={"detail": detail}) as index,
        ):
            index.warm()
            start = time.process_time()
            index.add(list(names))
            milliseconds = round(1000 * (time.process_time() - start) / count)
            regions = len(index.get(next(iter(names))).bag)
            rows.append((detail or "off", regions, milliseconds, *search_figures(index, names)))
    report.table(f"{count} scenes", ("detail", "regions", "CPU ms", "MAP", "MAP, small things", "pointing"), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=200)
    parser.add_argument("--detail", type=int, nargs="+", default=[2])
    options = parser.parse_args()
    main(options.images, options.detail)
