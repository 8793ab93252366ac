"""Audits and estimates, through the public interface."""

import json

import numpy as np
import pytest
import tifffile

from mimsi_index import Index, InvalidInput, Tiling
from mimsi_index.engine.methods.predictions import ConceptPredictions
from mimsi_index.engine.methods.protocol import ConceptModel
from tests.collection import COLORS, Collection, ColorEncoder, picture
from tools.data.simulated_audit import Population

HARD = Collection.generate(900, noise=1.7)
GROUP = dict(zip(HARD.ids, HARD.groups.tolist(), strict=True))
TRUE = set(HARD.members(0))


@pytest.fixture
def taught(tmp_path):
    with Index.create(tmp_path / "taught.mimsi", encoder="vectors") as index:
        HARD.add_to(index)
        answer(index, HARD.ids[:24])
        yield index


@pytest.fixture
def land(taught):
    return taught.create_clusters("land", {f"g{group}": HARD.members(group)[:3] for group in range(6)})


def ids(hits):
    return [getattr(hit, "id", hit) for hit in hits]


def answer(index, hits, **options):
    asked = ids(hits)
    return index.feedback("c", [i for i in asked if i in TRUE], [i for i in asked if i not in TRUE], **options)


def classify(land, hits):
    return land.label({f"g{group}": [i for i in ids(hits) if GROUP[i] == group] for group in range(6)})


def holds(interval, truth):
    return interval.low - 1e-6 <= truth <= interval.high + 1e-6


def width(interval):
    return interval.high - interval.low


def check(index, where=None):
    """The estimate, once its intervals have been seen to hold the truth."""
    found, images = index.estimate("c", where=where, confidence=0.99), set(index.ids(where))
    tagged, true = images & set(index.ids({"$concept": "c"})), images & TRUE
    assert (found.images, found.tagged) == (len(images), len(tagged))
    assert holds(found.count, len(true))
    assert holds(found.precision, len(tagged & true) / len(tagged))
    assert holds(found.recall, len(tagged & true) / len(true))
    assert found.precision.value * found.tagged == pytest.approx(found.recall.value * found.count.value)
    return found


def test_without_audit_answers_there_is_no_interval(taught):
    for _ in range(2):
        found = taught.estimate("c")
        assert [(own.low, own.high) for own in (found.count, found.precision, found.recall)] == [(None, None)] * 3
        assert found.answers == 0 and "no audit answers" in found.note
        taught.audit("c")


def test_rounds_narrow_the_interval_until_it_is_the_truth(taught):
    widths, asked = [], HARD.ids[:24]
    for k in 50, 200, 1000:
        hits = taught.audit("c", k, seed=1)
        asked += ids(hits)
        answer(taught, hits)
        found = check(taught)
        assert found.note is None and found.answers == len(asked) - 24
        widths.append(width(found.count))
    assert sorted(asked) == sorted(HARD.ids)
    assert widths[0] > widths[1] > widths[2] == 0
    assert (found.count.value, found.precision.value, found.recall.value) == (150, 1, 1)
    assert taught.audit("c") == []


def test_the_interface_gives_the_numbers_of_the_simulations(taught, monkeypatch):
    """With scores that do not learn, as the simulations have them."""
    population = Population.generate(1 / 6, 2.0, size=900)
    true = [HARD.ids[i] for i in np.flatnonzero(population.truth)]

    def scores(model, rows):
        return np.where(np.isin(rows, model.judged), population.truth[rows], population.scores[rows])

    taught.define("fixed", threshold=0.5)
    monkeypatch.setattr(ConceptModel, "scores", scores)
    monkeypatch.setattr(ConceptModel, "regions", lambda _, rows: [None] * len(rows))
    monkeypatch.setattr(
        ConceptPredictions, "held_out", lambda _, rows: (population.tags[rows], population.scores[rows, None])
    )
    asked = ids(taught.audit("fixed", 200, seed=0))
    drawn = population.draw(np.random.default_rng(0))
    assert asked == [HARD.ids[i] for i in drawn]
    taught.feedback("fixed", [i for i in asked if i in true], [i for i in asked if i not in true])
    found, expected = taught.estimate("fixed"), population.estimate(drawn)
    for own, other in (
        (found.count, expected.counts),
        (found.precision, expected.precision),
        (found.recall, expected.recall),
    ):
        assert list(vars(own).values()) == pytest.approx(np.ravel(other))


