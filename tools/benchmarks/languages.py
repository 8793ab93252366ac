"""Search by words in ten languages, on Corel-5k. The keywords in tools/data/translations.tsv are model-translated.

python -m tools.benchmarks.languages [--encoder siglip2]
"""

from __future__ import annotations

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np

from mimsi_index.encoders import DEFAULT
from tools import report
from tools.data import datasets

_TRANSLATIONS = Path(datasets.__file__).with_name("translations.tsv")
_DEPTH = 20


def main(encoder: str) -> None:
    with _TRANSLATIONS.open(encoding="utf-8", newline="") as file:
        words = list(csv.DictReader(file, delimiter="\t"))
    corel = datasets.corel5k()
    keywords = dict(zip(corel.ids, corel.keywords, strict=True))
    counts = corel.truth([word["English"] for word in words]).sum(axis=0)
    rows = []
    with tempfile.TemporaryDirectory() as folder, datasets.fresh_index(Path(folder, "corel"), corel, encoder) as index:
        for language in words[0]:
            figures = []
            for word, count in zip(words, counts, strict=True):
                hits = index.query(word[language], k=len(corel))
                ranks = 1 + np.flatnonzero([word["English"] in keywords[hit.id] for hit in hits])
                figures.append(((np.arange(1, len(ranks) + 1) / ranks).sum() / count, (ranks <= _DEPTH).sum() / _DEPTH))
            rows.append((language, *np.mean(figures, axis=0).tolist()))
    report.table(f"{len(words)} keywords, {encoder}", ("language", "MAP", f"precision at {_DEPTH}"), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default=DEFAULT)
    main(parser.parse_args().encoder)
