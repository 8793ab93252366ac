"""The classic encoder's steps, written plainly on scikit-image and scipy: its peer for speed and its oracle in tests.

It shares the encoder's constants and its first step, Pillow's reduction to the working size.
"""

from __future__ import annotations

import warnings

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.cluster.vq import kmeans2, vq
from skimage import color, feature, filters, graph, measure, segmentation, transform

from mimsi_index.encoders import Encoding
from mimsi_index.encoders.classic import ClassicEncoder
from mimsi_index.encoders.classic import segmentation as settings
from mimsi_index.encoders.classic.color import COARSE_LAB, FINE_LAB, HSV, HUE_TURN, Palette, size_of
from mimsi_index.encoders.classic.encoder import reduced
from mimsi_index.encoders.classic.texture import FAINTEST, GREYS, LEVELS, STRENGTHS

Array = np.ndarray

warnings.filterwarnings("ignore", "One of the clusters is empty")


class PlainEncoder(ClassicEncoder):
    """Pictures are (h, w, 3) here, and a region is a mask."""

    @property
    def identity(self) -> str:
        return f"plain/{self.features}"

    def encode(self, image: Image.Image) -> Encoding:
        image = reduced(image)
        lab = color.rgb2lab(np.asarray(image, np.float32) / 255)
        if self.features == "paper2":
            return Encoding(compact_features(lab))
        bands, half = haar_bands(lab), halved(lab)
        vector = global_features(image, lab, bands)
        if self.features == "both":
            vector = np.concatenate([vector, compact_features(lab)])
        labels = segment(half)
        boxes = np.array([region.bbox for region in measure.regionprops(labels)]) / np.tile(labels.shape, 2)
        return Encoding(vector, region_features(half, bands, labels), boxes[:, [1, 0, 3, 2]])


def global_features(image: Image.Image, lab: Array, bands: Array) -> Array:
    hsv = np.asarray(image.convert("HSV")) + np.array([HUE_TURN, 0, 0], np.uint8)
    codes, colors = quantized(hsv, HSV), size_of(HSV)
    shares = np.bincount(codes.ravel(), minlength=colors) / codes.size
    given = shares_alike(codes, alike(codes, 1), colors) / (shares + 0.002)
    codes = quantized(lab, FINE_LAB)
    joint = shares_alike(codes, alike(codes, 5), size_of(FINE_LAB))
    flat = bands.reshape(*bands.shape[:3], -1)
    energies = np.log(np.stack([np.sqrt(np.abs(flat)).mean(-1) ** 2, np.sqrt(np.square(flat).mean(-1))]) + FAINTEST)
    edges = [edge_histogram(across[0], down[0]) for across, down, _ in bands[:3]]
    texture = [(energies - energies.mean((0, 1, 2))) / 8.5, np.sqrt(edges) / 3.5]
    return np.concatenate([np.cbrt(joint) / 4.5, given / 9, moments(lab) / 200, *texture], axis=None)


def region_features(half: Array, bands: Array, labels: Array) -> Array:
    """`labels` numbers the regions from 1."""
    codes, roots = quantized(half, COARSE_LAB), np.sqrt(np.abs(bands))
    same, found = alike(codes, 1), []
    for number in range(1, labels.max() + 1):
        mask = labels == number
        correlogram = shares_alike(codes[mask], same[mask], size_of(COARSE_LAB))
        grains = np.log(roots[..., mask].mean(-1) ** 2 + FAINTEST)
        found.append(np.concatenate([np.cbrt(correlogram) / 3, moments(half[mask]) / 100, grains / 20], axis=None))
    return np.array(found)


def compact_features(lab: Array) -> Array:
    mean, deviation, skewness = moments(lab)
    colors = [mean[:1] / 15, np.arcsinh(mean[1:] / 5), 2 * np.log(deviation + 2), skewness / (deviation + 1)]
    return np.concatenate([*colors, cooccurrence_features(lab), zernike_features(lab)]) / 50


def halved(values: Array) -> Array:
    return transform.downscale_local_mean(values, (2, 2, 1)[: values.ndim])


def quantized(channels: Array, palette: Palette) -> Array:
    bins = [np.digitize(channels[..., channel], edges) for channel, edges in enumerate(palette)]
    return np.ravel_multi_index(bins, [len(edges) + 1 for edges in palette])


def alike(codes: Array, distance: int) -> Array:
    same = np.zeros(codes.shape, np.float32)
    same[:-distance] += codes[:-distance] == codes[distance:]
    same[:, :-distance] += codes[:, :-distance] == codes[:, distance:]
    return same / 2


def shares_alike(codes: Array, same: Array, colors: int) -> Array:
    return np.bincount(codes.ravel(), same.ravel(), colors) / codes.size


def moments(pixels: Array) -> Array:
    channels = pixels.reshape(-1, 3).T.copy()
    centred = channels - channels.mean(1, keepdims=True)
    return np.array([channels.mean(1), channels.std(1), np.cbrt((centred * centred * centred).mean(1))])


