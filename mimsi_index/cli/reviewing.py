"""`mimsi definitions`, `votes`, `answers-in` and `fields`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from mimsi_index.cli import arguments
from mimsi_index.cli.output import Output
from mimsi_index.cli.program import main, with_index

if TYPE_CHECKING:
    from mimsi_index import Index


@main.command()
@with_index
def definitions(index: Index, out: Output) -> None:
    """List the ids of all concepts, cluster sets and classes."""
    found = index.definitions()
    rows = [(own.id, "hidden concept" if own.hidden else "tag", own.name) for own in found.concepts]
    for cluster_set in found.cluster_sets:
        rows.append((cluster_set.id, "cluster set", cluster_set.name))
        rows += [(own.id, "class", own.name) for own in cluster_set.classes]
    out.table(found, ("id", "kind", "name"), rows, "No concepts or cluster sets yet.")


@main.command()
@with_index
@click.argument("images", nargs=-1, required=True)
@click.option("--concept", help="Only the votes about this concept.")
@arguments.like_option
@click.option("--cluster-set", help="The votes about the classes of this set.")
def votes(
    index: Index, out: Output, images: tuple[str, ...], concept: str | None, like: str | None, cluster_set: str | None
) -> None:
    """Show what each user says about some images, and what stands."""
    refs = [arguments.ref(index, word) for word in images]
    found = index.votes(refs, concept, like=arguments.optional_ref(index, like), cluster_set=cluster_set)
    rows = (
        (own.id, vote.name, vote.user, vote.relevant, vote.receipt, vote.name in own.yes)
        for own in found
        for vote in own.votes
    )
    out.table(found, ("id", "about", "user", "answer", "receipt", "stands"), rows, "No answers yet.")


@main.command()
@with_index
@click.argument("receipts", type=int, nargs=-1, required=True)
@click.option("-k", type=int, help="Only the first so many of each receipt.")
def answers_in(index: Index, out: Output, receipts: tuple[int, ...], k: int | None) -> None:
    """List the answers that some receipts hold."""
    found = index.answers_in(receipts, k)
    rows = ((own.receipt, own.id, own.name, "cleared" if own.relevant is None else own.relevant) for own in found)
    out.table(found, ("receipt", "id", "about", "answer"), rows, "No answers.")


@main.command()
@with_index
@click.option("-k", default=5, show_default=True, help="How many values of each field.")
def fields(index: Index, out: Output, k: int) -> None:
    """List the metadata fields and their commonest values."""
    found = index.fields(k)
    out.table(found, ("field", "values"), found.items(), "No image has metadata or a path.")
