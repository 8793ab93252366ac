"""What a rescan makes of moved, edited, replaced and missing files."""

import hashlib
import os
import random
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageEnhance

from mimsi_index import NotFound
from mimsi_index.store.keys import Prefix
from mimsi_index.store.ledger import PICTURES, Entry, Ledger
from tests.collection import picture
from tests.folders import counts, stored_bytes, write_pictures
from tests.images.test_decoding import xmp


def brighten(path):
    with Image.open(path) as image:
        ImageEnhance.Brightness(image).enhance(1.15).save(path)


def swap(first, second):
    spare = first.rename(first.with_name("spare"))
    second.rename(first)
    spare.rename(second)


def test_an_unchanged_folder_is_neither_read_nor_written(library, monkeypatch):
    monkeypatch.delattr("mimsi_index.engine.catalog.identity.digest_of")
    generation = library.index.info().generation
    report = library.rescan()
    assert (report.ids, counts(report)) == (library.ids, {"unchanged": 6})
    assert library.index.info().generation == generation


def test_a_touched_file_is_not_encoded(library):
    os.utime(library.paths[0], (1, 1))
    assert (counts(library.rescan()), library.encoded) == ({"unchanged": 6}, 0)


@pytest.mark.parametrize("name", ["renamed.jpg", "P000.JPG", "deeper/still/p000.jpg"])
def test_a_moved_file_keeps_its_id_and_is_not_encoded(library, name):
    os.renames(library.paths[0], library.folder / name)
    assert (counts(library.rescan()), library.encoded) == ({"moved": 1, "unchanged": 5}, 0)
    assert library.labelled("first") == [library.folder / name]
    assert library.paths[0] not in library.index
    assert counts(library.rescan()) == {"unchanged": 6}


def test_a_case_rename_where_the_old_spelling_still_opens_the_file(library):
    renamed = library.folder / "P000.JPG"
    renamed.hardlink_to(library.paths[0])
    assert counts(library.rescan(renamed)) == {"moved": 1}
    assert library.labelled("first") == [renamed]


def test_a_library_under_a_new_mount_point(library, tmp_path):
    mounted = shutil.copytree(library.folder, tmp_path / "mnt/drive")
    shutil.rmtree(library.folder)
    report = library.rescan(mounted)
    assert (report.ids, counts(report), library.encoded) == (library.ids, {"moved": 6}, 0)
    assert library.index.ids({"$folder": mounted}) == library.ids
    assert library.index.ids({"$folder": library.folder}) == []


def test_identical_files_are_one_image(library):
    (new,) = write_pictures(library.folder, 1, first=50)
    copies = [shutil.copy(path, library.folder / f"z{path.name}") for path in (library.paths[0], new)]
    assert (counts(library.rescan()), library.encoded) == ({"added": 1, "unchanged": 6}, 1)
    assert library.labelled("first") == [library.paths[0], copies[0]]
    library.paths[0].unlink()
    assert library.rescan().missing == [library.paths[0]]
    assert library.index.query("first", k=1)[0].path == copies[0]
    assert library.rescan(prune=True).pruned == 0
    assert library.labelled("first") == [copies[0]]


def test_an_edited_file_keeps_its_judgments_and_gets_new_vectors(library):
    before = library.index.vectors(library.ids[0])
    library.index.update(library.ids[0], {"stars": 5})
    with Image.open(library.paths[0]) as image:
        image.crop((6, 4, 90, 64)).transpose(Image.Transpose.ROTATE_90).save(library.paths[0])
    assert (counts(library.rescan()), library.encoded) == ({"updated": 1, "unchanged": 5}, 1)
    assert library.labelled("first") == [library.paths[0]]
    assert library.index.get(library.ids[0]).metadata == {"stars": 5, "photo.width": 60, "photo.height": 84}
    assert not np.allclose(library.index.vectors(library.ids[0]), before)


