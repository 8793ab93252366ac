"""Writes the files that cameras and phones make: films, DNG files and dated JPEGs."""

import io
import os
from contextlib import contextmanager

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image

from tests.collection import COLORS, picture

RATE = 10
_CODECS = {".webm": "libvpx-vp9"}


def shots(count, first=0):
    """Pictures that differ, in the colours red, green, blue and yellow in turn."""
    return [picture(list(COLORS)[number % len(COLORS)], 100 + number) for number in range(first, first + count)]


@contextmanager
def _same_scheduling():
    """As root, SVT-AV1 gives its caller real-time priority, under which later tests starve each other."""
    if not hasattr(os, "sched_getscheduler"):
        yield
        return
    before = os.sched_getscheduler(0), os.sched_getparam(0)
    try:
        yield
    finally:
        if os.sched_getscheduler(0) != before[0]:
            os.sched_setscheduler(0, *before)


def write_film(path, pictures, seconds=3, *, codec=None, options=None, container=None, metadata=None, prepare=None):
    """Shows each picture for some seconds. `prepare` is given the stream before the first frame."""
    av = pytest.importorskip("av")
    path.parent.mkdir(parents=True, exist_ok=True)
    with _same_scheduling(), av.open(path, "w", options=container or {}) as film:
        film.metadata.update(metadata or {})
        stream = film.add_stream(codec or _CODECS.get(path.suffix.lower(), "libx264"), RATE, options or {})
        stream.codec_context.width, stream.codec_context.height = pictures[0].size
        stream.codec_context.thread_count = 1
        if prepare:
            prepare(stream)
        for own in pictures:
            for _ in range(round(seconds * RATE)):
                film.mux(stream.encode(av.VideoFrame.from_image(own)))
        film.mux(stream.encode())
    return path


def write_jpeg(path, image, taken=None):
    exif = Image.Exif()
    if taken:
        exif[ExifTags.Base.Model], exif[ExifTags.Base.DateTimeOriginal] = "Test One", taken
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, "JPEG", exif=exif, quality=92)
    return path


def write_dng(path, image, *, preview=True, taken=None, orientation=1, sensor=None):
    """A DNG whose first page is a JPEG preview of the image. Its sensor saw `sensor`, or else the same image."""
    pytest.importorskip("rawpy")
    light = (np.asarray((sensor or image).resize((480, 320))) / 255) ** 2.2
    mosaic = light[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = light[::2, ::2, 0], light[1::2, 1::2, 2]
    xyz_to_srgb = (3.2406, -1.5372, -0.4986, -0.9689, 1.8758, 0.0415, 0.0557, -0.2040, 1.0570)
    tags = [
        (271, "s", 0, "Test"),
        (272, "s", 0, "Test One"),
        (274, "H", 1, orientation),
        (50706, "B", 4, (1, 4, 0, 0)),  # DNGVersion
        (50721, "2i", 9, [part for value in xyz_to_srgb for part in (round(value * 10_000), 10_000)]),
        (50728, "2I", 3, (1, 1) * 3),  # AsShotNeutral
        *([(36867, "s", 0, taken)] if taken else []),
    ]
    pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "H", 1, 65535)]
    path.parent.mkdir(parents=True, exist_ok=True)
    with tifffile.TiffWriter(path) as dng:
        if preview:
            packed = io.BytesIO()
            image.resize((360, 240)).save(packed, "JPEG", quality=92)
            dng.write(
                iter([packed.getvalue()]),
                shape=(240, 360, 3),
                dtype="uint8",
                photometric="ycbcr",
                compression="jpeg",
                rowsperstrip=240,
                subfiletype=1,
                subifds=1,
                extratags=tags,
                metadata=None,
            )
        samples = (mosaic * 65535).astype(np.uint16)
        dng.write(samples, photometric="cfa", extratags=pattern + ([] if preview else tags), metadata=None)
    return path


def difference(first, second):
    """The mean difference in levels between two pictures, at one size."""
    return np.abs(np.asarray(first.resize((24, 16)), float) - np.asarray(second.resize((24, 16)), float)).mean()
