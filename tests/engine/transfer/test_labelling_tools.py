"""The exports of Label Studio and CVAT, written here in the shapes that those programs give them."""

import csv
import json
import zipfile

import pytest

from mimsi_index import InvalidInput
from tests import library
from tests.library import answers

UPLOAD = "/data/upload/3/0a1b2c3d-"
RECTANGLE = {"x": 10, "y": 20, "width": 40, "height": 90, "rotation": 0, "rectanglelabels": ["cat"]}


@pytest.fixture
def photos(tmp_path):
    with library.build(tmp_path) as index:
        yield index


def result(value, origin="manual", control="choice"):
    value = {"choices": [value]} if isinstance(value, str) else value
    return {"from_name": control, "to_name": "image", "value": value, "origin": origin}


def annotation(*results, **more):
    return {"id": 1, "result": results, "was_cancelled": False, "lead_time": 2.5, "parent_prediction": None} | more


def tasks(folder, *listed):
    """Each is an address, its annotations and perhaps its predictions."""
    keys = "data", "annotations", "predictions"
    written = [{"id": 1} | dict(zip(keys, [{"image": image}, *rest], strict=False)) for image, *rest in listed]
    (folder / "project.json").write_text(json.dumps(written))
    return folder / "project.json"


def flat(folder, suffix, rows):
    rows = [{"id": n, "annotation_id": n, "annotator": 1, "lead_time": 3.2} | row for n, row in enumerate(rows, 1)]
    with (folder / f"project{suffix}").open("w", encoding="utf-8", newline="") as file:
        if suffix == ".json":
            json.dump(rows, file, indent=2)
        else:
            headings = sorted(set().union(*rows))
            writer = csv.DictWriter(file, headings, quoting=csv.QUOTE_NONNUMERIC, delimiter=",\t"[suffix == ".tsv"])
            writer.writeheader()
            for row in rows:
                writer.writerow({k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in row.items()})
    return folder / f"project{suffix}"


def test_label_studio_json(photos, mimsi, tmp_path):
    file = tasks(
        tmp_path,
        (UPLOAD + "a.jpg", [annotation(result({"choices": ["sky, blue", "sea"]}), result(RECTANGLE, control="label"))]),
        ("/data/local-files/?d=photos%2Fhome/IMG_1.jpg", [annotation(result({"taxonomy": [["plant", "tree"]]}))]),
        (UPLOAD + "%C3%A9t%C3%A9_2.png", [annotation(result("No", control="sea"), result({"text": ["a caption"]}))]),
        (UPLOAD + "IMG_1.jpg", [annotation(result("sky"))]),
    )
    assert "could be" in mimsi("label", photos.path, file).stderr
    yeses = {("a.jpg", "sky, blue"), ("a.jpg", "sea"), ("a.jpg", "cat"), ("IMG_1.jpg", "tree")}
    assert answers(photos) == {(*pair, True) for pair in yeses} | {("été 2.png", "sea", False)}
    assert photos.judgments("cat")[0].region == pytest.approx((0.1, 0.2, 0.5, 1))
    assert photos.judgments("tree")[0].id == photos.get(tmp_path / "photos/home/IMG_1.jpg").id


def test_what_no_person_said_in_label_studio_stays_unknown(photos, tmp_path):
    file = tasks(
        tmp_path,
        ("s3://bucket/trip/a.jpg", [], [{"result": [result("guess")]}]),
        ("s3://bucket/trip/b.jpg", [annotation(result("skipped"), was_cancelled=True)]),
        ("s3://bucket/trip/c.jpg", [annotation(result("kept", "prediction"))]),
        ("s3://bucket/trip/IMG_1.jpg", [annotation(result("kept"), parent_prediction=4, lead_time=None)]),
        ("s3://bucket/home/été 2.png", [annotation(result("changed", "prediction-changed"))]),
    )
    report = photos.import_labels(file, complete=True)
    assert answers(photos) == {("été 2.png", "changed", True)}
    assert report.predictions == 3 and "--vouch" in report.readings[0]
    assert photos.import_labels(file, vouch=True).new_concepts == ["kept"]


def test_annotations_that_disagree(photos, tmp_path):
    cat, dog = annotation(result("cat")), annotation(result("dog"))
    file = tasks(
        tmp_path, ("a.jpg", [cat, dog]), ("b.jpg", [cat, dog, cat]), ("c.jpg", [cat, dog | {"ground_truth": 1}])
    )
    assert [own.name for own in photos.import_labels(file).unmatched] == ["a.jpg", "b.jpg"]
    assert answers(photos) == {("b.jpg", "cat", True), ("c.jpg", "dog", True)}


