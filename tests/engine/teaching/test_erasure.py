"""After a purge or `forget`, and a compaction, nothing of what was erased is left in the index folder."""

import dataclasses
from types import SimpleNamespace

import pytest

from mimsi_index import Index, NotFound
from tests.collection import Collection, ColorEncoder, picture
from tools.soak.ledger import search_files_from


def found(index, secrets):
    """Reading LMDB's lock file here would drop this process's locks on it. It holds only numbers."""
    files = [file for file in index.path.rglob("*") if file.is_file() and file.name != "lock.mdb"]
    stored = b"".join(file.read_bytes() for file in files)
    return [secret for secret in secrets if (secret.encode() if isinstance(secret, str) else secret) in stored]


def learn_everything(index):
    """Make every kind of learned state."""
    for concept in index.concepts(hidden=True):
        index.query(concept.name, where={"album": "zoo"})
    index.prototype("published")
    index.suggest("tag")
    index.annotate("i9")
    for classes in index.cluster_sets():
        assert classes.counts() and len(classes.centers)
        classes.review("a")


def stored(index):
    with index._engine.read() as view:
        items = {bytes(key): bytes(value) for key, value in view.txn.sealed_items() if key != b"H"}
        files = sorted(file.read_bytes() for file in index.path.glob("search-*"))
        return items, files, dataclasses.replace(view.header, search=None, region_search=None)


@pytest.mark.parametrize("refreshed", [False, True])
def test_what_is_left_does_not_depend_on_what_was_erased(tmp_path, monkeypatch, refreshed):
    """Stronger than a search for bytes: it also sees vectors inside means, samples, prototypes and codes."""
    monkeypatch.setattr("mimsi_index.engine.judgments.log.time", SimpleNamespace(time=lambda: 1.0))
    collection = Collection.generate(150)

    def erased_again(seed):
        other, secret = Collection.generate(12, seed=seed), [f"secret {seed} {n}" for n in range(12)]
        with search_files_from(100), Index.create(tmp_path / f"{seed}.mimsi", encoder="vectors") as index:
            index.add_vectors(secret, other.vectors, other.bags, {"album": f"album {seed}"})
            collection.add_to(index)
            index.define("published", method="lnp")
            for concept in "tag", "published":
                index.label(dict.fromkeys((*secret[:4], "i0", "i6", "i12"), concept))
                index.feedback(concept, [], [secret[4], "i1", "i2"], regions={secret[4]: (0, 0, 1 / seed, 1)})
                index.feedback(concept, f"i{20 + seed}", f"i{30 + seed}", user=f"user {seed}")
            index.label({secret[5]: [], "i3": []}, complete=["tag"])
            index.feedback(f"phrase {seed}", f"i{seed}", user=f"user {seed}")
            index.feedback(relevant=f"i{seed}", like=secret[6])
            for method in "auto", "cm":
                classes = index.create_clusters(method, {"a": [secret[7], "i0"], "b": [secret[8], "i1"]}, method=method)
                classes.feedback("a", f"i{40 + seed}", user=f"user {seed}")
            index.remove(secret[9:])
            learn_everything(index)
            index.remove(secret, purge=True)
            index.forget(f"user {seed}")
            if refreshed:
                index.refresh()
            learn_everything(index)
            index.compact()
            assert index.verify() == []
            return stored(index)

    (items, *rest), (other_items, *other_rest) = erased_again(1), erased_again(2)
    assert [key for key in items | other_items if items.get(key) != other_items.get(key)] == []
    assert rest == other_rest


@pytest.mark.parametrize("state", ["present", "removed", "missing", "waiting"])
def test_no_byte_of_a_purged_file_is_left(tmp_path, state):
    class Other(ColorEncoder):
        identity = "test-colors/2"

    private = tmp_path / "pictures" / "hospital" / "diagnosis.png"
    private.parent.mkdir(parents=True)
    picture("red").save(private)
    for seed in range(8):
        picture("blue", seed).save(tmp_path / "pictures" / f"{seed}.png")
    with Index.create(tmp_path / "files.mimsi", ColorEncoder()) as index:
        index.add(tmp_path / "pictures")
        index.update(private, {"patient": "case-4711"})
        index.label({private: "red", tmp_path / "pictures" / "0.png": "blue"})
        index.annotate(private)
        image = index.get(private)
        with index._engine.read() as view:
            (record,) = [own for own in view.records(view.live_rows()) if own.id == image.id]
        secrets = [image.id, "hospital", "diagnosis", "case-4711", record.digest, record.fingerprint]
        secrets += [own.astype("<f2").tobytes() for own in (image.vector, image.bag)] + [image.vector.tobytes()]
        assert len(found(index, secrets)) >= 8
        if state == "removed":
            index.remove(private)
        elif state != "present":
            private.unlink()
            index.add(tmp_path / "pictures") if state == "missing" else index.reencode(Other())
        index.remove(image.id, purge=True)
        index.compact()
        assert found(index, secrets) == []
        assert len(index) == 8 and index.judgments("red") == [] and len(index.judgments("blue")) == 1
        assert index.verify() == []


