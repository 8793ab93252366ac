"""Segmentation by colour and texture, in the manner of JSEG (Deng and Manjunath, 2001), at one scale."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from mimsi_index.arrays import Matrix, Rows
from mimsi_index.encoders.classic.regions import Regions, padded

CELL = 2
CLASSES = 10
KMEANS_STEPS = 4
MERGE_COST = 0.007
_LIKE_COLORS = 12
SMALLEST = 1 / 25
SAMPLE_STEP = 7


def segment(lab: Matrix) -> Regions:
    """The regions of a (3, h, w) picture that cover more than 1/25 of it, largest first, on a grid of CELL pixels.

    Colours are reduced to a few classes. Where the classes are well mixed (a low J value) the picture is one colour
    or one texture; regions grow from those places, and neighbours with like class histograms merge.
    Costs O(h w CLASSES), plus the cube of the number of seeds, which is a few dozen.
    """
    classes, centers = _color_classes(lab)
    counts, j_values = _j_image(classes)
    seeds, count = _valleys(j_values)
    if count < 2:
        return Regions.whole(*seeds.shape)
    nearest = ndimage.distance_transform_edt(seeds == 0, return_distances=False, return_indices=True)
    labels = seeds[tuple(nearest)] - 1
    labels = _merged(labels, count, counts, centers)[labels]
    areas = np.bincount(labels.ravel())
    kept = np.argsort(-areas, kind="stable")[: np.count_nonzero(areas > SMALLEST * labels.size)]
    if not len(kept):
        return Regions.whole(*seeds.shape)
    numbers = np.full(len(areas), len(kept), np.uint8)
    numbers[kept] = np.arange(len(kept))
    return Regions(numbers[labels], len(kept))


def _color_classes(lab: Matrix) -> tuple[Rows, Matrix]:
    """The (h, w) classes and (CLASSES, 3) centres of k-means on a sample, started from evenly ranked lightness."""
    pixels = lab.reshape(3, -1)
    sample = pixels[:, ::SAMPLE_STEP].copy()
    ranks = (np.arange(CLASSES) * 2 + 1) * sample.shape[1] // (2 * CLASSES)
    centers = sample.T[np.argsort(sample[0], kind="stable")[ranks]]

    def nearest(points: Matrix) -> Rows:
        return (points.T @ centers.T - np.square(centers).sum(1) / 2).argmax(1)

    for _ in range(KMEANS_STEPS):
        members = (nearest(sample) == np.arange(CLASSES)[:, None]).astype(np.float32)
        centers = (members @ sample.T + centers) / (members.sum(1, keepdims=True) + 1)
    return nearest(pixels).reshape(lab.shape[1:]), centers


def _j_image(classes: Rows) -> tuple[Matrix, Matrix]:
    """Each cell's class counts, and J in the window of 3 x 3 cells around it.

    J is the scatter of the pixels' positions between the classes, over their scatter within the classes.
    """
    members = classes == np.arange(CLASSES)[:, None, None]
    rows = members[:, ::CELL].view(np.uint8) + members[:, 1::CELL]
    counts = (rows[..., ::CELL] + rows[..., 1::CELL]).astype(np.float32)
    wide = padded(counts, 1, 1)
    tall, slope = wide[:, :-2] + wide[:, 1:-1] + wide[:, 2:], wide[:, 2:] - wide[:, :-2]
    sizes = tall[..., :-2] + tall[..., 1:-1] + tall[..., 2:]
    x, y = tall[..., 2:] - tall[..., :-2], slope[..., :-2] + slope[..., 1:-1] + slope[..., 2:]
    between = ((x * x + y * y) / np.maximum(sizes, 1)).sum(0)
    total = 12 * CELL**2
    return counts, between / (total + 1 - between)


def _valleys(j_values: Matrix) -> tuple[Rows, int]:
    """The seeds, numbered from 1: patches of at least 2 x 2 cells whose J is no higher than that around them."""
    low = j_values <= ndimage.uniform_filter(j_values, 9) * 0.9 + 1e-4
    seeds = np.zeros_like(low)
    seeds[1:, 1:] = low[1:, 1:] & low[:-1, 1:] & low[1:, :-1] & low[:-1, :-1]
    return ndimage.label(seeds)


def blending(centers: Matrix) -> Matrix:
    """The (c, c) map under which histograms of nearly the same colours, such as the bands of a sky, lie close."""
    values, axes = np.linalg.eigh(np.exp(-np.square(centers[:, None] - centers).sum(2) / (2 * _LIKE_COLORS**2)))
    return axes * np.sqrt(values.clip(0))


def _merged(labels: Rows, count: int, class_counts: Matrix, centers: Matrix) -> Rows:
    """The (count,) region that each one joins, when neighbours merge in the order of Ward's cost on histograms."""
    keys = labels + count * np.arange(CLASSES)[:, None, None]
    totals = np.bincount(keys.ravel(), class_counts.ravel()).reshape(CLASSES, count).T / class_counts.sum()
    areas = totals.sum(1)
    histograms = totals / areas[:, None] @ blending(centers)
    apart = np.ones((count, count), bool)
    apart[labels[1:], labels[:-1]] = apart[labels[:, 1:], labels[:, :-1]] = False
    apart &= apart.T
    np.fill_diagonal(apart, True)
    costs = np.square(histograms[:, None] - histograms).sum(2) / (1 / areas[:, None] + 1 / areas)
    costs[apart] = np.inf
    owners = np.arange(count)
    while True:
        kept, gone = divmod(int(costs.argmin()), count)
        if costs[kept, gone] > MERGE_COST:
            return owners
        owners[owners == gone] = kept
        areas[kept] += areas[gone]
        histograms[kept] += areas[gone] / areas[kept] * (histograms[gone] - histograms[kept])
        row = np.square(histograms - histograms[kept]).sum(1) / (1 / areas + 1 / areas[kept])
        row[np.isinf(np.minimum(costs[kept], costs[gone]))] = row[kept] = np.inf
        costs[kept] = costs[:, kept] = row
        costs[gone] = costs[:, gone] = np.inf
