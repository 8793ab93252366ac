"""Published files -> a folder that holds a model ready to run. Takes some seconds, once a machine."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import onnx

from mimsi_index.arrays import Matrix
from mimsi_index.encoders import graph, patches, samples, smoothing, weights
from mimsi_index.encoders.cache import POOL, PROBE, TOWER
from mimsi_index.encoders.runtime import Session
from mimsi_index.encoders.sources import TOKENIZER, WEIGHTS
from mimsi_index.encoders.text import EMBEDDINGS, Words

Published = Mapping[str, Path]


def siglip_image(published: Published, folder: Path, int8: bool) -> None:
    checkpoint = weights.Checkpoint(published[WEIGHTS])
    _image_tower(weights.siglip_image(checkpoint), patches.SIGLIP, folder, int8)
    _save(graph.pool_model(weights.siglip_pool(checkpoint)), folder / POOL)


def dinov2_image(published: Published, folder: Path, int8: bool) -> None:
    _image_tower(weights.dinov2_image(weights.Checkpoint(published[WEIGHTS])), patches.DINOV2, folder, int8)


def siglip_text(published: Published, folder: Path, int8: bool) -> None:
    checkpoint = weights.Checkpoint(published[WEIGHTS])
    shutil.copyfile(published[TOKENIZER], folder / TOKENIZER)
    embeddings = checkpoint["text_model.embeddings.token_embedding.weight"]
    np.save(folder / EMBEDDINGS, embeddings.astype(np.float16 if int8 else np.float32))
    tower = weights.siglip_text(checkpoint)
    if int8:
        tower = _smoothed(tower, map(Words(folder).rows, samples.TEXTS))
    _save_tower(graph.text_model(tower, checkpoint.affine("text_model.head"), int8=int8), folder)


PARTS = {("siglip", "image"): siglip_image, ("siglip", "text"): siglip_text, ("dinov2", "image"): dinov2_image}


def _image_tower(tower: weights.Tower, layout: patches.Patches, folder: Path, int8: bool) -> None:
    if int8:
        tower = _smoothed(tower, map(layout.rows, samples.pictures()))
    _save_tower(graph.image_model(tower, int8=int8), folder)


def _smoothed(tower: weights.Tower, inputs: Iterable[Matrix]) -> weights.Tower:
    session = Session(graph.calibration_model(tower).SerializeToString(), prepack=False)
    seen = [[smoothing.summary(layer) for layer in session(rows=rows)] for rows in inputs]
    return smoothing.smoothed(tower, seen)


def _save_tower(model: onnx.ModelProto, folder: Path) -> None:
    _save(model, folder / TOWER)
    onnx.save_model(graph.probe_model(), folder / PROBE)


def _save(model: onnx.ModelProto, file: Path) -> None:
    onnx.save_model(model, file, save_as_external_data=True, location=f"{file.stem}.weights")
