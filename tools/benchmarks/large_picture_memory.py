"""Peak memory of adding panoramas and a satellite scene (Linux).

python -m tools.benchmarks.large_picture_memory [panoramas|scene]

Each case runs in a fresh process, from the file to a finished index. The panoramas go through SigLIP. The scene's
59,049 tiles go through a stand-in whose vectors and bags have SigLIP's sizes, so that the run takes a minute.
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from mimsi_index import Encoding, Index, Tiling
from tools import report

PANORAMA = 50_000, 5_000
SCENE_SIDE = 10_980
BLOCK = 512


class StandIn:
    identity, metric, size = "stand-in/1", "cosine", 16

    def encode(self, image: Image.Image) -> Encoding:
        vector = np.asarray(image.resize((16, 16), Image.Resampling.BOX), np.float32).ravel() - 127.5
        return Encoding(vector, vector + np.arange(6, dtype=np.float32)[:, None])


def panoramas(folder: Path) -> Iterator[tuple[str, Path]]:
    cells = np.random.default_rng(0).integers(0, 256, (50, 500, 3), np.uint8)
    image = Image.fromarray(cells)
    image.save(folder / "small.jpg")
    yield "a small JPEG, for comparison", folder / "small.jpg"
    image = image.resize(PANORAMA, Image.Resampling.NEAREST)
    for name, file, options in (
        ("JPEG", "a.jpg", {}),
        ("progressive JPEG", "b.jpg", {"progressive": True}),
        ("PNG", "c.png", {"compress_level": 1}),
    ):
        image.save(folder / file, **options)
        yield f"250-megapixel {name}", folder / file
    Image.new("1", (40_000, 40_000)).save(folder / "d.png", compress_level=1)
    yield "1,600-megapixel PNG, past the limit", folder / "d.png"


def scene(folder: Path) -> Path:
    """Four 16-bit bands, as in a Sentinel-2 product at 10 m."""
    random = np.random.default_rng(0)
    coarse = (random.integers(1, 3000, (16, 16, 4), np.uint16) for _ in range((-(-SCENE_SIDE // BLOCK)) ** 2))
    blocks = (cells.repeat(BLOCK // 16, 0).repeat(BLOCK // 16, 1) for cells in coarse)
    layout = {"shape": (SCENE_SIDE, SCENE_SIDE, 4), "dtype": "uint16", "tile": (BLOCK, BLOCK), "compression": "zstd"}
    tifffile.imwrite(folder / "scene.tif", blocks, photometric="minisblack", planarconfig="contig", **layout)
    return folder / "scene.tif"


def add(path: Path, tiles: Tiling | None) -> list[object]:
    with Index.create(path.with_name(path.name + ".mimsi"), StandIn() if tiles else "siglip") as index:
        start = time.process_time()
        added = index.add(path, tiles=tiles).added
        seconds = time.process_time() - start
    kilobytes = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return [f"{added:,}", seconds, f"{kilobytes * 1024 / 1e6:,.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=["panoramas", "scene"])
    only = parser.parse_args().only
    rows = []
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh:
        if only != "scene":
            rows += [[name, *fresh.submit(add, path, None).result()] for name, path in panoramas(Path(folder))]
        if only != "panoramas":
            measured = fresh.submit(add, scene(Path(folder)), Tiling(90, 0.5, bands=(3, 2, 1))).result()
            rows.append(["10,980 px square scene, 4 bands of 16 bits", *measured])
    report.table("Large pictures", ["file", "images added", "CPU seconds", "peak resident MB"], rows, digits=1)


if __name__ == "__main__":
    main()
