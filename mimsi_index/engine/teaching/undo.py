"""`undo` and `undo_user`. An undo is a receipt too, and can be undone."""

from __future__ import annotations

import time
from datetime import datetime

from mimsi_index.engine import checks
from mimsi_index.engine.judgments import log
from mimsi_index.engine.snapshots.engine import writes
from mimsi_index.engine.snapshots.view import View
from mimsi_index.errors import InvalidInput, NotFound
from mimsi_index.results import Receipt
from mimsi_index.store import LogRecord


@writes
def undo(view: View, receipt: int | Receipt | None, user: str | None) -> Receipt:
    """Undo one receipt or, given None, the user's latest that stands and is no undo itself."""
    user = checks.user(user)
    if receipt is None:
        for number, record in view.txn.log.items_backwards(view.header.receipts):
            if record.user == user and record.action != "undo" and not log.undoers(view, number):
                return _undo(view, [number], user)
        raise NotFound("There is nothing to undo." if user is None else f"{user!r} has nothing to undo.")
    number = _number_of(receipt)
    if not 0 < number <= view.header.receipts or view.txn.log.get(number) is None:
        raise NotFound(f"{view.engine.path.name} has no receipt {number}. See its history.")
    if undoers := log.undoers(view, number):
        raise InvalidInput(f"Receipt {number} is already undone. To bring it back, undo receipt {undoers[0]}.")
    return _undo(view, [number], user)


@writes
def undo_user(view: View, whose: str, since: datetime | None, user: str | None) -> Receipt:
    whose, start = checks.name(checks.user(whose), "A user's name"), log.timestamp(since)
    targets = [number for number, record in view.txn.log.items() if record.user == whose and record.time >= start]
    if all(log.undoers(view, number) for number in targets):
        raise NotFound(f"{whose!r} has nothing to undo{'' if since is None else ' since then'}.")
    return _undo(view, targets, checks.user(user))


def _undo(view: View, targets: list[int], user: str | None) -> Receipt:
    records = filter(None, map(view.txn.log.get, targets))
    touched = sorted({number for record in records for number in record.subjects})
    return log.insert(view, LogRecord("undo", time.time(), user, touched, targets), {})


def _number_of(receipt: object) -> int:
    if isinstance(receipt, Receipt):
        return receipt.id
    is_digits = isinstance(receipt, str) and receipt.isdecimal() and len(receipt) < 20
    return checks.count(int(str(receipt)) if is_digits else receipt, "A receipt's id")
