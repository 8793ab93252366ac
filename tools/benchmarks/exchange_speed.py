"""Times imports and exports, and XMP keywords beside exiftool.

python -m tools.benchmarks.exchange_speed [ROWS ...]
"""

import csv
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from mimsi_index import Index
from tools.report import table

CONCEPTS = [f"concept {number}" for number in range(10)]
SIDECARS = 1000


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def tables(folder: Path, count: int) -> dict[str, float]:
    """An index of `count` 64-d vectors, and a table with a row for each."""
    random = np.random.default_rng(0)
    ids, classes = [f"image-{number}" for number in range(count)], random.integers(len(CONCEPTS), size=count)
    vectors = random.normal(size=(len(CONCEPTS), 64))[classes] + random.normal(size=(count, 64))
    long, wide = folder / "long.csv", folder / "wide.csv"
    with long.open("w", newline="") as file:
        csv.writer(file).writerows([("id", "label"), *zip(ids, np.array(CONCEPTS)[classes], strict=True)])
    with wide.open("w", newline="") as file:
        flags = np.eye(len(CONCEPTS), dtype=int)[classes].tolist()
        csv.writer(file).writerows([("id", *CONCEPTS), *([name, *own] for name, own in zip(ids, flags, strict=True))])
    with Index.create(folder / "vectors.mimsi", "vectors") as index:
        index.add_vectors(ids, vectors)
        times = {"import a row a label": seconds(lambda: index.import_labels(long))}
        times["export answers, CSV"] = seconds(lambda: index.export_answers(folder / "answers.csv"))
        times["export answers, JSON Lines"] = seconds(lambda: index.export_answers(folder / "answers.jsonl"))
        times["import those, JSON Lines"] = seconds(lambda: index.import_labels(folder / "answers.jsonl"))
        times["import 10 yes/no columns"] = seconds(lambda: index.import_labels(wide))
        for _ in range(3):
            index.undo()
        index.label({ids[place]: CONCEPTS[classes[place]] for place in range(200)}, complete=True)
        times["export predicted tags, CSV"] = seconds(lambda: index.export_tags(folder / "tags.csv"))
        times["export the index"] = seconds(lambda: index.export(folder / "all.zip"))
    times["import it, with its graph"] = seconds(lambda: Index.import_from(folder / "copy", folder / "all.zip").close())
    return times


def keywords(folder: Path) -> list[tuple[str, float, float]]:
    """Our seconds and exiftool's, in one run of it, for the sidecars of small JPEG files."""
    random, pictures = np.random.default_rng(0), folder / "pictures"
    pictures.mkdir()
    for number in range(SIDECARS):
        Image.fromarray(random.integers(256, size=(32, 32, 3), dtype=np.uint8)).save(pictures / f"{number}.jpg")

    def exiftool(*words: object) -> float:
        return seconds(lambda: subprocess.run(["exiftool", "-q", *map(str, words)], capture_output=True, check=True))

    def mimsi(verb: str, *words: str) -> float:
        command = [sys.executable, "-m", "mimsi_index", verb, str(folder / "pictures.mimsi"), "--xmp", *words]
        return seconds(lambda: subprocess.run(command, capture_output=True, check=True))

    with Index.create(folder / "pictures.mimsi", "classic") as index:
        index.label(dict.fromkeys(index.add(pictures).ids, "sky"))
        new = (
            mimsi("export", "-k", "0"),
            exiftool("-Subject=sky", "-o", folder / "new/%f.%e.xmp", "-ext", "jpg", pictures),
        )
        index.label(dict.fromkeys(index.ids(), "sea"))
    changed = mimsi("export", "-k", "0"), exiftool("-Subject+=sea", "-overwrite_original", folder / "new")
    read = mimsi("label"), exiftool("-j", "-fast", "-XMP:Subject", "-XMP:HierarchicalSubject", pictures)
    return [("write new sidecars", *new), ("add a keyword to each", *changed), ("read pictures and sidecars", *read)]


def main(counts: list[int]) -> None:
    columns = []
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(tables(Path(folder), count))
    rows = [(job, *(column[job] for column in columns)) for job in columns[0]]
    table("Seconds, in Python", ["job", *(f"{count:,} images" for count in counts)], rows)
    if shutil.which("exiftool"):
        with tempfile.TemporaryDirectory() as folder:
            timed = [(job, ours, peer, peer / ours) for job, ours, peer in keywords(Path(folder))]
        table(f"Seconds for {SIDECARS:,} pictures, as commands", ["job", "mimsi", "exiftool", "ratio"], timed, 2)


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [1000, 100_000])
