"""Build the stored indexes that every later release must open whole, from generated pictures and vectors.

python -m tools.fixture

Run it once for each new format. The archive of a released format is never made again.
"""

from __future__ import annotations

import json
import shutil
import sys
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from mimsi_index import Encoding, Index, Judgment
from mimsi_index.store.records import FORMAT
from tests.cameras import shots, write_film, write_jpeg
from tests.collection import COLORS, Collection, ColorEncoder, picture
from tools.soak.ledger import search_files_from

ARCHIVES = Path(__file__).parent.parent / "tests" / "formats"
TILE = 32
_WORKPLACE = Path("/tmp/mimsi-fixture")  # the index stores it in its paths


def describe(index: Index) -> dict[str, Any]:
    """Every fact that the interface of format 1 shows, as JSON holds it. Later releases must keep this as it is."""

    def fields(item: object, names: str) -> list[Any]:
        return [getattr(item, name) for name in names.split()]

    def answers(judgments: list[Judgment]) -> list[Any]:
        return [fields(own, "id relevant user time receipt region implied removed") for own in judgments]

    concepts = index.concepts(hidden=True)
    facts = {
        "info": fields(index.info(), "encoder identity metric dimension region_dimension images"),
        "images": [fields(index.get(ref), "id paths vector bag boxes metadata scene window") for ref in index.ids()],
        "history": [
            fields(own, "id action time user concepts relevant irrelevant cleared undoes undone")
            for own in index.history()
        ],
        "concepts": [fields(own, "name hidden method prompt threshold alpha relevant irrelevant") for own in concepts],
        "judgments": {own.name: answers(index.judgments(own.name)) for own in concepts},
        "examples": {ref: answers(given) for ref in index.ids() if (given := index.judgments(like=ref))},
        "cluster sets": {
            own.name: [
                fields(own.settings, "method measure"),
                {name: answers(own.judgments(name)) for name in own.names},
            ]
            for own in index.cluster_sets()
        },
        "scenes": {str(scene): index.tiles(scene) for scene in index.scenes()},
    }
    return json.loads(json.dumps(facts, default=lambda own: own.tolist() if isinstance(own, np.ndarray) else str(own)))


def build_pictures(folder: Path) -> Index:
    files = folder / "pictures"
    (files / "copies").mkdir(parents=True)
    for color in COLORS:
        for seed in range(4):
            picture(color, seed, (32, 24)).save(files / f"{color}-{seed}.png")
    shutil.copy(files / "red-0.png", files / "copies" / "rosé.png")
    picture("green", 9, (80, 64)).save(folder / "scene.png")
    red, green, blue, yellow = ([files / f"{color}-{seed}.png" for seed in range(4)] for color in COLORS)

    index = Index.create(folder / "pictures.mimsi", ColorEncoder())
    index.add(files, metadata={"album": "zoo", "rating": 4, "people": ["A", "B"], "place": {"depth": -1.5}})
    tiles = index.add(folder / "scene.png", tiles=TILE).ids
    write_film(folder / "card" / "film.mp4", shots(2), 1)
    write_jpeg(folder / "card" / "pair.jpg", shots(1, 2)[0])
    write_film(folder / "card" / "pair.mov", shots(1, 2), 1)
    index.add(folder / "card", exclude="*.gif")
    index.add_images(["own", "removed", "purged"], [picture("red", seed) for seed in (20, 21, 22)])

    index.label({red[0]: "red", blue[0]: "blue", green[0]: {"red": False}}, complete=True, user="u1")
    index.feedback("red", [red[1], "removed", "purged"], blue[1], regions={red[1]: (0, 0, 0.5, 0.5)}, user="u2")
    index.feedback("red", blue[1], clear=green[0], user="u1", key="kept")
    index.audit("red", 4, seed=0)
    index.feedback("a yellow phrase", yellow[0], red[2])
    index.feedback(like="own", relevant=red[2], irrelevant=green[1], user="u2")
    index.undo(index.feedback("blue", red[3], user="u3"))
    index.undo(index.undo(index.feedback("blue", blue[2], user="u3")))
    index.define("published", method="lnp", prompt="green", threshold=0.4, alpha=0.5)
    index.feedback("published", green[:2], red[:2])
    index.label({blue[3]: "navy", yellow[1]: "deleted"})
    index.merge("navy", "blue")
    index.rename("blue", "Blau")
    index.delete("deleted")
    index.feedback("red", yellow[2], user="forgotten", key="erased")
    for method in "auto", "cm":
        classes = index.create_clusters(method, {"warm": red[:2], "cold": blue[:2]}, method=method, user="u1")
        classes.add_class("land", tiles[:2])
        classes.rename_class("cold", "cool")
        classes.feedback("warm", yellow[0], green[2], user="u2")
    index.clusters("auto").set_colors({"warm": "orange"})
    with Index.create(folder / "taught.mimsi", ColorEncoder()) as taught:
        taught.add_images(COLORS, [picture(color, 30) for color in COLORS])
        taught.label({"green": "imported", "red": {"imported": False}})
        taught.export_concepts(folder / "taught.tagger")
    index.import_concepts(folder / "taught.tagger", user="u2")
    shutil.rmtree(taught.path)
    (folder / "taught.tagger").unlink()
    index.forget("forgotten")
    index.remove("purged", purge=True)
    index.remove(["removed", red[1], tiles[-1]])
    return index


