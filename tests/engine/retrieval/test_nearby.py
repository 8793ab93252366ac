"""Approximate search on indexes that are large enough to need it."""

import numpy as np
import pytest

from mimsi_index import Index
from mimsi_index.arrays import unit
from mimsi_index.neighbors.graph import EXACT_LIMIT
from tests.collection import Collection

COUNT = EXACT_LIMIT + 800


def ids(hits):
    return [hit.id for hit in hits]


@pytest.fixture(scope="module")
def blurred(tmp_path_factory):
    """Groups that overlap, so that a wider search finds what a narrow one misses."""
    collection = Collection.generate(COUNT, dimension=384, groups=50, noise=3)
    with Index.create(tmp_path_factory.mktemp("blurred") / "index", "vectors") as index:
        collection.add_to(index)
        index.feedback(like="i9", relevant="i59", irrelevant="i10")
        index.feedback("c", relevant=["i1", "i51"], irrelevant="i2")
        yield index


@pytest.mark.parametrize(
    "asked",
    [
        {"like": "i0"},
        {"like": np.random.default_rng(1).normal(size=384)},
        {"like": "i1", "where": {"album": "zoo"}},
        {"like": "i2", "box": (0, 0, 0.3, 1)},
        {"like": "i3", "group_by": "group", "per_group": 12},
        {"like": ["i4", "i54"], "unlike": "i5"},
        {"like": "i6", "none_of": "c"},
        {"like": "i9"},
    ],
    ids=["image", "vector", "filter", "box", "groups", "several", "combined", "taught"],
)
def test_pages_join_into_the_whole_list(blurred, asked):
    whole = ids(blurred.query(k=600, **asked))
    assert len(set(whole)) == 600
    for offset, k in (0, 7), (7, 13), (20, 20), (90, 20), (140, 20), (490, 30):
        assert ids(blurred.query(k=k, offset=offset, **asked)) == whole[offset : offset + k]


def test_the_pages_reach_every_image_once(blurred):
    pages = [ids(blurred.query(like="i0", k=4000, offset=offset)) for offset in (0, 4000, 8000)]
    assert sorted(name for page in pages for name in page) == sorted(blurred.ids())


@pytest.mark.parametrize("metric", ["cosine", "l2"])
def test_a_text_vector_finds_its_images_in_any_cell(tmp_path, metric):
    """As with CLIP, texts lie far from all images, and name a rare detail that does not decide an image's cell."""
    random = np.random.default_rng(0)
    looks, details, (image_side, text_side) = (unit(random.normal(size=(n, 768))) for n in (100, 30, 2))
    images = image_side + looks[random.integers(100, size=COUNT + 100)]
    images[-300:] += 0.4 * details.repeat(10, axis=0)  # the last ten details arrive late
    images = unit(images + 0.4 * unit(random.normal(size=images.shape)))
    with Index.create(tmp_path / "index", "vectors", metric=metric) as index:
        index.add_vectors(range(COUNT), images[:COUNT])
        index.add_vectors(range(COUNT, len(images)), images[COUNT:])
        index.add_vectors(range(1000), images[999::-1])  # enough changes to put the late ones into the search file
        images[:1000] = images[999::-1].copy()
        for text in unit(text_side + details + 0.2 * looks[:30]):
            true = set(map(str, np.argsort(-images @ text)[:10]))
            assert len(true & set(ids(index.query(like=text, k=10)))) >= 9


@pytest.mark.parametrize(("seed", "noise"), [(5, 0), (7, 0), (8, 0.02)])
def test_a_large_group_of_copies_is_found(tmp_path, seed, noise):
    collection, random = Collection.generate(COUNT, 64, 50, seed, 0.7), np.random.default_rng(seed)
    copies, points = random.choice(COUNT, 4000, replace=False), collection.vectors
    points[copies] = points[copies[0]] + noise * random.normal(size=(4000, 64))
    alike = collection.groups == collection.groups[copies[0]]
    yes, no = (np.setdiff1d(np.flatnonzero(side), copies).tolist() for side in (alike, ~alike))
    with Index.create(tmp_path / "index", "vectors") as index:
        index.add_vectors(range(COUNT), points)
        for like in int(copies[0]), points[copies[0]], copies[:2].tolist():
            assert {int(hit.id) for hit in index.query(like=like, k=500)} <= set(copies)
        index.feedback("with a copy", [int(copies[0]), *yes[:2]], no[:3])
        index.feedback("without one", yes[:30], no[:30])
        for name in "with a copy", "without one":
            scores = index.scores(name, index.ids())
            bar = np.sort(scores[scores < 1])[-100] - (0.005 if noise else 1e-5)
            assert len(index.query(name, k=100, min_score=bar, unjudged=True)) >= 97, name


@pytest.mark.parametrize("count", [400, COUNT])
def test_a_yes_on_any_copy_spreads_to_the_others(tmp_path, count):
    points, copies = Collection.generate(count).vectors, range(count // 2, count)
    points[copies] = points[-1]
    with Index.create(tmp_path / "index", "vectors") as index:
        index.add_vectors(range(count), points)
        index.define("copy", method="lnp")
        index.feedback("copy", copies[77], [0, 1, 2])
        assert index.scores("copy", copies).min() > 0.9