def haar_bands(lab: Array) -> Array:
    smooth, levels = np.moveaxis(lab, -1, 0), []
    for level in range(LEVELS):
        step = 1 << max(level - 1, 0)
        taps = np.zeros((2, 2 * step + 1))
        taps[:, step - step // 2], taps[:, 2 * step - step // 2] = (0.5, -0.5), 0.5
        keep = slice(None, None, 1 if level else 2)
        rows = [ndimage.correlate1d(smooth, own, axis=1, mode="nearest")[:, keep] for own in taps]
        smooth, *details = [
            ndimage.correlate1d(part, own, axis=2, mode="nearest")[..., keep] for part in rows for own in taps
        ]
        levels.append(details)
    return np.array(levels)


def edge_histogram(across: Array, down: Array) -> Array:
    strength = np.digitize(np.hypot(across, down), STRENGTHS)
    slope = np.rint(np.arctan2(down, np.abs(across)) * 6 / np.pi).astype(int) + 3
    return np.bincount((strength * 7 + slope).ravel(), minlength=49) / strength.size


def cooccurrence_features(lab: Array) -> list[float]:
    def matrix(values: Array, distance: int) -> Array:
        greys = (values * (GREYS / 100)).clip(0, GREYS - 1).astype(np.uint8)
        counts = feature.graycomatrix(greys, [distance], [0, np.pi / 2], GREYS, symmetric=True).sum(3, keepdims=True)
        return counts / counts.sum()

    def statistic(own: Array, name: str) -> float:
        return feature.graycoprops(own, name).item()

    near, far = matrix(lab[..., 0], 1), matrix(lab[..., 0], 4)
    green_red, blue_yellow = (matrix(lab[::2, ::2, axis] * 1.5 + 51.5, 1) for axis in (1, 2))
    return [
        np.log(statistic(blue_yellow, "contrast") + 0.1),
        np.log(statistic(far, "ASM")),
        statistic(near, "entropy"),
        np.log(statistic(near, "dissimilarity") + 0.05),
        10 * statistic(green_red, "homogeneity"),
        np.log(1 - statistic(near, "correlation") + 0.005),
        np.log(statistic(far, "contrast") - statistic(far, "dissimilarity") ** 2 + 0.1),
    ]


def zernike_features(lab: Array) -> list[float]:
    def gradients(values: Array) -> Array:
        return (filters.scharr_v(values) + 1j * filters.scharr_h(values))[1:-1, 1:-1] / 2

    def layout(values: Array) -> list[float]:
        y, x = np.meshgrid(*((np.arange(side) * 2 + 1) / side - 1 for side in values.shape), indexing="ij")
        disc = x**2 + y**2 <= 1
        return [(values * polynomial)[disc].mean() for polynomial in (1, y, 2 * (x**2 + y**2) - 1)]

    half = halved(lab)
    scales = [gradients(lightness) for lightness in (lab[..., 0], half[..., 0], halved(half[..., 0]))]
    light, edges = layout(half[..., 0]), layout(np.sqrt(np.abs(scales[0])))
    chroma = layout(np.hypot(half[..., 1], half[..., 2]))
    fine, middle, coarse = (own / (np.abs(own) + np.abs(own).mean() + 1e-3) for own in scales)
    return [
        *(light[1] / 4, edges[1] * 8, edges[2] * 10, np.log(chroma[0] + 2) * 2, chroma[2] / 2),
        *(np.sqrt(np.abs(np.square(own * own).mean())) * 16 for own in (fine, middle)),
        np.arcsinh(20 * np.square(middle).mean().real),
        (2 * np.abs(coarse) ** 2 - 1).mean() * 25,
    ]


def segment(half: Array) -> Array:
    """The regions numbered from 1, largest first; 0 marks those that are too small."""
    cell, count, pixels = settings.CELL, settings.CLASSES, half.reshape(-1, 3)
    sample = pixels[:: settings.SAMPLE_STEP]
    start = sample[np.argsort(sample[:, 0], kind="stable")[(np.arange(count) * 2 + 1) * len(sample) // (2 * count)]]
    centers, _ = kmeans2(sample, start, settings.KMEANS_STEPS, minit="matrix")
    members = np.eye(count, dtype=np.float32)[vq(pixels, centers)[0].reshape(half.shape[:2])]
    counts = measure.block_reduce(members, (cell, cell, 1))
    y, x = np.mgrid[-1:2, -1:2][..., None]
    sizes, down, across = (ndimage.correlate(counts, window, mode="nearest") for window in (np.ones_like(x), y, x))
    between = ((down**2 + across**2) / np.maximum(sizes, 1)).sum(-1)
    j_values = between / (12 * cell**2 + 1 - between)
    low = j_values <= ndimage.uniform_filter(j_values, 9) * 0.9 + 1e-4
    seeds = measure.label(ndimage.binary_erosion(low, np.ones((2, 2))), connectivity=1)
    labels = merged(segmentation.expand_labels(seeds, np.inf), counts @ settings.blending(centers) / len(pixels))
    areas = np.bincount(labels.ravel())
    numbers = np.where(areas > settings.SMALLEST * labels.size, np.argsort(np.argsort(-areas, kind="stable")) + 1, 0)
    return (numbers[labels] if numbers.any() else np.ones_like(labels)).repeat(cell, 0).repeat(cell, 1)


def merged(labels: Array, shares: Array) -> Array:
    if labels.max() < 2:
        return np.zeros_like(labels)
    regions = graph.RAG(labels, connectivity=1)
    for number in regions:
        mask = labels == number
        regions.nodes[number].update(labels=[number], area=mask.mean(), total=shares[mask].sum(0))

    def cost(regions: graph.RAG, _: int, first: int, second: int) -> dict[str, float]:
        a, b = regions.nodes[first], regions.nodes[second]
        gap = a["total"] / a["area"] - b["total"] / b["area"]
        return {"weight": gap @ gap / (1 / a["area"] + 1 / b["area"])}

    def join(regions: graph.RAG, gone: int, kept: int) -> None:
        for key in "area", "total":
            regions.nodes[kept][key] += regions.nodes[gone][key]

    for first, second, edge in regions.edges(data=True):
        edge.update(cost(regions, first, first, second))
    return graph.merge_hierarchical(labels, regions, settings.MERGE_COST, False, True, join, cost)
