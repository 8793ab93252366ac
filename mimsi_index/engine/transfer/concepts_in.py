"""Concepts and cluster sets from a file, under one receipt.

Their examples become judged images that have been removed. So they teach, are in no result, and follow every rule of
undo, export and erasure.
"""

from __future__ import annotations

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128_hexdigest

from mimsi_index.arrays import NO_ROWS, Features, Matrix, Rows
from mimsi_index.engine import checks
from mimsi_index.engine.catalog import catalog
from mimsi_index.engine.catalog.features import fit_to
from mimsi_index.engine.judgments import class_colors, cluster_sets, log, subjects
from mimsi_index.engine.judgments.retries import once
from mimsi_index.engine.methods import texts
from mimsi_index.engine.snapshots.engine import Engine, writes
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.teaching import classes
from mimsi_index.engine.transfer import feature_arrays
from mimsi_index.errors import InvalidInput, NotFound
from mimsi_index.formats import archive, concept_file, drafts
from mimsi_index.formats.archive import bounded, require
from mimsi_index.formats.concept_file import Taught
from mimsi_index.results import Receipt
from mimsi_index.store import EncoderRecord, Entry, ImageRecord, Subject, layout
from mimsi_index.store.records import NO, YES


@dataclasses.dataclass(frozen=True)
class _Content:
    """`examples` are in the stored form of `encoder`."""

    name: str
    encoder: EncoderRecord
    taught: list[Taught]
    examples: Features | None
    boxes: Matrix | None
    digest: str

    def __str__(self) -> str:
        return self.digest  # by which a retry is known


def import_concepts(
    engine: Engine, source: str | os.PathLike[str], names: Any, user: str | None, key: str | None
) -> Receipt:
    engine.require_writable()
    wanted = None if names is None else [checks.name(name) for name in checks.several(names)]
    return once(_store, key)(engine, _read(drafts.named(source)), wanted, user)


def _read(path: Path) -> _Content:
    with drafts.reading(path) as file, concept_file.reading(file, path) as reader, archive.as_damage(path):
        encoder, taught = feature_arrays.read_encoder(reader.members.manifest["encoder"]), reader.taught()
        sizes = [bounded(size, checks.MAX_REGIONS, "the size of a bag") for size in reader.sizes()]
        for own in taught:
            require(len(own.colors) == len(own.classes), "a class has no colour")
            for example, column, _ in own.answers:
                bounded(example, len(sizes) - 1, "an example")
                bounded(column, max(len(own.classes) - 1, 0), "a class")
            require({box[0] for box in own.boxes} <= {answer[0] for answer in own.answers}, "a box has no answer")
        examples, boxes = None, None
        if sizes:
            examples, boxes = feature_arrays.read(reader.members, concept_file.EXAMPLES, encoder, sizes)
    digest = xxh3_128_hexdigest(repr(taught).encode() + (b"" if examples is None else examples.vectors.tobytes()))
    return _Content(path.name, encoder, taught, examples, boxes, digest)


@writes
def _store(view: View, content: _Content, names: list[str] | None, user: str | None) -> Receipt:
    _require_same_encoder(view, content)
    taught = _chosen(content, names)
    used = np.unique([example for own in taught for example, _, _ in own.answers]).astype(np.int64)
    rows = dict(zip(used.tolist(), _put_examples(view, content, used).tolist(), strict=True))
    entries = {}
    for own in taught:
        subject = subjects.obtain(view, subjects.CLUSTER_SET if own.classes else subjects.CONCEPT, own.name)
        entries[subject.number] = _set_entry(view, subject, own, rows) if own.classes else _entry(subject, own, rows)
    texts.store_afterwards(view, list(entries))
    return log.append(view, "import concepts", user, entries)


def _require_same_encoder(view: View, content: _Content) -> None:
    ours, theirs, index = view.header.encoder, content.encoder, view.engine.path.name
    if ours.identity != theirs.identity:
        raise InvalidInput(
            f"{content.name} was taught with the encoder {theirs.identity!r}, but {index} holds vectors of "
            f"{ours.identity!r}. Move one of the two indexes to the other's encoder with `mimsi reencode`; if that is "
            "the one that was taught, export its concepts again."
        )
    if ours.metric != theirs.metric or ours.dimension not in (0, theirs.dimension):
        raise InvalidInput(
            f"{content.name} was taught on {theirs.dimension}-d vectors under {theirs.metric}, which {index} does not "
            "hold. Import it into an index of the same embeddings."
        )


