"""Random sequences of calls against a plain model of the facts: the guarantees hold after every step."""

import random
from collections import Counter

import numpy as np
import pytest

from mimsi_index import Index, MimsiError
from tests.collection import Collection

CONCEPTS = ("a", "b")
USERS = (None, "u1", "u2")


class Model:
    """The facts, kept the slow and obvious way."""

    def __init__(self):
        self.places = {}  # id -> the place in the collection whose vectors it has now
        self.removed = {}  # the same for removed images, which go on teaching
        self.log = {}  # receipt -> (concept, user, {id: True, False or None}) or the receipt it undoes

    def stands(self, receipt):
        return not any(entry == receipt and self.stands(later) for later, entry in self.log.items())

    def answers(self):
        return [entry for receipt, entry in self.log.items() if isinstance(entry, tuple) and self.stands(receipt)]

    def verdicts(self, concept):
        votes = {}
        for name, user, answers in self.answers():
            for image, answer in answers.items() if name == concept else ():
                votes.setdefault(image, {}).pop(user, None)
                if answer is not None:
                    votes[image][user] = answer
        found = {}
        for image, own in votes.items():
            if own:
                tally = Counter(own.values())
                found[image] = tally[True] > tally[False] if tally[True] != tally[False] else list(own.values())[-1]
        return found


def add(index, collection, places):
    own = list(places.values())
    index.add_vectors(list(places), collection.vectors[own], [collection.bags[place] for place in own])


def step(index, model, collection, chance):
    present = sorted(model.places)
    action = chance.choice(["add", "remove", "judge", "judge", "judge", "undo", "fail"]) if len(present) > 8 else "add"
    if action == "add":
        images = chance.sample(collection.ids[:90], chance.choice([1, 1, 2, 20]))
        places = dict(
            zip(images, chance.sample(sorted(set(range(400)) - set(model.places.values())), 20), strict=False)
        )
        add(index, collection, places)
        model.places |= places
    elif action == "remove":
        for image in (images := chance.sample(present, chance.choice([1, 3]))):
            model.removed[image] = model.places.pop(image)
        index.remove(images)
    elif action == "judge":
        concept, user = chance.choice(CONCEPTS), chance.choice(USERS)
        answers = {image: chance.choice([True, True, False, False, None]) for image in chance.sample(present[:25], 4)}
        yes, no, clear = ([image for image, own in answers.items() if own is kind] for kind in (True, False, None))
        model.log[index.feedback(concept, yes, no, clear=clear, user=user).id] = concept, user, answers
    elif action == "undo" and (standing := [receipt for receipt in model.log if model.stands(receipt)]):
        target = chance.choice(standing)
        model.log[index.undo(target).id] = target
    elif action == "fail":
        with pytest.raises(MimsiError):
            index.feedback("a", [present[0], "no such image"])


def check(index, model):
    assert sorted(index.ids()) == sorted(model.places)
    assert [receipt.id for receipt in index.history()] == list(model.log)
    for concept in {name for name, _, _ in model.answers()}:
        verdicts = model.verdicts(concept)
        assert {j.id: j.relevant for j in index.judgments(concept)} == verdicts
        hits = index.query(concept, k=1000)
        ranked = [hit.id for hit in hits]
        relevant = {image for image in model.places if verdicts.get(image)}
        assert set(ranked[: len(relevant)]) == relevant
        assert sorted(ranked) == sorted(image for image in model.places if verdicts.get(image) is not False)
        np.testing.assert_allclose(index.scores(concept, ranked), [hit.score for hit in hits], atol=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_guarantees_hold_and_a_refresh_equals_a_fresh_build(tmp_path, seed):
    collection, model, chance = Collection.generate(400, seed=seed), Model(), random.Random(seed)
    handles = [Index.create(tmp_path / "used", encoder="vectors"), Index.open(tmp_path / "used")]
    for _ in range(60):
        step(chance.choice(handles), model, collection, chance)
        if chance.random() < 0.15:
            handles.pop(0).close()
            handles.append(Index.open(tmp_path / "used"))
        check(chance.choice(handles), model)

    used, images = handles[0], sorted(model.places)
    used.refresh()
    assert used.verify() == []
    with Index.create(tmp_path / "fresh", encoder="vectors") as fresh:
        add(fresh, collection, dict(sorted((model.removed | model.places).items())))
        taught = {concept: verdicts for concept in CONCEPTS if (verdicts := model.verdicts(concept))}
        for concept, verdicts in taught.items():
            fresh.feedback(
                concept, *([image for image, own in verdicts.items() if own is kind] for kind in (True, False))
            )
        fresh.remove(model.removed.keys() - model.places.keys())
        fresh.refresh()
        for concept in taught:
            np.testing.assert_allclose(used.scores(concept, images), fresh.scores(concept, images), atol=2e-3)
    for handle in handles:
        handle.close()
