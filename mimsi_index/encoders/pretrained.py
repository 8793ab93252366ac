"""The SigLIP and DINOv2 encoders. An instance is only its options; the models behind it are shared by the process."""

from __future__ import annotations

import functools
import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, TypeVar

import numpy as np

from mimsi_index.arrays import Matrix, Metric, Vector, unit
from mimsi_index.encoders import cache, sources
from mimsi_index.encoders.protocol import Encoding
from mimsi_index.errors import InvalidInput

if TYPE_CHECKING:
    from PIL.Image import Image

    from mimsi_index.encoders.runtime import Session
    from mimsi_index.encoders.text import Words

T = TypeVar("T")

# Raise this with any change to preprocessing, quantisation or pooling: it names identities and built models.
_VERSION = 1
_PRECISIONS = ("int8", "fp32")

_log = logging.getLogger(__package__)


class _Pretrained:
    """Options: `model_dir`, a folder with the published files, used in place of the hub; `providers`, onnxruntime's
    execution providers in order of preference; `precision`, "int8" or "fp32". Only the last is part of the identity.
    """

    metric: ClassVar[Metric] = "cosine"
    _name: ClassVar[str]
    _parts: ClassVar[tuple[str, ...]]
    _source: ClassVar[sources.Source]

    def __init__(
        self,
        *,
        model_dir: str | os.PathLike[str] | None = None,
        providers: str | Sequence[str] | None = None,
        precision: str = "int8",
    ) -> None:
        if precision not in _PRECISIONS:
            raise InvalidInput(f"There is no precision {precision!r}. Choose {' or '.join(_PRECISIONS)}.")
        if not isinstance(model_dir, str | os.PathLike | None):
            raise InvalidInput(f"model_dir must be the path of a folder, not {model_dir!r}.")
        providers = [providers] if isinstance(providers, str) else providers or ["CPUExecutionProvider"]
        if not isinstance(providers, Sequence) or not all(isinstance(provider, str) for provider in providers):
            raise InvalidInput(f"providers must be names such as 'CUDAExecutionProvider', not {providers!r}.")
        self.model_dir = None if model_dir is None else Path(model_dir).expanduser().absolute()
        self.providers = tuple(dict.fromkeys(providers))
        self.precision = precision

    @property
    def identity(self) -> str:
        return f"{self._source.repository}@{self._source.revision[:12]}/{self.precision}/{_VERSION}"

    def _model(self, part: str, load: Callable[[Path], T]) -> T:
        """The loaded part, "image" or "text"."""

        def first_use() -> T:
            from mimsi_index.encoders import runtime

            runtime.check(self.providers)
            return load(self._built(part))

        return cache.shared((self._name, part, self.model_dir, self.providers, self.precision), first_use)

    def _built(self, part: str) -> Path:
        """All parts are built together, so that the published files and the network are needed only once."""

        @functools.cache
        def published() -> dict[str, Path]:
            files = self._source.files(self.model_dir)
            _log.info("Preparing the model, which takes some seconds.")
            return files

        def make(name: str, folder: Path) -> None:
            from mimsi_index.encoders import build

            build.part(f"{self._name}-{name}", published(), folder, int8=self.precision == "int8")

        model = f"{self._name}-{self.precision}-{_VERSION}-{self._source.stamp(self.model_dir)}"
        return cache.built(model, part, {name: functools.partial(make, name) for name in self._parts})

    def _session(self, file: Path, *, prepack: bool = True) -> Session:
        from mimsi_index.encoders.runtime import Session, saturates

        return Session(file, self.providers, prepack=prepack, unsigned=saturates(file.with_name(cache.PROBE)))


class SiglipEncoder(_Pretrained):
    """SigLIP B/16: 768-d vectors and regions, in one space with text."""

    size: ClassVar[int] = 224
    _name = "siglip"
    _parts = ("image", "text")
    _source = sources.SIGLIP

    def load(self) -> None:
        """Download, build and load now what `encode` and `encode_text` would at their first calls."""
        self._image_model()
        self._text_model()

    def encode(self, image: Image) -> Encoding:
        from mimsi_index.encoders import patches, regions

        tower, pool = self._image_model()
        tokens, cosines = tower(rows=patches.SIGLIP.rows(patches.SIGLIP.square(image)))
        members = regions.members(cosines)
        masks = np.zeros((1 + len(members), len(tokens)), np.float32)
        masks[1:][~members] = -np.inf
        vectors = unit(pool(tokens=tokens, masks=masks)[0])
        return Encoding(vectors[0], vectors[1:], regions.boxes(members, patches.SIGLIP.frame(*image.size)))

    def encode_text(self, texts: Sequence[str]) -> Matrix:
        """One unit vector a text, (len(texts), 768). Each text runs alone, so none affects another's vector."""
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise InvalidInput("encode_text takes a list of strings.")
        vectors = np.empty((len(texts), 768), np.float32)
        for row, text in enumerate(texts):
            words, tower, _ = self._text_model()
            vectors[row] = tower(rows=words.rows(text))[0][0]
        return unit(vectors)

    def neutral_text(self) -> Vector:
        """The mean vector of fifty everyday words."""
        return self._text_model()[2].copy()

    def _image_model(self) -> tuple[Session, Session]:
        def load(folder: Path) -> tuple[Session, Session]:
            return self._session(folder / cache.TOWER), self._session(folder / cache.POOL)

        return self._model("image", load)

    def _text_model(self) -> tuple[Words, Session, Vector]:
        def load(folder: Path) -> tuple[Words, Session, Vector]:
            from mimsi_index.encoders.text import NEUTRAL, Words

            return Words(folder), self._session(folder / cache.TOWER, prepack=False), np.load(folder / NEUTRAL)

        return self._model("text", load)


class Dinov2Encoder(_Pretrained):
    """DINOv2 S/14: 384-d vectors and regions of the middle of the picture; no text."""

    size: ClassVar[int] = 256
    _name = "dinov2"
    _parts = ("image",)
    _source = sources.DINOV2

    def load(self) -> None:
        """Download, build and load now what `encode` would at its first call."""
        self._image_model()

    def encode(self, image: Image) -> Encoding:
        from mimsi_index.encoders import patches, regions

        tokens, cosines = self._image_model()(rows=patches.DINOV2.rows(patches.DINOV2.square(image)))
        members = regions.members(cosines[1:, 1:])
        bag = np.stack([tokens[1:][region].mean(axis=0) for region in members])
        return Encoding(unit(tokens[0]), unit(bag), regions.boxes(members, patches.DINOV2.frame(*image.size)))

    def _image_model(self) -> Session:
        return self._model("image", lambda folder: self._session(folder / cache.TOWER))
