"""Tags as keywords in XMP sidecars. No picture is opened for writing."""

from __future__ import annotations

import functools
import hashlib
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from mimsi_index.arrays import Mask, chunks
from mimsi_index.engine.catalog import copies, identity
from mimsi_index.engine.judgments import subjects, votes
from mimsi_index.engine.snapshots.engine import reads, writes
from mimsi_index.engine.snapshots.view import CHUNK, View
from mimsi_index.engine.transfer import matching, tags
from mimsi_index.errors import InvalidInput, MimsiError
from mimsi_index.formats import drafts, keywords, sidecars
from mimsi_index.formats.xmp import Packet
from mimsi_index.results import Progress, SidecarReport, Tag
from mimsi_index.store.ledger import PICTURES, SEPARATOR, Ledger

_NAMINGS = ("full", "stem")
_WRITERS = 32  # the disk serves many waiting writes with one flush
_WAITING = 256
_SIGNATURE = "sidecar_signature"  # in the header's settings


@reads
def export(
    view: View, folder: Any, naming: str, where: Any, k: int, min_score: float | None, progress: Progress | None
) -> SidecarReport:
    if naming not in _NAMINGS:
        raise InvalidInput(f'naming is "full" (photo.jpg.xmp) or "stem" (photo.xmp), not {naming!r}.')
    among = tags.chosen_rows(view, where)
    root, mirror = _root(view, among), None if folder is None else drafts.named(folder)
    report, ledger = SidecarReport(), Ledger(view.txn, PICTURES)
    listed, paths_of = functools.lru_cache(1024)(sidecars.Folder), copies.paths_chooser(where)
    writer = keywords.Writer(_signature(view), functools.cache(subjects.canonical))

    def sidecar_of(row: int, stored: bytes, picture: Path) -> Path:
        beside = listed(picture.parent)
        if mirror is None and not beside.holds(picture.name):
            raise InvalidInput("The file is missing.")
        if (entry := ledger.get(stored)) and matching.holder(view, stored, entry) != row:
            raise InvalidInput(matching.REPLACED)
        target = beside if mirror is None else listed(mirror / picture.parent.relative_to(root))
        return beside.to_write(picture.name, naming == "stem", target)

    with ThreadPoolExecutor(_WRITERS) as pool:
        for images in tags.tagged(view, among, k, min_score, progress):
            files = [(row, path, own) for row, record, own in images if not record.window for path in paths_of(record)]
            for start in range(0, len(files), _WAITING):
                changed = []
                for row, stored, own in files[start : start + _WAITING]:
                    picture = identity.as_path(stored)
                    with _skipping(report, picture):
                        sidecar = sidecar_of(row, stored, picture)
                        if (
                            content := _retagged(
                                sidecar, picture, own, writer, functools.partial(_is_withdrawn, view, row)
                            )
                        ) is None:
                            report.unchanged += 1
                        else:
                            changed.append((picture, sidecar, content))
                for picture, write in [(picture, pool.submit(_write, file, new)) for picture, file, new in changed]:
                    with _skipping(report, picture):
                        write.result()
                        report.written += 1
    return report


def _signature(view: View) -> str:
    """What marks this index's keywords. The first export stores it, so that it outlasts a move or a compaction."""
    signature = view.header.settings.get(_SIGNATURE)
    if signature is None:
        signature = hashlib.blake2b(view.txn.origin, digest_size=6).hexdigest()
        view.afterwards.append(lambda: _keep_signature(view.engine, signature))
    return signature


@writes
def _keep_signature(view: View, signature: str) -> None:
    view.header.settings.setdefault(_SIGNATURE, signature)


def _is_withdrawn(view: View, row: int, name: str) -> bool:
    """Whether a name that is not among an image's tags is one that this index may once have given it."""
    subject = subjects.holder(view, subjects.CONCEPT, name)
    return subject is not None and (subject.hidden or not subject.exists or row in votes.answers(view, subject).rows)


def _retagged(
    sidecar: Path, picture: Path, own: list[Tag], writer: keywords.Writer, withdrawn: Callable[[str], bool]
) -> bytes | None:
    """None if the sidecar is to stay as it is, or absent."""
    exists = sidecar.exists()
    if not (exists or own):
        return None
    packet = sidecars.read(sidecar) if exists else _new_packet(picture)
    given, predicted = ([tag.concept for tag in own if tag.source == source] for source in ("user", "predicted"))
    changed = keywords.retag(packet, writer, given, predicted, withdrawn)
    return packet.to_bytes() if changed or not exists else None


def _new_packet(picture: Path) -> Packet:
    """Photo managers read a sidecar in place of the picture's own XMP, so a new one starts as a copy of that."""
    packet = Packet()
    with suppress(MimsiError):  # what cannot be read cannot be hidden either
        packet = sidecars.embedded(picture).packet
    packet.set_extension(picture.suffix[1:])
    return packet


def _write(sidecar: Path, content: bytes) -> None:
    # A new sidecar holds nothing that the index lacks, so only one that is replaced is worth a wait for the disk.
    with drafts.writing(sidecar, overwrite=True, sync=sidecar.exists()) as file:
        file.write(content)


@contextmanager
def _skipping(report: SidecarReport, picture: Path) -> Iterator[None]:
    try:
        yield
    except (MimsiError, OSError) as error:
        report.skipped.append((picture, str(error)))


def _root(view: View, among: Mask) -> Path:
    """The deepest folder that holds every picture of the index, so that a filter does not move a sidecar."""
    folders: set[bytes] = set()
    wanted = False
    for rows in chunks(view.live_rows(), CHUNK):
        records = view.records(rows)
        whole = np.array([bool(record.paths) and record.window is None for record in records])
        wanted |= bool((whole & among[rows]).any())
        folders.update(path.rpartition(SEPARATOR)[0] or SEPARATOR for record in records for path in record.paths)
    if not wanted:
        raise InvalidInput("None of these images is a picture file, so none can have a sidecar. Export a table.")
    return identity.as_path(os.path.commonpath(list(folders)))
