"""From the words of a command line to refs, boxes, filters and metadata."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mimsi_index.cli.output import IDS_ONLY
from mimsi_index.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from mimsi_index import Index
    from mimsi_index.results import Ref, Where

STDIN = "-"

_FEW = 100
_CONDITION = re.compile(r"(.+?)(!=|>=|<=|=|>|<)(.*)", re.DOTALL)
_OPERATORS = {"=": "$in", "!=": "$nin", ">=": "$gte", "<=": "$lte", ">": "$gt", "<": "$lt"}


def ref(index: Index, word: str, *, removed: bool = False) -> Ref:
    """An id of the index, or else a file. `removed` lets an unknown word through as the id of a removed image."""
    if word in index:
        return word
    if word == STDIN:
        piped = _piped()
        if len(piped) != 1 or piped == [STDIN]:
            raise InvalidInput(f"One image is needed here, but standard input lists {len(piped):,}.")
        return ref(index, piped[0], removed=removed)
    path = Path(word)
    if os.path.lexists(path) or path in index:
        return path
    if removed:
        return word
    raise NotFound(f"{index.path.name} has no image with the id {word!r}, and there is no such file.")


def refs(index: Index, words: Iterable[str], *, removed: bool = False) -> list[Ref]:
    """A folder stands for the indexed images under it, and - for those that standard input lists."""
    found: list[Ref] = []
    words = _with_piped(index, words)
    known = _known_ids(index, words)
    for own in (word if word in known else ref(index, word, removed=removed) for word in words):
        inside = index.ids({"$folder": own}) if isinstance(own, Path) and own.is_dir() else [own]
        if not inside:
            raise NotFound(f"{index.path.name} has no image under {own}. Add the folder first.")
        found += inside
    return found


def _known_ids(index: Index, words: list[str]) -> set[str]:
    """Of many words, those that are ids, found in one call. Where one cannot be an id, each is looked up alone."""
    with suppress(InvalidInput):
        return set(index.ids({"$id": words}) if len(words) > _FEW else ())
    return set()


def _with_piped(index: Index, words: Iterable[str]) -> list[str]:
    return [own for word in words for own in (_piped() if word == STDIN and word not in index else [word])]


def _piped() -> list[str]:
    """The images on standard input: an id or a path a line, or what another command printed with --json."""
    shared = click.get_current_context().meta
    if shared.get(STDIN):
        raise InvalidInput("Standard input can be read only once. Give - for one argument.")
    shared[STDIN] = True
    text = os.fsdecode(sys.stdin.buffer.read()).removeprefix("\ufeff")
    if re.match(r'\s*\[\s*["{\]]', text):
        try:
            items = json.loads(text)
            return [str(item.get("image") or item["id"] if isinstance(item, dict) else item) for item in items]
        except (ValueError, RecursionError, KeyError):
            raise InvalidInput("The JSON on standard input is not a list of ids or of images.") from None
    lines = [line for line in re.split(r"\r?\n|\0", text) if line.strip()]
    if lines and re.match(r"(id|image)  +\w", lines[0]):
        raise InvalidInput("Standard input holds a table. Give the command before the pipe --ids or --json.")
    return lines


def optional_ref(index: Index, word: str | None) -> Ref | None:
    return None if word is None else ref(index, word)


def selected(index: Index, words: Sequence[str], where: Where | None) -> list[Ref]:
    """The images that are named or, if none is, all that pass the filter."""
    if words and where is not None:
        raise InvalidInput("Name either images or, with --where, a filter.")
    return refs(index, words) if words else list(index.ids(where))


def selected_ids(index: Index, words: Sequence[str], where: Where | None) -> list[str]:
    """The ids of the indexed images that are named, or of all, as far as they pass the filter."""
    if not words:
        return index.ids(where)
    ids = [own if isinstance(own, str) else index.get(own).id for own in refs(index, words)]
    passing = set(index.ids(where) if where else ids)
    return [image for image in ids if image in passing]


def ids_and_pictures(index: Index, words: Sequence[str], where: Where | None) -> list[Ref]:
    """As `selected_ids`, but without a filter a picture from outside the index stays, as its path."""
    if where or not words:
        return list(selected_ids(index, words, where))
    return [index.get(own).id if isinstance(own, Path) and own in index else own for own in refs(index, words)]


def answers(index: Index, words: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """From the words of `answer_options` to the arguments of `feedback`."""
    return {answer: refs(index, own, removed=answer == "clear") for answer, own in words.items()}


def answer_options(callback: Callable[..., None]) -> Callable[..., None]:
    """Add --relevant, --irrelevant and --clear."""
    for flags, meaning in (
        (["--clear"], "Withdraw an earlier answer."),
        (["-n", "--irrelevant"], "No."),
        (["-y", "--relevant"], "Yes: an id, file or folder, or - for ids from a pipe."),
    ):
        callback = click.option(*flags, multiple=True, metavar="IMAGE", help=f"{meaning} Repeatable.")(callback)
    return callback


def metadata(words: Sequence[str]) -> dict[str, Any] | None:
    """From NAME=VALUE words and JSON objects."""
    found: dict[str, Any] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not (word.lstrip().startswith("{") or (name and equals)):
            raise InvalidInput(f"{word!r} is neither NAME=VALUE nor a JSON object.")
        found |= _object(word) if word.lstrip().startswith("{") else {name: _value(value)}
    return found or None


def _where(_context: click.Context, _option: click.Parameter, words: Sequence[str]) -> Where | None:
    conditions = [_object(word) if word.lstrip().startswith("{") else _condition(word) for word in words]
    return {"$and": conditions} if conditions else None


def _condition(word: str) -> Where:
    match = _CONDITION.fullmatch(word)
    if match is None:
        raise InvalidInput(f"The filter {word!r} is neither a comparison such as album=zoo or year>=2020 nor JSON.")
    name, sign, text = (part.strip() for part in match.groups())
    if name.startswith("$") and sign in ("=", "!="):
        return {name: text} if sign == "=" else {"$not": {name: text}}
    # year=2020 matches the number and the text alike, since a shell cannot tell them apart.
    return {name: {_OPERATORS[sign]: [_value(text), text] if sign in ("=", "!=") else _value(text)}}


def _object(word: str) -> dict[str, Any]:
    try:
        return dict(json.loads(word))
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{word[:80]!r} is not valid JSON: {error}.") from None


def _value(text: str) -> Any:
    """A JSON value if the text is exactly how JSON spells it, so that 1.10 and 12e3 stay text."""
    with suppress(ValueError, RecursionError):
        value = json.loads(text)
        if isinstance(value, str | list | dict) or json.dumps(value, allow_nan=False) == text:
            return value
    return text


def _box(_context: click.Context, _option: click.Parameter, word: str | None) -> tuple[float, ...] | None:
    try:
        return None if word is None else tuple(map(float, word.replace(",", " ").split()))
    except ValueError:
        raise InvalidInput(f"A box is four fractions, such as 0.1,0.2,0.5,0.9, not {word!r}.") from None


def _time(_context: click.Context, _option: click.Parameter, word: str | None) -> datetime | None:
    try:
        return None if word is None else datetime.fromisoformat(word)
    except ValueError:
        raise InvalidInput(f"A time is written as 2026-03-31 or 2026-03-31T14:00, not {word!r}.") from None


def _ids_only(context: click.Context, _option: click.Parameter, wanted: bool) -> None:
    context.meta[IDS_ONLY] = wanted


def filter_option(flag: str, meaning: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(flag, multiple=True, callback=_where, metavar="FILTER", help=meaning)


where_option = filter_option(
    "--where", "Only images that pass: album=zoo, 'year>=2020', '$folder=trips', or a JSON filter. Repeatable."
)
box_option = click.option("--box", callback=_box, metavar="L,T,R,B", help="A region, in fractions of the picture.")
like_option = click.option("--like", metavar="IMAGE", help="In place of CONCEPT: an indexed example to search by.")
ids_option = click.option(
    "--ids", is_flag=True, expose_value=False, callback=_ids_only, help="Print only the ids, for a pipe into -."
)
since_option = click.option("--since", callback=_time, metavar="TIME", help="From this local time on (ISO 8601).")
user_option = click.option("--user", help="Who is answering.")
key_option = click.option("--key", help="Makes the command safe to repeat: with the same key it stores nothing twice.")


def hits_options(callback: Callable[..., None]) -> Callable[..., None]:
    """Add the two other ways to show hits: --sheet and --ids."""
    return click.option("--sheet", type=Path, metavar="PNG", help="Also write a contact sheet.")(ids_option(callback))
