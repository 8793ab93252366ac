"""How well `topics` recovers the classes of four collections, against k-means on the centred vectors.

python -m tools.benchmarks.topics

The measure is adjusted mutual information. The peer takes the best of ten starts, with or without scaling the centred
vectors to length 1, whichever scores higher.
"""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score

from mimsi_index import Topic
from mimsi_index.arrays import Matrix, Rows, unit
from tools import report
from tools.data import datasets


def ours(topics: list[Topic], collection: datasets.Classified) -> float:
    label_of = {image: label for label, topic in enumerate(topics) for image in topic.ids}
    return float(adjusted_mutual_info_score(collection.labels, [label_of[image] for image in collection.ids]))


def peer(vectors: Matrix, count: int, truth: Rows) -> float:
    centred = vectors - vectors.mean(0)
    found = (KMeans(count, n_init=10, random_state=0).fit_predict(points) for points in (centred, unit(centred)))
    return float(np.max([adjusted_mutual_info_score(truth, labels) for labels in found]))


def main(peers: bool = True) -> None:
    rows = []
    for name in datasets.SINGLE_LABEL:
        collection = datasets.collection(name)
        classes, vectors = collection.classified(), unit(datasets.encoded(collection).vectors)
        with tempfile.TemporaryDirectory() as folder, datasets.fresh_index(Path(folder) / name, collection) as index:
            chosen, told = index.topics(), index.topics(len(classes.names))
        print(name, *(topic.name for topic in chosen[:12]), sep=" | ")
        rows.append([name, len(classes.names), len(chosen), ours(chosen, classes), ours(told, classes)])
        if peers:
            rows[-1] += [peer(vectors, len(found), classes.labels) for found in (chosen, classes.names)]
    columns = "ours, chosen", "ours, true number", "k-means, our number", "k-means, true number"
    report.table("Adjusted mutual information", ["collection", "classes", "topics chosen", *columns], rows)


if __name__ == "__main__":
    main()
