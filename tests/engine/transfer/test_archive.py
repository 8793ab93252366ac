"""`export` and `import` of a whole index."""

import dataclasses
import io
import json
import os
import re
import threading
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import pytest

from mimsi_index import Damaged, Index, InvalidInput, MimsiError, Tiling
from mimsi_index.engine.transfer import facts_out
from mimsi_index.store import Entry, ImageRecord, LogRecord
from tests import library
from tests.collection import ColorEncoder, picture


def facts(index):
    """What the public interface shows of the facts."""
    images = [index.get(name) for name in index.ids()]
    concepts, sets = index.concepts(hidden=True), index.cluster_sets()
    return (
        [[own.tolist() if isinstance(own, np.ndarray) else own for own in vars(image).values()] for image in images],
        concepts,
        [index.judgments(own.name) for own in concepts],
        [(own.name, own.names, own.settings, [own.judgments(name) for name in own.names]) for own in sets],
        index.history(),
    )


def edited(source, target, name, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
        for member in old.namelist():
            content = change(old.read(member)) if member == name else old.read(member)
            if content is not None:
                new.writestr(member, content)
    return target


@pytest.fixture
def lived_in(index, collection):
    index.update("i3", {"when": date(2020, 1, 2), "deep": {"$bytes": "text", "big": 2**63, "é": [1.5, None]}})
    index.label({"i0": "cat", "i1": ["dog", "hound"], "i9": "cat", "i10": "cat"}, complete=True, user="ann")
    index.feedback("my phrase", "i2", "i3", regions={"i2": (0.1, 0.2, 0.3, 0.4)}, user="bob")
    index.feedback(like="i20", relevant="i26", irrelevant="i21")
    index.feedback("cat", irrelevant="i0", user="eve")
    index.merge("hound", "dog")
    index.rename("cat", "Katze")
    index.define("cat", prompt="a cat", threshold=0.3)
    index.undo(index.undo(index.label({"i4": "bird"})))
    index.undo(index.label({"i5": "fish"}))
    land = index.create_clusters(
        "land", {"a": collection.members(0)[3:6], "b": collection.members(1)[3:6]}, method="cm"
    )
    land.feedback("a", irrelevant="i7")
    index.forget("eve")
    index.remove("i9")
    index.remove(["i10", "i239"], purge=True)
    return index


def test_every_fact_survives_and_both_indexes_go_on_alike(lived_in, collection, tmp_path, monkeypatch):
    monkeypatch.setattr(facts_out, "_VALUES_A_PART", 24 * 50)
    report = lived_in.export(tmp_path / "all.zip")
    assert (report.images, report.receipts) == (len(lived_in), len(lived_in.history()))
    with Index.import_from(tmp_path / "new/copy.mimsi", tmp_path / "all.zip") as copy:
        assert facts(copy) == facts(lived_in) and not copy.verify()
        assert copy.judgments(like="i20") == lived_in.judgments(like="i20") != []
        copy.export(tmp_path / "again.zip")
        with zipfile.ZipFile(tmp_path / "all.zip") as first, zipfile.ZipFile(tmp_path / "again.zip") as second:
            assert all(first.read(name) == second.read(name) for name in first.namelist())
        for index in copy, lived_in:
            collection.add_to(index, [9, 10])
            for action in "merge", "undo":
                index.undo(next(own for own in index.history() if own.action == action and not own.undone))
            index.refresh()
        assert facts(copy)[:4] == facts(lived_in)[:4]
        assert [own.id for own in copy.history()] == [own.id for own in lived_in.history()]
        assert np.allclose(copy.scores("dog", copy.ids()), lived_in.scores("dog", copy.ids()), atol=1e-3)
    assert os.listdir(tmp_path / "new") == ["copy.mimsi"]  # noqa: PTH208


def test_an_export_holds_nothing_erased(lived_in, tmp_path):
    lived_in.export(tmp_path / "all.zip")
    with zipfile.ZipFile(tmp_path / "all.zip") as members:
        text = b"".join(members.read(name) for name in members.namelist() if not name.endswith(".npy"))
    assert b'"ann"' in text and b'"i9"' in text and b'"eve"' not in text and b'"i10"' not in text


def test_the_export_knows_every_kind_of_fact():
    """A new field of a fact needs a place in the import, and in `docs/export-format.md`."""
    assert [" ".join(field.name for field in dataclasses.fields(kind)) for kind in (ImageRecord, LogRecord, Entry)] == [
        "id metadata paths digest fingerprint scene window companions",
        "action time user subjects undoes implied",
        "settings answers boxes complete absorbs added_classes renamed_classes removed_classes colors",
    ]


def test_removed_examples_go_on_teaching_in_the_copy(index, collection, tmp_path):
    members = collection.members(0)
    index.label(dict.fromkeys(members[:5], "a"))
    index.remove(members[:3])
    index.export(tmp_path / "all.zip")
    with Index.import_from(tmp_path / "copy.mimsi", tmp_path / "all.zip") as copy:
        copy.remove(members[3:5])
        assert members[0] not in copy and not copy.verify()
        assert {hit.id for hit in copy.query("a", k=10)} <= set(members[5:])
        assert (copy.scores("a", members[5:]) >= 0.5).mean() > 0.8


def test_an_export_of_version_1_imports_whole(tmp_path):
    """Release 0.1.0 wrote the file."""
    with Index.import_from(tmp_path / "copy.mimsi", Path(__file__).with_name("export-1.zip")) as copy:
        assert (len(copy), len(copy.history()), copy.verify()) == (11, 12, [])
        assert [(own.name, own.hidden, own.threshold) for own in copy.concepts(hidden=True)] == [
            ("dog", False, None),
            ("Katze", False, 0.3),
            ("my phrase", True, None),
        ]
        assert {own.id for own in copy.judgments("dog") if own.relevant} == {"1", "2"}
        assert [own.id for own in copy.judgments("Katze") if own.removed] == ["3"]
        assert copy.clusters("land").names == ["woods", "river"] and copy.judgments(like=4)[0].id == "5"
        assert copy.query("Katze", k=1)[0].id == "0"
        copy.undo(next(own for own in copy.history() if own.action == "merge"))
        assert [own.id for own in copy.judgments("hound") if own.relevant] == ["2"]


def test_files_tiles_and_text_vectors_need_no_model(tmp_path):
    with library.build(tmp_path) as index:
        picture("yellow").save(odd := tmp_path / "photos" / os.fsdecode(b"caf\xe9.jpg"))
        picture("green", 9, (64, 64)).save(scene := tmp_path / "scene.png")
        index.add(odd)
        index.add(scene, tiles=Tiling(32, 0))
        index.label({odd: "yellow"})
        index.define("blue")
        index.export(tmp_path / "all.zip")
        expected, tiles = facts(index), index.tiles(scene)
    with Index.import_from(tmp_path / "copy.mimsi", tmp_path / "all.zip") as copy:
        assert facts(copy) == expected and copy.tiles(scene) == tiles
        assert copy.query("blue", k=1)[0].path.name == "c.jpg" and copy.get(odd).paths == [odd]
    (tmp_path / "photos").rename(tmp_path / "moved")
    with Index.open(tmp_path / "copy.mimsi", encoder=ColorEncoder()) as copy:
        report = copy.add(tmp_path / "moved")
        assert (report.moved, report.added, report.updated) == (7, 0, 0)


@pytest.mark.parametrize("count", [0, 3])
def test_an_empty_index_and_one_without_bags(tmp_path, count, mimsi):
    with Index.create(tmp_path / "l1.mimsi", "vectors", metric="l1") as index:
        if count:
            index.add_vectors(range(count), np.arange(2.0 * count).reshape(-1, 2) * 1e6 / 3)
        mimsi("export", index.path, tmp_path / "all.zip")
        (tmp_path / "copy.mimsi").mkdir()
        assert (
            json.loads(mimsi("import", tmp_path / "copy.mimsi", tmp_path / "all.zip", "--json").stdout)["metric"]
            == "l1"
        )
        with Index.open(tmp_path / "copy.mimsi") as copy:
            assert facts(copy) == facts(index)


def test_an_export_is_one_snapshot(lived_in, tmp_path, monkeypatch):
    def write(done, _total):
        writer = threading.Thread(
            target=lambda: (lived_in.label({"i100": f"late {done}"}), lived_in.remove(f"i{done - 2}"))
        )
        writer.start()
        writer.join()

    monkeypatch.setattr(facts_out, "_VALUES_A_PART", 24 * 120)
    before = facts(lived_in)
    lived_in.export(tmp_path / "all.zip", progress=write)
    with Index.import_from(tmp_path / "copy.mimsi", tmp_path / "all.zip") as copy:
        assert facts(copy) == before != facts(lived_in)


def test_a_cut_or_a_flipped_bit_is_an_error_and_leaves_nothing(lived_in, tmp_path):
    lived_in.export(tmp_path / "all.zip")
    whole, expected = (tmp_path / "all.zip").read_bytes(), facts(lived_in)
    (folder := tmp_path / "trial").mkdir()
    ends = [*np.linspace(0, len(whole) - 1, 12, dtype=int), *range(len(whole) - 2000, len(whole), 67)]
    flipped = [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in ends]
    refused = 0
    for number, content in enumerate([*(whole[:at] for at in ends[:12]), *flipped]):
        (tmp_path / "bad.zip").write_bytes(content)
        try:
            with Index.import_from(folder / f"{number}.mimsi", tmp_path / "bad.zip") as copy:
                assert number >= 12 and facts(copy) == expected  # the bit was in a date or the like
            copy.path.rename(tmp_path / copy.path.name)
        except MimsiError as error:
            assert "bad.zip" in str(error) and not list(folder.iterdir())
            refused += 1
    assert refused > 30


def objects(_content):
    np.save(file := io.BytesIO(), np.array([{}], object), allow_pickle=True)
    return file.getvalue()


def huge_shape(_content):
    np.lib.format.write_array_header_1_0(
        file := io.BytesIO(), {"descr": "<f4", "fortran_order": False, "shape": (10**11, 24)}
    )
    return file.getvalue()


def with_value(key, value):
    """A change of the first value under a key."""
    return lambda old: re.sub(rf'"{key}": ?[^,\n]+'.encode(), f'"{key}":{value}'.encode(), old, count=1)


def padded(old):
    return b" " * (64 << 20) + old


@pytest.mark.parametrize(
    ("member", "change", "error", "cause"),
    [
        ("manifest.json", lambda old: old.replace(b'"version": 2', b'"version": 3'), InvalidInput, "Upgrade"),
        ("manifest.json", lambda old: None, InvalidInput, "not an export"),
        ("log.jsonl", lambda old: None, Damaged, "log.jsonl"),
        ("log.jsonl", lambda old: old[: old.rindex(b"\n", 0, -1) + 1], Damaged, "a part is missing"),
        ("log.jsonl", lambda old: old.replace(b"[[0,0,1]", b"[[10,0,1]"), Damaged, "about no image"),
        ("images/000000/records.jsonl", lambda old: old.replace(b'"i1"', b'"i0"'), Damaged, "twice"),
        ("images/000000/records.jsonl", lambda old: old.partition(b"\n")[2], Damaged, "do not match"),
        *[
            ("manifest.json", with_value(key, value), Damaged, "out of range")
            for key in ("next_receipt", "next_image", "next_subject", "parts", "dimension")
            for value in (10**12, -1)
        ],
        ("log.jsonl", lambda old: old.replace(b'"cm"', b'"magic"', 1), Damaged, "no method"),
        ("manifest.json", with_value("next_image", 10**8), Damaged, "out of range"),
        ("images/000000/records.jsonl", with_value("number", 10**12), Damaged, "out of range"),
        ("log.jsonl", with_value("receipt", 10**12), Damaged, "out of order"),
        ("log.jsonl", with_value("undoes", [1]), Damaged, "out of order"),
        ("log.jsonl", with_value("time", 1e300), Damaged, "damaged"),
        ("log.jsonl", lambda old: old.replace(b'"threshold":0.3', b'"threshold":"high"'), Damaged, "threshold"),
        *[
            (name, padded, Damaged, "unpacks to")
            for name in ("manifest.json", "log.jsonl", "images/000000/vectors.npy")
        ],
        ("images/000000/vectors.npy", huge_shape, Damaged, "damaged"),
        ("images/000000/vectors.npy", objects, Damaged, "numbers"),
    ],
)
def test_an_edited_export_is_checked(lived_in, tmp_path, member, change, error, cause):
    lived_in.export(tmp_path / "all.zip")
    with pytest.raises(error, match=cause):
        Index.import_from(tmp_path / "copy.mimsi", edited(tmp_path / "all.zip", tmp_path / "bad.zip", member, change))
    assert not (tmp_path / "copy.mimsi").exists()


def test_a_wide_gap_in_the_receipts_costs_nothing(lived_in, tmp_path):
    lived_in.export(tmp_path / "all.zip")
    gap = edited(tmp_path / "all.zip", tmp_path / "gap.zip", "manifest.json", with_value("next_receipt", 2 * 10**9))
    with Index.import_from(tmp_path / "copy.mimsi", gap) as copy:
        assert copy.history() == lived_in.history() and copy.undo().id == 2 * 10**9


def test_import_replaces_nothing_and_points_tables_to_label(index, tmp_path, mimsi):
    index.export(tmp_path / "all.zip")
    (tmp_path / "labels.csv").write_text("i1,cat\n")
    assert "new or empty folder" in mimsi("import", index.path, tmp_path / "all.zip", code=1).output
    for target in index.path, tmp_path / "new":
        assert "mimsi label" in mimsi("import", target, tmp_path / "labels.csv", code=1).output
    assert "--overwrite" in mimsi("export", index.path, tmp_path / "all.zip", code=1).output
