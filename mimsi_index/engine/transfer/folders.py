"""Labels that come with the files: the folder that a picture is in, and its XMP keywords."""

from __future__ import annotations

import functools
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from mimsi_index.engine.catalog import identity
from mimsi_index.engine.judgments import subjects
from mimsi_index.engine.snapshots.view import View
from mimsi_index.engine.transfer import matching
from mimsi_index.errors import InvalidInput, MimsiError
from mimsi_index.formats import keywords, sidecars
from mimsi_index.formats.headings import SPLITS
from mimsi_index.formats.statements import Match, Statement, is_marked
from mimsi_index.images.folders import walk
from mimsi_index.results import Progress
from mimsi_index.store.ledger import FILMS, PICTURES, SCENES, SEPARATOR, Ledger, as_folder
from mimsi_index.store.scenes import files_in_parts


def classes(view: View, folder: Path) -> Iterator[Statement]:
    """Each picture's class is the first folder on its way that is not a split such as `train`."""
    root = identity.canonical(folder)
    named: list[tuple[bytes, Match]] = list(_indexed(view, root).items())
    for kind in SCENES, FILMS:
        for path, entry in Ledger(view.txn, kind).at_or_under(root).items():
            named += [(path, row) for row in files_in_parts(view.txn, kind).parts(entry[1]).values()]
    known = {path for path, _ in named}
    found = sorted(path for listing in walk([root]) for path in listing.files if path not in known)
    named += [(path, _copied(view, path)) for path in found]
    start = len(as_folder(root))
    ways = [os.fsdecode(path[start:]).split(os.sep)[:-1] for path, _ in named]  # noqa: PTH206 (Path is ten times slower)
    if not any(ways):
        raise InvalidInput(
            f"{folder} has no folders of pictures, so it is not a folder a class. Name a concept before it to tag "
            "all of its pictures, or pass --xmp to read their keywords."
        )
    splits = all(way[0].casefold() in SPLITS for way in ways if way) and any(len(way) > 1 for way in ways)
    for (path, image), way in zip(named, ways, strict=True):
        if is_marked(os.fsdecode(path.rpartition(SEPARATOR)[2])):
            yield Statement(None, os.fsdecode(path), image, predictions=1)
        elif own := way[splits : splits + 1]:
            yield Statement(None, os.fsdecode(path), image, [(own[0], True)])
        else:
            yield Statement(None, os.fsdecode(path), "It is in no class's folder.")


def tagged(view: View, sources: Sequence[Path], progress: Progress | None) -> Iterator[Statement]:
    """From the indexed pictures at or under some paths or, without any, from all; and from sidecars kept apart."""
    listed = functools.lru_cache(64)(sidecars.Folder)
    jobs: list[tuple[Path, Match]] = []
    places: list[Path | None] = [*sources] or [None]
    for source in places:
        indexed = _indexed(view, SEPARATOR if source is None else identity.canonical(source))
        own = [(identity.as_path(path), image) for path, image in indexed.items()]
        if source is not None and not own:
            own = _apart(view, source)
        if not own:
            place = "" if source is None else f" at {source}"
            raise InvalidInput(
                f"{view.engine.path.name} has no picture file{place} to read keywords for. Add it first."
            )
        jobs += own

    found = []
    for done, (path, image) in enumerate(jobs, 1):
        held, problem = [], None
        try:
            if isinstance(image, int) and is_sidecar(path):
                held = keywords.read([sidecars.read(path)])
            elif isinstance(image, int):
                inside = sidecars.embedded(path)
                held, problem = keywords.read([inside.packet, *listed(path.parent).to_read(path.name)]), inside.problem
        except MimsiError as error:
            image = str(error)
        given = [keyword for keyword in held if not is_marked(keyword[-1])]
        found.append((path, image, given, len(held) - len(given), problem))
        if progress:
            progress(done, len(jobs))
    name_of = _names({keyword for _, _, given, _, _ in found for keyword in given})
    for path, image, given, predictions, problem in found:
        nested = {keyword[-1] for keyword in given if len(keyword) > 1}
        answers = [(name_of[own], True) for own in given if len(own) > 1 or own[0] not in nested]
        yield Statement(None, str(path), image, answers, predictions, problem=problem)


def _names(every: set[keywords.Keyword]) -> dict[keywords.Keyword, str]:
    """A keyword's last level, with its parent where two keywords would otherwise become one concept."""
    parents: dict[str, set[str]] = defaultdict(set)
    for keyword in every:
        parents[subjects.canonical(keyword[-1])].update(map(subjects.canonical, keyword[-2:-1]))
    shared = {name for name, own in parents.items() if len(own) > 1}
    return {
        own: f"{own[-1]} ({own[-2]})" if len(own) > 1 and subjects.canonical(own[-1]) in shared else own[-1]
        for own in every
    }


def _indexed(view: View, root: bytes) -> dict[bytes, Match]:
    found: dict[bytes, Match] = {}
    for path, entry in sorted(Ledger(view.txn, PICTURES).at_or_under(root).items()):
        row = matching.holder(view, path, entry)
        found[path] = matching.REPLACED if row is None else row
    return found


def _copied(view: View, path: bytes) -> Match:
    """People sort copies of their pictures into folders."""
    row = matching.copy_of(view, path)
    return matching.NOT_ADDED if row is None else row


def _apart(view: View, source: Path) -> list[tuple[Path, Match]]:
    """Sidecars that are named themselves, or that mirror the pictures' folders somewhere else."""
    base = source if source.is_dir() else source.parent
    found = sorted(path for path in (source.rglob("*") if source.is_dir() else [source]) if is_sidecar(path))
    names = [str(path.relative_to(base).with_suffix("")) for path in found]
    return list(zip(found, matching.Names(view).match(names, base), strict=True))


def is_sidecar(path: Path) -> bool:
    return path.suffix.lower() == ".xmp" and not path.name.startswith("._")
