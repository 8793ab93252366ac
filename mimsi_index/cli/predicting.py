"""`mimsi annotate`, `scores`, `suggest`, `explain`, `mistakes` and `evaluate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mimsi_index.cli import arguments
from mimsi_index.cli.estimating import evaluation_table
from mimsi_index.cli.output import Output
from mimsi_index.cli.program import main, with_index

if TYPE_CHECKING:
    from mimsi_index import Index
    from mimsi_index.results import Where


@main.command()
@with_index
@click.argument("images", nargs=-1)
@click.option("-k", type=int, default=5, show_default=True, help="The most tags an image.")
@click.option("--min-score", type=float, help="The score a tag needs, in place of each concept's threshold.")
@arguments.where_option
def annotate(
    index: Index, out: Output, images: tuple[str, ...], k: int, min_score: float | None, where: Where | None
) -> None:
    """Tag ids, indexed folders or any picture files; without IMAGES, the whole index."""
    refs = arguments.selected(index, images, where)
    if len(refs) == 1:
        tags = [index.annotate(refs[0], k, min_score=min_score)]
    else:
        tags = index.annotate_many(refs, k, min_score=min_score)
    rows = (
        (ref, tag.concept, tag.score, tag.source, tag.cluster_set, tag.region)
        for ref, own in zip(refs, tags, strict=True)
        for tag in own
    )
    taught = index.concepts() or any(tags)
    out.table(
        [{"image": ref, "tags": own} for ref, own in zip(refs, tags, strict=True)],
        ("image", "tag", "score", "source", "set", "region"),
        rows,
        "No tag is likely enough. --min-score 0 shows the best." if taught else "No tags yet. Try `mimsi label`.",
    )


@main.command()
@with_index
@click.argument("concept")
@click.argument("images", nargs=-1)
@arguments.where_option
def scores(index: Index, out: Output, concept: str, images: tuple[str, ...], where: Where | None) -> None:
    """The probability of a concept for ids or any picture files; without IMAGES, for all images."""
    refs = arguments.selected(index, images, where)
    rows = list(zip(refs, index.scores(concept, refs).tolist(), strict=True))
    out.table([{"image": ref, "score": score} for ref, score in rows], ("image", "score"), rows, "No image matches.")


@main.command()
@with_index
@click.argument("concept", required=False)
@click.option("-k", type=int, default=10, show_default=True, help="How many questions.")
@arguments.like_option
@arguments.where_option
@arguments.hits_options
def suggest(
    index: Index, out: Output, concept: str | None, k: int, like: str | None, where: Where | None, sheet: Path | None
) -> None:
    """List the images whose answers would teach the most."""
    hits = index.suggest(concept, k, where=where, like=arguments.optional_ref(index, like))
    out.hits(hits, "There is nothing left to ask.", sheet)


@main.command()
@with_index
@click.argument("concept")
@click.argument("image")
@click.option("-k", type=int, default=5, show_default=True, help="How many answers to list.")
def explain(index: Index, out: Output, concept: str, image: str, k: int) -> None:
    """Say why an id or any picture file has its score."""
    found = index.explain(concept, arguments.ref(index, image), k)
    if not out.as_json:
        source = "someone's answer" if found.source == "user" else "predicted"
        region = f" Best region: {','.join(f'{side:.2f}' for side in found.region)}." if found.region else ""
        text = f" The name weighs {found.text_weight:+.3f}." if found.text_weight else ""
        out.result(found, f"{image} scores {found.score:.3f} for {found.concept!r} ({source}).{region}{text}")
    rows = ((i.id, i.relevant, i.weight, next(iter(index.get(i.id).paths), None)) for i in found.influences)
    out.table(found, ("judged image", "answer", "weight", "path"), rows, "No other answer bears on it.")


@main.command()
@with_index
@click.argument("concept")
@click.option("-k", type=int, default=20, show_default=True, help="The most answers to list.")
@arguments.ids_option
def mistakes(index: Index, out: Output, concept: str, k: int) -> None:
    """List the answers that the other answers contradict."""
    out.hits(index.mistakes(concept, k), "No answer looks like a mistake.")


@main.command()
@with_index
@click.argument("concept", required=False)
@click.option("--folds", type=int, default=5, show_default=True, help="Into how many parts the answers are split.")
@click.option("--group-by", metavar="FIELD", help="Keep a metadata value, $folder, $scene or $film in one fold.")
def evaluate(index: Index, out: Output, concept: str | None, folds: int, group_by: str | None) -> None:
    """Cross-validate a concept, or every tag, on its own answers."""
    found = index.evaluate(concept, folds=folds, group_by=group_by)
    out.table(found, *evaluation_table("concept", found), "No tags yet. Name a concept, or try `mimsi label`.")
    if not out.as_json and any(own.judged_recall is None for own in found):
        out.remark("A concept needs at least two yes and two no answers, in different folds, to be evaluated.")
    if not out.as_json and any(own.judged_recall is not None and own.basis is None for own in found):
        out.remark("Figures on chosen answers do not describe the collection. For those that do, run `mimsi audit`.")
