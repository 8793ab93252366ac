"""What the public methods return."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from uuid import UUID

from mimsi_index.errors import InvalidInput

if TYPE_CHECKING:
    from PIL.Image import Image
    from pyarrow import Table

    from mimsi_index.arrays import Matrix, Vector

Id = str | int | UUID
Ref = Id | Path
Refs = Ref | Iterable[Ref]
Box = tuple[float, float, float, float]
Where = dict[str, Any]
Progress = Callable[[int, int], None]  # called with the number done and the total


@dataclass(slots=True)
class Hit:
    """An image in a ranking. `region` is the box that matched best, where the search looked at regions."""

    id: str
    path: Path | None
    score: float
    region: Box | None
    metadata: dict[str, Any]
    judgment: bool | None = None  # people's answer for the concept searched


class Hits(list[Hit]):
    """A list of hits, best first, that Jupyter shows as thumbnails."""

    thumbnail: Callable[..., Image] | None = None

    def save_sheet(self, path: str | os.PathLike[str]) -> None:
        """Write the hits as a contact sheet. The index must still be open."""
        from mimsi_index.images.sheet import save_sheet

        if self.thumbnail is None:
            raise InvalidInput("These hits belong to no open index. Query again, and save the sheet of that result.")
        save_sheet(self, self.thumbnail, Path(path))

    def to_arrow(self) -> Table:
        """The hits as an Arrow table for pandas or polars, with a column for each metadata field. Needs `[arrow]`."""
        from mimsi_index import arrow

        return arrow.of_hits(self)

    def __reduce__(self) -> tuple[type[Hits], tuple[list[Hit]]]:
        return Hits, (list(self),)  # a copy, or another process, gets the hits without the handle

    def _repr_html_(self) -> str | None:
        from mimsi_index.images.sheet import as_html

        return None if self.thumbnail is None else as_html(self, self.thumbnail)


@dataclass(frozen=True)
class Tag:
    """A concept that an image shows or, if `cluster_set` is named, its class in that set."""

    concept: str
    score: float
    source: Literal["user", "predicted"]
    region: Box | None = None
    cluster_set: str | None = None


@dataclass(frozen=True)
class Topic:
    """A group of images that resemble each other. Its `ids` begin with the most typical."""

    name: str
    ids: list[str]

    def __repr__(self) -> str:
        return f"<Topic {self.name!r}: {len(self.ids):,} images>"


@dataclass
class AddReport:
    """`ids` lists every image that the call named, new or not. `updated` images got new vectors."""

    ids: list[str] = field(default_factory=list)
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    moved: int = 0
    skipped: list[tuple[Path | str, str]] = field(default_factory=list)
    missing: list[Path] = field(default_factory=list)
    pruned: int = 0


@dataclass
class ReencodeReport:
    """`waiting` has the id of each image whose picture was out of reach, and why. Adding it again brings it back."""

    encoded: int = 0
    waiting: list[tuple[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class IndexedImage:
    """A stored image. A tile also has the path of its `scene` and its pixel `window` (left, top, right, bottom)."""

    id: str
    paths: list[Path]
    vector: Vector
    bag: Matrix | None
    boxes: Matrix | None
    metadata: dict[str, Any]
    scene: Path | None = None
    window: tuple[int, ...] | None = None
    middle: Vector | None = None


@dataclass(frozen=True)
class Receipt:
    """One entry of the log. `concepts` names the concepts and cluster sets that it touched."""

    id: int
    action: str
    time: datetime
    user: str | None
    concepts: list[str]
    relevant: int = 0
    irrelevant: int = 0
    cleared: int = 0
    undoes: list[int] = field(default_factory=list)
    undone: bool = False


@dataclass(frozen=True)
class Judgment:
    """The current answer for an image, with the user, time and receipt of the latest vote for it."""

    id: str
    relevant: bool
    user: str | None
    time: datetime
    receipt: int
    region: Box | None = None
    implied: bool = False  # a negative that follows from `complete=`
    removed: bool = False  # the image has left the index, but its answer goes on teaching


@dataclass(frozen=True)
class Concept:
    """A tag or, if `hidden`, a remembered query. `threshold` is None unless someone has set it."""

    name: str
    hidden: bool
    method: str
    prompt: str | None
    threshold: float | None
    alpha: float | None
    relevant: int
    irrelevant: int


@dataclass(frozen=True)
class Influence:
    """A judged image, and how much it adds to (or takes from) another image's evidence."""

    id: str
    relevant: bool
    weight: float


