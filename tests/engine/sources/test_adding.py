"""Adding files, messy folders and pictures in memory, from Python and from the command line."""

import io
import json
import os
import re
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageSequence

from mimsi_index import Index, InvalidInput, NotFound, UnreadableImage
from mimsi_index.engine.catalog import identity
from tests.collection import ColorEncoder, picture
from tests.folders import CountingEncoder, counts, write_pictures
from tests.images.test_decoding import exif_with, saved

CLASSIC = ("--encoder", "classic", "--features", "paper2")


@pytest.fixture
def index(tmp_path):
    with Index.create(tmp_path / "test.mimsi", ColorEncoder()) as index:
        yield index


@pytest.fixture
def photos(tmp_path):
    return write_pictures(tmp_path / "photos", 8)


def png(image):
    stream = io.BytesIO()
    image.save(stream, "PNG")
    return stream.getvalue()


def test_paths_in_every_form(index, photos, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(photos[0].parent)
    report = index.add(photos[3], "p002.jpg", ["~/photos/p001.jpg"], (path for path in photos[:2]))
    assert [index.get(name).paths for name in report.ids] == [[path] for path in photos[3::-1]]
    assert all(path in index for path in (Path("p002.jpg"), Path("~/photos/p002.jpg"), Path("../photos/p002.jpg")))
    assert counts(index.add(".", "..")) == {"added": 4, "unchanged": 4}
    assert {hit.path for hit in index.query("red", k=2)} == {photos[0], photos[4]}


def test_a_folder_reached_through_a_link_is_the_same_folder(index, photos, tmp_path):
    (tmp_path / "link").symlink_to(photos[0].parent)
    (outside,) = write_pictures(tmp_path / "elsewhere", 1, first=20)
    (tmp_path / "link/inner").symlink_to(outside.parent)
    index.add(tmp_path / "link")
    assert counts(index.add(photos[0].parent)) == {"unchanged": 9}
    assert index.get(tmp_path / "link/p000.jpg").paths == [photos[0]]
    assert tmp_path / "link/inner/p020.jpg" in index


def test_ids_are_plain_letters_and_never_taken_from_the_host(index, photos, tmp_path):
    with Index.create(tmp_path / "other.mimsi", ColorEncoder()) as other:
        ids = other.add(photos).ids
    assert all(re.fullmatch("[a-z]{10}", name) for name in ids)
    index.add_images(ids[0], picture("blue"))
    own = index.add(photos).ids
    assert own[0] != ids[0] and own[1:] == ids[1:] and len(index) == 9


def test_a_messy_folder(photos, tmp_path):
    folder = photos[0].parent
    odd = [folder / os.fsdecode(b"caf\xe9.jpg"), folder / "png inside.jpg", folder / "no extension"]
    for seed, path in enumerate(odd):
        path.write_bytes(png(picture("blue", 30 + seed)))
    for name in "@eaDir", ".thumbnails", "$RECYCLE.BIN":
        write_pictures(folder / name, 1, first=40)
    (folder / "._p000.jpg").write_bytes(b"\x00\x05\x16\x07")
    (folder / "dangling.jpg").symlink_to("nowhere")
    (folder / "circle.jpg").symlink_to("circle.jpg")
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe.jpg")
    (folder / "empty.jpg").touch()
    for name in "cut.jpg", "cut again.jpg":
        (folder / name).write_bytes(photos[0].read_bytes()[:900])
    (folder / "raw.CR2").write_bytes(b"II*\x00")
    (folder / "notes.txt").write_text("not a picture")
    with Index.create(folder / "inside.mimsi", ColorEncoder()) as index:
        picture("red", 50).save(index.path / "stray.jpg")
        report = index.add(folder)
        assert {index.get(name).paths[0] for name in report.ids} == {*photos, *odd}
        reasons = {path.name: reason for path, reason in report.skipped}
        expected = {
            "@eaDir": "thumbnail",
            ".thumbnails": "hidden",
            "$RECYCLE.BIN": "trash",
            "._p000.jpg": "AppleDouble",
            "dangling.jpg": "leads nowhere",
            "circle.jpg": "leads nowhere",
            "loop": "links back",
            "pipe.jpg": "not a regular file",
            "empty.jpg": "empty",
            "cut.jpg": "truncated",
            "cut again.jpg": "truncated",
            "raw.CR2": "RAW",
        }
        assert reasons.keys() == expected.keys()
        assert all(expected[name] in reason for name, reason in reasons.items())
        assert index.add(folder / ".thumbnails").added == 1
        assert counts(index.add(folder, prune=True)) == {"unchanged": 11, "skipped": 12}


def test_unreadable_files_and_folders_are_named_and_not_pruned(index, photos, monkeypatch):
    (inside,) = write_pictures(photos[0].parent / "locked", 1, first=20)
    index.add(inside)

    def refusing(call, refused):  # a mode of 000 would not stop root
        def guarded(path, *arguments, **options):
            if os.fsdecode(path).startswith(str(refused)):
                raise PermissionError(13, "Permission denied")
            return call(path, *arguments, **options)

        return guarded

    monkeypatch.setattr(identity, "digest_of", refusing(identity.digest_of, photos[0]))
    monkeypatch.setattr(os, "stat", refusing(os.stat, inside.parent))
    report = index.add(photos[0].parent, prune=True)
    assert counts(report) == {"added": 7, "skipped": 2}
    assert {path for path, reason in report.skipped if "Permission denied" in reason} == {photos[0], inside.parent}


def test_every_sample_format_is_indexed(index, data):
    report = index.add(data / "formats")
    assert report.skipped == []
    assert sum(len(index.get(name).paths) for name in report.ids) == 218
    turned = index.get(data / "formats/exif/Portrait_6.jpg").metadata
    assert turned["photo.height"] > turned["photo.width"]


def test_photo_metadata_is_filterable_and_has_a_position_only_on_request(photos, tmp_path):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Make: "Acme", ExifTags.Base.Model: "One", ExifTags.Base.DateTime: "2021:07:04 12:30:00"})
    exif[ExifTags.IFD.GPSInfo] = {1: "S", 2: (33.0, 30.0, 0.0), 3: "E", 4: (151.0, 0.0, 0.0)}
    picture("red", 60).save(photos[0], exif=exif)
    encoder = CountingEncoder()
    with Index.create(tmp_path / "gps.mimsi", encoder) as index:
        ids = index.add(photos).ids
        assert index.ids({"photo.time": {"$gte": "2021-07"}, "photo.camera": "Acme One"}) == ids[:1]
        assert "photo.latitude" not in index.get(ids[0]).metadata
        assert counts(index.add(photos, gps=True)) == {"unchanged": 8}
        assert index.ids({"photo.latitude": -33.5}) == ids[:1] and len(encoder.calls) == 8
        picture("red", 60).save(photos[0])
        index.add(photos)
        assert index.get(ids[0]).metadata == {"photo.width": 96, "photo.height": 64}


