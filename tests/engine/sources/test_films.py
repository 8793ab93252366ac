"""Films: which frames go in, how they are found, and what rescans make of them."""

import json
import shutil
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from mimsi_index import Index, InvalidInput, NotFound
from tests.cameras import difference, shots, write_film
from tests.collection import ColorEncoder, picture
from tests.folders import CountingEncoder, Library, counts, stored_bytes
from tests.images.test_decoding import xmp

av = pytest.importorskip("av")


@pytest.fixture
def library(tmp_path):
    """Six pictures, and a film of a red, a green, a blue and a yellow shot, whose green frame is labelled."""
    library = Library(tmp_path)
    with library.index:
        library.film = write_film(library.folder / "trip.mp4", shots(4))
        library.rescan()
        library.frames = library.index.frames(library.film)
        library.index.label({library.frames[1]: "lawn"})
        yield library
        assert library.index.verify() == []


@pytest.fixture
def empty(tmp_path):
    with Index.create(tmp_path / "films.mimsi", ColorEncoder()) as index:
        yield index


def times(index, film):
    return [index.get(frame).metadata["frame.time"] for frame in index.frames(film)]


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {}),
        ("one-keyframe.MOV", "libx264", {"x264-params": "keyint=999:scenecut=0"}),
        ("open-gop.mp4", "libx264", {"x264-params": "keyint=10:scenecut=0:open-gop=1"}),
        ("hevc.mov", "libx265", {"x265-params": "log-level=none:keyint=20:pools=none"}),
        ("a.webm", "libvpx-vp9", {}),
        ("a.mkv", "libx264", {}),
        ("av1.mkv", "libsvtav1", {"svtav1-params": "lp=1"}),
        ("old.mp4", "mpeg4", {"qmin": "2", "qmax": "2"}),
    ],
)
def test_each_shot_gives_one_frame_at_its_time(empty, tmp_path, name, codec, options):
    film = write_film(tmp_path / name, shots(4), codec=codec, options=options)
    report = empty.add(film)
    assert (counts(report), report.ids) == ({"added": 4}, empty.frames(film))
    assert [time // 3 for time in times(empty, film)] == [0, 1, 2, 3]
    for frame, shot in zip(report.ids, shots(4), strict=True):
        assert difference(empty.thumbnail(frame, 64), shot) < 6
        assert (empty.get(frame).paths, empty.get(frame).window, empty.get(frame).scene) == ([film], None, None)
    assert empty.scenes() == []


def remux(source, target, shift=0, sound=0, **options):
    """Copies a film with its times moved by some seconds, and adds some seconds of sound."""
    with av.open(source) as old, av.open(target, "w", options=options) as new:
        video = new.add_stream_from_template(old.streams.video[0])
        audio = new.add_stream("aac", 8000, layout="mono") if sound else None
        for packet in (packet for packet in old.demux() if packet.size):
            steps = round(shift / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts + steps, packet.dts + steps, video
            new.mux(packet)
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            new.mux(audio.encode(silence) + audio.encode())
    return target


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("trimmed.mov", {"shift": -4}, {0: 1, 2: 2, 5: 3}),
        ("late.mp4", {"shift": 30}, {0: 0, 3: 1, 6: 2, 9: 3}),
        ("late.mkv", {"shift": 30}, {0: 0, 3: 1, 6: 2, 9: 3}),
        ("sound.mp4", {"sound": 20}, {0: 0, 3: 1, 6: 2, 9: 3}),
        ("sound.mkv", {"sound": 20}, {0: 0, 3: 1, 6: 2, 9: 3}),
        ("streamed.mkv", {"live": "1"}, {0: 0, 3: 1, 6: 2, 9: 3}),
        ("fragments.mp4", {"movflags": "frag_keyframe+empty_moov"}, {0: 0, 3: 1, 6: 2, 9: 3}),
    ],
)
def test_films_as_editors_and_recorders_save_them(empty, tmp_path, name, options, expected):
    source = write_film(tmp_path / "source.mp4", shots(4), options={"x264-params": "keyint=30:scenecut=0"})
    film = remux(source, tmp_path / name, **options)
    assert empty.add(film).skipped == []
    assert times(empty, film) == pytest.approx(list(expected), abs=0.45)
    for frame, shot in zip(empty.frames(film), expected.values(), strict=True):
        assert difference(empty.thumbnail(frame, 64), shots(4)[shot]) < 6


