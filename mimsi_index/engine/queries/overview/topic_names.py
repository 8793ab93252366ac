"""Names for topics: words where the encoder reads text, and numbers elsewhere."""

from __future__ import annotations

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from mimsi_index.arrays import Matrix, as_float32
from mimsi_index.encoders import TextEncoder
from mimsi_index.engine import checks
from mimsi_index.engine.snapshots.derived import derived
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput, MimsiError
from mimsi_index.learn.topic_words import TOPIC_WORDS
from mimsi_index.learn.topics import names

MAX_WORDS = 10_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TopicTexts:
    """The (v, d) float16 vectors of `TOPIC_WORDS`."""

    vectors: Matrix


def checked_words(view: View, words: Any) -> tuple[str, ...] | None:
    if words is None:
        return None
    if not view.header.encoder.text:
        raise InvalidInput("This index's encoder reads no text, so its topics have numbers. Leave out words=.")
    checked = tuple(dict.fromkeys(checks.name(word, "A word") for word in checks.several(words)))
    if not 1 <= len(checked) <= MAX_WORDS:
        raise InvalidInput(f"words takes 1 to {MAX_WORDS:,} words, not {len(checked):,}.")
    return checked


def of_centers(view: View, centers: Matrix, words: tuple[str, ...] | None) -> list[str]:
    """Distinct names for the (k, d) centres of topics, from the caller's words or else from the built-in ones."""
    if words is not None:
        return names(centers, _encoded(view, words), words, shortest=1)
    if view.header.encoder.text:
        try:
            texts = _built_in(view, view.header.encoder.identity, TOPIC_WORDS)
            return names(centers, as_float32(texts.vectors), TOPIC_WORDS)
        except MimsiError as error:
            logger.info("The topics have numbers for names, because the text model could not be loaded. %s", error)
    return [f"topic {number}" for number in range(1, len(centers) + 1)]


@derived(stored=TopicTexts, room=1)
def _built_in(view: View, _identity: str, words: tuple[str, ...]) -> TopicTexts:
    """A built-in encoder keeps them for every index of the machine."""
    remembering = getattr(view.engine.encoder(view.header.encoder), "encode_vocabulary", None)
    return TopicTexts((remembering(words) if remembering else _encoded(view, words)).astype(np.float16))


def _encoded(view: View, words: tuple[str, ...]) -> Matrix:
    encoder = view.engine.encoder(view.header.encoder)
    assert isinstance(encoder, TextEncoder)
    first = encoder.encode_text(words[:1])  # loads the model once
    with ThreadPoolExecutor(view.engine.threads) as pool:
        return np.concatenate([first, *pool.map(lambda word: encoder.encode_text([word]), words[1:])])
