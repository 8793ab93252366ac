import multiprocessing

import numpy as np
import pytest
from PIL import Image

from mimsi_index import Index, InvalidInput, NotFound, Tiling
from mimsi_index.engine.methods import assignment, sample
from mimsi_index.engine.queries.clusters import review
from mimsi_index.learn import clustering
from mimsi_index.learn.auto.classes import Classes
from mimsi_index.learn.auto.space import Space
from mimsi_index.learn.measures import MEASURES, Statistics, distances
from tests.collection import Collection, ColorEncoder, picture

NAMES = [f"g{group}" for group in range(6)]
both_methods = pytest.mark.parametrize("method", ["auto", "cm"])


def seeds(collection, count=2):
    return {name: collection.members(group)[:count] for group, name in enumerate(NAMES)}


def truth(collection):
    return [NAMES[group] for group in collection.groups]


def ids(hits):
    return [hit.id for hit in hits]


def forbid(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda *_: pytest.fail(f"{name} ran again"))


@pytest.fixture(params=["auto", "cm"])
def land(request, index, collection):
    return index.create_clusters("Land", seeds(collection), method=request.param)


@pytest.fixture
def paper(index, collection):
    return index.create_clusters("paper", seeds(collection), method="cm")


def test_seeds_sort_the_collection_and_every_call_agrees(index, land, collection):
    assert land.names == NAMES
    assert land.assign(collection.ids) == land.assign() == truth(collection)
    shares = land.memberships(collection.ids)
    assert shares.sum(1) == pytest.approx(1, abs=1e-5)
    assert shares.argmax(1).tolist() == collection.groups.tolist()
    assert land.counts() == dict.fromkeys(NAMES, 40)
    assert land.centers.shape == land.weights.shape == (6, 24)
    members = land.members("g2")
    assert sorted(ids(members)) == sorted(collection.members(2))
    assert [(hit.id, hit.score, hit.judgment) for hit in members[:2]] == [("i2", 1, True), ("i8", 1, True)]
    assert ids(land.members("g2", 3, offset=2)) == ids(members[2:5])
    for hit in members[2:] + land.review("g2"):
        assert hit.score == pytest.approx(index.annotate(hit.id)[-1].score, abs=1e-5)
        assert 0 < hit.score <= shares[int(hit.id[1:]), 2] + 1e-5
        assert hit.score < 1
    tags = [index.annotate(image)[-1] for image in ("i2", "i14", collection.vectors[20])]
    assert [(tag.concept, tag.cluster_set, tag.source) for tag in tags] == [
        ("g2", "Land", source) for source in ("user", "predicted", "predicted")
    ]
    assert tags[1].score == pytest.approx(shares[14, 2], abs=1e-5 if land.settings.method == "cm" else 0.1)


def test_filters(index, land, collection):
    assert index.ids({"$cluster": {"land": "G1"}}) == index.ids({"$cluster": "land/g1"}) == collection.members(1)
    assert len(index.ids({"$cluster": {"land": ["g1", "g2"]}, "n": {"$lt": 60}})) == 20
    early = {"n": {"$lt": 30}}
    assert land.counts(early) == dict.fromkeys(NAMES, 5)
    assert land.assign(where=early) == truth(collection)[:30]
    assert sorted(ids(land.review("g0", where=early))) == ["i12", "i18", "i24"]
    assert len(land.members("g0", where=early)) == 5
    assert land.review("g0", where={"n": -1}) == land.members("g0", where={"n": -1}) == []
    land.rename("a/b")
    land.rename_class("g1", "c/d")
    assert index.ids({"$cluster": "a/b/c/d"}) == collection.members(1)


@pytest.mark.parametrize("measure", [None, "cm"])
def test_a_search_stays_in_the_examples_class(index, land, collection, measure):
    land.feedback("g3", irrelevant="i15")
    for like in "i21", collection.vectors[21]:
        found = ids(index.query(like=like, k=100, within="land", measure=measure))
        assert found[0] == "i21"
        assert sorted(found) == sorted(set(collection.members(3)) - {"i15"})


