"""Tables of labels, clean and as spreadsheets save them."""

import csv
import json
import shutil

import numpy as np
import pytest

from mimsi_index import Index, InvalidInput, NotFound
from mimsi_index.engine.transfer import labelling
from mimsi_index.formats import tables
from tests import library
from tests.library import answers

YES = {("a.jpg", "sky", True), ("a.jpg", "sea", True), ("b.jpg", "sea", True), ("c.jpg", "sky", True)}
BOTH = YES | {("b.jpg", "sky", False), ("c.jpg", "sea", False)}
ROWS = "file,label\na.jpg,sky\na.jpg,sea\nb.jpg,sea\nc.jpg,sky\n"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    library.build(folder).close()
    return folder


@pytest.fixture
def photos(built, tmp_path):
    shutil.copytree(built / "photos.mimsi", tmp_path / "photos.mimsi")
    with Index.open(tmp_path / "photos.mimsi") as index:
        yield index


def load(index, content, name="labels.csv", **options):
    path = index.path.parent / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return index.import_labels(path, **options)


def with_ids(folder, ids):
    index = Index.create(folder / "ids.mimsi", "vectors")
    index.add_vectors(ids, np.random.default_rng(0).normal(size=(len(ids), 4)))
    return index


SAME_AS_CLEAN = {
    "a row a label": ROWS,
    "semicolons": ROWS.replace(",", ";"),
    "tabs": ROWS.replace(",", "\t"),
    "bars": ROWS.replace(",", "|"),
    "spaces": ROWS.replace(",", " "),
    "a space after the comma": ROWS.replace(",", ", "),
    "CRLF and BOM": ROWS.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": ROWS.replace("\n", "\r"),
    "UTF-16": ROWS.replace(",", "\t").encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + ROWS).encode("utf-16-be"),
    "sep=": "sep=;\r\n" + ROWS.replace(",", ";"),
    "a title": "Image labels, 2024\n\n" + ROWS,
    "a title with other delimiters": "Photos, 2024;\n;\n" + ROWS.replace(",", ";"),
    "a title and no header": "My labels\n" + ROWS.partition("\n")[2],
    "a title and unknown headings": "Meine Fotos;\nAufnahme;Motiv\n" + ROWS.partition("\n")[2].replace(",", ";"),
    "empty rows and columns": ",,,\n" + "".join(f",{row.replace(',', ',,')},,\n\n" for row in ROWS.split()),
    "case and spaces": ROWS.replace("file,label", " File Name , LABEL ").replace("b.jpg,sea", " B.JPG , Sea "),
    "no header": ROWS.partition("\n")[2],
    "label first": "sky,a.jpg\nsea,a.jpg\nsea,b.jpg\nsky,c.jpg",
    "two files joined": "file,label\na.jpg,sky\na.jpg,sea\nfile,label\nb.jpg,sea\nc.jpg,sky\n",
    "all quoted": '"file","label"\n"a.jpg","sky"\n"a.jpg","sea"\n"b.jpg","sea"\n"c.jpg","sky"\n',
    "a pandas index": ",file,label\n0,a.jpg,sky\n1,a.jpg,sea\n2,b.jpg,sea\n3,c.jpg,sky\n",
    "row numbers": "id,filename,label\n1,a.jpg,sky\n2,a.jpg,sea\n3,b.jpg,sea\n4,c.jpg,sky\n",
    "other columns": "file,label,notes,rating\na.jpg,sky,nice,5\na.jpg,sea,,4\nb.jpg,sea,,3\nc.jpg,sky,dark,1\n",
    "stems": ROWS.replace(".jpg", ""),
    "a folder column": "folder,file,label\ntrip,a.jpg,sky\ntrip,a.jpg,sea\ntrip,b.jpg,sea\ntrip,c.jpg,sky\n",
    "Windows separators": "path,tags\n.\\trip\\a.jpg,sky;sea\ntrip\\b.jpg,sea\nphotos\\trip\\c.jpg,sky\n",
    "another machine": "path,tags\nC:\\Me\\trip\\a.jpg,sky;sea\nC:\\Me\\trip\\b.jpg,sea\nC:\\Me\\trip\\c.jpg,sky\n",
    "commas in a cell": 'file,keywords\na.jpg,"sky, sea"\nb.jpg,sea\nc.jpg,"sky,"\n',
    "commas in a cell, between semicolons": "a.jpg;sky, sea\nb.jpg;sea,\nc.jpg;sky,\n",
    "commas without quotes": "file,keywords\na.jpg,sky,sea\nb.jpg,sea\nc.jpg,sky\n",
    "ragged, without header": "a.jpg,sky,sea\nb.jpg,sea\nc.jpg,sky\n",
    "lines in a cell": 'file,keywords\na.jpg,"sky\nsea"\nb.jpg,sea\nc.jpg,sky\n',
    "bars in a cell": "file,tags\na.jpg,sky|sea\nb.jpg,sea\nc.jpg,sky\n",
    "spaces in a cell": "path\tsplit\tkeywords\na.jpg\ttrain\tsky sea\nb.jpg\ttest\tsea\nc.jpg\ttrain\tsky\n",
    "Python lists": "file,tags\na.jpg,\"['sky', 'sea']\"\nb.jpg,['sea']\nc.jpg,['sky']\n",
    "numbered columns": "file,Tag 1,Tag 2\na.jpg,sky,sea\nb.jpg,sea,\nc.jpg,,sky\n",
    "R": '"","file","tag1","tag2"\n"1","a.jpg","sky","sea"\n"2","b.jpg","sea",NA\n"3","c.jpg","sky",NA',
    "crosses": "file;sky;sea\na.jpg;x;X\nb.jpg;;x\nc.jpg;x;\n",
    "JSON lists": '{"path": "a.jpg", "labels": ["sky", "sea"]}\n\n{"path": "b.jpg", "labels": "sea"}\r\n'
    '{"labels": ["sky"], "path": "c.jpg", "more": {"a": 1}}',
}
WITH_NEGATIVES = {
    **{
        f"{yes} and {no}": f"file;sky;sea\na.jpg;{yes};{yes}\nb.jpg;{no};{yes}\nc.jpg;{yes};{no}\n"
        for yes, no in [
            ("1", "0"),
            ("TRUE", "FALSE"),
            ("yes", "No"),
            ("1.0", "0.0"),
            ("1,0", "0,0"),
            ("1", "-1"),
            ("1.000000E+00", "0.000000E+00"),
            ("\uff11", "\uff10"),
        ]
    },
    "German": "Datei;sky;sea\na.jpg;WAHR;ja\nb.jpg;FALSCH;ja\nc.jpg;WAHR;nein\n",
    "pandas": ",sky,sea,split\na.jpg,1,1,train\nb.jpg,0,1,test\nc.jpg,1,0,train\n",
    "an answer column": "file,label,relevant\n" + "".join(f"{a},{b},{c}\n" for a, b, c in sorted(BOTH)),
    "an answer column without header": "".join(f"{a},{b},{int(c)}\n" for a, b, c in sorted(BOTH)),
    "Open Images": "ImageID,Source,LabelName,Confidence\n"
    + "".join(f"{a[0]},verification,{b},{int(c)}\n" for a, b, c in sorted(BOTH)),
    "JSON rows": "\n".join(json.dumps({"file": a, "concept": b, "answer": c}) for a, b, c in sorted(BOTH)),
    "JSON mappings": "\n".join(json.dumps({"file": a, "labels": {b: c}}) for a, b, c in sorted(BOTH)),
    "JSON keys": "\n".join(json.dumps({"file": a, b: c}) for a, b, c in sorted(BOTH)),
}


