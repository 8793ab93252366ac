"""How near a tagger and an import come to the index that was taught: `python -m tools.benchmarks.tagger_quality`.

Each collection is split at random. An index of one half learns its 12 commonest concepts from 8 yeses and 16 noes each,
drawn at random, and 500 images of the other half are scored by that index, by its tagger, and by an index of that other
half that imports the concepts.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from mimsi_index import Tagger
from mimsi_index.learn.alpha import average_precision
from tools.data import datasets
from tools.report import table

CONCEPTS, YESES, NOES, SCORED = 12, 8, 16, 500


def measured(name: str, folder: Path) -> list[object]:
    collection, random = datasets.collection(name), np.random.default_rng(1)
    truth, encoded, ids = collection.truth(), datasets.encoded(collection), np.array(collection.ids)
    taught, others = np.array_split(random.permutation(len(collection)), 2)
    columns = np.argsort(-truth[taught].sum(0), kind="stable")[:CONCEPTS]
    names, scored, file = [collection.concepts[column] for column in columns], others[:SCORED], folder / "taught.tagger"
    images = [encoded[row] for row in scored]
    with datasets.fresh_index(folder / "taught.mimsi", collection, rows=taught) as index:
        for concept, shown in zip(names, truth[taught][:, columns].T, strict=True):
            yes, no = (random.permutation(taught[shown == answer]) for answer in (True, False))
            index.label({image: {concept: image in ids[yes]} for image in ids[[*yes[:YESES], *no[:NOES]]].tolist()})
        size = index.export_concepts(file).bytes
        own = np.column_stack([index.scores(concept, images) for concept in names])
    tagger = Tagger.load(file)
    full, bare = tagger.scores(images), tagger.scores(encoded.vectors[scored].astype(np.float32))
    with datasets.fresh_index(folder / "other.mimsi", collection, rows=others) as other:
        other.import_concepts(file)
        imported = np.column_stack([other.scores(concept, ids[scored]) for concept in names])

    def mean_precision(scores: np.ndarray) -> float:
        pairs = zip(scores.T, truth[scored][:, columns].T, strict=True)
        return float(np.mean([average_precision(column, shown) for column, shown in pairs if shown.any()]))

    gaps = [float(np.abs(scores - own)[among].mean()) for scores in (full, bare) for among in (own >= 0, own > 0.1)]
    return [name, f"{size / 1e6:.1f}", *gaps, *map(mean_precision, (own, full, bare, imported))]


def main(names: list[str]) -> None:
    rows = []
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measured(name, Path(folder)))
    gaps = ["gap", "gap above 0.1", "vectors: gap", "vectors: gap above 0.1"]
    precisions = ["AP, index", "AP, tagger", "AP, vectors", "AP, imported"]
    table("The tagger beside its index", ["collection", "MB", *gaps, *precisions], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or list(datasets.COLLECTIONS))
