"""Many tags at once: Corel-5k with all its training labels, and five yeses for each concept of a collection.

python -m tools.benchmarks.annotation_quality
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import solve

from mimsi_index.arrays import Mask, Matrix
from mimsi_index.learn.alpha import average_precision
from tools.benchmarks import teaching_quality
from tools.benchmarks.peers import learners
from tools.data import datasets, scratch
from tools.report import table


def all_labels() -> list[list[object]]:
    """MAP of the 70 most frequent words on the 499 test images."""
    corel = datasets.corel5k()
    truth, train, test = corel.truth(), corel.train, corel.test
    with scratch.held_out_index("corel5k") as index:
        labels = {corel.ids[row]: set(corel.keywords[row]) & set(corel.concepts) for row in train}
        index.label(labels, complete=corel.concepts)
        ours = np.array([index.scores(word, [corel.ids[row] for row in test]) for word in corel.concepts])
    vectors = datasets.encoded(corel).vectors
    points, texts, peers = learners.centered(vectors), learners.text_scores(vectors, corel.concepts)[:, test], []
    for gamma, ridge in (1, 0.1), (1, 0.3), (2, 0.1), (2, 0.3):
        kernel = np.exp(gamma * (points @ points[train].T - 1))
        gram = kernel[train] + np.float32(ridge) * np.eye(len(train), dtype=np.float32)
        scores = learners.z_scores((kernel @ solve(gram, truth[train].astype(np.float32), assume_a="pos")).T)[:, test]
        peers += [_mean_ap(scores + weight * texts, truth[test].T) for weight in (0, 0.1, 0.25, 0.5, 1, 2)]
    return [
        ["mimsi-index", _mean_ap(ours, truth[test].T), _calibration_error(ours, truth[test].T)],
        ["kernel ridge with text", max(peers), ""],
    ]


def five_yeses(name: str) -> list[object]:
    """The precision and recall of the default tags on the unjudged images. Nobody answers no."""
    collection = datasets.collection(name)
    truth, words, labels = collection.truth(), collection.concepts, {}
    for start in {start.concept: start for start in teaching_quality.starts(truth, 1)}.values():
        for row in start.positives.tolist():
            labels.setdefault(collection.ids[row], []).append(words[start.concept])
    rows = [row for row, image in enumerate(collection.ids) if image not in labels]
    with scratch.held_out_index(name) as index:
        index.label(labels)
        tags = index.annotate_many([collection.ids[row] for row in rows], k=len(words))
    given = np.array([np.isin(words, [tag.concept for tag in own]) for own in tags])
    right = (given & truth[rows]).sum()
    return [name, float(right / given.sum()), float(right / truth[rows].sum())]


def _mean_ap(scores: Matrix, truth: Mask) -> float:
    return float(np.mean([average_precision(own, true) for own, true in zip(scores, truth, strict=True) if true.any()]))


def _calibration_error(scores: Matrix, truth: Mask) -> float:
    """The expected one, in ten bins, over each image's ten best words."""
    best = np.argsort(-scores, axis=0)[:10]
    scores, truth = (np.take_along_axis(own, best, 0).ravel() for own in (scores, truth))
    return float(np.abs(np.bincount((scores * 10).astype(int), scores - truth)).sum() / len(scores))


if __name__ == "__main__":
    table("Corel-5k, all training labels", ["", "MAP70", "calibration error"], all_labels())
    table("Five yeses for every concept", ["", "precision", "recall"], map(five_yeses, datasets.COLLECTIONS))
