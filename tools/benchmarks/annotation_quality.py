"""Annotation quality: annotate Corel-5k's 499 test images after labelling its 4,500 training images.

python -m tools.benchmarks.annotation_quality [--encoder siglip|dinov2] [--precision int8|fp32] [--no-peers]
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import click
import numpy as np

from mimsi_index.arrays import Mask, Matrix, unit
from mimsi_index.encoders import Encoder, TextEncoder, named
from mimsi_index.learn.alpha import average_precision
from tools import report
from tools.data import datasets
from tools.data.scratch import corel_index


class Figures(NamedTuple):
    map70: float
    f1: float
    calibration_error: float | str = ""


def measure(encoder: Encoder | str = "siglip") -> Figures:
    """The default learner's figures. Takes about ten seconds once the encodings are cached."""
    corel = datasets.corel5k()
    words, test = corel.words, [corel.ids[image] for image in corel.test]
    with corel_index(encoder) as index:
        index.label({corel.ids[image]: corel.keywords[image] for image in corel.train}, complete=words)
        given = index.annotate_many(test, k=5, min_score=0)
        scores = np.stack([index.scores(word, test) for word in words], axis=1)
    tagged = np.array([np.isin(words, [tag.concept for tag in tags]) for tags in given])
    return Figures(_map70(scores), _f1(tagged), _calibration_error(scores))


def peers(encoder: Encoder) -> Iterator[tuple[str, Figures]]:
    """Each at the best of a small grid, judged on the test images themselves."""
    from sklearn.linear_model import LogisticRegression

    corel = datasets.corel5k()
    vectors, truth = unit(datasets.encoded(corel, encoder).vectors), corel.truth(corel.words)[corel.train]
    train, test = vectors[corel.train] - vectors.mean(0), vectors[corel.test] - vectors.mean(0)
    if isinstance(encoder, TextEncoder):
        scores = test @ datasets.text_vectors(corel.words, encoder).T
        yield "text search alone", Figures(_map70(scores), _f1(_top_five(scores)))

    def logistic(strength: float, wanted: Mask) -> Matrix:
        scores = np.zeros((len(test), len(wanted)))
        for word in np.flatnonzero(wanted):
            scores[:, word] = LogisticRegression(C=strength).fit(train, truth[:, word]).predict_proba(test)[:, 1]
        return scores

    frequent = np.isin(corel.words, corel.words70)
    tried = {strength: logistic(strength, frequent) for strength in (10.0, 30.0, 100.0)}
    strength = max(tried, key=lambda own: _map70(tried[own]))
    scores = tried[strength] + logistic(strength, ~frequent)
    f1 = max(_f1(_top_five(scores * truth.sum(0) ** -power)) for power in np.linspace(0, 1, 5))
    yield f"logistic regression, C={strength:g}", Figures(_map70(scores), f1, _calibration_error(scores))


def _truth() -> Mask:
    corel = datasets.corel5k()
    return corel.truth(corel.words)[corel.test]


def _map70(scores: Matrix) -> float:
    corel, truth = datasets.corel5k(), _truth()
    places = map(corel.words.index, corel.words70)
    return float(np.mean([average_precision(scores[:, word], truth[:, word]) for word in places]))


def _top_five(scores: Matrix) -> Mask:
    return np.argsort(np.argsort(-scores, axis=1), axis=1) < 5


def _f1(tagged: Mask) -> float:
    truth = _truth()
    right = (tagged & truth).sum(0)
    precision, recall = (right / tagged.sum(0).clip(1)).mean(), (right / truth.sum(0)).mean()
    return float(2 * precision * recall / (precision + recall))


def _calibration_error(scores: Matrix) -> float:
    """Over each image's ten likeliest words, in ten bins of equal width."""
    best = np.argsort(-scores, axis=1)[:, :10]
    said, true = (np.take_along_axis(values, best, 1).ravel() for values in (scores, _truth()))
    return float(np.abs(np.bincount((10 * said).astype(int).clip(max=9), said - true)).sum() / len(said))


@click.command(help=__doc__)
@click.option("--encoder", "name", default="siglip")
@click.option("--precision", default="int8")
@click.option("--peers/--no-peers", "with_peers", default=True)
def main(name: str, precision: str, with_peers: bool) -> None:
    encoder = named(name, precision=precision)
    rows = [("mimsi-index", measure(encoder)), *(peers(encoder) if with_peers else ())]
    header = "", "MAP70", "F1", "calibration error"
    report.table(f"Annotation, {name} {precision}", header, [(title, *figures) for title, figures in rows])


if __name__ == "__main__":
    main()
