"""Published files -> a folder that holds a model ready to run. Takes some seconds, once a machine."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from mimsi_index.arrays import Matrix, Vector, unit
from mimsi_index.encoders import graph, patches, samples, smoothing, weights
from mimsi_index.encoders.cache import POOL, PROBE, TOWER
from mimsi_index.encoders.nodes import Graph
from mimsi_index.encoders.runtime import Session, saturates
from mimsi_index.encoders.sources import TOKENIZER, WEIGHTS
from mimsi_index.encoders.text import EMBEDDINGS, EVERYDAY_WORDS, NEUTRAL, Words


def part(name: str, published: Mapping[str, Path], folder: Path, *, int8: bool) -> None:
    """Fill the folder with "siglip-image", "siglip-text" or "dinov2-image"."""
    checkpoint = weights.Checkpoint(published[WEIGHTS])
    (folder / PROBE).write_bytes(graph.probe_model())
    if name == "siglip-text":
        shutil.copyfile(published[TOKENIZER], folder / TOKENIZER)
        _text_tower(checkpoint, folder, int8)
        np.save(folder / NEUTRAL, _neutral_text(folder))
    elif name == "siglip-image":
        _image_tower(weights.siglip_image(checkpoint), patches.SIGLIP, folder, int8)
        (folder / POOL).write_bytes(graph.pool_model(Graph(folder / "pool.weights"), weights.siglip_pool(checkpoint)))
    else:
        _image_tower(weights.dinov2_image(checkpoint), patches.DINOV2, folder, int8)


def smoothed(tower: weights.Tower, inputs: Iterable[Matrix]) -> weights.Tower:
    """An equivalent tower that suits int8, from what its layers see of these sample rows."""

    def blocks() -> Iterator[weights.Block]:
        embed = Session(graph.embedding_model(tower), prepack=False)
        states = [embed(rows=rows)[0] for rows in inputs]
        for block in tower.blocks:
            run, seen = Session(graph.block_model(tower, block), prepack=False), []
            for sample, tokens in enumerate(states):
                states[sample], *layers = run(tokens=tokens)
                seen.append([smoothing.summary(layer) for layer in layers])
            yield smoothing.smoothed(block, seen)

    return replace(tower, blocks=blocks())


def _image_tower(tower: weights.Tower, layout: patches.Patches, folder: Path, int8: bool) -> None:
    if int8:
        tower = smoothed(tower, map(layout.rows, samples.pictures()))
    (folder / TOWER).write_bytes(graph.image_model(Graph(folder / "tower.weights", int8=int8), tower))


def _text_tower(checkpoint: weights.Checkpoint, folder: Path, int8: bool) -> None:
    np.save(folder / EMBEDDINGS, weights.siglip_words(checkpoint).astype(np.float16 if int8 else np.float32))
    tower, head = weights.siglip_text(checkpoint), weights.siglip_head(checkpoint)
    if int8:
        tower = smoothed(tower, map(Words(folder).rows, samples.TEXTS))
    (folder / TOWER).write_bytes(graph.text_model(Graph(folder / "tower.weights", int8=int8), tower, head))


def _neutral_text(folder: Path) -> Vector:
    words, tower = Words(folder), Session(folder / TOWER, prepack=False, unsigned=saturates(folder / PROBE))
    return unit(np.concatenate([tower(rows=words.rows(word))[0] for word in EVERYDAY_WORDS.split()])).mean(axis=0)
