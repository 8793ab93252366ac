"""Makes the tests' small checkpoints in transformers, and records what it computes with them."""

from __future__ import annotations

import json
import string
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import safe_open
from tokenizers.pre_tokenizers import ByteLevel

from tests import reference_inputs, small_models
from tools.benchmarks.peers.torch_models import Reference

_SHAPE = {"hidden_size": 96, "num_hidden_layers": 3, "num_attention_heads": 2}
_TOWER = _SHAPE | {"intermediate_size": 160}
_TEXT = _TOWER | {"max_position_embeddings": 24}
_MIDDLE_BLOCK = 2


def write_fixture() -> None:
    arrays: dict[str, Any] = {}
    for name in small_models.NAMES:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            kind, leading = _save(name, folder)
            description = _description(folder)
            reference = Reference(small_models.write(name, folder, description), kind)
            pictures = reference_inputs.pictures()
            if name == "naflex":  # it keeps a picture's proportions, which we do only for a square
                pictures = [picture.resize((200, 200)) for picture in pictures]
            arrays[f"{name}/description"] = json.dumps(description)
            arrays[f"{name}/images"] = reference.images(pictures)
            arrays[f"{name}/middle"] = reference.middle(pictures[0], _MIDDLE_BLOCK, leading)
            if (folder / "tokenizer.json").exists():
                arrays[f"{name}/texts"] = reference.texts(small_models.TEXTS)
    np.savez_compressed(small_models.FIXTURE, **arrays)


def _save(name: str, folder: Path) -> tuple[Any, int]:
    """Returns the class to load the model with, and the number of its tokens that are no patch."""
    t, tokenizer = transformers, None
    if name.startswith("clip"):
        vision = _TOWER | {"image_size": 64, "patch_size": 16, "projection_dim": 64}
        processor, leading = t.CLIPImageProcessorPil(size={"shortest_edge": 64}, crop_size=64), 1
        if name == "clip":
            tokenizer = _clip_tokenizer()
            text = _TEXT | {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.eos_token_id}
            model = t.CLIPModel(t.CLIPConfig(text_config=text, vision_config=vision, projection_dim=64))
        else:
            model = t.CLIPVisionModelWithProjection(t.CLIPVisionConfig(**vision, hidden_act="gelu")).half()
    elif name.startswith("siglip"):
        tokenizer, vision = _gemma_tokenizer(), _TOWER | {"image_size": 96, "patch_size": 7}
        config = t.SiglipConfig(text_config=_TEXT | {"vocab_size": len(tokenizer)}, vision_config=vision)
        processor, leading = t.SiglipImageProcessorPil(size={"height": 96, "width": 96}, resample=2), 0
        model = t.SiglipModel(config)
        if name == "siglip-classifier":
            model, tokenizer = t.SiglipForImageClassification(config).to(torch.bfloat16), None
    elif name == "naflex":
        model = t.Siglip2VisionModel(t.Siglip2VisionConfig(**_TOWER, num_patches=16))
        processor, leading = t.Siglip2ImageProcessorPil(max_num_patches=16), 0
    else:
        processor = t.BitImageProcessorPil(size={"shortest_edge": 100}, crop_size=84, image_std=[0.2, 0.3, 0.25])
        if name == "dinov2-swiglu":
            model, leading = t.Dinov2ForImageClassification(t.Dinov2Config(**_SHAPE, use_swiglu_ffn=True)), 1
        else:
            config = t.Dinov2WithRegistersConfig(**_SHAPE, num_register_tokens=2, patch_size=14)
            model, leading = t.Dinov2WithRegistersModel(config), 3
    model.save_pretrained(folder, max_shard_size="1MB" if name == "dinov2-registers" else "1GB")
    for part in filter(None, (processor, tokenizer)):
        part.save_pretrained(folder)
    return t.AutoModel if name.startswith("dinov2") else type(model), leading


def _clip_tokenizer() -> Any:
    letters = sorted(ByteLevel.alphabet())
    merges = [("r", "e"), ("re", "d</w>"), ("c", "a"), ("ca", "r</w>")]
    pieces = [*letters, *(f"{letter}</w>" for letter in letters), *map("".join, merges)]
    pieces += ["<|startoftext|>", "<|endoftext|>"]
    return transformers.CLIPTokenizer(vocab={piece: number for number, piece in enumerate(pieces)}, merges=merges)


def _gemma_tokenizer() -> Any:
    merges = [("\u2581", "c"), ("a", "r"), ("c", "a"), ("r", "e"), ("\u2581c", "ar"), ("\u2581", "re"), ("ca", "t")]
    pieces = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", *(f"<0x{byte:02X}>" for byte in range(256))]
    pieces += ["\u2581", *string.ascii_lowercase, *map("".join, merges)]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    options = {"add_bos_token": False, "add_eos_token": True, "padding_side": "right"}
    return transformers.GemmaTokenizer(vocab=vocabulary, merges=merges, **options)


def _description(folder: Path) -> dict[str, Any]:
    tensors = {}
    for path in sorted(folder.glob("*.safetensors")):
        with safe_open(path, "pt") as file:
            slices = {key: file.get_slice(key) for key in file.keys()}  # noqa: SIM118
            tensors[path.name] = {key: (own.get_dtype(), own.get_shape()) for key, own in slices.items()}
    return {"texts": {path.name: path.read_text("utf-8") for path in sorted(folder.glob("*.json"))}, "tensors": tensors}
