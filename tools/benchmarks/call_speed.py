"""The time of the public methods and commands, at a small and a large size.

python -m tools.benchmarks.call_speed [SIZE...]
"""

from __future__ import annotations

import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import tifffile

from mimsi_index import Index, Tiling
from tools.benchmarks.rescan_speed import Pixels
from tools.data import datasets, synthetic
from tools.report import table

Case = tuple[str, Callable[[int], object]]
_REPEATS = 5
_TILE = 8
_ONCE_FROM = 0.5  # seconds; a slower call is not repeated


def methods(index: Index, folder: Path, tags: list[str]) -> Iterator[Case]:
    tag, ids, new = tags[0], [str(i) for i in range(1000)], synthetic.outsiders(_REPEATS)
    yield "open, close", lambda i: Index.open(index.path).close()
    yield "info, len, in", lambda i: (index.info(), len(index), "7" in index)
    yield "get", lambda i: index.get(i)
    yield "vectors, 1,000", lambda i: index.vectors(ids)
    yield "ids, all", lambda i: index.ids()
    yield "ids, filtered", lambda i: index.ids({"shard": i})
    yield "update", lambda i: index.update(i, {"seen": True})
    yield "query, like", lambda i: index.query(like=i)
    yield "query, like, box", lambda i: index.query(like=i, box=(0, 0, 0.5, 1))
    yield "query, like, group_by", lambda i: index.query(like=i, group_by="shard")
    yield "query, like, measure", lambda i: index.query(like=i, measure="cm")
    yield "query, 3 examples", lambda i: index.query(like=[i, i + 10], unlike=i + 20)
    yield "query, concept", lambda i: index.query(tags[i], unjudged=True)
    yield "query, concept, 1 % filter", lambda i: index.query(tags[i], unjudged=True, where={"shard": {"$lt": 100}})
    yield "query, concept, offset 500", lambda i: index.query(tags[i], offset=500)
    yield "query, all_of, none_of", lambda i: index.query(tags[i], all_of=tags[i + 1], none_of=tags[i + 2])
    yield "query, like, $concept", lambda i: index.query(like=i, where={"$concept": tags[i]})
    yield "the same filter again", lambda i: index.query(like=i, where={"$concept": tags[0]})
    yield "feedback, 10 answers", lambda i: index.feedback(tag, ids[i * 10 :][:5], ids[i * 10 + 5 :][:5], user="a")
    yield "label, 1,000 images", lambda i: index.label(dict.fromkeys(ids, f"many {i}"), user="b")
    yield "undo", lambda i: index.undo(user="b")
    yield "scores, 1,000", lambda i: index.scores(tags[i], ids)
    yield "annotate", lambda i: index.annotate(i + 100)
    yield "annotate, outside", lambda i: index.annotate(new.vectors[i])
    yield "annotate_many, 1,000", lambda i: index.annotate_many(ids)
    yield "suggest", lambda i: index.suggest(tags[i])
    yield "explain", lambda i: index.explain(tags[i], 500 + i)
    yield "mistakes", lambda i: index.mistakes(tags[i])
    yield "evaluate, one", lambda i: index.evaluate(tags[i])
    yield "prototype", lambda i: index.prototype(tags[i])
    yield "judgments", lambda i: index.judgments(tags[i])
    yield "history", lambda i: index.history()
    yield "concepts", lambda i: index.concepts()
    yield "define", lambda i: index.define(f"new {i}", user="a")
    yield "rename", lambda i: index.rename(f"new {i}", f"renamed {i}", user="a")
    yield "merge", lambda i: index.merge(f"renamed {i}", tag, user="a")
    yield "delete", lambda i: index.delete(tags[-1 - i], user="a")
    seeds = {name: [hit.id for hit in index.query(like=own, k=1)] for own, name in enumerate("abcdefghij")}
    yield "create_clusters, review", lambda i: index.create_clusters(f"set {i}", seeds).review("a")
    land = index.clusters("set 0")
    yield "clusters: feedback, review", lambda i: land.feedback("a", [hit.id for hit in land.review("a", 10)])
    yield "clusters: assign, 1,000", lambda i: land.assign(ids)
    yield "clusters: counts, after an answer", lambda i: (land.feedback("b", ids[900 + i]), land.counts())
    yield "clusters: members", lambda i: land.members("a", 20)
    for other in index.cluster_sets()[1:]:
        index.delete_clusters(other.name)
    yield "export_answers", lambda i: index.export_answers(folder / f"answers{i}.csv")
    yield "import_labels, those answers", lambda i: index.import_labels(folder / "answers0.csv", user="c")
    yield "undo_user", lambda i: (index.feedback(tag, i, user="c"), index.undo_user("c"))
    yield "export_tags, 1 %", lambda i: index.export_tags(folder / f"tags{i}.csv", where={"shard": {"$lt": 100}})
    yield "export", lambda i: index.export(folder / f"export{i}.zip")
    yield "import_from", lambda i: Index.import_from(folder / f"imported{i}", folder / "export0.zip").close()
    yield "backup", lambda i: index.backup(folder / f"backup{i}")
    yield "verify", lambda i: index.verify()
    yield "compact", lambda i: index.compact()
    yield "remove, purge", lambda i: index.remove(990 + i, purge=True)
    yield "forget", lambda i: (index.feedback(tag, i, user=f"user {i}"), index.forget(f"user {i}"))
    yield "forget_concept", lambda i: index.forget_concept(tags[50 + i])
    yield "refresh", lambda i: index.refresh()


