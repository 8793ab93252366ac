"""The `classic` encoder: which features it computes, and how they are scaled for L1 distances."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image

from mimsi_index.arrays import Matrix, Metric, Vector
from mimsi_index.encoders.classic import color, texture
from mimsi_index.encoders.classic.regions import Regions, halved
from mimsi_index.encoders.classic.segmentation import CELL, segment
from mimsi_index.encoders.classic.shape import zernike_features
from mimsi_index.encoders.protocol import Encoding
from mimsi_index.errors import InvalidInput

FEATURE_SETS = ("both", "paper1", "paper2")
_VERSION = 1
_PIXELS = 192 * 128
_SHORTEST, _LONGEST = 32, 768
_GRID = 2 * CELL
_EDGE_LEVELS = 3


@dataclass(frozen=True)
class ClassicEncoder:
    """Colour, texture and shape features, compared by L1 distance.

    "paper1" gives a 617-d global vector and a bag of 125-d regions. "paper2" gives 25 values and no bag.
    "both" gives the bag and a 642-d vector that ends with the 25.
    """

    features: str = "both"

    def __post_init__(self) -> None:
        if self.features not in FEATURE_SETS:
            raise InvalidInput(
                f"The classic encoder has no feature set {self.features!r}. Choose one of {', '.join(FEATURE_SETS)}."
            )

    @property
    def identity(self) -> str:
        return f"classic/{self.features}/{_VERSION}"

    @property
    def metric(self) -> Metric:
        return "l1"

    @property
    def size(self) -> int:
        return 256  # above the working size, so that the last reduction is ours, whatever the decoder did

    def encode(self, image: Image.Image) -> Encoding:
        image = reduced(image)
        with _turns(os.getpid()):
            return self._encoding(image)

    def _encoding(self, image: Image.Image) -> Encoding:
        lab = color.lab_of(np.asarray(image))
        whole = Regions.whole(*lab.shape[1:])
        moments = color.moments(lab, whole)[0]
        if self.features == "paper2":
            return Encoding(_compact_features(lab, moments))
        bands, half = texture.haar_bands(lab), halved(lab)
        regions = segment(half).enlarged(CELL)
        grains, region_grains = texture.log_grains(bands, regions)
        parts = [_color_features(image, lab, whole), moments / 200, _texture_features(bands, grains)]
        if self.features == "both":
            parts.append(_compact_features(lab, moments))
        bag = _region_features(half, region_grains, regions)
        return Encoding(np.concatenate(parts, axis=None), bag, regions.boxes())


@cache
def _turns(_process: int) -> threading.Lock:
    """Threads take turns: between hundreds of short numpy calls they would do little but pass the GIL around.

    They still decode and reduce in parallel. A forked child gets its own lock, since its parent's may be held.
    """
    return threading.Lock()


def reduced(image: Image.Image) -> Image.Image:
    """The picture at the working size: about 192 x 128 pixels or its own size if less, in whole cells."""
    scale = min(1, (_PIXELS / (image.width * image.height)) ** 0.5)
    width, height = (min(max(round(side * scale / _GRID) * _GRID, _SHORTEST), _LONGEST) for side in image.size)
    return image.resize((width, height), Image.Resampling.HAMMING, reducing_gap=3)


# The divisors below give each family about the same mean L1 distance between photographs, and the moments less.


def _color_features(image: Image.Image, lab: Matrix, whole: Regions) -> Vector:
    """Two autocorrelograms: the joint chance on a Lab palette, and the chance given the colour on an HSV one."""
    joint, _ = color.correlogram(color.quantized(lab, color.FINE_LAB), color.size_of(color.FINE_LAB), 5, whole)
    codes, colors = color.quantized(color.turned(np.asarray(image.convert("HSV"))), color.HSV), color.size_of(color.HSV)
    both, single = color.correlogram(codes, colors, 1, whole)
    return np.concatenate([np.cbrt(joint) / 4.5, both / (single + 0.002) / 9], axis=None)


def _texture_features(bands: Matrix, grains: Matrix) -> Vector:
    """Band energies relative to their channel's mean, which removes contrast, and histograms of the edges."""
    energies = np.stack([grains, texture.log_energies(bands)])
    edges = [texture.edge_histogram(across[0], down[0]) for across, down, _ in bands[:_EDGE_LEVELS]]
    return np.concatenate([(energies - energies.mean((0, 1, 2))) / 8.5, np.sqrt(edges) / 3.5], axis=None)


def _region_features(half: Matrix, grains: Matrix, regions: Regions) -> Matrix:
    codes = color.quantized(half, color.COARSE_LAB)
    parts = [
        np.cbrt(color.correlogram(codes, color.size_of(color.COARSE_LAB), 1, regions)[0]) / 3,
        color.moments(half, regions) / 100,
        grains / 20,
    ]
    return np.hstack([part.reshape(regions.count, -1) for part in parts])


def _compact_features(lab: Matrix, moments: Matrix) -> Vector:
    """The second paper's 9 colour, 7 texture and 9 shape features, evened out so that [0, 1] scaling spreads them."""
    mean, deviation, skewness = moments
    colors = [mean[:1] / 15, np.arcsinh(mean[1:] / 5), 2 * np.log(deviation + 2), skewness / (deviation + 1)]
    return np.concatenate([*colors, texture.cooccurrence_features(lab), zernike_features(lab)]) / 50
