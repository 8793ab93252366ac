"""Embedded image search and tagging that learns from a few yes/no answers and never forgets them.

The exports are listed in `__init__.pyi` and imported on first use, so that the command line starts without numpy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
