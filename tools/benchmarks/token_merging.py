"""What merging similar tokens would save and cost (ToMe, Bolya et al. 2023). The encoders do not merge tokens.

python -m tools.benchmarks.token_merging [--images 150] [--merged 0 4 8 14]

The default model runs half a block at a time. After each attention, the most alike pairs of tokens become one. At the
end every patch takes the token that it went into, so the head and the regions work as they do in the encoder.
"""

from __future__ import annotations

import argparse
import time

import numpy as np
from PIL.Image import Image
from scipy.sparse import csr_array
from scipy.special import logsumexp

from mimsi_index.arrays import Matrix, Rows, unit
from mimsi_index.encoders import DEFAULT, Encoding, build, graph, patches, regions, samples, smoothing, sources, weights
from mimsi_index.encoders.nodes import FUSED, Graph
from mimsi_index.encoders.runtime import Session
from mimsi_index.images import decode
from tools import report
from tools.benchmarks.detail import average_precision
from tools.data import datasets

_CLASSES = 15  # of a single-label collection, so that a small sample has several images of each
_TEMPERATURE = 50


class MergingEncoder:
    def __init__(self) -> None:
        source = sources.BUILT_IN[DEFAULT]
        checkpoint, model = weights.Checkpoint([source.files(None)[sources.WEIGHTS]]), source.architecture
        self._framing, self._shape = model.framing, model.image
        tower = weights.image_tower(checkpoint, model)
        tower = build.smoothed(tower, map(self._rows, samples.pictures()), smoothing.IMAGES)
        self._embed = Session(graph.embedding_model(tower))
        self._halves = [(self._attention(block), self._feed_forward(block)) for block in tower.blocks]
        assert tower.norm is not None
        nodes = Graph()
        self._norm = Session(
            nodes.model({"tokens": ["n", "d"]}, [nodes.norm("tokens", tower.norm, model.image.epsilon)])
        )
        self._pool = Session(graph.pool_model(Graph(), weights.siglip_pool(checkpoint, model.image), model.image))

    def encode(self, image: Image, merged: int) -> Encoding:
        (tokens,) = self._embed(rows=self._rows(image))
        owners = np.arange(tokens.shape[1])
        for attend, feed_forward in self._halves:
            sizes = np.bincount(owners).astype(np.float32)
            tokens, keys = attend(tokens=tokens, bias=np.tile(np.log(sizes), (1, 1, len(sizes), 1)))
            if merged:
                targets = _targets(keys[0].reshape(len(sizes), self._shape.heads, -1).mean(axis=1), merged)
                shares = (sizes / np.bincount(targets, sizes)[targets]).astype(np.float32)
                tokens, owners = (
                    (csr_array((shares, (targets, np.arange(len(sizes))))) @ tokens[0])[None],
                    targets[owners],
                )
            (tokens,) = feed_forward(tokens=tokens)
        shown = np.vstack([np.ones(len(owners), bool), regions.windows(self._framing.grid)])
        masks = np.where(shown, 0, -np.inf).astype(np.float32)
        (vectors,) = self._pool(tokens=self._norm(tokens=tokens[0])[0][owners], masks=masks)
        return Encoding(unit(vectors[0]), *regions.merged(vectors[1:]))

    def _rows(self, image: Image) -> Matrix:
        return patches.rows(self._framing, image, patches.frame(self._framing, image))

    def _attention(self, block: weights.Block) -> Session:
        """A token counts for as many patches as it holds."""
        nodes, shape = Graph(precision="int8"), self._shape
        qkv = nodes.linear(nodes.norm("tokens", block.norm1, shape.epsilon), block.qkv, block.precise)
        parts = nodes.nodes("Split", (qkv,), 3, axis=2, num_outputs=3)
        attended = nodes.node("MultiHeadAttention", *parts, "", "", "bias", num_heads=shape.heads, domain=FUSED)
        after = nodes.node("Add", "tokens", nodes.linear(attended, block.out, block.precise))
        return Session(nodes.model({"tokens": [1, "n", shape.width], "bias": [1, 1, "n", "n"]}, [after, parts[1]]))

    def _feed_forward(self, block: weights.Block) -> Session:
        nodes = Graph(precision="int8")
        after = graph.fed_forward(nodes, "tokens", block, self._shape)
        return Session(nodes.model({"tokens": [1, "n", self._shape.width]}, [after]))


def _targets(keys: Matrix, merged: int) -> Rows:
    """Each token's new number. The even tokens that have the most alike odd one go into it."""
    cosines = unit(keys[::2]) @ unit(keys[1::2]).T
    chosen = np.argsort(-cosines.max(axis=1))[:merged]
    targets = np.arange(len(keys))
    targets[2 * chosen] = 2 * cosines[chosen].argmax(axis=1) + 1
    return np.unique(targets, return_inverse=True)[1]


def sample(collection: datasets.Collection, count: int) -> Rows:
    random, truth = np.random.default_rng(0), collection.truth()
    if collection.name in datasets.SINGLE_LABEL:
        truth = truth[:, random.permutation(truth.shape[1])[:_CLASSES]]
    return random.choice(np.flatnonzero(truth.any(axis=1)), count, replace=False)


def quality(collection: datasets.Collection, rows: Rows, encodings: list[Encoding]) -> float:
    """MAP: of words by the best region in scenes, and elsewhere of each image as an example for its class."""
    truth = collection.truth()[rows]
    if collection.name in datasets.SINGLE_LABEL:
        vectors = np.stack([own.vector for own in encodings])
        centred = unit(vectors - vectors.mean(axis=0))
        ranked = np.take_along_axis(truth @ truth.T, np.argsort(-centred @ centred.T)[:, 1:], axis=1)
    else:
        texts = _TEMPERATURE * datasets.text_vectors(collection.concepts)
        logits = [own.bag @ texts.T for own in encodings]
        scores = np.stack([(own - logsumexp(own, axis=1, keepdims=True)).max(axis=0) for own in logits])
        ranked = np.take_along_axis(truth, np.argsort(-scores, axis=0), axis=0).T
    return float(np.mean([average_precision(own.tolist()) for own in ranked if own.any()]))


def main(count: int, settings: list[int], names: list[str]) -> None:
    encoder, seconds = MergingEncoder(), dict.fromkeys(settings, 0.0)
    figures: dict[int, list[float]] = {merged: [] for merged in settings}
    for collection in map(datasets.collection, names):
        rows, paths = sample(collection, count), collection.paths
        encodings: dict[int, list[Encoding]] = {merged: [] for merged in settings}
        for image in (decode(paths[row], 224) for row in rows):
            for merged in settings:
                start = time.process_time()
                encodings[merged].append(encoder.encode(image, merged))
                seconds[merged] += time.process_time() - start
        for merged in settings:
            figures[merged].append(quality(collection, rows, encodings[merged]))
    table = [
        (own, seconds[settings[0]] / seconds[own], *figures[own], float(np.mean(figures[own]))) for own in settings
    ]
    report.table(f"MAP on {count} images of each", ("merged a block", "speed", *names, "mean"), table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=150)
    parser.add_argument("--merged", type=int, nargs="+", default=[0, 4, 8, 14])
    parser.add_argument("--collections", nargs="+", default=["ade20k", "dogs", "plankton"])
    options = parser.parse_args()
    main(options.images, options.merged, options.collections)