def test_answers_bind_through_restart_refresh_replacement_and_return(index, land, collection):
    land.feedback("g0", relevant="i13", irrelevant="i12")
    index.remove("i12")
    collection.add_to(index, [12, 13])
    index.refresh()
    with Index.open(index.path, readonly=True) as other:
        again = other.clusters("LAND ")
        assert again.assign("i13") == ["g0"]
        assert again.memberships("i12")[0, 0] == 0
        assert not {"i12", "i13"} & set(ids(again.review("g0", 240)))
        assert "i12" not in other.ids({"$cluster": "land/g0"})


def test_an_image_that_every_class_rejects_is_unassigned(index, land):
    for name in NAMES:
        land.feedback(name, irrelevant="i30")
    assert land.assign("i30") == [None]
    assert not land.memberships("i30").any()
    assert ids(land.members(None)) == index.ids({"$cluster": {"land": None}}) == ["i30"]
    assert sum(land.counts().values()) == 239
    assert index.annotate("i30") == []
    land.feedback("g0", clear="i30")
    assert land.assign("i30") == ["g0"]


def test_a_yes_is_a_no_for_the_other_classes_and_the_majority_wins(land):
    land.feedback("g1", "i30", user="ann")
    land.feedback("g2", "i30", user="bob")
    assert land.assign("i30") == ["g2"]
    land.label({"g1": "i30"}, user="cy")
    land.feedback("g2", "i30", user="bob")
    assert land.assign("i30") == ["g1"]
    yes, no = land.judgments("g1")[-1], next(j for j in land.judgments("g2") if j.id == "i30")
    assert (yes.id, yes.relevant, yes.user, yes.implied) == ("i30", True, "cy", False)
    assert (no.relevant, no.user, no.implied) == (False, "cy", True)


def test_taking_back_a_yes_frees_the_other_classes(land):
    land.feedback("g1", "i30")
    land.feedback("g1", irrelevant="i30")
    assert land.assign("i30") == ["g0"]


def test_undo_restores_every_figure(index, land):
    land.feedback("g0", ["i12", "i18"], "i13")
    before = land.centers, land.weights, land.memberships()
    receipt = land.feedback("g1", ["i19", "i20"], "i25")
    assert not np.allclose(land.centers, before[0])
    assert not np.allclose(land.weights, before[1])
    index.undo(receipt)
    for now, then in zip((land.centers, land.weights, land.memberships()), before, strict=True):
        assert now == pytest.approx(then, rel=1e-4, abs=1e-6)


def test_a_refresh_replays_to_the_same_centres(index, paper):
    paper.feedback("g0", ["i12", "i18"], "i13")
    paper.feedback("g1", ["i19", "i20"], "i25")
    before = paper.centers, paper.weights
    index.refresh()
    assert paper.centers == pytest.approx(before[0], abs=1e-5)
    assert paper.weights == pytest.approx(before[1], rel=1e-4)


def test_feedback_moves_the_stored_centres_by_equation_5(index, paper, monkeypatch):
    before = paper.centers
    forbid(monkeypatch, clustering, "seeded_kmeans")
    with Index.open(index.path) as other:
        other.clusters("paper").feedback("g0", ["i12", "i18"], "i24")
    forbid(monkeypatch, clustering.Clusters, "moved")
    step = 0.33 * (index.vectors(["i12", "i18"]).mean(0) - index.vectors("i24")[0])
    assert paper.centers[0] == pytest.approx(before[0] + step, abs=1e-5)
    assert paper.centers[1:] == pytest.approx(before[1:])


def test_withdrawn_answers_no_longer_move_the_centres(paper):
    before = paper.centers
    paper.feedback("g0", "i13")
    paper.feedback("g0", clear="i13")
    assert paper.centers == pytest.approx(before, abs=1e-6)


