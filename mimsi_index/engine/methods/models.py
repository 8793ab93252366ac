"""From subjects to their models, whichever method each uses. This holds the one table of methods."""

from __future__ import annotations

import functools
import pkgutil
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from mimsi_index.arrays import Features, Mask, Matrix, Rows, Vector
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.methods.auto import concepts as default
from mimsi_index.engine.methods.protocol import ClassModel, ConceptModel
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.store import Subject

T = TypeVar("T")

# A method's code is imported when a subject first uses it.
METHODS = {
    (subjects.CONCEPT, "auto"): "auto.concepts:MixtureModel",
    (subjects.CONCEPT, "lnp"): "lnp.concepts:PropagationModel",
    (subjects.CLUSTER_SET, "auto"): "auto.classes:ClassifierModel",
    (subjects.CLUSTER_SET, "cm"): "cm.classes:CenterModel",
}


def checked_method(kind: str, name: object) -> str:
    known = [method for own_kind, method in METHODS if own_kind == kind]
    if name not in known:
        raise InvalidInput(f"There is no method {name!r} for {kind}s. Choose {' or '.join(known)}.")
    return str(name)


def reads_class_names(method: str) -> bool:
    return bool(_model_class(subjects.CLUSTER_SET, checked_method(subjects.CLUSTER_SET, method)).reads_names)


def of_cluster_set(view: View, cluster_set: Subject) -> ClassModel:
    return _model_class(subjects.CLUSTER_SET, cluster_set.settings.method)(view, cluster_set)


def of_concepts(view: View, concepts: Sequence[Subject], *, in_full: bool = False) -> list[ConceptModel]:
    """Of concepts or examples. Needs a live image."""
    return _by_method(
        concepts,
        lambda concept: _model_class(subjects.CONCEPT, concept.settings.method),
        lambda method, places: method.fit(view, [concepts[place] for place in places], in_full=in_full),
    )


def of_name(view: View, name: str) -> ConceptModel:
    """The concept of that name or, if there is none, a text search that stores nothing."""
    concept = subjects.find(view, subjects.CONCEPT, name)
    if concept is None:
        return default.of_phrase(view, name)
    (model,) = of_concepts(view, [concept])
    if not model.relevant.any():
        model.require_text()
    return model


def of_examples(view: View, examples: Features, relevant: Mask) -> ConceptModel:
    """A concept that lasts for one call, taught by pictures that need not be in the index."""
    return default.of_examples(view, examples, relevant)


def scores(models: Sequence[ConceptModel], rows: Rows) -> Matrix:
    """Each model's `scores`; (len(rows), len(models)). Models of one method share the work."""
    columns = _by_method(models, type, lambda method, places: method.scores_of([models[p] for p in places], rows).T)
    return np.array(columns, np.float32).reshape(len(models), len(rows)).T


def outside_scores(models: Sequence[ConceptModel], images: Features) -> Matrix:
    """As `scores`, for images that are not in the index."""
    columns = _by_method(models, type, lambda method, own: method.outside_scores_of([models[p] for p in own], images).T)
    return np.array(columns, np.float32).reshape(len(models), len(images)).T


def held_out_scores(models: Sequence[ConceptModel], folds: Sequence[Rows], grouped: bool) -> list[Vector]:
    def of_method(method: type[ConceptModel], places: list[int]) -> list[Vector]:
        return method.held_out_scores_of([models[p] for p in places], [folds[p] for p in places], grouped)

    return _by_method(models, type, of_method)


def rivalry(models: Sequence[ConceptModel]) -> Matrix:
    """(k, k), as `ConceptModel.rivalry_of`. Models of different methods are no rivals."""
    found = np.zeros((len(models), len(models)), np.float32)

    def fill(method: type[ConceptModel], places: list[int]) -> list[int]:
        found[np.ix_(places, places)] = method.rivalry_of([models[place] for place in places])
        return places

    _by_method(models, type, fill)
    return found


def refit(view: View, wanted: Sequence[Subject], *, in_full: bool = False, searched: bool = False) -> None:
    """Bring stored models up to date, so that no process has to fit them. `searched` also stores their best images."""
    if not view.header.count:
        return
    concepts = [subject for subject in wanted if subject.kind != subjects.CLUSTER_SET]
    for model in of_concepts(view, concepts, in_full=in_full):
        if searched:
            model.prepare()
    for subject in wanted:
        if subject.kind == subjects.CLUSTER_SET:
            of_cluster_set(view, subject)


def refit_afterwards(view: View, number: int) -> None:
    """In a write: learn from a subject's new entry once that is safely committed."""

    def learn() -> None:
        with view.engine.read() as later:
            if (subject := later.txn.subjects.get(number)) and subject.exists:
                refit(later, [subject])

    view.afterwards.append(learn)


@functools.cache
def _model_class(kind: str, method: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{METHODS[kind, method]}")


def _by_method(
    items: Sequence[T], method_of: Callable[[T], Hashable], call: Callable[[Any, list[int]], Any]
) -> list[Any]:
    """One result an item, from one call a method. A call takes the method and the positions of its items."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for place, item in enumerate(items):
        groups[method_of(item)].append(place)
    results: dict[int, Any] = {}
    for method, places in groups.items():
        results |= zip(places, call(method, places), strict=True)
    return [results[place] for place in range(len(items))]
