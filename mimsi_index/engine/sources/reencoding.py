"""Moving an index to another encoder: the new vectors fill the spare slot, and one commit switches to them."""

from __future__ import annotations

import dataclasses
import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from mimsi_index.arrays import Rows, chunks
from mimsi_index.encoders import Encoder
from mimsi_index.engine.catalog import catalog, pixels
from mimsi_index.engine.catalog.features import fit_to
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.methods import texts
from mimsi_index.engine.retrieval import upkeep
from mimsi_index.engine.snapshots import encoding
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.engine.sources import work
from mimsi_index.errors import InvalidInput, NotFound, UnreadableImage
from mimsi_index.results import ReencodeReport
from mimsi_index.store import EncoderRecord, ImageRecord, layout
from mimsi_index.store.scenes import Footage, Window

logger = logging.getLogger(__name__)
logger.addHandler(logging.NullHandler())  # or Python would print the warning for a host that set up no logging


@dataclass(frozen=True)
class _Image:
    row: int
    record: ImageRecord
    vector_hash: int  # of its old vector, to notice a replacement


def reencode(engine: Engine, workers: work.Workers, wanted: encoding.Choice, options: dict[str, Any]) -> ReencodeReport:
    if wanted == encoding.VECTORS:
        raise InvalidInput('"vectors" encodes nothing. Create a new index for your own vectors, and import the labels.')
    target = encoding.describe(wanted, None, options)
    own = wanted if isinstance(wanted, Encoder) else None
    encoder = encoding.resolve(target, own, options, engine.path)
    report = ReencodeReport()
    if not _begin(engine, target):
        return report
    waiting: dict[int, tuple[str, str]] = {}

    def commit(batch: list[tuple[_Image, work.Outcome]]) -> None:
        waiting.update({image.row: (image.record.id, why) for image, why in batch if isinstance(why, str)})
        with engine.learn() as view:
            upcoming, live = _upcoming(view, target), view.live
            done = [(image, result) for image, result in batch if isinstance(result, work.Result) and live[image.row]]
            hashes = _vector_hashes(view, np.array([image.row for image, _ in done], np.int64))
            same = {
                image.row: result for (image, result), now in zip(done, hashes, strict=True) if now == image.vector_hash
            }
            if same:
                features, boxes = work.joined(list(same.values()))
                features = fit_to(upcoming, features, engine.path)
                view.txn.put_features(upcoming, list(same), layout.encoded(upcoming, features), boxes)
        report.encoded += len(same)

    while True:  # others may add images meanwhile
        with engine.read() as view:
            rows = np.setdiff1d(_lacking(view, target), list(waiting)).astype(np.int64)
        if len(rows):
            workers.advance(expected=len(rows))
            workers.run(encoder, _tasks(engine, rows, encoder.size), commit)
        elif (left_out := _switch(engine, target, waiting)) is not None:
            break
    engine.own_encoder = own
    engine.options = dataclasses.replace(engine.options, encoder_options=options)
    upkeep.after_write(engine)
    with engine.read() as view:
        texts.store(view, subjects.every(view, subjects.CONCEPT))
    report.waiting = [waiting[row] for row in left_out]
    return report


def _begin(engine: Engine, target: EncoderRecord) -> bool:
    """Keep what an earlier call made for this encoder, and drop what it made for another. Says if there is work."""
    with engine.learn() as view:
        header = view.header
        needed = target.identity != header.encoder.identity
        if header.next_encoder is None or header.next_encoder.identity != target.identity:
            slot = 1 - header.encoder.slot
            view.txn.delete_features(slot)
            header.next_encoder = dataclasses.replace(target, slot=slot) if needed else None
        else:
            header.next_encoder.options = target.options
    return needed