def test_an_edit_that_restores_size_and_time_is_noticed(library, tmp_path):
    path = tmp_path / "a.bmp"
    picture("red", 70).save(path)
    library.rescan(path)
    status = path.stat()
    brighten(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert counts(library.rescan(path)) == {"updated": 1}


def test_an_edited_file_keeps_its_judgments_beside_a_backup_and_an_export(library):
    shutil.copy(library.paths[0], library.folder / "p000.jpg_original")
    brighten(library.paths[0])
    export = shutil.copy(library.paths[0], library.folder / "an export.jpg")
    assert counts(library.rescan()) == {"updated": 1, "unchanged": 5, "skipped": 1}
    assert library.labelled("first") == [library.paths[0], export]


@pytest.mark.parametrize("name", ["a.jpg", "z.jpg"])
@pytest.mark.parametrize("known", [False, True])
def test_the_judgments_stay_with_the_old_bytes_if_a_path_holds_them(library, name, known):
    original = shutil.copy(library.paths[0], library.folder / name)
    if known:
        library.rescan()
    brighten(library.paths[0])
    assert library.rescan().added == 1
    assert library.labelled("first") == [original]


def test_another_picture_under_a_reused_name(library, tmp_path):
    kept = shutil.copy(library.paths[0], tmp_path / "kept.jpg")
    picture("red", 99).save(library.paths[0])
    assert library.paths[0] not in library.index
    with pytest.raises(NotFound, match="missing or has changed"):
        library.index.thumbnail(library.ids[0])
    assert counts(library.rescan()) == {"added": 1, "unchanged": 5, "missing": 1}
    assert library.labelled("first") == [] and library.ids[0] in library.index
    assert library.rescan().missing == [library.paths[0]]
    assert counts(library.rescan(prune=True)) == {"unchanged": 6, "missing": 1, "pruned": 1}
    assert counts(library.rescan()) == {"unchanged": 6}
    library.rescan(kept)
    assert library.labelled("first") == [kept]


@pytest.mark.parametrize(("seed", "outcome"), [(1, "added"), (0, "updated")])
def test_a_later_shot_of_the_same_view_is_another_picture_but_a_corrected_clock_is_not(library, seed, outcome):
    def shoot(seed, time):
        exif = Image.Exif()
        exif.update({ExifTags.Base.Model: "X100", ExifTags.Base.DateTimeOriginal: time})
        Image.blend(picture("blue", 7), picture("blue", 80 + seed), 0.2).save(path, exif=exif)
        return library.rescan(path)

    path = library.folder / "IMG_0001.JPG"
    shoot(0, "2024:05:01 10:00:00")
    assert counts(shoot(seed, "2024:05:01 11:00:00"))[outcome] == 1


def test_swapped_names_keep_their_own_judgments(library):
    swap(*library.paths[:2])
    assert library.index.get(library.paths[0]).id == library.ids[1]
    assert (counts(library.rescan()), library.encoded) == ({"moved": 2, "unchanged": 4}, 0)
    assert (library.labelled("first"), library.labelled("second")) == ([library.paths[1]], [library.paths[0]])


def test_an_edited_file_is_still_a_ref_before_the_rescan(library):
    brighten(library.paths[0])
    assert library.index.get(library.paths[0]).id == library.ids[0]
    assert library.index.thumbnail(library.ids[0], 48).size == (48, 32)


def test_a_copy_is_found_although_its_old_path_was_reused(library, tmp_path):
    imported = shutil.copy(library.paths[0], tmp_path / "imported.jpg")
    picture("green", 99).save(library.paths[0])
    assert counts(library.rescan(imported)) == {"moved": 1}
    assert library.labelled("first") == [imported]


def test_pruning_is_explicit_and_a_returning_file_gets_its_judgments_back(library, tmp_path):
    away = library.paths[0].rename(tmp_path / "away.jpg")
    assert library.rescan().missing == [library.paths[0]]
    assert library.labelled("first") == [library.paths[0]]
    assert library.rescan(prune=True).pruned == 1
    assert len(library.index) == 5
    back = away.rename(library.folder / "back.jpg")
    assert counts(library.rescan()) == {"added": 1, "unchanged": 5}
    assert library.index.get(back).id == library.ids[0] and library.labelled("first") == [back]


def test_pruning_stays_within_the_named_paths(library, tmp_path):
    (beside,) = write_pictures(tmp_path / "photos2", 1, first=10)
    (below,) = write_pictures(library.folder / "trip", 1, first=11)
    library.rescan(tmp_path)
    shutil.rmtree(beside.parent)
    shutil.rmtree(below.parent)
    library.paths[5].unlink()
    assert counts(library.rescan(library.paths[5], prune=True)) == {"missing": 1, "pruned": 1}
    assert library.rescan(prune=True).missing == [below]
    assert beside in library.index and below not in library.index


def test_an_unplugged_drive_deletes_nothing_even_when_pruning(library, tmp_path):
    unplugged = library.folder.rename(tmp_path / "unplugged")
    report = library.rescan(prune=True)
    assert counts(report) == {"missing": 6, "skipped": 1} and "unplugged" in report.skipped[0][1]
    unplugged.rename(library.folder)
    assert (counts(library.rescan()), library.encoded) == ({"unchanged": 6}, 0)


def test_a_link_to_an_unplugged_drive_is_not_pruned(library, tmp_path):
    write_pictures(tmp_path / "drive", 2, first=10)
    (library.folder / "link").symlink_to(tmp_path / "drive")
    library.rescan()
    shutil.rmtree(tmp_path / "drive")
    assert counts(library.rescan(prune=True)) == {"unchanged": 6, "missing": 2, "skipped": 1}


def test_a_file_that_was_damaged_keeps_its_image(library):
    whole = library.paths[0].read_bytes()
    library.paths[0].write_bytes(whole[: len(whole) // 2])
    assert counts(library.rescan(prune=True)) == {"unchanged": 5, "skipped": 1}
    library.paths[0].write_bytes(whole)
    assert (counts(library.rescan()), library.encoded) == ({"unchanged": 6}, 0)


def test_a_removed_image_returns_but_a_purged_one_is_new(library):
    library.index.remove(library.paths[0])
    library.index.remove(library.paths[1], purge=True)
    assert counts(library.rescan()) == {"added": 2, "unchanged": 4}
    assert (library.labelled("first"), library.labelled("second")) == ([library.paths[0]], [])


@pytest.mark.parametrize("fate", ["present", "removed", "replaced"])
def test_a_purge_leaves_no_path_hash_or_metadata(library, fate):
    (path,) = write_pictures(library.folder / "secret-folder", 1, first=40)
    digest = hashlib.sha256(path.read_bytes()).digest()[:16]
    (name,) = library.rescan(path, metadata={"who": "secret-person"}).ids
    names = [name]
    assert digest in stored_bytes(library.index)
    if fate == "removed":
        library.index.remove(name)
    if fate == "replaced":
        picture("blue", 41).save(path)
        names += library.rescan(path).ids
    library.index.remove(names, purge=True)
    library.index.compact()
    left = stored_bytes(library.index)
    assert [trace for trace in (b"secret", b"p040", digest, name.encode()) if trace in left] == []


@pytest.mark.parametrize("seed", range(3))
def test_random_reshuffles_never_detach_an_id_from_its_picture(library, seed):
    chance, index = random.Random(seed), library.index
    contents = [path.read_bytes() for path in library.paths]
    places = [*library.paths, *(library.folder / "more" / f"{n}.jpg" for n in range(3))]
    places[-1].parent.mkdir()
    for _ in range(15):
        for place in chance.sample(places, 4):
            place.unlink(missing_ok=True)
            if chance.random() < 0.7:
                place.write_bytes(chance.choice(contents))
        library.rescan(*chance.choice([[], [chance.choice(places).parent]]), prune=chance.random() < 0.5)
    library.rescan(prune=True)
    held = {place: library.ids[contents.index(place.read_bytes())] for place in places if place.exists()}
    assert {path: name for name in index.ids() for path in index.get(name).paths} == held
    assert set(index.ids()) == set(held.values())


def test_the_ledger_of_a_large_folder_grows_and_empties(library):
    entries = {b"/big/%d.jpg" % n: Entry(b"stamp", n) for n in range(1000)}
    others = {b"/big2/a.jpg": Entry(b"", 0), b"/big/" + b"long/" * 200 + b"a.jpg": Entry(b"", 1)}
    with library.index._engine.write() as view:
        ledger, before = Ledger(view.txn, PICTURES), dict(view.txn.scan(Prefix.FOLDERS))
        for start in range(0, 1000, 70):
            ledger.put(dict(list(entries.items())[start : start + 70]))
        ledger.put(others)
        assert all(ledger.get(path) == entry for path, entry in (entries | others).items())
        assert ledger.at_or_under(b"/big").keys() == (entries | others).keys() - {b"/big2/a.jpg"}
        ledger.put(dict.fromkeys(entries | others))
        assert dict(view.txn.scan(Prefix.FOLDERS)) == before


@pytest.mark.parametrize("name", ["p000.jpg.xmp", "p000.xmp"])
def test_a_rescan_follows_the_capture_time_in_a_sidecar(library, name):
    for time in "2020-05-01T10:00:00", "2020-05-01T11:30:00":
        (library.folder / name).write_bytes(xmp(f'exif:DateTimeOriginal="{time}"') + b" " * int(time[14:16]))
        assert counts(library.rescan()) == {"unchanged": 6} and not library.encoded
        assert library.index.ids({"photo.time": time}) == library.ids[:1]
    (library.folder / name).write_bytes(b"<damaged")
    assert counts(library.rescan(library.paths[0])) == {"unchanged": 1}


def test_a_new_picture_takes_its_time_from_its_sidecar(library):
    (path,) = write_pictures(library.folder, 1, 9)
    path.with_suffix(".XMP").write_bytes(xmp('ps:DateCreated="2020-05-01T10:00:00+02:00"'))
    metadata = library.index.get(library.rescan(path).ids[0]).metadata
    assert (metadata["photo.time"], metadata["photo.utc_offset"]) == ("2020-05-01T10:00:00", "+02:00")