@pytest.mark.parametrize("case", [*SAME_AS_CLEAN, *WITH_NEGATIVES])
def test_a_table_gives_the_same_answers_however_it_was_saved(photos, case):
    report = load(photos, (SAME_AS_CLEAN | WITH_NEGATIVES)[case])
    assert answers(photos) == (YES if case in SAME_AS_CLEAN else BOTH)
    assert (report.unmatched, report.images, len(photos.history())) == ([], 3, 1)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "forêt été château rivière"),
        ("cp1252", "Löwe Bär Straße Küche"),
        ("cp1250", "kůň kočka řeka moře"),
        ("cp1251", "кошка собака море небо"),
        ("cp949", "고양이 강아지 바다 하늘"),
        ("gbk", "河流 天空 森林 大海"),
        *[(encoding, word) for encoding in ("utf-8", "utf-8-sig", "utf-16") for word in ("é", "🐈", "猫")],
    ],
)
def test_encodings(photos, encoding, words):
    report = load(
        photos, "".join(["file;label\r\n", *(f"a.jpg;{word}\r\n" for word in words.split())]).encode(encoding)
    )
    assert answers(photos) == {("a.jpg", word, True) for word in words.split()}
    assert ("--encoding" in report.readings[0]) != encoding.startswith("utf")


