"""Finds the pictures and films under folders, and says why it leaves any out. Paths are bytes throughout."""

# pathlib takes no bytes, and costs more than the stat itself.
# ruff: noqa: PTH110, PTH112, PTH114, PTH116, PTH118, PTH120, PTH122, PTH123

import os
import re
import stat
import struct
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from mimsi_index.images import kinds

INDEX_MARKER = b"mimsi.json"

_SYSTEM_FOLDERS = frozenset(
    b"@eadir|@__thumb|@recycle|@recently-snapshot|#recycle|#snapshot|$recycle.bin|__macosx|lost+found|"
    b"system volume information|ipod photo cache|thmbnl|captureone".split(b"|")
)
# Where photo programs keep previews: Lightroom, Apple's Photos, iPhoto and Aperture, Capture One, PhotoPrism,
# Nextcloud, darktable, Piwigo and Shotwell.
_PREVIEW_FOLDERS = re.compile(
    rb"(\.lrdata|\.(photoslibrary|photolibrary|aplibrary)/(resources|private|scopes|previews|thumbnails)"
    rb"|\.cocatalog/cache|/cache/thumbnails|/appdata_\w+/preview|/mipmaps-\w+\.d|/_data/i|/shotwell/thumbs)\Z"
)
_CACHE_MARKER = b"CACHEDIR.TAG"
_IMMICH_MARKER, _IMMICH_PREVIEWS = b".immich", (b"thumbs", b"encoded-video")
# An editor's backup holds the old bytes, and would take the judgments away from the edited file.
_SPARE_ENDINGS = (b"_original", b"~", b"bak", b"orig", b"tmp", b"part", b"partial", b"download")
_SIDECAR_ENDINGS = (b".xmp", b".XMP", b".msk", b".MSK", b".aux.xml")
_STAMP = struct.Struct("<qqqQ")


def stamp_of(status: os.stat_result) -> bytes:
    """Bytes that change whenever a file is written or replaced, even by a tool that restores its modification time."""
    return _STAMP.pack(status.st_size, status.st_mtime_ns % 2**63, status.st_ctime_ns % 2**63, status.st_ino % 2**64)


def split_stamp(stamp: bytes) -> tuple[bytes, bytes]:
    """The part of a listed stamp that is the file's own, and the part for its sidecars and masks."""
    return stamp[: _STAMP.size], stamp[_STAMP.size :]


@dataclass
class Listing:
    """What one folder holds: the stamp of each picture and film by path, and (path, reason) for what is left out.

    The stamps of a file's sidecars and masks follow its own, so that a rescan notices a change in any of them.
    """

    files: dict[bytes, bytes] = field(default_factory=dict)
    skipped: list[tuple[bytes, str]] = field(default_factory=list)
    kinds: dict[bytes, str] = field(default_factory=dict)  # of those files that are `kinds.RAW` or `kinds.FILM`

    def take(self, path: bytes, stamp: bytes, kind: str | None) -> None:
        if kind in (kinds.RAW, kinds.FILM):
            self.kinds[path] = kind
        self.files[path] = stamp


def walk(roots: Iterable[bytes], is_excluded: Callable[[bytes], bool] | None = None) -> Iterator[Listing]:
    """List files and folders, given as absolute paths, and every folder below them, each once.

    Links are followed after the real folders, so that a picture is found under its real path if it can be.
    A file or folder named in `roots` is taken even if it is hidden. Nothing in an index folder is opened:
    closing its lock file would release this process's locks.
    """
    named, folders = Listing(), deque[bytes]()
    for root in roots:
        if _in_index(root):
            named.skipped.append((root, "It is part of an index."))
        elif is_excluded and is_excluded(root):
            named.skipped.append((root, "An exclude pattern, given now or remembered for its folder, matches it."))
        elif os.path.isdir(root):
            folders.append(root)
        else:
            _take_named(root, named)
    yield named
    visited: set[tuple[int, int] | bytes] = set()
    while folders:
        folder, listing = folders.popleft(), Listing()
        try:
            status = os.stat(folder)
            # Some network and virtual file systems number no inodes.
            identity = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(folder)
            if identity not in visited:
                visited.add(identity)
                _list(folder, listing, folders, is_excluded)
        except OSError as error:
            listing.skipped.append((folder, f"The folder cannot be read: {error.strerror}."))
        yield listing


def _list(folder: bytes, listing: Listing, folders: deque[bytes], is_excluded: Callable[[bytes], bool] | None) -> None:
    if os.path.lexists(os.path.join(folder, INDEX_MARKER)):
        return
    below, sidecars = [], set()
    with os.scandir(folder) as entries:
        for entry in entries:
            name = entry.name
            if name.endswith(_SIDECAR_ENDINGS):
                sidecars.add(entry.path)
            if is_excluded and is_excluded(entry.path):
                continue
            try:
                if entry.is_file(follow_symlinks=False):
                    if name.rpartition(b".")[2].lower() in kinds.PICTURES and name[0] != 46:  # 46 is "."
                        listing.files[entry.path] = stamp_of(entry.stat())
                    else:
                        _take_file(entry, listing)
                elif entry.is_symlink():
                    _take_link(entry, listing, folders)
                elif entry.is_dir():
                    if _is_wanted(entry, listing):
                        below.append(entry.path)
                elif kinds.extension_of(name) in kinds.PICTURES:
                    listing.skipped.append((entry.path, "It is not a regular file."))
            except OSError as error:
                listing.skipped.append((entry.path, _unreadable(entry.path, error)))
    for path in listing.files if sidecars else ():
        listing.files[path] += _stamps(sidecars.intersection(_sidecar_paths(path)))
    folders.extendleft(sorted(below, reverse=True))


