"""A picture and its RAW file, or its live clip, are one image."""

import itertools
import sys

import pytest
from PIL import Image, ImageEnhance

from mimsi_index import Index
from tests.cameras import difference, shots, write_dng, write_film, write_jpeg
from tests.collection import ColorEncoder, picture
from tests.folders import CountingEncoder, counts, stored_bytes

SHOT, OTHER = shots(2)


class Camera:
    """A folder and its index. The two files of a pair are written on demand."""

    def __init__(self, place, ending):
        self.folder, self.encoder = place / "card", CountingEncoder()
        self.index = Index.create(place / "card.mimsi", self.encoder)
        self.picture, self.companion = self.folder / "IMG_1.JPG", self.folder / f"IMG_1{ending}"

    def write(self, path, shot=SHOT):
        if path.suffix == ".MOV":
            return write_film(path, [shot], 3)
        return (write_dng if path.suffix == ".dng" else write_jpeg)(path, shot)

    def scan(self, *paths, **options):
        self.encoder.calls.clear()
        return self.index.add(*paths or [self.folder], **options)

    def pair(self):
        """The id of a labelled pair."""
        self.write(self.picture), self.write(self.companion)
        (name,) = self.scan().ids
        self.index.label({name: "kept"})
        return name


@pytest.fixture(params=[".dng", ".MOV"])
def camera(request, tmp_path):
    camera = Camera(tmp_path, request.param)
    with camera.index:
        yield camera
        assert camera.index.verify() == []


def test_a_pair_is_one_image_and_is_encoded_once(camera):
    name = camera.pair()
    assert (len(camera.index), len(camera.encoder.calls)) == (1, 1)
    assert camera.index.get(camera.companion).paths == [camera.picture, camera.companion]
    assert camera.index.duplicates() == []
    generation = camera.index.info().generation
    assert (camera.scan().ids, camera.index.info().generation) == ([name], generation)


@pytest.mark.parametrize(("order", "named", "judged"), list(itertools.product([1, -1], [False, True], [False, True])))
def test_the_file_that_arrives_later_joins_the_image_of_the_first(camera, order, named, judged):
    first, second = [camera.picture, camera.companion][::order]
    (name,) = camera.scan(camera.write(first), metadata={"owner": "ana"}).ids
    if judged:
        camera.index.label({name: "kept"})
    report = camera.scan(*[camera.write(second)][:named])
    assert (report.ids, report.added, report.missing, len(camera.index)) == ([name], 0, [], 1)
    image = camera.index.get(second)
    assert (image.id, image.paths) == (name, [camera.picture, camera.companion])
    assert image.metadata == {"owner": "ana", "photo.width": 96, "photo.height": 64}
    assert (counts(camera.scan()), camera.encoder.calls) == ({"unchanged": 1}, [])


@pytest.mark.parametrize("which", [["picture"], ["companion"], ["companion", "picture"]])
def test_the_files_may_move_apart(camera, which):
    name, paths = camera.pair(), {"picture": camera.picture, "companion": camera.companion}
    for own in which:
        (camera.folder / own).mkdir()
        paths[own] = paths[own].rename(camera.folder / own / f"{own}{paths[own].suffix}")
    assert (counts(camera.scan()), camera.encoder.calls) == ({"moved": 1}, [])
    assert camera.index.get(name).paths == list(paths.values())


@pytest.mark.parametrize("order", [1, -1])
def test_either_file_may_go_and_come_back(camera, order):
    class Other(ColorEncoder):
        identity = "other/1"

    name, (gone, left) = camera.pair(), [camera.picture, camera.companion][::order]
    content = gone.read_bytes()
    gone.unlink()
    assert counts(camera.scan(prune=True)) == {"unchanged": 1, "missing": 1}
    assert (camera.index.get(name).paths, counts(camera.scan())) == ([left], {"unchanged": 1})
    assert difference(camera.index.thumbnail(name), SHOT) < 6
    assert camera.index.reencode(Other()).waiting == []
    gone.write_bytes(content)
    assert camera.scan().ids == [name]
    assert camera.index.get(name).paths == [camera.picture, camera.companion]


def test_a_new_export_takes_the_place_of_a_deleted_picture(camera):
    name = camera.pair()
    camera.picture.unlink()
    camera.scan(prune=True)
    export = write_jpeg(camera.picture.with_suffix(".jpeg"), ImageEnhance.Brightness(SHOT).enhance(1.1))
    assert (camera.scan().ids, camera.index.get(name).paths) == ([name], [export, camera.companion])


@pytest.mark.parametrize("which", ["picture", "companion"])
def test_an_edit_of_either_file_keeps_the_pair(camera, which):
    name = camera.pair()
    camera.write(getattr(camera, which), ImageEnhance.Brightness(SHOT).enhance(1.1))
    assert counts(camera.scan()) == {"updated" if which == "picture" else "unchanged": 1}
    assert (len(camera.index), camera.index.get(name).paths) == (1, [camera.picture, camera.companion])


def test_another_shot_that_takes_the_companions_name_is_its_own_image(camera):
    name = camera.pair()
    camera.write(camera.companion, OTHER)
    assert camera.scan().added == 1
    assert camera.index.get(name).paths == [camera.picture]
    assert counts(camera.scan()) == {"unchanged": 2}


def test_a_companion_that_takes_the_name_of_another_image_leaves_that_one_missing(camera):
    camera.scan(camera.write(camera.companion, OTHER))
    camera.write(camera.picture), camera.write(camera.companion)
    assert counts(camera.scan()) == {"added": 1, "missing": 1}


