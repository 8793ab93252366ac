"""One image, by its id: its pixels, and what is known about it."""

from __future__ import annotations

import functools
import io
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from flask import Blueprint, Response, current_app

from mimsi_index import Index, MimsiError, Tag
from mimsi_index.review import cards
from mimsi_index.review.session import optional, required, session
from mimsi_index.serialising import plain

if TYPE_CHECKING:
    from PIL.Image import Image

routes = Blueprint("pictures", __name__)

_THUMBNAIL_SIDE = 360  # a 12-megapixel JPEG can be decoded at an eighth of its size for this
_LARGE_SIDE = 1500
_REMEMBERED = 2000
_MAX_TAGS = 20


def thumbnail_cache(index: Index) -> Callable[[str, str], bytes]:
    """From an id and its `cards.secret` to a JPEG. It lives in memory, so nothing outlasts an erasure on disk."""
    return functools.lru_cache(_REMEMBERED)(lambda image_id, _: _jpeg(index.thumbnail(image_id, _THUMBNAIL_SIDE)))


@routes.post("/picture")
def picture() -> Response:
    """`size` is "large", "scene" for the whole scene of a tile, or missing for a thumbnail."""
    index, image_id, size = session().index, required("id", str), optional("size", str)
    if size is None:
        content = current_app.config["THUMBNAILS"](image_id, cards.secret(index.get(image_id)))
    else:
        content = _jpeg(index.thumbnail(image_id, _LARGE_SIDE, scene=size == "scene"))
    return Response(content, mimetype="image/jpeg")


@routes.post("/image")
def facts() -> dict[str, Any]:
    """Tags, classes and metadata. The `concept` that was searched for comes first among the tags."""
    index, image = session().index, session().index.get(required("id", str))
    found = index.annotate(image.id, _MAX_TAGS)
    tags = [plain(tag) for tag in found if tag.cluster_set is None]
    if concept := optional("concept", str):
        with suppress(MimsiError):  # a name that has no answers yet, in an index that cannot read it
            own = index.explain(concept, image.id, 0)
            searched = plain(Tag(own.concept, own.score, own.source)) | {"concept": concept, "searched": True}
            tags = [searched, *(tag for tag in tags if tag["concept"].casefold() != concept.casefold())]
    classes = {tag.cluster_set: plain(tag) for tag in found}
    return {
        "id": image.id,
        "paths": image.paths,
        "window": image.window,
        "metadata": [(name, cards.text(value)) for name, value in image.metadata.items()],
        "tags": tags,
        "classes": [{"set": own.name, "names": own.names, **classes.get(own.name, {})} for own in index.cluster_sets()],
    }


@routes.post("/explain")
def explain() -> dict[str, Any]:
    found = session().index.explain(required("concept", str), required("id", str), 6)
    influences = cards.cards((own.id, {"answer": own.relevant, "weight": own.weight}) for own in found.influences)
    return {"region": found.region, "textWeight": found.text_weight, "influences": influences}


def _jpeg(image: Image) -> bytes:
    content = io.BytesIO()
    image.save(content, "JPEG", quality=85)
    return content.getvalue()
