"""The text vectors of a concept's name, stored so that a known concept never loads a model."""

from __future__ import annotations

from mimsi_index.arrays import Matrix
from mimsi_index.encoders import TextEncoder
from mimsi_index.engine import subjects
from mimsi_index.engine.view import View
from mimsi_index.learn.evidence import prompts
from mimsi_index.store import Subject, Table


def text_vectors(view: View, subject: Subject) -> Matrix | None:
    """None for an example, and in an index whose encoder reads no text."""
    if subject.kind == subjects.EXAMPLE or not view.header.encoder.text:
        return None
    texts = _texts(subject.settings.get("prompt") or subject.name)
    stored = view.txn.get(Table.TEXTS, subject.number)
    if stored is not None and stored["texts"] == texts:
        return stored["vectors"]
    vectors = _encoded(view, texts)
    view.keep(Table.TEXTS, subject.number, {"texts": texts, "vectors": vectors})
    return vectors


def phrase_vectors(view: View, phrase: str) -> Matrix:
    """For a search that names no concept. Stores nothing."""
    return _encoded(view, _texts(phrase))


def _texts(phrase: str) -> list[str]:
    return prompts(subjects.canonical(phrase))


def _encoded(view: View, texts: list[str]) -> Matrix:
    def encode() -> Matrix:
        encoder = view.engine.encoder(view.header.encoder)
        assert isinstance(encoder, TextEncoder)
        return encoder.encode_text(texts)

    return view.cached("texts", tuple(texts), view.header.encoder.identity, encode)
