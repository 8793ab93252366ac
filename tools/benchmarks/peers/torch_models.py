"""The published models as transformers and PyTorch run them, in fp32: the peer for speed and fidelity."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
import transformers
from PIL import Image

from mimsi_index.arrays import Matrix, unit
from mimsi_index.encoders import sources

BATCH = 8
_SOURCES = {"siglip": sources.SIGLIP, "dinov2": sources.DINOV2}


class Reference:
    """Unit vectors from the model behind the encoder of that name, with the model's own preprocessing."""

    def __init__(self, name: str) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._name = name
        self._model = self._pretrained(transformers.AutoModel).eval()
        self._processor = self._pretrained(
            transformers.SiglipImageProcessorPil if name == "siglip" else transformers.BitImageProcessorPil
        )

    def pixels(self, image: Image.Image) -> torch.Tensor:
        return self._processor(image, return_tensors="pt")["pixel_values"]

    @torch.inference_mode()
    def batch(self, pixels: Sequence[torch.Tensor]) -> Matrix:
        tower = self._model.vision_model if self._name == "siglip" else self._model
        return unit(tower(pixel_values=torch.cat(list(pixels))).pooler_output.numpy())

    def images(self, images: Sequence[Image.Image]) -> Matrix:
        pixels = [self.pixels(image) for image in images]
        return np.concatenate([self.batch(pixels[at : at + BATCH]) for at in range(0, len(pixels), BATCH)])

    @torch.inference_mode()
    def texts(self, texts: Sequence[str]) -> Matrix:
        ids = self.tokenizer(list(texts), padding="max_length", truncation=True, return_tensors="pt")["input_ids"]
        return unit(self._model.text_model(input_ids=ids).pooler_output.numpy())

    @cached_property
    def tokenizer(self) -> transformers.PreTrainedTokenizerBase:
        return self._pretrained(transformers.AutoTokenizer)

    def _pretrained(self, kind: type):
        source = _SOURCES[self._name]
        return kind.from_pretrained(source.repository, revision=source.revision)
