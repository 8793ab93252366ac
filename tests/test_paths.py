"""A name that starts with a tilde but names no user is an ordinary name."""

from pathlib import Path

import pytest

from mimsi_index import Index, Tagger
from tests.collection import ColorEncoder, picture


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    return tmp_path / "home"


def test_files_whose_names_start_with_a_tilde(tmp_path):
    added, outside = Path("~$added.png"), Path("~outside.png")
    picture("red").save(added)
    picture("red", 1).save(outside)
    with Index.create("~old.mimsi", ColorEncoder()) as index:
        index.add(added)
        index.label({added: "red"})
        hits = index.query(like=outside)
        assert [hit.path for hit in hits] == [tmp_path / added]
        hits.save_sheet("~sheet.png")
        index.backup("~copy.mimsi")
        index.export_concepts("~red.tagger")
    assert Tagger.load("~red.tagger", encoder=ColorEncoder()).scores([outside]).shape == (1, 1)
    assert all((tmp_path / name).exists() for name in ("~old.mimsi", "~sheet.png", "~copy.mimsi"))


def test_a_tilde_alone_is_the_home_folder(home):
    home.mkdir()
    with Index.create("~/photos.mimsi", "vectors") as index:
        assert index.path == home / "photos.mimsi"
