"""Generated images for tests: vectors in a few groups, and an encoder that needs no model."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from mimsi_index import Encoding

COLORS = {"red": (200, 30, 30), "green": (30, 180, 40), "blue": (30, 50, 210), "yellow": (230, 220, 40)}


@dataclass(frozen=True)
class Collection:
    """Image i has the id `i<i>`, lies in group `i % groups`, and has the metadata `group`, `n` and `album`."""

    ids: list[str]
    vectors: np.ndarray
    bags: list[np.ndarray]
    groups: np.ndarray

    @classmethod
    def generate(cls, count, dimension=24, groups=6, seed=0, noise=0.55):
        random = np.random.default_rng(seed)
        own = np.arange(count) % groups
        vectors = random.normal(size=(groups, dimension))[own] + noise * random.normal(size=(count, dimension))
        bags = [vector + noise * random.normal(size=(random.integers(2, 5), dimension)) for vector in vectors]
        return cls([f"i{i}" for i in range(count)], vectors.astype(np.float32), bags, own)

    def members(self, group):
        return [self.ids[i] for i in np.flatnonzero(self.groups == group)]

    def add_to(self, index, places=None):
        places = list(range(len(self.ids)) if places is None else places)
        bags = [self.bags[i] for i in places]
        return index.add_vectors(
            [self.ids[i] for i in places],
            self.vectors[places],
            bags,
            [{"group": int(self.groups[i]), "n": int(i), "album": "zoo" if i % 2 else "park"} for i in places],
            boxes=[[(r / len(bag), 0, (r + 1) / len(bag), 1) for r in range(len(bag))] for bag in bags],
        )


def picture(color, seed=0, size=(96, 64)):
    """A mottled picture of one of COLORS. Different seeds give pictures that do not look the same."""
    blotches = np.random.default_rng(seed).normal(COLORS[color], 28, (6, 8, 3)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(blotches).resize(size, Image.Resampling.BICUBIC)


class ColorEncoder:
    """Sees the colours of a picture's quarters, and reads the names in COLORS."""

    identity = "test-colors/1"
    metric = "cosine"
    size = 32

    def encode(self, image):
        quarters = np.asarray(image.resize((2, 2), Image.Resampling.BOX), np.float32).reshape(4, 3) - 127.4
        boxes = np.array([(x, y, x + 0.5, y + 0.5) for y in (0, 0.5) for x in (0, 0.5)], np.float32)
        return Encoding(quarters.ravel(), np.tile(quarters, 4), boxes)

    def encode_text(self, texts):
        colors = [next((rgb for name, rgb in COLORS.items() if name in text), (140, 100, 150)) for text in texts]
        vectors = np.tile(np.array(colors, np.float32) - 127.4, 4)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
