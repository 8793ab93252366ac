"""The pixels of an indexed image: from its file, scene or film, or from the host's loader. Opens no transaction."""

from __future__ import annotations

import dataclasses
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, cast

from mimsi_index import images
from mimsi_index.engine.catalog import identity
from mimsi_index.engine.snapshots.engine import Engine
from mimsi_index.errors import InvalidInput, NotFound, UnreadableImage
from mimsi_index.images.tiling import Tiling
from mimsi_index.results import Box
from mimsi_index.store import ImageRecord
from mimsi_index.store.scenes import Footage, Rendering, Window

if TYPE_CHECKING:
    from PIL.Image import Image

    from mimsi_index.images.films import Film
    from mimsi_index.images.scenes import Scene

# Each handle's latest scene that can only be decoded whole, which takes too long to repeat for every tile.
_decoded: weakref.WeakKeyDictionary[Engine, tuple[bytes | None, Scene]] = weakref.WeakKeyDictionary()


def thumbnail(engine: Engine, record: ImageRecord, side: int, box: Box | None = None) -> Image:
    return images.thumbnail(source(engine, record, size=None if box else side), side, box=box)


def overview(engine: Engine, record: ImageRecord, side: int, box: Box | None = None) -> Image:
    """A thumbnail of the whole scene that a tile is cut from."""
    if record.scene is None or record.is_frame:
        raise InvalidInput(f"The image {record.id!r} is not a tile, so it has no scene. Leave out scene=.")
    with scene_of(engine, record) as (scene, rendering):
        return images.thumbnail(scene.overview(2 * side, rendering.value_range), side, box=box)


def source(engine: Engine, record: ImageRecord, *, edited: bool = True, size: int | None = None) -> images.Source:
    """Never another picture that has taken the image's path; its own file after an edit only if `edited`.

    With `size`, a frame may come reduced, as from `images.decode`.
    """
    if record.is_frame:
        picture = _recognised_frame(record, size) if edited else None
        if picture is None:
            ((_, picture),) = frames(record, record.window or [], size)
        return picture
    if record.scene is not None:
        with scene_of(engine, record) as (scene, rendering):
            return scene.picture(cast(Window, record.window), rendering.value_range)
    path = _holding(record.paths, record.digests)
    if path is None and edited:
        path = next((path for path in record.paths if identity.shows(path, record.fingerprint)), None)
    if path is not None:
        return identity.as_path(path)
    if engine.options.loader is None:
        raise _unreachable(record)
    try:
        loaded = engine.options.loader(record.id)
    except (LookupError, OSError) as error:
        raise NotFound(f"The loader has no picture for {record.id!r}: {error!r}.") from error
    if loaded is None:
        raise NotFound(f"The loader has no picture for {record.id!r}.")
    return loaded


@contextmanager
def scene_of(engine: Engine, tile: ImageRecord) -> Iterator[tuple[Scene, Rendering]]:
    """The scene of a tile, as it was when the tile was encoded."""
    rendering = Rendering.unpack(cast(bytes, tile.fingerprint))
    path = _holding(tile.paths, [rendering.digest])
    if path is None:
        raise _unreachable(tile)
    packed, scene = _decoded.get(engine, (None, None))
    if scene is not None and packed == tile.fingerprint:
        yield scene, rendering
        return
    left, _, right, _ = cast(Window, tile.window)
    with opened(path, tiling_of(rendering, right - left)) as scene:
        if scene.in_memory:
            _decoded[engine] = tile.fingerprint, scene
        yield scene, rendering


def frames(frame: ImageRecord, times: Iterable[int], size: int | None) -> Iterator[tuple[int, Image]]:
    """The pictures at some times of the film that a frame is from, as it was when the frame was encoded."""
    from mimsi_index.images.decoding import shown
    from mimsi_index.images.quiet import each_reading

    path = _holding(frame.paths, [Footage.unpack(cast(bytes, frame.fingerprint)).digest])
    if path is None:
        raise _unreachable(frame)

    def pictures() -> Iterator[tuple[int, Image]]:
        with opened_film(path) as film:
            yield from ((time, shown(stored, size).image) for time, stored in film.frames(times, size))

    return each_reading(identity.printable(path), pictures())


@contextmanager
def opened_film(path: bytes) -> Iterator[Film]:
    """Use it under `reading`, which turns its errors into `UnreadableImage`."""
    from mimsi_index.images import films
    from mimsi_index.images.formats import stream_of

    with stream_of(identity.as_path(path)) as stream, films.opened(stream) as film:
        yield film


def tiling_of(rendering: Rendering, size: int, overlap: float = 0) -> Tiling:
    return Tiling(size, overlap, rendering.bands, rendering.nodata)


@contextmanager
def opened(path: bytes, tiling: Tiling, name: str | None = None) -> Iterator[Scene]:
    """A scene, with the mask and fill value that GDAL may have written beside it. `name` is what an error calls it."""
    from mimsi_index.images.quiet import reading
    from mimsi_index.images.scenes import Scene

    name = name or identity.printable(path)
    masks = [path + ending for ending in (b".msk", b".MSK") if identity.stamp_at(path + ending)]
    with ExitStack() as files:
        with reading(name):
            stream = files.enter_context(identity.as_path(path).open("rb"))
            mask = files.enter_context(identity.as_path(masks[0]).open("rb")) if masks else None
            if tiling.nodata is None:
                tiling = dataclasses.replace(tiling, nodata=_declared_nodata(path + b".aux.xml"))
        yield Scene(stream, name, tiling, mask)


def _recognised_frame(frame: ImageRecord, size: int | None) -> Image | None:
    """From a file that still shows it at its time. That is quicker to tell than the digest of a long film."""
    from mimsi_index.images.decoding import shown
    from mimsi_index.images.fingerprint import fingerprint, same_picture
    from mimsi_index.images.quiet import reading

    known = Footage.unpack(cast(bytes, frame.fingerprint)).fingerprint
    for path in frame.paths:
        with suppress(UnreadableImage), reading("It"), opened_film(path) as film:
            ((_, stored),) = film.frames(frame.window or [], size)
            picture = shown(stored, size)
            if same_picture(known, fingerprint(picture.image, picture.metadata)):
                return picture.image
    return None


def _declared_nodata(path: bytes) -> float | None:
    if identity.stamp_at(path) is None:
        return None
    from lxml import etree

    with identity.as_path(path).open("rb") as file:
        value = etree.parse(file, etree.XMLParser(resolve_entities=False)).findtext("PAMRasterBand/NoDataValue")
    return float(value) if value else None


def _holding(paths: list[bytes], digests: list[bytes]) -> bytes | None:
    held = ((path, identity.digest_at(path)) for path in paths)
    return next((path for path, found in held if found and (found in digests or not digests)), None)


def _unreachable(record: ImageRecord) -> NotFound:
    if record.paths:
        path = identity.printable(record.paths[0])
        return NotFound(f"{path} is missing or has changed since it was added. Add its folder again.")
    if record.digest is not None:
        return NotFound(f"Another picture has taken the path of {record.id!r}. Add the folder that holds it now.")
    return NotFound(f"The image {record.id!r} has no file. Open the index with loader= to supply its picture.")