@pytest.mark.parametrize("suffix", [".json", ".csv", ".tsv"])
def test_label_studios_flat_exports(photos, tmp_path, suffix):
    rows = [
        {"image": UPLOAD + "a.jpg", "choice": "red fox"},
        {"image": UPLOAD + "b.jpg", "choice": {"choices": ["sky", "sea"]}, "label": [RECTANGLE]},
        {"image": UPLOAD + "c.jpg", "annotation_id": None, "annotator": None, "lead_time": None},
        {"image": UPLOAD + "été_2.png", "choice": "sky", "lead_time": None},
    ]
    report = photos.import_labels(flat(tmp_path, suffix, rows), complete=["sky"])
    yeses = {("a.jpg", "red fox"), ("b.jpg", "sky"), ("b.jpg", "sea"), ("b.jpg", "cat")}
    assert answers(photos) == {(*pair, True) for pair in yeses} | {("a.jpg", "sky", False)}
    assert report.predictions == 1 and not report.unmatched


def test_a_flat_export_may_hold_guesses_that_came_with_the_tasks(photos, tmp_path):
    file = flat(tmp_path, ".csv", [{"image": UPLOAD + "a.jpg", "label": "guess", "choice": "Yes"}])
    with pytest.raises(InvalidInput, match="--column"):
        photos.import_labels(file)
    with pytest.raises(InvalidInput, match="--concept"):
        photos.import_labels(file, columns="choice")
    photos.import_labels(file, columns="choice", concept="fox")
    assert answers(photos) == {("a.jpg", "fox", True)}


CVAT = """<?xml version="1.0" encoding="utf-8"?>
<annotations>
  <version>1.1</version>
  <meta><task><labels><label><name>unused</name></label></labels></task></meta>
  <image id="0" name="trip/a.jpg" width="200" height="100">
    <box label="cat" source="manual" occluded="0" xtl="20.00" ytl="10.00" xbr="100.00" ybr="90.00" z_order="0"/>
    <box label="cat" source="manual" occluded="0" xtl="0.00" ytl="0.00" xbr="5.00" ybr="5.00" z_order="0"/>
    <tag label="sky &amp; sea" source="manual"><attribute name="mood">calm</attribute></tag>
  </image>
  <image id="1" name="b.jpg" width="200" height="100">
    <polygon label="dog" source="semi-auto" points="20.0,10.0;100.0,50.0;60.0,20.0"/>
    <skeleton label="dog" source="manual"><points label="paw" source="manual" outside="0" points="1,1"/></skeleton>
  </image>
  <image id="2" name="c.jpg" width="200" height="100">
    <box label="guess" source="auto" xtl="1" ytl="1" xbr="9" ybr="9"/><tag label="guess" source="file"/>
  </image>
</annotations>
"""


@pytest.mark.parametrize("name", ["annotations.xml", "task.zip"])
def test_cvat(photos, mimsi, tmp_path, name):
    (tmp_path / "annotations.xml").write_text(CVAT)
    with zipfile.ZipFile(tmp_path / "task.zip", "w") as archive:
        archive.writestr("annotations.xml", CVAT)
    assert "2 predictions passed over" in mimsi("label", photos.path, tmp_path / name).stdout
    assert answers(photos) == {("a.jpg", "cat", True), ("a.jpg", "sky & sea", True), ("b.jpg", "dog", True)}
    assert photos.judgments("cat")[0].region == pytest.approx((0.1, 0.1, 0.5, 0.9))
    assert photos.judgments("dog")[0].region == pytest.approx((0.1, 0.1, 0.5, 0.5))
    assert photos.import_labels(tmp_path / name, vouch=True).new_concepts == ["guess"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xml", CVAT[:400], "well-formed"),
        ("a.xml", '<annotations><track id="0" label="car"/></annotations>', "video"),
        ("a.xml", "<annotation><filename>a.jpg</filename></annotation>", "another program"),
        ("a.zip", "not a zip", "annotations.xml"),
        ("a.json", '[{"data": {"image": "a.jpg"}, "annotations": [', "Export it again"),
        ("a.json", '[{"data": {"left": "a.jpg", "right": "b.jpg"}, "annotations": []}]', "left or right"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(photos, tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(InvalidInput, match=cause):
        photos.import_labels(tmp_path / name)
