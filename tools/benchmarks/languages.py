"""Search by words in ten languages, on Corel-5k. The keywords in tools/data/translations.tsv are model-translated.

python -m tools.benchmarks.languages [--encoder siglip2]

Images are ranked by the cosine of their global vectors to the bare keyword, so this measures the model alone.
"""

from __future__ import annotations

import argparse
import csv
from pathlib import Path

import numpy as np

from mimsi_index.encoders import DEFAULT
from tools import report
from tools.benchmarks.detail import average_precision
from tools.data import datasets

_TRANSLATIONS = Path(datasets.__file__).with_name("translations.tsv")
_DEPTH = 20


def main(encoder: str) -> None:
    with _TRANSLATIONS.open(encoding="utf-8", newline="") as file:
        words = list(csv.DictReader(file, delimiter="\t"))
    corel = datasets.corel5k()
    vectors, truth = datasets.encoded(corel, encoder).vectors, corel.truth([word["English"] for word in words])
    rows = []
    for language in words[0]:
        scores = vectors @ datasets.text_vectors([word[language] for word in words], encoder).T
        ranked = np.take_along_axis(truth, np.argsort(-scores, axis=0), axis=0).T
        mean_precision = np.mean([average_precision(own.tolist()) for own in ranked])
        rows.append((language, float(mean_precision), float(ranked[:, :_DEPTH].mean())))
    report.table(f"{len(words)} keywords, {encoder}", ("language", "MAP", f"precision at {_DEPTH}"), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default=DEFAULT)
    main(parser.parse_args().encoder)
