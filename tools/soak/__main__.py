"""The long trials of durability. A broken guarantee stops the run with an AssertionError.

python -m tools.soak [kills] [interrupts] [sharing] [threads] [flips] [growth]

The last takes its vectors from MIMSI_DATA.
"""

from __future__ import annotations

import random
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from mimsi_index import Index
from mimsi_index.store.keys import Prefix
from tools import report
from tools.data import synthetic
from tools.soak import flips, kills, sharing, threads
from tools.soak.ledger import KINDS, search_files_from

CUTS = 1000
SHARED_ROUNDS, THREAD_ROUNDS = 60, 400
FLIPS = {"*/data.mdb": 1000, "search-*": 300}
GROWTH_IMAGES, GROWTH_ROUNDS = 1000, 10_000


def cut_short(title: str, trial: Callable[[Path, int], kills.Outcomes], folder: Path) -> None:
    with search_files_from(100):
        outcomes = trial(folder / "cut.mimsi", CUTS)
    rows = [(kind, outcomes[kind, "cut short"], outcomes[kind, "stored"]) for kind in KINDS]
    report.table(f"{title}: no write lost, none stored in part", ("call", "cut short", "stored whole anyway"), rows)


def shared(folder: Path) -> None:
    with search_files_from(100):
        counts = sharing.share(folder / "shared.mimsi", SHARED_ROUNDS)
    report.table("Sharing: no error, lost update or stale answer", list(counts), [list(counts.values())])


def crowded(folder: Path) -> None:
    with search_files_from(100):
        reads = threads.crowd(folder / "crowded.mimsi", THREAD_ROUNDS)
    report.table("Five threads on one handle: no error", ("changes", "checked reads"), [(2 * THREAD_ROUNDS, reads)])


def flipped(folder: Path) -> None:
    columns, rows = (*flips.OUTCOMES, flips.UNNOTICED), []
    for number, (pattern, times) in enumerate(FLIPS.items()):
        with search_files_from(100):
            outcomes = flips.flip(folder / f"{number}.mimsi", pattern, times)
        rows.append((pattern, times, *(outcomes[column] for column in columns)))
    report.table("One flipped bit", ("file", "flips", *columns), rows)


def growth(folder: Path) -> None:
    chance, rows = random.Random(0), []
    with Index.create(folder / "growing.mimsi", encoder="vectors") as index:
        synthetic.fill(index, GROWTH_IMAGES)
        names, info = synthetic.teach(index, GROWTH_IMAGES), index.info()
        features = 2 * GROWTH_IMAGES * (info.dimension + synthetic.REGIONS * info.region_dimension)
        for done in range(GROWTH_ROUNDS + 1):
            if done in (0, GROWTH_ROUNDS // 10, GROWTH_ROUNDS):
                rows.append((done, index.info().bytes / 1e6, index.info().bytes / features, _log_bytes(index) / 1e6))
            judged = index.judgments(name := chance.choice(names))  # answered again, so that only the log must grow
            again = chance.sample(judged, 10)
            index.feedback(name, *([own.id for own in again if own.relevant is kind] for kind in (True, False)))
    header = "rounds of 10 answers", "MB", "times the float16 vectors and bags", "MB of keys and values in the log"
    report.table(f"Growth of {GROWTH_IMAGES:,} images with {len(names)} concepts", header, rows, digits=2)


def _log_bytes(index: Index) -> int:
    log = Prefix.LOG.prefix, Prefix.ENTRIES.prefix
    with index._engine.read() as view:
        return sum(len(key) + len(value) for key, value in view.txn.sealed_items() if key[:1] in log)


TRIALS: dict[str, Callable[[Path], None]] = {
    "kills": lambda folder: cut_short("SIGKILL", kills.kill, folder),
    "interrupts": lambda folder: cut_short("Ctrl-C", kills.interrupt, folder),
    "sharing": shared,
    "threads": crowded,
    "flips": flipped,
    "growth": growth,
}

if __name__ == "__main__":
    for trial in [TRIALS[name] for name in sys.argv[1:] or TRIALS]:
        with tempfile.TemporaryDirectory() as scratch:
            trial(Path(scratch))
