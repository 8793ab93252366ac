"""Finding, decoding and tiling picture files. Importing this package imports Pillow, so import it lazily."""

from mimsi_index.images.decoding import Picture, checked_box, crop, decode, read, thumbnail
from mimsi_index.images.formats import MAX_PIXELS, Source

__all__ = ["MAX_PIXELS", "Picture", "Source", "checked_box", "crop", "decode", "read", "thumbnail"]