@dataclass(frozen=True)
class Explanation:
    """Why an image has its score for a concept. `text_weight` is what the concept's name adds to the evidence."""

    id: str
    concept: str
    score: float
    source: Literal["user", "predicted"]
    region: Box | None
    influences: list[Influence]
    text_weight: float = 0.0


@dataclass(frozen=True)
class Prototype:
    """The region that best stands for a concept: its image, its box (None if it has no outline) and its vector.

    For `method="lnp"`, `alpha` is the weight in use for the whole-image graph; the prototype graph has the rest.
    """

    concept: str
    id: str
    path: Path | None
    box: Box | None
    vector: Vector
    alpha: float | None = None


@dataclass(frozen=True)
class ClusterSettings:
    """How a set learns. `correct`, `move` and `reweight` switch the three parts of the second paper's feedback."""

    method: Literal["auto", "cm"] = "auto"
    measure: str = "cm"
    correct: bool = True
    move: bool = True
    reweight: bool = True


@dataclass(frozen=True)
class Evaluation:
    """The quality of a concept, or of one class of a set.

    `precision`, `recall` and `average_precision` describe the collection, and are None unless something speaks for it.
    `basis` says what does: the answers to an "audit", or answers that look like a random "sample". The `judged_`
    figures are cross-validated on the answers, however those were chosen, once there are enough of both kinds.
    """

    concept: str
    relevant: int
    irrelevant: int
    precision: float | None = None
    recall: float | None = None
    average_precision: float | None = None
    threshold: float | None = None
    basis: Literal["audit", "sample"] | None = None
    judged_precision: float | None = None
    judged_recall: float | None = None
    judged_average_precision: float | None = None


@dataclass(frozen=True)
class ClusterEvaluation:
    """The quality of a set. `accuracy` and `basis` are about the collection, as in an `Evaluation`.

    `judged_confusion[predicted][true]` counts the `judged` images, whose class is known, by cross-validation.
    """

    cluster_set: str
    judged: int
    classes: list[Evaluation]
    accuracy: float | None = None
    basis: Literal["audit", "sample"] | None = None
    judged_accuracy: float | None = None
    judged_confusion: dict[str, dict[str, int]] | None = None


@dataclass(frozen=True)
class Interval:
    """An estimate and its confidence interval. Without an audit it has no ends, and a share of nothing has no value."""

    value: float | None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Estimate:
    """How many of some `images` show a concept, and how good the tags are that `tagged` of them have now.

    `answers` counts the audit's answers that it rests on, and `skipped` lists the ids of the questions passed over.
    Tiles also have an `area`, in square units of the "map" or in "pixel"s. `note` says what to do, if anything.
    """

    concept: str
    count: Interval
    precision: Interval
    recall: Interval
    area: Interval | None
    area_unit: Literal["map", "pixel"] | None
    images: int
    tagged: int
    answers: int
    skipped: list[str]
    confidence: float
    note: str | None


@dataclass(frozen=True)
class ClusterEstimate:
    """As an `Estimate`, for each class of a set. `confusion[assigned][true]` is an estimated number of images."""

    cluster_set: str
    counts: dict[str, Interval]
    precision: dict[str, Interval]
    recall: dict[str, Interval]
    accuracy: Interval
    confusion: dict[str, dict[str, float]]
    areas: dict[str, Interval] | None
    area_unit: Literal["map", "pixel"] | None
    images: int
    answers: int
    skipped: list[str]
    confidence: float
    note: str | None


@dataclass(frozen=True)
class Info:
    """An index at a glance. `upkeep_error` says why the last upkeep failed, until one succeeds."""

    path: Path
    format: int
    encoder: str
    identity: str
    metric: str
    dimension: int
    region_dimension: int
    text_search: bool
    images: int
    concepts: int
    cluster_sets: int
    receipts: int
    generation: int
    bytes: int
    upkeep_error: str | None = None


