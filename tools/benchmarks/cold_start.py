"""A cold start to the first query, and adding, removing and annotating one image.

python -m tools.benchmarks.cold_start [SIZE...]

The peers take part at each size that `python -m tools.benchmarks.search_speed SIZE` has loaded.
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from mimsi_index import Index
from tools.benchmarks import search_speed
from tools.benchmarks.peers.databases import DATABASES
from tools.data import synthetic
from tools.report import milliseconds, table

REPEATS = 30
_OURS = "import sys; from mimsi_index import Index; assert Index.open(sys.argv[1]).query(sys.argv[2], k=10)"
_PEER = (
    "import sys, pathlib, numpy; from tools.benchmarks.peers.databases import DATABASES;"
    "assert DATABASES[sys.argv[1]](pathlib.Path(sys.argv[2])).query(numpy.full(384, 384 ** -0.5, 'f'))"
)


def cold(*arguments: str | Path) -> float:
    return milliseconds(lambda _: subprocess.run([sys.executable, *arguments], check=True, capture_output=True), 5)


def ours(size: int, new: synthetic.Generated) -> list[object]:
    path = synthetic.shared_index(size)
    with Index.open(path) as index:
        concept = synthetic.teach(index, size)[0]
        index.warm()
        annotate = milliseconds(lambda i: index.annotate(str(i * 31 % size)), REPEATS)
        start, command = cold("-c", _OURS, path, concept), cold("-m", "mimsi_index", "query", path, concept)
        metadata = new.metadata
        add = milliseconds(lambda i: index.add_vectors(new.ids[i], new.vectors[i], [new.bags[i]], metadata[i]), REPEATS)
        remove = milliseconds(lambda i: index.remove(new.ids[i]), REPEATS)
    return [f"{size:,}", "mimsi-index", start, command, add, remove, annotate]


def peer(kind: str, size: int, new: synthetic.Generated) -> list[object]:
    start = cold("-c", _PEER, kind, search_speed.place(kind, size))
    database, metadata = DATABASES[kind](search_speed.place(kind, size)), new.metadata
    add = milliseconds(lambda i: database.add([new.ids[i]], new.vectors[[i]], [metadata[i]]), REPEATS)
    remove = milliseconds(lambda i: database.remove(new.ids[i]), REPEATS)
    return [f"{size:,}", database.name, start, "", add, remove, ""]


def main() -> None:
    new, rows = synthetic.outsiders(REPEATS, bags=True), []
    for size in [int(word) for word in sys.argv[1:]] or [1000, 10_000, 100_000, 1_000_000]:
        rows.append(ours(size, new))
        rows += [peer(kind, size, new) for kind in ("Chroma", "Lance") if search_speed.place(kind, size).exists()]
    header = "images", "", "cold start", "as a command", "add one", "remove one", "annotate one"
    table("Median milliseconds, with 100 concepts", header, rows, 1)


if __name__ == "__main__":
    main()
