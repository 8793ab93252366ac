"""Zernike moments: of where a picture's light, colour and edges lie, and of which way its edges run."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Matrix, Vector
from mimsi_index.encoders.classic.regions import halved


def zernike_features(lab: Matrix) -> Vector:
    """Nine moments of a (3, h, w) picture, each with a spread of about 1 over photographs.

    Five describe the layout; they are the same for a mirror image. Four describe the edges: |Z(4,4)| at two scales
    is high for right angles at any rotation, Z(2,2) tells upright lines from level ones, Z(2,0) few edges from many.
    """
    half = halved(lab)
    fine, middle, coarse = (_gradients(lightness) for lightness in (lab[0], half[0], halved(half[0])))
    _, light_y, _ = layout_moments(half[0])
    _, edges_y, edges_centre = layout_moments(np.sqrt(np.abs(fine)))
    chroma, _, chroma_centre = layout_moments(np.sqrt(half[1] ** 2 + half[2] ** 2))
    fine, middle, coarse = _in_disc(fine), _in_disc(middle), _in_disc(coarse)
    layout = [light_y / 4, edges_y * 8, edges_centre * 10, np.log(chroma + 2) * 2, chroma_centre / 2]
    edges = [
        np.sqrt(np.abs(np.square(fine * fine).mean())) * 16,
        np.sqrt(np.abs(np.square(middle * middle).mean())) * 16,
        np.arcsinh(20 * (middle * middle).mean().real),
        (2 * np.square(np.abs(coarse)).mean() - 1) * 25,
    ]
    return np.array(layout + edges, np.float32)


def layout_moments(values: Matrix) -> tuple[float, float, float]:
    """Z(0,0), the vertical part of Z(1,1), and Z(2,0) of an (h, w) map, over the ellipse inscribed in it."""
    y, x = ((np.arange(side, dtype=np.float32) * 2 + 1) / side - 1 for side in values.shape)
    disc = y[:, None] ** 2 + x**2 <= 1
    inside, area = values * disc, np.count_nonzero(disc)
    rows, columns = inside.sum(1) / area, inside.sum(0) / area  # up to order 2, the polynomials separate into x and y
    return rows.sum(), rows @ y, 2 * (rows @ y**2 + columns @ x**2) - rows.sum()


def _gradients(values: Matrix) -> np.ndarray:
    """Scharr gradients of the inner pixels, as complex numbers."""
    down, across = values[2:] - values[:-2], values[:, 2:] - values[:, :-2]
    gradients = np.empty((len(down), across.shape[1]), np.complex64)
    gradients.real = (across[2:] + across[:-2]) * (3 / 32) + across[1:-1] * (10 / 32)
    gradients.imag = (down[:, 2:] + down[:, :-2]) * (3 / 32) + down[:, 1:-1] * (10 / 32)
    return gradients


def _in_disc(gradients: np.ndarray) -> np.ndarray:
    """The gradients as points of the unit disc; one of mean strength lies halfway out."""
    strengths = np.abs(gradients)
    return gradients * (1 / (strengths + (strengths.mean() + 1e-3)))
