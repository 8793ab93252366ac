"""What the index holds, and searches in it."""

from __future__ import annotations

from typing import Any

from flask import Blueprint, request

from mimsi_index.review import cards
from mimsi_index.review.session import MAX_UPLOAD, optional, page, session

routes = Blueprint("searching", __name__)


@routes.post("/index")
def overview() -> dict[str, Any]:
    own, index = session(), session().index
    info = index.info()
    return {
        "key": own.key,
        "name": info.path.name,
        "images": info.images,
        "textSearch": info.text_search,
        "encodes": info.encoder != "vectors",
        "readonly": own.readonly,
        "user": own.user,
        "maxUpload": MAX_UPLOAD,
        "concepts": [
            {"name": concept.name, "hidden": concept.hidden, "answers": concept.relevant + concept.irrelevant}
            for concept in index.concepts(hidden=True)
        ],
        "sets": [{"name": clusters.name, "names": clusters.names} for clusters in index.cluster_sets()],
    }


@routes.post("/warm")
def warm() -> dict[str, Any]:
    """Load the models while the first words are being typed."""
    session().index.warm()
    return {}


@routes.post("/search")
def search() -> list[cards.Card]:
    index, text, (count, where) = session().index, optional("text", str) or None, page()
    like = request.files["picture"].read() if "picture" in request.files else optional("like", str)
    if text is None and like is None:
        return cards.cards((image_id, {}) for image_id in index.ids(where, limit=count))
    unjudged = bool(optional("unjudged", bool))
    return cards.of_hits(index.query(text, count, like=like, box=optional("box", list), where=where, unjudged=unjudged))
