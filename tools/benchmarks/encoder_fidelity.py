"""How close the encoders' vectors are to those of the published models in transformers.

python -m tools.benchmarks.encoder_fidelity [--images 32] [--precision int8] [ENCODER...]
python -m tools.benchmarks.encoder_fidelity --fixture    writes the reference vectors that the tests compare with
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from mimsi_index import Index
from mimsi_index.arrays import Matrix, unit
from mimsi_index.encoders import TextEncoder, named
from tests import reference_inputs
from tools import report
from tools.benchmarks.peers import small_models
from tools.benchmarks.peers.torch_models import Reference
from tools.data import datasets

_TEXTS = [" ".join(text.split()) for text in reference_inputs.TEXTS]  # the encoders read all white space as one space


def indexed(name: str, precision: str, files: list[Path]) -> Matrix:
    """The files' vectors as an index stores them when they are added together."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Index.create(Path(folder) / "fidelity.mimsi", name, encoder_options={"precision": precision}) as index,
    ):
        index.add(files)
        return index.vectors(files)


def closeness(ours: Matrix, theirs: Matrix) -> tuple[int, float, float]:
    cosines = (unit(ours) * theirs).sum(axis=1)
    return len(cosines), float(cosines.mean()), float(cosines.min())


def compare(names: list[str], count: int, precision: str) -> None:
    random = np.random.default_rng(0)
    rows, alone = [], []
    for name in names:
        reference = Reference(name)
        for dataset in (datasets.corel5k(), datasets.corel1k(), datasets.eurosat()):
            paths = dataset.paths
            files = [paths[row] for row in random.choice(len(paths), count, replace=False)]
            ours = indexed(name, precision, files)
            theirs = reference.images([Image.open(file).convert("RGB") for file in files])
            rows.append((name, dataset.name, *closeness(ours, theirs)))
            alone.append(np.array_equal(indexed(name, precision, files[-1:]), ours[-1:]))
        if isinstance(encoder := named(name, precision=precision), TextEncoder):
            for title, texts in {"words": datasets.corel5k().words70, "odd texts": _TEXTS}.items():
                rows.append((name, title, *closeness(encoder.encode_text(texts), reference.texts(texts))))
    report.table(f"Cosine of {precision} to transformers", ("encoder", "inputs", "count", "mean", "lowest"), rows, 4)
    print(f"\nAn image added alone has exactly the vector it has among others: {sum(alone)} of {len(alone)} tries.")


def write_fixture() -> None:
    vectors = {}
    for name in ("siglip2", "siglip", "dinov2"):
        reference = Reference(name)
        vectors[name] = reference.images(reference_inputs.pictures()).astype(np.float16)
        if name != "dinov2":
            vectors[f"{name} texts"] = reference.texts(_TEXTS).astype(np.float16)
    np.savez(reference_inputs.VECTORS, **vectors)
    small_models.write_fixture()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoders", nargs="*", default=["siglip2", "siglip", "dinov2"])
    parser.add_argument("--images", type=int, default=32, help="from each data set")
    parser.add_argument("--precision", default="int8")
    parser.add_argument("--fixture", action="store_true")
    options = parser.parse_args()
    if options.fixture:
        write_fixture()
    else:
        compare(options.encoders, options.images, options.precision)
