"""What `GET /v1` tells a client about the server and its own token."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass

from mimsi_index.server import limits
from mimsi_index.server.access import Token
from mimsi_index.server.served import Served


@dataclass(frozen=True)
class ServedIndex:
    """Send `identity` in the header `Mimsi-Index` to be refused if another index takes this name."""

    name: str
    identity: str
    readonly: bool


@dataclass(frozen=True)
class Overview:
    """The indexes that a token may use, the name that it suggests for signing answers, and the server's limits."""

    indexes: list[ServedIndex]
    user: str | None
    limits: dict[str, float]


def of(indexes: Iterable[Served], token: Token, chosen: limits.Limits) -> Overview:
    listed = [
        ServedIndex(own.name, own.identity, token.readonly or own.index.readonly)
        for own in indexes
        if token.admits(own.name)
    ]
    fixed = {"k": limits.MAX_K, "side": limits.MAX_SIDE, "upload_bytes": limits.MAX_UPLOAD}
    return Overview(listed, token.user, fixed | asdict(chosen))
