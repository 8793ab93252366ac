"""Pictures under the host's own ids."""

from __future__ import annotations

import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator, Sized
from typing import Any

import numpy as np

from mimsi_index.engine import checks
from mimsi_index.engine.catalog import refs
from mimsi_index.engine.judgments.retries import Attempt
from mimsi_index.engine.retrieval import upkeep
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.sources import ingest, work
from mimsi_index.errors import InvalidInput, UnreadableImage
from mimsi_index.results import AddReport

_NOTHING = object()


def add_images(
    engine: Engine,
    workers: work.Workers,
    ids: Any,
    pictures: Any,
    metadata: Any,
    on_existing: str,
    gps: bool,
    key: str | None,
) -> AddReport:
    names = ingest.checked_ids(ids)
    sources = [pictures] if _is_one_picture(pictures, len(names)) else pictures
    if not isinstance(sources, Iterable):
        raise _no_picture(sources)
    if isinstance(sources, Sized) and len(sources) != len(names):
        raise InvalidInput(f"There are {len(names)} ids but {len(sources)} pictures. Pass one for each id.")
    for source in sources if isinstance(sources, list | tuple) else ():
        if not _is_one_picture(source):
            raise _no_picture(source)
    each = dict(zip(names, checks.metadata_each(metadata, len(names)), strict=True))
    attempt = Attempt(key, "add_images", names, sources, list(each.values()), on_existing, gps)
    with engine.read() as view:
        record = view.header.encoder
        report, settled = _resumed(view, attempt, names)
        pending = [name for name in names if name not in settled]
        ingest.check_existing(view, pending, on_existing)
        kept = {name for name in pending if on_existing == "skip" and refs.find(view, name) is not None}
    report.unchanged += len(kept)
    settled |= kept

    def tasks() -> Iterator[tuple[str, work.Task | str | None]]:
        for name, source in itertools.zip_longest(names, sources, fillvalue=_NOTHING):
            if not isinstance(name, str) or source is _NOTHING:
                raise InvalidInput(f"There are {len(names)} ids but another number of pictures. Pass one for each id.")
            yield name, None if name in settled else work.task_for(source, describe=True, gps=gps)

    def commit(batch: list[tuple[str, work.Outcome]]) -> None:
        report.skipped += [(name, reason) for name, reason in batch if isinstance(reason, str)]
        if done := {name: result for name, result in batch if isinstance(result, work.Result)}:
            features, boxes = work.joined(list(done.values()))
            with engine.write() as view:
                ingest.require_encoder(view, record.identity)
                own, photo = [each[name] for name in done], [result.metadata for result in done.values()]
                prints = [result.fingerprint for result in done.values()]
                ingest.store_images(view, list(done), features, boxes, own, on_existing, report, photo, prints)
                if attempt.has_key:
                    settled.update(done)
                    bits = np.packbits([name in settled for name in names]).tobytes()
                    attempt.record(view, [dataclasses.replace(report, skipped=[]), bits])

    workers.advance(expected=len(names))
    workers.run(engine.encoder(record), tasks(), commit)
    failed = dict(report.skipped)
    if names and len(failed) == len(names):
        raise UnreadableImage(f"The picture of {names[0]!r} was not added. {failed[names[0]]}")
    report.ids = [name for name in names if name not in failed]
    upkeep.after_write(engine)
    return report


def _resumed(view: View, attempt: Attempt, names: list[str]) -> tuple[AddReport, set[str]]:
    """The counts of an earlier try with the same key, and the ids that it has dealt with."""
    if not attempt.was_stored(view):
        return AddReport(), set()
    report, bits = attempt.result(view)
    return report, set(itertools.compress(names, np.unpackbits(np.frombuffer(bits, np.uint8))))


def _is_one_picture(value: Any, ids: int = 1) -> bool:
    from PIL.Image import Image

    if isinstance(value, np.ndarray):  # or else a stack of pictures
        return ids == 1 and (value.ndim < 3 or (value.ndim == 3 and (len(value) > 1 or value.shape[2] <= 4)))
    return isinstance(value, str | os.PathLike | bytes | bytearray | memoryview | Image) or hasattr(value, "read")


def _no_picture(value: Any) -> InvalidInput:
    return InvalidInput(
        "A picture is bytes, a binary file object, a PIL image, a path or a (height, width, channels) array, "
        f"not this {type(value).__name__}."
    )
