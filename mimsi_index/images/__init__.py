"""Finding, decoding and tiling picture files. The exports load on first use, so a rescan needs no Pillow."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
