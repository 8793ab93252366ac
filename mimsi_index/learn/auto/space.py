"""The space of one index, which concepts and cluster sets share: fitted at a refresh, on a sample, without answers.

An image's embedding depends only on its encoding and the space, so it may be cached until the next refresh.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mimsi_index.arrays import Matrix, Rows, Vector, unit
from mimsi_index.learn.auto.spectral import extended, spectral_embedding
from mimsi_index.learn.auto.whitening import TINY, Projection, nearest, neighbor_whitening, partial_whitening

SAMPLE = 4096
BACKGROUND = 2048
_COMPONENTS, _MIDDLE_COMPONENTS, _REGION_COMPONENTS = 192, 192, 160
_WORD_SPREAD = 0.77  # the deviation of one vector's logits over the vocabulary; a temperature of 45 for SigLIP 2
_LINKS = 8


@dataclass(frozen=True)
class Encodings:
    """(n, d) unit global vectors, (n, r, d) unit regions and the (n, e) middle layer. A short bag repeats a region.

    Every image of an index has the same parts.
    """

    vectors: Matrix
    regions: Matrix | None = None
    middle: Matrix | None = None

    def take(self, rows: Rows | slice) -> Encodings:
        regions, middle = (None if part is None else part[rows] for part in (self.regions, self.middle))
        return Encodings(self.vectors[rows], regions, middle)

    def products(self, texts: Matrix) -> Matrix:
        """(n, 1 + r, t) cosines of the global vector, then of each region, to (t, d) texts."""
        whole = (self.vectors @ texts.T)[:, None]
        if self.regions is None:
            return whole
        n, r, d = self.regions.shape
        return np.hstack([whole, (self.regions.reshape(-1, d) @ texts.T).reshape(n, r, len(texts))])


@dataclass(frozen=True)
class Embedding:
    """n images in a space.

    `views` holds (n, p) unit rows: always "global" and "global_graph"; with a middle layer "middle", "middle_graph" and
    "joint_graph"; with regions "bag"; with a text model "words". `regions` is (n, r, q). `normalisers` is (n, 1 + r):
    the logsumexp over the vocabulary.
    """

    views: dict[str, Matrix]
    regions: Matrix | None
    normalisers: Matrix | None

    def __len__(self) -> int:
        return len(self.views["global"])

    def take(self, rows: Rows | slice) -> Embedding:
        regions, normalisers = (None if part is None else part[rows] for part in (self.regions, self.normalisers))
        return Embedding({name: view[rows] for name, view in self.views.items()}, regions, normalisers)


@dataclass(frozen=True)
class Vocabulary:
    """(v, d) unit texts of everyday words, the collection's temperature, and what standardises the "words" view."""

    texts: Matrix
    temperature: float
    mean: Matrix
    deviation: Matrix

    @classmethod
    def fit(cls, sample: Encodings, texts: Matrix) -> Vocabulary:
        products = sample.products(texts)
        temperature = float(_WORD_SPREAD / (products.std(2).mean() + TINY))
        odds = _best_odds(products * np.float32(temperature))[0]
        return cls(texts, temperature, odds.mean(0), odds.std(0) + np.float32(_WORD_SPREAD / len(odds)))

    def __call__(self, images: Encodings) -> tuple[Matrix, Matrix]:
        """The (n, v) view of which words each image shows, and the (n, 1 + r) normalisers. Costs O(n r v d)."""
        odds, normalisers = _best_odds(images.products(self.texts * np.float32(self.temperature)))
        return unit((odds - self.mean) / self.deviation), normalisers


