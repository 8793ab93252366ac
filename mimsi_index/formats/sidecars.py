"""Where a picture's XMP is: inside it, in `photo.jpg.xmp` (darktable, digiKam) or in `photo.xmp` (Adobe)."""

from __future__ import annotations

import mmap
import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, IptcImagePlugin

from mimsi_index.errors import InvalidInput
from mimsi_index.formats import drafts, keywords
from mimsi_index.formats.headings import is_picture_name
from mimsi_index.formats.xmp import Packet, as_text
from mimsi_index.images import formats, quiet

MAX_BYTES = 64 << 20

_PARSED_LAZILY = ("PNG", "GIF", "JPEG2000")  # Pillow finds their XMP only by decoding the pixels, or not at all
_IPTC_KEYWORDS, _IPTC_CAPTION = (2, 25), (2, 120)
_IPTC_KEYWORD_BYTES = 64  # longer ones are cut


@dataclass(frozen=True)
class Embedded:
    """A picture's own XMP, with its IPTC keywords and caption where the XMP has none.

    `problem` names the IPTC keywords that are not in `packet`.
    """

    packet: Packet
    problem: str | None = None


class Folder:
    """One listing of a folder, to tell which sidecar belongs to which picture. Names compare without case."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.sidecars: dict[str, list[str]] = defaultdict(list)  # by the name before ".xmp"
        self._claimants: dict[str, list[str]] = defaultdict(list)  # the other files, by name and by stem
        with suppress(OSError):  # an unplugged drive; each picture is then reported as missing
            for name in os.listdir(path):  # noqa: PTH208 (names are enough, and cost a tenth)
                stem, _, extension = name.casefold().rpartition(".")
                if extension == "xmp":
                    self.sidecars[stem].append(name)
                else:
                    self._claimants[name.casefold()].append(name)
                    self._claimants[stem].append(name)

    def holds(self, name: str) -> bool:
        return name.casefold() in self._claimants

    def to_read(self, name: str) -> list[Packet]:
        """A picture's sidecars. A RAW file or a film of the same stem is the same shot, but a picture need not be."""
        packets = [read(self.path / own) for own in self._named(name)]
        for own in self._named(_stem(name)):
            rivals = [other for other in self._rivals(name) if is_picture_name(other)]
            packet = read(self.path / own)
            said = packet.extension
            if said == _extension(name) or not (rivals or is_picture_name(f".{said}")):
                packets.append(packet)
            elif said is None and not (packets or own[:-4] in rivals):
                raise InvalidInput(f"{own} could belong to it or to {rivals[0]}. Rename that sidecar to {name}.xmp.")
        return packets

    def to_write(self, name: str, by_stem: bool, target: Folder) -> Path:
        """A picture's sidecar in `target`: the one it has, or else a new one. Never one that another file may claim."""
        alone = not self._rivals(name) and _stem(name) != name
        short = [own for own in target._named(_stem(name)) if _is_for(target.path / own, name, alone)]
        full = target._named(name)
        if by_stem and alone and not target.sidecars.get(_stem(name).casefold()):
            short.append(f"{_stem(name)}.xmp")
        return target.path / [*(short + full if by_stem else full + short), f"{name}.xmp"][0]

    def _named(self, base: str) -> list[str]:
        """A sidecar in another case counts unless it is another file's, as on a disk that tells the cases apart."""
        found = self.sidecars.get(base.casefold(), [])
        others = {part for own in self._claimants.get(base.casefold(), ()) for part in (own, _stem(own))} - {base}
        return [own for own in found if own[:-4] not in others]

    def _rivals(self, name: str) -> list[str]:
        return [other for other in self._claimants.get(_stem(name).casefold(), ()) if other != name]


def read(path: Path) -> Packet:
    with drafts.reading(path) as file:
        if os.fstat(file.fileno()).st_size > MAX_BYTES:
            raise InvalidInput(f"{path.name} is larger than {MAX_BYTES >> 20} MiB, which no sidecar is.")
        return _packet(file.read(), path.name)


def embedded(path: Path) -> Embedded:
    """Reads no pixels."""
    iptc: dict[tuple[int, int], list[str]] = {}
    content, problem = None, None
    with quiet.reading(path.name), path.open("rb") as file:
        kind = formats.stream_format(file)
        with suppress(SyntaxError):  # a scientific TIFF that only tifffile opens
            if formats.has_header(kind):
                image = formats.open_header(file, kind)
                content = image.info.get("xmp")
                iptc, problem = _iptc(image)
        if not content and (kind in _PARSED_LAZILY or not formats.has_header(kind)):
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                start, end = data.find(b"<x:xmpmeta"), b"</x:xmpmeta>"
                content = start >= 0 and data[start : data.find(end, start) + len(end)]
    content = content.encode() if isinstance(content, str) else content
    packet = _packet(bytes(content or b""), f"The XMP in {path.name}")

    if iptc.get(_IPTC_CAPTION) and not packet.values("dc:description"):
        packet.set_caption(iptc[_IPTC_CAPTION][0])
    in_iptc, in_xmp = iptc.get(_IPTC_KEYWORDS, []), keywords.read([packet])
    if not in_xmp:
        packet.set_values(keywords.FLAT, [*packet.values(keywords.FLAT), *in_iptc])
        return Embedded(packet, problem)
    # Many programs update only the XMP, so a keyword that it lacks may be one that somebody deleted.
    known = {_as_in_iptc(name) for name in [*packet.values(keywords.FLAT), *(own for path in in_xmp for own in path)]}
    if others := ", ".join(repr(name) for name in in_iptc if _as_in_iptc(name) not in known):
        problem = f"Its XMP keywords were read, but not these, which only its IPTC block has: {others}."
    return Embedded(packet, problem)


def _iptc(image: Image.Image) -> tuple[dict[tuple[int, int], list[str]], str | None]:
    """The keywords and the caption, or why they cannot be read."""
    if "Raw profile type iptc" in image.info:
        return {}, "IPTC keywords are not read from a PNG file. Copy them to XMP with a photo manager."
    try:
        fields = IptcImagePlugin.getiptcinfo(image) or {}  # type: ignore[arg-type]
    except (SyntaxError, OSError, TypeError):
        return {}, "Its IPTC block is damaged, so any keywords in it were not read."
    found = {}
    for field in _IPTC_KEYWORDS, _IPTC_CAPTION:
        values = fields.get(field) or []
        found[field] = [_iptc_text(value) for value in ([values] if isinstance(values, bytes) else values) if value]
    return found, None


def _iptc_text(value: bytes) -> str:
    """The Metadata Working Group's rule: UTF-8 where that is valid, declared or not, and Windows-1252 otherwise."""
    try:
        return as_text(value.decode())
    except UnicodeDecodeError:
        return as_text(value.decode("cp1252", "replace"))


def _as_in_iptc(keyword: str) -> bytes:
    return keyword.casefold().encode()[:_IPTC_KEYWORD_BYTES]


def _packet(content: bytes, what: str) -> Packet:
    try:
        return Packet(content)
    except ValueError as error:
        raise InvalidInput(f"{what} cannot be read: {error}.") from None


def _is_for(sidecar: Path, name: str, alone: bool) -> bool:
    said = read(sidecar).extension
    return alone if said is None else said == _extension(name)


def _stem(name: str) -> str:
    return name.rpartition(".")[0] or name


def _extension(name: str) -> str:
    return name.rpartition(".")[2].lower()
