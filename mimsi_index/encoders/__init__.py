"""Image -> global vector and bag. Importing this package, or naming an encoder, loads no model."""

from __future__ import annotations

from typing import Any

from mimsi_index.encoders.protocol import CenteredTextEncoder, Encoder, Encoding, TextEncoder
from mimsi_index.errors import InvalidInput

__all__ = ["NAMES", "CenteredTextEncoder", "Encoder", "Encoding", "TextEncoder", "named"]

_MODEL_OPTIONS = ("model_dir", "precision", "providers")
_OPTIONS = {"siglip": _MODEL_OPTIONS, "dinov2": _MODEL_OPTIONS, "classic": ("features",)}
NAMES = tuple(_OPTIONS)


def named(name: str, **options: Any) -> Encoder:
    """The built-in encoder of that name. Its model is loaded when it is first used."""
    if name not in NAMES:
        raise InvalidInput(f"There is no encoder called {name!r}. Choose one of {', '.join(NAMES)}.")
    for option in options:
        if option not in _OPTIONS[name]:
            raise InvalidInput(f"The {name} encoder has no option {option!r}. It takes {', '.join(_OPTIONS[name])}.")
    if name == "classic":
        from .classic import ClassicEncoder

        return ClassicEncoder(**options)
    from .pretrained import Dinov2Encoder, SiglipEncoder

    return SiglipEncoder(**options) if name == "siglip" else Dinov2Encoder(**options)
