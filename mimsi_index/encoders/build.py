"""Published files -> a folder that holds a model ready to run. Takes some seconds, once a machine."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from mimsi_index.arrays import Matrix
from mimsi_index.encoders import graph, patches, samples, smoothing, weights
from mimsi_index.encoders.cache import POOL, PROBE, TOWER
from mimsi_index.encoders.nodes import Graph
from mimsi_index.encoders.runtime import Session
from mimsi_index.encoders.sources import TOKENIZER, WEIGHTS
from mimsi_index.encoders.text import EMBEDDINGS, Words


def part(name: str, published: Mapping[str, Path], folder: Path, *, int8: bool) -> None:
    """Fill the folder with "siglip-image", "siglip-text" or "dinov2-image"."""
    checkpoint = weights.Checkpoint(published[WEIGHTS])
    empty = Graph(folder / "tower.weights", int8=int8)
    if name == "siglip-text":
        shutil.copyfile(published[TOKENIZER], folder / TOKENIZER)
        np.save(folder / EMBEDDINGS, weights.siglip_words(checkpoint).astype(np.float16 if int8 else np.float32))
        tower, inputs = weights.siglip_text(checkpoint), map(Words(folder).rows, samples.TEXTS)
        model = graph.text_model(empty, smoothed(tower, inputs) if int8 else tower, weights.siglip_head(checkpoint))
    elif name == "siglip-image":
        model = _image_model(empty, weights.siglip_image(checkpoint), patches.SIGLIP, int8)
        (folder / POOL).write_bytes(graph.pool_model(Graph(folder / "pool.weights"), weights.siglip_pool(checkpoint)))
    else:
        model = _image_model(empty, weights.dinov2_image(checkpoint), patches.DINOV2, int8)
    (folder / TOWER).write_bytes(model)
    (folder / PROBE).write_bytes(graph.probe_model())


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


def _image_model(empty: Graph, tower: weights.Tower, layout: patches.Patches, int8: bool) -> bytes:
    return graph.image_model(empty, smoothed(tower, map(layout.rows, samples.pictures())) if int8 else tower)
