"""The text vector of a concept's name, stored so that a known concept never loads a model."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence

from mimsi_index.arrays import TextVector
from mimsi_index.encoders import CenteredTextEncoder, TextEncoder
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.snapshots.derived import ERASURES, REFRESHES, derived
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import MimsiError
from mimsi_index.store import Subject

_RETRY_SECONDS = 60


def of_subject(view: View, subject: Subject) -> TextVector | None:
    """None for an example, and in an index whose encoder reads no text. Raises if the model cannot be had."""
    if subject.kind == subjects.EXAMPLE or not view.header.encoder.text:
        return None
    if stored := _stored(view, subject):
        return stored
    encoded = of_phrase(view, _phrase(subject))
    view.to_store["text", subject.number] = lambda txn: txn.texts.put(subject.number, encoded)
    return encoded


def available(view: View, subject: Subject) -> TextVector | None:
    """As `of_subject`, but None while the model cannot be had: the answers must still teach."""
    if time.monotonic() < view.engine.retry_text_at:
        return _stored(view, subject)
    try:
        return of_subject(view, subject)
    except MimsiError:
        view.engine.retry_text_at = time.monotonic() + _RETRY_SECONDS
        return None


def is_available(view: View, subject: Subject) -> int:
    """A dependency, so that a model fitted without its name is fitted again once the name can be read."""
    return available(view, subject) is not None


@derived(depends_on=[REFRESHES, ERASURES])  # a change of encoder is a refresh too
def of_phrase(view: View, phrase: str) -> TextVector:
    """Loads the model, and stores nothing."""
    encoder = view.engine.encoder(view.header.encoder)
    assert isinstance(encoder, TextEncoder)
    vector = encoder.encode_text([phrase])[0].astype("float32")
    if isinstance(encoder, CenteredTextEncoder):
        return TextVector(phrase, vector - encoder.neutral_text().astype("float32"), True)
    return TextVector(phrase, vector, False)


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


def _stored(view: View, subject: Subject) -> TextVector | None:
    stored = view.txn.texts.get(subject.number)
    return stored if stored is not None and stored.text == _phrase(subject) else None


def _phrase(subject: Subject) -> str:
    return subjects.canonical(subject.settings.prompt or subject.name)
