"""The schema of every fact. Any change to a released record, even a new field, needs a new `FORMAT`."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import NO_ROWS, Metric, Rows

FORMAT = 2
LEARNED = 3  # raise it when the shape or meaning of any learned state changes: indexes then rebuild theirs
NO, YES, CLEAR = range(3)


@dataclass
class EncoderRecord:
    """Which encoder made the vectors in one `slot`, and their shape once the first image has fixed it."""

    name: str
    identity: str
    metric: Metric
    options: dict[str, Any] = field(default_factory=dict)
    text: bool = False  # whether it encodes text too
    slot: int = 0
    dimension: int = 0
    region_dimension: int = 0  # 0: the index has no bags
    middle_dimension: int = 0  # 0: the index has no middle layer
    region_bits: int = 0  # for each dimension of a quantised region; 0: regions and middle layer are stored as floats


@dataclass
class SearchFile:
    """A FAISS file in the index folder, and the generation of the vectors in it."""

    name: str
    size: int
    checksum: bytes
    generation: int
    rows: int  # no later row is in it
    probes: int


class Change(enum.StrEnum):
    """The kinds of change that make derived values stale."""

    VECTORS = enum.auto()  # an image was added, replaced or removed
    RECORDS = enum.auto()  # an image's paths or metadata changed
    SUBJECTS = enum.auto()  # any subject was given a log entry, or lost one
    REWRITE = enum.auto()  # the log did something other than grow by an answer: an undo, a merge or an erasure
    ERASURE = enum.auto()


@dataclass
class Header:
    """The counters that every transaction reads first. Fields named `*_at` hold a generation."""

    encoder: EncoderRecord
    next_encoder: EncoderRecord | None = None  # the target of an unfinished `reencode`
    settings: dict[str, Any] = field(default_factory=dict)

    generation: int = 0  # counts the commits that changed a fact
    rows: int = 0  # rows are never reused or renumbered
    count: int = 0  # live rows
    receipts: int = 0
    subjects: int = 0
    changed_at: dict[str, int] = field(default_factory=dict)  # the last generation that made each `Change`

    learned: int = LEARNED
    epoch: int = 0  # counts the refreshes
    refreshed_at: int = 0  # the journals of changed rows start after this
    refreshed_count: int = 0
    churn: int = 0  # vectors added, replaced or removed since then
    linked_at: int = 0
    graph_slot: int = 0
    search: SearchFile | None = None
    region_search: SearchFile | None = None
    upkeep_error: str | None = None  # why the last upkeep failed, if it did

    def last(self, change: Change) -> int:
        """The generation of the last change of a kind."""
        return self.changed_at.get(change, 0)

    def note(self, *changes: Change) -> None:
        """Record that this generation makes some kinds of change."""
        self.changed_at = self.changed_at | {change.value: self.generation for change in changes}

    def unlearn(self) -> None:
        """Describe an index without any learned state: it is searched exactly, and its next upkeep is a refresh."""
        self.learned, self.epoch = LEARNED, self.epoch + 1
        self.refreshed_count, self.churn = 0, self.count
        self.linked_at = -1  # before every refresh, so whoever needs links knows that no row has any
        self.search = self.region_search = None


@dataclass
class ImageRecord:
    """What is known of an image besides its vectors. It outlives `remove`, but not a purge."""

    id: str
    metadata: dict[str, Any] = field(default_factory=dict)
    paths: list[bytes] = field(default_factory=list)
    digest: bytes | None = None
    fingerprint: bytes | None = None
    scene: bytes | None = None  # the key of the scene or film that it is a part of
    window: list[int] | None = None  # a tile's left, top, right and bottom in pixels, or a frame's milliseconds alone
    companions: list[bytes] | None = None  # the digests of its other files: a RAW file, or a live photo's clip

    @property
    def is_frame(self) -> bool:
        return self.window is not None and len(self.window) == 1

    @property
    def digests(self) -> list[bytes]:
        """Of all the files that are this image."""
        return [] if self.digest is None else [self.digest, *(self.companions or ())]


@dataclass(frozen=True)
class Settings:
    """What people can set on a subject. The last four belong to cluster sets."""

    name: str | None = None  # None: it was never renamed
    hidden: bool | None = None  # None: a search phrase, which is private though nobody has hidden it
    deleted: bool = False
    merged_into: int | None = None
    method: str = "auto"
    prompt: str | None = None
    threshold: float | None = None
    alpha: float | None = None
    measure: str = "cm"
    correct: bool = True
    move: bool = True
    reweight: bool = True


@dataclass
class Entry:
    """What one receipt said about one subject. A class is a pair of its label and its name."""

    settings: dict[str, Any] = field(default_factory=dict)  # the fields of `Settings` that it changes
    answers: NDArray[np.int32] | None = None  # (n, 3): row, class label (0 for a concept), YES | NO | CLEAR
    boxes: list[list[float]] = field(default_factory=list)  # row, left, top, right, bottom
    complete: bool = False  # the receipt's `implied` rows are negatives of this subject
    absorbs: list[int] = field(default_factory=list)  # subjects that it merges into this one
    added_classes: list[tuple[int, str]] = field(default_factory=list)
    renamed_classes: list[tuple[int, str]] = field(default_factory=list)
    removed_classes: list[int] = field(default_factory=list)
    colors: list[tuple[int, str]] = field(default_factory=list)  # a class's label, and "#rrggbb"

    def answered(self) -> Rows:
        """The rows that it gives a yes or a no."""
        return NO_ROWS if self.answers is None else self.answers[self.answers[:, 2] != CLEAR, 0]


@dataclass
class Subject:
    """Something people judge images for: a concept, an example or a cluster set.

    The fields after `first_name` are what is left by applying the subject's entries that are not undone.
    """

    number: int
    kind: str
    first_name: str
    settings: Settings = field(default_factory=Settings)
    absorbed: list[int] = field(default_factory=list)
    classes: list[tuple[int, str]] = field(default_factory=list)
    exists: bool = True
    changed_at: int = 0
    colors: list[tuple[int, str]] = field(default_factory=list)  # of the classes that were given one

    @property
    def name(self) -> str:
        return self.settings.name or self.first_name

    @property
    def hidden(self) -> bool:
        return self.settings.hidden is not False

    def apply(self, entry: Entry) -> None:
        self.settings = replace(self.settings, **entry.settings)
        self.absorbed = self.absorbed + entry.absorbs
        self.colors = list(dict(self.colors + entry.colors).items())
        new_names = dict(entry.renamed_classes)
        self.classes = [
            (label, new_names.get(label, name))
            for label, name in self.classes + entry.added_classes
            if label not in entry.removed_classes
        ]


@dataclass
class LogRecord:
    """One receipt."""

    action: str
    time: float
    user: str | None = None
    subjects: list[int] = field(default_factory=list)
    undoes: list[int] = field(default_factory=list)
    implied: NDArray[np.int32] | None = None


@dataclass(frozen=True)
class KeyedWrite:
    """A write that was given a key. After an erasure of something that it may have named, all fields are empty."""

    digest: bytes | None  # of the call and its arguments
    result: Any = None
    receipt: int | None = None
    erased_something: bool = False
