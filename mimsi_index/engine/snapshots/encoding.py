"""Which encoder an index uses, and the rule that vectors of different identities never mix."""

from __future__ import annotations

from pathlib import Path
from typing import Any, get_args

from mimsi_index import encoders
from mimsi_index.arrays import Metric
from mimsi_index.encoders import Encoder, TextEncoder
from mimsi_index.errors import InvalidInput
from mimsi_index.store import EncoderRecord

VECTORS = "vectors"
CUSTOM = "custom"
DEFAULT = "siglip"


def describe(encoder: str | Encoder, metric: str | None, options: dict[str, Any]) -> EncoderRecord:
    """The record of an encoder that is named or given."""
    if encoder == VECTORS:
        for known in get_args(Metric):
            if known == (metric or "cosine"):
                return EncoderRecord(VECTORS, VECTORS, known)
        raise InvalidInput(f"There is no metric {metric!r}. Choose cosine, l2 or l1.")
    if isinstance(encoder, str):
        name, made = encoder, encoders.named(encoder, **options)
    elif isinstance(encoder, Encoder):
        name, made = CUSTOM, encoder
    else:
        raise InvalidInput("encoder must be a name, or an object with identity, metric, size and encode(image).")
    if metric not in (None, made.metric):
        raise InvalidInput(f'That encoder compares by {made.metric}. metric= is for encoder="vectors".')
    remembered = {key: value for key, value in options.items() if key != "providers" and value is not None}
    if "model_dir" in remembered:
        remembered["model_dir"] = str(Path(remembered["model_dir"]).expanduser().resolve())
    return EncoderRecord(name, made.identity, made.metric, remembered, text=isinstance(made, TextEncoder))


def resolve(record: EncoderRecord, own: Encoder | None, options: dict[str, Any], path: Path) -> Encoder:
    if own is not None and own.identity == record.identity:
        return own
    if record.name == VECTORS:
        raise InvalidInput(f"{path.name} holds your own vectors and cannot encode pictures or text. Pass vectors.")
    if record.name == CUSTOM:
        raise InvalidInput(f"{path.name} was built with the encoder {record.identity!r}. Pass it as encoder=.")
    encoder = encoders.named(record.name, **record.options | options)
    require_same(record, encoder.identity, path)
    return encoder


def require_same(record: EncoderRecord, identity: str, path: Path) -> None:
    if identity != record.identity:
        raise InvalidInput(
            f"{path.name} holds vectors of {record.identity!r}, not of {identity!r}. "
            "Use the encoder it was built with, or move it with `mimsi reencode`."
        )
