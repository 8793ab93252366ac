"""The values that a filter can name."""

from __future__ import annotations

import os
import unicodedata
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from mimsi_index.arrays import chunks
from mimsi_index.engine import checks
from mimsi_index.engine.catalog.fields import FOLDER
from mimsi_index.engine.snapshots.derived import RECORDS, VECTORS, derived
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import CHUNK, View

_MAX_IMAGES_READ = 50_000
_MAX_TEXT_LENGTH = 200


@reads
def commonest(view: View, k: int) -> dict[str, list[Any]]:
    k = checks.count(k)
    return {name: [value for (_, value), _ in counts.most_common(k)] for name, counts in sorted(_counted(view).items())}


@derived(depends_on=[RECORDS, VECTORS])
def _counted(view: View) -> dict[str, Counter[tuple[type, Any]]]:
    """A value is counted with its type, since Python takes True for 1. Text counts in one Unicode form."""
    rows = view.live_rows()
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MAX_IMAGES_READ)).astype(np.int64)]
    counts: dict[str, Counter[tuple[type, Any]]] = defaultdict(Counter)
    for part in chunks(rows, CHUNK):
        for record in view.records(part):
            for path in record.paths:
                counts[FOLDER][str, os.path.dirname(os.fsdecode(path))] += 1  # noqa: PTH120 (ten times as fast)
            for name, held in record.metadata.items():
                for value in held if isinstance(held, list) else [held]:
                    if isinstance(value, int | float):
                        counts[name][type(value), value] += 1
                    elif isinstance(value, str) and len(value) <= _MAX_TEXT_LENGTH:
                        counts[name][str, unicodedata.normalize("NFC", value)] += 1
    return dict(counts)
