"""Every public method of Index and ClusterSet has a command, and that command really calls it."""

import functools
import inspect
import shlex
from importlib.util import find_spec

import numpy as np
import pytest

from mimsi_index import ClusterSet, Index
from tests.cameras import shots, write_film
from tests.collection import COLORS, picture

# Each line runs on a fresh copy of the index that `prepared` makes. INDEX is put after the first word.
COMMANDS = {
    Index: {
        "add": "add new.png",
        "add_images": "add-images new new.png",
        "add_vectors": "add-vectors more.npz",
        "annotate": "annotate new.png",
        "annotate_many": "annotate",
        "answers_in": "answers-in 1",
        "audit": "audit warm",
        "backup": "backup copy.mimsi",
        "bulk": "add-vectors more.npz",
        "close": "info",
        "cluster_sets": "clusters list",
        "clusters": "clusters show land",
        "compact": "compact",
        "concepts": "concepts",
        "create": "create --encoder vectors --metric l2",
        "create_clusters": "clusters create other a=red b=blue",
        "define": "define warm --threshold 0.5",
        "definitions": "definitions",
        "delete": "delete warm",
        "delete_clusters": "clusters delete land",
        "duplicates": "duplicates",
        "estimate": "estimate warm",
        "evaluate": "evaluate",
        "explain": "explain warm green",
        "export": "export whole.zip",
        "export_answers": "export answers.csv --answers",
        "export_concepts": "export-concepts warm.tagger warm",
        "export_dataset": "dataset pictures --predicted --min-score 0",
        "export_table": "table -o table.parquet",
        "export_tags": "export tags.csv",
        "export_xmp": "export sidecars --xmp",
        "feedback": "feedback warm -y yellow",
        "fields": "fields",
        "forget": "forget ann",
        "forget_clusters": "clusters delete land --purge",
        "forget_concept": "delete warm --purge",
        "frames": "frames {film}",
        "get": "get red",
        "history": "history",
        "ids": "ids",
        "import_concepts": "import-concepts exported.tagger",
        "import_from": "import exported.zip",
        "import_labels": "label labels.csv",
        "info": "info",
        "judgments": "judgments warm",
        "label": "label warm yellow",
        "merge": "merge cold warm",
        "mistakes": "mistakes warm",
        "open": "info",
        "outliers": "outliers",
        "prototype": "prototype warm",
        "query": "query warm",
        "reencode": "reencode classic --features paper2",
        "refresh": "refresh",
        "remove": "remove red",
        "rename": "rename warm hot",
        "scene_size": "scene-size {scene}",
        "scenes": "tiles",
        "scores": "scores warm",
        "suggest": "suggest warm",
        "table": "table",
        "thumbnail": "thumbnail {tile} small.png",
        "tiles": "tiles {scene}",
        "tiles_at": "tiles {scene} --at 5,5",
        "topics": "topics",
        "undo": "undo --user ann",
        "undo_user": "undo --all-by ann",
        "update": "update red --metadata stars=5",
        "vectors": "vectors out.npz",
        "verify": "verify",
        "votes": "votes red",
        "warm": "warm",
    },
    ClusterSet: {
        "add_class": "clusters add-class land sand yellow",
        "assign": "clusters assign land",
        "audit": "clusters audit land",
        "configure": "clusters configure land --method auto",
        "counts": "clusters show land",
        "estimate": "clusters estimate land",
        "evaluate": "clusters evaluate land",
        "feedback": "clusters feedback land rock -y yellow",
        "judgments": "clusters judgments land rock",
        "label": "clusters label land rock=yellow",
        "members": "clusters members land rock",
        "memberships": "clusters memberships land",
        "mistakes": "clusters mistakes land",
        "raster": "clusters map land map.png",
        "remove_class": "clusters remove-class land rock",
        "rename": "clusters rename land cover",
        "rename_class": "clusters rename-class land rock stone",
        "review": "clusters review land rock",
        "set_colors": "clusters colors land rock=gray",
    },
}
MAKE_AN_INDEX = ("create", "import")


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coverage")
    picture("green", 1, (128, 64)).save(folder / "scene.png")
    picture("blue", 1).save(folder / "photo.png")
    with Index.create(folder / "prepared.mimsi", "classic") as index:
        index.add_images(COLORS, map(picture, COLORS))
        index.add(folder / "scene.png", tiles=64)
        index.add(folder / "photo.png")
        if find_spec("av"):
            index.add(write_film(folder / "film.mp4", shots(1), 1))
        index.label({"red": "warm", "blue": "cold"}, complete=True, user="ann")
        index.create_clusters("land", {"rock": "red", "water": "blue", "grass": "green"})
        yield index


@pytest.mark.parametrize("kind", COMMANDS)
def test_no_method_lacks_a_command(kind):
    methods = {name for name, _ in inspect.getmembers(kind, inspect.isroutine) if not name.startswith("_")}
    assert methods == set(COMMANDS[kind])


@pytest.mark.parametrize(("kind", "method"), [(kind, method) for kind in COMMANDS for method in COMMANDS[kind]])
def test_the_command_calls_the_method(kind, method, prepared, mimsi, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (scene,), red = prepared.scenes(), prepared.get("red")
    line = shlex.split(COMMANDS[kind][method])
    if method == "frames":
        pytest.importorskip("av")
    film = scene.with_name("film.mp4")
    command, *words = (word.format(scene=scene, film=film, tile=prepared.tiles(scene)[0]) for word in line)
    if command not in MAKE_AN_INDEX:
        prepared.backup("test.mimsi")
    prepared.export("exported.zip")
    if method == "import_concepts":
        prepared.export_concepts("exported.tagger")
    picture("red", 2).save("new.png")
    np.savez("more.npz", ids=["copy"], vectors=[red.vector], bags=[red.bag])
    (tmp_path / "labels.csv").write_text("id,label\nyellow,warm\n")

    real, calls = getattr(kind, method), []

    @functools.wraps(real)
    def recorded(*arguments, **options):
        calls.append(method)
        return real(*arguments, **options)

    monkeypatch.setattr(kind, method, recorded)
    mimsi(command, "test.mimsi", *words, "--json")
    assert calls