def build_vectors(folder: Path) -> Index:
    """Float32 features, bags of another dimension, search files, and changes since the last refresh."""
    collection = Collection.generate(120, dimension=6)
    index = Index.create(folder / "vectors.mimsi", encoder="vectors", metric="l2")
    index.add_vectors(collection.ids, collection.vectors, [bag[:, :3] for bag in collection.bags])
    index.feedback("first group", collection.members(0)[:3], collection.members(1)[:3])
    index.add_vectors("late", collection.vectors[0] + 1, [collection.bags[0][:, :3]])
    return index


class CodedEncoder:
    """Stands for a built-in model, whose regions are stored as codes. Its vectors are added ready-made."""

    identity, metric, size, region_bits = "test-codes/1", "cosine", 8, 2

    def encode(self, image: object) -> Encoding:
        raise NotImplementedError


def build_codes(folder: Path) -> Index:
    """Regions as codes, and a middle layer."""
    collection = Collection.generate(30, dimension=64)
    index = Index.create(folder / "codes.mimsi", encoder=CodedEncoder())
    index.add_vectors(collection.ids, collection.vectors, collection.bags, middle=collection.vectors[:, :8])
    index.feedback("first group", collection.members(0)[:3], collection.members(1)[:3])
    images = [index.get(image) for image in collection.ids]
    arrays = {"bags": np.concatenate([own.bag for own in images]), "middle": np.stack([own.middle for own in images])}
    np.savez(folder / "codes.npz", **arrays)
    return index


def main() -> None:
    archive = ARCHIVES / f"format-{FORMAT}.zip"
    if archive.exists():
        sys.exit(f"{archive} exists. Raise the format's number to make another.")
    _WORKPLACE.mkdir()
    try:
        for build in build_pictures, build_vectors, build_codes:
            with search_files_from(100), build(_WORKPLACE) as index:
                index.compact()
                index.warm()  # stores learned state, which a later release must read or rebuild
                for classes in index.cluster_sets():
                    classes.counts()
                index.path.with_suffix(".json").write_text(json.dumps(describe(index)))
        ARCHIVES.mkdir(exist_ok=True)
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as packed:
            for file in sorted(_WORKPLACE.rglob("*")):
                if file.is_file() and "lock" not in file.name:
                    packed.write(file, file.relative_to(_WORKPLACE))
    finally:
        shutil.rmtree(_WORKPLACE)
    print(archive)


if __name__ == "__main__":
    main()
