"""The ONNX graphs against a slow numpy transformer, on small random weights."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.special import erf, softmax

from mimsi_index.arrays import unit
from mimsi_index.encoders import build, graph, patches, regions, runtime, weights
from mimsi_index.encoders.architecture import Shape
from mimsi_index.encoders.nodes import Graph
from mimsi_index.encoders.runtime import Session
from mimsi_index.encoders.sources import BUILT_IN
from mimsi_index.encoders.weights import Affine, Block, Tower

WIDTH, TOKENS, BYTES = 128, 9, 48
SHAPE = Shape(WIDTH, layers=2, heads=2, activation="tanh", epsilon=1e-6)


def normal(random, *shape, scale=1.0):
    return (scale * random.standard_normal(shape)).astype(np.float32)


def linear(random, inputs, outputs):
    return Affine(normal(random, inputs, outputs, scale=inputs**-0.5), normal(random, outputs, scale=0.2))


def gain(random):
    return Affine(1 + normal(random, WIDTH, scale=0.2), normal(random, WIDTH, scale=0.2))


def random_tower(gelu="tanh"):
    random = np.random.default_rng(0)
    sizes = [(WIDTH, 3 * WIDTH), (WIDTH, WIDTH), (WIDTH, 4 * WIDTH), (4 * WIDTH, WIDTH)]
    layers = [[linear(random, *size) for size in sizes] for _ in range(2)]
    blocks = [Block(gain(random), qkv, out, gain(random), up, down) for qkv, out, up, down in layers]
    shape = replace(SHAPE, activation=gelu)
    return Tower(shape, linear(random, BYTES, WIDTH).weight, normal(random, TOKENS, WIDTH), blocks, gain(random))


def some_rows(count, seed=1, width=BYTES):
    return list(normal(np.random.default_rng(seed), count, 1, TOKENS, width))


def slow_linear(x, layer):
    return x @ layer.weight + layer.bias


def slow_norm(x, layer):
    centred = x - x.mean(axis=-1, keepdims=True)
    return centred / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-6) * layer.weight + layer.bias


def slow_gelu(x, kind):
    return x / 2 * (1 + (np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)) if kind == "tanh" else erf(x / 2**0.5)))


def slow_attention(queries, keys, values):
    heads = [slice(start, start + 64) for start in range(0, WIDTH, 64)]
    return np.hstack([softmax(queries[:, head] @ keys[:, head].T / 8, axis=1) @ values[:, head] for head in heads])


def slow_tokens(tower, rows):
    x = rows[0].astype(np.float64)
    x = (x if tower.projection is None else x @ tower.projection) + tower.positions
    for block in tower.blocks:
        x = x + slow_linear(slow_attention(*np.hsplit(slow_linear(slow_norm(x, block.norm1), block.qkv), 3)), block.out)
        x = x + slow_linear(
            slow_gelu(slow_linear(slow_norm(x, block.norm2), block.up), tower.shape.activation), block.down
        )
    return slow_norm(x, tower.norm)


@pytest.mark.parametrize("gelu", ["tanh", "erf"])
def test_an_image_model_equals_the_slow_transformer(gelu, tmp_path):
    tower, [rows] = random_tower(gelu), some_rows(1)
    (tmp_path / "tower.onnx").write_bytes(graph.token_model(Graph(tmp_path / "tower.weights"), tower))
    tokens, cosines = Session(tmp_path / "tower.onnx")(rows=rows)
    expected = slow_tokens(tower, rows)
    np.testing.assert_allclose(tokens, expected, atol=2e-5)
    np.testing.assert_allclose(cosines, unit(expected) @ unit(expected).T, atol=1e-5)


def test_a_text_model_reads_the_last_token():
    tower, [rows] = replace(random_tower(), projection=None), some_rows(1, width=WIDTH)
    head = linear(np.random.default_rng(2), WIDTH, WIDTH)
    [vector] = Session(graph.text_model(Graph(), tower, head))(rows=rows)
    np.testing.assert_allclose(vector, slow_linear(slow_tokens(tower, rows)[-1:], head), atol=2e-5)


def test_smoothing_keeps_the_function():
    tower, [rows] = random_tower(), some_rows(1)
    tokens, _ = Session(graph.token_model(Graph(), build.smoothed(tower, some_rows(4, seed=2))))(rows=rows)
    np.testing.assert_allclose(tokens, slow_tokens(tower, rows), atol=1e-4)


def test_smoothing_saves_int8_from_a_loud_channel():
    def loud(block):
        scale = np.r_[100, np.ones(WIDTH - 1)].astype(np.float32)
        norm, up = block.norm2, block.up
        up = Affine(up.weight / scale[:, None], up.bias)
        return replace(block, norm2=Affine(norm.weight * scale, norm.bias * scale), up=up)

    def error(model):
        tokens, _ = Session(graph.token_model(Graph(precision="int8"), model), unsigned=True)(rows=rows)
        return np.sqrt(np.mean((tokens - slow_tokens(tower, rows)) ** 2))

    tower, [rows] = random_tower(), some_rows(1)
    tower = replace(tower, blocks=[loud(block) for block in tower.blocks])
    assert error(build.smoothed(tower, some_rows(4, seed=2))) < 0.03 < 0.1 < error(tower)


def test_the_probe_tells_when_signed_weights_would_give_other_numbers(tmp_path):
    (tmp_path / "probe.onnx").write_bytes(graph.probe_model())
    model, [rows] = graph.token_model(Graph(precision="int8"), random_tower()), some_rows(1)
    signed, unsigned = (Session(model, unsigned=unsigned)(rows=rows)[0] for unsigned in (False, True))
    assert runtime.saturates(tmp_path / "probe.onnx") != np.allclose(signed, unsigned, atol=1e-5)


def test_a_region_is_pooled_as_if_the_other_tokens_were_absent(tmp_path):
    from safetensors.numpy import save_file

    random = np.random.default_rng(3)
    sizes = {"attention.out_proj": (WIDTH, WIDTH), "mlp.fc1": (WIDTH, 256), "mlp.fc2": (256, WIDTH)}
    layers = {name: linear(random, *size) for name, size in sizes.items()} | {"layernorm": gain(random)}
    qkv, probe, tokens = linear(random, WIDTH, 3 * WIDTH), normal(random, 1, 1, WIDTH), normal(random, TOKENS, WIDTH)
    tensors = {"probe": probe, "attention.in_proj_weight": qkv.weight.T, "attention.in_proj_bias": qkv.bias}
    for name, layer in layers.items():
        tensors |= {f"{name}.weight": layer.weight.T, f"{name}.bias": layer.bias}
    save_file({f"vision_model.head.{name}": array.copy() for name, array in tensors.items()}, tmp_path / "head")
    members = np.array([[True] * TOKENS, np.arange(TOKENS) < 4, np.arange(TOKENS) == 7])

    head = weights.siglip_pool(weights.Checkpoint([tmp_path / "head"]), SHAPE)
    pool = Session(graph.pool_model(Graph(), head, SHAPE))
    [vectors] = pool(tokens=tokens, masks=np.where(members, 0, -np.inf).astype(np.float32))

    for vector, region in zip(vectors, members, strict=True):
        _, keys, values = np.hsplit(slow_linear(tokens[region], qkv), 3)
        x = slow_attention(slow_linear(probe[0], qkv)[:, :WIDTH], keys, values)
        x = slow_linear(x, layers["attention.out_proj"])
        hidden = slow_gelu(slow_linear(slow_norm(x, layers["layernorm"]), layers["mlp.fc1"]), "tanh")
        np.testing.assert_allclose(vector, (x + slow_linear(hidden, layers["mlp.fc2"]))[0], atol=2e-5)


def test_regions_share_out_the_patches_and_box_an_object():
    tokens = np.zeros((14, 14, 2), np.float32)
    tokens[..., 0], tokens[2:6, 7:12] = 1, (0, 1)
    tokens = tokens.reshape(-1, 2)
    members = regions.token_groups(tokens @ tokens.T)
    assert len(members) == 6
    assert (members.sum(axis=0) == 1).all()
    inside = tokens[:, 1] == 1
    np.testing.assert_array_equal(members[members[:, inside].any(axis=1)].any(axis=0), inside)
    np.testing.assert_allclose(regions.boxes(inside[None], (0, 0, 1, 1)) * 14, [(7, 2, 12, 6)], atol=1e-5)


def test_boxes_of_a_cropping_model_are_fractions_of_the_whole_picture():
    everything = np.ones((1, 256), bool)
    [box] = regions.boxes(
        everything, patches.frame(BUILT_IN["dinov2"].architecture.framing, Image.new("RGB", (1024, 512)))
    )
    np.testing.assert_allclose(box, (144 / 512, 16 / 256, 368 / 512, 240 / 256))


@pytest.mark.parametrize(("grid", "count", "sizes"), [(14, 49, {4}), (7, 49, {1}), (27, 169, {4, 6, 9})])
def test_windows_share_out_the_patches(grid, count, sizes):
    windows = regions.windows(grid)
    assert (len(windows), set(windows.sum(axis=1))) == (count, sizes)
    assert (windows.sum(axis=0) == 1).all()


def test_like_windows_merge_and_the_box_goes_around_their_largest_part():
    windows = np.zeros((7, 7, 2), np.float32)
    windows[..., 0] = 1
    windows[1:3, 4:7] = windows[6, 0] = (0, 5)
    bag, boxes = regions.merged(windows.reshape(-1, 2))
    np.testing.assert_allclose(bag, np.eye(2))
    np.testing.assert_allclose(boxes[1] * 7, (4, 1, 7, 3), atol=1e-5)
