import io
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from mimsi_index.errors import InvalidInput, UnreadableImage
from mimsi_index.images.scenes import Scene, range_of
from mimsi_index.images.tiling import Tiling

pytestmark = pytest.mark.filterwarnings("error")

BANDS = np.random.default_rng(0).integers(1, 2551, (150, 130, 6)).astype(np.uint16)
RANGE = (0.0, 2550.0)


def tiff(samples, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, samples, **{"photometric": "minisblack", "planarconfig": "contig", **options})
    return stream


def tiles_of(stream, tiling, value_range=RANGE):
    scene = Scene(stream, "scene", tiling)
    return {window: tile for window, tile in scene.tiles(scene.windows, value_range) if tile is not None}


def test_tiles_overlap_and_reach_every_edge():
    assert Tiling(90).grid(180, 200) == ([0, 45, 90], [0, 45, 90, 110])
    assert Tiling(64, overlap=0).grid(64, 128) == ([0], [0, 64])


@pytest.mark.parametrize(
    "options", [{"size": 0}, {"size": 9.5}, {"overlap": 50}, {"overlap": 1}, {"bands": (0, 1, 2)}, {"bands": (1, 2)}]
)
def test_bad_tilings_are_refused(options):
    with pytest.raises(InvalidInput):
        Tiling(**{"size": 32, **options})


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"byteorder": ">"},
        {"rowsperstrip": 7, "compression": "lzw", "predictor": True},
        {"tile": (32, 48), "compression": "zstd", "bigtiff": True},
    ],
)
def test_every_tiff_layout_gives_the_chosen_bands(planar, layout):
    stream = tiff(np.moveaxis(BANDS, 2, 0), planarconfig="separate", **layout) if planar else tiff(BANDS, **layout)
    tiling = Tiling(40, bands=(4, 3, 1))
    tiles = tiles_of(stream, tiling)
    assert len(tiles) == 6 * 7
    scene = Scene(stream, "scene", tiling)
    for window, tile in tiles.items():
        left, top, right, bottom = window
        assert np.abs(np.asarray(tile) - BANDS[top:bottom, left:right, [3, 2, 0]] / 10).max() <= 0.51
        assert scene.picture(window, RANGE) == tile


def test_scenes_in_other_formats():
    deep = np.ascontiguousarray(BANDS[..., :3])
    expected = tiles_of(tiff(deep), Tiling(64))
    assert tiles_of(io.BytesIO(imagecodecs.png_encode(deep)), Tiling(64)) == expected
    assert tiles_of(io.BytesIO(imagecodecs.jpeg2k_encode(deep)), Tiling(64)) == expected
    stream = io.BytesIO()
    image = Image.fromarray((deep // 10).astype(np.uint8))
    image.save(stream, "PNG")
    assert all(tile == image.crop(window) for window, tile in tiles_of(stream, Tiling(64), None).items())


def test_tiles_without_data_are_left_out():
    tiling, right_half = Tiling(32, overlap=0), {(32, 0, 64, 32)}
    base = BANDS[:32, :64, :3]
    empty = (np.arange(64) < 20)[None, :, None]
    alpha = np.broadcast_to(np.where(empty, 0, 65535), (32, 64, 1)).astype(np.uint16)
    filled = np.where(empty, 9999, base).astype(np.uint16)
    for stream in [
        tiff(filled, extratags=[(42113, "s", 0, "9999")]),
        tiff(np.where(empty, np.nan, base).astype(np.float32)),
        tiff(np.dstack([base, alpha]), photometric="rgb", extrasamples=["unassalpha"]),
        tiff(np.where(np.arange(64)[:, None] < 32, 0, base).astype(np.uint16)),
    ]:
        assert set(tiles_of(stream, tiling)) == right_half
    assert set(tiles_of(tiff(filled), Tiling(32, overlap=0, nodata=9999))) == right_half


def test_the_range_ignores_fill_and_outliers():
    samples = np.random.default_rng(0).integers(1000, 2000, (100, 100)).astype(np.int16)
    samples[:40], samples[60, :5] = -9999, 30_000
    scene = Scene(tiff(samples, planarconfig=None), "scene", Tiling(32, nodata=-9999))
    assert range_of([scene.sample()]) == pytest.approx((1010, 1990), abs=15)


@pytest.mark.parametrize(
    ("tiling", "message"),
    [(Tiling(200), "cannot hold a tile of 200"), (Tiling(32), "has 6 bands"), (Tiling(32, bands=(7,)), "no band 7")],
)
def test_a_tiling_that_does_not_fit_names_the_scene(tiling, message):
    with pytest.raises(UnreadableImage, match=f"^scene .*{message}"):
        Scene(tiff(BANDS), "scene", tiling)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("point", [False, True])
def test_a_geotiff_from_gdal_keeps_its_mask_and_coordinates(tmp_path, point):
    rasterio = pytest.importorskip("rasterio")
    transform = rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_000)
    profile = {"width": 64, "height": 32, "count": 3, "dtype": "uint8", "crs": "EPSG:32639", "transform": transform}
    with rasterio.open(tmp_path / "a.tif", "w", compress="jpeg", photometric="ycbcr", **profile) as file:
        file.update_tags(AREA_OR_POINT="Point" if point else "Area")
        file.write(np.full((3, 32, 64), [[[200]], [[100]], [[20]]], np.uint8))
        file.write_mask(np.broadcast_to(np.arange(64) >= 32, (32, 64)))
    stream = io.BytesIO((tmp_path / "a.tif").read_bytes())
    assert Scene(stream, "a", Tiling(32)).transform == tuple(transform)[:6]
    tiles = tiles_of(stream, Tiling(32, overlap=0), None)
    assert list(tiles) == [(32, 0, 64, 32)]
    assert tiles[32, 0, 64, 32].getpixel((9, 9)) == pytest.approx((200, 100, 20), abs=3)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_sentinel_sized_scene_is_never_held_whole(tmp_path):
    block = imagecodecs.zstd_encode(np.full((512, 512, 4), 1200, np.uint16))
    layout = {"shape": (10_980, 10_980, 4), "dtype": "uint16", "tile": (512, 512), "compression": "zstd"}
    tifffile.imwrite(
        tmp_path / "s.tif", iter([block] * 22**2), photometric="minisblack", planarconfig="contig", **layout
    )
    script = """
import sys
from mimsi_index.images.scenes import Scene
from mimsi_index.images.tiling import Tiling
scene = Scene(open(sys.argv[1], "rb"), "s", Tiling(90, overlap=0, bands=(4,)))
assert sum(tile is not None for _, tile in scene.tiles(scene.windows, (0, 3000))) == 122**2
assert int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) < 300_000
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "s.tif"], check=True)
