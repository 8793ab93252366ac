"""What the engine asks of an encoder."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from PIL.Image import Image

    from mimsi_index.arrays import Matrix, Metric, Vector


@dataclass(frozen=True)
class Encoding:
    """One image as numbers: a (d,) global vector, a (regions, d') bag and the regions' (regions, 4) boxes.

    A box is (left, top, right, bottom) in fractions of the upright image. `middle` is an (e,) summary of a middle
    layer of the model, which describes how the image looks more than what it shows.
    """

    vector: Vector
    bag: Matrix | None = None
    boxes: Matrix | None = None
    middle: Vector | None = None


@runtime_checkable
class Encoder(Protocol):
    """Turns a picture into an `Encoding`. To run on a process pool or on dask, it must pickle."""

    @property
    def identity(self) -> str:
        """Names the model and its preprocessing. Vectors of different identities never mix."""

    @property
    def metric(self) -> Metric:
        """How its vectors are compared."""

    @property
    def size(self) -> int:
        """The shorter side, in pixels, down to which a picture may be reduced while it is decoded."""

    def encode(self, image: Image) -> Encoding:
        """Encode one upright RGB picture on one core. Called from several threads at once."""


@runtime_checkable
class TextEncoder(Encoder, Protocol):
    """An encoder whose global vectors and regions share a space with text."""

    def encode_text(self, texts: Sequence[str]) -> Matrix:
        """One unit vector a text; (len(texts), d)."""


@runtime_checkable
class CenteredTextEncoder(TextEncoder, Protocol):
    """A text encoder that also knows what all texts have in common, so that a caller can leave it out."""

    def neutral_text(self) -> Vector:
        """The mean of the unit vectors of many unrelated words; (d,)."""
