import pytest
from PIL import Image

from mimsi_index import Hit, Index, InvalidInput, NotFound, StorageError
from mimsi_index.images import sheet
from tests.collection import COLORS, ColorEncoder, picture
from tools.data import samples


def hit(name, path=None):
    return Hit(name, path, 0.5, None, {})


def swatch(name, side):
    if name not in COLORS:
        raise NotFound(name)
    return Image.new("RGB", (side, side), COLORS[name])


def test_a_sheet_shows_the_hits_in_order_and_a_gap_for_a_missing_picture(tmp_path):
    sheet.save_sheet([hit("red"), hit("gone\n" * 100), hit("blue")], swatch, tmp_path / "sheet.PNG")
    with Image.open(tmp_path / "sheet.PNG") as saved:
        middles = [saved.getpixel((saved.width * (2 * place + 1) // 6, 60)) for place in range(3)]
    assert middles == [COLORS["red"], (240, 240, 240), COLORS["blue"]]


def test_no_hits_give_a_sheet_that_says_so(tmp_path):
    sheet.save_sheet([], swatch, tmp_path / "sheet.jpg")
    with Image.open(tmp_path / "sheet.jpg") as saved:
        assert saved.format == "JPEG"
    assert "No image matches" in sheet.as_html([], swatch)


def test_a_sheet_refuses_what_it_cannot_write(tmp_path):
    photo = tmp_path / "photo.png"
    photo.write_bytes(b"precious")
    with pytest.raises(InvalidInput, match="one of the hits"):
        sheet.save_sheet([hit("red", photo)], swatch, photo)
    assert photo.read_bytes() == b"precious"
    with pytest.raises(InvalidInput, match="format"):
        sheet.save_sheet([hit("red")], swatch, tmp_path / "sheet.txt")
    with pytest.raises(InvalidInput, match="at most 500"):
        sheet.save_sheet([hit("red")] * 501, swatch, tmp_path / "sheet.png")
    with pytest.raises(StorageError, match="Cannot write"):
        sheet.save_sheet([hit("red")], swatch, tmp_path / "absent" / "sheet.png")


def test_a_notebook_gets_a_bounded_grid_in_which_names_stay_text():
    html = sheet.as_html([hit('"><b>bold</b>'), *[hit("red")] * 99], swatch)
    assert "<b>" not in html and "&quot;&gt;&lt;b&gt;bold" in html
    assert html.count("<figure") == 60 and html.count("<img") == 59
    assert "The first 60 of 100 hits" in html


def test_the_hits_of_a_query_draw_themselves(tmp_path):
    picture("red").save(tmp_path / "red.png")
    with Index.create(tmp_path / "test.mimsi", ColorEncoder()) as index:
        index.add(tmp_path / "red.png")
        assert 'alt="1. red.png"' in index.query("red")._repr_html_()


def test_the_samples_are_pictures(tmp_path):
    paths = samples.write(tmp_path / "new")
    assert len(paths) >= 12
    for path in paths:
        with Image.open(path) as image:
            assert Image.registered_extensions()[path.suffix] == image.format
