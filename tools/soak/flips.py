"""One flipped bit at a time, anywhere in the data file or a search file."""

from __future__ import annotations

import os
import random
import shutil
from collections import Counter
from pathlib import Path

from mimsi_index import Index, MimsiError
from tools.soak.ledger import Ledger
from tools.soak.processes import finish, start

OUTCOMES = HARMLESS, REFUSED, WRONG, OTHER_ERROR, CRASHED = (
    "right answers",
    "clear error",
    "wrong answer",
    "other error",
    "crash",
)
UNNOTICED = "missed by verify"


def flip_bit(file: Path, bit: int) -> None:
    with file.open("r+b") as opened:
        opened.seek(bit // 8)
        byte = opened.read(1)[0]
        opened.seek(bit // 8)
        opened.write(bytes([byte ^ 1 << bit % 8]))


def flip(path: Path, pattern: str, times: int, seed: int = 0) -> Counter[str]:
    """Damage fresh copies of an index in the files that match a pattern, and read every fact in a child."""
    chance, outcomes, copy = random.Random(seed), Counter[str](), path.with_suffix(".copy")
    with Ledger.create(path) as index:
        index.compact()
        assert Ledger().matches(index)
        Ledger().require_sound(index)
    for _ in range(times):
        file = chance.choice(sorted(shutil.copytree(path, copy).glob(pattern)))
        flip_bit(file, chance.randrange(8 * file.stat().st_size))
        outcome = _outcome(finish(start(_read, copy, False)))
        outcomes[outcome] += 1
        outcomes[UNNOTICED] += outcome != HARMLESS and _outcome(finish(start(_read, copy, True))) != REFUSED
        shutil.rmtree(copy)
    return outcomes


def _outcome(code: int | None) -> str:
    return CRASHED if code is None or code < 0 else OUTCOMES[code]


def _read(path: Path, verify: bool) -> None:
    try:
        with Index.open(path, readonly=True) as index:
            if verify:
                outcome = REFUSED if index.verify() else HARMLESS
            else:
                outcome = HARMLESS if Ledger().matches(index) and Ledger().is_followed(index) else WRONG
    except MimsiError:
        outcome = REFUSED
    except Exception:
        outcome = OTHER_ERROR
    os._exit(OUTCOMES.index(outcome))