def test_the_hosts_metadata_reaches_new_and_known_images(index, photos, tmp_path):
    (other,) = write_pictures(tmp_path / "other", 1, first=20)
    index.add(photos[:2], metadata={"album": "zoo", "stars": 1})
    index.add(photos[0].parent, other, metadata=[{"album": "park"}, {"album": "sea"}])
    assert [len(index.ids(where)) for where in ({"album": "park"}, {"album": "sea"}, {"stars": 1})] == [8, 1, 2]


@pytest.mark.parametrize(
    "options",
    [{"metadata": {"$x": 1}}, {"threads": 0}, {"executor": 4}, {"tiles": "big"}, {"value_range": (0, 9)}],
)
def test_bad_options_change_nothing(index, photos, options):
    with pytest.raises(InvalidInput):
        index.add(photos, **options)
    assert index.info().generation == 0


def test_bad_paths(index, photos, tmp_path):
    for path in None, 7, "", "a\0b", b"\xff\xd8":
        with pytest.raises(InvalidInput, match="named by its path"):
            index.add(photos[0], path)
    with pytest.raises(NotFound, match=r"no file or folder .*nowhere"):
        index.add(tmp_path / "nowhere")
    assert counts(index.add(tmp_path / "nowhere", photos[0])) == {"added": 1, "skipped": 1}
    with Index.create(tmp_path / "own.mimsi", "vectors") as own, pytest.raises(InvalidInput, match="your own vectors"):
        own.add(photos)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, RuntimeError])
def test_an_interrupted_add_resumes(photos, tmp_path, failure):
    encoder, steps = CountingEncoder(6, failure), []
    with Index.create(tmp_path / "i.mimsi", encoder, threads=1) as index:
        with pytest.raises(failure):
            index.add(photos)
        assert len(index) == 5
        encoder.fail_at = None
        assert counts(index.add(photos, progress=lambda *step: steps.append(step))) == {"added": 3, "unchanged": 5}
    assert steps == [(0, 3), (1, 3), (2, 3), (3, 3)]