@dataclass(frozen=True)
class Unmatched:
    """A row or a file that was left out, wholly or in part. `line` counts from 1, and is None outside a table."""

    source: Path
    line: int | None
    name: str
    reason: str

    def __str__(self) -> str:
        place = self.name if self.line is None else f"{self.source.name}, line {self.line}, {self.name!r}"
        return f"{place}: {self.reason}"


@dataclass
class LabelReport:
    """`receipt` is None after a dry run, and if there was no answer to store.

    `readings` says how each source was understood. `overruled` counts the answers that contradict those that stood.
    Two kinds are passed over: `superseded` answers, which someone has changed since they were first given, and
    exported `predictions`.
    """

    receipt: Receipt | None = None
    images: int = 0
    relevant: int = 0
    irrelevant: int = 0
    concepts: list[str] = field(default_factory=list)
    new_concepts: list[str] = field(default_factory=list)
    overruled: int = 0
    predictions: int = 0
    unmatched: list[Unmatched] = field(default_factory=list)
    readings: list[str] = field(default_factory=list)
    superseded: int = 0


@dataclass
class TableReport:
    """`hidden` counts the hidden concepts that were left out."""

    rows: int
    hidden: int


@dataclass
class DatasetReport:
    """`classes` counts the images with each label. `predictions` counts the labels among them that no person gave.

    `skipped` lists (id, reason) for the images whose pictures could not be read.
    """

    images: int = 0
    classes: dict[str, int] = field(default_factory=dict)
    predictions: int = 0
    skipped: list[tuple[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class ConceptsReport:
    """What a file of concepts holds, and its size. `hidden` counts the hidden concepts that were left out.

    It has the vectors of the judged `examples` and, from an index of less than 256 images, reduced vectors of all its
    `sampled` images.
    """

    names: list[str]
    examples: int
    sampled: int
    hidden: int
    bytes: int


@dataclass
class TaggingReport:
    """What the folder holds now. `failed` counts the rows with an `error`, and `resumed` the parts done before."""

    images: int = 0
    failed: int = 0
    parts: int = 0
    resumed: int = 0


@dataclass
class SidecarReport:
    """`skipped` lists (picture, reason). A picture without tags gets no sidecar, and counts as unchanged."""

    written: int = 0
    unchanged: int = 0
    skipped: list[tuple[Path, str]] = field(default_factory=list)


@dataclass(frozen=True)
class ExportReport:
    """What an export of a whole index holds, and the size of its file."""

    images: int
    receipts: int
    bytes: int


@dataclass(frozen=True)
class ClassDefinition:
    """A class of a cluster set. `confirmed` counts the images that people have put in it. `color` is "#rrggbb"."""

    id: str
    name: str
    confirmed: int
    color: str


@dataclass(frozen=True)
class ClusterSetDefinition:
    """A cluster set and its classes."""

    id: str
    name: str
    classes: list[ClassDefinition]


@dataclass(frozen=True)
class ConceptDefinition:
    """A concept and its numbers of answers. `merged` has the ids of the concepts that were merged into it."""

    id: str
    name: str
    hidden: bool
    relevant: int
    irrelevant: int
    merged: list[str]


@dataclass(frozen=True)
class Definitions:
    """Every concept and cluster set in one snapshot. `generation` grows with each change of the index."""

    generation: int
    images: int
    concepts: list[ConceptDefinition]
    cluster_sets: list[ClusterSetDefinition]


@dataclass(frozen=True)
class Vote:
    """One user's answer that has not been replaced, cleared or undone. `name` is the concept or the class."""

    name: str | None
    relevant: bool
    user: str | None
    receipt: int
    region: Box | None = None


@dataclass(frozen=True)
class Votes:
    """The votes about one image, oldest first, and the outcome: the names that stand as a `yes` and as a `no`.

    A name is None for the answers about an example.
    """

    id: str
    yes: list[str | None]
    no: list[str | None]
    votes: list[Vote]


@dataclass(frozen=True)
class Answer:
    """An answer as a receipt holds it. `name` is as in a `Vote`, and `relevant` is None where it was cleared."""

    receipt: int
    id: str
    name: str | None
    relevant: bool | None
