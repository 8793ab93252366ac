"""Colours that a file describes by code points (CICP, ITU-T H.273) and not by a profile, as HDR pictures do."""

import re
import struct
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Floats = NDArray[np.floating[Any]]

_BT709, _PQ, _HLG = 1, 16, 18
_D65 = (0.3127, 0.3290)
_CHROMATICITIES = {  # (x, y) of red, green, blue and white
    _BT709: ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060), _D65),
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046), _D65),  # BT.2020
    11: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060), (0.314, 0.351)),  # cinema P3
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060), _D65),  # Display P3
}
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}  # viewers show the other standard-range curves as sRGB
_WHITE_NITS = 203  # the white of paper in an HDR picture, by ITU-R BT.2408
_PQ_PEAK_NITS, _HLG_PEAK_NITS, _HLG_SYSTEM_GAMMA = 10_000, 1000, 1.2
_KNEE = 0.75  # light above this fraction of white is compressed, to leave room for highlights

_IN_HEADER = {"AVIF": (re.compile(rb"colrnclx(....)", re.DOTALL), ">HH"), "PNG": (re.compile(rb"\x04cICP(..)"), "BB")}
_IN_PROFILE = re.compile(rb"cicp\0\0\0\0([^\0].)", re.DOTALL)


class CodePoints(NamedTuple):
    primaries: int
    transfer: int

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (_PQ, _HLG)

    @property
    def is_srgb(self) -> bool:
        """Whether the samples can be shown as they are."""
        usual_primaries = self.primaries == _BT709 or self.primaries not in _CHROMATICITIES
        return usual_primaries and not self.is_hdr and self.transfer not in _GAMMAS


def in_header(head: bytes, name: str) -> CodePoints | None:
    """The code points among the first bytes of a file of this format. Pillow does not report them."""
    if name not in _IN_HEADER:
        return None
    pattern, layout = _IN_HEADER[name]
    match = pattern.search(head.partition(b"IDAT" if name == "PNG" else b"mdat")[0])
    return CodePoints(*struct.unpack(layout, match[1])) if match else None


def chosen(declared: CodePoints | None, profile: bytes | None) -> CodePoints | None:
    """The code points to show a picture by, or None to go by its profile, which cannot describe an HDR curve."""
    match = _IN_PROFILE.search(profile) if profile else None
    for points in declared, CodePoints(*match[1]) if match else None:
        if points and (points.is_hdr or not (profile or points.is_srgb)):
            return points
    return None


def to_srgb(image: Image.Image, points: CodePoints) -> Image.Image:
    """An RGB picture in sRGB, with the highlights of an HDR picture compressed into the standard range."""
    light = _light_of_levels(points.transfer)[np.asarray(image)]
    to_xyz = _to_xyz(points.primaries)
    if points.transfer == _HLG:
        light *= (light @ to_xyz[1])[..., None] ** (_HLG_SYSTEM_GAMMA - 1) * (_HLG_PEAK_NITS / _WHITE_NITS)
    matrix = np.linalg.solve(_to_xyz(_BT709), to_xyz)
    light = np.maximum(light @ (matrix / matrix.sum(axis=1, keepdims=True)).T, 0)  # so that white stays white
    if points.is_hdr:
        brightest = np.maximum(light.max(axis=2, keepdims=True), _KNEE)  # scaling all channels alike keeps the hue
        excess = brightest - _KNEE
        light *= (_KNEE + excess / (1 + excess / (1 - _KNEE))) / brightest
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return Image.fromarray(np.rint(255 * np.minimum(signal, 1)).astype(np.uint8))


@cache
def _light_of_levels(transfer: int) -> Floats:
    """The (256,) linear light of each level, where white is 1. For HLG it is the light in the scene, up to 1."""
    signal = np.linspace(0, 1, 256)
    if transfer == _PQ:  # the constants of both HDR curves are those of ITU-R BT.2100
        power = signal ** (32 / 2523)
        ratio = np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)
        light = ratio ** (16384 / 2610) * (_PQ_PEAK_NITS / _WHITE_NITS)
    elif transfer == _HLG:
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    elif transfer in _GAMMAS:
        light = signal ** _GAMMAS[transfer]
    else:
        light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return light.astype(np.float32)


@cache
def _to_xyz(primaries: int) -> Floats:
    """The (3, 3) matrix from linear RGB to CIE XYZ."""
    x, y = np.transpose(_CHROMATICITIES.get(primaries, _CHROMATICITIES[_BT709]))
    columns = np.array([x, y, 1 - x - y]) / y
    return (columns[:, :3] * np.linalg.solve(columns[:, :3], columns[:, 3])).astype(np.float32)
