"""What may stand for an image in a call about many: ids of any kind, files, pictures and vectors."""

import dataclasses
import io
import uuid
from itertools import chain

import numpy as np
import pytest

from mimsi_index import InvalidInput, NotFound
from tests import library
from tests.collection import ColorEncoder, picture


@pytest.fixture
def photos(tmp_path):
    with library.build(tmp_path) as index:
        red, green, blue = (tmp_path / "photos" / "trip" / name for name in ("a.jpg", "b.jpg", "c.jpg"))
        index.label({red: "red", green: "green"}, complete=True)
        index.create_clusters("hue", {"red": red, "green": green, "blue": blue})
        yield index


def test_pictures_from_outside_mix_with_refs(photos, tmp_path):
    new, file = picture("red", 77), tmp_path / "new.png"
    new.save(file)
    forms = [file, new, file.read_bytes(), np.asarray(new), ColorEncoder().encode(new)]
    images = [photos.ids()[0], *forms, tmp_path / "photos" / "trip" / "b.jpg"]
    alone = [photos.annotate(image, min_score=0) for image in images]
    together = photos.annotate_many(images, min_score=0)
    for ours, theirs in zip(chain(*together), chain(*alone), strict=True):
        assert ours == dataclasses.replace(theirs, score=pytest.approx(theirs.score, abs=1e-4))

    scores = photos.scores("red", images)
    expected = [
        next((tag.score for tag in tags if (tag.concept, tag.cluster_set) == ("red", None)), 0) for tags in alone
    ]
    assert scores == pytest.approx(expected, abs=1e-4) and scores[-1] == 0
    hue = photos.clusters("hue")
    assert hue.assign(images) == [tags[-1].concept for tags in alone]
    assert hue.memberships(images) == pytest.approx(np.vstack([hue.memberships(own) for own in images]), abs=1e-4)
    for form in (*forms, io.BytesIO(file.read_bytes())):
        assert photos.scores("red", form) == pytest.approx(scores[1:2], abs=1e-4)
    assert len(photos) == len(library.FILES)


def test_vectors_are_not_taken_for_ids(index, collection):
    index.feedback("c", collection.members(0)[:3], collection.members(1)[:3])
    vectors = collection.vectors[[60, 61]]
    near, far = index.scores("c", vectors)
    assert near > far
    assert index.scores("c", vectors[0]) == pytest.approx([near], abs=1e-4) == index.scores("c", vectors[0].tolist())


def test_what_is_no_image_is_refused(photos, tmp_path):
    with pytest.raises(NotFound, match="no such file"):
        photos.scores("red", [tmp_path / "absent.png"])
    with pytest.raises(NotFound, match="pass a Path"):
        photos.annotate_many(["absent.png"])
    with pytest.raises(InvalidInput):
        photos.clusters("hue").assign([b"not a picture"])


def test_a_uuid_is_its_text(index, collection):
    image, owner = uuid.UUID(int=7), uuid.UUID(int=8)
    index.add_vectors(image, collection.vectors[:1], collection.bags[:1], {"owner": owner})
    index.label({image: "c"}, user=owner)
    assert image in index and index.ids({"owner": owner}) == index.ids({"$id": image}) == [str(image)]
    assert index.scores("c", [image]) == [1] and index.annotate(image)[0].source == "user"
    assert index.history(user=owner)[0].user == str(owner)
    assert index.query(like=image, k=1)