def test_questions_that_nobody_reached_are_asked_again_and_cost_nothing(taught):
    first = ids(taught.audit("c", 80, seed=2))
    assert ids(taught.audit("c", 80)) == first
    answer(taught, first[:50])
    found = check(taught)
    assert (found.answers, found.skipped, found.note) == (50, [], None)
    assert ids(taught.audit("c", 40))[:30] == first[50:]


def test_skipping_the_yeses_widens_the_interval_instead_of_biasing_it(taught):
    asked = ids(taught.audit("c", 150, seed=3))
    skipped = [i for i in asked[:-1] if i in TRUE]
    answer(taught, [i for i in asked if i not in skipped])
    found = check(taught)
    assert sorted(found.skipped) == sorted(skipped) and "skipped" in found.note
    answer(taught, skipped)
    assert width(check(taught).count) < width(found.count)


def test_answers_that_were_not_drawn_do_not_inflate_the_count(taught):
    answer(taught, taught.audit("c", 100, seed=4))
    taught.feedback("c", HARD.members(0)[:120])
    assert check(taught).count.low >= 120
    answer(taught, taught.audit("c", 100, seed=4))
    assert check(taught).answers >= 200


def test_undoing_a_round_restores_the_estimate(taught):
    answer(taught, taught.audit("c", 60, seed=5))
    before = taught.estimate("c")
    answer(taught, taught.audit("c", 60, seed=6))
    taught.undo()
    after = taught.estimate("c")
    assert after.answers == 60 and vars(after.count) == pytest.approx(vars(before.count), rel=1e-3)


def test_added_images_are_unknown_until_the_audit_reaches_them(tmp_path):
    with Index.create(tmp_path / "growing.mimsi", encoder="vectors") as index:
        HARD.add_to(index, range(600))
        answer(index, HARD.ids[:24])
        answer(index, index.audit("c", 100, seed=7))
        HARD.add_to(index, range(600, 900))
        found = check(index)
        assert "300 of the images" in found.note and width(found.count) > 300
        hits = index.audit("c", 40, seed=8)
        assert sum(hit.metadata["n"] >= 600 for hit in hits) > 30
        answer(index, hits)
        found = check(index)
        assert found.note is None and width(found.count) < 200


@pytest.mark.parametrize("purge", [False, True])
def test_removing_the_yeses_that_an_audit_found_does_not_hide_the_others(taught, purge):
    hits = taught.audit("c", 150, seed=9)
    answer(taught, hits)
    taught.remove([i for i in ids(hits) if i in TRUE], purge=purge)
    check(taught)
    answer(taught, taught.audit("c", 50, seed=9))
    check(taught)
    assert taught.verify() == []


def test_removing_half_of_the_images_halves_the_count(taught):
    answer(taught, taught.audit("c", 200, seed=10))
    taught.remove(HARD.ids[450:])
    assert check(taught).count.value == pytest.approx(75, abs=25)
    hits = taught.audit("c", 50, seed=11)
    assert len(hits) == 50
    answer(taught, hits)
    assert check(taught).note is None


def test_a_filter_may_differ_between_the_audit_and_the_estimate(taught):
    early = {"n": {"$lt": 300}}
    hits = taught.audit("c", 80, where=early, seed=12)
    assert all(hit.metadata["n"] < 300 for hit in hits)
    answer(taught, hits)
    assert check(taught, early).note is None
    assert "600 of the images" in check(taught).note
    assert taught.estimate("c", where={"n": {"$gte": 300}}).count.low is None
    answer(taught, taught.audit("c", 100, seed=13))
    assert check(taught).note is None and check(taught, {"album": "park"}).note is None
    assert taught.estimate("c", where={"n": -1}).count.high == 0


def test_the_design_survives_a_restart_and_an_export(taught, tmp_path):
    asked = ids(taught.audit("c", 90, seed=14))
    answer(taught, asked[:60])
    taught.rename("c", "d")
    taught.export(tmp_path / "whole.zip")
    before = taught.estimate("d")
    with Index.open(taught.path) as again, Index.import_from(tmp_path / "new", tmp_path / "whole.zip") as imported:
        assert vars(again.estimate("d").count) == pytest.approx(vars(before.count))
        assert imported.estimate("d").answers == 60 and imported.verify() == []
        assert imported.estimate("d").count.value == pytest.approx(before.count.value, rel=0.1)
        assert ids(imported.audit("d", 30)) == asked[60:]


