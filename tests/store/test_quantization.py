"""Quantised regions and the middle layer: the codes themselves, and their life in an index."""

import zipfile

import numpy as np
import pytest
from scipy.linalg import hadamard

from mimsi_index import Damaged, Encoding, Index, InvalidInput
from mimsi_index.arrays import Bags, unit
from mimsi_index.store import quantization
from mimsi_index.store.keys import FIRST_LEARNED
from tests.collection import picture
from tests.folders import stored_bytes


def images(count, dimension=64, sizes=None):
    random = np.random.default_rng(0)
    loud = np.r_[8, np.ones(dimension - 1)]  # as some channels of a transformer are
    vectors = unit(random.standard_normal((count, dimension), np.float32))
    sizes = sizes or random.integers(1, 20, count)
    noise = [unit(random.standard_normal((size, dimension)) * loud).astype(np.float32) for size in sizes]
    bags = [unit(vector + own) for vector, own in zip(vectors, noise, strict=True)]
    return vectors, bags, random.normal(3, 1, (count, dimension)).astype(np.float32)


def coded(vectors, bags, bits):
    whole = Bags.of(bags)
    codes = quantization.encode_regions(whole, vectors, bits)
    return codes, quantization.decode_regions(Bags(codes, whole.offsets), vectors, bits)


class Compact:
    identity, metric, size, region_bits = "compact/1", "cosine", 8, 2

    def encode(self, image):
        vectors, bags, middle = images(1, sizes=[5])
        return Encoding(vectors[0] + np.asarray(image).mean() / 255, bags[0], middle=middle[0])


@pytest.fixture
def compact(tmp_path):
    vectors, bags, middle = images(30)
    with Index.create(tmp_path / "compact.mimsi", Compact()) as index:
        index.add_vectors(range(30), vectors, bags, middle=middle)
        yield index


@pytest.mark.parametrize(("bits", "least"), [(1, 0.88), (2, 0.96), (4, 0.996)])
def test_a_region_keeps_its_direction_its_length_and_its_cosine_to_the_image(bits, least):
    vectors, bags, _ = images(21, 768)
    _, decoded = coded(vectors, bags, bits)
    exact, owners = np.concatenate(bags), np.repeat(vectors, list(map(len, bags)), axis=0)
    assert np.vecdot(decoded, exact).mean() > least
    np.testing.assert_allclose(np.linalg.norm(decoded, axis=1), 1, atol=1e-3)
    np.testing.assert_allclose(np.vecdot(decoded, owners), np.vecdot(exact, owners), atol=1e-3)


def test_the_codes_mean_what_the_export_format_says():
    vectors, bags, _ = images(1)
    codes, decoded = coded(vectors, bags, 2)
    for code, region in zip(codes, decoded, strict=True):
        along, scale = np.frombuffer(code[:4], "<f2").astype(float)
        levels = [(-1.510, -0.4528, 0.4528, 1.510)[byte >> shift & 3] for byte in code[4:] for shift in (0, 2, 4, 6)]
        residual = (np.reshape(levels, (-1, 32)) @ hadamard(32) / 32**0.5).ravel()
        np.testing.assert_allclose(region, along * vectors[0] + scale * residual, atol=1e-6)


@pytest.mark.parametrize("bits", quantization.BITS)
def test_a_region_that_is_its_image_or_its_opposite_comes_back(bits):
    vectors = np.stack([np.eye(64)[0], np.full(64, 1 / 8), images(1)[0][0]]).astype(np.float32)
    bags = [np.stack([vector, -vector]) for vector in vectors]
    np.testing.assert_allclose(coded(vectors, bags, bits)[1], np.concatenate(bags), atol=1e-3)


def test_an_index_gives_back_what_it_was_given_up_to_the_codes(compact):
    _, bags, middle = images(30)
    image = compact.get(17)
    assert np.vecdot(image.bag, bags[17]).min() > 0.93
    np.testing.assert_allclose(image.middle, middle[17], atol=middle[17].max() / 250)
    assert compact.verify() == []


def test_an_export_and_an_import_lose_nothing_more(compact, tmp_path):
    compact.export(tmp_path / "export.zip")
    with Index.import_from(tmp_path / "copy.mimsi", tmp_path / "export.zip") as copy:
        for name in compact.ids():
            np.testing.assert_array_equal(copy.get(name).bag, compact.get(name).bag)
            np.testing.assert_array_equal(copy.get(name).middle, compact.get(name).middle)


@pytest.mark.parametrize("member", ["regions.npy", "middle.npy"])
def test_codes_that_are_no_numbers_are_not_imported(compact, tmp_path, member):
    compact.export(tmp_path / "export.zip")
    with zipfile.ZipFile(tmp_path / "export.zip") as old, zipfile.ZipFile(tmp_path / "bad.zip", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(name, content[:128] + b"\xff" * 4 + content[132:] if name.endswith(member) else content)
    with pytest.raises(Damaged, match=member):
        Index.import_from(tmp_path / "copy.mimsi", tmp_path / "bad.zip")


def test_an_image_may_come_without_a_bag_or_a_middle_layer(compact):
    vector = images(31)[0][-1]
    compact.add_vectors("bare", vector)
    bare = compact.get("bare")
    assert bare.middle is None
    np.testing.assert_allclose(bare.bag, [vector], atol=1e-3)
    compact.feedback("thing", relevant=["bare", 3], irrelevant=4)
    assert len(compact.query("thing", k=40)) >= 30
    assert compact.query(like=[vector, 3], k=3)
    with pytest.raises(InvalidInput, match="64-d middle layer"):
        compact.add_vectors("odd", vector, middle=np.ones(5))


def test_an_erased_images_middle_layer_leaves_the_disk(compact):
    trace = quantization.encode_middle(images(30)[2][7:8]).tobytes()
    assert trace in stored_bytes(compact)
    compact.remove(7, purge=True)
    compact.compact()
    assert trace not in stored_bytes(compact)


def test_a_hosts_own_bags_and_middle_layer_stay_floats(tmp_path):
    vectors, bags, middle = images(3)
    with Index.create(tmp_path / "own.mimsi", "vectors") as index:
        index.add_vectors(range(3), vectors, bags, middle=middle)
        np.testing.assert_allclose(index.get(1).bag, bags[1], atol=5e-4)
        np.testing.assert_array_equal(index.get(1).middle, middle[1])


def test_reencoding_brings_the_new_encoders_form(tmp_path):
    picture("red").save(tmp_path / "red.png")
    with Index.create(tmp_path / "own.mimsi", "classic") as index:
        index.add(tmp_path / "red.png")
        index.reencode(Compact())
        assert index.get(tmp_path / "red.png").middle.shape == (64,)
        assert index.verify() == []
        index.reencode("classic")
        assert index.get(tmp_path / "red.png").middle is None


def test_an_image_of_the_default_encoder_leaves_room_for_the_search_files_in_8_kb(tmp_path):
    sizes = []
    for count in 100, 600:
        vectors, bags, middle = images(count, 768, [16] * count)
        with Index.create(tmp_path / f"{count}.mimsi") as index:
            index.add_vectors(range(count), vectors, bags, middle=middle)
            with index._engine.read() as view:
                sizes.append(sum(len(value) for key, value in view.txn.sealed_items() if bytes(key) < FIRST_LEARNED))
    graph, search_files = 132, (768 + 8) + 16 * 72
    assert (sizes[1] - sizes[0]) / 500 + graph + search_files < 8000
