"""Scenes in an index: their tiles, rescans of them, and looking tiles up."""

import json
import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image

from mimsi_index import Index, InvalidInput, NotFound, Tiling
from mimsi_index.engine.catalog import catalog, paths
from tests.collection import picture
from tests.folders import CountingEncoder, counts, stored_bytes, write_pictures

TILING = Tiling(32, 0.5, bands=(3, 2, 1))
TILES = 7 * 5
GRID = [(33550, "d", 3, (10, 10, 0)), (33922, "d", 6, (0, 0, 0, 500_000, 4_000_000, 0))]


def samples(seed=0):
    """Five bands of 128 x 96 pixels."""
    bands = np.dstack([picture(color, seed, (128, 96)) for color in ("red", "green")])
    return bands[..., :5].astype(np.uint16) * 10 + 1


def write_scene(path, values):
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, values, photometric="minisblack", planarconfig="contig", extratags=GRID)
    return path


@pytest.fixture
def scene(tmp_path):
    return write_scene(tmp_path / "scenes/a.tif", samples())


@pytest.fixture
def encoder():
    return CountingEncoder()


@pytest.fixture
def index(tmp_path, scene, encoder):
    """Holds the scene, whose first tile is labelled."""
    with Index.create(tmp_path / "tiles.mimsi", encoder) as index:
        report = index.add(scene, tiles=TILING, value_range=(1, 2551), metadata={"year": 2020})
        index.label({report.ids[0]: "corner"})
        assert (counts(report), report.ids) == ({"added": TILES}, index.tiles(scene))
        encoder.calls.clear()
        yield index
        assert index.verify() == []


def corner(index):
    (answer,) = index.judgments("corner")
    return answer.id


