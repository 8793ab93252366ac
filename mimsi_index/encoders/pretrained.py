"""Encoders made of published models. An instance is only its options; the model behind it is shared by the process."""

from __future__ import annotations

import functools
import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, TypeVar

import numpy as np

from mimsi_index.arrays import Mask, Matrix, Metric, Vector, unit
from mimsi_index.encoders import cache, sources
from mimsi_index.encoders.batching import Batched
from mimsi_index.encoders.protocol import Encoding
from mimsi_index.errors import InvalidInput
from mimsi_index.paths import expanded

if TYPE_CHECKING:
    from PIL.Image import Image

    from mimsi_index.encoders.patches import Box
    from mimsi_index.encoders.runtime import Session
    from mimsi_index.encoders.text import Words

T = TypeVar("T")

# Raise this with any change to preprocessing, quantisation or pooling: it names identities and built models.
VERSION = 2
_PRECISIONS = ("int8", "fp16", "fp32")
_CPU = "CPUExecutionProvider"
_GPU_BATCH = 16
_MOST_DETAIL = 4
_REGIONS_A_CROP = 8
_NARROW = 384  # up to this many dimensions, a region at 4 bits is no larger than the default model's at 2

_log = logging.getLogger(__package__)


def create(
    name: str,
    *,
    model_dir: str | os.PathLike[str] | None = None,
    providers: str | Sequence[str] | None = None,
    precision: str | None = None,
    revision: str | None = None,
    detail: int | None = None,
) -> ImageEncoder:
    """The encoder of a built-in model, a folder or a hub name. `docs/encoders.md` describes the options."""
    if precision not in (None, *_PRECISIONS):
        raise InvalidInput(f"There is no precision {precision!r}. Choose one of {', '.join(_PRECISIONS)}.")
    if not isinstance(model_dir, str | os.PathLike | None):
        raise InvalidInput(f"model_dir must be the path of a folder, not {model_dir!r}.")
    providers = [providers] if isinstance(providers, str) else providers or [_CPU]
    if not isinstance(providers, Sequence) or not all(isinstance(provider, str) for provider in providers):
        raise InvalidInput(f"providers must be names such as 'CUDAExecutionProvider', not {providers!r}.")
    if precision == "int8" and providers[0] != _CPU:
        raise InvalidInput(f"int8 layers would run on the CPU, not on {providers[0]}. Leave out precision.")
    if not isinstance(revision, str | None):
        raise InvalidInput(f"revision must be the name of a commit, a branch or a tag, not {revision!r}.")
    if not isinstance(detail, int | None) or not 0 <= (detail or 0) <= _MOST_DETAIL:
        raise InvalidInput(f"detail is the number of crops a side, from 2 to {_MOST_DETAIL}, not {detail!r}.")
    folder = None if model_dir is None else expanded(model_dir).absolute()
    if name in sources.BUILT_IN:
        source = sources.BUILT_IN[name]
    elif Path(name).is_absolute():
        folder = folder or Path(name)
        source = sources.in_folder(folder, revision)
    else:
        source = sources.on_hub(name, revision)
    kind = ImageEncoder if source.architecture.text is None else ImageTextEncoder
    crops = 2 if detail is True else detail or 1
    return kind(name, source, folder, tuple(dict.fromkeys(providers)), precision, crops)


