"""Published files -> a folder that holds a model ready to run. Takes some seconds, once a machine."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from mimsi_index.arrays import Matrix, Vector, unit
from mimsi_index.encoders import graph, patches, samples, smoothing, text, tokenizing, weights
from mimsi_index.encoders.architecture import Architecture
from mimsi_index.encoders.cache import POOL, PROBE, TOWER
from mimsi_index.encoders.nodes import Graph
from mimsi_index.encoders.runtime import Session, saturates
from mimsi_index.encoders.sources import TOKENIZER
from mimsi_index.errors import MimsiError, ModelUnavailable


def image_part(model: Architecture, published: Mapping[str, Path], folder: Path, precision: str, version: int) -> None:
    checkpoint, framing = _begin(published, folder), model.framing
    tower = weights.image_tower(checkpoint, model)
    if tower.positions.shape != (framing.leading + framing.grid**2, model.image.width):
        raise ValueError(f"the configuration calls for {framing.grid} x {framing.grid} patches")
    if precision == "int8":
        inputs = (patches.rows(framing, picture, patches.frame(framing, picture)) for picture in samples.pictures())
        tower = smoothed(tower, inputs, smoothing.PLAIN if version == 1 else smoothing.IMAGES)
    nodes = Graph(folder / "tower.weights", precision)
    content = graph.token_model(nodes, tower) if version == 1 else graph.image_model(nodes, tower, framing.leading)
    (folder / TOWER).write_bytes(content)
    nodes, shape = Graph(folder / "pool.weights"), model.image
    if model.family == "siglip":
        (folder / POOL).write_bytes(graph.pool_model(nodes, weights.siglip_pool(checkpoint, shape), shape))
    elif model.family == "clip":
        (folder / POOL).write_bytes(graph.class_pool_model(nodes, weights.clip_pool(checkpoint, shape), shape))


def text_part(model: Architecture, published: Mapping[str, Path], folder: Path, precision: str) -> None:
    assert model.reading is not None
    checkpoint = _begin(published, folder)
    tokenizing.prepare(published[TOKENIZER], folder)
    text.save_table(folder, weights.words(checkpoint), np.float32 if precision == "fp32" else np.float16)
    words, tower = text.Words(folder, model.reading), weights.text_tower(checkpoint, model)
    if precision == "int8":
        tower = smoothed(tower, map(words.rows, samples.TEXTS))
    head = weights.text_head(checkpoint, model)
    (folder / TOWER).write_bytes(graph.text_model(Graph(folder / "tower.weights", precision), tower, head))
    np.save(folder / text.NEUTRAL, _neutral_text(folder, words))


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Files that disagree with each other fail somewhere inside numpy, onnxruntime or the tokenizer."""
    try:
        yield
    except (MimsiError, OSError, MemoryError):
        raise
    except Exception as error:
        reason = f"{type(error).__name__}: {error}".strip().partition("\n")[0][:200]
        raise ModelUnavailable(f"The files of {name} do not match each other ({reason}).") from error


def smoothed(
    tower: weights.Tower, inputs: Iterable[Matrix], recipe: smoothing.Recipe = smoothing.PLAIN
) -> weights.Tower:
    """An equivalent tower that suits int8, from what its layers see of these sample rows."""

    def blocks() -> Iterator[weights.Block]:
        embed = Session(graph.embedding_model(tower), prepack=False)
        states = [embed(rows=rows)[0] for rows in inputs]
        for number, block in enumerate(tower.blocks):
            run, seen = Session(graph.block_model(tower, block), prepack=False), []
            for sample, tokens in enumerate(states):
                states[sample], *layers = run(tokens=tokens)
                seen.append([smoothing.summary(layer) for layer in layers])
            yield replace(smoothing.smoothed(block, seen, recipe), precise=number < recipe.precise_blocks)

    return replace(tower, blocks=blocks())


def _begin(published: Mapping[str, Path], folder: Path) -> weights.Checkpoint:
    (folder / PROBE).write_bytes(graph.probe_model())
    return weights.Checkpoint([path for name, path in published.items() if name != TOKENIZER])


def _neutral_text(folder: Path, words: text.Words) -> Vector:
    tower = Session(folder / TOWER, prepack=False, unsigned=saturates(folder / PROBE))
    return unit(np.concatenate([tower(rows=words.rows(word))[0] for word in text.EVERYDAY_WORDS.split()])).mean(axis=0)
