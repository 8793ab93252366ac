"""The keywords in XMP packets: which ones people gave, and how an export changes them.

Photo managers keep keywords in three lists, and each reads only the first that it finds filled. So every list
must hold every keyword.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from mimsi_index.formats.statements import is_marked, marked
from mimsi_index.formats.xmp import Packet, as_text

FLAT = "dc:subject"
_LIGHTROOM, _DIGIKAM = "lr:hierarchicalSubject", "digiKam:TagsList"
_SEPARATORS = {_LIGHTROOM: "|", _DIGIKAM: "/"}
_WRITTEN = "mimsi:Written"  # "WRITER:keyword" for each keyword that an index put there, and so may take away
_UNSIGNED = "mimsi:Added"  # the same from release 0.1.0, which did not say which index it was
_BOOKKEEPING = ("darktable", "_Digikam_Internal_Tags_")  # hierarchies that those programs keep for themselves

Keyword = tuple[str, ...]  # from the top of its hierarchy down; a flat keyword has one level


@dataclass(frozen=True)
class Writer:
    """An index that exports. Two names are the same tag if their `key` is."""

    signature: str
    key: Callable[[str], str]


def read(packets: Sequence[Packet]) -> list[Keyword]:
    """The keywords of one picture, predicted ones too. A level above a keyword is not a keyword itself."""

    def values(name: str) -> list[str]:
        return list(dict.fromkeys(value for packet in packets for value in packet.values(name)))

    flat = values(FLAT)
    exported = {*values(_UNSIGNED), *(value.partition(":")[2] for value in values(_WRITTEN))}
    paths = [_levels(value, "|", exported) for value in [*values(_LIGHTROOM), *(own for own in flat if "|" in own)]]
    spelled = {"/".join(path) for path in paths}
    paths += [_levels(value, "/", flat) for value in values(_DIGIKAM) if value not in spelled]
    levels = {level.casefold() for path in paths for level in path}
    paths += [(value,) for value in flat if value.casefold() not in levels and "|" not in value]
    return list(dict.fromkeys(path for path in paths if path and path[0] not in _BOOKKEEPING))


def retag(
    packet: Packet, writer: Writer, given: Sequence[str], predicted: Sequence[str], withdrawn: Callable[[str], bool]
) -> bool:
    """Replace what `writer` wrote before, and nothing else. Returns whether the packet changed.

    `withdrawn` tells whether an unsigned tag is one that this index once gave.
    """
    key, prefix = writer.key, f"{writer.signature}:"
    before, written, unsigned = read([packet]), packet.values(_WRITTEN), packet.values(_UNSIGNED)
    by_others = [value for value in written if not value.startswith(prefix)]
    others = {key(value.partition(":")[2]) for value in by_others}
    given = list(filter(None, map(as_text, given)))
    ours = {key(value.removeprefix(prefix)) for value in written if value.startswith(prefix)}
    ours |= {key(name) for name in unsigned if key(name) in map(key, given) or withdrawn(name)}
    ours |= {key(path[0]) for path in before if is_marked(path[0])} - others
    staying = [path for path in before if len(path) > 1 or key(path[0]) not in ours - others]

    present = {key(path[-1]) for path in staying}
    by_people = {key(path[-1]) for path in staying if len(path) > 1 or key(path[0]) not in others}
    tags = [name for name in given if key(name) not in by_people]
    tags += [marked(as_text(name)) for name in predicted if key(name) not in present]
    after = staying + [(name,) for name in tags if key(name) not in present]
    gone = {key(path[0]) for path in before if path not in after}

    changed = packet.set_values(_WRITTEN, [*by_others, *(prefix + name for name in tags)])
    changed |= packet.set_values(_UNSIGNED, [name for name in unsigned if key(name) not in ours])
    if changed or given or gone:
        levels = {key(level) for path in staying for level in path}
        flat = [value for value in packet.values(FLAT) if key(value) not in gone - levels]
        changed |= packet.set_values(FLAT, _joined(flat, (path[-1] for path in after), key))
        for name, separator in _SEPARATORS.items():
            kept = [value for value in packet.values(name) if key(value) not in gone]
            changed |= packet.set_values(name, _joined(kept, map(separator.join, after), key))
    return changed


def _levels(value: str, separator: str, names: Iterable[str]) -> Keyword:
    """A path's levels. The last may be one of `names` that holds the separator itself, as "AC/DC" does."""
    endings = [name for name in names if separator in name and (separator + value).endswith(separator + name)]
    last = max(endings, key=len, default="")
    return tuple(filter(None, map(str.strip, [*value.removesuffix(last).split(separator), last])))


def _joined(values: list[str], more: Iterable[str], key: Callable[[str], str]) -> list[str]:
    known = set(map(key, values))
    return values + [value for value in more if key(value) not in known]