@pytest.mark.parametrize("off", ["correct", "move", "reweight"])
def test_each_part_switches_off_alone(index, collection, off):
    own = index.create_clusters("own", seeds(collection), **{off: False})
    assert own.settings.method == "cm"
    before = own.centers, own.weights
    own.feedback("g0", ["i12", "i18", "i24"], "i30")

    def acting():
        return {
            "correct": own.assign("i30") != ["g0"],
            "move": not np.allclose(own.centers, before[0]),
            "reweight": not np.allclose(own.weights, before[1]),
        }

    assert [part for part, acts in acting().items() if not acts] == [off]
    own.configure(**{off: True})
    assert all(acting().values())


def test_cm_reviews_the_members_farthest_from_the_centre(index, paper, collection):
    vectors = index.vectors(collection.ids)
    statistics = Statistics.of(vectors)
    far = distances(vectors, statistics.scale(paper.centers), statistics)[:, 4]
    expected = sorted(collection.members(4)[2:], key=lambda image: -far[int(image[1:])])
    assert ids(paper.review("g4", 10)) == expected[:10]


def test_auto_reviews_the_image_between_two_classes_first(index, collection):
    own = index.create_clusters("own", seeds(collection))
    index.add_vectors("between", index.vectors(collection.members(0) + collection.members(1)).mean(0))
    assert own.review(own.assign("between")[0], 1)[0].id == "between"


@pytest.mark.parametrize("measure", MEASURES)
def test_every_measure_clusters_and_searches_despite_a_constant_feature(tmp_path, collection, measure):
    vectors = np.column_stack([collection.vectors, np.full(240, 3)])
    with Index.create(tmp_path / "i", encoder="vectors", metric="l1") as index:
        index.add_vectors(collection.ids, vectors)
        own = index.create_clusters("own", seeds(collection), measure=measure)
        own.feedback("g0", ["i12", "i18"], "i13")
        assert np.isfinite(own.memberships()).all() and np.isfinite(own.weights).all()
        assert np.mean(np.array(own.assign()) == truth(collection)) > 0.8
        hits = index.query(like="i21", k=10, measure=measure)
        assert np.mean([int(hit.id[1:]) % 6 == 3 for hit in hits]) >= 0.7


def test_new_images_are_assigned_and_other_handles_reuse_the_stored_state(index, land, monkeypatch):
    for owner, name in (clustering, "seeded_kmeans"), (Classes, "fit"), (Space, "fit"):
        forbid(monkeypatch, owner, name)
    later = Collection.generate(252)
    with Index.open(index.path) as other:
        later.add_to(other, range(240, 252))
        assert other.clusters("land").assign(later.ids[240:]) == NAMES * 2
    assert "i240" in ids(land.review("g0", 100))


def test_a_long_scan_is_remembered_and_follows_every_change(index, land, collection, monkeypatch):
    monkeypatch.setattr(assignment, "CHUNK", 16)
    assert land.counts()["g0"] == 40
    index.add_vectors(["new", "i13"], collection.vectors[[0, 6]])
    index.remove("i12")
    assert land.counts()["g0"] == 41
    land.feedback("g0", irrelevant="i18")
    assert land.counts()["g0"] == 40


@both_methods
def test_an_index_larger_than_the_sample(index, collection, method, monkeypatch):
    for module, name, value in (sample, "SIZE", 60), (review, "SIZE", 60), (review, "_EXACT_UP_TO", 120):
        monkeypatch.setattr(module, name, value)
    own = index.create_clusters("own", seeds(collection), method=method)
    assert own.assign() == truth(collection)
    assert len(set(ids(own.review("g1", 5)))) == 5
    assert sorted(ids(own.review("g1", 99))) == sorted(collection.members(1)[2:])
    assert sorted(ids(own.review("g1", 99, where={"n": {"$gt": 7}}))) == sorted(collection.members(1)[2:])