@dataclass(frozen=True)
class ImageEncoder:
    """A vision transformer. One forward pass gives the global vector, the regions and the middle layer."""

    metric: ClassVar[Metric] = "cosine"

    name: str
    source: sources.Source = field(repr=False, hash=False)
    model_dir: Path | None
    providers: tuple[str, ...]
    chosen_precision: str | None
    detail: int  # crops a side; 1 is the picture alone
    version: int = VERSION

    @property
    def precision(self) -> str:
        """Unless one was chosen, int8 on a CPU and fp16 elsewhere, since other providers have no int8 layers."""
        return self.chosen_precision or ("int8" if self.providers[0] == _CPU else "fp16")

    @property
    def identity(self) -> str:
        """int8 and fp16 share an identity, so that one index serves machines with and without a GPU."""
        precision = "/fp32" if self.precision == "fp32" else "/int8" if self.version == 1 else ""
        detail = f"/detail{self.detail}" if self.detail > 1 else ""
        return f"{self.source.label}{precision}{detail}/{self.version}"

    @property
    def size(self) -> int:
        framing = self.source.architecture.framing
        return (framing.shorter_side or framing.side) * self.detail

    @property
    def region_bits(self) -> int:
        if self.version == 1:
            return 0
        return 4 if self.source.architecture.image.width <= _NARROW else 2

    @property
    def batch_size(self) -> int:
        """How many concurrent calls of `encode` share one run of the model."""
        return 1 if self.providers[0] == _CPU or self.version == 1 else _GPU_BATCH

    def as_recorded(self, identity: str) -> ImageEncoder:
        """Version 1 of this encoder if that has the identity, as it has in an index of release 0.1.0."""
        first = replace(self, version=1)
        return first if first.identity == identity else self

    def build(self) -> Path:
        """Download and build the model, unless that has been done. Returns its folder."""
        if self.source.architecture.text is not None:
            self._built("text")
        return self._built("image").parent

    def load(self) -> None:
        """Download, build and load now what the first calls would."""
        self._image_model()

    def encode(self, image: Image) -> Encoding:
        from mimsi_index.encoders import patches, regions

        frame = patches.frame(self.source.architecture.framing, image)
        if self.version == 1:
            return self._encode_as_version_1(image, frame)
        vector, windows, middle = self._seen(image, frame)
        parts = [regions.merged(windows, frame)]
        for crop in patches.crops(self.detail) if self.detail > 1 else ():
            whole, windows, _ = self._seen(image, crop)
            parts += [(whole[None], np.array([crop], np.float32)), regions.merged(windows, crop, _REGIONS_A_CROP - 1)]
        bags, boxes = zip(*parts, strict=True)
        return Encoding(vector, np.concatenate(bags), np.concatenate(boxes), middle)

    def _seen(self, image: Image, box: Box) -> tuple[Vector, Matrix, Vector]:
        """One forward pass over a box of the picture: its unit vector, its windows' vectors and its middle layer."""
        from mimsi_index.encoders import patches, regions

        framing = self.source.architecture.framing
        (tokens,), (middle,) = self._image_model()[0](rows=patches.rows(framing, image, box))
        vector, windows = self._pooled(tokens, regions.windows(framing.grid))
        return vector, windows, middle

    def _encode_as_version_1(self, image: Image, frame: Box) -> Encoding:
        """Six regions of single tokens, and no middle layer."""
        from mimsi_index.encoders import patches, regions

        framing = self.source.architecture.framing
        tokens, cosines = self._image_model()[0](rows=patches.rows(framing, image, frame))
        groups = regions.token_groups(cosines[framing.leading :, framing.leading :])
        vector, bag = self._pooled(tokens, groups)
        return Encoding(vector, unit(bag), regions.boxes(groups, frame))

    def _pooled(self, tokens: Matrix, groups: Mask) -> tuple[Vector, Matrix]:
        """The unit global vector of (n, d) tokens, and a vector for each group of patches."""
        model, pool = self.source.architecture, self._image_model()[1]
        if pool is None:
            patches = tokens[model.framing.leading :]
            return unit(tokens[0]), np.stack([patches[group].mean(axis=0) for group in groups])
        masks = np.zeros((1 + len(groups), len(tokens)), np.float32)
        masks[1:][~np.pad(groups, ((0, 0), (model.framing.leading, 0)))] = -np.inf
        (vectors,) = pool(tokens=tokens, masks=masks)
        return unit(vectors[0]), vectors[1:]

    def _image_model(self) -> tuple[Session | Batched, Session | None]:
        """The tower and, unless the model pools by its class token and by means, its head."""

        def load(folder: Path) -> tuple[Session | Batched, Session | None]:
            tower = self._session(folder / cache.TOWER)
            pool = self._session(folder / cache.POOL) if (folder / cache.POOL).exists() else None
            return tower if self.batch_size == 1 else Batched(tower, self.batch_size), pool

        return self._model("image", load)

    def _model(self, part: str, load: Callable[[Path], T]) -> T:
        """The loaded part, "image" or "text"."""

        def first_use() -> T:
            from mimsi_index.encoders import runtime

            runtime.check(self.providers)
            return load(self._built(part))

        key = self.source.label, self.version, part, self.model_dir, self.providers, self.precision
        return cache.shared(key, first_use)

    def _built(self, part: str) -> Path:
        """All parts are built together, so that the published files and the network are needed only once."""
        model = self.source.architecture

        @functools.cache
        def published() -> dict[str, Path]:
            files = self.source.files(self.model_dir)
            _log.info("Preparing the model, which takes some seconds.")
            return files

        def image(folder: Path) -> None:
            from mimsi_index.encoders import build

            with build.explained(self.name):
                build.image_part(model, published(), folder, self.precision, self.version)

        def text(folder: Path) -> None:
            from mimsi_index.encoders import build

            with build.explained(self.name):
                build.text_part(model, published(), folder, self.precision)

        name = self.name if self.name in sources.BUILT_IN else model.family
        folder = f"{name}-{self.precision}-{self.version}-{self.source.stamp(self.model_dir)}"
        return cache.built(folder, part, {"image": image} if model.text is None else {"image": image, "text": text})

    def _session(self, file: Path, *, prepack: bool = True) -> Session:
        from mimsi_index.encoders.runtime import Session, saturates

        return Session(file, self.providers, prepack=prepack, unsigned=saturates(file.with_name(cache.PROBE)))


class ImageTextEncoder(ImageEncoder):
    """SigLIP or CLIP, whose global vectors and regions share a space with text."""

    def load(self) -> None:
        self._image_model()
        self._text_model()

    def encode_text(self, texts: Sequence[str]) -> Matrix:
        """One unit vector a text, (len(texts), d). Each text runs alone, so none affects another's vector."""
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise InvalidInput("encode_text takes a list of strings.")
        words, tower, neutral = self._text_model()
        vectors = np.empty((len(texts), len(neutral)), np.float32)
        for row, text in enumerate(texts):
            vectors[row] = tower(rows=words.rows(text))[0][0]
        return unit(vectors)

    def encode_vocabulary(self, texts: Sequence[str]) -> Matrix:
        """As `encode_text`, for a long list that every index needs. Its vectors are kept beside the built model."""
        return cache.remembered(self._built("text"), repr(list(texts)), lambda: self.encode_text(texts))

    def neutral_text(self) -> Vector:
        """The mean vector of fifty everyday words."""
        return self._text_model()[2].copy()

    def _text_model(self) -> tuple[Words, Session, Vector]:
        def load(folder: Path) -> tuple[Words, Session, Vector]:
            from mimsi_index.encoders.text import NEUTRAL, Words

            reading = self.source.architecture.reading
            assert reading is not None
            tower = self._session(folder / cache.TOWER, prepack=False)
            return Words(folder, reading), tower, np.load(folder / NEUTRAL)

        return self._model("text", load)
