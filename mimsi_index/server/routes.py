"""Every route under /v1/{index}. A new public method needs a line here, or a reason in `NOT_SERVED`."""

from __future__ import annotations

from mimsi_index import ClusterSet, Index
from mimsi_index.server import adapters
from mimsi_index.server.operations import Lane, Operation

_READS = [
    Index.query,
    Index.get,
    Index.ids,
    Index.vectors,
    Index.scenes,
    Index.scene_size,
    Index.tiles,
    Index.tiles_at,
    Index.judgments,
    Index.history,
    Index.concepts,
    Index.scores,
    Index.annotate,
    Index.annotate_many,
    Index.suggest,
    Index.explain,
    Index.mistakes,
    Index.evaluate,
    Index.estimate,
    Index.prototype,
    Index.clusters,
    Index.cluster_sets,
    Index.warm,
    Index.definitions,
    Index.votes,
    Index.answers_in,
    Index.fields,
    ClusterSet.assign,
    ClusterSet.memberships,
    ClusterSet.members,
    ClusterSet.counts,
    ClusterSet.review,
    ClusterSet.judgments,
    ClusterSet.estimate,
    ClusterSet.evaluate,
    ClusterSet.mistakes,
    adapters.info,
    adapters.images,
    adapters.film_link,
    adapters.raster,
    adapters.centers,
    adapters.weights,
]
_WRITES = [
    Index.add_images,
    Index.add_vectors,
    Index.update,
    Index.remove,
    Index.label,
    Index.audit,
    Index.undo,
    Index.undo_user,
    Index.forget,
    Index.forget_concept,
    Index.define,
    Index.rename,
    Index.merge,
    Index.delete,
    Index.delete_clusters,
    Index.forget_clusters,
    ClusterSet.feedback,
    ClusterSet.label,
    ClusterSet.audit,
    ClusterSet.add_class,
    ClusterSet.rename_class,
    ClusterSet.remove_class,
    ClusterSet.rename,
    ClusterSet.configure,
    adapters.feedback,
    adapters.create_clusters,
    adapters.import_labels,
    adapters.reencode,
]
_OTHERS = [
    Operation(adapters.thumbnail, lane=Lane.PICTURE, media_type="image/jpeg"),
    Operation(Index.export_tags, download="tags.{format}"),
    Operation(Index.export_answers, download="answers.{format}"),
    Operation(Index.export, download="index.zip"),
    Operation(adapters.export_xmp, writes=True, download="sidecars.zip"),
    Operation(adapters.export_map, download="map.{format}"),
    Operation(Index.duplicates, lane=Lane.LONG),
    Operation(Index.refresh, writes=True, lane=Lane.LONG),
    Operation(Index.compact, writes=True, lane=Lane.LONG),
    Operation(adapters.verify, writes=True, lane=Lane.LONG),
]

OPERATIONS = {
    operation.path: operation
    for operation in (*map(Operation, _READS), *(Operation(own, writes=True) for own in _WRITES), *_OTHERS)  # type: ignore[arg-type]
}

NOT_SERVED = {
    "add": "It names files of the server. Upload pictures with `add_images`.",
    "backup": "It names a folder of the server. Download an `export`.",
    "bulk": "It spans several calls. Send many images in one `add_vectors` or `add_images`.",
    "create": "The server serves the indexes that it was started with.",
    "open": "The server serves the indexes that it was started with.",
    "close": "The server serves the indexes that it was started with.",
    "import_from": "It creates an index, and the server serves those that it was started with.",
    "path": "It is a folder of the server.",
    "readonly": "`GET /v1` tells it.",
    "clusters/name": "`clusters` returns it.",
    "clusters/names": "`clusters` returns it.",
    "clusters/settings": "`clusters` returns it.",
}
