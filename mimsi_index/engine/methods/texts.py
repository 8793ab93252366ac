"""The vectors of names, and of the words they are measured against. Stored, so that a known name loads no model."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from xxhash import xxh3_64_hexdigest

from mimsi_index.arrays import Matrix, TextVector, Vector, as_float32, unit
from mimsi_index.encoders import TextEncoder
from mimsi_index.engine.judgments import cluster_sets, subjects
from mimsi_index.engine.snapshots.derived import ERASURES, REFRESHES, SUBJECT, derived
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import MimsiError
from mimsi_index.learn.auto.vocabulary import EVERYDAY_WORDS, MEANINGLESS, wordings
from mimsi_index.store import Subject

VOCABULARY = 0  # its number in the table of texts, which no subject has
_WORDS = EVERYDAY_WORDS + MEANINGLESS
_VOCABULARY_TEXT = xxh3_64_hexdigest(repr(list(map(wordings, _WORDS))).encode())
_RETRY_SECONDS = 60


def of_subject(view: View, subject: Subject) -> Matrix | None:
    """The (1, d) vector of a concept's name, or the (k, d) of a set's classes. Raises if the model cannot be had.

    None for an example, and in an index whose encoder reads no text.
    """
    if subject.kind == subjects.EXAMPLE or not view.header.encoder.text:
        return None
    vocabulary(view)
    phrases, stored = _phrases(subject), view.txn.texts.get(subject.number)
    if stored is not None and stored.text == "\n".join(phrases):
        return stored.vectors
    known = {} if stored is None else dict(zip(stored.text.split("\n"), stored.vectors, strict=False))
    vectors = np.stack([known[phrase] if phrase in known else of_phrase(view, phrase) for phrase in phrases])
    _store(view, subject.number, TextVector("\n".join(phrases), vectors))
    if not _has_stored_vocabulary(view):  # another writer may have kept it from being stored
        _store_vocabulary(view, _vocabulary(view))
    return vectors


def available(view: View, subject: Subject) -> Matrix | None:
    """As `of_subject`, but None while the model cannot be had: the answers must still teach."""
    if time.monotonic() < view.engine.retry_text_at and not _is_stored(view, subject):
        return None
    try:
        return of_subject(view, subject)
    except MimsiError:
        view.engine.retry_text_at = time.monotonic() + _RETRY_SECONDS
        return None


def is_available(view: View, subject: Subject) -> int:
    """A dependency, so that a model fitted without its name is fitted again once the name can be read."""
    return _is_stored(view, subject) or available(view, subject) is not None


@derived(depends_on=[REFRESHES, ERASURES])  # a change of encoder is a refresh too
def of_phrase(view: View, phrase: str) -> Vector:
    """Loads the model, and stores nothing."""
    return _encoded(_encoder(view).encode_text, [phrase])[0]


def vocabulary(view: View) -> tuple[Matrix, Matrix]:
    """The vectors of the everyday words, and of the meaningless strings. Raises if the model cannot be had."""
    vectors = _vocabulary(view)
    return vectors[: len(EVERYDAY_WORDS)], vectors[len(EVERYDAY_WORDS) :]


def store(view: View, wanted: Iterable[Subject]) -> None:
    """In a read: store the text vectors of some subjects, if the model can be had."""
    for subject in wanted:
        available(view, subject)


def store_afterwards(view: View, numbers: Sequence[int]) -> None:
    """In a write: `store` once it is committed."""

    def work() -> None:
        with view.engine.read() as later:
            store(later, filter(None, map(later.txn.subjects.get, numbers)))

    view.afterwards.append(work)


def is_sound(view: View, number: int, text: TextVector) -> bool:
    """Whether an imported text has the shape that its number calls for."""
    vectors, is_vocabulary = text.vectors, number == VOCABULARY
    if vectors.ndim != 2 or vectors.dtype != (np.float16 if is_vocabulary else np.float32):
        return False
    rows = (
        len(_WORDS) if text.text == _VOCABULARY_TEXT else len(vectors) if is_vocabulary else text.text.count("\n") + 1
    )
    return vectors.shape == (rows, view.header.encoder.dimension or vectors.shape[1]) and bool(
        np.isfinite(vectors).all()
    )


@derived(depends_on=[REFRESHES])
def _vocabulary(view: View) -> Matrix:
    stored = view.txn.texts.get(VOCABULARY)
    if stored is not None and stored.text == _VOCABULARY_TEXT:
        return as_float32(stored.vectors)
    encoder = _encoder(view)
    encode = getattr(encoder, "encode_vocabulary", encoder.encode_text)
    vectors = as_float32(_encoded(encode, _WORDS).astype(np.float16))
    _store_vocabulary(view, vectors)
    return vectors


def _store_vocabulary(view: View, vectors: Matrix) -> None:
    _store(view, VOCABULARY, TextVector(_VOCABULARY_TEXT, vectors.astype(np.float16)))


def _store(view: View, number: int, text: TextVector) -> None:
    view.to_store["text", number] = lambda txn: txn.texts.put(number, text)


@derived(depends_on=[REFRESHES, ERASURES, SUBJECT])
def _is_stored(view: View, subject: Subject) -> bool | None:
    """True, or None, which is not remembered: a reader may store the text at any time."""
    own = view.txn.texts.get(subject.number)
    is_there = own is not None and set(_phrases(subject)) <= set(own.text.split("\n"))
    return (is_there and _has_stored_vocabulary(view)) or None


@derived(depends_on=[REFRESHES])
def _has_stored_vocabulary(view: View) -> bool | None:
    stored = view.txn.texts.get(VOCABULARY)
    return (stored is not None and stored.text == _VOCABULARY_TEXT) or None


def _encoder(view: View) -> TextEncoder:
    encoder = view.engine.encoder(view.header.encoder)
    assert isinstance(encoder, TextEncoder)
    return encoder


def _encoded(encode: Callable[[Sequence[str]], Matrix], phrases: Sequence[str]) -> Matrix:
    """Each phrase is the mean of its wordings."""
    vectors = np.asarray(encode([text for phrase in phrases for text in wordings(phrase)]), np.float32)
    return unit(unit(vectors).reshape(len(phrases), -1, vectors.shape[1]).mean(1))


def _phrases(subject: Subject) -> list[str]:
    is_set = subject.kind == subjects.CLUSTER_SET
    names = cluster_sets.class_names(subject) if is_set else [subject.settings.prompt or subject.name]
    return [" ".join(subjects.canonical(name).split()) for name in names]
