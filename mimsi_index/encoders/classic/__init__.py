"""The colour, texture and shape features of the two papers. They need no model and no download."""

from mimsi_index.encoders.classic.encoder import ClassicEncoder

__all__ = ["ClassicEncoder"]
