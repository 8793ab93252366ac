"""Images as the page's JSON."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from mimsi_index import Hit, IndexedImage, NotFound
from mimsi_index.review.session import session

Card = dict[str, Any]

_MAX_SUGGESTED_FIELDS = 30
_MAX_SUGGESTED_LENGTH = 200


def card(image_id: str, path: Path | None = None, **more: Any) -> Card:
    """`path` is the one of its paths that a search found the image under."""
    image = session().index.get(image_id)
    name = (path or image.paths[0]).name if image.paths else image.id
    if image.window:
        name = f"{name} at {image.window[0]}, {image.window[1]}"
    return {"id": image.id, "name": name, "secret": secret(image), "fields": _fields(image), "answer": None, **more}


def cards(images: Iterable[tuple[str, dict[str, Any]]]) -> list[Card]:
    """Takes ids with further fields. An image that was removed since it was listed is left out."""
    found = []
    for image_id, more in images:
        with suppress(NotFound):
            found.append(card(image_id, **more))
    return found


def of_hits(hits: Iterable[Hit], **more: Any) -> list[Card]:
    return cards(
        (hit.id, {"path": hit.path, "score": hit.score, "region": hit.region, "answer": hit.judgment, **more})
        for hit in hits
    )


def secret(image: IndexedImage) -> str:
    """Names an image's pixels: it changes with its files, and cannot be worked out once the image is erased.

    Nothing tells when a loader's picture changes, so there it lasts for one run of the server.
    """
    files = []
    for path in image.paths:
        with suppress(OSError):
            status = path.stat()
            files.append((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    source = ascii((image.id, image.window, files or session().token))
    return hashlib.blake2b(image.vector.tobytes() + source.encode(), digest_size=24).hexdigest()


def text(value: Any) -> str:
    """A metadata value as text, since JavaScript would round a 64-bit number."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _fields(image: IndexedImage) -> list[tuple[str, str]]:
    """Names and values for the filter form to suggest."""
    pairs = [("$folder", str(path.parent)) for path in image.paths]
    for name, value in image.metadata.items():
        pairs += [(name, text(own)) for own in (value if isinstance(value, list) else [value])]
    return [pair for pair in pairs if len(pair[1]) <= _MAX_SUGGESTED_LENGTH][:_MAX_SUGGESTED_FIELDS]
