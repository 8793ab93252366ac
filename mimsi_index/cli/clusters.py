"""`mimsi clusters INDEX ACTION`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mimsi_index.cli import arguments
from mimsi_index.cli.output import Output, counted
from mimsi_index.cli.program import Callback, main, with_index
from mimsi_index.errors import InvalidInput
from mimsi_index.serialising import plain

if TYPE_CHECKING:
    from mimsi_index import Index
    from mimsi_index.results import Ref, Where


class _Action(click.Command):
    def format_usage(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options, index, *rest = self.collect_usage_pieces(ctx)
        formatter.write_usage(ctx.command_path.rpartition(" ")[0], " ".join([index, str(self.name), *rest, options]))


class _IndexFirst(click.Group):
    """Takes INDEX before the action, where every other command has it, or after. No action means `list`."""

    command_class = _Action

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in ctx.help_option_names and (args[0] not in self.commands or Path(args[0]).is_dir()):
            has_action = len(args) > 1 and not (args[0].startswith("-") or args[1].startswith("-"))
            args = [args[1], args[0], *args[2:]] if has_action else ["list", *args]
        return super().parse_args(ctx, args)


@main.group(cls=_IndexFirst, options_metavar="", subcommand_metavar="INDEX [ACTION] [ARGS]...")
def clusters() -> None:
    """Sort images into classes that exclude each other.

    \b
    mimsi clusters land.mimsi create cover forest=a.jpg river=rivers/
    mimsi clusters land.mimsi review cover forest
    mimsi clusters land.mimsi feedback cover forest -y ID -n ID
    """


_class_argument = click.argument("class_name", metavar="CLASS")
_classes_argument = click.argument("words", metavar="CLASS=IMAGE...", nargs=-1, required=True)


def _with_index_and_set(callback: Callback) -> Callback:
    return with_index(click.argument("name", metavar="SET")(callback))


def _settings_options(callback: Callback) -> Callback:
    for option in (
        click.option("--reweight/--no-reweight", default=None, help="For cm: learn each class's feature weights."),
        click.option("--move/--no-move", default=None, help="For cm: move the centres after each answer."),
        click.option("--correct/--no-correct", default=None, help="For cm: answers overrule the distances."),
        click.option("--measure", help="For cm: the distance, such as cm, canberra or mahalanobis."),
        click.option("--method", type=click.Choice(["auto", "cm"]), help="The default learner, or the second paper's."),
    ):
        callback = option(callback)
    return callback


@clusters.command("list")
@with_index
def list_sets(index: Index, out: Output) -> None:
    """List the cluster sets."""
    found = index.cluster_sets()
    rows = ((own.name, own.settings.method, own.names) for own in found)
    out.table(found, ("set", "method", "classes"), rows, "No cluster sets yet. See `mimsi clusters create --help`.")


@clusters.command()
@_with_index_and_set
@_classes_argument
@_settings_options
@arguments.user_option
@arguments.key_option
def create(index: Index, out: Output, name: str, words: tuple[str, ...], **settings: Any) -> None:
    """Make a set from a few seeds for each class.

    An IMAGE is an id, a file or a folder, and more may follow it: forest=a.jpg b.jpg river=rivers/.
    Folders alone give their names to the classes: seeds/*. If the encoder reads text, names alone will do:
    forest river. Beside seeds, write such a class as lake=.
    """
    are_names = index.info().text_search and not any(
        "=" in word or word in index or os.path.lexists(word) for word in words
    )
    own = index.create_clusters(name, list(words) if are_names else _classes(index, words), **settings)
    out.result(own, f"Created {own.name!r}: {', '.join(own.names)}.")


@clusters.command()
@_with_index_and_set
@arguments.where_option
def show(index: Index, out: Output, name: str, where: Where | None) -> None:
    """Count the images in each class."""
    own = index.clusters(name)
    counts = own.counts(where)
    rows = ((label, count, f"{count / max(sum(counts.values()), 1):.1%}") for label, count in counts.items())
    out.table(plain(own) | {"counts": counts}, ("class", "images", "share"), rows)


@clusters.command()
@_with_index_and_set
@click.argument("images", nargs=-1)
@arguments.where_option
def assign(index: Index, out: Output, name: str, images: tuple[str, ...], where: Where | None) -> None:
    """Give the class and membership of ids or any picture files, or of all images."""
    own, ids = index.clusters(name), arguments.ids_and_pictures(index, images, where)
    found = [
        {"id": image, "class": label, "membership": share}
        for image, label, share in zip(ids, own.assign(ids), own.memberships(ids).max(1).tolist(), strict=True)
    ]
    out.table(found, ("id", "class", "membership"), (list(row.values()) for row in found), "No image matches.")


@clusters.command()
@_with_index_and_set
@click.argument("images", nargs=-1)
@arguments.where_option
def memberships(index: Index, out: Output, name: str, images: tuple[str, ...], where: Where | None) -> None:
    """Give the membership in every class of ids or any picture files, or of all images."""
    own, ids = index.clusters(name), arguments.ids_and_pictures(index, images, where)
    names, shares = own.names, own.memberships(ids).tolist()
    rows = ((image, *row) for image, row in zip(ids, shares, strict=True))
    out.table({"ids": ids, "classes": names, "memberships": shares}, ("id", *names), rows, "No image matches.")


@clusters.command()
@_with_index_and_set
@click.argument("class_name", metavar="[CLASS]", required=False)
@click.option("--unassigned", is_flag=True, help="In place of CLASS: the images that every class has rejected.")
@click.option("-k", type=int, help="How many; all by default.")
@click.option("--offset", type=int, default=0, help="Skip this many.")
@arguments.where_option
@arguments.hits_options
def members(
    index: Index, out: Output, name: str, class_name: str | None, unassigned: bool, sheet: Path | None, **options: Any
) -> None:
    """List a class's images, the surest first."""
    if unassigned == (class_name is not None):
        raise InvalidInput("Name either a class or --unassigned.")
    out.hits(index.clusters(name).members(class_name, **options), sheet=sheet)


@clusters.command()
@_with_index_and_set
@click.argument("class_name", metavar="[CLASS]", required=False)
@click.option("-k", type=int, default=20, show_default=True, help="How many.")
@arguments.where_option
@arguments.hits_options
def review(index: Index, out: Output, name: str, class_name: str | None, sheet: Path | None, **options: Any) -> None:
    """List the members of a class, or of all classes, that are most in doubt."""
    own = index.clusters(name)
    out.classified(own, own.review(class_name, **options), "No member is left to review.", sheet)


@clusters.command()
@_with_index_and_set
@_class_argument
@arguments.answer_options
@arguments.user_option
@arguments.key_option
def feedback(
    index: Index, out: Output, name: str, class_name: str, user: str | None, key: str | None, **words: tuple[str, ...]
) -> None:
    """Say that images are, or are not, of a class."""
    out.receipt(
        index.clusters(name, key=key).feedback(class_name, user=user, key=key, **arguments.answers(index, words))
    )


@clusters.command()
@_with_index_and_set
@_classes_argument
@arguments.user_option
@arguments.key_option
def label(index: Index, out: Output, name: str, words: tuple[str, ...], user: str | None, key: str | None) -> None:
    """Put images in several classes at once, written as for `create`."""
    out.receipt(index.clusters(name, key=key).label(_classes(index, words), user=user, key=key))


@clusters.command()
@_with_index_and_set
@_class_argument
def judgments(index: Index, out: Output, name: str, class_name: str) -> None:
    """List the answers that stand for a class."""
    out.judgments(index.clusters(name).judgments(class_name))


@clusters.command()
@_with_index_and_set
@_class_argument
@click.argument("seeds", metavar="[IMAGE...]", nargs=-1)
@arguments.user_option
@arguments.key_option
def add_class(
    index: Index, out: Output, name: str, class_name: str, seeds: tuple[str, ...], user: str | None, key: str | None
) -> None:
    """Add a class with some of its images, or by its name alone."""
    out.receipt(index.clusters(name, key=key).add_class(class_name, arguments.refs(index, seeds), user=user, key=key))


@clusters.command()
@_with_index_and_set
@_class_argument
@click.argument("new_name")
@arguments.user_option
@arguments.key_option
def rename_class(
    index: Index, out: Output, name: str, class_name: str, new_name: str, user: str | None, key: str | None
) -> None:
    """Give a class another name."""
    out.receipt(index.clusters(name, key=key).rename_class(class_name, new_name, user=user, key=key))


@clusters.command()
@_with_index_and_set
@_class_argument
@arguments.user_option
@arguments.key_option
def remove_class(index: Index, out: Output, name: str, class_name: str, user: str | None, key: str | None) -> None:
    """Remove a class. Its images go to the others."""
    out.receipt(index.clusters(name, key=key).remove_class(class_name, user=user, key=key))


@clusters.command()
@_with_index_and_set
@_settings_options
@arguments.user_option
@arguments.key_option
def configure(index: Index, out: Output, name: str, **settings: Any) -> None:
    """Change a set's method, measure or switches."""
    out.receipt(index.clusters(name, key=settings["key"]).configure(**settings))


@clusters.command()
@_with_index_and_set
@click.argument("new_name")
@arguments.user_option
@arguments.key_option
def rename(index: Index, out: Output, name: str, new_name: str, user: str | None, key: str | None) -> None:
    """Give a set another name."""
    out.receipt(index.clusters(name, key=key).rename(new_name, user=user, key=key))


@clusters.command()
@_with_index_and_set
@click.option("--purge", is_flag=True, help="Erase its names and its answers from the log, for good.")
@arguments.user_option
@arguments.key_option
def delete(index: Index, out: Output, name: str, purge: bool, user: str | None, key: str | None) -> None:
    """Delete a set. Without --purge this can be undone."""
    if purge:
        index.forget_clusters(name, key=key)
        out.erased(name)
    else:
        out.receipt(index.delete_clusters(name, user=user, key=key))


@clusters.command()
@_with_index_and_set
@click.argument("words", metavar="[CLASS=COLOR]...", nargs=-1)
@arguments.user_option
@arguments.key_option
def colors(index: Index, out: Output, name: str, words: tuple[str, ...], user: str | None, key: str | None) -> None:
    """List the classes' colours on maps, or set some: forest=#228b22 river=navy."""
    own = index.clusters(name, key=key)
    if odd := [word for word in words if "=" not in word]:
        raise InvalidInput(f"{odd[0]!r} gives no colour. Write CLASS=COLOR, such as river=navy.")
    if words:
        out.receipt(own.set_colors(dict(word.rsplit("=", 1) for word in words), user=user, key=key))
    else:
        found = own.colors
        out.table(found, ("class", "color"), found.items())


@clusters.command()
@_with_index_and_set
def centers(index: Index, out: Output, name: str) -> None:
    """Print each class's centre and feature weights."""
    own = index.clusters(name)
    found = {"classes": own.names, "centers": own.centers, "weights": own.weights}
    rows = (
        (label, kind, " ".join(f"{value:.4g}" for value in vector))
        for label, center, weights in zip(*found.values(), strict=True)
        for kind, vector in (("centre", center), ("weights", weights))
    )
    out.table(found, ("class", "vector", "values"), rows)


@clusters.command("map")
@_with_index_and_set
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--scene", type=click.Path(path_type=Path), help="The tiled scene, if the index has several.")
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
def class_map(index: Index, out: Output, name: str, file: Path, scene: Path | None, overwrite: bool) -> None:
    """Write a tiled scene's classes: FILE.png with a legend, or a GeoTIFF, FILE.tif."""
    raster = index.clusters(name).raster(scene)
    raster.save(file, overwrite=overwrite)
    rows, columns = raster.classes.shape
    result = {"file": file, "scene": raster.scene, "classes": raster.names, "cell": raster.cell}
    sentence = f"Wrote {file}: {columns} x {rows} cells of {counted(raster.cell, 'pixel')}."
    out.result(result | {"columns": columns, "rows": rows}, sentence)


def _classes(index: Index, words: Sequence[str]) -> dict[str, list[Ref]]:
    classes: dict[str, list[Ref]] = {}
    current = None
    for word in words:
        name, image = current, word
        if "=" in word and word not in index and not os.path.lexists(word):
            current, _, image = word.partition("=")
            name, image = current, os.path.expanduser(image)  # noqa: PTH111 (an id must stay as it is written)
        elif current is None and Path(word).is_dir():
            name = Path(word).resolve().name
        if name is None:
            raise InvalidInput(f"{word!r} has no class. Write CLASS={word}, or give a folder named for its class.")
        classes.setdefault(name, []).extend(arguments.refs(index, [image] if image else []))
    return classes