def test_one_name_for_two_shots_is_no_pair(camera):
    camera.write(camera.picture), camera.write(camera.companion, OTHER)
    assert camera.scan().added == 2


@pytest.mark.parametrize("judged", [[], [0], [1], [0, 1]])
def test_two_images_that_are_moved_together_join_unless_both_are_judged(camera, judged, tmp_path):
    apart = camera.write(camera.folder / "apart" / camera.companion.name)
    ids = camera.scan(camera.write(camera.picture)).ids + camera.scan(apart).ids
    camera.index.audit("red", 2)
    for place in judged:
        camera.index.label({ids[place]: "kept"})
    apart.rename(camera.companion)
    report = camera.scan()
    assert (report.ids, report.missing) == ([ids[place] for place in judged or [0]], [])
    assert len(camera.index) == len(report.ids)
    camera.index.export(tmp_path / "all.zip")
    with Index.import_from(tmp_path / "again.mimsi", tmp_path / "all.zip", encoder=ColorEncoder()) as again:
        assert again.add(camera.folder).ids == report.ids


def test_a_removed_pair_returns_and_an_erased_one_leaves_no_trace(camera):
    name = camera.pair()
    camera.index.remove(name)
    assert (camera.scan().ids, len(camera.index.get(name).paths)) == ([name], 2)
    camera.index.remove(camera.companion, purge=True)
    camera.index.compact()
    assert b"IMG_1" not in stored_bytes(camera.index)
    assert counts(camera.scan(camera.companion)) == {"added": 1}


def test_a_pair_survives_export_and_import(camera, tmp_path):
    name = camera.pair()
    camera.index.export(tmp_path / "all.zip")
    moved = camera.companion.rename(camera.companion.with_stem("moved"))
    with Index.import_from(tmp_path / "again.mimsi", tmp_path / "all.zip", encoder=ColorEncoder()) as again:
        assert (again.add(camera.folder).ids, again.get(name).paths) == ([name], [camera.picture, moved])


@pytest.mark.parametrize("naming", ["full", "stem"])
def test_sidecars_are_written_and_read_and_do_not_make_a_rescan_read_the_pair(camera, naming, monkeypatch):
    name = camera.pair()
    report = camera.index.export_xmp(naming=naming)
    assert (report.written > 0, report.skipped) == (True, [])
    assert camera.index.import_labels(xmp=True, dry_run=True).unmatched == []
    monkeypatch.delattr("mimsi_index.engine.catalog.identity.digest_of")
    assert (counts(camera.scan()), camera.encoder.calls) == ({"unchanged": 1}, [])
    assert camera.index.get(name).paths == [camera.picture, camera.companion]


def test_many_pairs_in_one_scan(camera):
    for number, shot in enumerate(shots(5)):
        camera.write(camera.companion.with_stem(f"p{number}"), shot)
    ids = camera.scan().ids
    for number, shot in enumerate(shots(8)):
        camera.write(camera.picture.with_stem(f"p{number}"), shot)
    assert counts(report := camera.scan()) == {"added": 3, "updated": 5}
    assert (report.ids[:5], len(camera.index)) == (ids, 8)


def test_the_time_of_capture_pairs_a_crop_and_parts_a_burst(tmp_path):
    write_dng(tmp_path / "in" / "crop.dng", SHOT, taken="2024:05:01 10:00:00")
    write_jpeg(tmp_path / "in" / "crop.jpg", SHOT.crop((0, 0, 40, 40)), "2024:05:01 10:00:00")
    write_dng(tmp_path / "in" / "later.dng", OTHER, taken="2024:05:01 11:00:00")
    write_jpeg(tmp_path / "in" / "later.jpg", Image.blend(OTHER, SHOT, 0.1), "2025:01:01 09:00:00")
    with Index.create(tmp_path / "a.mimsi", ColorEncoder()) as index:
        assert [len(index.get(name).paths) for name in index.add(tmp_path / "in").ids] == [2, 1, 1]


def test_a_long_film_beside_its_poster_stays_a_film(tmp_path):
    write_film(tmp_path / "in" / "a.mp4", [OTHER, SHOT, shots(3)[2]])
    write_jpeg(tmp_path / "in" / "a.jpg", SHOT)
    with Index.create(tmp_path / "a.mimsi", ColorEncoder()) as index:
        assert index.add(tmp_path / "in").added == 4


def test_without_the_extra_the_companion_is_skipped_with_the_command(camera, monkeypatch):
    camera.write(camera.picture), camera.write(camera.companion)
    for module in "av", "rawpy":
        monkeypatch.setitem(sys.modules, module, None)
    report = camera.scan()
    extra = "raw" if camera.companion.suffix == ".dng" else "films"
    assert (report.added, report.skipped[0][0]) == (1, camera.companion)
    assert report.skipped[0][1].endswith(f"pip install 'mimsi-index[{extra}]'")


def test_a_new_companion_arrives_in_an_index_with_many_answers(camera):
    others = camera.index.add_images(range(20), [picture("red", seed) for seed in range(20)]).ids
    camera.index.label(dict.fromkeys(others, "red"))
    name = camera.pair()
    assert camera.index.get(name).paths == [camera.picture, camera.companion]
    camera.write(camera.companion.with_stem("IMG_2"), OTHER)
    assert camera.scan().added == 1
    assert camera.scan().added == 0
