"""Concepts and cluster sets into a file: their answers with the examples' vectors, and a model that needs no index."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np

from mimsi_index.arrays import NO_ROWS, Rows
from mimsi_index.engine import checks
from mimsi_index.engine.judgments import class_colors, cluster_sets, subjects, votes
from mimsi_index.engine.methods.auto import exporting
from mimsi_index.engine.methods.tags import rivalry
from mimsi_index.engine.snapshots import encoding
from mimsi_index.engine.snapshots.engine import reads
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.transfer import feature_arrays, tags
from mimsi_index.errors import InvalidInput
from mimsi_index.formats import archive, concept_file, drafts
from mimsi_index.formats.concept_file import Taught
from mimsi_index.learn.auto import microaggregation
from mimsi_index.results import ConceptsReport
from mimsi_index.store import EncoderRecord, Subject
from mimsi_index.store.records import LEARNED

MOST_EXAMPLES = 1024  # of a concept or a cluster set

_SEED = 0


@reads
def export(view: View, target: str | os.PathLike[str], names: Any, overwrite: bool) -> ConceptsReport:
    path, chosen = drafts.named(target), _chosen(view, names)
    with archive.writing(path, overwrite) as out:
        model = exporting.standalone(view, chosen, rivalry)
        tallies = [_thinned(votes.teaching(view, subject)) for subject in chosen]
        rows = np.unique(np.concatenate([NO_ROWS, *(tally.rows for tally in tallies)]))
        sizes = feature_arrays.write(view, out, concept_file.EXAMPLES, rows)
        taught = [_taught(view, subject, tally, rows) for subject, tally in zip(chosen, tallies, strict=True)]
        concept_file.write(out, _without_paths(view.header.encoder), taught, sizes, model, LEARNED)
    hidden = tags.hidden_left_out(view, chosen)
    written, sampled = [subject.name for subject in chosen], microaggregation.exposed(model.space)
    return ConceptsReport(written, len(rows), sampled, hidden, path.stat().st_size)


def _chosen(view: View, names: Any) -> list[Subject]:
    """The concepts, and then the cluster sets."""
    found = tags.visible(view) if names is None else [tags.get(view, name) for name in checks.several(names)]
    if not found:
        raise InvalidInput(
            f"{view.engine.path.name} has no tag or cluster set to export. A search that was taught by feedback is "
            "private: name it to export it."
        )
    if not view.header.count:
        raise InvalidInput(f"{view.engine.path.name} holds no images, which its models rest on. Add some first.")
    return sorted({own.number: own for own in found}.values(), key=lambda own: own.kind == subjects.CLUSTER_SET)


def _thinned(tally: votes.Tally) -> votes.Tally:
    """At most `MOST_EXAMPLES`, drawn from each class, and from the noes, in turn."""
    groups = np.where(tally.yes.any(1), tally.yes.argmax(1), -1)
    order = np.lexsort((np.random.default_rng(_SEED).random(len(groups)), groups))
    turns = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    kept = np.zeros(len(order), bool)
    kept[order[np.argsort(turns, kind="stable")[:MOST_EXAMPLES]]] = True
    return tally.take(kept)


def _taught(view: View, subject: Subject, tally: votes.Tally, examples: Rows) -> Taught:
    """A yes for one class stands for its noes to all the others."""
    places, given = np.searchsorted(examples, tally.rows).tolist(), votes.answers(view, subject)
    said = np.argwhere(tally.yes | (tally.no & ~tally.yes.any(1, keepdims=True))).tolist()
    answers = [(places[row], column, int(tally.yes[row, column])) for row, column in said]
    if subject.kind == subjects.CLUSTER_SET:
        return Taught(
            subject.name, answers, classes=cluster_sets.class_names(subject), colors=class_colors.of(view, subject)
        )
    regions = zip(places, map(given.box, tally.sources[:, 0].tolist()), strict=True)
    boxes = [(place, *box) for place, box in regions if box]
    return Taught(subject.name, answers, boxes, subject.settings.prompt or None, subject.settings.threshold)


def _without_paths(encoder: EncoderRecord) -> dict[str, Any]:
    """A model in a folder becomes one that the reader must supply."""
    described = feature_arrays.described(encoder)
    if Path(encoder.name).is_absolute():
        return described | {"name": encoding.CUSTOM, "options": {}}
    return described | {"options": {name: value for name, value in encoder.options.items() if name != "model_dir"}}