def test_classes_can_be_added_renamed_and_removed_and_each_undone(index, land, collection):
    removal = land.remove_class("g5")
    assert land.names == NAMES[:5] and len(land.centers) == 5
    assert None not in land.assign()
    addition = land.add_class("G5", collection.members(5)[-2:])
    assert land.assign("i5") == ["G5"]
    assert [j.id for j in land.judgments("g5") if j.relevant] == collection.members(5)[-2:]
    index.undo(removal)
    assert land.names == [*NAMES, "G5'"]
    renaming = land.rename_class("g5'", "new")
    index.undo(addition)
    assert land.names == NAMES
    index.undo(renaming)
    assert land.assign() == truth(collection)


def test_sets_can_be_listed_renamed_deleted_and_brought_back(index, land, collection):
    index.create_clusters("other", {"a": "i0", "b": "i1"})
    land.rename("cover")
    assert [own.name for own in index.cluster_sets()] == ["cover", "other"]
    with pytest.raises(InvalidInput, match="already"):
        land.rename("Other")
    receipt = index.delete_clusters("cover")
    with pytest.raises(NotFound, match="deleted"):
        land.assign("i0")
    assert "deleted" in repr(land)
    index.undo(receipt)
    assert land.assign() == truth(collection)
    assert [r.action for r in index.history("cover")] == ["create", "rename", "delete", "undo"]


def test_undoing_the_creation_removes_the_set_even_after_feedback(index, land):
    land.feedback("g0", "i12")
    index.undo(index.history()[0])
    assert index.cluster_sets() == index.annotate("i12") == []
    assert index.create_clusters("land", {"g0": "i1", "b": "i0"}).assign("i12") == ["b"]


def test_a_class_that_loses_its_examples_takes_no_images(index, land, collection):
    index.remove(["i0", "i6"], purge=True)
    assert land.counts()["g0"] == 0
    assert np.isfinite(land.centers).all()
    land.feedback("g0", "i12")
    assert land.counts()["g0"] == 38
    index.remove([j.id for name in NAMES for j in land.judgments(name) if j.relevant], purge=True)
    assert set(land.assign()) == {None}
    index.remove(index.ids())
    assert (land.assign(), land.review("g0"), land.members("g0"), land.memberships().shape) == ([], [], [], (0, 6))
    with pytest.raises(InvalidInput, match="no images"):
        _ = land.centers


def test_forgetting_a_user_unlearns_their_answers(index, land):
    before = land.memberships()
    land.feedback("g1", ["i12", "i18"], user="ann")
    index.forget("ann")
    assert land.memberships() == pytest.approx(before, abs=1e-4)


