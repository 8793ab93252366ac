"""Threads on one handle, whose caches then serve older and newer snapshots in any order."""

from __future__ import annotations

import random
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from mimsi_index import Index
from tools.soak.ledger import CONCEPT, FIRST_IMAGES, Ledger, add, vector

_STEADY = 100  # the images below this are never removed


def crowd(path: Path, rounds: int, seed: int = 0) -> int:
    """Two threads make every kind of change while three make every kind of read. Returns the number of reads."""
    finished = threading.Event()

    def write(index: Index, writer: int) -> None:
        chance = random.Random(2 * seed + writer)
        for number in range(rounds):
            chance.choice(_changes(index, chance, writer, number))()

    def read(index: Index, reader: int) -> int:
        chance, reads = random.Random(3 * seed + reader), 0
        while not finished.is_set():
            assert chance.choice(_checks(index, str(chance.randrange(20, _STEADY))))()
            reads += 1
        return reads

    with Ledger.create(path) as index, ThreadPoolExecutor(5) as threads:
        for concept, method in ("tag", "auto"), ("published", "lnp"):
            index.define(concept, method=method)
            index.feedback(concept, ["0", "2"], ["1"])
        for method in "auto", "cm":
            index.create_clusters(method, {"a": "0", "b": "1"}, method=method)
        readers = [threads.submit(read, index, reader) for reader in range(3)]
        try:
            list(threads.map(write, [index] * 2, range(2)))
        finally:
            finished.set()
        assert index.verify() == []
        return sum(reader.result() for reader in readers)


def _changes(index: Index, chance: random.Random, writer: int, number: int) -> list[Callable[[], object]]:
    own = [str(image) for image in chance.sample(range(_STEADY + writer, FIRST_IMAGES + 50, 2), 8)]
    present, user = [image for image in own if image in index] or ["5"], f"u{writer}"
    concept, classes = chance.choice([CONCEPT, "tag", "published"]), index.clusters(chance.choice(["auto", "cm"]))
    return [
        lambda: add(index, own, [vector(int(image), number) for image in own], number),
        lambda: add(index, own[:1], [vector(writer, number)], number),
        lambda: index.remove(set(present[:2]) - {"5"}, purge=chance.random() < 0.5),
        lambda: index.update(present, {"step": number}),
        lambda: index.feedback(concept, present[:2], present[2:4], user=user),
        lambda: index.undo(index.feedback(concept, present[:1], user=user)),
        lambda: (index.feedback(f"phrase of {user}", present[:1], user=user), index.forget(user)),
        lambda: classes.feedback(chance.choice("ab"), present[:2], user=user),
        chance.choice([index.refresh, index.compact]),
    ]


def _checks(index: Index, image: str) -> list[Callable[[], object]]:
    """Each is true whatever the writers do, as they leave images 0 and 1 and their answers alone."""

    def follows_answers(concept: str) -> bool:
        ranked = {hit.id for hit in index.query(concept, k=1000)}
        return {"0", image} <= ranked and "1" not in ranked and np.isfinite(index.scores(concept, image)).all()

    def keeps_seeds(name: str) -> bool:
        classes = index.clusters(name)
        classes.review("a", 5)
        return classes.assign(["0", "1", image])[:2] == ["a", "b"] and sum(classes.counts().values()) >= _STEADY

    return [
        lambda: index.query(like=vector(int(image), 0), k=3)[0].id == image,
        lambda: image in index.ids(where={"step": 0}),
        lambda: follows_answers(CONCEPT),
        lambda: follows_answers("published"),
        lambda: keeps_seeds("auto"),
        lambda: keeps_seeds("cm"),
        lambda: {"tag", "published"} <= {tag.concept for tag in index.annotate("0")},
        lambda: index.annotate(image) is not None and len(index.suggest("tag", k=3)) == 3,
    ]