def test_restarting_and_erasing_drop_the_design(taught):
    answer(taught, taught.audit("c", 40, seed=15))
    taught.audit("c", restart=True)
    assert taught.estimate("c").answers == 0
    taught.forget_concept("c")
    assert taught.verify() == []


def test_words_can_be_audited_and_stay_private(tmp_path):
    with Index.create(tmp_path / "words.mimsi", ColorEncoder()) as index:
        index.add_images(range(60), (picture(list(COLORS)[i % 4], i) for i in range(60)))
        assert index.estimate("red").count.low is None
        asked = ids(index.audit("red", 30, seed=0))
        assert index.concepts() == [] and index.history() == []
        index.feedback("red", [i for i in asked if int(i) % 4 == 0], [i for i in asked if int(i) % 4])
        assert holds(index.estimate("red").count, 15) and index.concepts() == []


def test_a_large_index_is_estimated_from_a_part_of_its_scores(taught, monkeypatch):
    answer(taught, taught.audit("c", 60, seed=16))
    whole = taught.estimate("c")
    monkeypatch.setattr("mimsi_index.engine.queries.surveys.MOST_SCORED", 400)
    part = taught.estimate("c")
    assert part.count != whole.count and vars(part.count) == pytest.approx(vars(whole.count), abs=15)


@pytest.mark.parametrize(
    "call",
    [
        lambda index: index.estimate("c", confidence=95),
        lambda index: index.estimate("c", where={"$not": {"$concept": "C"}}),
        lambda index: index.audit("c", where={"$and": [{"$concept": {"c": 0.1}}]}),
        lambda index: index.clusters("land").estimate(where={"$cluster": "land/g1"}),
        lambda index: index.audit("c", -1),
        lambda index: index.audit("c", 10**6),
        lambda index: index.audit("no such concept"),
    ],
)
def test_bad_arguments_are_refused(taught, land, call):
    with pytest.raises(InvalidInput):
        call(taught)


@pytest.mark.parametrize("method", ["auto", "cm"])
def test_a_set_has_counts_an_accuracy_and_a_confusion_matrix(land, method):
    land.configure(method=method)
    assert land.estimate().accuracy.low is None
    classify(land, land.audit(200, seed=17))
    found = land.estimate(confidence=0.99)
    accuracy = np.mean([own == f"g{group}" for own, group in zip(land.assign(HARD.ids), HARD.groups, strict=True)])
    assert holds(found.accuracy, accuracy) and width(found.accuracy) < 0.25
    assert all(holds(count, 150) for count in found.counts.values())
    assert {name: sum(row.values()) for name, row in found.confusion.items()} == pytest.approx(land.counts(), rel=0.15)
    assert [sum(row[name] for row in found.confusion.values()) for name in land.names] == pytest.approx(
        [count.value for count in found.counts.values()]
    )
    assert (land.evaluate().basis, land.evaluate().accuracy) == ("audit", found.accuracy.value)


def test_a_no_alone_tells_the_accuracy_but_not_the_class(land):
    asked = ids(land.audit(150, seed=18))
    assigned = dict(zip(asked, land.assign(asked), strict=True))
    wrong = [i for i in asked if assigned[i] != f"g{GROUP[i]}"]
    classify(land, [i for i in asked if i not in wrong])
    for image in wrong:
        land.feedback(assigned[image], irrelevant=image)
    found = land.estimate()
    assert sorted(found.skipped) == sorted(wrong) and "Give each its class" in found.note
    assert all(holds(count, 150) for count in found.counts.values())


def test_images_of_no_class_are_counted_for_none(taught):
    land = taught.create_clusters("land", {f"g{group}": HARD.members(group)[:3] for group in range(4)})
    asked = ids(land.audit(200, seed=20))
    land.label({name: [i for i in asked if f"g{GROUP[i]}" == name] for name in land.names})
    for name in land.names:
        land.feedback(name, irrelevant=[i for i in asked if GROUP[i] >= 4])
    found = land.estimate(confidence=0.99)
    assert found.note is None and all(holds(count, 150) for count in found.counts.values())
    assert sum(count.value for count in found.counts.values()) == pytest.approx(600, abs=80)


