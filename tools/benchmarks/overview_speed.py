"""The time of `topics`, `outliers` and `duplicates`, through Python and the command line.

python -m tools.benchmarks.overview_speed [SIZE...]

An image's vector and middle layer are those of a Corel-5k image, half of another and noise. Its picture is random
blotches. One picture in fifty is a file, and has a cropped copy in another file; the others come from memory.
"""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from mimsi_index import Encoding, Index
from mimsi_index.arrays import unit
from tools import report
from tools.data import datasets

CALLS = "topics", "outliers", "duplicates"
COPIED_SHARE = 50
_NOISE = 0.25
_BLOTCHES = 12


class Generator:
    """An encoder that reads the number of a generated picture from its green and blue, and makes its vectors up."""

    identity, metric, size = "generated", "cosine", 32

    def __init__(self) -> None:
        real = datasets.encoded(datasets.corel5k())
        self._real = unit(real.vectors), real.middle

    def encode(self, image: Image.Image) -> Encoding:
        _, green, blue = image.getpixel((0, 0))
        random, jitter = np.random.default_rng([green, blue, image.height]), np.random.default_rng(image.size)
        first, second = random.integers(len(self._real[0]), size=2)
        vector, middle = (
            real[first] + real[second] / 2 + _NOISE * real.shape[1] ** -0.5 * random.standard_normal(real.shape[1])
            for real in self._real
        )
        return Encoding(vector + 0.005 * jitter.standard_normal(len(vector)), middle=middle)


def picture(number: int, width: int) -> Image.Image:
    rest, green, blue = np.unravel_index(number, (256, 256, 256))
    blotches = Image.fromarray(np.random.default_rng(number).integers(256, size=(_BLOTCHES,) * 2, dtype=np.uint8))
    size = width, 64 + int(rest)
    plain = [Image.new("L", size, int(level)) for level in (green, blue)]
    return Image.merge("RGB", [blotches.resize(size, Image.Resampling.BICUBIC), *plain])


def shared_index(size: int) -> Path:
    folder, copied = datasets.cache_folder() / f"overview-{size}", size // COPIED_SHARE
    if not (folder / "index").exists():
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "files").mkdir(parents=True)
        for number in range(copied):
            (whole := picture(number, 256)).save(folder / "files" / f"{number}.png")
            whole.crop((0, 0, 180, whole.height)).save(folder / "files" / f"{number} cropped.png")
        with Index.create(folder / "draft", Generator()) as index, index.bulk():
            index.add(folder / "files")
            numbers = range(copied, size - copied)
            index.add_images(numbers, (picture(number, 64) for number in numbers))
        (folder / "draft").rename(folder / "index")
    return folder / "index"


def seconds(call: Callable[..., object], *arguments: object) -> float:
    """Processor time, with that of child processes."""

    def used() -> float:
        return time.process_time() + sum(psutil.Process().cpu_times()[2:4])

    start = used()
    call(*arguments)
    return used() - start


def command(name: str, path: Path) -> None:
    subprocess.run([sys.executable, "-m", "mimsi_index", name, path], check=True, stdout=subprocess.DEVNULL)


def measure(size: int, path: Path) -> None:
    with Index.open(shared_index(size)) as shared:
        shared.backup(path)
    with Index.open(path, encoder=Generator()) as index:
        calls = {name: getattr(index, name) for name in CALLS}
        rows = [[name, seconds(call), seconds(call), seconds(command, name, path)] for name, call in calls.items()]
        print(f"{len(index.duplicates())} groups of {size // COPIED_SHARE}; {len(index.topics())} topics")
        index.add_images(range(size, size + 10), [picture(number, 64) for number in range(size, size + 10)])
        for row in rows:
            row.append(seconds(calls[row[0]]))
    header = ["call", "first", "again", "again, as a command", "after adding ten"]
    report.table(f"Processor seconds at {size:,} images", header, rows, digits=2)


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or [1000, 100_000]):
        with tempfile.TemporaryDirectory() as folder:
            measure(size, Path(folder) / "copy")
