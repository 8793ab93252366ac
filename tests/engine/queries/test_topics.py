"""`topics` sorts a collection into named groups, without answers."""

import json

import numpy as np
import pytest

from mimsi_index import Index, InvalidInput, ModelUnavailable
from tests.collection import COLORS, Collection, ColorEncoder, picture


def groups_of(topics):
    return sorted(sorted(topic.ids) for topic in topics)


def true_groups(collection):
    return sorted(sorted(collection.members(group)) for group in np.unique(collection.groups))


@pytest.fixture
def colors(tmp_path):
    shown = {f"{color} {seed}": picture(color, 4 * seed + n) for n, color in enumerate(COLORS) for seed in range(12)}
    with Index.create(tmp_path / "colors.mimsi", ColorEncoder()) as index:
        index.add_images(shown, shown.values())
        yield index


def test_the_number_of_topics_is_chosen(index, collection):
    topics = index.topics()
    assert groups_of(topics) == true_groups(collection)
    assert [topic.name for topic in topics] == [f"topic {number}" for number in range(1, 7)]


@pytest.mark.parametrize("count", [1, 2, 9, 240])
def test_a_count_is_obeyed_and_every_image_has_one_topic(count, index, collection):
    topics = index.topics(count)
    sizes = [len(topic.ids) for topic in topics]
    assert len(topics) == count
    assert sizes == sorted(sizes, reverse=True)
    assert sorted(image for topic in topics for image in topic.ids) == sorted(collection.ids)


@pytest.mark.parametrize("metric", ["cosine", "l2"])
def test_images_beyond_the_sample_join_their_topic(metric, tmp_path):
    large = Collection.generate(4600, groups=5, noise=0.3)
    with Index.create(tmp_path / "large.mimsi", "vectors", metric=metric) as index:
        index.add_vectors(large.ids, large.vectors)
        assert groups_of(index.topics(5)) == true_groups(large)


def test_an_image_between_two_topics_is_not_typical(index, collection):
    first, second = (collection.vectors[collection.groups == group].mean(0) for group in (0, 1))
    between = 0.6 * first + 0.4 * second
    index.add_vectors(["between", "middle"], [between, first], [[between], [first]])
    (ids,) = (topic.ids for topic in index.topics(6) if "middle" in topic.ids)
    assert ids.index("middle") < 5 < 20 < ids.index("between")


def test_topics_follow_the_filter_and_later_changes(index, collection):
    assert groups_of(index.topics(where={"group": [1, 4]}, count=2)) == [sorted(collection.members(g)) for g in (1, 4)]
    assert index.topics(where={"group": 99}) == []
    index.topics()
    index.remove(["i0", "i1"])
    assert {image for topic in index.topics() for image in topic.ids} == set(collection.ids[2:])


def test_topics_are_named_by_the_words_that_fit(colors):
    for topics in colors.topics(4), colors.topics(4, words=[*COLORS, "nothing"]):
        assert [topic.name.split(",")[0] for topic in topics] == [topic.ids[0].split()[0] for topic in topics]


def test_names_are_distinct_even_with_too_few_words(colors):
    assert len({topic.name for topic in colors.topics(12, words=["red", "blue"])}) == 12


def test_a_topic_seeds_a_tag_and_a_class(colors):
    topics = colors.topics(4)
    sorting = colors.create_clusters("kinds", {topic.name: topic.ids[:3] for topic in topics})
    assert sorting.counts() == {topic.name: 12 for topic in topics}
    colors.label(dict.fromkeys(topics[0].ids[:3], "mine"))
    assert {hit.id for hit in colors.query("mine", k=12)} == set(topics[0].ids)


def test_topics_have_numbers_while_the_text_model_is_out_of_reach(colors):
    class Offline(ColorEncoder):
        def encode_text(self, texts):
            raise ModelUnavailable("No network.")

    with Index.open(colors.path, encoder=Offline()) as offline:
        assert offline.topics(4)[0].name == "topic 1"
        named = colors.topics(4)
        assert offline.topics(4) == named  # the words' vectors are stored


@pytest.mark.parametrize("count", [1, 2, 3, 9])
def test_tiny_and_uniform_collections(count, tmp_path):
    with Index.create(tmp_path / "tiny.mimsi", "vectors") as index:
        assert index.topics() == []
        index.add_vectors(range(count), np.ones((count, 8)))
        assert [len(topic.ids) for topic in index.topics() + index.topics(5)] == [count, count]


@pytest.mark.parametrize("arguments", [{"count": 0}, {"count": 1.5}, {"count": 10**6}, {"words": []}, {"words": [3]}])
def test_bad_arguments_are_refused(arguments, colors):
    with pytest.raises(InvalidInput):
        colors.topics(**arguments)


def test_the_command(index, mimsi):
    topics = index.topics()
    assert json.loads(mimsi("topics", index.path, "--json").stdout) == [vars(topic) for topic in topics]
    assert mimsi("topics", index.path, "--members", 2).stdout.split() == topics[1].ids
    assert "only 6 topics" in mimsi("topics", index.path, "--members", 7, code=1).output
    assert "reads no text" in mimsi("topics", index.path, "--word", "cat", code=1).output