@pytest.mark.filterwarnings("error")
@both_methods
@pytest.mark.parametrize(
    "vectors",
    [
        [[1.0]],
        [[0], [1]],
        [[2, 2]] * 9,
        [[0, 0]] * 8 + [[1, 1]],
        [[1e14, 0], [0, 1e-14], [0, 0], [1, 1]],
        [[1e-30, 0], [0, 1e-30], [0, 0]],
    ],
)
def test_degenerate_collections_give_defined_results(tmp_path, method, vectors):
    with Index.create(tmp_path / "i", encoder="vectors", metric="l2") as index:
        index.add_vectors(range(len(vectors)), vectors)
        own = index.create_clusters("own", dict([("a", 0), ("b", len(vectors) - 1)][: len(vectors)]), method=method)
        assert own.memberships().sum(1) == pytest.approx(1, abs=1e-5)
        assert own.assign(0) == ["a"]
        assert np.isfinite([own.centers, own.weights]).all()
        assert all(np.isfinite(hit.score) for hit in own.review("a"))
        assert np.isfinite(index.annotate(np.full(len(vectors[0]), 5e14))[0].score)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index, _: index.create_clusters("x", {"a": "i0", "b": []}), "'b' has no seeds"),
        (lambda index, _: index.create_clusters("x", {"a": "i0", "b": ["i1", "i0"]}), "'i0' is given for both"),
        (lambda index, _: index.create_clusters("x", {"a": "i0", " A": "i1"}), "already a class called 'a'"),
        (lambda index, _: index.create_clusters("x", {"a": "i0", "b": "nobody"}), "no image with the id"),
        (lambda index, _: index.create_clusters("x", {"a": "i0", "": "i1"}), "class's name"),
        (lambda index, _: index.create_clusters("x", ["i0"]), "maps each class"),
        (lambda index, _: index.create_clusters("x", {}), "maps each class"),
        (lambda index, _: index.create_clusters("x", {str(n): "i0" for n in range(1001)}), "1,000 classes at most"),
        (lambda index, _: index.create_clusters("PAPER", {"a": "i0"}), "already a cluster set"),
        (lambda index, _: index.create_clusters("x", {"a": "i0"}, method="lnp"), "no method 'lnp'"),
        (lambda index, _: index.create_clusters("x", {"a": "i0"}, measure="hamming"), "no measure"),
        (lambda index, _: index.create_clusters("x", {"a": "i0"}, move="no"), "True or False"),
        (lambda index, _: index.create_clusters("x", {"a": "i0"}, method="auto", correct=False), "always obeys"),
        (lambda index, _: index.clusters("x"), "no cluster set called 'x'"),
        (lambda index, _: index.ids({"$cluster": "paper"}), "set/class"),
        (lambda index, _: index.ids({"$cluster": "paper/x"}), "no class 'x'. Its classes are 'g0'"),
        (lambda index, _: index.query(like="i0", within="x"), "no cluster set"),
        (lambda _, own: own.feedback("g0"), "no answer"),
        (lambda _, own: own.feedback("g0", "i12", "i12"), "more than one"),
        (lambda _, own: own.label({"g0": "i12", "g1": "i12"}), "given for both"),
        (lambda _, own: own.label({"g0": []}), "no answer"),
        (lambda _, own: own.review("g0", -1), "whole number"),
        (lambda _, own: own.assign("i0", where={"n": 0}), "not both"),
        (lambda _, own: own.add_class("G0", "i12"), "already a class"),
        (lambda _, own: own.rename_class("g1", "g0"), "already a class"),
        (lambda _, own: own.configure(), "nothing to change"),
        (lambda _, own: own.raster(), "no tiled scene"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(index, paper, call, message):
    with pytest.raises((InvalidInput, NotFound), match=message):
        call(index, paper)
    assert len(index.history()) == len(index.cluster_sets()) == 1


def test_the_last_class_stays(index):
    with pytest.raises(InvalidInput, match="last class"):
        index.create_clusters("own", {"all": "i0"}).remove_class("all")


def reject(path, image):
    with Index.open(path) as index:
        index.clusters("land").feedback("g0", irrelevant=image)


def test_another_process_is_heard_at_once(index, land):
    assert land.assign("i12") == ["g0"]
    process = multiprocessing.get_context("spawn").Process(target=reject, args=(index.path, "i12"))
    process.start()
    process.join()
    assert land.assign("i12") != ["g0"]


@both_methods
def test_a_tiled_scene_becomes_a_class_map(tmp_path, method, mimsi):
    scene = Image.new("RGB", (256, 128))
    scene.paste(picture("green", size=(128, 128)), (0, 0))
    scene.paste(picture("blue", size=(128, 128)), (128, 0))
    scene.save(path := tmp_path / "scene.png")
    with Index.create(tmp_path / "i", encoder=ColorEncoder()) as index:
        index.add(path, tiles=Tiling(32, 0.5))
        chosen = {"forest": index.tiles_at(path, 40, 60), "water": index.tiles_at(path, 200, 60)}
        raster = index.create_clusters("land", chosen, method=method).raster()
        assert index.annotate(picture("blue", 5))[-1].concept == "water"
    assert (raster.names, raster.cell, raster.classes.shape) == (("forest", "water"), 16, (8, 16))
    assert (raster.classes[:, :7] == 1).all() and (raster.classes[:, 9:] == 2).all()
    assert "16 x 8 cells" in mimsi("clusters", tmp_path / "i", "map", "land", tmp_path / "map.png").stdout
    with Image.open(tmp_path / "map.png") as written:
        assert written.getpixel((5, 5)) == raster.colors[0]