def _sidecar_paths(path: bytes) -> list[bytes]:
    return [base + ending for base in (path, os.path.splitext(path)[0]) for ending in _SIDECAR_ENDINGS]


def _stamps(paths: Iterable[bytes]) -> bytes:
    """Of those that exist, each once, though a file system that ignores case finds it under two names."""
    stamps = set()
    for path in paths:
        with suppress(OSError):
            stamps.add(stamp_of(os.stat(path)))
    return b"".join(sorted(stamps))


def _take_named(path: bytes, listing: Listing) -> None:
    try:
        status = os.stat(path)
        kind = _kind(path)[0] if stat.S_ISREG(status.st_mode) else None
    except OSError as error:
        listing.skipped.append((path, _unreadable(path, error)))
        return
    if not stat.S_ISREG(status.st_mode):
        listing.skipped.append((path, "It is not a regular file."))
    elif reason := kinds.REFUSED.get(kinds.extension_of(path)):
        listing.skipped.append((path, reason))
    else:
        listing.take(path, stamp_of(status) + _stamps(_sidecar_paths(path)), kind)


def _kind(path: bytes) -> tuple[str | None, bytes]:
    """The format that a file's name gives, or else its first bytes; and those bytes, if they were read."""
    extension = kinds.extension_of(path)
    for kind, extensions in ("picture", kinds.PICTURES), (kinds.RAW, kinds.RAW_FILES), (kinds.FILM, kinds.FILMS):
        if extension in extensions:
            return kind, b""
    head = b"" if extension in kinds.REFUSED else _head(path)
    return kinds.format_of(head), head


def _take_file(entry: os.DirEntry[bytes], listing: Listing) -> None:
    extension = kinds.extension_of(entry.name)
    if extension in kinds.NO_PICTURES:
        return
    kind, head = _kind(entry.path)
    if reason := kinds.REFUSED.get(extension) or kinds.refusal_of(head):
        listing.skipped.append((entry.path, reason))
    elif kind:
        if entry.name.startswith(b"._"):
            listing.skipped.append((entry.path, "It is an AppleDouble file, which holds another file's attributes."))
        elif entry.name.startswith(b"."):
            listing.skipped.append((entry.path, "It is hidden; name it to add it."))
        elif extension.endswith(_SPARE_ENDINGS):
            listing.skipped.append((entry.path, "It is a backup or an unfinished copy; name it to add it."))
        else:
            listing.take(entry.path, stamp_of(entry.stat()), kind)


def _take_link(entry: os.DirEntry[bytes], listing: Listing, folders: deque[bytes]) -> None:
    mode = entry.stat().st_mode
    if _in_index(entry.path):
        listing.skipped.append((entry.path, "It links into an index."))
    elif stat.S_ISREG(mode):
        _take_file(entry, listing)
    elif stat.S_ISDIR(mode) and _is_wanted(entry, listing):
        target, here = os.path.realpath(entry.path), os.path.realpath(os.path.dirname(entry.path))
        if os.path.join(here, b"").startswith(os.path.join(target, b"")):
            listing.skipped.append((entry.path, "It links back to a folder that contains it."))
        else:
            folders.append(entry.path)


def _is_wanted(folder: os.DirEntry[bytes], listing: Listing) -> bool:
    name = folder.name.lower()
    if name in _SYSTEM_FOLDERS or _holds_previews(folder):
        listing.skipped.append((folder.path, "It is a thumbnail, trash or system folder; name it to add it."))
    elif not name.startswith(b"."):
        return True
    elif not _in_index(folder.path):
        listing.skipped.append((folder.path, "It is a hidden folder; name it to add it."))
    return False


def _holds_previews(folder: os.DirEntry[bytes]) -> bool:
    marker = _IMMICH_MARKER if folder.name in _IMMICH_PREVIEWS else _CACHE_MARKER
    path = folder.path.lower().replace(os.fsencode(os.sep), b"/")
    return bool(_PREVIEW_FOLDERS.search(path)) or os.path.lexists(os.path.join(folder.path, marker))


def _in_index(path: bytes) -> bool:
    path = os.path.realpath(path)
    while not os.path.lexists(os.path.join(path, INDEX_MARKER)):
        path, name = os.path.split(path)
        if not name:
            return False
    return True


def _head(path: bytes) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read(kinds.SIGNATURE_BYTES)


def _unreadable(path: bytes, error: OSError) -> str:
    if os.path.islink(path) and not os.path.exists(path):
        return "It is a link that leads nowhere."
    return f"It cannot be read: {error.strerror}."
