"""`mimsi feedback`, `judgments`, `history`, `undo` and `forget`."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from mimsi_index.cli import arguments
from mimsi_index.cli.output import Output, counted, described
from mimsi_index.cli.program import main, with_index
from mimsi_index.errors import InvalidInput

if TYPE_CHECKING:
    from mimsi_index import Index
    from mimsi_index.results import Box


@main.command()
@with_index
@click.argument("concept", required=False)
@arguments.answer_options
@arguments.like_option
@arguments.box_option
@arguments.user_option
@arguments.key_option
def feedback(
    index: Index,
    out: Output,
    concept: str | None,
    like: str | None,
    box: Box | None,
    user: str | None,
    key: str | None,
    **words: Any,
) -> None:
    """Answer yes or no for a search. Later searches learn from it."""
    answers = arguments.answers(index, words)
    regions = None if box is None else dict.fromkeys(answers["relevant"] + answers["irrelevant"], box)
    receipt = index.feedback(
        concept, **answers, like=arguments.optional_ref(index, like), regions=regions, user=user, key=key
    )
    out.receipt(receipt)


@main.command()
@with_index
@click.argument("concept", required=False)
@arguments.like_option
def judgments(index: Index, out: Output, concept: str | None, like: str | None) -> None:
    """List the answers that stand for a concept."""
    out.judgments(index.judgments(concept, like=arguments.optional_ref(index, like)))


@main.command()
@with_index
@click.argument("concept", required=False)
@click.option("--user", help="Only this user's receipts.")
@arguments.since_option
@click.option("--limit", type=int, help="Only the latest so many.")
def history(
    index: Index, out: Output, concept: str | None, user: str | None, since: datetime | None, limit: int | None
) -> None:
    """List the receipts, oldest first."""
    receipts = index.history(concept, user=user, since=since, limit=limit)
    rows = ((r.id, r.time, r.user, described(r), r.undone or None) for r in receipts)
    out.table(receipts, ("receipt", "time", "user", "what", "undone"), rows, "No receipts yet.")


@main.command()
@with_index
@click.argument("receipt", type=int, required=False)
@click.option("--all-by", metavar="USER", help="Undo everything this user did.")
@arguments.since_option
@arguments.user_option
@arguments.key_option
def undo(
    index: Index,
    out: Output,
    receipt: int | None,
    all_by: str | None,
    since: datetime | None,
    user: str | None,
    key: str | None,
) -> None:
    """Undo a receipt, by default your latest."""
    if all_by is None and since is None:
        out.receipt(index.undo(receipt, user=user, key=key))
    elif all_by is not None and receipt is None:
        out.receipt(index.undo_user(all_by, since, user=user, key=key))
    else:
        raise InvalidInput("Name either a receipt or, with --all-by, a user. --since goes with --all-by.")


@main.command()
@with_index
@click.argument("user")
@arguments.key_option
def forget(index: Index, out: Output, user: str, key: str | None) -> None:
    """Erase a user's name and answers for good."""
    erased = index.forget(user, key=key)
    out.result({"receipts": erased}, f"Erased {counted(erased, 'receipt')}. `mimsi compact` wipes them from the disk.")
