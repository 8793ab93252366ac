"""The model of one concept: its parts, their mix and the calibration. It scores any image by that image alone."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mimsi_index.arrays import Matrix, Vector, unit
from mimsi_index.learn.auto import corrections, mixing, ridge
from mimsi_index.learn.auto.calibration import Calibration, Candidates
from mimsi_index.learn.auto.names import Name, word_evidence
from mimsi_index.learn.auto.parts import Answers, Parts, fit_parts
from mimsi_index.learn.auto.space import Background, Embedding
from mimsi_index.learn.auto.weights import Weights


@dataclass(frozen=True)
class Concept:
    """`evidence = offset + sum of gains[part] * part`, in deviations of the background.

    `held_out` is the (n,) evidence of each answer without it, and `background` the (b,) evidence of the background.
    `regional` is the share of the mix that regions decide, and `means` each part's mean on the background.
    """

    parts: Parts
    gains: dict[str, float]
    offset: float
    held_out: Vector
    background: Vector
    calibration: Calibration
    regional: float
    means: dict[str, float]

    @classmethod
    def fit(
        cls,
        background: Background,
        name: Name | None,
        answers: Answers,
        weights: Weights,
        gram: ridge.Gram | None = None,
    ) -> Concept:
        """Needs a name or an answer. Costs O(n^3 + n b p + b r q): nothing grows with the index."""
        parts = fit_parts(background, name, answers, gram)
        scores = mixing.Standardised.of(parts, answers)
        features = mixing.mixing_features(scores, parts, answers, background)
        shares = mixing.shares(weights, scores.parts, features, bags=background.images.regions is not None)
        named = np.array(["name" in mixing.TRAITS[part] for part in scores.parts])
        shares = corrections.distrusted(shares, named, scores.held_out, answers.relevant)
        if answers.boxes is None:
            shares = corrections.damped(shares, np.isin(scores.parts, list(parts.probes)), background.region_structure)
        shares = mixing.refitted(shares, scores.held_out, answers.relevant)
        shares /= (shares @ scores.background).std() + np.float32(1e-2)
        gains = shares / scores.deviations
        evidence, held_out = shares @ scores.background, shares @ scores.held_out
        words, meaning = (None, 0.0) if name is None else (word_evidence(name.odds), name.meaning)
        candidates = Candidates.of(evidence, background.neighbors, held_out, answers.relevant, words, meaning)
        return cls(
            replace(parts, background={}, held_out={}),
            dict(zip(scores.parts, gains.tolist(), strict=True)),
            -float(gains @ scores.means),
            held_out,
            evidence,
            corrections.recalibrated(candidates.calibration(weights), held_out, answers.relevant),
            float(shares @ [mixing.TRAITS[part].get("region", 0) for part in scores.parts] / shares.sum()),
            dict(zip(scores.parts, scores.means.tolist(), strict=True)),
        )

    def bare(self) -> Concept:
        """Without the support's views and the name's odds, which are large and can be computed again."""
        name = self.parts.name and replace(self.parts.name, odds=self.parts.name.odds[:0].copy())
        return replace(self, parts=replace(self.parts, name=name, support={}))

    def supported(self, support: dict[str, Matrix]) -> Concept:
        """A `bare` concept that can score again, given the views of its answers."""
        return replace(self, parts=replace(self.parts, support=support))

    def evidence(self, images: Embedding, odds: Matrix | None, kernels: dict[str, Matrix] | None = None) -> Vector:
        """(m,) evidence of images with these `name_odds`. Costs O(n p + r q) an image."""
        parts = self.parts.scores(images, odds, kernels)
        total = np.sum([self.gains[part] * scores for part, scores in parts.items()], axis=0)
        return total + self.baseline(images.strangeness)

    def baseline(self, strangeness: Vector) -> Vector:
        """The offset for each image. A stranger is unlike every no, but gets no credit for that."""
        noes = sum(gain * self.means[part] for part, gain in self.gains.items() if "noes" in mixing.TRAITS[part])
        return np.float32(self.offset) + np.float32(noes) * strangeness

    def scores(self, images: Embedding, odds: Matrix | None) -> Vector:
        return self.calibration.chance(self.calibration.log_odds(self.evidence(images, odds)))

    def region_evidence(self, images: Embedding, odds: Matrix | None) -> Matrix:
        """(m, r) evidence of each region. The highest is the region that decided. Needs regions."""
        assert images.regions is not None
        evidence = np.zeros(images.regions.shape[:2], np.float32)
        for part, probe in self.parts.probes.items():
            evidence += self.gains[part] * (images.regions @ probe)
        if odds is not None and "name_region" in self.gains:
            evidence += self.gains["name_region"] * odds[:, 1:]
        return evidence

    def kernel_weights(self) -> dict[str, Vector]:
        """For each kernel, the (n,) evidence that a unit of likeness to each answer gives."""
        found: dict[str, Vector] = {}
        for part, (kernel, coefficients) in self.parts.coefficients.items():
            found[kernel] = found.get(kernel, 0) + self.gains[part] * coefficients
        return found

    def direction(self) -> Vector:
        """A direction of the "global" view along which the evidence of the answers tends to grow. Needs an answer."""
        direction = np.sum(list(self.kernel_weights().values()), axis=0) @ self.parts.support["global"]
        for part, (view, own) in self.parts.directions.items():
            if view == "global":
                direction = unit(direction) + unit(self.gains[part] * own)
        return direction

    def region_directions(self) -> list[Vector]:
        """The mix of the probes, if there are any."""
        probes = [self.gains[part] * probe for part, probe in self.parts.probes.items()]
        return [np.sum(probes, axis=0)] if probes else []

    def name_evidence(self, images: Embedding, odds: Matrix | None) -> Vector:
        """(m,) evidence that the name gives, beyond what it gives the average image."""
        parts = {} if self.parts.name is None or odds is None else self.parts.name.parts(images, odds)
        shares = [self.gains[part] * (scores - self.means[part]) for part, scores in parts.items()]
        return np.sum([np.zeros(len(images), np.float32), *shares], axis=0)

    def influences(self, images: Embedding, answers: Answers) -> Matrix:
        """(m, n) evidence that each answer gives each image. The name's parts and the offset are nobody's."""
        found = np.zeros((len(images), len(answers.relevant)), np.float32)
        yes = answers.relevant / np.float32(max(answers.relevant.sum(), 1))
        for part, (view, _) in self.parts.directions.items():
            found += self.gains[part] * (images.views[view] @ answers.images.views[view].T) * yes
        kernels = ridge.kernels(images.views, answers.images.views)
        for part, (kernel, coefficients) in self.parts.coefficients.items():
            found += self.gains[part] * kernels[kernel] * coefficients
        if images.regions is not None and answers.images.regions is not None:
            for part, probe in self.parts.probes.items():
                # A probe is shared out by how well each yes's best region matches the image's.
                ours, theirs = (_best(regions, probe) for regions in (images.regions, answers.images.regions))
                found += self.gains[part] * (ours @ theirs.T) * yes
        return found


def _best(regions: Matrix, probe: Vector) -> Matrix:
    return regions[np.arange(len(regions)), (regions @ probe).argmax(1)]
