from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from mimsi_index import Index
from mimsi_index.errors import InvalidInput, StorageError
from mimsi_index.formats.raster import ClassRaster
from mimsi_index.images.tiling import Tiling
from tests.collection import ColorEncoder, picture

NAMES = ("forêt", "<river> & sea", "town")


def tiles(width, height, size, overlap):
    lefts, tops = Tiling(size, overlap).grid(width, height)
    windows = np.array([(left, top, left + size, top + size) for top in tops for left in lefts])
    return windows, np.random.default_rng(0).dirichlet([1] * 3, len(windows)).astype(np.float32)


@pytest.fixture
def raster(tmp_path):
    return ClassRaster.of_tiles(tmp_path / "scene.tif", NAMES, *tiles(200, 120, 40, 0.5))


@pytest.mark.parametrize(("size", "overlap", "cell"), [(90, 0.5, 45), (64, 0, 64), (50, 0.3, 35), (200, 0, 200)])
def test_a_cell_is_the_mean_of_the_tiles_over_its_middle(tmp_path, size, overlap, cell):
    windows, memberships = tiles(333, 200, size, overlap)
    memberships[0] = 0
    raster = ClassRaster.of_tiles(tmp_path, NAMES, windows, memberships)
    assert (raster.cell, raster.classes.shape) == (cell, (-(-200 // cell), -(-333 // cell)))
    assert raster.classes[0, 0] == 0
    for (row, column), value in np.ndenumerate(raster.classes):
        point = np.minimum([column * cell + cell // 2, row * cell + cell // 2], [332, 199])
        over = memberships[((windows[:, :2] <= point) & (point < windows[:, 2:])).all(1) & memberships.any(1)]
        expected = (over.mean(0).argmax() + 1, over.mean(0).max()) if len(over) else (0, 0)
        assert (value, raster.confidence[row, column]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("overlap", [0.5, 0.3, 0.75])
def test_a_corrected_cell_takes_its_class_whatever_the_tiles_around_it_say(tmp_path, overlap):
    scene = tmp_path / "scene.png"
    picture("green", size=(150, 100)).save(scene)
    with Index.create(tmp_path / "land.mimsi", ColorEncoder()) as index:
        ids = index.add(scene, tiles=Tiling(40, overlap)).ids
        land = index.create_clusters("land", {"forest": ids[0], "water": ids[1], "town": ids[2]})
        cell, shape = land.raster().cell, land.raster().classes.shape
        for row, column in np.random.default_rng(0).integers(0, shape, (12, 2)):
            wanted = land.raster().classes[row, column] % 3
            middle = np.minimum([column * cell + cell // 2, row * cell + cell // 2], [149, 99]).tolist()
            land.feedback(land.names[wanted], index.tiles_at(scene, *middle)[0])
            raster = land.raster()
            assert (raster.classes[row, column], raster.confidence[row, column]) == (wanted + 1, 1)


def test_png_shows_the_map_and_a_swatch_for_each_class(raster, tmp_path):
    raster.save(tmp_path / "map.PNG")
    picture = np.asarray(Image.open(tmp_path / "map.PNG"))
    assert tuple(picture[0, 0]) == raster.colors[raster.classes[0, 0] - 1]
    assert set(raster.colors) <= {tuple(pixel) for pixel in picture[:, 1020 + 30].tolist()}


def test_geotiff_lies_on_the_scene(raster, tmp_path):
    rasterio = pytest.importorskip("rasterio")
    grid = {"crs": "EPSG:32639", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 3_950_000)}
    with rasterio.open(raster.scene, "w", width=200, height=120, count=1, dtype="uint8", **grid) as scene:
        bounds = scene.bounds
    raster.save(tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as saved:
        assert (saved.bounds, saved.crs, saved.nodata) == (bounds, grid["crs"], 0)
        assert (saved.read(1) == raster.classes).all()
        assert saved.read(2) == pytest.approx(100 * raster.confidence, abs=0.51)
        assert saved.colormap(1)[2][:3] == raster.colors[1]
        assert saved.tags(1)["CLASS_1"] == "forêt"
    assert [node.text for node in ElementTree.parse(tmp_path / "map.tif.aux.xml").iter("Category")] == [None, *NAMES]
    with pytest.raises(InvalidInput, match="scene itself"):
        raster.save(raster.scene)


@pytest.mark.filterwarnings("error")
def test_refusals_write_nothing(raster, tmp_path):
    pytest.importorskip("rasterio")
    Image.new("RGB", (200, 120)).save(tmp_path / "photo.png")
    with pytest.raises(InvalidInput, match="no map grid"):
        replace(raster, scene=tmp_path / "photo.png").save(tmp_path / "map.tif")
    with pytest.raises(InvalidInput, match=r"scene\.tif"):
        raster.save(tmp_path / "map.tif")
    with pytest.raises(InvalidInput, match="format"):
        raster.save(tmp_path / "map.gif")
    with pytest.raises(StorageError, match="cannot be written"):
        raster.save(tmp_path / "photo.png" / "map.png")
    with pytest.raises(InvalidInput, match="overwrite"):
        raster.save(tmp_path / "photo.png")
    assert [path.name for path in tmp_path.iterdir()] == ["photo.png"]
