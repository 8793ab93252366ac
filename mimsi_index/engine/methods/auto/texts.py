"""The text vector of a concept's name, stored so that a known concept never loads a model."""

from __future__ import annotations

import time

from mimsi_index.encoders import CenteredTextEncoder, TextEncoder
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import MimsiError
from mimsi_index.learn.naming import Name
from mimsi_index.store import Subject, Table

_RETRY_SECONDS = 60


def has_text(view: View, subject: Subject) -> bool:
    return subject.kind != subjects.EXAMPLE and view.header.encoder.text


def text_vectors(view: View, subject: Subject) -> Name | None:
    """None for an example, and in an index whose encoder reads no text."""
    if not has_text(view, subject):
        return None
    name = stored(view, subject)
    if name is None:
        name = of_phrase(view, _phrase(subject))
        view.keep(Table.TEXTS, subject.number, name)
    return name


def available(view: View, subject: Subject) -> Name | None:
    """As `text_vectors`, but None while the model cannot be had: the answers must still teach."""
    _, failed_at = view.cache.get("text failure")
    if failed_at is not None and time.monotonic() < failed_at + _RETRY_SECONDS:
        return stored(view, subject)
    try:
        return text_vectors(view, subject)
    except MimsiError:
        view.remember("text failure", None, True, time.monotonic())
        return None


def stored(view: View, subject: Subject) -> Name | None:
    name = view.kept.get((Table.TEXTS, subject.number)) or view.txn.load(Name, Table.TEXTS, subject.number)
    return name if name is not None and name.text == _phrase(subject) else None


def of_phrase(view: View, phrase: str) -> Name:
    """Loads the model, and stores nothing."""

    def encode() -> Name:
        encoder = view.engine.encoder(view.header.encoder)
        assert isinstance(encoder, TextEncoder)
        vector = encoder.encode_text([phrase])[0].astype("float32")
        if isinstance(encoder, CenteredTextEncoder):
            return Name(phrase, vector - encoder.neutral_text().astype("float32"), True)
        return Name(phrase, vector, False)

    return view.cached("texts", phrase, view.header.encoder.identity, encode)


def _phrase(subject: Subject) -> str:
    return subjects.canonical(subject.settings.get("prompt") or subject.name)
