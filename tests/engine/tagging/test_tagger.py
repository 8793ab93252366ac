"""Concepts that are exported, and scored with no index."""

import io
import json
import pickle
import zipfile

import numpy as np
import pytest

from mimsi_index import Damaged, Encoding, Index, InvalidInput, Tagger, UnreadableImage
from mimsi_index.engine.methods import models
from tests.collection import COLORS, Collection, ColorEncoder, picture

EVERYTHING = Collection.generate(400, noise=1.2)
NEW = [Encoding(vector, bag) for vector, bag in zip(EVERYTHING.vectors[300:], EVERYTHING.bags[300:], strict=True)]


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    with Index.create(tmp_path_factory.mktemp("taught") / "taught.mimsi", "vectors") as index:
        EVERYTHING.add_to(index, range(300))
        index.label({f"i{n}": f"group {n % 6}" for n in range(24) if n % 6 < 4}, complete=True)
        index.create_clusters("kind", {f"kind {group}": EVERYTHING.members(group)[:3] for group in range(6)})
        index.export_concepts(index.path.with_suffix(".tagger"))
        yield index


@pytest.fixture(scope="module")
def file(taught):
    return taught.path.with_suffix(".tagger")


@pytest.fixture
def colors(tmp_path):
    """An index of pictures in which every name says where it came from."""
    folder = tmp_path / "secret-folder"
    folder.mkdir()
    for seed in range(40):
        picture(list(COLORS)[seed % 4], seed).save(folder / f"secret-{seed}.png")
    with Index.create(tmp_path / "secret.mimsi", ColorEncoder()) as index:
        ids = index.add(folder, metadata={"secret-field": "secret-value"}).ids
        index.label(
            {folder / "secret-0.png": "red", folder / "secret-2.png": "blue"}, complete=True, user="secret-user"
        )
        index.feedback("secret phrase", ids[5])
        index.feedback("secret synonym", folder / "secret-4.png")
        index.merge("secret synonym", "red")
        index.define("green")
        yield index


def test_it_scores_as_the_index_does(taught, file):
    tagger = Tagger.load(file)
    assert tagger.names == [f"group {group}" for group in range(4)]
    theirs = np.column_stack([taught.scores(name, NEW) for name in tagger.names])
    assert np.abs(tagger.scores(NEW) - theirs).mean() < min(0.03, theirs.std() / 4)
    assert tagger.cluster_sets == {"kind": taught.clusters("kind").names}
    assert np.abs(tagger.memberships("kind", NEW) - taught.clusters("kind").memberships(NEW)).mean() < 0.03
    ours, theirs = ([[tag.concept for tag in each.annotate(image)] for image in NEW] for each in (tagger, taught))
    assert np.mean([first == second for first, second in zip(ours, theirs, strict=True)]) > 0.9


def test_rivals_take_a_tag_away_as_in_the_index(index, collection, tmp_path, monkeypatch):
    monkeypatch.setattr(models, "rivalry", lambda fitted: 1 - np.eye(len(fitted), dtype=np.float32))
    index.label({f"i{n}": "first" if n < 30 else "second" for n in range(0, 60, 6)})
    index.export_concepts(tmp_path / "rivals.tagger")
    tagger, new = (
        Tagger.load(tmp_path / "rivals.tagger"),
        list(map(Encoding, collection.vectors, collection.bags))[60::6],
    )
    ours, theirs = (sum(len(each.annotate(image)) for image in new) for each in (tagger, index))
    uncontested = sum(len(tagger.annotate(image, min_score=0.5)) for image in new)
    assert abs(ours - theirs) < (uncontested - theirs) / 2


@pytest.mark.parametrize("count", [1, 6, 20])
def test_a_small_index_gives_an_exact_tagger(tmp_path, count):
    with Index.create(tmp_path / "small.mimsi", "vectors") as index:
        EVERYTHING.add_to(index, range(count))
        index.label({f"i{n}": f"group {n}" for n in range(min(count, 3))}, complete=True)
        assert index.export_concepts(tmp_path / "small.tagger").sampled == count
        gaps = Tagger.load(tmp_path / "small.tagger").scores(NEW)[:, 0] - index.scores("group 0", NEW)
    assert np.abs(gaps).mean() < 0.01


