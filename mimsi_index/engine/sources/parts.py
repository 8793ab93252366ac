"""Storing a file that gives several images. Each has a place in the file, and a digest that follows from that."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, cast

import numpy as np

from mimsi_index.engine.catalog import catalog, identity
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.sources import work
from mimsi_index.engine.sources.files import File
from mimsi_index.engine.sources.links import Links
from mimsi_index.store import ImageRecord
from mimsi_index.store.ledger import Entry
from mimsi_index.store.scenes import FilmRecord, SceneRecord, files_in_parts

Place = tuple[int, ...]  # a tile's window, or a frame's moment


def key_for(links: Links, file: File, is_edit_of: Callable[[bytes], bool]) -> bytes:
    """The owner of these bytes; or the one at this path, if they are an edit of it; or else a new key."""
    if key := links.files.key_of(file.digest):
        return key
    if (key := cast(bytes | None, links.overwritten(file.path))) and is_edit_of(key):
        return key
    key = file.digest
    while links.files.get(key) is not None:
        key = identity.derived(key)
    return key


def store(
    links: Links,
    file: File,
    entry: Entry,
    record: SceneRecord | FilmRecord,
    outcomes: Mapping[Any, work.Outcome],
    describe: Callable[[ImageRecord, Any, bool], None],
) -> dict[int, work.Result]:
    """`Source.store` for such a file, under the key that is the entry's owner. A part without a result is removed.

    `describe` is given each image, its place and whether it is new, and sets its fingerprint and metadata.
    """
    key, places = cast(bytes, entry.owner), [place for place in outcomes if place]
    encoded = {place: result for place in places if isinstance(result := outcomes[place], work.Result)}
    known = links.files.get(key)
    if known is None and not encoded:
        return {}
    record = links.records[key] = dataclasses.replace(record, paths=known.paths if known else [], done=None in outcomes)
    if known is not None and known.digest != file.digest:
        links.keep_only(file.path, key)
    links.link(file.path, entry)
    links.store()
    placed = links.files.parts_at(key, places)
    images = _images(links.view, {place: placed.get(place) for place in encoded}, file.digest, describe)
    for place, image in images.items():
        image.metadata |= links.scan.metadata_for(file.path)
        image.paths, image.scene, image.window = record.paths, key, list(place)
    rows = catalog.register(links.view, list(images.values()))
    links.view.txn.digests.put_many(
        {cast(bytes, own.digest): row for own, row in zip(images.values(), rows, strict=True)}
    )
    links.files.put_parts(key, dict(zip(images, rows, strict=True)))
    catalog.remove(links.view, np.array([placed[place] for place in placed.keys() - encoded.keys()], int))
    return dict(zip(rows, encoded.values(), strict=True))


def live_images(view: View, kind: bytes, files: Iterable[File]) -> Iterator[tuple[bytes, int, str]]:
    """`Source.images` for such files."""
    table = files_in_parts(view.txn, kind)
    for file in files:
        key = table.key_of(file.digest)
        rows = [row for row in table.parts(key).values() if view.live[row]] if key else []
        yield from ((file.path, row, name) for row, name in zip(rows, view.ids(np.array(rows)), strict=True))


def _images(
    view: View, rows: dict[Place, int | None], content: bytes, describe: Callable[[ImageRecord, Any, bool], None]
) -> dict[Place, ImageRecord]:
    """The records of places, given with their rows where they have any. A removed image gets its id back."""
    txn, live = view.txn, view.live
    images: dict[Place, ImageRecord] = {}
    names: set[str] = set()
    for place, row in rows.items():
        digest = identity.derived(content, *place)
        if row is None and (removed := txn.digests.get(digest)) is not None and not live[removed]:
            row = removed
        if row is None:
            name = identity.fresh_id(digest, lambda name: name in names or txn.ids.get(name) is not None)
            names.add(name)
            image = ImageRecord(name)
        else:
            (image,) = view.records([row])
            identity.drop_digest(txn, image, row)
        describe(image, place, row is None)
        image.digest, images[place] = digest, image
    return images
