"""The parts of a concept's evidence: simple scorers, each fitted alone, each with its leave-one-out scores."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Rows, Vector
from mimsi_index.learn.auto import probes, ridge
from mimsi_index.learn.auto.names import Name
from mimsi_index.learn.auto.space import Background, Embedding

_NAME_HINT = 1.5
_BOX_HINT = 4
_EXAMPLE_WEIGHT = 4
_LIKENESS_VIEWS = ("global", "global_graph", "joint_graph", "middle_graph")


@dataclass(frozen=True)
class Answers:
    """n judged images, oldest first.

    `odds` is their (n, 1 + r) `name_odds`. `boxes` is (n, r): the share of each region inside the answer's box, and a
    row of zeros without one. `in_background` pairs answers with their rows in the background, if any. `is_example`
    marks the image that a search by example started from.
    """

    images: Embedding
    relevant: Mask
    in_background: tuple[Rows, Rows]
    odds: Matrix | None = None
    boxes: Matrix | None = None
    is_example: Mask | None = None

    def likeness_weights(self) -> Vector:
        """An example says what is looked for, so it counts for several yeses."""
        weights = 1 if self.is_example is None else np.where(self.is_example, _EXAMPLE_WEIGHT, 1)
        return (self.relevant * weights).astype(np.float32)


@dataclass
class Parts:
    """By the name of each part: what it learned, its (b,) scores on the background and (n,) held-out scores."""

    name: Name | None
    support: dict[str, Matrix]
    directions: dict[str, tuple[str, Vector]] = field(default_factory=dict)  # a view, and a direction in it
    coefficients: dict[str, tuple[str, Vector]] = field(default_factory=dict)  # a kernel, and one number an answer
    probes: dict[str, Vector] = field(default_factory=dict)
    background: dict[str, Vector] = field(default_factory=dict)
    held_out: dict[str, Vector] = field(default_factory=dict)

    def scores(
        self, images: Embedding, odds: Matrix | None, kernels: dict[str, Matrix] | None = None
    ) -> dict[str, Vector]:
        """Each part's (m,) scores. Costs O(p n + r q) an image, or O(n + r q) given the answers' `kernels` to it."""
        found = {} if self.name is None or odds is None else self.name.parts(images, odds)
        found |= {part: images.views[view] @ direction for part, (view, direction) in self.directions.items()}
        if self.coefficients:
            kernels = kernels or ridge.kernels(self.support, images.views)
            found |= {part: weights @ kernels[kernel] for part, (kernel, weights) in self.coefficients.items()}
        if self.probes and images.regions is not None:
            found |= zip(
                self.probes, probes.best_region(images.regions, np.stack(list(self.probes.values()))), strict=True
            )
        return found


def fit_parts(background: Background, name: Name | None, answers: Answers, gram: ridge.Gram | None = None) -> Parts:
    """Costs O(n^3 + n b p + b r q), less the first two given the `gram` of the same images."""
    parts = Parts(name, ridge.kernel_views(answers.images.views))
    if name is not None and answers.odds is not None:
        parts.held_out |= name.parts(answers.images, answers.odds)
    if answers.relevant.any():
        _add_likeness(parts, answers)
        _add_probes(parts, answers, background)
    if len(answers.relevant):
        gram = gram or ridge.Gram.of(answers.images, background.images)
        _add_ridge(parts, answers, gram)
    odds = None if name is None else name.odds
    parts.background = parts.scores(background.images, odds, None if gram is None else gram.to_background)
    return parts


def ridge_targets(relevant: Mask) -> dict[str, Vector]:
    """Two regressions a kernel: one that is 1 at the yeses and 0 at the noes, and one that is 0 and -1."""
    yes = relevant.astype(np.float32)
    return {"yes": yes, "no": yes - 1}


def _add_likeness(parts: Parts, answers: Answers) -> None:
    """The mean cosine to the relevant images, in each view."""
    yes = answers.likeness_weights()
    for view, rows in answers.images.views.items():
        if view not in _LIKENESS_VIEWS:
            continue
        total = yes @ rows
        parts.directions[f"like_{view}"] = view, total / yes.sum()
        own = yes * np.einsum("np,np->n", rows, rows)
        parts.held_out[f"like_{view}"] = (rows @ total - own) / np.maximum(yes.sum() - yes, 1)


def _add_probes(parts: Parts, answers: Answers, background: Background) -> None:
    regions, random = answers.images.regions, background.images.regions
    if regions is None or random is None:
        return
    hints = np.zeros(regions.shape[:2], np.float32)
    if parts.name is not None and answers.odds is not None:
        hints += np.float32(_NAME_HINT * parts.name.legibility) * answers.odds[:, 1:]
    if answers.boxes is not None:
        hints += _BOX_HINT * np.log(answers.boxes + np.float32(0.01))
    density = probes.density_probe(regions, answers.relevant, hints, random)
    contrast = probes.contrast_probe(regions, answers.relevant, hints, *density, random)
    for part, (probe, held_out) in {"region_density": density, "region_contrast": contrast}.items():
        parts.probes[part] = probe
        parts.held_out[part] = np.einsum("nrq,nq->nr", regions, held_out).max(1)


def _add_ridge(parts: Parts, answers: Answers, gram: ridge.Gram) -> None:
    targets = {kind: own for kind, own in ridge_targets(answers.relevant).items() if own.any()}
    for kernel, inverse in gram.inverses.items():
        for target, coefficients, held_out in zip(
            targets, *ridge.solved(inverse, np.stack(list(targets.values()))), strict=True
        ):
            parts.coefficients[f"{target}_{kernel}"] = kernel, coefficients
            parts.held_out[f"{target}_{kernel}"] = held_out
