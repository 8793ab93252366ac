"""The one range of values that an index shows from black to white, in all its scenes of more than 8 bits."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from mimsi_index.engine.catalog import pixels
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput, UnreadableImage
from mimsi_index.images.tiling import Tiling, checked_range
from mimsi_index.store.scenes import Scenes

if TYPE_CHECKING:
    from mimsi_index.images.scenes import Scene

_SCENES_SAMPLED = 8
_SMALL_SCENES_SAMPLED = 200
_SMALL_SCENE = 512 * 512  # pixels
_SCALE_APART = 100


class ValueRange:
    """The range in one call: the index's, or else the one given, or else one chosen from the call's first scenes."""

    def __init__(self, view: View, given: tuple[float, float] | None) -> None:
        wanted, fixed = None if given is None else list(checked_range(given)), Scenes(view.txn).value_range
        if wanted and fixed and wanted != fixed:
            raise InvalidInput(
                f"{view.engine.path.name} shows values from {fixed[0]:g} to {fixed[1]:g}, and all its scenes share "
                "that range. Leave the range out, or start a new index."
            )
        self._limits = fixed or wanted

    def of(self, scene: Scene, tiling: Tiling, others: Sequence[bytes]) -> list[float] | None:
        """None if the scene needs no range. Raises `UnreadableImage` if it would be all black or all white."""
        from mimsi_index.images.scenes import range_of

        own = range_of([scene.sample()]) if scene.is_deep else None
        if own is None:
            return None
        if self._limits is None:
            samples = [scene.sample()]
            count = _SMALL_SCENES_SAMPLED if scene.width * scene.height <= _SMALL_SCENE else _SCENES_SAMPLED
            for path in others[1 :: len(others) // count + 1]:
                with suppress(UnreadableImage), pixels.opened(path, tiling) as other:
                    if other.is_deep and (theirs := range_of([other.sample()])) and not _are_apart(own, theirs):
                        samples.append(other.sample())
            self._limits = list(range_of(samples) or own)
        if _are_apart(own, self._limits):
            raise UnreadableImage(
                f"Its values, {own[0]:g} to {own[1]:g}, are on another scale than the index's range, "
                f"{self._limits[0]:g} to {self._limits[1]:g}. Rescale it, or keep it in an index of its own."
            )
        return self._limits


def fix(view: View, limits: list[float]) -> None:
    """Call before storing tiles that were shown with these limits."""
    if Scenes(view.txn).value_range not in (None, limits):
        raise InvalidInput(f"Another call has just set the value range of {view.engine.path.name}. Repeat this one.")
    Scenes(view.txn).value_range = limits


def _are_apart(first: Sequence[float], second: Sequence[float]) -> bool:
    low, high = sorted(max(map(abs, limits)) for limits in (first, second))
    return high > _SCALE_APART * low
