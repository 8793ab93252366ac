"""The model of a cluster set: classes that exclude each other, from seeds or names, and the chance of none of them.

Kernel ridge regression learns from the answers. Its guesses for the background then teach a linear model (self-
training), which finds the directions that separate the classes and outvotes wrong answers. The two are added.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Vector, unit
from mimsi_index.learn.auto.logistic import logistic
from mimsi_index.learn.auto.probes import softmax
from mimsi_index.learn.auto.space import Background, Embedding
from mimsi_index.learn.auto.weights import Weights, weighted_sum

_SELF_TRAININGS = 3
_QUANTILES, _RANK_SOFTNESS, _RANK_PRIOR = 200, 0.04, 10
_SMALL = np.float32(1e-6)


@dataclass(frozen=True)
class Basis:
    """What all cluster sets of an index share until a refresh.

    The `scales` that join the views into one point, the background's (b, f) `points`, and the (b, f) `solver` of a
    ridge regression on them.
    """

    scales: dict[str, float]
    points: Matrix
    solver: Matrix

    @classmethod
    def of(cls, background: Background, weights: Weights) -> Basis:
        """Costs O(b f^2 + f^3)."""
        w = weights["classes"]
        middle = w["middle"] * float(np.exp(w["look"] * background.look))
        shares = {"global": 1.0, "bag": w["bag"], "middle": middle, "global_graph": w["graph"] / 2}
        shares |= {"joint_graph": w["graph"] * middle**0.5, "middle_graph": w["graph"] * middle / 2}
        shares = {view: share for view, share in shares.items() if view in background.images.views}
        scales = {view: (share / sum(shares.values())) ** 0.5 for view, share in shares.items()}
        points = joined(background.images.views, scales)
        ridge = np.float32(w["guess_ridge"]) * np.eye(points.shape[1], dtype=np.float32)
        return cls(scales, points, points @ np.linalg.inv(points.T @ points + ridge))


@dataclass(frozen=True)
class Classes:
    """k classes: `logits = kernel(x, support) @ coefficients + x @ linear + words * name_gains + offsets`.

    `words` is the (n, k) `word_evidence` of the classes' names, with zeros for a class without one. `seed_likeness`
    holds some quantiles of how like its class a seed is when it is left out.
    """

    scales: dict[str, float]
    sharpness: float
    support: Matrix
    coefficients: Matrix
    linear: Matrix
    name_gains: Vector
    offsets: Vector
    centroids: Matrix
    seed_likeness: Vector
    facts: dict[str, float]

    @classmethod
    def fit(
        cls,
        basis: Basis,
        judged: Embedding,
        yes: Mask,
        no: Mask,
        weights: Weights,
        words: tuple[Matrix, Matrix] | None = None,
    ) -> Classes:
        """Takes n >= 0 judged images, (n, k) masks of the classes that each is or is not of, and the `words` of the
        background and of the judged. Every class needs a seed or a name. Costs O(n^3 + n b f + b f k).
        """
        w, k, points = weights["classes"], yes.shape[1], joined(judged.views, basis.scales)
        seeds = yes.sum() / k
        inverse = np.linalg.inv(
            _kernel(points, points, w["sharpness"]) + np.float32(w["ridge"]) * np.eye(len(points), dtype=np.float32)
        )
        targets = _targets(inverse, yes, no)
        coefficients = inverse @ targets
        taught = _kernel(basis.points, points, w["sharpness"]) @ coefficients
        coefficients, taught = coefficients / (taught.std() + _SMALL), taught / (taught.std() + _SMALL)
        gains = np.zeros(k, np.float32)
        if words is not None:
            gains = _name_gains(*words, yes, w)
            taught = taught + words[0] * gains
        offsets = -np.where(gains > 0, np.float32(1), np.float32(w["balance"])) * taught.mean(0)
        taught = taught + offsets
        trust = np.float32(w["trust"] * (1 + seeds) ** w["trust_growth"] / (taught.std() + _SMALL))
        logits = taught
        for _ in range(_SELF_TRAININGS):
            guesses = softmax(
                logits * np.float32(w["guess_sharpness"]) * np.float32((10 / k) ** 0.25) / (logits.std() + _SMALL), 1
            )
            linear = basis.solver.T @ (guesses - guesses.mean(0))
            # Dividing by the size keeps a large class from swallowing a small one.
            linear /= (guesses.mean(0) + np.float32(0.1 / k)) ** np.float32(w["evenness"])
            guessed = basis.points @ linear
            linear, guessed = linear / (guessed.std() + _SMALL), guessed / (guessed.std() + _SMALL)
            logits = trust * taught + guessed
        members = yes.T.astype(np.float32) @ points
        centroids = unit(np.where(yes.sum(0)[:, None] > 0, members, guesses.T @ basis.points))
        rows, classes = np.nonzero(yes & (yes.sum(0) > 1))
        held_out = np.einsum("nf,nf->n", points[rows], unit(members[classes] - points[rows]))
        scale = 1 / (logits.std() + _SMALL)
        model = cls(
            basis.scales,
            w["sharpness"],
            points,
            scale * trust * coefficients,
            scale * linear,
            scale * trust * gains,
            scale * trust * offsets,
            centroids,
            np.quantile(held_out, np.linspace(0, 1, min(len(held_out), _QUANTILES))) if len(held_out) else held_out,
            {},
        )
        agreement = float((taught.argmax(1) == guessed.argmax(1)).mean())
        return replace(model, facts=_facts(basis, yes, held_out, centroids) | {"agreement": agreement})

    def features(self, images: Embedding, words: Matrix | None = None) -> tuple[Matrix, dict[str, Vector | float]]:
        """(m, k) logits, and the facts that decide whether each image is of any class. O((n + k) f) an image."""
        points = joined(images.views, self.scales)
        logits = _kernel(points, self.support, self.sharpness) @ self.coefficients + points @ self.linear + self.offsets
        if words is not None:
            logits += words * self.name_gains
        likeness = points @ self.centroids.T
        own = np.take_along_axis(likeness, logits.argmax(1)[:, None], 1)[:, 0]
        relative = np.clip(own / self.facts["typical"], -0.5, 1.3)
        rank = self._rank_among_seeds(own)
        facts: dict[str, Vector] = {"likeness": relative, "likeness_by_seeds": relative * self.facts["seeds"]}
        facts |= {"rank": rank - 0.5, "log_rank": np.log(rank + 0.01)}
        if words is not None and self.facts["unseeded"]:
            facts["odds"] = np.take_along_axis(words, logits.argmax(1)[:, None], 1)[:, 0] + 4
        return logits, {**self.facts, **facts}

    def _rank_among_seeds(self, likeness: Vector) -> Vector:
        """A smooth conformal p-value: the share of held-out seeds that are less like their class. 0.5 without any."""
        below = logistic((likeness[:, None] - self.seed_likeness) / (_RANK_SOFTNESS * self.facts["typical"])).sum(1)
        return ((below + _RANK_PRIOR / 2) / (len(self.seed_likeness) + _RANK_PRIOR)).astype(np.float32)

    def chances(self, images: Embedding, weights: Weights, words: Matrix | None = None) -> Matrix:
        """(m, k) chances of each class. What a row lacks of 1 is the chance of none of these."""
        logits, facts = self.features(images, words)
        sharpness = np.float32(np.exp(weighted_sum(weights["classes.slope"], self.facts)))
        return softmax(sharpness * logits, 1) * logistic(weighted_sum(weights["classes.member"], facts))[:, None]


def joined(views: dict[str, Matrix], scales: dict[str, float]) -> Matrix:
    """The point of each image."""
    return np.hstack([views[view] * np.float32(scale) for view, scale in scales.items()])


def _kernel(left: Matrix, right: Matrix, sharpness: float) -> Matrix:
    return np.expm1(np.float32(sharpness) * (left @ right.T)) / np.float32(np.expm1(sharpness))


def _targets(inverse: Matrix, yes: Mask, no: Mask) -> Matrix:
    """Centred memberships. An image known only by rejections takes the classes that the other answers suggest."""
    level, confirmed = np.float32(1 / yes.shape[1]), yes.any(1, keepdims=True)
    targets = np.where(confirmed, yes, np.where(no, 0, level)).astype(np.float32) - level
    for _ in range(0 if confirmed.all() else 2):
        held_out = targets - inverse @ targets / inverse.diagonal()[:, None]
        targets = np.where(confirmed, targets, softmax(np.where(no, np.float32(-1e9), 8 * held_out), 1) * ~no - level)
    return targets


def _name_gains(background: Matrix, judged: Matrix, yes: Mask, w: dict[str, float]) -> Vector:
    """Names count as far as they classify the seeds. A class without a seed has only its name."""
    named = background.any(0)
    deviation = (background - background.mean(0))[:, named].std() + _SMALL if named.any() else 1
    seeded = yes.sum(1) > 0
    right = (judged[seeded] - background.mean(0)).argmax(1) == yes[seeded].argmax(1)
    trust = w["name"] * ((right.sum() + 1) / (len(right) + 2)) ** 2 / (1 + len(right) / yes.shape[1]) ** 0.5
    return (named * np.where(yes.any(0), trust, max(trust, 1)) / deviation).astype(np.float32)


def _facts(basis: Basis, yes: Mask, held_out: Vector, centroids: Matrix) -> dict[str, float]:
    """How near held-out seeds, and the background's images, lie to a class. Their gap tells how much the set covers."""
    nearest = (basis.points @ centroids.T).max(1)
    low, middle, high = np.quantile(nearest, [0.1, 0.4, 0.8])
    typical = max(float((held_out.sum() + high) / (len(held_out) + 1)), 0.05)
    return {
        "bias": 1.0,
        "seeds": float(np.log1p(min(yes.sum() / yes.shape[1], 30))),
        "classes": float(np.log(yes.shape[1] / 10)),
        "held_out": float(len(held_out) > 0),
        "unseeded": float(not yes.any()),
        "typical": typical,
        "background_low": float(min(low / typical, 1.3)),
        "background_middle": float(min(middle / typical, 1.3)),
    }