@dataclass(frozen=True)
class Space:
    """`sample` holds the whitened views of the m sampled images, and `graphs` their spectral coordinates.

    `variety` is about 1 where whole images differ almost as much as their regions do (scenes), about -1 in a narrow
    domain (plankton), and 0 with neither regions nor text.
    """

    whitenings: dict[str, Projection]
    region_whitening: Projection | None
    bag_center: Vector | None
    variety: float
    vocabulary: Vocabulary | None
    sample: dict[str, Matrix]
    graphs: dict[str, Matrix]

    @classmethod
    def fit(cls, sample: Encodings, words: Matrix | None) -> Space:
        """From 1 to `SAMPLE` images in random order, and the vocabulary's texts. Costs O(m^2 p + m d^2 + d^3)."""
        whitenings = {"global": neighbor_whitening(sample.vectors, 1.0, _COMPONENTS)}
        if sample.middle is not None:
            deviation = sample.middle.std(0)
            scale = 1 / (deviation + deviation.mean() / len(sample.middle) + np.float32(1e-6))
            whitenings["middle"] = neighbor_whitening(sample.middle, scale, _MIDDLE_COMPONENTS)
        few = sample.take(slice(512))
        regions, bag_center, variety = None, None, 0.0
        if few.regions is not None:
            regions = partial_whitening(few.regions.reshape(-1, few.regions.shape[2]), _REGION_COMPONENTS)
            bag_center = regions(few.regions).mean((0, 1))
            share = few.vectors.var(0).sum() / (few.regions.var((0, 1)).sum() + TINY)
            variety = float(np.clip(5 * (share - 0.6), -1.2, 1))
        vocabulary = None if words is None else Vocabulary.fit(few, words)
        if regions is None and vocabulary is not None:
            # Without regions: how much a word's odds differ between images, against between words.
            variety = float(np.clip(7 * (vocabulary.deviation.mean() / _WORD_SPREAD - 0.62), -1.2, 1))
        space = cls(whitenings, regions, bag_center, variety, vocabulary, {}, {})
        views = space._whitened(sample)
        graphs = {name: spectral_embedding(cosines) for name, cosines in _cosines(views, views).items()}
        return replace(space, sample=views, graphs=graphs)

    def embed(self, images: Encodings) -> Embedding:
        """Costs O(m p + r d (q + v)) an image. Give it a few hundred at a time."""
        views = self._whitened(images)
        views |= {name: extended(self.graphs[name], cosines) for name, cosines in _cosines(views, self.sample).items()}
        regions = normalisers = None
        if self.region_whitening is not None and images.regions is not None:
            regions = self.region_whitening(images.regions)
            views["bag"] = unit(regions.mean(1) - self.bag_center)
        if self.vocabulary is not None:
            views["words"], normalisers = self.vocabulary(images)
        return Embedding(views, regions, normalisers)

    def _whitened(self, images: Encodings) -> dict[str, Matrix]:
        views = {"global": self.whitenings["global"](images.vectors)}
        if "middle" in self.whitenings and images.middle is not None:
            views["middle"] = self.whitenings["middle"](images.middle)
        return views


@dataclass(frozen=True)
class Background:
    """Up to `BACKGROUND` random images that stand for the collection, and the (b, k) neighbours of each among them.

    `look` is about 1 where the middle layer's neighbours form tighter groups than the global vector's, and down to -2
    where they form much looser ones. `variety` is the space's.
    """

    images: Embedding
    neighbors: Rows
    look: float
    variety: float

    @classmethod
    def of(cls, space: Space, images: Embedding) -> Background:
        """Costs O(b^2 p)."""
        neighbors, look = _neighbors(images.views["global"]), 0.0
        if "middle" in images.views:
            ratio = _clustering(_neighbors(images.views["middle"])) / _clustering(neighbors)
            look = float(np.clip(3 * np.log(ratio) + 0.6, -2, 1))
        return cls(images, neighbors, look, space.variety)


def _neighbors(points: Matrix) -> Rows:
    return nearest(points @ points.T, _LINKS + 1)[0][:, min(1, len(points) - 1) :]


def _clustering(neighbors: Rows) -> float:
    """The clustering coefficient: how often a neighbour's neighbour is a neighbour."""
    return float((neighbors[neighbors][..., None] == neighbors[:, None, None]).any(3).mean()) + 1e-6


def _cosines(views: dict[str, Matrix], sample: dict[str, Matrix]) -> dict[str, Matrix]:
    cosines: dict[str, Matrix] = {"global_graph": views["global"] @ sample["global"].T}
    if "middle" in views:
        cosines["middle_graph"] = views["middle"] @ sample["middle"].T
        cosines["joint_graph"] = (cosines["global_graph"] + cosines["middle_graph"]) / 2
    return cosines


def _best_odds(logits: Matrix) -> tuple[Matrix, Matrix]:
    highest = logits.max(2, keepdims=True)
    normalisers = highest + np.log(np.exp(logits - highest).sum(2, keepdims=True))
    return (logits - normalisers).max(1), normalisers[..., 0]
