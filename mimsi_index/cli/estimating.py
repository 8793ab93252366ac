"""`mimsi audit` and `estimate`, and a cluster set's `audit`, `estimate`, `evaluate` and `mistakes`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mimsi_index.cli import arguments
from mimsi_index.cli.clusters import clusters
from mimsi_index.cli.output import Output, counted
from mimsi_index.cli.program import Callback, main, with_index

if TYPE_CHECKING:
    from mimsi_index import ClusterEstimate, Estimate, Evaluation, Index, Interval

_NOTHING_LEFT = "Every image has its answer."
_AREA_TITLES = {"map": "area in map units", "pixel": "area in pixels", None: "area"}
_WIDEST_CONFUSION = 12  # classes; --json has any matrix

_set_argument = click.argument("name", metavar="SET")
_confidence_option = click.option("--confidence", type=float, default=0.95, show_default=True, help="Of the intervals.")


def _audit_options(callback: Callback) -> Callback:
    for option in (
        arguments.key_option,
        arguments.hits_options,
        click.option("--seed", type=int, help="Make the draw repeatable."),
        click.option("--restart", is_flag=True, help="Drop the design, and make a new one from the current scores."),
        arguments.where_option,
        click.option("-k", type=int, default=50, show_default=True, help="How many questions."),
    ):
        callback = option(callback)
    return callback


@main.command()
@with_index
@click.argument("concept")
@_audit_options
def audit(index: Index, out: Output, concept: str, sheet: Path | None, **options: Any) -> None:
    """Draw random questions for `estimate`. Answer them in order with `feedback`."""
    out.hits(index.audit(concept, **options), _NOTHING_LEFT, sheet)


@main.command()
@with_index
@click.argument("concept")
@arguments.where_option
@_confidence_option
def estimate(index: Index, out: Output, concept: str, **options: Any) -> None:
    """Say how many images show a concept, and how good its tags are."""
    found = index.estimate(concept, **options)
    rows = [
        ("count", _amount(found.count)),
        (_AREA_TITLES[found.area_unit], _amount(found.area)),
        ("precision", _share(found.precision)),
        ("recall", _share(found.recall)),
    ]
    out.table(found, (found.concept, "estimate"), (row for row in rows if row[1]))
    _explain(out, found)


@clusters.command("audit")
@with_index
@_set_argument
@_audit_options
def audit_set(index: Index, out: Output, name: str, sheet: Path | None, **options: Any) -> None:
    """Draw random questions for `estimate`. Give each its class with `label`, in order."""
    own = index.clusters(name)
    out.classified(own, own.audit(**options), _NOTHING_LEFT, sheet)


@clusters.command("estimate")
@with_index
@_set_argument
@arguments.where_option
@_confidence_option
def estimate_set(index: Index, out: Output, name: str, **options: Any) -> None:
    """Give each class's true count and area, the accuracy, and the confusion matrix."""
    found = index.clusters(name).estimate(**options)
    areas = found.areas or {}
    rows = (
        (own, _amount(count), _amount(areas.get(own)), _share(found.precision[own]), _share(found.recall[own]))
        for own, count in found.counts.items()
    )
    out.table(found, ("class", "count", _AREA_TITLES[found.area_unit], "precision", "recall"), rows)
    if not out.as_json and found.images:
        out.result(None, f"Accuracy: {_share(found.accuracy)}.")
        _confusion(out, found.confusion)
    _explain(out, found)


@clusters.command("evaluate")
@with_index
@_set_argument
@click.option("--folds", type=int, default=5, show_default=True, help="Into how many parts the answers are split.")
@click.option("--group-by", metavar="FIELD", help="Keep a metadata value, $folder, $scene or $film in one fold.")
def evaluate_set(index: Index, out: Output, name: str, **options: Any) -> None:
    """Cross-validate a set on its own answers."""
    found = index.clusters(name).evaluate(**options)
    out.table(found, *evaluation_table("class", found.classes))
    if out.as_json:
        return
    if found.judged_confusion is None:
        out.remark("A class needs at least two images, in different folds, to be evaluated.")
    else:
        out.result(None, f"Accuracy on the answers: {found.judged_accuracy:.3f}.")
        _confusion(out, found.judged_confusion)
    if found.accuracy is None:
        out.remark("Figures on chosen answers do not describe the collection. For those that do, run `audit`.")
    else:
        out.result(None, f"Accuracy on the collection, from the {found.basis}: {found.accuracy:.3f}.")


@clusters.command("mistakes")
@with_index
@_set_argument
@click.option("-k", type=int, default=20, show_default=True, help="The most answers to list.")
def mistakes_of_set(index: Index, out: Output, name: str, k: int) -> None:
    """List the images whose class the other answers contradict."""
    own = index.clusters(name)
    out.classified(own, own.mistakes(k), "No answer looks like a mistake.")


def evaluation_table(title: str, found: Sequence[Evaluation]) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
    """The header and the rows."""
    figures = "precision", "recall", "AP"
    header = title, "yes", "no", *figures, "threshold", "basis", *(f"{own} on answers" for own in figures)
    return header, map(astuple, found)


def _amount(interval: Interval | None) -> str:
    is_small = interval is not None and 0 < (interval.value or 0) < 1  # an area in square degrees
    return _formatted(interval, ".3g" if is_small else ",.0f")


def _share(interval: Interval) -> str:
    return _formatted(interval, ".3f")


def _formatted(interval: Interval | None, form: str) -> str:
    if interval is None or interval.value is None:
        return ""
    ends = "" if interval.low is None else f" ({interval.low:{form}} to {interval.high:{form}})"
    return f"{interval.value:{form}}{ends}"


def _confusion(out: Output, confusion: dict[str, dict[str, Any]]) -> None:
    if len(confusion) <= _WIDEST_CONFUSION:
        rows = ((name, *(f"{count:,.0f}" for count in row.values())) for name, row in confusion.items())
        out.table(None, ("assigned \\ true", *confusion), rows)


def _explain(out: Output, found: Estimate | ClusterEstimate) -> None:
    if out.as_json:
        return
    if found.answers:
        basis = f"{counted(found.answers, 'audit answer')} about {counted(found.images, 'image')}"
        out.remark(f"The intervals are {100 * found.confidence:g} % confidence intervals, from {basis}.")
    if found.note:
        out.remark(found.note)
    if found.skipped:
        out.remark(f"Skipped: {' '.join(found.skipped)}")
