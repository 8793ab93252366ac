import json

import pytest

from mimsi_index import Index
from tests.collection import ColorEncoder, picture


@pytest.fixture
def clusters(mimsi, index):
    """Runs `mimsi clusters INDEX ...` on an index that has the set "land"."""

    def run(*words, code=0):
        result = mimsi("clusters", index.path, *words, code=code)
        return json.loads(result.stdout) if "--json" in words else result.output

    run("create", "land", "a=i0", "i6", "b=", "i1", "c=i2", "d=i3", "e=i4", "f=i5", "b=i7", "--user", "ann")
    return run


def test_sets_are_listed_with_the_index_before_or_after_the_action(mimsi, index, clusters):
    (listed,) = clusters("--json")
    assert (listed["name"], listed["method"], listed["classes"]) == ("land", "auto", list("abcdef"))
    assert clusters() == clusters("list") == mimsi("clusters", "list", index.path).output
    assert "mimsi clusters INDEX review SET [CLASS]" in mimsi("clusters", "review", "--help").output
    assert "No such command 'land'" in clusters("land", code=2)
    assert [j["id"] for j in clusters("judgments", "land", "b", "--json") if j["relevant"]] == ["i1", "i7"]


def test_a_session_of_review(clusters):
    assert clusters("show", "land", "--json")["counts"] == dict.fromkeys("abcdef", 40)
    first, second = (hit["id"] for hit in clusters("review", "land", "a", "-k", 2, "--json"))
    assert "1 yes, 1 no" in clusters("feedback", "land", "a", "-y", first, "-n", second)
    confirmed, rejected = clusters("assign", "land", first, second, "--json")
    assert confirmed == {"id": first, "class": "a", "membership": 1}
    assert rejected["class"] != "a"
    assert len(clusters("members", "land", "a", "--json")) == 39
    clusters("label", "land", f"a={second}")
    assert len(clusters("assign", "land", "--where", "$cluster=land/a", "--json")) == 40
    assert clusters("members", "land", "--unassigned") == "No image matches.\n"


def test_upkeep(clusters):
    clusters("remove-class", "land", "f")
    clusters("add-class", "land", "g", "i11", "i17")
    clusters("rename-class", "land", "a", "z")
    clusters("configure", "land", "--method", "cm", "--measure", "canberra", "--no-move")
    clusters("rename", "land", "cover")
    settings = {"method": "cm", "measure": "canberra", "correct": True, "move": False, "reweight": True}
    assert clusters("--json") == [{"name": "cover", "classes": list("zbcdeg"), **settings}]
    assert len(clusters("centers", "cover", "--json")["weights"]) == 6
    assert len(clusters("centers", "cover").splitlines()) == 13
    clusters("delete", "cover")
    assert "No cluster sets" in clusters()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["create", "x", "i0", "b=i1"], "'i0' has no class"),
        (["create", "x", "a=i0", "b="], "'b' has no seeds"),
        (["create", "x", "a=nobody"], "no image with the id 'nobody'"),
        (["review", "sea", "a"], "no cluster set called 'sea'"),
        (["members", "land"], "either a class or --unassigned"),
        (["map", "land", "map.png"], "no tiled scene"),
    ],
)
def test_bad_input_gets_one_sentence(clusters, words, message):
    assert message in clusters(*words, code=1)


def test_folders_name_their_classes(tmp_path, mimsi):
    for place, color in enumerate(("red", "blue")):
        (tmp_path / "seeds" / color).mkdir(parents=True)
        picture(color, place).save(tmp_path / "seeds" / color / "a=b.png")
    picture("blue", 9).save(tmp_path / "seeds" / "other.png")
    with Index.create(tmp_path / "i", encoder=ColorEncoder()) as index:
        index.add(tmp_path / "seeds")
    mimsi("clusters", tmp_path / "i", "create", "hue", tmp_path / "seeds/red", tmp_path / "seeds/blue")
    assert "blue" in mimsi("clusters", tmp_path / "i", "assign", "hue", tmp_path / "seeds/other.png").stdout