def _chosen(content: _Content, names: list[str] | None) -> list[Taught]:
    held = {subjects.canonical(own.name) for own in content.taught}
    for name in names or ():
        if subjects.canonical(name) not in held:
            raise NotFound(f"{content.name} has no concept or cluster set called {name!r}.")
    wanted = held if names is None else set(map(subjects.canonical, names))
    if not wanted:
        raise InvalidInput("There is nothing to import. Name at least one concept, or leave the names out.")
    return [own for own in content.taught if subjects.canonical(own.name) in wanted]


def _put_examples(view: View, content: _Content, used: Rows) -> Rows:
    """An example's id comes from its vector, so importing it again adds nothing."""
    if content.examples is None or not len(used):
        return NO_ROWS
    encoder = view.header.encoder
    ids = [catalog.EXAMPLE_PREFIX + xxh3_128_hexdigest(vector.tobytes()) for vector in content.examples.vectors[used]]
    rows, firsts, places = np.unique(
        catalog.register(view, [ImageRecord(name) for name in ids]), return_index=True, return_inverse=True
    )
    stored, boxes = content.examples.take(used[firsts]), None
    if content.examples.bags is not None and content.boxes is not None:
        boxes = dataclasses.replace(content.examples.bags, regions=content.boxes).take(used[firsts]).regions
    features = fit_to(encoder, layout.decoded(content.encoder, stored), view.engine.path)
    shapes = ((own.region_dimension, own.middle_dimension, own.region_bits) for own in (encoder, content.encoder))
    if len(set(shapes)) > 1:
        stored = layout.encoded(encoder, features)
    catalog.put_stored_features(view, rows.tolist(), stored, boxes)
    catalog.set_live(view, rows.tolist(), False)
    return rows[places]


def _entry(concept: Subject, taught: Taught, rows: dict[int, int]) -> Entry:
    """A concept that exists keeps its own settings, so a private search stays private."""
    settings: dict[str, Any] = {} if concept.exists else {"hidden": False}
    if not concept.exists and taught.prompt is not None:
        settings["prompt"] = checks.name(taught.prompt, "A prompt")
    if not concept.exists and taught.threshold is not None:
        settings["threshold"] = checks.number(taught.threshold, "threshold", 0, 1)
    boxes = [[rows[example], *checks.box(box)] for example, *box in taught.boxes]
    return Entry(settings, _answer_table(taught, rows, [0]), boxes)


def _set_entry(view: View, cluster_set: Subject, taught: Taught, rows: dict[int, int]) -> Entry:
    """A set that exists gains the classes that it lacks."""
    ours = zip(cluster_sets.class_names(cluster_set), cluster_set.classes, strict=True)
    labels = {subjects.canonical(name): label for name, (label, _) in ours}
    theirs = {
        subjects.canonical(name): (name, color) for name, color in zip(taught.classes, taught.colors, strict=True)
    }
    new = {key: own for key, own in theirs.items() if key not in labels}
    if len(labels) + len(new) > classes.MAX_CLASSES:
        raise InvalidInput(f"The cluster set {taught.name!r} would have more than {classes.MAX_CLASSES:,} classes.")
    labels |= zip(new, cluster_sets.new_labels(view, cluster_set, new), strict=True)
    return Entry(
        answers=_answer_table(taught, rows, [labels[subjects.canonical(name)] for name in taught.classes]),
        added_classes=[(labels[key], cluster_sets.checked_name(name)) for key, (name, _) in new.items()],
        colors=[(labels[key], class_colors.checked(color)) for key, (_, color) in new.items()],
    )


def _answer_table(taught: Taught, rows: dict[int, int], labels: list[int]) -> np.ndarray:
    table = [(rows[example], labels[column], YES if yes else NO) for example, column, yes in taught.answers]
    return np.array(table, np.int32).reshape(-1, 3)
