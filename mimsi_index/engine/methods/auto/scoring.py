"""A fitted concept at work. An image's evidence depends on the model and that image alone, so all calls agree on it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Features, Matrix, Rows, Vector, chunks
from mimsi_index.engine.methods.auto.embedding import CHUNK, Embedder
from mimsi_index.engine.methods.auto.training import TrainingSet
from mimsi_index.engine.snapshots.view import View
from mimsi_index.learn.auto.calibration import Calibration
from mimsi_index.learn.auto.concept import Concept
from mimsi_index.learn.auto.ensemble import Ensemble
from mimsi_index.learn.auto.space import Embedding, region_places

_UNTAUGHT = Calibration(threshold=4.0, slope=1.0, shift=0.0)


@dataclass(frozen=True)
class State:
    """A concept's model, and what it was fitted on."""

    training_set: TrainingSet
    support: NDArray[np.int32]  # the rows of the model's answers, in its order: all, unless there are thousands
    concept: Concept | None  # bare; None with neither a name nor an answer
    leaders: Rows  # the images of the background that it likes best
    generation: int  # of the last change
    fitted_at: int  # the generation of the last full fit
    revised: int = 0  # answers changed since then

    @property
    def text(self) -> Vector | None:
        name = None if self.concept is None else self.concept.parts.name
        return None if name is None else name.text

    @property
    def calibration(self) -> Calibration:
        return _UNTAUGHT if self.concept is None else self.concept.calibration


class Scorer:
    """A state in a view. `support` gives the views of its answers, if they are cached or are not of indexed images."""

    def __init__(self, view: View, state: State, support: Callable[[], dict[str, Matrix]] | None = None) -> None:
        self.view, self.state, self.training_set = view, state, state.training_set
        self.embedder, self._support = Embedder(view, state.text is not None), support
        self.sharing: Hashable = state.support.tobytes() or id(self)  # equal for one support

    @cached_property
    def support(self) -> dict[str, Matrix]:
        return self.embedder.views(self.state.support) if self._support is None else self._support()

    def chances(self, evidence: Vector) -> Vector:
        return self.state.calibration.chance(self.state.calibration.log_odds(evidence))

    def evidence(self, rows: Rows) -> Vector:
        return evidence([self], rows)[:, 0]

    def embedded(self, rows: Rows) -> tuple[Embedding, Matrix | None]:
        """Some rows, and the name's odds on them."""
        images, text = self.embedder.embedded(rows), self.state.text
        return images, None if text is None else self.embedder.odds(rows, text[None], images.normalisers)[..., 0]

    def outside(self, features: Features) -> tuple[Embedding, Matrix | None]:
        """As `embedded`, for images that are not in the index."""
        images, odds = self.embedder.outside(features, None if self.state.text is None else self.state.text[None])
        return images, None if odds is None else odds[..., 0]

    @property
    def has_regions(self) -> bool:
        """Whether a region decides: noes alone point at none."""
        is_taught = self.state.concept is not None and (self.state.text is not None or self.state.concept.parts.probes)
        return bool(is_taught and self.view.header.encoder.region_dimension)

    def best_regions(self, rows: Rows) -> Rows:
        """The place in each row's bag of the region that decides. Needs `has_regions`."""
        parts = [self._best(*self.embedded(part), self.embedder.region_places(part)) for part in chunks(rows, CHUNK)]
        return np.concatenate([np.empty(0, np.int64), *parts])

    def outside_best_regions(self, features: Features) -> Rows:
        assert features.bags is not None
        return self._best(*self.outside(features), region_places(features.bags, self.embedder.space.regions))

    def _best(self, images: Embedding, odds: Matrix | None, places: Rows) -> Rows:
        assert self.state.concept is not None
        return places[np.arange(len(places)), self.state.concept.region_evidence(images, odds).argmax(1)]


def evidence(scorers: Sequence[Scorer], rows: Rows, *, keep: bool = True) -> Matrix:
    """The (len(rows), len(scorers)) evidence of rows that have vectors, whether judged or not."""

    def embed(embedder: Embedder, part: Rows, names: Matrix | None) -> tuple[Embedding, Matrix | None]:
        images = embedder.embedded(rows[part], keep=keep and embedder.can_keep(len(rows)))
        return images, None if names is None else embedder.odds(rows[part], names, images.normalisers)

    return _evidence(scorers, len(rows), embed)


def outside_evidence(scorers: Sequence[Scorer], images: Features) -> Matrix:
    return _evidence(scorers, len(images), lambda embedder, part, names: embedder.outside(images.take(part), names))


def _evidence(
    scorers: Sequence[Scorer],
    count: int,
    embed: Callable[[Embedder, Rows, Matrix | None], tuple[Embedding, Matrix | None]],
) -> Matrix:
    """Each image is embedded once for all named concepts, and compared once with each distinct support."""
    found = np.zeros((count, len(scorers)), np.float32)
    groups: dict[bool, list[int]] = defaultdict(list)
    for column, scorer in enumerate(scorers if count else ()):
        if scorer.state.concept is not None:
            groups[scorer.embedder.with_words].append(column)
    for with_words, columns in groups.items():
        own, first = [scorers[column] for column in columns], dict[Hashable, Scorer]()
        supports = [first.setdefault(scorer.sharing, scorer).support for scorer in own]
        concepts = [c.supported(views) for s, views in zip(own, supports, strict=True) if (c := s.state.concept)]
        names = np.array([scorer.state.text for scorer in own]) if with_words else None
        ensemble = Ensemble(concepts)
        for part in chunks(np.arange(count), CHUNK):
            found[part[:, None], columns] = ensemble.evidence(*embed(own[0].embedder, part, names))
    return found
