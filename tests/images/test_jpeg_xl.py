import io
import struct

import imagecodecs
import numpy as np
import pytest
from PIL import ExifTags, Image

from mimsi_index import UnreadableImage, images
from tests.cameras import difference, shots, write_jpeg

(SHOT,) = shots(1)
SAMPLES = np.asarray(SHOT)


def boxed(*boxes):
    boxes = (b"JXL ", b"\r\n\x87\n"), (b"ftyp", b"jxl \0\0\0\0jxl "), *boxes
    return b"".join(struct.pack(">I", 8 + len(body)) + kind + body for kind, body in boxes)


@pytest.mark.parametrize("lossless", [True, False])
@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (SAMPLES, {}),
        (SAMPLES[:37, :51], {}),
        (SAMPLES[..., 0], {"transfer": 13}),
        (SAMPLES.astype(np.uint16) * 257, {"transfer": 13}),
        (SAMPLES.astype(np.uint16) * 4, {"bitspersample": 10, "transfer": 13}),
        (np.dstack([SAMPLES, np.full(SAMPLES.shape[:2], 255, np.uint8)]), {}),
    ],
)
def test_samples_of_any_depth_and_shape(samples, options, lossless):
    content = imagecodecs.jpegxl_encode(np.ascontiguousarray(samples), lossless=lossless, **options)
    expected = SAMPLES[..., 0] if samples.ndim == 2 else SAMPLES[: len(samples), : samples.shape[1]]
    picture = images.decode(content)
    assert picture.size == expected.shape[1::-1]
    assert difference(picture, Image.fromarray(expected).convert("RGB")) < 3


@pytest.mark.parametrize("alpha", [(), (65535,)])
@pytest.mark.parametrize(("transfer", "level"), [(16, 0.58), (18, 0.75)])
def test_the_white_of_an_hdr_picture_is_shown_as_white(transfer, level, alpha):
    paper = np.full((16, 16, 3 + len(alpha)), (round(65535 * level),) * 3 + alpha, np.uint16)
    content = imagecodecs.jpegxl_encode(paper, lossless=True, primaries=9, transfer=transfer)
    assert 232 < np.asarray(images.decode(content)).mean() < 250


@pytest.mark.parametrize("compressed", [False, True])
def test_the_capture_time_is_read_and_the_exif_orientation_is_not_applied_twice(compressed):
    exif = Image.Exif()
    exif[ExifTags.Base.DateTimeOriginal], exif[ExifTags.Base.Orientation] = "2024:05:01 10:00:00", 6
    body = bytes(4) + exif.tobytes()[6:]
    box = (b"brob", b"Exif" + imagecodecs.brotli_encode(body)) if compressed else (b"Exif", body)
    picture = images.read(boxed(box, (b"jxlc", imagecodecs.jpegxl_encode(SAMPLES, usecontainer=False))))
    assert picture.metadata == {"photo.width": 96, "photo.height": 64, "photo.time": "2024-05-01T10:00:00"}


def test_a_repacked_jpeg_is_that_jpeg(tmp_path):
    content = write_jpeg(tmp_path / "a.jpg", SHOT, "2024:05:01 10:00:00").read_bytes()
    assert images.read(io.BytesIO(imagecodecs.jpegxl_encode_jpeg(content))) == images.read(content)


@pytest.mark.parametrize("kept", [3, 30, -20])
def test_a_truncated_file_is_refused_quietly(kept, capfd):
    with pytest.raises(UnreadableImage, match="truncated"):
        images.decode(imagecodecs.jpegxl_encode(SAMPLES)[:kept])
    assert capfd.readouterr() == ("", "")


def test_a_size_past_the_limit_is_refused_from_the_header():
    header = (3 << 1) | (99_999 << 3) | (1 << 33)  # a height of 30 bits, and a square
    with pytest.raises(UnreadableImage, match="100000 x 100000 pixels are past the limit"):
        images.decode(b"\xff\x0a" + header.to_bytes(16, "little"))


def test_files_from_other_programs(data):
    standard = images.read(data / "cameras" / "8bit-sRGB.jxl", 64)
    assert (standard.metadata["photo.width"], round(np.asarray(standard.image).mean())) == (1440, 94)
    assert images.read(data / "cameras" / "16bit-HDR-P3-nclx.jxl", 64).metadata["photo.width"] == 5667
