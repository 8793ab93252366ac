"""A folder of generated pictures with its index, and an encoder that counts its calls."""

import itertools

from mimsi_index import Index
from tests.collection import COLORS, ColorEncoder, picture


class CountingEncoder(ColorEncoder):
    """Raises `failure` from its `fail_at`-th call on."""

    def __init__(self, fail_at=None, failure=KeyboardInterrupt):
        self.calls, self.fail_at, self.failure = [], fail_at, failure

    def encode(self, image):
        self.calls.append(image.size)
        if self.fail_at is not None and len(self.calls) >= self.fail_at:
            raise self.failure
        return super().encode(image)


def write_pictures(folder, count, first=0):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"p{number:03}.jpg" for number in range(first, first + count)]
    for number, path, color in zip(itertools.count(first), paths, itertools.cycle(COLORS)):
        picture(color, number).save(path)
    return paths


class Library:
    """Six indexed files, of which the first is labelled "first" and the second "second"."""

    def __init__(self, place):
        self.folder, self.encoder = place / "photos", CountingEncoder()
        self.paths = write_pictures(self.folder, 6)
        self.index = Index.create(place / "library.mimsi", self.encoder)
        self.ids = self.index.add(self.folder).ids
        self.index.label({self.ids[0]: "first", self.ids[1]: "second"})

    def rescan(self, *paths, **options):
        self.encoder.calls.clear()
        return self.index.add(*paths or [self.folder], **options)

    @property
    def encoded(self):
        """By the latest rescan."""
        return len(self.encoder.calls)

    def labelled(self, concept):
        """The paths of the images in the index that have this label."""
        answers = self.index.judgments(concept)
        return [path for answer in answers if not answer.removed for path in self.index.get(answer.id).paths]


def counts(report):
    """The counts that are not zero."""
    found = {name: getattr(report, name) for name in ("added", "updated", "moved", "unchanged", "pruned")}
    found |= {"skipped": len(report.skipped), "missing": len(report.missing)}
    return {name: count for name, count in found.items() if count}


def stored_bytes(index):
    """Opening LMDB's lock file would release this process's locks."""
    return b"".join(path.read_bytes() for path in index.path.rglob("*") if path.is_file() and "lock" not in path.name)
