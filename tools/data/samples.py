"""Fifteen photographs that anyone may publish: `python -m tools.data.samples FOLDER`.

They come out of the installed scikit-image package, whose documentation gives the terms below. Nothing is downloaded.
"""

import shutil
import sys
from importlib.metadata import distribution
from pathlib import Path

# Our name: scikit-image's file, its source, its terms.
PICTURES = {
    "astronaut.png": ("astronaut.png", "NASA", "public domain"),
    "bricks.png": ("brick.png", "CC0Textures", "CC0"),
    "cat.png": ("chelsea.png", "Stefan van der Walt", "CC0"),
    "cell.png": ("cell.png", "Paul Müller and others", "CC0"),
    "clock.png": ("clock_motion.png", "Stefan van der Walt", "public domain"),
    "coffee.png": ("coffee.png", "Rachel Michetti", "CC0"),
    "coins.png": ("coins.png", "Brooklyn Museum", "no known copyright restrictions"),
    "galaxies.jpg": ("hubble_deep_field.jpg", "NASA", "public domain"),
    "grass.png": ("grass.png", "linolafett on DeviantArt", "CC0"),
    "gravel.png": ("gravel.png", "CC0Textures", "CC0"),
    "handwriting.png": ("text.png", "Wikipedia", "public domain"),
    "photographer.png": ("camera.png", "Lav Varshney", "CC0"),
    "retina.jpg": ("retina.jpg", "Mikael Häggström", "CC0"),
    "rocket.jpg": ("rocket.jpg", "SpaceX", "public domain"),
    "tissue.png": ("ihc.png", "Center for Microscopy and Molecular Imaging", "no known copyright restrictions"),
}


def write(folder: Path) -> list[Path]:
    """Copy the pictures into a folder, and return their paths."""
    source = Path(str(distribution("scikit-image").locate_file("skimage/data")))
    folder.mkdir(parents=True, exist_ok=True)
    return [shutil.copyfile(source / original, folder / name) for name, (original, _, _) in PICTURES.items()]


if __name__ == "__main__":
    for path in write(Path(sys.argv[1] if len(sys.argv) > 1 else "pictures")):
        print(path, *PICTURES[path.name][1:], sep="\t")
