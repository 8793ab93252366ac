"""How much each part counts: the answers weigh the parts.

Parts are z-scored on the background. The log weight of a part is its bias plus, for each of its traits, a weighted sum
of a few facts about the part, the answers and the collection.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Vector
from mimsi_index.learn.auto.logistic import logistic
from mimsi_index.learn.auto.parts import Answers, Parts
from mimsi_index.learn.auto.probes import softmax
from mimsi_index.learn.auto.space import Background
from mimsi_index.learn.auto.weights import Weights, weighted_sum

# How much of each trait a part has.
TRAITS: dict[str, dict[str, float]] = {
    "name_whole": {"name": 1},
    "name_region": {"name": 1, "region": 1},
    "name_graph": {"name": 1, "graph": 1},
    "like_global": {"yeses": 1},
    "like_global_graph": {"yeses": 1, "graph": 1},
    "like_joint_graph": {"yeses": 1, "graph": 1, "middle": 0.5},
    "like_middle_graph": {"yeses": 1, "graph": 1, "middle": 1},
    "region_density": {"yeses": 1, "region": 1, "probe": 1},
    "region_contrast": {"yeses": 1, "region": 1, "probe": 1, "ridge": 1},
    "yes_meaning": {"yeses": 1, "ridge": 1},
    "yes_look": {"yeses": 1, "ridge": 1, "middle": 1},
    "no_meaning": {"noes": 1},
    "no_look": {"noes": 1, "middle": 1},
}
_MOST_ANSWERS = 256  # the simulations go little further, so beyond it the answers correct the mix
_PRIOR_STRENGTH = 30.0
_LEAST_DEVIATION = np.float32(1e-4)


@dataclass(frozen=True)
class Standardised:
    """The z-scores of P parts: (P, b) on the background, with judged images held out, and (P, n) of the answers."""

    parts: list[str]
    means: Vector
    deviations: Vector
    background: Matrix
    held_out: Matrix

    @classmethod
    def of(cls, parts: Parts, answers: Answers) -> Standardised:
        names = list(parts.background)
        background = np.stack([parts.background[name] for name in names])
        held_out = np.stack([parts.held_out[name] for name in names])
        means, deviations = background.mean(1), background.std(1) + _LEAST_DEVIATION
        background, held_out = ((scores - means[:, None]) / deviations[:, None] for scores in (background, held_out))
        if answers.relevant.sum() == 1:
            # The only yes cannot be left out, so it keeps the score of the best image that resembles it.
            others = np.delete(background, answers.in_background[1], axis=1).max(1, initial=0)
            learned = np.array(["yeses" in TRAITS[name] for name in names])
            held_out[learned, answers.relevant.argmax()] = others[learned]
        background[:, answers.in_background[1]] = held_out[:, answers.in_background[0]]
        return cls(names, means, deviations, background, held_out)


def mixing_features(
    scores: Standardised, parts: Parts, answers: Answers, background: Background
) -> list[dict[str, float]]:
    """For each part, the facts that decide its weight. Costs O(P b log b + P n log n)."""
    yes, no = int(answers.relevant.sum()), int((~answers.relevant).sum())
    shared = {
        "bias": 1.0,
        "few": 1 / (1 + yes),
        "yeses": float(np.log1p(min(yes, _MOST_ANSWERS))) - 1.5,
        "noes": float(np.log1p(min(no, _MOST_ANSWERS))) - 1.5,
        "look": background.look,
        "variety": background.variety,
        "boxes": 0.0 if answers.boxes is None or not yes else float(answers.boxes[answers.relevant].any(1).mean()),
    }
    named = np.array(["name" in TRAITS[part] for part in scores.parts])
    known = answers.in_background[1][answers.relevant[answers.in_background[0]]]
    ordered = (
        np.sort(np.delete(scores.background, known, axis=1), axis=1)
        if len(known) < len(background.images)
        else scores.background
    )
    retrieval = _retrieval(ordered, scores.held_out[:, answers.relevant])
    judgeable = named | (yes > 1)
    own = {
        "retrieval": judgeable * retrieval * yes / (yes + 2),
        "precision": judgeable * _precision(ordered, scores.held_out[:, answers.relevant]) * yes / (yes + 2),
        "separation": judgeable * _separation(scores.held_out, answers.relevant),
        "tail": ordered[:, -max(ordered.shape[1] // 100, 1) :].mean(1).clip(0, 8) / 3 - 1,
    }
    about_name = {}
    if parts.name is not None:
        about_name = {"meaning": min(parts.name.meaning, 1) - 1, "coherence": parts.name.coherence - 0.6}
        about_name["legibility"] = parts.name.legibility - 1
        about_name["best_odds"] = float(np.sort(parts.name.odds.max(1))[-5:].mean()) / 2 + 1
        about_name["first_retrieval"] = float(retrieval[named].mean()) * (yes == 1)
    return [
        shared | {key: float(values[row]) for key, values in own.items()} | (about_name if named[row] else {})
        for row in range(len(named))
    ]


def shares(weights: Weights, parts: list[str], features: list[dict[str, float]], *, bags: bool = True) -> Vector:
    """The (P,) positive weights of the z-scored parts, which sum to 1. An index without bags has its own table."""
    table = "mix" if bags else "mix_without_bags"
    logits = [
        weights[f"{table}.bias"][part]
        + sum(much * weighted_sum(weights[f"{table}.{trait}"], facts) for trait, much in TRAITS[part].items())
        for part, facts in zip(parts, features, strict=True)
    ]
    return softmax(np.array(logits, np.float32), 0)


def refitted(shares: Vector, held_out: Matrix, relevant: Mask) -> Vector:
    """The shares, corrected by a logistic regression on the (P, n) held-out z-scores once there are many answers.

    The fitted mix is the prior, at whatever scale suits the answers. Costs O(n P^2).
    """
    if len(relevant) <= _MOST_ANSWERS or relevant.all() or not relevant.any():
        return shares
    columns = np.vstack([np.ones(len(relevant)), shares @ held_out, held_out]).astype(np.float64)
    penalty = np.concatenate([[1e-3, 1], np.full(len(shares), _PRIOR_STRENGTH)])
    found = np.zeros(len(columns))
    for _ in range(10):
        chances = logistic(found @ columns)
        curvature = (columns * (chances * (1 - chances))) @ columns.T + np.diag(penalty)
        found += np.linalg.solve(curvature, columns @ (relevant - chances) - penalty * found)
    corrected = np.maximum(found[1] * shares + found[2:], 0)
    return (corrected / corrected.sum()).astype(np.float32) if corrected.any() else shares


def _retrieval(ordered: Matrix, yeses: Matrix) -> Vector:
    """How early each part ranks the held-out yeses in the sorted background: their mean -log share, about -1 to 1."""
    if not yeses.shape[1]:
        return np.zeros(len(ordered))
    b = ordered.shape[1]
    above = b - np.stack([np.searchsorted(row, own) for row, own in zip(ordered, yeses, strict=True)])
    return -np.log((above + 0.5) / (b + 1) + 0.002).mean(1) / 3 - 1


def _precision(ordered: Matrix, yeses: Matrix) -> Vector:
    """The mean z-score of the held-out yeses, as a share of the background's best."""
    if not yeses.shape[1]:
        return np.zeros(len(ordered))
    best = np.maximum(ordered[:, -max(ordered.shape[1] // 100, 1) :].mean(1), 1)
    return (yeses.mean(1) / best).clip(-0.5, 1.5) - 0.5


def _separation(held_out: Matrix, relevant: Mask) -> Vector:
    """How often each part puts a held-out yes above a no, from -1 to 1, shrunk while either is rare."""
    yes, no = int(relevant.sum()), int((~relevant).sum())
    if not yes or not no:
        return np.zeros(len(held_out))
    ranks = held_out.argsort(1).argsort(1)[:, relevant].sum(1)
    pairs = yes * no / (yes + no)
    return (2 * (ranks - yes * (yes - 1) / 2) / (yes * no) - 1) * pairs / (pairs + 3)