def test_a_larger_index_leaves_only_means_in_its_summary(file):
    sample = Tagger.load(file)._loaded.parsed.model.space.sample["global"]
    assert np.unique(sample, axis=0, return_counts=True)[1].min() >= 4


def test_bare_vectors_are_scored_too(file):
    tagger = Tagger.load(file)
    bare = tagger.scores(EVERYTHING.vectors[300:])
    assert np.mean((bare > 0.5) == (tagger.scores(NEW) > 0.5)) > 0.93
    mixed = tagger.scores([NEW[0], EVERYTHING.vectors[301], NEW[2]])
    assert mixed == pytest.approx(np.vstack([tagger.scores(NEW[0]), bare[1], tagger.scores(NEW[2])]), abs=1e-4)
    assert tagger.scores([]).shape == (0, 4)
    with pytest.raises(InvalidInput, match="24-d"):
        tagger.scores(np.ones((1, 5)))
    with pytest.raises(InvalidInput, match="cannot encode"):
        tagger.scores(picture("red"))


def test_pictures_in_every_form_and_in_a_pickle(colors, tmp_path):
    colors.export_concepts(tmp_path / "colors.tagger")
    tagger, new = Tagger.load(tmp_path / "colors.tagger", encoder=ColorEncoder()), picture("green", 99)
    new.save(tmp_path / "new.png")
    forms = [tmp_path / "new.png", str(tmp_path / "new.png"), (tmp_path / "new.png").read_bytes(), new]
    scores = tagger.scores([*forms, ColorEncoder().encode(new)])
    assert np.ptp(scores, axis=0).max() < 1e-4 and tagger.names[scores[0].argmax()] == "green"
    assert scores[0] == pytest.approx([colors.scores(name, new)[0] for name in tagger.names], abs=0.05)
    assert tagger.annotate(new, 1, min_score=0)[0].region == colors.annotate(new, 1, min_score=0)[0].region
    (tmp_path / "colors.tagger").unlink()
    assert pickle.loads(pickle.dumps(tagger)).scores(new) == pytest.approx(scores[:1], abs=1e-4)
    with pytest.raises(UnreadableImage):
        tagger.scores([new, b"not a picture"])


def test_the_file_names_nothing_private(colors, tmp_path):
    report = colors.export_concepts(tmp_path / "colors.tagger")
    assert (report.names, report.examples, report.hidden) == (["red", "blue", "green"], 3, 1)
    with zipfile.ZipFile(tmp_path / "colors.tagger") as members:
        content = b"".join(map(members.read, members.namelist()))
        for name in members.namelist():
            assert name.endswith((".json", ".jsonl")) or np.load(io.BytesIO(members.read(name))).dtype.kind in "fiub"
    assert not [word for word in ["secret", tmp_path.name, *colors.ids()] if word.encode() in content]
    assert colors.export_concepts(tmp_path / "named.tagger", "secret phrase").names == ["secret phrase"]


def test_what_cannot_be_exported_says_why(index, tmp_path):
    index.feedback("c", "i0", "i1")
    with pytest.raises(InvalidInput, match="private"):
        index.export_concepts(tmp_path / "c.tagger")
    index.define("c", method="lnp")
    with pytest.raises(InvalidInput, match="lnp"):
        index.export_concepts(tmp_path / "c.tagger", "c")
    assert not (tmp_path / "c.tagger").exists()


def test_another_encoder_is_refused(file):
    with pytest.raises(InvalidInput, match="reencode"):
        Tagger.load(file, encoder=ColorEncoder())


@pytest.mark.parametrize(("change", "cause"), [({"version": 99}, "Upgrade"), ({"model_version": -1}, "import this")])
def test_a_file_of_another_release_gives_the_remedy(file, tmp_path, change, cause):
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(tmp_path / "other.tagger", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(name, json.dumps(json.loads(content) | change) if name == "manifest.json" else content)
    with pytest.raises(InvalidInput, match=cause):
        Tagger.load(tmp_path / "other.tagger")


def test_a_damaged_or_other_file_is_refused(taught, file, tmp_path):
    (tmp_path / "cut.tagger").write_bytes(file.read_bytes()[:-100])
    with pytest.raises(Damaged):
        Tagger.load(tmp_path / "cut.tagger")
    taught.export(tmp_path / "whole.zip")
    with pytest.raises(InvalidInput, match="export-concepts"):
        Tagger.load(tmp_path / "whole.zip")
