"""A small folder of pictures in an index, for the tests of imports and exports."""

import json
import shutil
import subprocess

import pytest

from mimsi_index import Index
from tests.collection import ColorEncoder, picture

FILES = {
    "trip/a.jpg": "red",
    "trip/b.jpg": "green",
    "trip/c.jpg": "blue",
    "trip/IMG_1.jpg": "red",
    "home/IMG_1.jpg": "green",
    "home/été 2.png": "red",
}

needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="exiftool is not installed")


def build(folder, files=FILES):
    """An open index of `files`, which it writes under `folder / "photos"`."""
    for seed, (name, color) in enumerate(files.items()):
        path = folder / "photos" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        picture(color, seed).save(path)
    index = Index.create(folder / "photos.mimsi", ColorEncoder())
    index.add(folder / "photos")
    return index


def answers(index):
    """Every answer that stands, as (file name or id, concept, yes or no)."""
    found = set()
    for concept in index.concepts(hidden=True):
        for judgment in index.judgments(concept.name):
            paths = index.get(judgment.id).paths
            found.add((paths[0].name if paths else judgment.id, concept.name, judgment.relevant))
    return found


def exiftool(*words):
    return subprocess.run(["exiftool", "-q", *map(str, words)], capture_output=True, check=True).stdout


def read_back(path):
    (tags,) = json.loads(exiftool("-j", "-XMP:all", "-Warning", path))
    return {name: [value] if name == "Subject" and isinstance(value, str) else value for name, value in tags.items()}
