"""A sequence of writing calls, and the facts that an index must hold after each of them."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from unittest import mock

import numpy as np
from numpy.typing import NDArray

from mimsi_index import Index

KINDS = ("add", "feedback", "refresh", "compact")
CONCEPT = "wanted"
DIMENSION = 24
FIRST_IMAGES, MOST_IMAGES = 300, 400
_CENTERS = np.random.default_rng(0).normal(size=(6, DIMENSION))


@contextmanager
def search_files_from(images: int) -> Iterator[None]:
    """Give small indexes the FAISS files that otherwise only large ones have."""
    with ExitStack() as patches:
        for name, module in list(sys.modules.items()):
            if name.startswith("mimsi_index.") and "EXACT_LIMIT" in vars(module):
                patches.enter_context(mock.patch.object(module, "EXACT_LIMIT", images))
        yield


@functools.lru_cache(4096)
def vector(*seed: int) -> NDArray[np.floating]:
    """A unit vector near one of a few centres."""
    random = np.random.default_rng(seed)
    point = random.choice(_CENTERS) + 0.6 * random.normal(size=DIMENSION)
    return point / np.linalg.norm(point)


def add(index: Index, ids: list[str], vectors: list[NDArray[np.floating]], step: int = 0) -> None:
    index.add_vectors(ids, vectors, [[own, own[::-1]] for own in vectors], {"step": step})


@dataclass(frozen=True)
class Ledger:
    """The facts after `steps` calls. What a call does follows from its kind and its place in the sequence."""

    steps: int = 0
    images: dict[int, int] = field(default_factory=lambda: dict.fromkeys(range(FIRST_IMAGES), 0))  # -> its step
    answers: dict[str, bool] = field(default_factory=lambda: {"0": True, "1": False})
    receipts: int = 1

    @staticmethod
    def create(path: Path) -> Index:
        index = Index.create(path, encoder="vectors")
        add(index, [str(image) for image in range(FIRST_IMAGES)], [vector(image, 0) for image in range(FIRST_IMAGES)])
        index.feedback(CONCEPT, ["0"], ["1"])
        return index

    def after(self, kind: str) -> Ledger:
        step = self.steps + 1
        if kind == "add":
            return replace(self, steps=step, images=self.images | dict.fromkeys(self._added(), step))
        if kind == "feedback":
            return replace(self, steps=step, answers=self.answers | self._answered(), receipts=self.receipts + 1)
        return replace(self, steps=step)

    def call(self, index: Index, kind: str) -> None:
        """Make the next call."""
        if kind == "add":
            images, step = self._added(), self.steps + 1
            add(index, [str(image) for image in images], [vector(image, step) for image in images], step)
        elif kind == "feedback":
            given = self._answered()
            index.feedback(CONCEPT, *([image for image in given if given[image] is own] for own in (True, False)))
        else:
            getattr(index, kind)()

    def matches(self, index: Index) -> bool:
        """Whether the index holds exactly these facts."""
        ids = [str(image) for image in self.images]
        return (
            sorted(index.ids()) == sorted(ids)
            and len(index.history()) == self.receipts
            and {judgment.id: judgment.relevant for judgment in index.judgments(CONCEPT)} == self.answers
            and {hit.id: hit.metadata["step"] for hit in index.query(like=vector(0), k=len(ids))}
            == {str(image): step for image, step in self.images.items()}
            and np.allclose(index.vectors(ids), [vector(*item) for item in self.images.items()], atol=1e-3)
        )

    def is_followed(self, index: Index) -> bool:
        """Whether a query puts the relevant images first, and returns all the others but the irrelevant."""
        ranked = [hit.id for hit in index.query(CONCEPT, k=MOST_IMAGES)]
        relevant = {image for image, answer in self.answers.items() if answer}
        allowed = {str(image) for image in self.images if self.answers.get(str(image), True)}
        return set(ranked[: len(relevant)]) == relevant and set(ranked) == allowed

    def require_sound(self, index: Index) -> None:
        assert index.verify() == []
        assert self.is_followed(index)

    def _added(self) -> list[int]:
        return np.random.default_rng(self.steps).choice(MOST_IMAGES, 12, replace=False).tolist()

    def _answered(self) -> dict[str, bool]:
        images = np.random.default_rng(self.steps).choice(80, 6, replace=False)
        return {str(image): place < 3 for place, image in enumerate(images)}
