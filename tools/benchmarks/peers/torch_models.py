"""Published models as transformers runs them: in PyTorch, the reference for fidelity, and in OpenVINO, for speed."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from mimsi_index.arrays import Matrix, unit
from mimsi_index.encoders import sources


class Reference:
    """Unit vectors from the model of a built-in encoder, a hub name or a folder, with its own preprocessing."""

    def __init__(self, name: str | Path, kind: Any = transformers.AutoModel, **processing: Any) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        source = sources.BUILT_IN.get(str(name))
        self._place = (name, None) if source is None else (source.repository, source.revision)
        self._processing = processing
        self.model = self._pretrained(kind, dtype=torch.float32).eval()

    @cached_property
    def processor(self) -> Any:
        """The Pillow form of the model's processor, which needs no torchvision."""
        settings, _ = transformers.ImageProcessingMixin.get_image_processor_dict(
            self._place[0], revision=self._place[1]
        )
        kind = getattr(transformers, settings["image_processor_type"].removesuffix("Pil") + "Pil")
        return self._pretrained(kind, **self._processing)

    @cached_property
    def tokenizer(self) -> transformers.PreTrainedTokenizerBase:
        return self._pretrained(transformers.AutoTokenizer)

    def pixels(self, image: Image.Image) -> torch.Tensor:
        return self.processor(image, return_tensors="pt")["pixel_values"]

    @torch.inference_mode()
    def images(self, images: Sequence[Image.Image]) -> Matrix:
        return unit(np.concatenate([self.pooled(**self._inputs(image)).numpy() for image in images]))

    @torch.inference_mode()
    def middle(self, image: Image.Image, block: int, leading: int) -> Matrix:
        """The mean of the patches' unit tokens after a block."""
        states = self._image_tower(**self._inputs(image), output_hidden_states=True).hidden_states
        return unit(states[block][0, leading:].numpy()).mean(axis=0)

    @torch.inference_mode()
    def texts(self, texts: Sequence[str]) -> Matrix:
        """In lower case, as SigLIP 2 was trained; the other models' tokenizers do that themselves."""
        length = self.model.config.text_config.max_position_embeddings
        options = {"padding": "max_length", "max_length": length, "truncation": True, "return_tensors": "pt"}
        ids = self.tokenizer([text.lower() for text in texts], **options)["input_ids"]
        pooled = self.model.text_model(input_ids=ids).pooler_output
        return unit(getattr(self.model, "text_projection", torch.nn.Identity())(pooled).numpy())

    def pooled(self, pixel_values: torch.Tensor, **more: torch.Tensor) -> torch.Tensor:
        output = self._image_tower(pixel_values=pixel_values, **more).pooler_output
        return getattr(self.model, "visual_projection", torch.nn.Identity())(output)

    @property
    def _image_tower(self) -> Any:
        return getattr(self.model, "vision_model", self.model)

    def _inputs(self, image: Image.Image) -> dict[str, torch.Tensor]:
        return dict(self.processor(image, return_tensors="pt"))

    def _pretrained(self, kind: Any, **options: Any) -> Any:
        return kind.from_pretrained(self._place[0], revision=self._place[1], **options)


class _ImageTower(torch.nn.Module):
    def __init__(self, reference: Reference) -> None:
        super().__init__()
        self.tower = getattr(reference.model, "vision_model", reference.model)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.tower(pixel_values=pixels).pooler_output


def in_openvino(reference: Reference, example: Image.Image) -> Callable[[Matrix], Matrix]:
    """The image tower in bf16, with a stream a core and static shapes. Call it from one thread a core."""
    openvino, pixels = importlib.import_module("openvino"), reference.pixels(example)
    with torch.no_grad():
        model = openvino.convert_model(_ImageTower(reference).eval(), example_input=pixels, input=list(pixels.shape))
    settings = {"INFERENCE_PRECISION_HINT": "bf16", "NUM_STREAMS": torch.get_num_threads(), "ENABLE_CPU_PINNING": False}
    compiled = openvino.Core().compile_model(
        model, "CPU", settings | {"INFERENCE_NUM_THREADS": torch.get_num_threads()}
    )
    idle = [compiled.create_infer_request() for _ in range(2 * torch.get_num_threads())]

    def run(pixels: Matrix) -> Matrix:
        request = idle.pop()
        try:
            return np.array(request.infer(pixels)[0])
        finally:
            idle.append(request)

    return run