def _tasks(engine: Engine, rows: Rows, size: int | None) -> Iterator[tuple[_Image, work.Task | str]]:
    """An edited file waits for a rescan too, which decides whether it is still the same image."""
    for part in chunks(rows, CHUNK):
        with engine.read() as view:
            part = part[view.live[part]]
            own = list(map(_Image, part.tolist(), view.records(part), _vector_hashes(view, part)))
        scenes: dict[tuple[bytes, bytes | None], list[_Image]] = defaultdict(list)
        films: dict[tuple[bytes | None, bytes], list[_Image]] = defaultdict(list)
        for image in own:
            if image.record.is_frame:
                films[image.record.scene, Footage.unpack(cast(bytes, image.record.fingerprint)).digest].append(image)
                continue
            if image.record.scene is not None:
                scenes[image.record.scene, image.record.fingerprint].append(image)
                continue
            try:
                yield image, work.task_for(pixels.source(engine, image.record, edited=False))
            except NotFound as error:
                yield image, str(error)
        for cut in scenes.values():
            yield from _tile_tasks(engine, cut)
        for frames in films.values():
            yield from _frame_tasks(frames, size)


def _frame_tasks(frames: list[_Image], size: int | None) -> Iterator[tuple[_Image, work.Task | str]]:
    left = {cast(list[int], image.record.window)[0]: image for image in frames}
    try:
        for time, picture in pixels.frames(frames[0].record, list(left), size):
            yield left.pop(time), work.Task(picture)
    except (NotFound, UnreadableImage) as error:
        yield from ((image, str(error)) for image in left.values())


def _tile_tasks(engine: Engine, cut: list[_Image]) -> Iterator[tuple[_Image, work.Task | str]]:
    left = {cast(Window, tuple(image.record.window or ())): image for image in cut}
    try:
        with pixels.scene_of(engine, cut[0].record) as (scene, rendering):
            for window, picture in scene.tiles(list(left), rendering.value_range):
                yield left.pop(window), "It has too little data." if picture is None else work.Task(picture)
    except (NotFound, UnreadableImage) as error:
        yield from ((image, str(error)) for image in left.values())


def _switch(engine: Engine, target: EncoderRecord, waiting: dict[int, tuple[str, str]]) -> list[int] | None:
    """Returns the rows left out; or None, and changes nothing, if there are others still to encode."""
    with upkeep.exclusive(engine), engine.write() as view:
        header, lacking = view.header, _lacking(view, target).tolist()
        if not waiting.keys() >= set(lacking):
            return None
        if lacking and len(lacking) == header.count:
            raise NotFound(
                f"No picture of {engine.path.name} is within reach, so it stays as it is. {waiting[lacking[0]][1]}"
            )
        removed = np.flatnonzero(view.txn.judged.read(header.rows) & ~view.live)
        if teachers := int(view.has_vectors(removed).sum()):
            logger.warning(
                "%d removed or imported examples have no picture to encode, so they stop teaching. Their answers are "
                "kept, and teach again when the pictures are added.",
                teachers,
            )
        catalog.set_live(view, lacking, False)
        view.txn.delete_features(header.encoder.slot)
        header.encoder, header.next_encoder = _upcoming(view, target), None
        upkeep.start_over(view)
    return lacking


def _lacking(view: View, target: EncoderRecord) -> Rows:
    upcoming, rows = _upcoming(view, target), view.live_rows()
    return np.concatenate([rows[:0], *(part[~view.txn.has_vectors(part, upcoming)] for part in chunks(rows, CHUNK))])


def _upcoming(view: View, target: EncoderRecord) -> EncoderRecord:
    upcoming = view.header.next_encoder
    if upcoming is None or upcoming.identity != target.identity:
        raise InvalidInput(
            f"Another call has re-encoded {view.engine.path.name} meanwhile. Check it with `mimsi info`."
        )
    return upcoming


def _vector_hashes(view: View, rows: Rows) -> list[int]:
    return [hash(vector.tobytes()) for vector in view.txn.stored_vectors(rows)]
