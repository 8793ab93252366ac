"""The space of one index, which concepts and cluster sets share: fitted at a refresh, on a sample, without answers.

An image's embedding depends only on its encoding and the space, so it may be cached until the next refresh.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mimsi_index.arrays import Bags, Features, Matrix, Metric, Rows, Vector, unit
from mimsi_index.learn.auto.spectral import extended, reach, spectral_embedding
from mimsi_index.learn.auto.whitening import TINY, Projection, nearest, neighbor_whitening, partial_whitening

SAMPLE = 4096
BACKGROUND = 2048
_COMPONENTS, _MIDDLE_COMPONENTS, _REGION_COMPONENTS = 192, 192, 160
_WORD_SPREAD = 0.77  # the deviation of one vector's logits over the vocabulary; a temperature of 45 for SigLIP 2
_MOST_LENGTHENING = 1.4
_LINKS = 8
_MOST_REGIONS = 64
_FEWEST_DIMENSIONS = 16  # in fewer, real differences fill all directions too
FEW = 512  # the first images of the sample, from which the statistics of regions and words come


@dataclass(frozen=True)
class Encodings:
    """(n, d) unit global vectors, (n, r, d) unit regions and the (n, e) middle layer. A short bag repeats a region.

    Every image of an index has the same parts, but a row of zeros stands for a missing middle layer. Under another
    metric than the cosine, vectors and regions have any length.
    """

    vectors: Matrix
    regions: Matrix | None = None
    middle: Matrix | None = None

    @classmethod
    def of(cls, features: Features, regions: int) -> Encodings:
        """With so many regions an image: those of `region_places`."""
        if (bags := features.bags) is None:
            return cls(features.vectors, None, features.middle)
        if (bags.sizes == regions).all():
            chosen = bags.regions.reshape(len(bags), regions, bags.regions.shape[1])
        else:
            chosen = bags.regions[bags.offsets[:-1, None] + region_places(bags, regions)]
        return cls(features.vectors, chosen, features.middle)

    def take(self, rows: Rows | slice) -> Encodings:
        regions, middle = (None if part is None else part[rows] for part in (self.regions, self.middle))
        return Encodings(self.vectors[rows], regions, middle)

    def products(self, texts: Matrix) -> Matrix:
        """(n, 1 + r, t) cosines of the global vector, then of each region, to (t, d) texts."""
        whole = (self.vectors @ texts.T)[:, None]
        if self.regions is None:
            return whole
        n, r, d = self.regions.shape
        if d != texts.shape[1]:  # such regions say nothing about words
            return whole.repeat(1 + r, axis=1)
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

    @property
    def strangeness(self) -> Vector:
        """0 for an image that has a neighbour in the sample, as nearly all do, and up to 1 for one far from it."""
        return 1 - np.sqrt(np.vecdot(self.views["global_graph"], self.views["global_graph"]))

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

    def lengthened(self, names: Matrix) -> Matrix:
        """(t, d) names, the general ones moved away from the mean of all words.

        "Person" lies near that mean, so on every picture of one it would lose to "man" or "woman".
        """
        center = self.texts.mean(0)
        usual, squares = np.square(self.texts - center).sum(1).mean(), np.square(names - center).sum(1, keepdims=True)
        return center + (names - center) * np.clip(usual / (squares + TINY), 1, _MOST_LENGTHENING)

    def __call__(self, images: Encodings) -> tuple[Matrix, Matrix]:
        """The (n, v) view of which words each image shows, and the (n, 1 + r) normalisers. Costs O(n r v d)."""
        odds, normalisers = _best_odds(images.products(self.texts * np.float32(self.temperature)))
        return unit((odds - self.mean) / self.deviation), normalisers


@dataclass(frozen=True)
class Space:
    """`sample` holds the whitened views of the m sampled images, and `graphs` their spectral coordinates.

    An embedded image has `regions` regions, or none. `variety` is about 1 where whole images differ almost as much as
    their regions do (scenes), about -1 in a narrow domain (plankton), and 0 with neither regions nor text.
    `region_structure` is 1 unless the regions of an image differ from each other only by noise.
    """

    metric: Metric
    regions: int
    whitening: Projection
    middle_whitening: Projection | None
    region_whitening: Projection | None
    bag_center: Vector | None
    variety: float
    vocabulary: Vocabulary | None
    sample: dict[str, Matrix]
    graphs: dict[str, Matrix]
    reaches: dict[str, float]
    region_structure: float = 1.0

    @classmethod
    def fit(cls, sample: Encodings, words: Matrix | None, metric: Metric = "cosine") -> Space:
        """From 1 to `SAMPLE` images in random order, and the vocabulary's texts. Costs O(m^2 p + m d^2 + d^3).

        Only the first `FEW` need their regions.
        """
        lifted, few = metric != "cosine", sample.take(slice(FEW))
        whitening = Projection.fit(sample.vectors, lambda own: neighbor_whitening(own, 1.0, _COMPONENTS), lifted=lifted)
        space = cls(metric, 0, whitening, _middle_whitening(sample.middle), None, None, 0.0, None, {}, {}, {})
        if few.regions is not None:
            flat = few.regions.reshape(-1, few.regions.shape[2])
            regions = Projection.fit(flat, lambda own: partial_whitening(own, _REGION_COMPONENTS), lifted=lifted)
            share = few.vectors.var(0, np.float64).sum() / (flat.var(0, np.float64).sum() + TINY)
            space = replace(
                space,
                regions=few.regions.shape[1],
                region_whitening=regions,
                bag_center=regions(flat).mean(0),
                region_structure=_structure(few.regions),
                variety=float(np.clip(5 * (share - 0.6), -1.2, 1)),
            )
        views = space.whitened(sample)
        cosines = _cosines(views, views)
        graphs = {name: spectral_embedding(own) for name, own in cosines.items()}
        space = replace(space, sample=views, graphs=graphs, reaches={name: reach(own) for name, own in cosines.items()})
        return space if words is None else space.reading(Vocabulary.fit(space.directions(few), words))

    def reading(self, vocabulary: Vocabulary) -> Space:
        """The same space, in which images also get their "words" view and names can be read."""
        # Without regions: how much a word's odds differ between images, against between words.
        variety = float(np.clip(7 * (vocabulary.deviation.mean() / _WORD_SPREAD - 0.62), -1.2, 1))
        return replace(self, vocabulary=vocabulary, variety=self.variety if self.regions else variety)

    def embed(self, images: Encodings) -> Embedding:
        """Costs O(m p + r d (q + v)) an image. Give it a few hundred at a time."""
        views = self.whitened(images)
        for name, cosines in _cosines(views, self.sample).items():
            views[name] = extended(self.graphs[name], cosines, self.reaches[name])
        if "middle" in views:
            views["middle_graph"] *= views["middle"].any(1, keepdims=True)
        regions = normalisers = None
        if self.region_whitening is not None and images.regions is not None:
            regions = self.region_whitening(images.regions)
            views["bag"] = unit(regions.mean(1) - self.bag_center)
        if self.vocabulary is not None:
            views["words"], normalisers = self.vocabulary(self.directions(images))
        return Embedding(views, regions, normalisers)

    @property
    def embedding_bytes(self) -> int:
        """About the size of one embedded image."""
        views = sum(own.shape[1] for own in (*self.sample.values(), *self.graphs.values()))
        regions = 0 if self.bag_center is None else (1 + self.regions) * len(self.bag_center)
        return 4 * (views + regions + (0 if self.vocabulary is None else len(self.vocabulary.texts)))

    def name_odds(self, images: Encodings, normalisers: Matrix | None, texts: Matrix) -> Matrix:
        """(n, 1 + r, t) log odds of t names against the vocabulary, given the normalisers of the images' embedding."""
        assert self.vocabulary is not None and normalisers is not None
        texts = self.vocabulary.lengthened(texts) * np.float32(self.vocabulary.temperature)
        return self.directions(images).products(texts) - normalisers[..., None]

    def whitened(self, images: Encodings) -> dict[str, Matrix]:
        """The "global" and "middle" views alone, which need no regions. Costs O(d p) an image."""
        views = {"global": self.whitening(images.vectors)}
        if (whitening := self.middle_whitening) is not None:
            missing = np.zeros((len(images.vectors), len(whitening.center)), np.float32)
            middle = missing if images.middle is None else images.middle
            views["middle"] = whitening(middle) * middle.any(1, keepdims=True)
        return views

    def directions(self, images: Encodings) -> Encodings:
        """With unit vectors and regions, as texts are compared with them."""
        if self.metric == "cosine":
            return images
        return Encodings(unit(images.vectors), None if images.regions is None else unit(images.regions))

    def packed(self) -> Space:
        """With a byte for each number of the sample, to be stored. Only `unpacked` can use it."""
        sample = {name: _as_bytes(view, np.abs(view).max(1, keepdims=True)) for name, view in self.sample.items()}
        graphs = {name: _as_bytes(graph, np.abs(graph).max()) for name, graph in self.graphs.items()}
        return replace(self, sample=sample, graphs=graphs)

    def unpacked(self) -> Space:
        """Needs no scales: the sample's rows have length 1, and a graph's coordinates only give directions."""
        sample = {name: unit(view.astype(np.float32)) for name, view in self.sample.items()}
        return replace(self, sample=sample, graphs={name: own.astype(np.float32) for name, own in self.graphs.items()})


