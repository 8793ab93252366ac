"""Images a second from files to a committed index, beside the same model in transformers and PyTorch.

python -m tools.benchmarks.encoding_speed [--images 64] [--fp32] [siglip] [dinov2]
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

from mimsi_index import Index
from tools import report
from tools.benchmarks.peers.torch_models import BATCH, Reference
from tools.data import datasets

_WIDTH, _HEIGHT = 4000, 3000


def large_files(count: int) -> list[Path]:
    """12-megapixel JPEGs of Corel photographs side by side, unscaled, so that they are as costly to decode as any."""
    folder = datasets.cache_folder() / "12-megapixels"
    files = [folder / f"{number}.jpg" for number in range(count)]
    if not all(file.exists() for file in files):
        folder.mkdir(exist_ok=True)
        mosaic = Image.new("RGB", (_WIDTH, _HEIGHT))
        corners = product(range(0, _WIDTH, 256), range(0, _HEIGHT, 256))
        for corner, path in zip(corners, datasets.corel1k().paths[::5], strict=False):
            with Image.open(path) as photograph:
                mosaic.paste(photograph, corner)
        pixels = np.asarray(mosaic)
        for number, file in enumerate(files):
            Image.fromarray(np.roll(pixels, 37 * number + 3, axis=(0, 1))).save(file, quality=90)
    return files


def ours(name: str, precision: str, files: Sequence[Path]) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Index.create(Path(folder) / "encoding.mimsi", name, encoder_options={"precision": precision}) as index,
    ):
        assert index.add(files).added == len(files)


def peer(reference: Reference, files: Sequence[Path]) -> None:
    """It decodes ahead on threads and at reduced size, as we do. It finds no regions and stores nothing."""

    def pixels(file: Path) -> torch.Tensor:
        with Image.open(file) as image:
            image.draft("RGB", (256, 256))
            return reference.pixels(ImageOps.exif_transpose(image).convert("RGB"))

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        decoded = [pool.submit(pixels, file) for file in files]
        for start in range(0, len(files), BATCH):
            reference.batch([future.result() for future in decoded[start : start + BATCH]])


def rate(work: Callable[[Sequence[Path]], None], files: Sequence[Path]) -> float:
    """Images a second, after one batch that loads the model."""
    work(files[:BATCH])
    start = time.perf_counter()
    work(files)
    return len(files) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoders", nargs="*", default=["siglip", "dinov2"])
    parser.add_argument("--images", type=int, default=64)
    parser.add_argument("--fp32", action="store_true", help='also time precision="fp32" on the small files')
    options = parser.parse_args()
    small, large = datasets.corel5k().paths[::7][: options.images], large_files(options.images)
    megabytes = np.mean([file.stat().st_size for file in large]) / 1e6
    rows = []
    for name in options.encoders:
        reference = Reference(name)
        for title, files in {"192 x 128": small, f"12 megapixels, {megabytes:.1f} MB": large}.items():
            theirs = rate(partial(peer, reference), files)
            for precision in ("int8", "fp32") if options.fp32 and files is small else ("int8",):
                speed = rate(partial(ours, name, precision), files)
                rows.append((name, precision, title, speed, theirs, speed / theirs))
    header = ("encoder", "precision", "JPEG files", "mimsi-index", "PyTorch fp32", "ratio")
    report.table(f"Images a second, {options.images} files, {torch.get_num_threads()} cores", header, rows, 1)


if __name__ == "__main__":
    main()
