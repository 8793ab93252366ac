"""The colours of a cluster set's classes, as "#rrggbb"."""

from __future__ import annotations

from contextlib import suppress

from mimsi_index.engine import checks
from mimsi_index.engine.snapshots.derived import REWRITES, SUBJECT, derived
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput
from mimsi_index.store import Subject


@derived(depends_on=[REWRITES, SUBJECT])
def of(view: View, cluster_set: Subject) -> list[str]:
    """A class without a colour of its own gets one by its place among all that the set has had, even undone ones."""
    from mimsi_index.formats.raster import default_color

    entries = view.txn.entries.of(cluster_set.number).items()
    labels = [label for _, entry in entries for label, _ in entry.added_classes]
    colors = {label: default_color(place) for place, label in enumerate(labels)} | dict(cluster_set.colors)
    return [colors[label] for label, _ in cluster_set.classes]


def checked(color: object) -> str:
    """From a CSS colour, or from red, green and blue."""
    from PIL import ImageColor

    with suppress(ValueError, TypeError):
        channels = bytes(ImageColor.getrgb(color.strip()) if isinstance(color, str) else checks.several(color))
        if len(channels) == 3:
            return f"#{channels.hex()}"
    raise InvalidInput(f'A colour is written as "#228b22", "navy" or three numbers from 0 to 255, not as {color!r}.')