@dataclass(frozen=True)
class Background:
    """Up to `BACKGROUND` random images that stand for the collection, and the (b, k) neighbours of each among them.

    `look` is about 1 where the middle layer's neighbours form tighter groups than the global vector's, and down to -2
    where they form much looser ones. `variety` and `region_structure` are the space's.
    """

    images: Embedding
    neighbors: Rows
    look: float
    variety: float
    region_structure: float = 1.0

    @classmethod
    def of(cls, space: Space, images: Embedding) -> Background:
        """Costs O(b^2 p)."""
        neighbors, look = _neighbors(images.views["global"]), 0.0
        if "middle" in images.views:
            ratio = _clustering(_neighbors(images.views["middle"])) / _clustering(neighbors)
            look = float(np.clip(3 * np.log(ratio) + 0.6, -2, 1))
        return cls(images, neighbors, look, space.variety, space.region_structure)


def regions_needed(bags: Bags | None) -> int:
    """How many regions an image gets in a space that is fitted on these bags."""
    return 0 if bags is None else min(int(bags.sizes.max()), _MOST_REGIONS)


def region_places(bags: Bags, count: int) -> Rows:
    """(n, count) places in each bag. A short bag repeats its regions, and a long one gives the most distinct."""
    places = np.arange(count) % bags.sizes[:, None]
    for image in np.flatnonzero(bags.sizes > count).tolist():
        regions = bags[image].astype(np.float64)
        distances = ((regions - regions[0]) ** 2).sum(1)
        for slot in range(1, count):
            places[image, slot] = farthest = distances.argmax()
            distances = np.minimum(distances, ((regions - regions[farthest]) ** 2).sum(1))
    return places


def _middle_whitening(middle: Matrix | None) -> Projection | None:
    """None unless most images have a middle layer."""
    if middle is None or (present := middle.any(1)).mean() <= 0.5:
        return None
    deviation = middle[present].std(0, np.float64).astype(np.float32)
    scale = 1 / (deviation + deviation.mean() / present.sum() + np.float32(1e-6))
    return neighbor_whitening(middle[present], scale, _MIDDLE_COMPONENTS)


def _structure(regions: Matrix) -> float:
    """Noise varies alike in all directions, so its participation ratio is near 1. That of real regions is far lower."""
    differences = (regions - regions.mean(1, keepdims=True)).reshape(-1, regions.shape[2])
    differences = differences / max(np.abs(differences).max(), TINY)
    covariance = (differences.T @ differences).astype(np.float64)
    if not covariance.any() or len(covariance) < _FEWEST_DIMENSIONS:
        return 1.0
    participation = covariance.trace() ** 2 / np.square(covariance).sum() / len(covariance)
    return float(np.clip((0.8 - participation) / 0.3, 0.02, 1))


def _as_bytes(values: Matrix, largest: Matrix) -> Matrix:
    return np.rint(127 * values / np.maximum(largest, TINY)).astype(np.int8)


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