def test_a_picture_that_the_encoder_makes_nothing_of_is_skipped(photos, tmp_path):
    class Blind(ColorEncoder):
        def encode(self, image):
            encoding = super().encode(image)
            encoding.vector[:] *= encoding.vector[2] < 0
            return encoding

    with Index.create(tmp_path / "i.mimsi", Blind()) as index:
        assert [path for path, _ in index.add(photos).skipped] == [photos[2], photos[6]]


def test_two_processes_add_one_folder_at_once(index, tmp_path):
    paths = write_pictures(tmp_path / "many", 60)
    script = """
import sys
from mimsi_index import Index
from mimsi_index.engine.sources import work
from tests.collection import ColorEncoder
work.BATCH = 3
with Index.open(sys.argv[1], encoder=ColorEncoder()) as index:
    print(flush=True), input()
    report = index.add(sys.argv[2])
    print(report.added, len(report.ids))
"""
    command = [sys.executable, "-c", script, index.path, tmp_path / "many"]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": Path(__file__).parents[3]}
    with subprocess.Popen(command, **options) as first, subprocess.Popen(command, **options) as second:
        for process in first, second:
            process.stdout.readline()
        for process in first, second:
            print(file=process.stdin, flush=True)
        added, listed = np.array([process.stdout.read().split() for process in (first, second)], int).T
    assert (added.sum(), listed.tolist()) == (60, [60, 60])
    assert sorted(path for name in index.ids() for path in index.get(name).paths) == paths


def test_every_kind_of_picture_in_memory_gives_the_same_vector(index, tmp_path):
    image = picture("green", 3)
    image.save(tmp_path / "a.png")
    with (tmp_path / "a.png").open("rb") as file:
        sources = [png(image), file, image, np.asarray(image), tmp_path / "a.png"]
        report = index.add_images(range(5), sources, {"album": "zoo"})
    for name, source in enumerate((image, png(image), np.asarray(image), np.asarray(image)[None]), start=5):
        index.add_images(name, source)
    assert (report.ids, counts(report)) == (list("01234"), {"added": 5})
    assert (index.vectors(range(9)) == index.vectors(0)).all()
    assert (index.get(4).paths, index.get(4).metadata) == ([], {"album": "zoo", "photo.width": 96, "photo.height": 64})


def test_a_generator_may_reuse_its_picture(index):
    stream = io.BytesIO()
    picture("red").save(stream, "GIF", save_all=True, append_images=[picture("green"), picture("blue")])
    index.add_images(["red", "green", "blue"], ImageSequence.Iterator(Image.open(stream)))
    assert [index.query(name, k=1)[0].id for name in index.ids()] == ["red", "green", "blue"]


def test_known_ids(index):
    index.add_images(["a", "b"], [picture("red"), picture("green")], {"n": 1})
    index.label({"a": "mine"})
    assert counts(index.add_images(["a", "c"], [b"", picture("red")], on_existing="skip")) == {
        "added": 1,
        "unchanged": 1,
    }
    with pytest.raises(InvalidInput, match="already holds 'a'"):
        index.add_images("a", picture("blue"), on_existing="error")
    assert counts(index.add_images("a", picture("blue"))) == {"updated": 1}
    assert index.query("blue", k=1)[0].id == index.judgments("mine")[0].id == "a"
    assert index.get("a").metadata == {"n": 1}


def test_bad_pictures_in_memory(index):
    for sources in [picture("red")], [picture("red"), None], iter([picture("red")] * 3), 5, picture("red"):
        with pytest.raises(InvalidInput):
            index.add_images(["a", "b"], sources)
    assert len(index) == 0
    with pytest.raises(UnreadableImage, match="'x' was not added"):
        index.add_images("x", b"junk")
    report = index.add_images(["x", "y"], [b"junk", picture("red")])
    assert (report.ids, report.skipped[0][0]) == (["y"], "x")


def test_thumbnails_of_pictures_without_a_path_come_from_the_loader(index):
    index.add_images(["a", "b"], [picture("red"), picture("blue")])
    with pytest.raises(NotFound, match="loader="):
        index.thumbnail("a")
    with Index.open(index.path, loader={"a": png(picture("red"))}.__getitem__) as loading:
        assert loading.thumbnail("a", 24, box=(0, 0, 0.5, 1)).size == (18, 24)
        with pytest.raises(NotFound, match="no picture for 'b'"):
            loading.thumbnail("b")