def test_overlapping_tiles_share_their_area_in_map_units(tmp_path):
    halves = [np.asarray(picture(color, size=(side, 100))) for color, side in (("green", 160), ("blue", 70))]
    grid = [(33550, "d", 3, (10.0, 10.0, 0.0)), (33922, "d", 6, (0.0, 0.0, 0.0, 5e5, 4e6, 0.0))]
    tifffile.imwrite(tmp_path / "scene.tif", np.hstack(halves), extratags=grid)
    with Index.create(tmp_path / "land.mimsi", ColorEncoder()) as index:
        tiles = index.add(tmp_path / "scene.tif", tiles=Tiling(32, 0.5)).ids
        wet = [tile for tile in tiles if index.get(tile).window[0] + 16 >= 160]
        dry = [tile for tile in tiles if tile not in wet]
        land = index.create_clusters("land", {"forest": dry[0], "lake": wet[-1]})
        asked = ids(land.audit(40, seed=0))
        land.label({"forest": [i for i in asked if i in dry], "lake": [i for i in asked if i in wet]})
        sampled = land.estimate()
        land.label({"forest": dry, "lake": wet})
        exact = land.estimate()
        assert exact.area_unit == "map" and holds(sampled.areas["lake"], exact.areas["lake"].value)
        assert sum(area.value for area in exact.areas.values()) == pytest.approx(2300 * 1000)
        assert exact.areas["lake"].value == pytest.approx(780 * 1000)  # the first wet tiles are centred on the shore
        index.feedback("lake", wet, dry)
        assert index.estimate("lake").area.value == pytest.approx(exact.areas["lake"].value)
        index.add_images("photo", picture("red"))
        assert land.estimate().areas is None and "$scene" in land.estimate().note


def test_evaluate_keeps_chosen_answers_apart_from_the_collection(taught):
    for _ in range(3):
        answer(taught, taught.query("c", k=20, unjudged=True))
    (chosen,) = taught.evaluate("c")
    assert (chosen.basis, chosen.precision, chosen.recall, chosen.average_precision) == (None,) * 4
    assert 0 < chosen.judged_recall <= 1
    answer(taught, taught.audit("c", 100, seed=19))
    (audited,) = taught.evaluate("c")
    assert (audited.basis, audited.recall) == ("audit", taught.estimate("c").recall.value)


def test_a_set_is_evaluated_on_held_out_answers(land):
    assert land.evaluate().accuracy is None
    classify(land, HARD.ids[:300])
    found = land.evaluate()
    rest = zip(land.assign(HARD.ids[300:]), HARD.groups[300:], strict=True)
    assert found.basis == "sample" and found.judged == 300
    assert found.accuracy == pytest.approx(np.mean([own == f"g{group}" for own, group in rest]), abs=0.07)
    assert sum(found.judged_confusion[name][name] for name in land.names) == round(300 * found.accuracy)
    classify(land, land.review(k=200))
    assert land.evaluate().accuracy is None


@pytest.mark.parametrize("method", ["auto", "cm"])
def test_a_sets_slips_are_its_mistakes(index, collection, method):
    land = index.create_clusters("land", {f"g{g}": collection.members(g)[:8] for g in range(6)}, method=method)
    assert land.mistakes() == []
    land.label({"g0": "i101", "g2": "i123"})
    assert sorted(ids(land.mistakes())) == ["i101", "i123"]


def test_review_without_a_class_asks_about_the_doubts_of_all(land):
    hits = land.review(k=60)
    assigned = land.assign(ids(hits))
    assert len(hits) == 60 and len(set(assigned)) > 3
    is_wrong = dict(zip(HARD.ids, land.assign(HARD.ids) != np.char.add("g", HARD.groups.astype(str)), strict=True))
    assert np.mean([is_wrong[hit.id] for hit in hits]) > np.mean(list(is_wrong.values()))
    classify(land, hits)
    assert not set(ids(hits)) & set(ids(land.review(k=60)))


def test_the_commands_show_the_intervals(taught, land, mimsi):
    assert "no audit answers" in mimsi("estimate", taught.path, "c").stderr
    answer(taught, [hit["id"] for hit in json.loads(mimsi("audit", taught.path, "c", "--json").stdout)])
    count = taught.estimate("c").count
    assert f"{count.value:.0f} ({count.low:.0f} to {count.high:.0f})" in mimsi("estimate", taught.path, "c").stdout
    classify(land, land.audit())
    assert "assigned \\ true" in mimsi("clusters", taught.path, "estimate", "land").stdout
    assert "from the audit" in mimsi("clusters", taught.path, "evaluate", "land").stdout
