"""Teaching a concept: what to ask, what was answered, and how good it is."""

from __future__ import annotations

import itertools
from contextlib import suppress
from typing import Any

from flask import Blueprint

from mimsi_index import InvalidInput, NotFound
from mimsi_index.review import cards
from mimsi_index.review.session import optional, page, required, session, writable
from mimsi_index.serialising import plain

routes = Blueprint("concepts", __name__)


@routes.post("/teach")
def teach() -> list[cards.Card]:
    """`list` is "questions", "mistakes", "yes" or "no"."""
    index, concept, wanted, (count, where) = session().index, required("concept", str), required("list", str), page()
    if wanted == "questions":
        return cards.of_hits(index.suggest(concept, count, where=where))
    answers, skipped = index.judgments(concept), set(map(str, optional("skip", list) or []))
    if wanted == "mistakes":
        hits = index.mistakes(concept, len(skipped) + count) if answers else []
        return cards.of_hits([hit for hit in hits if hit.id not in skipped][:count], doubted=True)
    latest = (
        (own.id, {"answer": own.relevant, "region": own.region})
        for own in reversed(answers)
        if own.relevant == (wanted == "yes") and not own.removed and own.id not in skipped
    )
    return cards.cards(itertools.islice(latest, count))


@routes.post("/quality")
def quality() -> dict[str, Any]:
    index, concept = session().index, required("concept", str)
    found: dict[str, Any] = {"relevant": 0, "irrelevant": 0, "precision": None, "recall": None, "hidden": True}
    with suppress(NotFound):
        (own,) = index.evaluate(concept)
        found = plain(own)
        found["hidden"] = all(tag.name != own.concept for tag in index.concepts())
        with suppress(InvalidInput):  # no yes so far, or no regions
            prototype = index.prototype(concept)
            found["prototype"] = cards.card(prototype.id, region=prototype.box)
    return found


@routes.post("/define")
def define() -> dict[str, int]:
    receipt = writable().define(required("concept", str), hidden=required("hidden", bool), user=session().user)
    return {"receipt": receipt.id}