def test_the_command_adds_rescans_and_prunes(mimsi, photos, tmp_path):
    place, folder = tmp_path / "new.mimsi", photos[0].parent
    (folder / "bad.jpg").write_text("junk")
    result = mimsi("add", place, folder, *CLASSIC, "--metadata", "album=zoo", "--threads", 1)
    assert result.stdout == "Added 8 images; 1 skipped.\n"
    assert result.stderr.startswith(f"Skipped {folder / 'bad.jpg'}: It cannot be read")
    photos[0].unlink()
    result = mimsi("add", place, folder)
    assert f"Missing: {photos[0]}" in result.stderr and "until --prune" in result.stdout
    report = json.loads(mimsi("add", place, folder, "--prune", "--json").stdout)
    assert (report["pruned"], report["missing"]) == (1, [str(photos[0])])
    assert mimsi("ids", place, "--where", "album=zoo").stdout.split() == report["ids"]
    assert "reencode" in mimsi("add", place, folder, "--encoder", "dinov2", code=1).stderr


def test_a_failed_command_leaves_no_index_behind(mimsi, photos, tmp_path):
    place, empty = tmp_path / "new.mimsi", tmp_path / "empty"
    empty.mkdir()
    (tmp_path / "bad.jpg").write_text("junk")
    for words in (
        [tmp_path / "nowhere"],
        [empty],
        [tmp_path / "bad.jpg"],
        [photos[0], "--model-dir", empty],
        [photos[0], "--overlap", 0.2],
        [photos[0], "--metadata", "$x=1"],
    ):
        assert "Error: " in mimsi("add", place, *words, code=1).stderr
        assert not place.exists()
    mimsi("add", empty, tmp_path / "nowhere", code=1)
    assert list(empty.iterdir()) == []
    assert "is not an index" in mimsi("add", photos[0].parent, place, code=1).stderr
    assert sorted(photos[0].parent.iterdir()) == photos


def test_a_path_ref_imports_no_pillow(mimsi, photos, tmp_path):
    mimsi("add", tmp_path / "i.mimsi", photos[0].parent, *CLASSIC)
    script = """
import sys, pathlib
from mimsi_index import Index
assert pathlib.Path(sys.argv[2]) in Index.open(sys.argv[1]) and "PIL" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "i.mimsi", photos[1]], check=True)


def test_an_upload_has_its_photo_metadata_and_a_position_only_on_request(index):
    exif = exif_with(Model="X100", DateTime="2024:06:11 09:00:00")
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (10.0, 30.0, 0.0), 3: "E", 4: (20.0, 0.0, 0.0)}
    upload = saved(picture("red", 1), "JPEG", exif=exif)
    index.add_images(["bytes", "file", "opened"], [upload, io.BytesIO(upload), Image.open(io.BytesIO(upload))])
    assert index.ids({"photo.time": "2024-06", "photo.latitude": None}) == ["bytes", "file", "opened"]
    index.add_images("bytes", upload, {"photo.camera": "mine", "owner": "ana"}, gps=True)
    assert index.ids({"photo.latitude": 10.5, "photo.camera": "mine"}) == ["bytes"]
    index.add_images("bytes", np.asarray(picture("blue", 2)))
    assert index.get("bytes").metadata == {"owner": "ana"}


def test_films_and_unsupported_pictures_are_named(tmp_path, index):
    folder = write_pictures(tmp_path / "mixed", 1)[0].parent
    film = b"\0\0\0\x18ftypisom" + bytes(64)
    left_out = {"a.MOV": film, "b.webm": b"", "download": film, "c.jxl": b"", "d.bin": b"\xff\x0a\0", "e.CR3": b""}
    for name, content in (left_out | {"notes.txt": b"Good morning", "song": b"\0\0\0\x18ftypM4A "}).items():
        (folder / name).write_bytes(content)
    reasons = {path.name: reason for path, reason in index.add(folder).skipped}
    assert reasons.keys() == left_out.keys()
    assert "film" in reasons["download"] and "RAW" in reasons["e.CR3"]


def test_subfolders_are_read_where_inodes_have_no_numbers(tmp_path, index, monkeypatch):
    for number, name in enumerate(["a", "a/b", "c"]):
        write_pictures(tmp_path / "drive" / name, 1, number)
    (tmp_path / "drive/a/link").symlink_to(tmp_path / "drive/c")
    real_stat = os.stat

    def without_inode(path, **options):
        status = real_stat(path, **options)
        is_on_drive = not isinstance(path, int) and b"drive" in os.fsencode(path) and stat.S_ISDIR(status.st_mode)
        return os.stat_result((status[0], 0, *status[2:])) if is_on_drive else status

    monkeypatch.setattr(os, "stat", without_inode)
    assert [len(index.get(name).paths) for name in index.add(tmp_path / "drive").ids] == [1, 1, 1]
