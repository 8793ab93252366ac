"""Image -> global vector and bag. Importing this package, or naming an encoder, loads no model."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mimsi_index.encoders.protocol import CenteredTextEncoder, Encoder, Encoding, TextEncoder
from mimsi_index.errors import InvalidInput
from mimsi_index.paths import expanded

__all__ = ["DEFAULT", "NAMES", "CenteredTextEncoder", "Encoder", "Encoding", "TextEncoder", "download", "named"]

DEFAULT = "siglip2"
_MODEL_OPTIONS = ("model_dir", "precision", "providers", "detail")
_OPTIONS = dict.fromkeys(("siglip2", "siglip", "dinov2"), _MODEL_OPTIONS) | {"classic": ("features",)}
_FOLDER_OPTIONS = (*_MODEL_OPTIONS, "revision")
_HUB_OPTIONS = ("precision", "providers", "detail", "revision")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
NAMES = tuple(_OPTIONS)


def named(name: str | os.PathLike[str], **options: Any) -> Encoder:
    """A built-in encoder, or that of a checkpoint in a folder or on the Hugging Face hub.

    Its model is loaded when it is first used.
    """
    return recorded(full_name(name), options)


def download(encoder: str | os.PathLike[str] = DEFAULT, *, encoder_options: Mapping[str, Any] | None = None) -> Path:
    """Fetch and build a model without loading it, so that no later call needs the network.

    The arguments are as for `Index.create`. Returns the folder of built models, which other machines can be given.
    """
    build = None if encoder == "vectors" else getattr(named(encoder, **encoder_options or {}), "build", None)
    if build is None:
        raise InvalidInput(f"The {encoder} encoder has no model to download.")
    return Path(build()).parent


def recorded(name: str, options: Mapping[str, Any]) -> Encoder:
    """The encoder of a name that `full_name` gave, which means the same in any working directory."""
    known = _OPTIONS.get(name, _FOLDER_OPTIONS if Path(name).is_absolute() else _HUB_OPTIONS)
    for option in options:
        if option not in known:
            raise InvalidInput(f"The {name} encoder has no option {option!r}. It takes {', '.join(known)}.")
    if name == "classic":
        from .classic import ClassicEncoder

        return ClassicEncoder(**options)
    from .pretrained import create

    return create(name, **options)


def full_name(name: str | os.PathLike[str]) -> str:
    """A built-in or hub name as it is, or a folder's absolute path. A folder that exists comes before the hub."""
    if name in NAMES:
        return str(name)
    path = expanded(name)
    if isinstance(name, os.PathLike) or path.is_absolute() or (name and path.is_dir()):
        return str(path.resolve())
    if not _HUB_NAME.fullmatch(name):
        raise InvalidInput(
            f"There is no encoder or folder called {name!r}. Choose one of {', '.join(NAMES)}, "
            "or a model on the Hugging Face hub, such as facebook/dinov2-base."
        )
    return name