def test_wide_pixels_are_stretched(empty, tmp_path):
    def anamorphic(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    (frame,) = empty.add(write_film(tmp_path / "a.mp4", shots(1), 1, prepare=anamorphic)).ids
    assert empty.thumbnail(frame, 128).size == (128, 64)


def test_a_film_whose_data_is_in_another_file_does_not_open_that(empty, tmp_path):
    """A QuickTime reference film: its one data reference is changed from "this file" to a name beside it."""
    other = write_film(tmp_path / "private.mov", shots(2))
    content, name = other.read_bytes(), other.name.encode()
    alias = bytes(10) + b"\0".ljust(28, b"\0") + bytes(12) + bytes([len(name)]) + name.ljust(63, b"\0") + bytes(16)
    alias += struct.pack(">hh16x", 1, 1) + struct.pack(">hH", 2, 12) + name + b"\0" + struct.pack(">hH", -1, 0)
    at = content.index(b"dref") + 12
    entry = struct.pack(">I4sI", 12 + len(alias), b"alis", 0) + alias
    reference = bytearray(content[:at] + entry + content[at + 12 :])
    for box in b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref":
        place = content.index(box, content.index(b"moov")) - 4
        struct.pack_into(">I", reference, place, int.from_bytes(content[place : place + 4]) + len(alias))
    start, end = content.index(b"mdat") + 4, content.index(b"moov") - 4
    reference[start:end] = bytes(end - start)
    (tmp_path / "reference.mov").write_bytes(reference)
    with av.open(tmp_path / "reference.mov", options={"enable_drefs": "1"}) as trusting:
        assert len(list(trusting.decode(video=0))) == 60
    report = empty.add(tmp_path / "reference.mov")
    assert (report.ids, len(report.skipped)) == ([], 1)


def test_a_film_is_known_by_its_bytes_if_its_name_says_nothing(empty, tmp_path):
    write_film(tmp_path / "in" / "a.mp4", shots(2)).rename(tmp_path / "in" / "download")
    assert counts(empty.add(tmp_path / "in")) == {"added": 2}


def test_black_frames_and_views_that_return_are_left_out(empty, tmp_path):
    black, (first, second) = Image.new("RGB", (96, 64)), shots(2)
    film = write_film(tmp_path / "a.mp4", [black, first, second, first, black])
    dark = write_film(tmp_path / "dark.mp4", [black])
    empty.add(film, dark)
    assert ([time // 3 for time in times(empty, film)], times(empty, dark)) == ([1, 2], [0])


def test_a_minute_gives_at_most_twenty_frames_from_all_of_it(empty, tmp_path):
    film = write_film(tmp_path / "a.mp4", shots(150), seconds=0.5)
    empty.add(film)
    found = np.array(times(empty, film))
    assert (np.sum(found < 60), found.max() > 70) == (20, True)


@pytest.mark.parametrize("degrees", [90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_frame_is_upright(empty, tmp_path, degrees, mirrored):
    (shot,) = shots(1)
    film = write_film(tmp_path / "a.mp4", [shot], 1, prepare=lambda own: own.set_display_rotation(degrees, mirrored))
    (frame,) = empty.add(film).ids
    upright = shot.rotate(degrees, expand=True)
    upright = upright.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if mirrored else upright
    assert difference(empty.thumbnail(frame, 96), upright) < 6
    assert (empty.get(frame).metadata["photo.width"], empty.get(frame).metadata["photo.height"]) == upright.size


@pytest.mark.parametrize(("transfer", "level"), [(16, 0.58), (18, 0.75)])
def test_the_white_of_an_hdr_film_is_shown_as_white(empty, tmp_path, transfer, level):
    def as_hdr(stream):
        stream.codec_context.pix_fmt = "yuv420p10le"
        stream.codec_context.color_trc, stream.codec_context.color_primaries = transfer, 9
        stream.codec_context.colorspace = 9

    paper = Image.new("RGB", (96, 64), (round(255 * level),) * 3)
    (frame,) = empty.add(write_film(tmp_path / "a.mov", [paper], 1, prepare=as_hdr)).ids
    assert 232 < np.asarray(empty.thumbnail(frame, 32)).mean() < 250


def test_frames_have_the_time_and_camera_and_on_request_the_position(empty, tmp_path):
    apple = {
        "creationdate": "2024-06-01T12:30:00+0200",
        "make": "Apple",
        "model": "iPhone 15",
        "location.ISO6709": "+48.8577-002.2950+035.000/",
    }
    metadata = {f"com.apple.quicktime.{key}": value for key, value in apple.items()}
    film = write_film(tmp_path / "a.mov", shots(2), metadata=metadata, container={"movflags": "use_metadata_tags"})
    plain = write_film(tmp_path / "b.mp4", shots(1, 2), metadata={"creation_time": "2023-01-02T03:04:05Z"})
    _, frame, other = empty.add(film, plain, metadata={"owner": "ana"}).ids
    expected = {"photo.time": "2024-06-01T12:30:00", "photo.utc_offset": "+02:00", "photo.camera": "Apple iPhone 15"}
    expected |= {"photo.width": 96, "photo.height": 64, "frame.time": 3.0, "owner": "ana"}
    assert empty.get(frame).metadata == expected
    assert empty.get(other).metadata["photo.time"] == "2023-01-02T03:04:05"
    assert counts(empty.add(film, gps=True)) == {"unchanged": 2}
    assert empty.get(frame).metadata == expected | {"photo.latitude": 48.8577, "photo.longitude": -2.295}


def test_a_sidecar_corrects_the_time_of_all_frames(library):
    library.film.with_suffix(".mp4.xmp").write_bytes(xmp('exif:DateTimeOriginal="1999-12-31T23:00:00"'))
    assert (counts(library.rescan()), library.encoded) == ({"unchanged": 10}, 0)
    assert {library.index.get(own).metadata["photo.time"] for own in library.frames} == {"1999-12-31T23:00:00"}


def test_a_search_gives_one_hit_a_film_unless_it_names_films(library):
    index, film = library.index, library.film

    def frames(**options):
        return [hit for hit in index.query("blue", k=50, **options) if hit.path == film]

    assert [(hit.id, hit.metadata["frame.time"]) for hit in frames()] == [(library.frames[2], 6.0)]
    assert len(index.query("blue", k=50)) == 7
    assert len(frames(group_by="$film", per_group=3)) == 3
    assert len(frames(group_by="$folder", per_group=50)) == 1
    assert len(frames(where={"$and": [{"$film": film}]})) == 4
    assert len(frames(where={"$film": film})) == len(index.query("blue", where={"$film": film})) == 4


def test_pages_neither_repeat_nor_skip(empty, tmp_path):
    films = [write_film(tmp_path / f"{number}.mp4", shots(16, 16 * number), 1) for number in range(12)]
    assert empty.add(films).added > 150
    whole = empty.query("red", k=100)
    pages = [hit for offset in range(0, 15, 5) for hit in empty.query("red", k=5, offset=offset)]
    assert [hit.id for hit in pages] == [hit.id for hit in whole]
    assert sorted(hit.path for hit in whole) == sorted(films)
    best = [empty.query("red", k=1, where={"$film": hit.path})[0].id for hit in whole]
    assert best == [hit.id for hit in whole]


def test_an_unchanged_film_is_neither_read_nor_written(library, monkeypatch):
    monkeypatch.delattr("mimsi_index.engine.catalog.identity.digest_of")
    monkeypatch.delattr("av.open")
    generation = library.index.info().generation
    assert library.rescan().ids == library.ids + library.frames
    assert library.index.info().generation == generation


def test_a_moved_or_copied_film_keeps_its_frames(library):
    moved = library.film.rename(library.folder / "moved.mp4")
    assert (counts(library.rescan()), library.encoded) == ({"moved": 4, "unchanged": 6}, 0)
    copy = shutil.copy(moved, library.folder / "z.mp4")
    assert (counts(library.rescan()), library.encoded) == ({"unchanged": 10}, 0)
    assert library.labelled("lawn") == [moved, copy]


def test_a_film_that_was_turned_or_compressed_again_keeps_its_ids(library):
    write_film(
        library.film, shots(5), options={"crf": "30", "g": "7"}, prepare=lambda own: own.set_display_rotation(90)
    )
    assert counts(library.rescan()) == {"added": 1, "updated": 4, "unchanged": 6}
    assert library.index.frames(library.film)[:4] == library.frames
    assert library.index.thumbnail(library.frames[1], 96).size == (64, 96)
    assert counts(library.rescan()) == {"unchanged": 11}


def test_another_film_under_the_same_name_does_not_inherit_judgments(library):
    write_film(library.film, shots(4, 8))
    with pytest.raises(NotFound, match="has changed"):
        library.index.thumbnail(library.frames[1])
    assert counts(library.rescan()) == {"added": 4, "unchanged": 6, "missing": 1}
    assert library.labelled("lawn") == []
    assert library.rescan(prune=True).pruned == 4


def test_a_pruned_film_returns_with_its_ids_and_judgments(library, tmp_path):
    away = library.film.rename(tmp_path / "away.mp4")
    assert library.rescan().missing == [library.film]
    with pytest.raises(NotFound, match="missing"):
        library.index.thumbnail(library.frames[0])
    assert library.rescan(prune=True).pruned == 4
    assert library.index.add(away).ids == library.frames
    assert library.labelled("lawn") == [away]


def test_a_removed_frame_returns_alone(library):
    library.index.remove(library.frames[1])
    assert (counts(library.rescan()), library.encoded) == ({"added": 1, "unchanged": 9}, 1)
    assert library.index.frames(library.film) == library.frames


def test_an_interrupted_film_is_finished_by_the_next_call(tmp_path):
    film, encoder = write_film(tmp_path / "a.mp4", shots(6)), CountingEncoder(fail_at=4)
    with Index.create(tmp_path / "a.mimsi", encoder) as index:
        with pytest.raises(KeyboardInterrupt):
            index.add(film, threads=1, in_flight=1)
        encoder.fail_at = None
        assert counts(index.add(film)) == {"added": 3, "unchanged": 3}


def test_an_erased_film_leaves_no_trace(library):
    library.index.remove(library.frames, purge=True)
    library.index.compact()
    assert b"trip" not in stored_bytes(library.index)
    assert len(library.index.query("red", k=50)) == 6


def test_a_frame_that_was_saved_as_a_picture_is_its_duplicate(library):
    shot = shots(1, 9)[0].resize((480, 320))
    shot.save(library.folder / "still.png")
    film = write_film(library.folder / "other.mp4", [shot], 1)
    library.rescan()
    (group,) = library.index.duplicates()
    assert {hit.path for hit in group} == {film, library.folder / "still.png"}


def test_a_thumbnail_does_not_hash_its_film(library, monkeypatch):
    monkeypatch.delattr("mimsi_index.engine.catalog.identity.digest_at")
    assert difference(library.index.thumbnail(library.frames[3]), shots(4)[3]) < 6


def test_a_film_is_no_single_image(library):
    with pytest.raises(NotFound, match="is a film"):
        library.index.get(library.film)
    with pytest.raises(NotFound, match="not a film"):
        library.index.frames(library.paths[0])
    with pytest.raises(InvalidInput, match="not a tile"):
        library.index.thumbnail(library.frames[0], scene=True)
    assert library.index.query(like=library.film, k=1)[0].id == library.frames[2]  # its middle


def test_reencoding_gives_the_vectors_of_a_first_add(library, tmp_path):
    class Other(ColorEncoder):
        identity, size = "other/1", 8

    assert library.index.reencode(Other()).encoded == 10
    with Index.create(tmp_path / "fresh.mimsi", Other()) as fresh, ThreadPoolExecutor(1) as executor:
        assert fresh.add(library.film, executor=executor).ids == library.frames
        for frame in library.frames:
            np.testing.assert_array_equal(fresh.get(frame).vector, library.index.get(frame).vector)


def test_films_survive_export_and_import(library, tmp_path):
    library.index.export(tmp_path / "all.zip")
    library.index.export_answers(tmp_path / "answers.csv")
    encoder = CountingEncoder()
    with Index.import_from(tmp_path / "again.mimsi", tmp_path / "all.zip", encoder=encoder) as again:
        assert again.frames(library.film) == library.frames
        assert len(again.query("red", k=50)) == 7
        assert (counts(again.add(library.folder)), encoder.calls) == ({"unchanged": 10}, [])
        assert difference(again.thumbnail(library.frames[1]), shots(2)[1]) < 6
        assert again.import_labels(tmp_path / "answers.csv").images == 3


@pytest.mark.parametrize("name", ["a.mp4", "fast.mp4", "a.mkv", "a.webm"])
def test_a_truncated_film_is_a_named_skip(empty, tmp_path, name, capfd):
    film = write_film(tmp_path / name, shots(8), container={"movflags": "faststart"} if "fast" in name else {})
    film.write_bytes(film.read_bytes()[: film.stat().st_size * 2 // 3])
    capfd.readouterr()
    report = empty.add(film)
    assert (report.ids, report.skipped[0][0]) == ([], film)
    assert "truncated" in report.skipped[0][1]
    assert capfd.readouterr() == ("", "")


def test_a_film_with_zeroed_data_or_without_video_is_a_named_skip(empty, tmp_path):
    zeroed = write_film(tmp_path / "in" / "zeroed.mp4", shots(4))
    content = zeroed.read_bytes()
    start, end = content.index(b"mdat") + 4, content.index(b"moov") - 4
    zeroed.write_bytes(content[:start] + bytes(end - start) + content[end:])
    (tmp_path / "in" / "empty.mov").touch()
    with av.open(tmp_path / "in" / "voice.mp4", "w") as voice:
        stream = voice.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        voice.mux(stream.encode(silence) + stream.encode())
    report = empty.add(tmp_path / "in")
    assert report.ids == []
    for (_, reason), words in zip(report.skipped, ["is empty", "no video", "damaged"], strict=True):
        assert words in reason


def test_a_playlist_named_as_a_film_does_not_lead_to_another_file(empty, tmp_path):
    other = write_film(tmp_path / "in" / "private.mp4", shots(1))
    lists = {
        "concat.mp4": "ffconcat version 1.0\nfile private.mp4\n",
        "hls.mkv": f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{other}\n#EXT-X-ENDLIST\n",
    }
    for name, text in lists.items():
        other.with_name(name).write_text(text)
        report = empty.add(other.with_name(name))
        assert (report.ids, "not an MP4" in report.skipped[0][1]) == ([], True)


def test_a_name_that_ffmpeg_would_interpret_is_only_a_name(empty, tmp_path):
    film = write_film(tmp_path / "a.mp4", shots(1)).rename(tmp_path / "frame%03d #1.mp4")
    assert empty.add(film).added == 1


def test_without_the_extra_a_film_is_skipped_with_the_command_and_not_pruned(library, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    report = library.rescan(prune=True)
    assert report.skipped == [(library.film, "It is a film. To read it, run: pip install 'mimsi-index[films]'")]
    assert library.index.frames(library.film) == library.frames


def test_the_command_line_adds_lists_and_searches_films(mimsi, tmp_path):
    film, path = write_film(tmp_path / "in" / "a.mp4", shots(3)), tmp_path / "a.mimsi"
    picture("red").save(tmp_path / "red.png")
    assert "Added 3 images" in mimsi("add", path, tmp_path / "in", "--encoder", "classic").output
    assert len(mimsi("frames", path, film).output.split()) == 3
    assert len(json.loads(mimsi("query", path, "--like", tmp_path / "red.png", "--json").stdout)) == 1
