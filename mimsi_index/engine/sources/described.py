"""The `photo.` metadata of an image, from its file and from the XMP sidecars beside it."""

from __future__ import annotations

import functools
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mimsi_index.engine.catalog import identity
from mimsi_index.engine.sources.scan import Scan
from mimsi_index.errors import MimsiError
from mimsi_index.images.folders import split_stamp
from mimsi_index.store import ImageRecord

if TYPE_CHECKING:
    from mimsi_index.formats.sidecars import Folder


class Sidecars:
    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._folder = functools.lru_cache(maxsize=4)(_sidecar_folder)

    def of(self, stored: bytes) -> list[bytes]:
        """The packets beside a file that the scan found."""
        if split_stamp(self._scan.stamps.get(stored, b""))[1]:
            path = identity.as_path(stored)
            with suppress(MimsiError):  # a damaged sidecar does not keep its picture out
                return [packet.to_bytes() for packet in self._folder(path.parent).to_read(path.name)]
        return []


def describe(record: ImageRecord, own: dict[str, Any], sidecars: list[bytes], *, replace: bool) -> None:
    """With `replace`, what the file no longer says is dropped; without, the host's corrections stand."""
    if replace and record.metadata:
        from mimsi_index.images.metadata import without_photo_keys

        record.metadata = without_photo_keys(record.metadata)
    record.metadata = own | record.metadata | from_sidecars(sidecars, own)


def from_sidecars(packets: list[bytes], own: dict[str, Any]) -> dict[str, Any]:
    """What the first sidecar that has anything to say changes in a file's own metadata."""
    if not packets:
        return {}
    from mimsi_index.images.metadata import from_sidecar

    return next(filter(None, (from_sidecar(packet, own) for packet in packets)), {})


def _sidecar_folder(path: Path) -> Folder:
    from mimsi_index.formats.sidecars import Folder

    return Folder(path)
