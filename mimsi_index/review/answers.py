"""Answers, undo and history."""

from __future__ import annotations

import functools
from collections import defaultdict
from contextlib import suppress
from typing import Any

from flask import Blueprint

from mimsi_index import Judgment, NotFound
from mimsi_index.review import cards
from mimsi_index.review.session import optional, required, session, writable
from mimsi_index.serialising import plain

routes = Blueprint("answers", __name__)


@routes.post("/answer")
def answer() -> dict[str, Any]:
    """One answer about a `concept`, an example (`like`), or the class `name` of a `set`.

    A null answer clears this user's own; `stands` is then the answer of others that remains.
    """
    index, user, image_id, said = writable(), session().user, required("id", str), optional("answer", bool)
    concept, like = optional("concept", str), optional("like", str)
    lists: dict[str, Any] = {{True: "relevant", False: "irrelevant", None: "clear"}[said]: image_id}
    judgments = functools.partial(index.judgments, concept, like=like)
    if cluster_set := optional("set", str):
        clusters, name = index.clusters(cluster_set), required("name", str)
        receipt, judgments = clusters.feedback(name, **lists, user=user), functools.partial(clusters.judgments, name)
    elif optional("tag", bool):
        receipt = index.label({image_id: {concept: said}}, user=user)
    else:
        regions = {image_id: box} if (box := optional("box", list)) else None
        receipt = index.feedback(concept, **lists, like=like, regions=regions, user=user)
    stands = next((own.relevant for own in judgments() if own.id == image_id), None) if said is None else None
    return {"receipt": receipt.id, "stands": stands}


@routes.post("/undo")
def undo() -> dict[str, int]:
    return {"receipt": writable().undo(required("receipt", int), user=session().user).id}


@routes.post("/history")
def history() -> list[dict[str, Any]]:
    """The latest receipts, each with a few of the pictures for which its feedback still stands."""
    receipts = session().index.history(limit=required("limit", int))
    pictures: dict[int, list[tuple[str, cards.Card]]] = defaultdict(list)
    for name in {name for receipt in receipts if receipt.action == "feedback" for name in receipt.concepts}:
        for judgment in _judgments_under(name):
            if not judgment.implied:
                pictures[judgment.receipt].append((judgment.id, {}))
    return [plain(receipt) | {"pictures": cards.cards(pictures[receipt.id][:3])} for receipt in reversed(receipts)]


def _judgments_under(name: str) -> list[Judgment]:
    """A receipt's name may be a concept's or a cluster set's."""
    index = session().index
    found = index.judgments(name)
    with suppress(NotFound):
        clusters = index.clusters(name)
        found += [judgment for own in clusters.names for judgment in clusters.judgments(own)]
    return found
