"""Search by words alone: ranking, pointing, default tags, absent things, phrasing and `none_of`. And boxed answers.

python -m tools.benchmarks.word_search [COLLECTION...]
"""

from __future__ import annotations

import sys

import numpy as np

from mimsi_index import Index
from mimsi_index.learn.alpha import average_precision
from tools.benchmarks import teaching_quality
from tools.benchmarks.peers import learners
from tools.data import datasets, scratch
from tools.data.datasets import Collection
from tools.report import table

# One list for all collections. It was not checked against the pictures.
ABSENT = [
    "a submarine", "a kangaroo", "a space shuttle", "an accordion", "a panda", "a hot air balloon", "an igloo",
    "a violin", "a dinosaur", "a fire extinguisher robot", "a koala", "a bowling alley", "a tornado",
    "a sewing machine", "a hamburger", "a skateboard", "an octopus", "a telescope", "a unicorn", "a boxing match",
    "IMG_1234", "asdfgh", "qwerty", "x9z", "c17", "DSC00042", "lorem", "zzzz", "3f8a-77", "flurbix",
]  # fmt: skip
_LEAST_TOGETHER = 20
_PAIRS = 60


def words_alone(index: Index, collection: Collection) -> list[object]:
    words, truth = collection.concepts, collection.truth().T
    scores = [index.scores(word, collection.ids) for word in words]
    texts = learners.text_scores(datasets.encoded(collection).vectors, words)
    ours, peer = (np.mean(list(map(average_precision, own, truth))) for own in (scores, texts))
    f1 = np.mean([scratch.f1(scratch.tagged(index, w, collection.ids), t) for w, t in zip(words, truth, strict=True)])
    silent = sum(not index.query(phrase, k=1, min_score=0.5) for phrase in ABSENT)
    overlaps = []
    for word, own in zip(words, scores, strict=True):
        for other in {f"a {word}", f"a photo of a {word}", _plural(word)} - {word}:
            hits, other_hits = own >= 0.5, index.scores(other, collection.ids) >= 0.5
            if (hits | other_hits).any():
                overlaps.append((other == _plural(word), (hits & other_hits).sum() / (hits | other_hits).sum()))
    phrasing = (np.mean([share for is_plural, share in overlaps if is_plural == kind] or np.nan) for kind in (0, 1))
    return [f"{ours:.3f} ({peer:.3f})", float(f1), f"{silent} of {len(ABSENT)}", *map(float, phrasing)]


def exclusion(index: Index, collection: Collection) -> tuple[float, float]:
    """Of a word's top 100: the share that `none_of` removes among those that show the thing, and keeps of the rest."""
    truth, words = collection.truth(), collection.concepts
    together = truth.T.astype(int) @ truth
    pairs = np.argwhere((together >= _LEAST_TOGETHER) & (together.diagonal()[:, None] - together >= _LEAST_TOGETHER))
    rows, shows, kept = {name: row for row, name in enumerate(collection.ids)}, [], []
    for wanted, unwanted in np.random.default_rng(0).permutation(pairs)[:_PAIRS].tolist():
        before = [hit.id for hit in index.query(words[wanted], k=100)]
        after = {hit.id for hit in index.query(words[wanted], k=100, none_of=words[unwanted])}
        shows += [truth[rows[name], unwanted] for name in before]
        kept += [name in after for name in before]
    return float(1 - np.mean(kept, where=shows)), float(np.mean(kept, where=np.logical_not(shows)))


def pointing(index: Index, collection: Collection) -> float:
    """How often the centre of a true hit's region lies in a true box, averaged over ADE20K's words."""
    boxes, shares = datasets.ade20k_boxes(), []
    for word, truth in zip(collection.concepts, collection.truth().T, strict=True):
        showing, inside = np.array(collection.ids)[truth].tolist(), []
        for hit in index.query(word, k=len(showing), where={"$id": showing}):
            center, true = np.reshape(hit.region, (2, 2)).mean(0), boxes[hit.id, word]
            inside.append(((true[:, :2] <= center) & (center <= true[:, 2:])).all(1).any())
        shares.append(np.mean(inside))
    return float(np.mean(shares))


def boxed_answers(index: Index, collection: Collection) -> list[list[object]]:
    """AP on ADE20K's unjudged images after five yeses, without and with the largest true box of each."""
    boxes, found = datasets.ade20k_boxes(), {"unnamed": [], "named": []}
    for start in teaching_quality.starts(collection.truth(), 2):
        word, ids = collection.concepts[start.concept], [collection.ids[row] for row in start.positives]
        largest = {name: max(boxes[name, word].tolist(), key=lambda b: (b[2] - b[0]) * (b[3] - b[1])) for name in ids}
        for kind, name in ("unnamed", teaching_quality.UNNAMED), ("named", word):
            for regions in None, largest:
                index.feedback(name, ids, regions=regions)
                found[kind].append(start.unjudged(index.scores(name, collection.ids), start.positives))
                index.delete(name)
    return [[kind, *np.reshape(own, (-1, 2)).mean(0).tolist()] for kind, own in found.items()]


def _plural(word: str) -> str:
    if word.endswith("s"):
        return word
    if word[-1] == "y" and word[-2] not in "aeiou":
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("ch", "sh", "x")) else "s")


def main(names: list[str]) -> None:
    rows = []
    for name in names:
        collection = datasets.collection(name)
        with scratch.held_out_index(name) as index:
            rows.append([name, *words_alone(index, collection)])
            rows[-1] += ["", ""] if name in datasets.SINGLE_LABEL else exclusion(index, collection)
            if name == "ade20k":
                print(f"Pointing on ADE20K: {pointing(index, collection):.3f}")
                table("Five yeses on ADE20K", ["", "without boxes", "with boxes"], boxed_answers(index, collection))
    columns = ["MAP (peer)", "F1", "no hit at 0.5", '"a", "a photo of"', "plural", "`none_of` removes", "keeps"]
    table("Words alone", ["", *columns], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or list(datasets.COLLECTIONS))
