"""A small library of picture files for the tests of the review page."""

import numpy as np
from PIL import Image

from mimsi_index import Index, Tiling
from tests.collection import COLORS, ColorEncoder, picture


def create(folder, each=10):
    """An open index of `folder`/pictures/COLOR-N.png, with the metadata `album` and `n`."""
    (folder / "pictures").mkdir()
    paths = [folder / "pictures" / f"{color}-{n}.png" for n in range(each) for color in COLORS]
    for seed, path in enumerate(paths):
        picture(path.stem.partition("-")[0], seed).save(path)
    index = Index.create(folder / "library.mimsi", ColorEncoder())
    index.add(paths, metadata=[{"album": "zoo" if n % 8 < 4 else "park", "n": n} for n in range(len(paths))])
    return index


def add_scene(index, folder):
    """A scene of 4 x 2 tiles, green on the left and blue on the right, and the cluster set `land`."""
    scene = folder / "scene.png"
    Image.fromarray(np.hstack([picture(color, size=(64, 64)) for color in ("green", "blue")])).save(scene)
    index.add(scene, tiles=Tiling(32, 0))
    seeds = {"forest": index.tiles_at(scene, 5, 5), "water": index.tiles_at(scene, 120, 5)}
    return scene, index.create_clusters("land", seeds)


def reopen(index, **options):
    return Index.open(index.path, encoder=ColorEncoder(), **options)