def test_no_byte_of_a_purged_scene_is_left(tmp_path):
    (tmp_path / "survey").mkdir()
    picture("green", size=(128, 96)).save(scene := tmp_path / "survey" / "airfield.png")
    with Index.create(tmp_path / "tiles.mimsi", ColorEncoder()) as index:
        tiles = index.add(scene, tiles=32).ids
        with index._engine.read() as view:
            (record,) = view.records([0])
        secrets = [*tiles, "survey", "airfield", record.scene, record.digest, record.fingerprint]
        assert found(index, secrets) == secrets
        index.remove(tiles[:5])
        index.remove(tiles, purge=True)
        index.compact()
        assert found(index, secrets) == []


def test_no_byte_of_a_forgotten_user_is_left(tmp_path):
    with Index.create(tmp_path / "users.mimsi", ColorEncoder()) as index:
        index.add_images(range(6), [picture("red", seed) for seed in range(6)])
        index.feedback("red", 0, 1, user="stays")
        index.feedback("red", 1, 2, user="user-4711")
        index.feedback("red rash", 3, user="user-4711")
        index.undo(index.feedback("a withdrawn phrase", 3, user="user-4711"), user="stays")
        index.define("first name", prompt="a private prompt", user="user-4711")
        index.rename("first name", "second name", user="user-4711")
        index.feedback("a merged phrase", 4, user="user-4711")
        index.merge("a merged phrase", "red", user="user-4711")
        index.create_clusters("private set", {"class one": 0, "class two": 1}, user="user-4711")
        secrets = ["4711", "rash", "withdrawn", "private", "first name", "second name", "merged phrase", "class one"]
        assert found(index, secrets) == secrets
        assert index.forget("user-4711") == 8
        index.compact()
        assert found(index, secrets) == []
        assert [(own.id, own.relevant, own.user) for own in index.judgments("red")] == [
            ("0", True, "stays"),
            ("1", False, "stays"),
        ]
        assert {receipt.user for receipt in index.history()} == {"stays", None}
        assert index.verify() == []
        with pytest.raises(NotFound):
            index.forget("user-4711")


def test_no_byte_of_a_forgotten_concept_is_left(tmp_path):
    with Index.create(tmp_path / "phrases.mimsi", ColorEncoder()) as index:
        index.add_images(range(6), [picture("red", seed) for seed in range(6)])
        index.label({0: ["kept", "red rash"], 1: "a merged phrase"})
        merged = index.merge("a merged phrase", "red rash")
        index.forget_concept("Red Rash")
        index.compact()
        assert found(index, ["kept", "rash", "merged phrase"]) == ["kept"]
        index.undo(merged)
        assert [concept.name for concept in index.concepts(hidden=True)] == ["kept"]
        assert index.history()[0].concepts == ["kept"]
        assert index.verify() == []


def test_forgetting_a_user_keeps_what_others_built_on(index):
    index.define("shared", threshold=0.3, user="leaves")
    index.create_clusters("set", {"a": "i0", "b": "i1"}, user="leaves").label({"a": "i6", "b": "i7"}, user="stays")
    index.feedback("shared", "i0", user="stays")
    index.undo(index.feedback("shared", "i1", user="stays"), user="leaves")
    index.forget("leaves")
    assert [(concept.name, concept.threshold, concept.relevant) for concept in index.concepts()] == [("shared", 0.3, 1)]
    assert index.clusters("set").assign(["i6", "i7"]) == ["a", "b"]
    assert "i0" not in [judgment.id for judgment in index.clusters("set").judgments("a")]


def test_a_purged_id_comes_back_as_a_new_image(index, collection):
    receipt = index.feedback("x", ["i0", "i6"], "i1")
    index.remove(["i0", "i1"], purge=True)
    collection.add_to(index, [0, 1])
    index.undo(index.undo(receipt))
    assert [judgment.id for judgment in index.judgments("x")] == ["i6"]
