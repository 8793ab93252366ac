"""Storing a file that gives several images. Each has a window of the file, and a digest that follows from that."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

import numpy as np

from mimsi_index.engine.catalog import catalog, identity
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.sources import work
from mimsi_index.engine.sources.files import File
from mimsi_index.engine.sources.links import Links
from mimsi_index.store import ImageRecord
from mimsi_index.store.ledger import Entry
from mimsi_index.store.scenes import SceneRecord, Scenes, Window


def key_for(links: Links, file: File, is_edit_of: Callable[[SceneRecord], bool]) -> bytes:
    """The owner of these bytes; or the one at this path, if they are an edit of it; or else a new key."""
    if key := links.scenes.key_of(file.digest):
        return key
    if (key := cast(bytes | None, links.overwritten(file.path))) and is_edit_of(cast(SceneRecord, links.record(key))):
        return key
    key = file.digest
    while links.scenes.get(key) is not None:
        key = identity.derived(key)
    return key


def store(
    links: Links,
    file: File,
    key: bytes,
    record: SceneRecord,
    outcomes: dict[Window | None, work.Outcome],
    position: Callable[[Window], dict[str, Any]],
) -> dict[int, work.Result]:
    """`Source.store` for such a file. `position` gives a new image's metadata. A part without a result is removed."""
    windows = [window for window in outcomes if window]
    encoded = {window: result for window in windows if isinstance(result := outcomes[window], work.Result)}
    known = links.scenes.get(key)
    if known is None and not encoded:
        return {}
    record = links.records[key] = dataclasses.replace(record, paths=known.paths if known else [], done=None in outcomes)
    if known is not None and known.digest != file.digest:
        links.keep_only(file.path, key)
    links.link(file.path, Entry(links.scan.stamps[file.path], key))
    links.store()
    tops = [top for _, top, _, _ in windows]
    placed = links.scenes.tiles(key, min(tops), max(tops)) if tops else {}
    images = _images(links.view, {window: placed.get(window) for window in encoded}, file.digest, position)
    for window, image in images.items():
        image.metadata |= links.scan.metadata_for(file.path)
        image.paths, image.fingerprint, image.scene, image.window = record.paths, record.look, key, list(window)
    rows = catalog.register(links.view, list(images.values()))
    links.view.txn.digests.put_many(
        {cast(bytes, own.digest): row for own, row in zip(images.values(), rows, strict=True)}
    )
    links.scenes.put_tiles(key, dict(zip(images, rows, strict=True)))
    catalog.remove(links.view, np.array([placed[window] for window in placed.keys() & windows - encoded.keys()], int))
    return dict(zip(rows, encoded.values(), strict=True))


def live_images(view: View, files: Iterable[File]) -> Iterator[tuple[bytes, int, str]]:
    """`Source.images` for such files."""
    scenes = Scenes(view.txn)
    for file in files:
        key = scenes.key_of(file.digest)
        rows = [row for row in scenes.tiles(key).values() if view.live[row]] if key else []
        yield from ((file.path, row, name) for row, name in zip(rows, view.ids(np.array(rows)), strict=True))


def _images(
    view: View, rows: dict[Window, int | None], content: bytes, position: Callable[[Window], dict[str, Any]]
) -> dict[Window, ImageRecord]:
    """The records of windows, given with their rows where they have any. A removed image gets its id back."""
    txn, live = view.txn, view.live
    images: dict[Window, ImageRecord] = {}
    names: set[str] = set()
    for window, row in rows.items():
        digest = identity.derived(content, *window)
        if row is None and (removed := txn.digests.get(digest)) is not None and not live[removed]:
            row = removed
        if row is None:
            name = identity.fresh_id(digest, lambda name: name in names or txn.ids.get(name) is not None)
            names.add(name)
            image = ImageRecord(name, position(window))
        else:
            (image,) = view.records([row])
            identity.drop_digest(txn, image, row)
        image.digest, images[window] = digest, image
    return images
