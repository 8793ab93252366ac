import io
import struct

import imagecodecs
import numpy as np
import pytest
from PIL import ExifTags, Image

from mimsi_index import Index, UnreadableImage, images
from tests.cameras import difference, shots, write_jpeg
from tests.collection import ColorEncoder
from tests.images.test_decoding import xmp

(SHOT,) = shots(1)
SAMPLES = np.asarray(SHOT)
# 8 x 8 pixels of one colour, written by cjxl: the white of paper in two HDR curves, and (200, 60, 60) in Display P3.
FLAT = {
    "PQ": "ff0a41f09390478f0012880200d0005de5120000152aa38c1bbc9cebf9f24387c5b48deb0c6db56d6149a2c838364927704812cb30"
    "c6051886010030733ac3682a4900",
    "HLG": "ff0a41f093906720020012880200d0005de5120000152aa38c1bbc9cebf9f24387c5b48deb0c6db56d6149a2c8383649277048128b"
    "30c60518860100cc5cc7309a4a1200",
    "P3": "ff0a414040263702080201005c004b188b15c249c2e505220018f28b700000000000000000",
}


def boxed(*boxes):
    boxes = (b"JXL ", b"\r\n\x87\n"), (b"ftyp", b"jxl \0\0\0\0jxl "), *boxes
    return b"".join(struct.pack(">I", 8 + len(body)) + kind + body for kind, body in boxes)


@pytest.mark.parametrize("lossless", [True, False])
@pytest.mark.parametrize("shape", [(64, 96, 3), (37, 51, 3), (64, 96, 4)])
def test_any_size_with_or_without_alpha(shape, lossless):
    samples = np.dstack([SAMPLES, np.full(SAMPLES.shape[:2], 255, np.uint8)])[tuple(map(slice, shape))].copy()
    picture = images.decode(imagecodecs.jpegxl_encode(samples, lossless=lossless))
    assert picture.size == shape[1::-1]
    assert difference(picture, Image.fromarray(samples[..., :3])) < 3


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_samples_are_shown_by_their_curve(bits):
    """The encoder marks them as linear light, of which a fifth is the level 124."""
    samples = np.full((8, 8, 3), 2**bits // 5, np.uint16)
    picture = images.decode(imagecodecs.jpegxl_encode(samples, lossless=True, bitspersample=bits))
    assert picture.getpixel((0, 0)) == pytest.approx((124,) * 3, abs=1)


@pytest.mark.parametrize(("name", "shown"), [("PQ", (240,) * 3), ("HLG", (240,) * 3), ("P3", (217, 42, 52))])
def test_hdr_and_wide_colours(name, shown):
    assert images.decode(bytes.fromhex(FLAT[name])).getpixel((0, 0)) == pytest.approx(shown, abs=2)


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


def test_a_folder_scan_adds_it_and_its_keywords_go_in_and_out(tmp_path):
    keywords = "<rdf:Bag><rdf:li>sea</rdf:li></rdf:Bag>"
    subject = f'<dc:subject xmlns:dc="http://purl.org/dc/elements/1.1/">{keywords}</dc:subject>'
    code = imagecodecs.jpegxl_encode(SAMPLES, usecontainer=False)
    (tmp_path / "a.jxl").write_bytes(boxed((b"xml ", xmp(elements=subject)), (b"jxlc", code)))
    with Index.create(tmp_path / "a.mimsi", ColorEncoder()) as index:
        (name,) = index.add(tmp_path).ids
        assert index.import_labels(xmp=True).concepts == ["sea"]
        index.label({name: "boat"})
        assert index.export_xmp().written == 1