@pytest.mark.parametrize(("encoding", "word"), [("mac_roman", "forêt"), ("cp850", "Bär"), ("cp1254", "dağ")])
def test_an_encoding_can_be_named(photos, encoding, word):
    load(photos, f"file,label\na.jpg,{word}\n".encode(encoding), encoding=encoding)
    assert answers(photos) == {("a.jpg", word, True)}


def test_utf_8_is_known_by_an_accent_far_down(photos):
    load(photos, "file,label\n" + "a.jpg,sky\n" * 25_000 + "b.jpg,forêt\n")
    assert ("b.jpg", "forêt", True) in answers(photos)


@pytest.mark.parametrize(
    ("content", "cause", "hints", "expected"),
    [
        ("file,tags\na.jpg,red fox\n", "one name or several", {"separator": "none"}, {"red fox": True}),
        ("file,tags\na.jpg,red fox\n", "one name or several", {"separator": " "}, {"red": True, "fox": True}),
        ("file,animal,place\na.jpg,fox,zoo\n", "'animal', 'place'", {"columns": "Animal"}, {"fox": True}),
        ("file,label,correct\na.jpg,fox,no\n", "--answer-column", {"answer_column": "correct"}, {"fox": False}),
        ("file,animal,checked\na.jpg,fox,no\n", "--column", {"columns": [2]}, {"fox": True}),
        ("file,label\na.jpg,0\n", "--concept", {"concept": "fox"}, {"fox": False}),
        ("a.jpg\n", "--concept", {"concept": "fox"}, {"fox": True}),
        ("a.jpg,fox,0.9\n", "no header", {"columns": "2"}, {"fox": True}),
        ("file,label,p\na.jpg,fox,0.9\n", "guesses", {"columns": "label"}, {"fox": True}),
        ("file,label,score,ok\na.jpg,fox,0.9,no\n", "--answer-column", {"answer_column": "ok"}, {"fox": False}),
        ("file,prediction\na.jpg,fox\n", "--column", {"columns": "prediction"}, {"fox": True}),
        (
            'file,tags\na.jpg,"fox; Oslo, Norway"\n',
            "semicolons .* or at commas",
            {"separator": ";"},
            {"fox": True, "Oslo, Norway": True},
        ),
        ("file,stars\na.jpg,4\n", "--column", {"columns": "stars"}, {"4": True}),
    ],
)
def test_what_is_in_doubt_is_asked_and_can_be_answered(photos, content, cause, hints, expected):
    with pytest.raises(InvalidInput, match=cause):
        load(photos, content)
    assert not photos.history()
    load(photos, content, **hints)
    assert answers(photos) == {("a.jpg", *pair) for pair in expected.items()}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("file,label\n", "no rows"),
        (b"PK\x03\x04 a workbook", "Save the sheet as CSV"),
        (bytes(range(256)), "not text"),
        ('file,label\na.jpg,sky\nb.jpg,"sea\nc.jpg,sky\n', "Line 3 .* stray quote"),
        ("file,label,split\na.jpg,sky,sea,train\n", "Line 2 .* more cells"),
        ('{"file": "a.jpg", "label": "sky"}\n{"file": "b', "Line 2 .* not a JSON object"),
        ("file,sky,sea\na.jpg,1,0\nfile,sea,sky\nb.jpg,1,0\n", "Line 3 .* other columns"),
        ("file,sky,sea\na.jpg,1,0\nb.jpg,1,1\nc.jpg,0,1\nTotal,2,2\n", "Line 5 .* '2' under 'sky'"),
        ("name,town\nAnna,Oslo\n", "No column .* names images"),
        ("file,label\nzebra.jpg,sky\n", "line 2, 'zebra.jpg': No image"),
    ],
)
def test_a_table_that_cannot_be_used_changes_nothing(photos, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        load(photos, content)
    assert not photos.history()


def test_names_of_several_words_stay_whole(photos):
    load(photos, 'file,class\na.jpg,"tench, Tinca tinca"\nb.jpg,red fox\n')
    load(photos, "a.jpg,polar bear\nb.jpg,cat\n")
    load(photos, "file,tags\nc.jpg,Red Fox\n")
    assert [own.name for own in photos.concepts()] == ["cat", "polar bear", "red fox", "tench, Tinca tinca"]


def test_rows_that_cannot_be_used_are_named_by_line(photos, built):
    photos.remove(built / "photos/trip/c.jpg")
    report = load(
        photos,
        'Title\n\nfile,sky,sea,notes\na.jpg,1,1,"two\nlines"\nzebra.jpg,1,0\nIMG_1.jpg,1,1\n,1,1\nb.jpg,maybe,1\n'
        "a.jpg,0,1\nother/a.jpg,0,0\nhome/IMG_1.jpg,1,\n",
    )
    expected = {
        6: "No image",
        7: "could be",
        8: "names no image",
        9: "'maybe'",
        10: "both a yes and a no",
        11: "No image",
    }
    assert [own.line for own in report.unmatched] == list(expected)
    assert all(expected[own.line] in own.reason for own in report.unmatched)
    assert answers(photos) == {("a.jpg", "sea", True), ("b.jpg", "sea", True), ("IMG_1.jpg", "sky", True)}


def test_minus_one_beside_zero_is_no_answer(photos):
    report = load(photos, "file,sky,sea\na.jpg,1,0\nb.jpg,-1,1\nc.jpg,1,1\n")
    assert [own.line for own in report.unmatched] == [3] and report.irrelevant == 1


def test_a_first_row_without_a_match_is_not_taken_for_a_header(index):
    report = load(index, "gone,cat\ni1,cat\ni2,dog\n")
    assert [(own.line, own.name) for own in report.unmatched] == [(1, "gone")]


def test_paths_start_from_the_table_or_the_working_folder(photos, built, monkeypatch, tmp_path):
    table = built / "photos/home/labels.csv"
    table.write_text(
        f"IMG_1.jpg,near\nphotos/trip/IMG_1.jpg,far\n{built}/photos/trip/a.jpg,whole\ne\u0301te\u0301 2.png,nfd"
    )
    monkeypatch.chdir(built)
    photos.import_labels(table)
    found = {own.name: photos.get(photos.judgments(own.name)[0].id).paths[0] for own in photos.concepts()}
    assert {name: str(path.relative_to(built / "photos")) for name, path in found.items()} == {
        "near": "home/IMG_1.jpg",
        "far": "trip/IMG_1.jpg",
        "whole": "trip/a.jpg",
        "nfd": "home/été 2.png",
    }


def test_a_file_beside_the_table_matches_an_indexed_namesake_only_if_it_is_a_copy(photos, built, tmp_path):
    shutil.copy(built / "photos/trip/a.jpg", tmp_path / "a.jpg")
    shutil.copy(built / "photos/trip/c.jpg", tmp_path / "b.jpg")
    report = load(photos, "a.jpg,sky\nb.jpg,sky\n")
    assert answers(photos) == {("a.jpg", "sky", True)}
    assert "differs from" in report.unmatched[0].reason


def test_ids_that_a_spreadsheet_turned_into_numbers(tmp_path):
    ids = ["007", "12", "4321", "05", "005", "1234567890123456789", "1230000000000000000", "3e5"]
    with with_ids(tmp_path, ids) as index:
        cells = ["7", "12.0", "4,321", "3.00E+05", "5", "1.23E+18", "1234567890123450000", "1234567890123456789"]
        report = load(index, "id;label\n" + "".join(f"{cell};c{place}\n" for place, cell in enumerate(cells)))
        assert answers(index) == {(ids[i], f"c{c}", True) for i, c in [(0, 0), (1, 1), (2, 2), (7, 3), (5, 7)]}
        assert [own.line for own in report.unmatched] == [6, 7, 8]
        assert all("Format the column as text" in own.reason for own in report.unmatched)


def test_numbers_that_only_look_like_ids_are_not_taken_for_them(tmp_path):
    with with_ids(tmp_path, list(range(20))) as index:
        load(index, ",id,label\n0,11,2.0\n1,12,3.0\n")
        load(index, "13,2\n14,2\n15,3\n")
        assert answers(index) == {
            (i, c, True) for i, c in [("11", "2"), ("12", "3"), ("13", "2"), ("14", "2"), ("15", "3")]
        }
        with pytest.raises(InvalidInput, match="--image-column"):
            load(index, "1,17,cat\n2,18,dog\n")
        assert load(index, "1,17,cat\n2,18,dog\n", image_column=2, columns=3).relevant == 2
        assert index.judgments("cat")[0].id == "17"
        with pytest.raises(InvalidInput, match="No label could be used"):
            load(index, "image,label\nx.jpg,3\ny.jpg,4\n")


@pytest.fixture
def numbered(tmp_path):
    with library.build(tmp_path, dict.fromkeys(["0.jpg", "1.jpg", "2.jpg", "80.jpg", "beach.jpg"], "red")) as index:
        yield index


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("choice,id,image\nbus,2,/data/upload/1/9f8e7d6c-80.jpg\n", "No image"),
        ("id,image,label\n2,DSC_7,bus\n", "No image"),
        ("id,url,label\n1,https://example.org/80?size=2,bus\n", "number the rows, while 'url'"),
        ("id,original,label\n1,gone.jpg,bus\n", "number the rows, while 'original'"),
        ("id,name,label\n1,beach,bus\n", "number the rows, while 'name'"),
        ("id,photo,label\n1,80,bus\n2,81,car\n", "number the rows, while 'photo'"),
        ("id,name,label\n1,DSC_7,bus\n2,DSC_8,car\n", "number the rows, while 'name'"),
        ('{"id": 2, "data": {"image": "up/80.jpg"}, "label": "bus"}', "number the rows, while 'data'"),
        ("file,label,predicted\n1.jpg,bus,1\n2.jpg,car,0\n", "'predicted' may say yes or no"),
        (",label\n0,bus\n2,car\n", "number the rows"),
        ("row,label\n1,bus\n2,car\n", "number the rows"),
        ("1,bus\n2,car\n", "number the rows"),
        *[
            (f"file;label;{heading}\n1.jpg;bus;{low}\n2.jpg;bus;{high}\n", "a model's guesses")
            for heading, low, high in [
                ("confidence", "0.02", "0.97"),
                ("score", "0.3", "1"),
                ("Conf.", "2", "97"),
                ("Confidence", "low", "high"),
                ("top1_score", "-3.5", "8"),
                ("match", "2 %", "100 %"),
                ("p", "0,02", "1e-1"),
            ]
        ],
        ("file,bus,car,van\n1.jpg,1,0,0.5\n2.jpg,0,1,1\n", "a model's guesses"),
        ('file,keywords\n1.jpg,"sea, sky"\n2.jpg,"sea, sky"\n80.jpg,sea; dog\n', "semicolons .* or at commas"),
        ("file,keywords\n1.jpg,sea|sky\n2.jpg,sea|sky\n80.jpg,sea;\n", "semicolons .* or at bars"),
        ('file,keywords\n1.jpg,sea sky\n2.jpg,sea sky\n80.jpg,"sea, dog"\n', "commas .* or at spaces"),
        (
            "file,tags\n" + "".join(f"1.jpg,{a} {b}\n" for a in ("red", "grey", "") for b in ("fox", "deer")),
            "one name or",
        ),
    ],
)
def test_a_guess_never_becomes_an_answer(numbered, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        load(numbered, content)
    assert not numbered.history()


@pytest.mark.parametrize(
    ("content", "hints"),
    [
        ("id,label\n1,bus\n80,red car\n", {}),
        ("1,bus\n80,red car\n", {}),
        ("id,file,label\n2,1.jpg,bus\n0,80.jpg,red car\n", {}),
        ("id,original,label\n7,1.jpg,bus\n8,80.jpg,red car\n", {}),
        ("row,label\n1,bus\n80,red car\n", {"image_column": "row"}),
        ("file,label,latitude\n1.jpg,bus,0.5\n80.jpg,red car,48.1\n", {}),
        ('file,tags\n1.jpg,"bus,"\n80.jpg,red car\n', {}),
    ],
)
def test_tables_with_numbers_that_have_one_reading(numbered, content, hints):
    load(numbered, content, **hints)
    assert answers(numbered) == {("1.jpg", "bus", True), ("80.jpg", "red car", True)}


@pytest.mark.parametrize("user", [None, "ann"])
def test_importing_again_leaves_the_answers_that_were_changed_since(photos, built, user):
    table, trip = WITH_NEGATIVES["1 and 0"], built / "photos/trip"
    load(photos, table)
    photos.feedback("sky", trip / "b.jpg", trip / "a.jpg", user=user)
    photos.feedback("sea", clear=trip / "a.jpg")
    corrected = answers(photos)
    assert load(photos, table, dry_run=True).superseded == 3
    report = load(photos, table)
    assert (report.superseded, report.overruled, answers(photos)) == (3, 0, corrected)
    assert load(photos, "file,sky\nc.jpg,0\n").overruled == 1 and ("c.jpg", "sky", False) in answers(photos)


def test_an_import_publishes_a_phrase_only_by_a_yes_and_never_a_hidden_one(index):
    for phrase in "said no", "said yes", "completed", "hidden":
        index.feedback(phrase, "i0")
    index.define("hidden", hidden=True)
    load(index, "id,said no,said yes,hidden\ni1,0,1,1\n", complete=["completed"])
    assert [own.name for own in index.concepts()] == ["said yes"]


def test_a_dry_run_reports_what_one_undoable_receipt_then_stores(photos, built):
    photos.label({built / "photos/trip/b.jpg": "Sky"})
    before, table = answers(photos), WITH_NEGATIVES["1 and 0"]
    trial = load(photos, table, dry_run=True)
    assert (trial.receipt, answers(photos)) == (None, before)
    assert (trial.relevant, trial.irrelevant, trial.overruled) == (4, 2, 1)
    assert (trial.concepts, trial.new_concepts) == (["Sky", "sea"], ["sea"])
    receipt = load(photos, table, user="ann").receipt
    assert (receipt.user, receipt.relevant, receipt.irrelevant) == ("ann", 4, 2)
    photos.undo(receipt)
    assert answers(photos) == before


def test_complete_covers_the_listed_images_only(photos):
    load(photos, ROWS + "été 2.png,\n", complete=True)
    assert answers(photos) == BOTH | {("été 2.png", "sky", False), ("été 2.png", "sea", False)}
    assert all(own.implied != own.relevant for own in photos.judgments("sky"))


def test_limits(photos, monkeypatch):
    with pytest.raises(NotFound, match="no file or folder"):
        photos.import_labels("missing.csv")
    assert "1000 characters" in load(photos, f"file,label\na.jpg,{'x' * 1001}\nb.jpg,sky\n").unmatched[0].reason
    for module, limit, cause in (labelling, "MAX_CONCEPTS", "concepts"), (tables, "MAX_CELLS", "cells"):
        with monkeypatch.context() as patch, pytest.raises(InvalidInput, match=f"more than 1 {cause}"):
            patch.setattr(module, limit, 1)
            load(photos, ROWS)


@pytest.mark.parametrize(("name", "column", "concepts"), [("corel5k", "keywords", 260), ("corel1k", "class", 10)])
def test_the_public_tables(data, tmp_path, name, column, concepts):
    with (data / name / "labels.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    with with_ids(tmp_path, [row["path"] for row in rows]) as index:
        report = index.import_labels(data / name / "labels.tsv")
    assert (len(report.concepts), report.unmatched) == (concepts, [])
    assert report.relevant == sum(len(set(row[column].split())) for row in rows)


def test_the_command_tags_ids_files_and_folders(photos, built, mimsi):
    trip = built / "photos/trip"
    mimsi("label", photos.path, "green", built / "photos/home", photos.get(trip / "b.jpg").id, "-n", trip / "a.jpg")
    mimsi("label", photos.path, "blue", trip / "c.jpg", "--complete", "--user", "ann")
    green = {(name, "green", True) for name in ("IMG_1.jpg", "été 2.png", "b.jpg")}
    assert answers(photos) == green | {("a.jpg", "green", False), ("c.jpg", "green", False), ("c.jpg", "blue", True)}
    for words, cause in [
        (["fox"], "name its images"),
        ([trip / "a.jpg", trip / "b.jpg"], "concept first"),
        (["fox", "list.csv"], "--concept"),
        (["fox", trip / "a.jpg", "--dry-run"], "SOURCE"),
        (["fox", trip / "a.jpg", "-n", trip / "a.jpg"], "both yes and no"),
    ]:
        assert cause in mimsi("label", photos.path, *words, code=1).output
    assert len(photos.history()) == 2


def test_the_command_imports_tables(photos, mimsi, tmp_path):
    (first := tmp_path / "first.csv").write_text(ROWS + "zebra.jpg,sky\n")
    (second := tmp_path / "second.tsv").write_text("file\tsky\tsea\nb.jpg\t0\t\nc.jpg\t\t0\n")
    trial = mimsi("label", photos.path, first, "--dry-run")
    assert "first.csv, line 6, 'zebra.jpg'" in trial.stderr and trial.stdout.startswith("Dry run: 4 yes")
    report = json.loads(mimsi("label", photos.path, first, second, "--json").stdout)
    assert (report["receipt"]["id"], report["unmatched"][0]["line"], answers(photos)) == (1, 6, BOTH)
