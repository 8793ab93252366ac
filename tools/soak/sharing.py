"""Writers and readers on one index at once, as processes with two threads each."""

from __future__ import annotations

import itertools
import random
import shutil
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from mimsi_index import Index
from mimsi_index.store import environment
from tools.soak.ledger import CONCEPT, FIRST_IMAGES, Ledger, add, vector
from tools.soak.processes import FORK, start

PROCESSES, THREADS = 4, 2
WRITERS = PROCESSES * THREADS
_SMALL_MAP = 1 << 20  # so that the map has to grow
_COUNTER = "2"  # the image whose metadata every writer updates


def share(path: Path, rounds: int) -> Counter[str]:
    """Run four writing and four reading processes while this one refreshes, compacts, verifies and backs up.

    In each child, one thread uses the handle inherited through the fork and the other opens its own.
    """
    done, reads = FORK.RawArray("i", WRITERS), FORK.RawArray("i", WRITERS)  # rounds by thread
    counts: Counter[str] = Counter()

    def write(index: Index, writer: int) -> None:
        for number in range(1, rounds + 1):
            image = _image(writer, number)
            add(index, [image], [vector(writer, number, 1)])
            index.feedback(CONCEPT, *(([image], []) if number % 2 else ([], [image])), user=f"u{writer}")
            index.update(_COUNTER, {f"u{writer}": number})
            done[writer] = number

    def read(index: Index, reader: int) -> None:
        chance = random.Random(reader)
        while sum(done) < WRITERS * rounds:
            writer = chance.randrange(WRITERS)
            _require_fresh(index, writer, done[writer])
            reads[reader] += 1
            time.sleep(0.05)

    with mock.patch.object(environment, "MAP_SIZE", _SMALL_MAP), Ledger.create(path) as index:
        _require_fresh(index, 0, 0)
        children = [start(_in_threads, index, work, number) for work in (write, read) for number in range(PROCESSES)]
        try:
            for chore in itertools.cycle(["verify", "backup", "refresh", "compact"]):
                assert not any(child.exitcode for child in children), "a child failed"
                if all(child.exitcode == 0 for child in children) and counts["compact"]:
                    break
                _do(index, chore, list(done))
                counts[chore] += 1
                time.sleep(0.2)
        finally:
            for child in children:
                child.kill()
                child.join()
        for writer in range(WRITERS):
            _require_fresh(index, writer, rounds)
        assert len(index) == FIRST_IMAGES + WRITERS * rounds
        assert [receipt.id for receipt in index.history()] == list(range(1, WRITERS * rounds + 2))
        assert len(index.judgments(CONCEPT)) == WRITERS * rounds + 2
        assert index.verify() == []
    return counts + Counter(writes=3 * sum(done), reads=4 * sum(reads))


def _image(writer: int, number: int) -> str:
    return f"w{writer}-{number}"


def _in_threads(inherited: Index, work: Callable[[Index, int], None], process: int) -> None:
    with Index.open(inherited.path) as own, ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(work, (inherited, own), range(process * THREADS, WRITERS)))


def _require_fresh(index: Index, writer: int, number: int) -> None:
    """What a writer had acknowledged before these reads began shows in them."""
    ranked = {hit.id for hit in index.query(CONCEPT, k=len(index), where={"step": 0})}
    if number:
        image = _image(writer, number)
        assert image in {hit.id for hit in index.query(like=vector(writer, number, 1), k=3)}
        assert (image in ranked) == bool(number % 2)
        assert index.scores(CONCEPT, [image])[0] == number % 2
        assert index.get(_COUNTER).metadata[f"u{writer}"] >= number


def _do(index: Index, chore: str, done: list[int]) -> None:
    if chore == "backup":
        index.backup(target := index.path.with_suffix(".backup"))
        with Index.open(target) as copy:
            assert all("search file" in problem for problem in copy.verify())  # one may be replaced during the copy
            _require_fresh(copy, 0, done[0])
        shutil.rmtree(target)
    elif chore == "verify":
        assert index.verify() == []
    else:
        getattr(index, chore)()
