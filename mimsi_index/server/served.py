"""An index as the server holds it."""

from __future__ import annotations

import functools
import hashlib
import io
import os
import secrets
from contextlib import suppress
from pathlib import Path

from mimsi_index import Index, IndexedImage, NotFound
from mimsi_index.results import Box, Ref
from mimsi_index.server.films import FilmLinks

_REMEMBERED = 2000
_REMEMBERED_SIDE = 512  # larger pictures are seldom asked for twice


class Served:
    """`identity` tells this index from another that is served under the same name later."""

    def __init__(self, name: str, index: Index) -> None:
        self.name, self.index = name, index
        self.identity = hashlib.blake2b(os.fsencode(index.path.resolve()), digest_size=8).hexdigest()
        self.films = FilmLinks(index)
        self._run = secrets.token_hex(16)
        # The cache lives in memory, so nothing outlasts an erasure on disk.
        self._remembered = functools.lru_cache(_REMEMBERED)(lambda _version, *arguments: self._jpeg(*arguments))

    def version(self, image: IndexedImage) -> str:
        """Names an image's pixels: it changes with its files, and cannot be worked out once the image is erased.

        Nothing tells when a loader's picture changes, so there it lasts for one run of the server.
        """
        files = []
        for path in image.paths:
            with suppress(OSError):
                status = path.stat()
                files.append((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        source = ascii((image.id, image.window, files or self._run))
        return hashlib.blake2b(image.vector.tobytes() + source.encode(), digest_size=24).hexdigest()

    def thumbnail(self, ref: Ref, side: int, box: Box | None, scene: bool) -> bytes:
        if side > _REMEMBERED_SIDE:
            return self._jpeg(ref, side, box, scene)
        return self._remembered(self.version(self.index.get(ref)), ref, side, box, scene)

    def scene(self, name: str) -> Path:
        """A scene by a path that the index lists or by a tile's id, so that a request can name no other file."""
        for path in self.index.scenes():
            if os.fspath(path) == name:
                return path
        with suppress(NotFound):
            if found := self.index.get(name).scene:
                return found
        raise NotFound(f"{name!r} is neither a scene of {self.name} nor the id of a tile. See `scenes`.")

    def _jpeg(self, ref: Ref, side: int, box: Box | None, scene: bool) -> bytes:
        content = io.BytesIO()
        self.index.thumbnail(ref, side, box=box, scene=scene).save(content, "JPEG", quality=85)
        return content.getvalue()
