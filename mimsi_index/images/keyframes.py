"""Chooses the frames of a film that are worth decoding, from its list of packets alone.

A keyframe decodes by itself. Any other frame needs those before it, back to the last keyframe.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

_SPACINGS = (1000, 2000, 4000, 8000)  # milliseconds between the frames looked at; the last is used whatever it costs
_LEAST_SPACING = 0.9  # as a share of the spacing, because a second of keyframes is seldom exactly 1,000 ms
# Costs are in pixels, and rough. The budget keeps decoding to about half of the three seconds allowed for a minute.
_BUDGET_A_MINUTE = 500 * 1920 * 1080
_SHORTEST_BUDGETED = 20_000
_PIXELS_A_BYTE = 50  # decoding a packet takes longer the larger it is
_COST_OF_LOOKING = 3  # frames, to scale one and compare it


class Packet(NamedTuple):
    time: int  # milliseconds; negative before the start of a trimmed film
    is_keyframe: bool
    size: int


def times_to_decode(packets: Sequence[Packet], pixels: int) -> list[int]:
    """Ascending times, as close together as the budget allows. Costs O(packets)."""
    starts = [place for place, packet in enumerate(packets) if packet.is_keyframe]
    runs = [packets[start:end] for start, end in pairwise([*starts, len(packets)])]
    budget = _BUDGET_A_MINUTE * max(max(packet.time for packet in packets), _SHORTEST_BUDGETED) / 60_000
    for spacing in _SPACINGS:
        times, cost = _plan(runs, spacing, pixels)
        if cost <= budget:
            break
    return times


def _plan(runs: Sequence[Sequence[Packet]], spacing: int, pixels: int) -> tuple[list[int], int]:
    """The times at about this spacing, and their cost. Each run begins with a keyframe."""
    times: list[int] = []
    cost = 0
    for run in runs:
        needed = 0
        for place in _evenly(run, spacing):
            if not times or run[place].time - times[-1] >= (0.5 if place else _LEAST_SPACING) * spacing:
                times.append(run[place].time)
                needed = place + 1
        cost += sum(pixels + _PIXELS_A_BYTE * packet.size for packet in run[:needed])
    return times, cost + _COST_OF_LOOKING * pixels * len(times)


def _evenly(run: Sequence[Packet], spacing: int) -> Iterator[int]:
    """The places of the packets that begin equal parts of a run, each about `spacing` long."""
    start, end = max(run[0].time, 0), max(packet.time for packet in run)
    step = max(end - start, 1) / max(round((end - start) / spacing), 1)
    following = float(start)
    for place, packet in enumerate(run):
        if packet.time >= following and (following == start or following < end - step / 2):
            yield place
            following = start + ((packet.time - start) // step + 1) * step