def test_a_tile_knows_its_scene_window_and_pixels(index, scene):
    tile = index.get(index.tiles(scene)[8])
    assert (tile.scene, tile.window) == (scene, (16, 16, 48, 48))
    place = {"tile.left": 16, "tile.top": 16, "tile.size": 32, "tile.x": 500_320, "tile.y": 3_999_680}
    assert tile.metadata == {"year": 2020, **place}
    assert (np.asarray(index.thumbnail(tile.id)) == samples()[16:48, 16:48, [2, 1, 0]] // 10).all()
    assert (np.asarray(index.thumbnail(tile.id, scene=True)) == samples()[..., [2, 1, 0]] // 10).all()
    assert (index.scenes(), index.scene_size(scene)) == ([scene], (128, 96))
    assert list(scene.parent.iterdir()) == [scene]


def test_tiles_by_position(index, scene):
    found = index.tiles_at(scene, 34, 20)
    assert [index.get(name).window[:2] for name in found] == [(16, 0), (16, 16), (32, 0), (32, 16)]
    assert index.tiles_at(scene, 500_340, 3_999_800, on_map=True) == found
    assert [index.tiles_at(scene, *point) for point in ((128, 5), (5, -1), (5, 1e30))] == [[]] * 3
    with pytest.raises(NotFound, match="not a scene"):
        index.tiles_at(scene.with_name("b.tif"), 0, 0)
    with pytest.raises(InvalidInput):
        index.tiles_at(scene, float("nan"), 0)


@pytest.mark.parametrize("tiles", [None, TILING])
def test_rescans_and_moves_of_a_scene_encode_nothing(index, scene, encoder, tiles):
    generation = index.info().generation
    assert counts(index.add(scene.parent, tiles=tiles)) == {"unchanged": TILES}
    assert index.info().generation == generation
    moved = scene.rename(scene.with_name("b.tif"))
    assert counts(index.add(scene.parent, tiles=tiles)) == {"moved": TILES}
    assert (index.get(corner(index)).scene, index.scenes(), encoder.calls) == (moved, [moved], [])


def test_an_edited_scene_keeps_its_tiles_ids(index, scene):
    ids, values = index.tiles(scene), samples() + 200
    values[64:, 96:] = 0
    before = index.vectors(ids[0])
    write_scene(scene, values)
    with pytest.raises(NotFound, match="has changed"):
        index.thumbnail(ids[0])
    report = index.add(scene.parent)
    assert (counts(report), report.ids, len(index)) == ({"updated": TILES - 1}, ids[:-1], TILES - 1)
    assert not np.allclose(index.vectors(corner(index)), before)


@pytest.mark.parametrize("other", [samples(5), samples()[::-1], samples()[:, :112]], ids=["other", "flipped", "cut"])
def test_another_scene_under_the_name_takes_over_no_tile(index, scene, tmp_path, other):
    kept = shutil.copy(scene, tmp_path / "kept.tif")
    write_scene(scene, other)
    report = index.add(scene.parent, prune=True)
    assert (report.updated, report.pruned, report.missing) == (0, TILES, [scene])
    assert corner(index) not in index and len(index) == report.added > 0
    assert index.add(kept, tiles=TILING).ids[0] == corner(index)


def test_other_bands_replace_the_vectors_and_another_size_adds_tiles(index, scene):
    assert counts(index.add(scene, tiles=Tiling(32, bands=[5]))) == {"updated": TILES}
    assert counts(index.add(scene, tiles=Tiling(64, 0, bands=[5]))) == {"added": 4, "unchanged": TILES}
    assert len(index.tiles_at(scene, 0, 0)) == 2 and index.tiles(scene)[0] == corner(index)


def test_all_scenes_share_one_value_range(index, scene):
    darker = write_scene(scene.with_name("darker.tif"), samples(1) // 2)
    reflectance = write_scene(scene.with_name("reflectance.tif"), (samples(2) / 10_000).astype(np.float32))
    empty = write_scene(scene.with_name("empty.tif"), samples() * 0)
    skipped = dict(index.add(scene.parent, tiles=TILING).skipped)
    assert "another scale" in skipped.pop(reflectance) and skipped == {empty: "None of its tiles has data."}
    assert np.asarray(index.thumbnail(index.tiles(darker)[0], scene=True)).max() <= 128
    with pytest.raises(InvalidInput, match="from 1 to 2551"):
        index.add(darker, tiles=TILING, value_range=(0, 100))


def test_the_first_scenes_choose_the_range_together(tmp_path, scene, encoder):
    darker = write_scene(scene.with_name("0.tif"), samples(1) // 2)
    with Index.create(tmp_path / "auto.mimsi", encoder) as index:
        index.add(scene.parent, tiles=TILING)
        peaks = [np.asarray(index.thumbnail(index.tiles(own)[0], scene=True)).max() for own in (darker, scene)]
    assert peaks[0] < 160 and peaks[1] == 255


def test_many_small_scenes_share_commits_and_copies_are_one_scene(index, tmp_path, encoder):
    chips = [write_scene(tmp_path / f"chips/{seed:02}.tif", samples(seed)[:32, :32]) for seed in range(20)]
    copy = shutil.copy(chips[0], tmp_path / "chips/copy.tif")
    generation = index.info().generation
    assert (counts(index.add(copy.parent, tiles=TILING)), len(encoder.calls)) == ({"added": 20}, 20)
    assert index.get(index.tiles(copy)[0]).paths == [chips[0], copy]
    assert index.info().generation - generation < 10


def test_an_interrupted_scene_resumes_without_being_told_the_tiling(index, scene, encoder):
    other = write_scene(scene.with_name("b.tif"), samples(1))
    encoder.fail_at = 11
    with pytest.raises(KeyboardInterrupt):
        index.add(other, tiles=TILING, threads=1)
    encoder.fail_at = None
    assert counts(index.add(other)) == {"added": TILES - 10, "unchanged": 10}


def test_removed_tiles_return_and_a_purged_scene_leaves_nothing(index, scene, encoder):
    name = corner(index)
    index.remove(name)
    assert index.tiles_at(scene, 0, 0) == []
    assert (index.add(scene).ids[0], len(encoder.calls)) == (name, 1)
    index.remove(index.tiles(scene), purge=True)
    index.compact()
    assert index.scenes() == [] and b"a.tif" not in stored_bytes(index)


def test_a_missing_scene_is_pruned_only_on_request(index, scene):
    scene.unlink()
    assert (index.add(scene.parent).missing, len(index)) == ([scene], TILES)
    assert (index.add(scene.parent, prune=True).pruned, len(index), index.scenes()) == (TILES, 0, [])


def test_photographs_beside_scenes_stay_whole_unless_they_are_cut(index, scene):
    (photo,) = write_pictures(scene.parent, 1)
    assert counts(index.add(scene.parent)) == {"added": 1, "unchanged": TILES}
    assert "cannot hold a tile" in index.add(photo, tiles=65).skipped[0][1]
    tile = index.add(photo, tiles=64).ids[0]
    with Image.open(photo) as image:
        assert index.thumbnail(tile).tobytes() == image.crop((0, 0, 64, 64)).tobytes()
    assert counts(index.add(photo)) == {"unchanged": 3} and index.get(photo).window is None
    with pytest.raises(InvalidInput, match="no map grid"):
        index.tiles_at(photo, 0, 0, on_map=True)
    assert counts(index.add(photo.rename(photo.with_name("moved.jpg")))) == {"moved": 3}


def test_entered_records_are_refs_and_need_no_encoding(index, scene, encoder, tmp_path):
    photos = write_pictures(scene.parent, 2)
    index.add(photos)
    encoder.calls.clear()
    with index._engine.read() as view:
        records, features = view.records(view.live_rows()), view.features(view.live_rows())
    with Index.create(tmp_path / "copy.mimsi", encoder) as copy:
        with copy._engine.write() as view:
            rows = catalog.register(view, records)
            catalog.put_features(view, rows, features)
            catalog.put_records(view, paths.enter(view, dict(zip(rows, records, strict=True))))
        assert (copy.get(photos[0]).id, copy.tiles(scene)) == (index.get(photos[0]).id, index.tiles(scene))
        for tiles in None, TILING:
            assert copy.add(scene, tiles=tiles).unchanged == TILES
        assert (counts(copy.add(photos)), encoder.calls) == ({"unchanged": 2}, [])


def test_the_commands(mimsi, scene, tmp_path):
    place = tmp_path / "cli.mimsi"
    words = "add", place, scene, "--encoder", "classic", "--features", "paper2", "--tile", 64
    assert "choose one or three" in mimsi(*words, code=1).stderr
    assert mimsi(*words, "--bands", "3,2,1", "--overlap", 0, "--value-range", "0,3000").stdout == "Added 4 images.\n"
    assert json.loads(mimsi("tiles", place, "--json").stdout) == [str(scene)]
    first = mimsi("tiles", place, scene).stdout.split()[:1]
    assert mimsi("tiles", place, scene, "--at", "500010,3999990", "--on-map").stdout.split() == first
    assert "not 2 numbers" in mimsi("tiles", place, scene, "--at", "5", code=2).stderr


@pytest.mark.parametrize("mask_comes_later", [False, True])
def test_a_mask_beside_a_scene_leaves_tiles_out(tmp_path, index, mask_comes_later):
    scene = tmp_path / "masked.tif"
    tifffile.imwrite(scene, np.random.default_rng(0).integers(1, 256, (64, 128, 3), np.uint8))
    if mask_comes_later:
        assert index.add(scene, tiles=Tiling(32, overlap=0)).added == 8
    valid = np.zeros((64, 128), np.uint8)
    valid[:, 64:] = 255
    tifffile.imwrite(tmp_path / "masked.tif.msk", valid, compression="deflate", tile=(32, 32))
    index.add(scene, tiles=None if mask_comes_later else Tiling(32, overlap=0))
    assert [index.get(tile).window[0] for tile in index.tiles(scene)] == [64, 96, 64, 96]
    assert counts(index.add(scene)) == {"unchanged": 4}


def test_a_fill_value_beside_a_scene_leaves_tiles_out(tmp_path, index):
    samples = np.random.default_rng(0).integers(1, 255, (32, 64, 3), np.uint8)
    samples[:, :32] = 255
    Image.fromarray(samples).save(tmp_path / "scene.png")
    (tmp_path / "scene.png.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><NoDataValue>2.55E+02</NoDataValue></PAMRasterBand></PAMDataset>'
    )
    (tile,) = index.add(tmp_path / "scene.png", tiles=Tiling(32, overlap=0)).ids
    assert index.get(tile).window[0] == 32
