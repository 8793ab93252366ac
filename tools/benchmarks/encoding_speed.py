"""Images a second from files to a committed index, beside the same model in OpenVINO at bf16.

python -m tools.benchmarks.encoding_speed [--images 64] [--rounds 3] [--clock wall|cpu] [ENCODER...]

Install the peer with `pip install --no-deps openvino`, which leaves out its telemetry. It needs transformers too.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

from mimsi_index import Index
from mimsi_index.arrays import Matrix
from tools import report
from tools.benchmarks.peers.torch_models import Reference, in_openvino
from tools.data import datasets
from tools.data.large_files import large_files

_CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}


def ours(name: str, files: Sequence[Path]) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Index.create(Path(folder) / "encoding.mimsi", name) as index,
    ):
        assert index.add(files).added == len(files)


def peer(reference: Reference, model: Callable[[Matrix], Matrix], files: Sequence[Path]) -> None:
    """It decodes at reduced size and runs a picture a core, as we do. It finds no regions and stores nothing."""

    def encode(file: Path) -> Matrix:
        with Image.open(file) as image:
            image.draft("RGB", (256, 256))
            return model(reference.pixels(ImageOps.exif_transpose(image).convert("RGB")).numpy())

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        list(pool.map(encode, files))


def rates(works: list[Callable[[Sequence[Path]], None]], files: Sequence[Path], rounds: int, clock: str) -> list[float]:
    """Images a second in the best round of each. They take turns, after a few files that load the model."""

    def seconds(work: Callable[[Sequence[Path]], None], own: Sequence[Path]) -> float:
        start = _CLOCKS[clock]()
        work(own)
        return _CLOCKS[clock]() - start

    for work in works:
        seconds(work, files[:4])
    return (len(files) / np.min([[seconds(work, files) for work in works] for _ in range(rounds)], axis=0)).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoders", nargs="*", default=["siglip2", "dinov2"])
    parser.add_argument("--images", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--clock", choices=_CLOCKS, default="wall", help="cpu is for a busy machine")
    options = parser.parse_args()
    small, large = datasets.corel5k().paths[::7][: options.images], large_files(options.images)
    megabytes = np.mean([file.stat().st_size for file in large]) / 1e6
    rows = []
    for name in options.encoders:
        reference = Reference(name)
        model = in_openvino(reference, Image.new("RGB", (256, 256)))
        for title, files in {"192 x 128": small, f"12 megapixels, {megabytes:.1f} MB": large}.items():
            works = [partial(ours, name), partial(peer, reference, model)]
            speed, theirs = rates(list(works), files, options.rounds, options.clock)
            rows.append((name, title, speed, theirs, speed / theirs))
    title = f"Images a second by the {options.clock} clock, {options.images} files, {torch.get_num_threads()} cores"
    report.table(title, ("encoder", "JPEG files", "mimsi-index", "OpenVINO bf16", "ratio"), rows, 2)


if __name__ == "__main__":
    main()
