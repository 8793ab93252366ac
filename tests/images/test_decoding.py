import io
import logging
import os
import struct
import subprocess
import sys
import threading
import warnings
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageEnhance

from mimsi_index.errors import InvalidInput, UnreadableImage
from mimsi_index.images import decode, metadata, read, thumbnail
from mimsi_index.images.fingerprint import fingerprint, same_picture
from mimsi_index.images.quiet import reading

pytestmark = pytest.mark.filterwarnings("error")

FORMATS = Path(os.environ.get("MIMSI_DATA", "")) / "formats"
needs_data = pytest.mark.skipif("MIMSI_DATA" not in os.environ, reason="MIMSI_DATA is not set")


def picture(seed=0, size=(96, 64)):
    cells = np.random.default_rng(seed).integers(0, 256, (8, 12, 3), np.uint8)
    return Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC)


def saved(image, format, **options):
    stream = io.BytesIO()
    image.save(stream, format, **options)
    return stream.getvalue()


def tiff(samples, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, samples, **options)
    return stream.getvalue()


def difference(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


def exif_with(**tags):
    exif = Image.Exif()
    for name, value in tags.items():
        exif[ExifTags.Base[name]] = value
    return exif


@needs_data
def test_every_sample_file_decodes_silently(capfd):
    paths = sorted(FORMATS.glob("*/*.*"))
    assert len(paths) == 218
    for path in paths:
        image = decode(path, 64)
        assert image.mode == "RGB"
        if "16" in path.name:
            assert np.ptp(np.asarray(image.convert("L"))) > 50, path.name
    assert capfd.readouterr() == ("", "")


@needs_data
@pytest.mark.parametrize("kind", ["Landscape", "Portrait"])
def test_sample_orientations_agree(kind):
    upright = decode(FORMATS / f"exif/{kind}_1.jpg", 64)
    for orientation in range(9):
        assert difference(decode(FORMATS / f"exif/{kind}_{orientation}.jpg", 64), upright) < 3


@needs_data
def test_png_suite_equals_libpng_on_white():
    for path in FORMATS.glob("pngsuite/*.png"):
        samples = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
        expected = samples / np.iinfo(samples.dtype).max
        if samples.shape[2] in (2, 4):
            expected = expected[..., :-1] * expected[..., -1:] + 1 - expected[..., -1:]
        assert difference(decode(path), 255 * expected) < 1, path.name


@needs_data
@pytest.mark.parametrize("name", ["pil_sample_cmyk.jpg", "tiff_strip_cmyk_jpeg.tif"])
def test_cmyk_is_not_inverted(name):
    image = decode(FORMATS / "pillow" / name)
    assert image.getpixel((5, 2)) == pytest.approx((255, 0, 0), abs=30)
    assert image.getpixel((50, 90)) == pytest.approx((0, 0, 0), abs=12)


@needs_data
def test_colours_go_through_their_profile():
    with pillow_heif.HeifImageFile(FORMATS / "heif/arrow.heic") as phone:
        wide_gamut = phone.info["icc_profile"]
    expected = ImageCms.profileToProfile(picture(), io.BytesIO(wide_gamut), ImageCms.createProfile("sRGB"))
    shown = decode(saved(picture(), "PNG", icc_profile=wide_gamut))
    assert difference(shown, expected) == 0 < difference(shown, picture())


@needs_data
@pytest.mark.parametrize(
    "name", ["hopper.avif", "hopper.gif", "hopper.tif", "hopper.webp", "hopper_orientation_6.webp"]
)
def test_one_photograph_looks_the_same_in_every_format(name):
    assert difference(decode(FORMATS / "pillow" / name, 16), decode(FORMATS / "pillow/hopper.tif", 16)) < 5


def test_every_kind_of_source_gives_the_same_pixels(tmp_path):
    image = picture()
    data, samples = saved(image, "PNG"), np.asarray(image)
    (tmp_path / "wrong.jpg").write_bytes(data)
    used = io.BytesIO(data)
    used.read()
    arrays = [samples, samples / 255, samples.astype(float), samples.astype(int), samples * np.uint16(257)]
    for source in [tmp_path / "wrong.jpg", str(tmp_path / "wrong.jpg"), data, bytearray(data), used, image, *arrays]:
        assert difference(decode(source), image) == 0
    assert not used.closed


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize(("orientation", "stored"), [(3, "ROTATE_180"), (6, "ROTATE_90"), (5, "TRANSPOSE")])
def test_orientation_is_applied_once(format, orientation, stored):
    data = saved(picture().transpose(Image.Transpose[stored]), format, exif=exif_with(Orientation=orientation))
    result = read(data)
    assert (result.metadata["photo.width"], result.metadata["photo.height"]) == (96, 64)
    assert difference(result.image, picture()) < 12
    assert difference(decode(result.image), result.image) == 0
    with Image.open(io.BytesIO(data)) as opened:
        assert difference(decode(opened), result.image) == 0


@pytest.mark.parametrize("mode", ["P", "CMYK", "1"])
def test_tiffs_that_pillow_interprets_come_upright(mode):
    image = picture().convert(mode)
    data = saved(image.transpose(Image.Transpose.ROTATE_90), "TIFF", exif=exif_with(Orientation=6))
    assert difference(decode(data), image.convert("RGB")) == 0


def test_twelve_bits_in_a_sixteen_bit_file_are_not_black():
    samples = np.asarray(picture()).astype(np.uint16) * 16
    files = [tiff(samples, compression="lzw"), imagecodecs.png_encode(samples), imagecodecs.jpeg2k_encode(samples)]
    files.append(tiff(np.moveaxis(samples, 2, 0), photometric="rgb", planarconfig="separate", byteorder=">"))
    for data in files:
        assert difference(decode(data), picture()) < 1


def test_floats_with_gaps_and_fill_values_keep_their_contrast():
    heights = np.linspace(300, 900, 64 * 64, dtype=np.float32).reshape(64, 64)
    heights[0, :3] = np.nan, np.inf, -9999
    data = tiff(heights, extratags=[(42113, "s", 0, "-9999")])
    assert np.asarray(decode(data)).std() > 70


def test_hidden_colours_stay_hidden():
    image = Image.new("RGBA", (8, 8), (255, 0, 0, 0))
    for data in (saved(image, "PNG"), saved(image, "TIFF"), saved(image.convert("P"), "GIF", transparency=0), image):
        assert decode(data).getpixel((4, 4)) == (255, 255, 255)


def test_damaged_exif_and_profile_are_ignored(capfd):
    cut_exif = exif_with(Make="A long make", Model="A long model").tobytes()[:30]
    for format, exif in [("JPEG", cut_exif), ("PNG", b"Exif\0\0junk")]:
        assert difference(decode(saved(picture(), format, exif=exif, icc_profile=b"junk")), picture()) < 12
    assert capfd.readouterr() == ("", "")


def test_only_the_decoding_thread_is_silenced():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        before = list(warnings.filters)
        with reading("a.jpg"):
            warnings.warn("ours", stacklevel=1)
            host = threading.Thread(target=warnings.warn, args=["the host's"])
            host.start()
            host.join()
        assert warnings.filters == before
    assert [str(warning.message) for warning in caught] == ["the host's"]
    assert not logging.getLogger("tifffile").filters


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "GIF", "AVIF", "BMP", "JPEG2000"])
def test_a_truncated_file_is_reported_by_name(tmp_path, capfd, format):
    data = saved(picture(size=(300, 200)), format, **({"compression": "tiff_lzw"} if format == "TIFF" else {}))
    (tmp_path / "half.img").write_bytes(data[: len(data) // 2])
    with pytest.raises(UnreadableImage, match=r"half\.img cannot be read"):
        decode(tmp_path / "half.img", 32)
    assert capfd.readouterr() == ("", "")


def test_a_host_that_tolerates_truncated_files_changes_nothing(monkeypatch):
    monkeypatch.setattr("PIL.ImageFile.LOAD_TRUNCATED_IMAGES", True)
    for format in ("JPEG", "PNG", "GIF", "BMP"):
        data = saved(picture(size=(300, 200)), format)
        assert decode(data).size == (300, 200)
        with pytest.raises(UnreadableImage, match="truncated"):
            decode(data[: len(data) // 2])


@needs_data
def test_a_truncated_heic_is_reported():
    with pytest.raises(UnreadableImage):
        decode((FORMATS / "heif/arrow.heic").read_bytes()[:50_000], 64)


@pytest.mark.parametrize(
    "source", [b"", b"hello", np.zeros((0, 4)), np.zeros(5), np.zeros((3, 40, 40)), Path("absent.jpg"), Path(), 3, None]
)
def test_what_is_no_picture_is_refused(source):
    with pytest.raises(InvalidInput):
        decode(source)


def test_past_the_pixel_limit_only_the_header_is_read():
    data = bytearray(saved(picture(), "PNG"))
    data[16:24] = struct.pack(">II", 20_000, 15_001)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(UnreadableImage, match="20000 x 15001 pixels are past the limit of 300 megapixels"):
        decode(data)


def test_a_panorama_needs_little_memory_and_no_global_setting(tmp_path):
    Image.new("L", (50_000, 5_000), 90).save(tmp_path / "wide.jpg")
    script = """
import sys
from PIL import Image
from mimsi_index.images import decode
limit = Image.MAX_IMAGE_PIXELS
image = decode(sys.argv[1], 224)
assert image.size == (6250, 625) and image.getpixel((0, 0)) == (90, 90, 90) and Image.MAX_IMAGE_PIXELS == limit
if sys.platform == "linux":
    assert int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) < 200_000
"""
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", script, tmp_path / "wide.jpg"], check=True)


@pytest.mark.parametrize(
    ("format", "mode"),
    [("PNG", "RGBA"), ("TIFF", "P"), *((format, "RGB") for format in ("PNG", "TIFF", "JPEG", "WEBP", "AVIF", "GIF"))],
)
def test_the_hosts_pixel_limit_applies_to_the_host_alone(monkeypatch, format, mode):
    data = saved(picture().convert(mode), format)
    expected = decode(data, box=(0, 0, 0.5, 1))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    found = decode(data, box=(0, 0, 0.5, 1))
    assert found.size == (48, 64) and difference(found, expected) < 1
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(data))


def test_reducing_in_strips_equals_reducing_at_once():
    image = picture(size=(2500, 1801))
    assert difference(decode(image, 100), image.reduce(9)) == 0


def test_a_box_keeps_enough_pixels():
    data = saved(picture(size=(1600, 1200)), "JPEG")
    part = decode(data, 100, box=(0.5, 0.25, 0.75, 0.5))
    assert part.size == (200, 150)
    assert difference(part, picture(size=(800, 600)).crop((400, 150, 600, 300))) < 3
    assert thumbnail(data, 80).size == (80, 60)
    assert decode(picture(), box=(0.9999, 0, 1, 1e-9)).size == (1, 1)
    for box in [(0.5, 0, 0.5, 1), (0, 0, 40, 30), (0, 0, 1), (0, 0, float("nan"), 1), "box"]:
        with pytest.raises(InvalidInput, match="A box is"):
            decode(data, box=box)


@pytest.mark.parametrize("format", ["JPEG", "TIFF", "PNG"])
def test_metadata_has_a_position_only_on_request(format):
    exif = exif_with(Make="NIKON CORPORATION", Model="NIKON D90 \0", DateTime="2024:01:01 00:00:00")
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2019:07:04 09:05:01", 0x9011: "+02:00"}
    exif[ExifTags.IFD.GPSInfo] = {1: "S", 2: (33.0, 30.0, 0.0), 3: "E", 4: (151.0, 15.0, 0.0)}
    data = saved(picture(), format, exif=exif.tobytes())
    expected = {"width": 96, "height": 64, "time": "2019-07-04T09:05:01", "utc_offset": "+02:00", "camera": "NIKON D90"}
    expected = {f"photo.{key}": value for key, value in expected.items()}
    assert read(data, 8).metadata == expected
    assert read(data, gps=True).metadata == {**expected, "photo.latitude": -33.5, "photo.longitude": 151.25}


@pytest.mark.parametrize(
    ("written", "time"),
    [
        ("2019-07-04T09:05:01Z", "2019-07-04T09:05:01"),
        ("2019/7/4 9:05", "2019-07-04T09:05:00"),
        ("2019:07:04", "2019-07-04T00:00:00"),
        ("0000:00:00 00:00:00", None),
        ("    :  :     :  :  ", None),
    ],
)
def test_spellings_of_the_capture_time(written, time):
    assert read(saved(picture(), "JPEG", exif=exif_with(DateTime=written))).metadata.get("photo.time") == time


def test_fingerprints_tell_edits_from_other_pictures():
    for seed in range(5):
        image = picture(seed, (300, 200))
        retouched = image.copy()
        retouched.paste("red", (20, 20, 70, 60))
        edits = [
            decode(saved(image, "JPEG", quality=20)),
            ImageEnhance.Brightness(image).enhance(0.5),
            image.convert("L").convert("RGB"),
            image.rotate(90, expand=True).reduce(2),
            image.crop((20, 10, 270, 190)),
            retouched,
        ]
        assert all(same_picture(fingerprint(image), fingerprint(edit)) for edit in edits)
        assert not any(same_picture(fingerprint(image), fingerprint(picture(other))) for other in range(10, 15))


def test_fingerprints_of_pictures_without_a_pattern():
    red, near, blue = (fingerprint(Image.new("RGB", (40, 40), color)) for color in ("#c00", "#c80404", "#33f"))
    assert same_picture(red, near)
    assert not same_picture(red, blue)
    noise = np.random.default_rng(0).integers(0, 256, (2, 600, 600, 3), np.uint8)
    assert not same_picture(*(fingerprint(Image.fromarray(samples)) for samples in noise))


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"subsampling": 0, "restart_marker_rows": 1}])
@pytest.mark.parametrize("size", [None, 40])
def test_a_jpeg_that_lacks_only_its_end_marker_is_whole(options, size):
    data = saved(picture(size=(300, 200)), "JPEG", exif=exif_with(Orientation=6), **options)
    for cut in data[:-1], data[:-2], data[:-2] + bytes(500):
        assert difference(decode(cut, size), decode(data, size)) == 0
    with pytest.raises(UnreadableImage, match="truncated"):
        decode(data[: len(data) // 2 + 1])


def test_files_with_a_flaw_beside_their_pixels_are_read(capfd):
    png, gif = saved(picture(), "PNG"), saved(picture(), "GIF")
    comment = b"zTXtComment\0\0" + zlib.compress(b"a" * 3_000_000)
    long_comment = struct.pack(">I", len(comment) - 4) + comment + struct.pack(">I", zlib.crc32(comment))
    wrong_checksum = struct.pack(">I", 3) + b"tEXta\0b" + bytes(4)
    for data in png[:-12], png[:33] + long_comment + png[33:], png[:33] + wrong_checksum + png[33:]:
        assert difference(decode(data), picture()) == 0
    assert difference(decode(gif[:-1]), decode(gif)) == 0
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("format", "mode"), [("JPEG", "RGB"), ("WEBP", "RGB"), ("AVIF", "RGB"), ("TIFF", "P")])
@pytest.mark.parametrize("orientation", [2, 3, 6, 8])
def test_a_picture_past_the_hosts_limit_is_upright(monkeypatch, format, mode, orientation):
    data = saved(picture().convert(mode), format, exif=exif_with(Orientation=orientation))
    expected = decode(data)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert difference(decode(data), expected) < 1


def test_pillow_keeps_its_own_functions():
    decode(saved(picture(), "PNG"))
    modules = {getattr(value, "__module__", "") or "" for value in vars(Image).values()}
    assert not any(module.startswith("mimsi_index") for module in modules)


def xmp(attributes="", elements=""):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:ps="http://ns.adobe.com/photoshop/1.0/" xmlns:exif="http://ns.adobe.com/exif/1.0/" '
        f'xmlns:xmp="http://ns.adobe.com/xap/1.0/" {attributes}>{elements}</rdf:Description></rdf:RDF></x:xmpmeta>'
    ).encode()


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "AVIF", "TIFF"])
@pytest.mark.parametrize(
    ("packet", "time"),
    [
        (xmp('ps:DateCreated="2020-05-01T10:00:00.25+02:00"'), "2020-05-01T10:00:00"),
        (xmp(elements="<exif:DateTimeOriginal>2020-05-01T10:00</exif:DateTimeOriginal>"), "2020-05-01T10:00:00"),
        (xmp('ps:DateCreated="2020-05-01" xmp:CreateDate="2020-05-01T10:00:00"'), "2020-05-01T10:00:00"),
        (xmp('ps:DateCreated="1985" xmp:CreateDate="2020-05-01T10:00:00"'), "1985-01-01T00:00:00"),
        (xmp('xmp:ModifyDate="2020-05-01T10:00:00"'), "2020-09-30T18:00:00"),
        (b"<damaged", "2020-09-30T18:00:00"),
    ],
)
def test_the_capture_time_in_xmp_beats_the_time_of_saving(format, packet, time):
    exif = exif_with(DateTime="2020:09:30 18:00:00", **({"XMLPacket": packet} if format == "TIFF" else {}))
    assert read(saved(picture(), format, exif=exif, xmp=packet)).metadata["photo.time"] == time
    saved_later = {"photo.time": "2020-09-30T18:00:00"}
    assert (saved_later | metadata.from_sidecar(packet, saved_later))["photo.time"] == time
