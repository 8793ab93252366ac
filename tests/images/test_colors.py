import io
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageDraw

from mimsi_index.images import decode
from tests.images.test_decoding import difference, picture, saved, tiff

# From linear sRGB, as ITU-R BT.2087 and SMPTE EG 432-1 give them.
PRIMARIES = {
    9: [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]],
    12: [[0.8225, 0.1775, 0.0], [0.0332, 0.9668, 0.0], [0.0171, 0.0724, 0.9105]],
}


def coded(image, primaries, transfer):
    """The picture's signal from 0 to 1, with its white at 203 nits."""
    plain = np.asarray(image) / 255
    light = np.where(plain <= 0.04045, plain / 12.92, ((plain + 0.055) / 1.055) ** 2.4)
    light = light @ np.transpose(PRIMARIES[primaries]) + 1e-9
    if transfer == 16:
        level = (light * 203 / 10000) ** (2610 / 16384)
        return ((107 / 128 + 2413 / 128 * level) / (1 + 2392 / 128 * level)) ** (2523 / 32)
    if transfer == 18:
        light *= 0.203
        light /= (light @ [0.2627, 0.6780, 0.0593])[..., None] ** (0.2 / 1.2)
        bright = 0.17883277 * np.log(np.maximum(12 * light - 0.28466892, 1e-9)) + 0.55991073
        return np.where(light <= 1 / 12, np.sqrt(3 * light), bright)
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def as_heif(signal, primaries, transfer):
    stream, samples = io.BytesIO(), (signal * 65535).astype("<u2").tobytes()
    colors = {"color_primaries": primaries, "transfer_characteristics": transfer, "matrix_coefficients": 9}
    pillow_heif.from_bytes("RGB;16", (96, 64), samples).save(stream, quality=95, chroma=444, **colors)
    return stream.getvalue()


def as_avif(signal, primaries, transfer):
    data = imagecodecs.avif_encode(np.rint(signal * 1023).astype(np.uint16), 95, bitspersample=10, speed=10)
    at = data.index(b"nclx") + 4
    return data[:at] + struct.pack(">HH", primaries, transfer) + data[at + 4 :]


def as_png(signal, primaries, transfer):
    data = imagecodecs.png_encode((signal * 65535).astype(np.uint16))
    chunk = b"cICP" + bytes([primaries, transfer, 0, 1])
    return data[:33] + struct.pack(">I", 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:]


@pytest.mark.parametrize("write", [as_heif, as_avif, as_png])
@pytest.mark.parametrize(("primaries", "transfer"), [(9, 16), (9, 18), (12, 16), (12, 13)])
def test_colours_follow_their_code_points(write, primaries, transfer, monkeypatch):
    data = write(coded(picture(), primaries, transfer), primaries, transfer)
    assert difference(decode(data), picture()) < 4
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert difference(decode(data), picture()) < 4


def test_highlights_of_an_hdr_picture_stay_apart():
    ramp = np.tile(np.linspace(0.58, 0.75, 4)[None, :, None], (4, 1, 3))  # from 200 to 1,000 nits
    assert (np.diff(np.asarray(decode(as_png(ramp, 9, 16)), int)[0, :, 0]) > 0).all()


def test_a_real_hdr_photograph_has_contrast(data):
    shown = np.asarray(decode(data / "cameras/10bit-HDR-P3-nclx.avif", 64).convert("L"))
    assert np.percentile(shown, 99) > 220


def ring(color):
    image = Image.new("RGBA", (64, 64))
    ImageDraw.Draw(image).ellipse((8, 8, 56, 56), outline=color, width=6)
    return image


def test_white_artwork_on_a_clear_ground_is_seen():
    logo = ring("white")
    with_dot = logo.copy()
    with_dot.paste("red", (28, 28, 36, 36))
    sources = [saved(logo, format) for format in ("PNG", "WEBP", "GIF", "TIFF")]
    sources += [logo.convert("LA").convert("La"), logo.convert("RGBa"), logo.convert("P"), np.asarray(logo) / 255]
    sources += [logo.convert("LA"), np.asarray(logo), tiff(np.asarray(logo) * np.uint16(257)), with_dot, ring("#eee")]
    for source in sources:
        shown = decode(source).convert("L")
        assert shown.getpixel((32, 10)) - shown.getpixel((1, 1)) > 100


def test_other_artwork_stays_on_white():
    outlined = ring("black")
    ImageDraw.floodfill(outlined, (32, 32), (255, 255, 255, 255))
    for image in ring("black"), ring("orange"), outlined:
        assert decode(image).getpixel((1, 1)) == (255, 255, 255)
