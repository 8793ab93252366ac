"""Times data frames, training sets, pipes, imports from labelling tools and the tagger, in Python and as commands.

python -m tools.benchmarks.takeaway_speed [IMAGES ...]
"""

import functools
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from mimsi_index import Encoding, Index, Tagger
from tools.benchmarks.exchange_speed import CONCEPTS
from tools.report import table

DIMENSION = 768
Job = tuple[Callable[[], object], str]  # a call, and the words of its command


def seconds(call: Callable[[], object]) -> float:
    """Of CPU time, in this process and in those that it waits for."""
    start = sum(os.times()[:4])
    call()
    return sum(os.times()[:4]) - start


def prepare(folder: Path, count: int) -> list[str]:
    """An index with ten tags and a cluster set, and a label for each image in each tool's format."""
    random = np.random.default_rng(0)
    ids, classes = [f"{number}.jpg" for number in range(count)], random.integers(len(CONCEPTS), size=count)
    vectors = random.standard_normal((count, DIMENSION), np.float32)
    vectors += 0.3 * random.standard_normal((len(CONCEPTS), DIMENSION), np.float32)[classes]
    labels = [CONCEPTS[own] for own in classes]
    with Index.create(folder / "index", "vectors") as index:
        index.add_vectors(ids, vectors, metadata=[{"n": number, "album": f"{number % 50}"} for number in range(count)])
        index.label(dict(zip(ids[:200], labels, strict=False)), complete=True)
        index.create_clusters("kind", {name: np.array(ids)[classes == own][:5] for own, name in enumerate(CONCEPTS)})
        index.warm()
    pairs = list(zip(ids, labels, strict=True))
    tasks = [
        {"data": {"image": image}, "annotations": [{"result": [{"value": {"choices": [label]}}]}]}
        for image, label in pairs
    ]
    (folder / "studio.json").write_text(json.dumps(tasks))
    elements = "\n".join(f'<image name="{image}"><tag label="{label}"/></image>' for image, label in pairs)
    (folder / "cvat.xml").write_text(f"<annotations>{elements}</annotations>")
    pd.DataFrame({"id": ids, "label": labels}).to_parquet(folder / "labels.parquet")
    return ids


def jobs(index: Index, folder: Path, ids: list[str]) -> dict[str, Job]:
    """Those that write come last, and all that they write is undone."""
    out, file, frame = folder / "out", folder / "own.tagger", pd.read_parquet(folder / "labels.parquet")
    return {
        "scores and metadata": (lambda: index.table().to_pandas(), "table index -o out/t.parquet"),
        "with lists of tags": (lambda: index.table(tags=True), "table index --tags -o out/t.parquet"),
        "vectors to Parquet": (
            lambda: index.export_table(folder / "vectors.parquet", (), vectors=True),
            "table index --no-scores --vectors -o out/t.parquet",
        ),
        "tags to Parquet": (lambda: index.export_tags(out / "t.parquet"), "export index out/t.parquet"),
        "scores of listed or piped ids": (lambda: index.scores(CONCEPTS[0], ids), "scores index mimsi:subject:1 -"),
        "export concepts": (lambda: index.export_concepts(file), "export-concepts index out/t.tagger"),
        "tag the vectors": (
            lambda: Tagger.load(file).tag(folder / "vectors.parquet", out),
            "tag own.tagger vectors.parquet -o out",
        ),
        "import concepts": (lambda: index.import_concepts(file), "import-concepts index own.tagger"),
        "labels from a frame or Parquet": (lambda: index.import_labels(frame), "label index labels.parquet"),
        "labels from Label Studio": (lambda: index.import_labels(folder / "studio.json"), "label index studio.json"),
        "labels from CVAT": (lambda: index.import_labels(folder / "cvat.xml"), "label index cvat.xml"),
    }


class Pixels:
    """An encoder that costs almost nothing."""

    identity, metric, size = "pixels/1", "cosine", 4

    def encode(self, image: Image.Image) -> Encoding:
        return Encoding(np.asarray(image, np.float32).ravel() - 127.5)


def prepare_pictures(folder: Path, count: int) -> None:
    """An index of tiny files, each with a label."""
    random = np.random.default_rng(0)
    for number, pixels in enumerate(random.integers(256, size=(count, 4, 4, 3), dtype=np.uint8)):
        (folder / "files" / str(number // 1000)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / "files" / str(number // 1000) / f"{number}.bmp")
    with Index.create(folder / "pictures", Pixels()) as index:
        ids = index.add(folder / "files").ids
        index.label({image: CONCEPTS[number % len(CONCEPTS)] for number, image in enumerate(ids)})


def run(folder: Path, words: str, piped: str = "") -> None:
    line = [sys.executable, "-m", "mimsi_index", *words.split()]
    subprocess.run(line, input=piped.encode(), cwd=folder, capture_output=True, check=True)


def timed_copying(folder: Path, count: int) -> dict[str, list[float]]:
    prepare_pictures(folder, count)
    with Index.open(folder / "pictures") as index:
        call = seconds(lambda: index.export_dataset(folder / "first"))
    return {"copy a training set": [call, seconds(lambda: run(folder, "dataset pictures second"))]}


def timed(folder: Path, count: int) -> dict[str, list[float]]:
    ids, times = prepare(folder, count), dict[str, list[float]]()
    with Index.open(folder / "index") as index:
        names = list(jobs(index, folder, ids))
    for name, as_command in itertools.product(names, (False, True)):
        with Index.open(folder / "index") as index:  # anew, so that no call finds the caches of another
            (call, words), receipts = jobs(index, folder, ids)[name], index.info().receipts
            command = functools.partial(run, folder, words, "\n".join(ids))
            times.setdefault(name, []).append(seconds(command if as_command else call))
            shutil.rmtree(folder / "out", ignore_errors=True)
            if index.info().receipts > receipts:
                index.undo()
    return times


def main(counts: list[int]) -> None:
    columns = []
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(timed(Path(folder), count) | timed_copying(Path(folder), count))
    header = [f"{count:,}, {way}" for count in counts for way in ("Python", "command")]
    rows = [(job, *(figure for column in columns for figure in column[job])) for job in columns[0]]
    table("CPU seconds", ["job", *header], rows, 2)


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [1000, 100_000])
