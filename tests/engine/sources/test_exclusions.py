"""`exclude=`, and the caches that a scan leaves out by itself."""

import pytest

from mimsi_index import Index, InvalidInput
from tests.collection import ColorEncoder, picture
from tests.folders import counts

FILES = ["a.jpg", "b.GIF", "Private/c.jpg", "2019/private/d.jpg", "2019/trip [1]/e.jpg", "2019/cafe\u0301/f.jpg"]


def write(folder, names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        picture("red", number).save(folder / name)
    return folder


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "photos", FILES)


@pytest.fixture
def index(tmp_path):
    with Index.create(tmp_path / "a.mimsi", ColorEncoder()) as index:
        yield index


def stems(index, report):
    return "".join(sorted(index.get(name).paths[0].stem for name in report.ids))


@pytest.mark.parametrize(
    ("exclude", "left"),
    [
        ("*.gif", "acdef"),
        ("private", "abef"),
        ("private/", "abef"),
        ("**/private/**", "abef"),
        ("/private", "abdef"),
        ("./private", "abdef"),
        ("2019/private", "abcef"),
        ("photos/private/*", "abdef"),
        ("2019/**/*.jpg", "abc"),
        ("trip [1]", "abcdf"),
        ("caf\xe9", "abcde"),
        ("*test*", "abcdef"),  # the folders above the named one do not count
        (["?.jpg", "nothing"], "b"),
    ],
)
def test_patterns(index, folder, exclude, left):
    report = index.add(folder, exclude=exclude)
    assert (stems(index, report), report.skipped) == (left, [])


def test_a_path_names_one_folder(index, folder):
    assert stems(index, index.add(folder, exclude=[folder / "Private", str(folder / "a.jpg")])) == "bdef"


def test_patterns_hold_for_every_later_scan_that_reaches_their_folder(index, folder, tmp_path):
    index.add(folder, exclude="private")
    generation = index.info().generation
    assert stems(index, index.add(folder, exclude="private")) == stems(index, index.add(tmp_path)) == "abef"
    assert stems(index, index.add(folder / "2019")) == "ef"
    assert counts(index.add(folder / "Private" / "c.jpg")) == {"skipped": 1}
    assert index.info().generation == generation
    assert index.add(write(tmp_path / "other", ["private/g.png"])).added == 1
    index.export(tmp_path / "all.zip")
    with Index.import_from(tmp_path / "again.mimsi", tmp_path / "all.zip", encoder=ColorEncoder()) as again:
        assert stems(again, again.add(folder)) == "abef"
    assert stems(index, index.add(folder, exclude=[])) == stems(index, index.add(folder)) == "abcdef"


def test_images_that_are_excluded_later_are_missing_until_pruned(index, folder):
    index.add(folder)
    assert counts(index.add(folder, exclude="private")) == {"unchanged": 4, "missing": 2}
    assert counts(index.add(folder, prune=True)) == {"unchanged": 4, "missing": 2, "pruned": 2}


@pytest.mark.parametrize("exclude", ["", "/", 3, [b"a"], "*a" * 9, "a" * 2000, list(map(str, range(999)))])
def test_a_bad_pattern_is_refused(index, folder, exclude):
    with pytest.raises(InvalidInput, match="pattern"):
        index.add(folder, exclude=exclude)
    assert len(index) == 0


def test_the_previews_of_photo_programs_are_left_out_and_named(index, tmp_path):
    caches = [
        "Photos Library.photoslibrary/resources",
        "Lightroom/Catalog Previews.lrdata",
        "shoot/CaptureOne",
        "photoprism/storage/cache/thumbnails",
        "nextcloud/appdata_oc1x/preview",
        "immich/thumbs",
        "tagged",
    ]
    kept = ["Photos Library.photoslibrary/originals/a.jpg", "hands/thumbs/b.jpg", "resources/c.jpg"]
    folder = write(tmp_path / "home", kept + [f"{cache}/x.jpg" for cache in caches])
    (folder / "immich/thumbs/.immich").touch()
    (folder / "tagged/CACHEDIR.TAG").touch()
    report = index.add(folder)
    assert (stems(index, report), {path for path, _ in report.skipped}) == ("abc", {folder / own for own in caches})
    assert index.add(folder / "tagged").added == 1


def test_the_command_line_sets_and_clears_patterns(mimsi, folder, tmp_path):
    path = tmp_path / "b.mimsi"
    assert "Added 3" in mimsi("add", path, folder, "--encoder=classic", "--exclude=private", "--exclude=*.gif").output
    assert "Added 0" in mimsi("add", path, folder).output
    assert "Added 3" in mimsi("add", path, folder, "--exclude", "").output
