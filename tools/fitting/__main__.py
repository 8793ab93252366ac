"""Write the default learner's weights, and for each collection the weights of a fit that leaves it out.

python -m tools.fitting

The first go into the package. The others go into the benchmarks' cache, where the quality benchmarks find them. The
simulated user's questions are chosen by the weights in place, so a fit that follows a change of the learner's form
should be run twice.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import TypeVar

from mimsi_index.learn.auto import weights as shipped
from mimsi_index.learn.auto.weights import Weights
from tools.data.datasets import COLLECTIONS, SINGLE_LABEL
from tools.fitting import classes, held_out, mix, rivals, teaching, thresholds
from tools.fitting.simulated_index import Labelled, SimulatedIndex

T = TypeVar("T")

SIMULATED = *COLLECTIONS, "corel1k"  # the last has few and common classes, and serves the calibration only
_CONCEPTS = 48


def main() -> None:
    states = {}
    for seed, name in enumerate(SIMULATED):
        labelled = Labelled.load(name)
        concepts = _CONCEPTS if len(labelled.words) > 20 else _CONCEPTS // 2
        states[name] = teaching.simulate(labelled, _in_place(name), seed, concepts, boxes=name == "ade20k")
        print(f"{name}: {len(states[name]):,} states", flush=True)
    fits = fit_concepts(states)
    for left_out, weights in fit_sets_and_rivals(fits).items():
        path = Path(shipped.__file__).with_name("weights.json") if left_out is None else held_out.file(left_out)
        path.write_text(json.dumps(fits[left_out] | weights, indent=1) + "\n", "utf-8")
        print(path)


def fit_concepts(states: dict[str, list[teaching.State]]) -> dict[str | None, Weights]:
    """By the collection that is left out."""
    fits: dict[str | None, Weights] = {left_out: {} for left_out in (*COLLECTIONS, None)}
    for table, has_bags in ("mix", True), ("mix_without_bags", False):
        rankings = {name: mix.rankings([s for s in states[name] if s.has_bags == has_bags]) for name in COLLECTIONS}
        for left_out, weights in fits.items():
            weights |= mix.fit(_without(left_out, rankings), table)
    for left_out, weights in fits.items():
        weights |= thresholds.fit([thresholds.graded(s, weights) for own in _without(left_out, states) for s in own])
    return fits


def fit_sets_and_rivals(fits: dict[str | None, Weights]) -> dict[str | None, Weights]:
    sets, contests = {}, {}
    for name in SIMULATED:
        index = SimulatedIndex(Labelled.load(name))
        index.read(index.labelled.words)
        contests[name] = list(rivals.simulate(index, fits[_family(name)]))
        if name in (*SINGLE_LABEL, "corel1k"):
            sets[name] = classes.simulate(index)
    return {
        left_out: classes.fit(_without(left_out, sets))
        | rivals.fit([contest for own in _without(left_out, contests) for contest in own])
        for left_out in fits
    }


def _family(name: str) -> str:
    """The two Corel collections may share photographs, so they are left out together."""
    return "corel5k" if name == "corel1k" else name


def _without(left_out: str | None, by_collection: dict[str, T]) -> list[T]:
    return [value for name, value in by_collection.items() if _family(name) != left_out]


def _in_place(name: str) -> Weights:
    return held_out.weights(_family(name)) if held_out.file(_family(name)).exists() else shipped.fitted()


if __name__ == "__main__":
    main()
