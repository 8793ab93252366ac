"""The members of a cluster set's classes, and the class map of a tiled scene."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from flask import Blueprint, abort

from mimsi_index import ClusterSet
from mimsi_index.review import cards
from mimsi_index.review.session import page, path_key, required, session

routes = Blueprint("classes", __name__)


@routes.post("/members")
def members() -> list[cards.Card]:
    """`list` is "doubtful" or "members"."""
    (count, where), clusters = page(), _cluster_set()
    listing = clusters.review if required("list", str) == "doubtful" else clusters.members
    return cards.of_hits(listing(required("name", str), count, where=where))


@routes.post("/counts")
def counts() -> list[tuple[str, int]]:
    return list(_cluster_set().counts().items())


@routes.post("/scenes")
def scenes() -> list[dict[str, str]]:
    return [{"key": path_key(scene), "name": scene.name} for scene in session().index.scenes()]


@routes.post("/map")
def class_map() -> dict[str, Any]:
    """`classes` and `confidence`, in percent, list the cells row by row. `tile` is an id to ask for the scene by."""
    index, scene = session().index, _scene()
    raster, (width, height) = _cluster_set().raster(scene), index.scene_size(scene)
    return {
        "tile": index.ids({"$scene": scene}, limit=1)[0],
        "width": width,
        "height": height,
        "cell": raster.cell,
        "columns": raster.classes.shape[1],
        "names": raster.names,
        "colors": raster.colors,
        "classes": raster.classes.ravel(),
        "confidence": (100 * raster.confidence).round().astype(int).ravel(),
    }


@routes.post("/tile")
def tile() -> list[cards.Card]:
    """The tile at a pixel of a scene, if there is one."""
    nearest = session().index.tiles_at(_scene(), required("x", int), required("y", int))[:1]
    return cards.cards((image_id, {}) for image_id in nearest)


def _cluster_set() -> ClusterSet:
    return session().index.clusters(required("set", str))


def _scene() -> Path:
    """A request names a scene by its key, so that it can never name another file."""
    known = {path_key(scene): scene for scene in session().index.scenes()}
    return known.get(required("scene", str)) or abort(404, "That scene is no longer in the index.")
