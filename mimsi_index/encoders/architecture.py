"""What a checkpoint's configuration files say about its model. Defaults are those of the transformers library."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from mimsi_index.errors import InvalidInput

Family = Literal["siglip", "clip", "dinov2"]
Activation = Literal["tanh", "erf", "sigmoid", "swiglu"]  # three forms of GELU, and DINOv2-giant's gated layer
Config = dict[str, Any]

CONFIG, PREPROCESSOR, TOKENIZER_CONFIG = "config.json", "preprocessor_config.json", "tokenizer_config.json"
_BICUBIC = 3

_FAMILIES: dict[str, Family] = {
    **dict.fromkeys(("siglip", "siglip_vision_model", "siglip2", "siglip2_vision_model"), "siglip"),
    **dict.fromkeys(("clip", "clip_vision_model"), "clip"),
    **dict.fromkeys(("dinov2", "dinov2_with_registers"), "dinov2"),
}
_ACTIVATIONS: dict[str, Activation] = {
    **dict.fromkeys(("gelu_pytorch_tanh", "gelu_new"), "tanh"),
    "gelu": "erf",
    "quick_gelu": "sigmoid",
}
_BASE = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12, "layer_norm_eps": 1e-6}
_VISION_DEFAULTS: dict[Family, Config] = {
    "siglip": _BASE | {"hidden_act": "gelu_pytorch_tanh", "patch_size": 16, "image_size": 224},
    "clip": _BASE | {"hidden_act": "quick_gelu", "patch_size": 32, "image_size": 224, "layer_norm_eps": 1e-5},
    "dinov2": _BASE | {"hidden_act": "gelu", "patch_size": 14, "image_size": 224},
}
_TEXT_DEFAULTS: dict[Family, Config] = {
    "siglip": _VISION_DEFAULTS["siglip"] | {"max_position_embeddings": 64},
    "clip": _VISION_DEFAULTS["clip"] | {"max_position_embeddings": 77, "hidden_size": 512, "num_attention_heads": 8},
}
_PREPROCESSOR_DEFAULTS: dict[Family, Config] = {
    "siglip": {"image_mean": [0.5] * 3, "image_std": [0.5] * 3},
    "clip": {
        "image_mean": [0.48145466, 0.4578275, 0.40821073],
        "image_std": [0.26862954, 0.26130258, 0.27577711],
        "do_center_crop": True,
    },
    "dinov2": {
        "image_mean": [0.485, 0.456, 0.406],
        "image_std": [0.229, 0.224, 0.225],
        "do_center_crop": True,
        "size": 256,
    },
}


@dataclass(frozen=True)
class Shape:
    """The settings of a transformer that its weights do not show."""

    width: int
    layers: int
    heads: int
    activation: Activation
    epsilon: float


@dataclass(frozen=True)
class Framing:
    """How a picture becomes a square of `side` pixels, cut into patches of `patch` pixels.

    With `shorter_side`, the model sees the middle of the picture scaled to that size; without, all of it, squeezed.
    `leading` tokens that are no patch come first. `mean` and `deviation` are in fractions of 255.
    """

    side: int
    patch: int
    leading: int
    shorter_side: int | None
    resampling: int
    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    @property
    def grid(self) -> int:
        return self.side // self.patch


@dataclass(frozen=True)
class Reading:
    """How a text becomes at most `length` tokens: any `start`, the text's pieces, `end`, and any `padding`."""

    length: int
    start: str | None
    end: str
    padding: str | None
    keeps_punctuation: bool


@dataclass(frozen=True)
class Architecture:
    family: Family
    image: Shape
    framing: Framing
    text: Shape | None = None
    reading: Reading | None = None

    @classmethod
    def of(cls, name: str, files: dict[str, Config]) -> Architecture:
        """From the contents of the three configuration files. Only `CONFIG` must be there."""
        family = family_of(name, files[CONFIG])
        try:
            return cls._parsed(family, files)
        except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
            raise InvalidInput(f"The configuration of {name} has a setting that cannot be used: {error}.") from None

    @classmethod
    def _parsed(cls, family: Family, files: dict[str, Config]) -> Architecture:
        config = files[CONFIG]
        vision = _VISION_DEFAULTS[family] | (config.get("vision_config") or config)
        if not vision.get("vision_use_head", True):
            raise ValueError("vision_use_head is off, so the model gives no vector for a whole image")
        if config["model_type"].startswith("siglip2"):  # NaFlex, which runs here on its square grid of positions
            vision["image_size"] = round(vision.get("num_patches", 256) ** 0.5) * vision["patch_size"]
        registers = config.get("num_register_tokens", 4) if config["model_type"] == "dinov2_with_registers" else 0
        framing = _framing(family, vision, files.get(PREPROCESSOR, {}), registers)
        if not has_text(config) or TOKENIZER_CONFIG not in files:
            return cls(family, _shape(vision), framing)
        text = _TEXT_DEFAULTS[family] | (config.get("text_config") or {})
        reading = _reading(family, int(text["max_position_embeddings"]), files[TOKENIZER_CONFIG])
        return cls(family, _shape(vision), framing, _shape(text), reading)


