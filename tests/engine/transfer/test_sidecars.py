"""Labels from folders and XMP keywords, and tags into sidecars."""

import json
import os
import shutil

import pytest
from PIL import Image, PngImagePlugin

from mimsi_index import Index, InvalidInput, Tiling
from mimsi_index.formats import sidecars
from mimsi_index.formats.keywords import read as read_keywords
from tests import library
from tests.collection import ColorEncoder, picture
from tests.library import answers, exiftool, needs_exiftool, read_back


def packet(flat=(), nested=(), more=""):
    def bag(tag, values):
        return f"<{tag}><rdf:Bag>{''.join(f'<rdf:li>{value}</rdf:li>' for value in values)}</rdf:Bag></{tag}>"

    return f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
 xmlns:lr="http://ns.adobe.com/lightroom/1.0/" xmlns:own="http://example.org/own/" xmp:Rating="4">
{bag("dc:subject", flat)}{bag("lr:hierarchicalSubject", nested)}{more}
</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>""".encode()


@pytest.fixture
def photos(tmp_path):
    with library.build(tmp_path) as index:
        yield index


@pytest.fixture
def trip(tmp_path, photos):
    return tmp_path / "photos/trip"


def test_a_folder_a_class(tmp_path, mimsi):
    files = {"train/cat/1.jpg": "red", "train/dog/old/2.jpg": "blue", "test/cat/3.jpg": "red", "4.jpg": "green"}
    with library.build(tmp_path, files) as index:
        picture("yellow").save(tmp_path / "photos/test/cat/new.jpg")
        output = mimsi("label", index.path, tmp_path / "photos").stderr
        assert answers(index) == {("1.jpg", "cat", True), ("2.jpg", "dog", True), ("3.jpg", "cat", True)}
        assert "4.jpg: It is in no class" in output and "new.jpg: The file is not in the index" in output
        with pytest.raises(InvalidInput, match="--xmp"):
            index.import_labels(tmp_path / "photos/train/cat")


def test_copies_sorted_into_folders_label_their_originals(photos, trip, tmp_path):
    for name, kind in ("a.jpg", "train"), ("b.jpg", "bus"):
        (tmp_path / "sorted" / kind).mkdir(parents=True)
        shutil.copy(trip / name, tmp_path / "sorted" / kind / "copy.jpg")
    photos.import_labels(tmp_path / "sorted")
    assert answers(photos) == {("a.jpg", "train", True), ("b.jpg", "bus", True)}


def test_a_scene_in_a_class_folder_labels_its_tiles_but_gets_no_sidecar(photos, trip, tmp_path):
    (scene := tmp_path / "scenes/forest/big.png").parent.mkdir(parents=True)
    picture("green", 9, (64, 64)).save(scene)
    photos.add(scene, tiles=Tiling(32, 0))
    assert photos.import_labels(tmp_path / "scenes").relevant == 4
    photos.export_xmp()
    assert os.listdir(scene.parent) == ["big.png"]  # noqa: PTH208
    (table := tmp_path / "labels.csv").write_text("big.png,sky\na.jpg,sky\n")
    assert "scene in tiles" in photos.import_labels(table).unmatched[0].reason


@pytest.mark.parametrize("extension", ["jpg", "png", "webp", "tif", "avif", "heic"])
def test_embedded_keywords(photos, trip, extension):
    path, content, image = trip / f"new.{extension}", packet(["Bär &amp; fox"]), picture("yellow")
    if extension == "heic":
        pytest.importorskip("pillow_heif").from_pillow(image).save(path, xmp=content)
    else:
        text = PngImagePlugin.PngInfo()
        text.add_itxt("XML:com.adobe.xmp", content.decode())
        image.save(path, xmp=content, pnginfo=text, tiffinfo={700: content})
    photos.add(path)
    assert photos.import_labels(xmp=True).unmatched == []
    assert answers(photos) == {(path.name, "Bär & fox", True)}


def test_keywords_after_the_pixels_of_a_png(photos, trip):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"xmPl", b"XML:com.adobe.xmp\0\0\0\0\0" + packet(["late"]), after_idat=True)
    picture("yellow").save(trip / "new.png", pnginfo=chunks)
    with Image.open(trip / "new.png") as image:
        assert "xmp" not in image.info
    photos.add(trip)
    photos.import_labels(trip / "new.png")
    assert answers(photos) == {("new.png", "late", True)}


def test_sidecars_of_both_namings_and_hierarchies(photos, trip, mimsi):
    (trip / "a.jpg.xmp").write_bytes(packet(["Cat", "sky"], ["Animals|Cat", "Animals|Jaguar"]))
    (trip / "B.XMP").write_bytes(
        packet(["Jaguar", "darktable", "format", "jpg"], ["Cars|Jaguar", "darktable|format|jpg"])
    )
    (trip / "b.cr2").write_bytes(b"the same shot")
    (trip / "c.xmp").write_bytes(packet(["cut short"])[:-40])
    assert "c.xmp cannot be read: it is not well-formed" in mimsi("label", photos.path, "--xmp", trip).stderr
    expected = [("a.jpg", "Cat"), ("a.jpg", "sky"), ("a.jpg", "Jaguar (Animals)"), ("b.jpg", "Jaguar (Cars)")]
    assert answers(photos) == {(*pair, True) for pair in expected}
    assert len(photos.history()) == 1


def tags_list(*values):
    items = "".join(f"<rdf:li>{value}</rdf:li>" for value in values)
    return f'<TagsList xmlns="http://www.digikam.org/ns/1.0/"><rdf:Seq>{items}</rdf:Seq></TagsList>'


@pytest.mark.parametrize(
    ("inside", "beside", "expected"),
    [
        (b"", packet(["places", "France", "Paris", "sky"], ["places|France|Paris"]), {"Paris", "sky"}),
        (b"", packet(["places", "France", "Paris"], ["places|France|Paris", "places|France"]), {"Paris", "France"}),
        (packet(["Places", "Paris"]), packet(more=tags_list("places/Paris")), {"Paris"}),
        (b"", packet(["AC/DC"], ["Music|AC/DC"], tags_list("Music/AC/DC")), {"AC/DC"}),
        (b"", packet(["24/7"], more=tags_list("24/7", "_Digikam_Internal_Tags_/Pick Label None")), {"24/7"}),
    ],
)
def test_only_the_keywords_that_someone_gave_become_tags(photos, trip, inside, beside, expected):
    picture("yellow").save(trip / "new.jpg", xmp=inside)
    (trip / "new.jpg.xmp").write_bytes(beside)
    photos.add(trip)
    assert set(photos.import_labels(xmp=True).concepts) == expected


def test_importing_keywords_again_keeps_a_later_no(photos, trip):
    (trip / "a.xmp").write_bytes(packet(["dog"]))
    photos.import_labels(xmp=True)
    photos.feedback("dog", irrelevant=trip / "a.jpg")
    report = photos.import_labels(xmp=True)
    assert (report.receipt, report.superseded, answers(photos)) == (None, 1, {("a.jpg", "dog", False)})


@needs_exiftool
@pytest.mark.parametrize(("name", "charset"), [("new.jpg", "Latin"), ("new.jpg", "UTF8"), ("new.tif", "Latin")])
def test_iptc_keywords_are_read_and_copied_to_a_new_sidecar(photos, trip, name, charset):
    picture("yellow").save(path := trip / name)
    fields = "-IPTC:Keywords=Bär", "-IPTC:Keywords=sea", "-IPTC:Caption-Abstract=At noon"
    exiftool("-overwrite_original", "-charset", f"iptc={charset}", *fields, path)
    photos.add(path)
    assert photos.import_labels(xmp=True, dry_run=True).concepts == ["Bär", "sea"]
    photos.label({path: "boat"})
    photos.export_xmp(k=0)
    tags = read_back(trip / f"{name}.xmp")
    assert (tags["Subject"], tags["Description"]) == (["Bär", "sea", "boat"], "At noon")


@needs_exiftool
@pytest.mark.parametrize(("name", "cause"), [("new.jpg", "only its IPTC block has: 'old'"), ("new.png", "IPTC")])
def test_iptc_keywords_that_are_not_read_are_reported(photos, trip, name, cause):
    picture("yellow").save(path := trip / name)
    exiftool("-overwrite_original", "-IPTC:Keywords=old", "-IPTC:Keywords=sea", "-XMP:Subject=sea", path)
    photos.add(path)
    report = photos.import_labels(xmp=True)
    assert report.concepts == ["sea"] and cause in report.unmatched[0].reason


@needs_exiftool
def test_a_new_sidecar_shows_the_pictures_own_xmp_and_every_keyword_in_every_list(photos, trip):
    picture("yellow").save(path := trip / "new.jpg", xmp=packet(["harbour", "France", "Paris"], ["France|Paris"]))
    exiftool("-overwrite_original", "-XMP:Description=At noon", path)
    photos.add(path)
    receipt = photos.label({path: ["boat", "France"]})
    photos.export_xmp(k=0)
    tags = read_back(trip / "new.jpg.xmp")
    assert (tags["Description"], tags["Rating"], "Warning" in tags) == ("At noon", 4, False)
    assert tags["Subject"] == ["harbour", "France", "Paris", "boat"]
    assert tags["HierarchicalSubject"] == ["France|Paris", "harbour", "boat", "France"]
    assert tags["TagsList"] == ["France/Paris", "harbour", "boat", "France"]
    photos.undo(receipt)
    photos.export_xmp(k=0)
    tags = read_back(trip / "new.jpg.xmp")
    assert (tags["Subject"], tags["TagsList"]) == (["harbour", "France", "Paris"], ["France/Paris", "harbour"])


def test_names_that_hold_a_separator_of_hierarchies_read_back_whole(photos, trip):
    receipt = photos.label({trip / "a.jpg": ["AC/DC", "either|or"]})
    before = answers(photos)
    photos.export_xmp(k=0)
    assert photos.export_xmp(k=0).written == 0
    photos.undo(receipt)
    photos.import_labels(xmp=True)
    assert answers(photos) == before


def test_each_index_takes_back_only_its_own_keywords(photos, trip, tmp_path):
    def shown():
        return set(read_keywords([sidecars.read(trip / "a.jpg.xmp")]))

    ours = photos.label({trip / "a.jpg": ["harbour", "both"], trip / "b.jpg": "guess"})
    photos.export_xmp(min_score=0)
    first = shown()
    assert first == {("harbour",), ("both",), ("guess (predicted)",)}
    with Index.create(tmp_path / "second.mimsi", ColorEncoder()) as second:
        second.add(trip)
        assert second.export_xmp().written == 0
        second.label({trip / "a.jpg": ["both", "boat"]})
        second.export_xmp(k=0)
    assert shown() == first | {("boat",)}
    photos.undo(ours)
    photos.compact()
    photos.export_xmp()
    assert shown() == {("both",), ("boat",)}


def test_unsigned_tags_are_taken_back_only_by_an_index_that_gave_them(photos, trip):
    names = ["stands", "wrong", "private", "foreign"]
    items = "".join(f"<rdf:li>{name}</rdf:li>" for name in names)
    added = f'<Added xmlns="urn:mimsi-index:xmp:1/"><rdf:Bag>{items}</rdf:Bag></Added>'
    (trip / "a.jpg.xmp").write_bytes(packet([*names, "old (predicted)"], more=added))
    photos.label({trip / "a.jpg": {"stands": True, "wrong": False}, trip / "b.jpg": "foreign"})
    photos.feedback("private", trip / "a.jpg")
    photos.export_xmp(k=0)
    assert set(read_keywords([sidecars.read(trip / "a.jpg.xmp")])) == {("stands",), ("foreign",)}


def test_a_sidecar_with_a_doctype_is_refused(photos, trip):
    (trip / "a.xmp").write_bytes(b'<!DOCTYPE x [<!ENTITY e "cat">]>' + packet(["&e;"]))
    assert "not XMP" in photos.import_labels(xmp=True, dry_run=True).unmatched[0].reason


def test_two_pictures_of_one_stem_never_share_a_sidecar(photos, trip):
    picture("yellow").save(trip / "a.png")
    photos.add(trip)
    (trip / "a.xmp").write_bytes(shared := packet(["whose"]))
    report = photos.import_labels(xmp=True, dry_run=True)
    assert (report.relevant, ["could belong" in own.reason for own in report.unmatched]) == (0, [True, True])

    receipt = photos.label({trip / "a.jpg": "one", trip / "a.png": "two", trip / "b.jpg": "three"})
    photos.export_xmp(k=0, naming="stem")
    assert sorted(path.name for path in trip.glob("*.xmp")) == ["a.jpg.xmp", "a.png.xmp", "a.xmp", "b.xmp"]
    assert (trip / "a.xmp").read_bytes() == shared
    picture("yellow", 5).save(trip / "b.png")
    photos.add(trip)
    photos.undo(receipt)
    photos.import_labels(xmp=True)
    assert answers(photos) == {("a.jpg", "one", True), ("a.png", "two", True), ("b.jpg", "three", True)}


@needs_exiftool
def test_exiftool_reads_the_tags_and_all_that_was_there(photos, trip, tmp_path):
    originals = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in trip.iterdir()}
    (sidecar := trip / "a.xmp").write_bytes(packet(["mine", "RED"], ["A|mine"], "<!-- note --><own:Crop>7</own:Crop>"))
    sidecar.chmod(0o640)
    photos.label({trip / "a.jpg": ["red", '<b> & "é"\x01'], trip / "b.jpg": {"red": False}})
    photos.feedback("private", trip / "a.jpg")
    report = photos.export_xmp(min_score=0)
    assert (report.written, report.skipped) == (6, [])
    tags = read_back(sidecar)
    assert (tags["Subject"], tags["Rating"], tags["Crop"]) == (["mine", "RED", '<b> & "é"'], 4, 7)
    assert tags["HierarchicalSubject"] == ["A|mine", "RED", '<b> & "é"'] and "Warning" not in tags
    assert b"<!-- note -->" in sidecar.read_bytes() and sidecar.stat().st_mode & 0o777 == 0o640
    assert "red (predicted)" in read_back(trip / "IMG_1.jpg.xmp")["Subject"]
    assert not any(b"private" in path.read_bytes() for path in tmp_path.rglob("*.xmp"))
    assert originals == {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in originals}
    assert photos.export_xmp(min_score=0).written == 0


def test_a_new_export_takes_back_its_own_keywords_only(photos, trip):
    (trip / "a.jpg.xmp").write_bytes(packet(["mine"]))
    receipt = photos.label({trip / "a.jpg": ["mine", "wrong"]})
    photos.export_xmp(min_score=0)
    photos.undo(receipt)
    photos.export_xmp()
    assert photos.import_labels(xmp=True).predictions == 0
    assert answers(photos) == {("a.jpg", "mine", True)}


@needs_exiftool
def test_predictions_do_not_come_back_after_another_program_rewrote_them(photos, trip, tmp_path):
    photos.label({trip / "a.jpg": ["red", "Paris, France|Seine"]})
    before = answers(photos)
    photos.export_xmp(min_score=0)
    (trip / "a.jpg.xmp").unlink()
    exiftool("-tagsFromFile", trip / "b.jpg.xmp", "-Subject", "-HierarchicalSubject<Subject", trip / "b.xmp")
    exiftool("-tagsFromFile", trip / "b.jpg.xmp", "-Subject", "-overwrite_original", trip / "c.jpg")
    (trip / "b.jpg.xmp").unlink()
    (table := tmp_path / "dump.csv").write_bytes(exiftool("-csv", "-Subject", trip / "c.jpg"))
    for report in photos.import_labels(xmp=True), photos.import_labels(table):
        assert report.receipt is None and report.predictions >= 2
    assert answers(photos) == before


def test_what_cannot_be_written_safely_is_skipped_and_left_alone(photos, trip):
    photos.label(dict.fromkeys(trip.iterdir(), "red"))
    (trip / "a.jpg.xmp").write_bytes(b"<not closed")
    (trip / "b.jpg").unlink()
    picture("yellow", 77).save(trip / "c.jpg")
    report = photos.export_xmp(k=0)
    reasons = {path.name: reason for path, reason in report.skipped}
    assert "well-formed" in reasons["a.jpg"] and "missing" in reasons["b.jpg"] and "taken" in reasons["c.jpg"]
    assert (trip / "a.jpg.xmp").read_bytes() == b"<not closed"
    assert sorted(path.name for path in trip.iterdir() if path.suffix != ".jpg") == ["IMG_1.jpg.xmp", "a.jpg.xmp"]


def test_a_failed_write_leaves_the_old_sidecar(photos, trip, monkeypatch):
    def full(_descriptor):
        raise OSError(28, "No space left on device")

    (trip / "a.jpg.xmp").write_bytes(packet(["mine"]))
    photos.label({trip / "a.jpg": "red"})
    monkeypatch.setattr(os, "fsync", full)
    assert "No space" in photos.export_xmp(k=0).skipped[0][1]
    assert (trip / "a.jpg.xmp").read_bytes() == packet(["mine"]) and not list(trip.glob(".*"))


def test_a_mirror_folder_reads_back(photos, trip, tmp_path, mimsi):
    receipt = photos.label({trip / "IMG_1.jpg": "red", trip / "../home/IMG_1.jpg": "green"})
    before = {name: photos.judgments(name)[0].id for name in ("red", "green")}
    mimsi("export", photos.path, tmp_path / "out", "--xmp", "-k", 0)
    assert sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.xmp")) == [
        "out/home/IMG_1.jpg.xmp",
        "out/trip/IMG_1.jpg.xmp",
    ]
    photos.undo(receipt)
    mimsi("label", photos.path, "--xmp", tmp_path / "out")
    assert {name: photos.judgments(name)[0].id for name in before} == before


def test_a_copy_is_exported_under_the_path_that_the_filter_names(photos, trip, tmp_path):
    shutil.copy(trip / "a.jpg", copy := tmp_path / "photos/home/a.jpg")
    photos.add(copy)
    photos.label({copy: "red"})
    for folder in trip, copy.parent:
        where, table = {"$folder": folder}, tmp_path / "out.jsonl"
        photos.export_tags(table, k=0, where=where, overwrite=True)
        assert json.loads(table.read_text())["path"] == str(folder / "a.jpg")
        photos.export_answers(table, where=where, overwrite=True)
        assert json.loads(table.read_text())["path"] == str(folder / "a.jpg")
        assert not (folder / "a.jpg.xmp").exists()
        assert photos.export_xmp(k=0, where=where).written == 1 and (folder / "a.jpg.xmp").exists()


def test_images_without_files_have_no_xmp(index):
    for call in index.export_xmp, lambda: index.import_labels(xmp=True):
        with pytest.raises(InvalidInput, match="picture file"):
            call()
