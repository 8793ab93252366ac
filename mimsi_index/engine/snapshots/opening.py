"""Creating and opening an index, and checking that it is the kind the caller expects."""

from __future__ import annotations

import os
from pathlib import Path

from mimsi_index.encoders import Encoder
from mimsi_index.engine.snapshots import encoding
from mimsi_index.engine.snapshots.engine import Engine, Options
from mimsi_index.errors import InvalidInput
from mimsi_index.paths import expanded
from mimsi_index.store import Header, Store, folder


def create(
    path: str | os.PathLike[str], options: Options, encoder: encoding.Choice | None, metric: str | None, exist_ok: bool
) -> Engine:
    place = _resolved(path)
    created = False
    if not folder.is_index(place):
        record = encoding.describe(encoding.DEFAULT if encoder is None else encoder, metric, options.encoder_options)
        created = Store.create(place, Header(record), options.timeout)
    if not (created or exist_ok):
        raise InvalidInput(f"{place} is an index already. Open it, or pass exist_ok=True.")
    return connect(place, options, encoder, metric)


def connect(
    path: str | os.PathLike[str], options: Options, encoder: encoding.Choice | None, metric: str | None = None
) -> Engine:
    engine = Engine(_resolved(path), options, encoder if isinstance(encoder, Encoder) else None)
    try:
        with engine.read() as view:
            record, upcoming = view.header.encoder, view.header.next_encoder
        if metric not in (None, record.metric):
            raise InvalidInput(f"{engine.path.name} compares by {record.metric}, not by {metric}. Leave out metric=.")
        if encoder is not None:
            made = encoding.expected(record, encoder, options.encoder_options)
            identity = encoding.VECTORS if made is None else made.identity
            engine.own_encoder = made  # a folder may have moved since the index recorded it
            if upcoming is None or identity != upcoming.identity:
                encoding.require_same(record, identity, engine.path)
    except BaseException:
        engine.close()
        raise
    return engine


def _resolved(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise InvalidInput(f"An index is named by the path of its folder, not by {path!r}.")
    with folder.explained(Path(path)):
        return Path(os.path.realpath(expanded(path)))
