"""How long a rescan takes, beside a bare walk: python -m tools.benchmarks.rescan_speed [--files N]

The folders and their index are built once, under the benchmark cache. Every file is a different small PNG, and the
encoder costs next to nothing, so the figures are those of everything but the model.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
from PIL import Image

from mimsi_index import Encoding, Index
from tools import report
from tools.data.datasets import cache_folder

FILES_A_FOLDER = 100
SMALL = 1000


class Pixels:
    identity, metric = "pixels/1", "cosine"

    def __init__(self, size: int = 4) -> None:
        self.size = size

    def encode(self, image: Image.Image) -> Encoding:
        return Encoding(np.asarray(image.resize((4, 4)), np.float32).ravel() - 127.5)


def write_picture(path: Path, random: np.random.Generator) -> Path:
    Image.fromarray(random.integers(0, 256, (4, 4, 3), np.uint8)).save(path)
    return path


def written(count: int) -> Path:
    """`tree` has the files in folders of a hundred, and `flat` has them all in one."""
    place = cache_folder() / f"rescan-{count}"
    if not (place / "written").exists():
        random = np.random.default_rng(0)
        (place / "flat").mkdir(parents=True, exist_ok=True)
        for number in range(count):
            path = place / "tree" / f"{number // FILES_A_FOLDER:05}" / f"IMG_{number:07}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            (place / "flat" / path.name).unlink(missing_ok=True)
            (place / "flat" / path.name).hardlink_to(write_picture(path, random))
        (place / "written").touch()
    return place


def library(count: int) -> tuple[Index, Path]:
    place = written(count)
    index = Index.create(place / "index.mimsi", Pixels(), exist_ok=True)
    index.add(place / "tree", place / "flat")
    return index, place


def bare_walk(folder: str) -> None:
    with os.scandir(folder) as entries:
        for entry in entries:
            bare_walk(entry.path) if entry.is_dir() else entry.stat()


def rescan_row(index: Index, folder: Path, name: str) -> list[object]:
    bare, ours = [], []
    for _ in range(5):  # in turns, so that both meet the same machine
        bare.append(report.milliseconds(lambda _: bare_walk(str(folder)), 1))
        ours.append(report.milliseconds(lambda _: index.add(folder), 1))
    return [name, float(np.median(bare)), float(np.median(ours)), f"{np.median(ours) / np.median(bare):.2f}x"]


def one_file_row(index: Index, place: Path) -> list[object]:
    random = np.random.default_rng(time.time_ns())
    new = [write_picture(place / "flat" / f"new-{number}.png", random) for number in range(21)]
    known = sorted((place / "tree" / "00000").iterdir())
    row = [
        f"{len(index):,}",
        report.milliseconds(lambda n: index.add(new[n]), len(new)),
        report.milliseconds(lambda _: index.add(known[0].parent), 21),
        report.milliseconds(lambda n: index.get(place / "flat" / known[n].name), len(known)),
    ]
    index.remove(new, purge=True)
    for path in new:
        path.unlink()
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    count = parser.parse_args().files
    small, (index, place) = library(SMALL), library(count)
    report.table(
        f"Rescan of {count:,} unchanged files, in ms",
        ["layout", "os.scandir with stat", "add", "ratio"],
        [rescan_row(index, place / "tree", "folders of 100"), rescan_row(index, place / "flat", "one folder")],
        digits=0,
    )
    report.table(
        "Small calls, in ms",
        ["files in the index and the folder", "add one new file", "rescan 100 files", "get by path"],
        [one_file_row(*small), one_file_row(index, place)],
        digits=2,
    )


if __name__ == "__main__":
    main()