def family_of(name: str, config: Config) -> Family:
    kind = config.get("model_type")
    if not isinstance(kind, str) or kind not in _FAMILIES:
        raise InvalidInput(
            f"{name} has the architecture {kind!r}, but only SigLIP, SigLIP 2, CLIP and DINOv2 models can be used."
        )
    return _FAMILIES[kind]


def has_text(config: Config) -> bool:
    """A model that was fine-tuned as a classifier keeps the text tower's settings, but not its weights."""
    is_classifier = any(name.endswith("ForImageClassification") for name in config.get("architectures") or ())
    return config["model_type"] in ("siglip", "siglip2", "clip") and not is_classifier


def _shape(config: Config) -> Shape:
    if config["hidden_act"] not in _ACTIVATIONS:
        raise ValueError(f"the activation {config['hidden_act']!r}")
    activation: Activation = "swiglu" if config.get("use_swiglu_ffn") else _ACTIVATIONS[config["hidden_act"]]
    width, layers, heads = (int(config[key]) for key in ("hidden_size", "num_hidden_layers", "num_attention_heads"))
    if width % heads or layers < 2:
        raise ValueError(f"{layers} layers of width {width} with {heads} heads")
    return Shape(width, layers, heads, activation, float(config["layer_norm_eps"]))


def _framing(family: Family, vision: Config, preprocessor: Config, registers: int) -> Framing:
    given = {key: value for key, value in preprocessor.items() if value is not None}
    settings = _PREPROCESSOR_DEFAULTS[family] | given
    size = settings.get("size", vision["image_size"])
    crops = settings.get("do_center_crop") and not (isinstance(size, dict) and "height" in size)
    side = int(vision["image_size"])
    if family == "dinov2":  # its positions are resampled, so the preprocessor alone decides
        side = _length(settings.get("crop_size", 224) if settings.get("do_center_crop") else size)
    mean, deviation = (settings["image_mean"], settings["image_std"]) if settings.get("do_normalize", True) else (0, 1)
    patch = int(vision["patch_size"])
    if side // patch < 2:
        raise ValueError(f"patches of {patch} pixels in a picture of {side}")
    return Framing(
        side,
        patch,
        leading=0 if family == "siglip" else 1 + int(registers),
        shorter_side=max(side, _length(size)) if crops else None,
        resampling=int(settings.get("resample", _BICUBIC)),
        mean=_for_each_channel(mean),
        deviation=_for_each_channel(deviation),
    )


def _reading(family: Family, length: int, tokenizer: Config) -> Reading:
    def token(key: str, default: str) -> str:
        value = tokenizer.get(key) or default
        return str(value["content"] if isinstance(value, dict) else value)

    if family == "clip":
        end = token("eos_token", "<|endoftext|>")
        return Reading(length, token("bos_token", "<|startoftext|>"), end, None, keeps_punctuation=True)
    if tokenizer.get("tokenizer_class", "").startswith(("Gemma", "Siglip2")):
        return Reading(length, None, token("eos_token", "<eos>"), token("pad_token", "<pad>"), keeps_punctuation=True)
    return Reading(length, None, token("eos_token", "</s>"), token("pad_token", "</s>"), keeps_punctuation=False)


def _length(size: Any) -> int:
    return int(size.get("shortest_edge") or size["height"]) if isinstance(size, dict) else int(size)


def _for_each_channel(value: Any) -> tuple[float, ...]:
    red, green, blue = value if isinstance(value, list) else [value] * 3
    return float(red), float(green), float(blue)
