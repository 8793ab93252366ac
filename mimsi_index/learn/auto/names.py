"""What a concept's name says about images. It does not depend on the answers: compute it once a refresh."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Matrix, Vector, unit
from mimsi_index.learn.auto.space import Background, Embedding, Space, Vocabulary

_EXPANSION = 12  # about how many of the name's best background images stand for it
_WHOLE_SHARE = 0.5


@dataclass(frozen=True)
class Name:
    """A name's unit `text`, and its (b, 1 + r) `odds` on the background.

    `expansion` points, in the "global_graph" view, to the images that it fits best. `meaning` is how much nearer
    it lies to everyday words than to meaningless strings, and `coherence` how alike its best images are.
    """

    text: Vector
    odds: Matrix
    expansion: Vector
    meaning: float
    coherence: float

    @classmethod
    def of(cls, text: Vector, odds: Matrix, space: Space, background: Background, meaningless: Matrix) -> Name:
        """Takes the background's `name_odds`, and the texts of `vocabulary.MEANINGLESS`. Costs O(b p + v d)."""
        assert space.vocabulary is not None
        scores = odds.max(1) + 2 * _WHOLE_SHARE * odds[:, 0]
        reach = min(_EXPANSION, 1 + len(scores) / 20)
        best = np.argsort(-scores, kind="stable")[: 4 * _EXPANSION]
        weights = np.exp(-np.arange(len(best), dtype=np.float32) / np.float32(reach))
        weights /= weights.sum()
        expansion = weights @ background.images.views["global_graph"][best]
        return cls(
            text, odds, expansion, meaning(text, space.vocabulary, meaningless), float(np.linalg.norm(expansion))
        )

    @property
    def legibility(self) -> float:
        """0 for most meaningless strings, and 1 for most words."""
        return float(np.clip((self.meaning - 0.45) / 0.4, 0, 1))

    def parts(self, images: Embedding, odds: Matrix) -> dict[str, Vector]:
        """The name's (n,) parts of the evidence, from the images' `name_odds`."""
        graph = images.views["global_graph"] @ self.expansion
        return {"name_whole": odds[:, 0], "name_region": odds.max(1), "name_graph": graph}


def word_evidence(odds: Matrix) -> Vector:
    """(n,) evidence on a scale that all names share: the best region's log odds, with some of the whole image's."""
    return (odds.max(1) + _WHOLE_SHARE * odds[:, 0]) / (1 + _WHOLE_SHARE)


def meaning(text: Vector, vocabulary: Vocabulary, meaningless: Matrix) -> float:
    """About 0 for a string such as "IMG_1234", and 1 for an everyday word."""
    junk, everyday = meaningless.mean(0), vocabulary.texts.mean(0)
    direction = unit(everyday) - unit(junk)
    return float((text - junk) @ direction / ((everyday - junk) @ direction))
