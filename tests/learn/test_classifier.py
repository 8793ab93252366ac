import numpy as np

from mimsi_index.arrays import unit
from mimsi_index.learn import classifier, spectral_embedding
from mimsi_index.learn.spectral_embedding import SpectralEmbedding
from tests.collection import Collection


def predicted(sample, examples, labels, vectors):
    embedding, yes = SpectralEmbedding.fit(sample), np.eye(max(labels) + 1, dtype=bool)[labels]
    return classifier.fit(embedding, embedding.embed(examples), yes, ~yes).scores(embedding.embed(vectors)).argmax(1)


def test_a_few_seeds_separate_two_rings():
    random, ring = np.random.default_rng(0), np.arange(600) % 2
    angles = random.uniform(0, 2 * np.pi, 600)
    points = (1 + 2 * ring)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    points = (points + random.normal(0, 0.1, points.shape)).astype(np.float32)
    assert (predicted(points, points[:8], ring[:8], points) == ring).mean() > 0.95


def test_a_class_that_the_sample_misses_is_still_found():
    images = Collection.generate(600, dimension=16)
    found = predicted(images.vectors[images.groups > 0], images.vectors[:30], images.groups[:30], images.vectors)
    assert (found[images.groups == 0] == 0).mean() > 0.8
    assert (found == images.groups)[images.groups > 0].mean() > 0.97


def test_wrong_answers_and_a_wild_vector_are_outvoted():
    images = Collection.generate(600)
    labels, vectors = images.groups[:30].copy(), images.vectors.copy()
    labels[:6], vectors[-1] = np.roll(labels[:6], 1), 1e12
    assert (predicted(vectors, vectors[:30], labels, vectors) == images.groups).mean() > 0.99


def test_rejections_alone_move_a_group():
    images = Collection.generate(300, groups=3)
    embedding, yes = SpectralEmbedding.fit(images.vectors), np.eye(300, 2, dtype=bool)
    no = yes[:, ::-1].copy()

    def third_group():
        judged = no.any(1)
        model = classifier.fit(embedding, embedding.points[judged], yes[judged], no[judged])
        return model.scores(embedding.points[images.groups == 2]).argmax(1)

    taker = np.bincount(third_group()).argmax()
    no[[2, 5, 8], taker] = True
    assert (third_group() != taker).all()


def test_coordinates_match_the_exact_diffusion():
    graph = spectral_embedding._graph(unit(Collection.generate(400, dimension=4).vectors))
    degrees = graph.sum(axis=1).astype(float)
    values, modes = np.linalg.eigh(graph.toarray() / np.sqrt(np.outer(degrees, degrees)))
    exact, coordinates = (
        unit(modes[:, -65:-1] / (1 + spectral_embedding._LEAK - values[-65:-1])),
        spectral_embedding._diffusion_coordinates(graph),
    )
    assert np.abs(coordinates @ coordinates.T - exact @ exact.T).mean() < 0.02


def test_the_working_set_keeps_rare_classes_and_recent_answers(monkeypatch):
    monkeypatch.setattr(classifier, "_MOST_JUDGED", 5)
    yes = np.eye(3, dtype=bool)[[1, 2, 0, 0, 0, 0, 0, 0], :2]
    assert classifier.working_set(yes, np.arange(8)).tolist() == [0, 1, 5, 6, 7]


def test_near_duplicates_do_not_fill_a_page():
    points = np.eye(4, dtype=np.float32)[[0, 0, 0, 1, 2, 3]]
    assert classifier.varied(points, np.float32([0, 0.1, 0.2, 0.5, 9, 0.7]), 3).tolist() == [0, 3, 5]
