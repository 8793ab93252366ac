"""The file of `export_concepts`: what was taught, which any release can import, and the models fitted to it."""

from __future__ import annotations

import dataclasses
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar

from mimsi_index.formats import archive, trees

T = TypeVar("T")

KIND = archive.Kind("mimsi-index concepts", 1, "a file of concepts", "Make one with `mimsi export-concepts`")
EXAMPLES = "examples"  # the folder of their vectors

_MOST_GROWTH = 200  # of the models in memory over their file


@dataclass(frozen=True)
class Taught:
    """A concept or, if it has `classes`, a cluster set.

    An answer is (example, class, 1 for yes or 0 for no). A box is (example, left, top, right, bottom).
    """

    name: str
    answers: list[tuple[int, int, int]]
    boxes: list[tuple[int, float, float, float, float]] = dataclasses.field(default_factory=list)
    prompt: str | None = None
    threshold: float | None = None
    classes: list[str] = dataclasses.field(default_factory=list)
    colors: list[str] = dataclasses.field(default_factory=list)


def write(
    members: archive.Writer, encoder: dict[str, Any], taught: list[Taught], sizes: list[int], model: Any, version: int
) -> None:
    """All but the examples' vectors. `sizes` holds the size of each example's bag, and `version` is the model's."""
    flattener = trees.Flattener()
    members.lines("taught.jsonl", map(vars, taught), compress=False)
    members.lines(f"{EXAMPLES}/sizes.jsonl", sizes)
    members.lines("model.jsonl", [flattener.flattened(model)], compress=False)
    for place, array in enumerate(flattener.arrays):
        members.array(f"model/{place}.npy", array)
    members.manifest({"encoder": encoder, "model_version": version}, KIND)


class Reader:
    """Use it inside `archive.as_damage`."""

    def __init__(self, members: archive.Reader, size: int) -> None:
        self.members = members
        self._builder = trees.Builder(lambda place: members.array(f"model/{place}.npy"), _MOST_GROWTH * size)

    @property
    def model_version(self) -> int:
        return int(self.members.manifest["model_version"])

    def taught(self) -> list[Taught]:
        return [self._builder.built(Taught, line) for line in self.members.lines("taught.jsonl")]

    def sizes(self) -> list[int]:
        return list(self.members.lines(f"{EXAMPLES}/sizes.jsonl"))

    def model(self, kind: type[T]) -> T:
        (tree,) = self.members.lines("model.jsonl")
        return self._builder.built(kind, tree)


@contextmanager
def reading(file: IO[bytes], path: Path) -> Iterator[Reader]:
    """`path` is what messages call the file."""
    size = file.seek(0, io.SEEK_END)
    with archive.opened(file, path, KIND) as members:
        yield Reader(members, size)