def on_pictures(index: Index, folder: Path, size: int) -> Iterator[Case]:
    """On the tiles of one scene, with an encoder that costs next to nothing."""
    scene, random = folder / "scene.tif", np.random.default_rng(0)
    tifffile.imwrite(scene, random.integers(1, 256, (size // 50 * _TILE, 50 * _TILE, 3), np.uint8), tile=(64, 64))
    index.add(scene, tiles=Tiling(_TILE, overlap=0))
    ids = index.tiles(scene)
    yield "scenes, scene_size", lambda i: (index.scenes(), index.scene_size(scene))
    yield "tiles", lambda i: index.tiles(scene)
    yield "tiles_at", lambda i: index.tiles_at(scene, 10 * i, 10 * i)
    yield "thumbnail of a tile", lambda i: index.thumbnail(ids[i])
    land = index.create_clusters("land", {"a": ids[0], "b": ids[1]})
    yield "clusters: memberships, 1,000", lambda i: land.memberships(ids[:1000])
    yield "clusters: raster, after an answer", lambda i: (land.feedback("a", ids[2 + i]), land.raster())
    yield "clusters: add_class, remove_class", lambda i: (land.add_class("c", ids[9]), land.remove_class("c"))
    yield "reencode", lambda i: index.reencode(type("Other", (Pixels,), {"identity": f"other/{i}"})())
    yield "add_images, one", lambda i: index.add_images(f"new {i}", [random.integers(0, 256, (8, 8, 3), np.uint8)])


def commands(path: Path, tags: list[str]) -> Iterator[Case]:
    def command(*words: str) -> Case:
        line = [sys.executable, "-m", "mimsi_index", words[0], path, *words[1:]]
        title = " ".join(itertools.chain(words[:1], (word for word in words if word.startswith("--"))))
        return f"`mimsi {title}`", lambda i: subprocess.run(line, check=True, capture_output=True)

    yield command("info")
    yield command("query", tags[1])
    yield command("query", "--like", "7")
    yield command("query", tags[1], "--where", "shard<100")
    yield command("feedback", tags[1], "-y", "7", "-n", "8")
    yield command("label", tags[1], "9")
    for words in ("annotate", "700"), ("suggest", tags[1]), ("explain", tags[1], "700"), ("evaluate", tags[1]):
        yield command(*words)
    for words in ("history",), ("concepts",), ("ids",), ("clusters", "review", "set 0", "a"):
        yield command(*words)


def timed(call: Callable[[int], object]) -> float:
    seconds: list[float] = []
    while len(seconds) < _REPEATS and sum(seconds) < _ONCE_FROM:
        start = time.perf_counter()
        call(len(seconds))
        seconds.append(time.perf_counter() - start)
    return 1000 * sorted(seconds)[(len(seconds) - 1) // 2]


def measure(size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory(dir=datasets.cache_folder()) as name:
        folder = Path(name)
        with Index.create(folder / "index", encoder="vectors") as index:
            synthetic.fill(index, size)
            tags = synthetic.teach(index, size)
            index.warm()
            cases = itertools.chain(methods(index, folder, tags), commands(index.path, tags))
            times = {title: timed(call) for title, call in cases}
        with Index.create(folder / "tiles", Pixels()) as index:
            return times | {title: timed(call) for title, call in on_pictures(index, folder, size)}


def main() -> None:
    sizes = [int(word) for word in sys.argv[1:]] or [1000, 10_000, 100_000]
    times = [measure(size) for size in sizes]
    rows = [(title, *(own[title] for own in times)) for title in times[0]]
    table("Median milliseconds, with bags and 100 concepts of 150 answers", ("", *(f"{n:,}" for n in sizes)), rows, 1)


if __name__ == "__main__":
    main()
