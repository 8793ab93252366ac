"""Which encoder an index uses, and the rule that vectors of different identities never mix."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, get_args

from mimsi_index import encoders
from mimsi_index.arrays import Metric
from mimsi_index.encoders import Encoder, TextEncoder
from mimsi_index.encoders.pretrained import ImageEncoder
from mimsi_index.errors import InvalidInput
from mimsi_index.paths import expanded
from mimsi_index.store import EncoderRecord, quantization

VECTORS = "vectors"
CUSTOM = "custom"
DEFAULT = encoders.DEFAULT

Choice = str | os.PathLike[str] | Encoder


def describe(encoder: Choice, metric: str | None, options: dict[str, Any]) -> EncoderRecord:
    """The record of an encoder that is named or given."""
    if encoder == VECTORS:
        for known in get_args(Metric):
            if known == (metric or "cosine"):
                return EncoderRecord(VECTORS, VECTORS, known)
        raise InvalidInput(f"There is no metric {metric!r}. Choose cosine, l2 or l1.")
    name, made = _made(encoder, options)
    if metric not in (None, made.metric):
        raise InvalidInput(f'That encoder compares by {made.metric}. metric= is for encoder="vectors".')
    remembered = _for_any_machine(options)
    if "model_dir" in remembered:
        remembered["model_dir"] = str(expanded(remembered["model_dir"]).resolve())
    if name not in (CUSTOM, *encoders.NAMES) and isinstance(made, ImageEncoder):
        remembered["revision"] = made.source.revision
    bits = getattr(made, "region_bits", 0)
    if bits not in (0, *quantization.BITS):
        raise InvalidInput(f"An encoder's region_bits is 0, 1, 2 or 4, not {bits!r}.")
    text = isinstance(made, TextEncoder)
    return EncoderRecord(name, made.identity, made.metric, remembered, text=text, region_bits=bits)


def resolve(record: EncoderRecord, own: Encoder | None, options: dict[str, Any], path: Path) -> Encoder:
    if own is not None and (own := _as_recorded(own, record)).identity == record.identity:
        return own
    if record.name == VECTORS:
        raise InvalidInput(f"{path.name} holds your own vectors and cannot encode pictures or text. Pass vectors.")
    if record.name == CUSTOM:
        raise InvalidInput(f"{path.name} was built with the encoder {record.identity!r}. Pass it as encoder=.")
    encoder = _as_recorded(encoders.recorded(record.name, _pinned(record, options)), record)
    require_same(record, encoder.identity, path)
    return encoder


def expected(record: EncoderRecord, encoder: Choice, options: dict[str, Any]) -> Encoder | None:
    """What a caller means by naming an encoder for an existing index: under the index's own name, its own version."""
    if encoder == VECTORS:
        return None
    is_own = isinstance(encoder, str | os.PathLike) and encoders.full_name(encoder) == record.name
    return _as_recorded(_made(encoder, _pinned(record, options) if is_own else options)[1], record)


def _made(encoder: Choice, options: dict[str, Any]) -> tuple[str, Encoder]:
    if isinstance(encoder, str | os.PathLike):
        return encoders.full_name(encoder), encoders.named(encoder, **options)
    if isinstance(encoder, Encoder):
        return CUSTOM, encoder
    raise InvalidInput("encoder must be a name, a folder, or an object with identity, metric, size and encode(image).")


def _pinned(record: EncoderRecord, options: dict[str, Any]) -> dict[str, Any]:
    """A handle's options come before the remembered ones, but a branch that has moved on must not change the model."""
    revision = {key: value for key, value in record.options.items() if key == "revision"}
    return _for_any_machine(record.options) | options | revision


def _for_any_machine(options: dict[str, Any]) -> dict[str, Any]:
    """Each machine chooses its providers and, unless the index asks for fp32, the precision that suits them."""
    kept = {key: value for key, value in options.items() if key != "providers" and value is not None}
    return {key: value for key, value in kept.items() if key != "precision" or value == "fp32"}


def _as_recorded(encoder: Encoder, record: EncoderRecord) -> Encoder:
    return encoder.as_recorded(record.identity) if isinstance(encoder, ImageEncoder) else encoder


def require_same(record: EncoderRecord, identity: str, path: Path) -> None:
    if identity != record.identity:
        raise InvalidInput(
            f"{path.name} holds vectors of {record.identity!r}, not of {identity!r}. "
            "Use the encoder it was built with, or move it with `mimsi reencode`."
        )
