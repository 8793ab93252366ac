"""When a picture was taken, by its EXIF tags, its XMP and its sidecar."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

_TIME = re.compile(
    r"(\d{4})(?:\D(\d\d?)(?:\D(\d\d?)(?:\D+(\d\d?)\D(\d\d?)(?:[:.](\d\d?))?(?:[.,]\d+)?\s*(Z|[-+]\d\d:\d\d)?)?)?)?(?!\d)"
)
_TAKEN = ("{http://ns.adobe.com/exif/1.0/}DateTimeOriginal", "{http://ns.adobe.com/photoshop/1.0/}DateCreated")
_DIGITISED = ("{http://ns.adobe.com/exif/1.0/}DateTimeDigitized", "{http://ns.adobe.com/xap/1.0/}CreateDate")
_DESCRIPTIONS = ".//{0}RDF/{0}Description".format("{http://www.w3.org/1999/02/22-rdf-syntax-ns#}")


@dataclass(frozen=True)
class Time:
    """`clock` is the camera's clock without a zone, so that the texts sort in time."""

    clock: str
    utc_offset: str | None = None
    is_date: bool = False  # the time of day is unknown


def parsed(text: str) -> Time | None:
    if match := _TIME.match(text.strip()):
        *parts, zone = match.groups()
        year, month, day = (int(part or 1) for part in parts[:3])
        hour, minute, second = (int(part or 0) for part in parts[3:])
        with suppress(ValueError):  # an unset clock writes zeros
            clock = datetime(year, month, day, hour, minute, second).isoformat()
            return Time(clock, "+00:00" if zone == "Z" else zone, is_date=parts[3] is None)
    return None


def first_known(times: Iterable[Time | None]) -> Time | None:
    """The first of the times; if that is only a date, the first that has a time of day on that date."""
    known = [time for time in times if time]
    if not known:
        return None
    return next((time for time in known if not time.is_date and time.clock[:10] == known[0].clock[:10]), known[0])


def in_xmp(packet: bytes | str | None) -> tuple[Time | None, Time | None]:
    """When the picture was taken, and when it was digitised. A damaged packet knows neither."""
    if not packet:
        return None, None
    from lxml import etree

    content = packet.encode() if isinstance(packet, str) else bytes(packet)
    try:
        root = etree.fromstring(content.strip(b"\0 \t\r\n"), etree.XMLParser(resolve_entities=False, no_network=True))
    except etree.XMLSyntaxError:
        return None, None
    holder = etree.Element("holder")  # the root may be the RDF element itself
    holder.append(root)
    descriptions = holder.findall(_DESCRIPTIONS)

    def first_of(names: tuple[str, ...]) -> Time | None:
        return first_known(parsed(own.get(name) or own.findtext(name) or "") for name in names for own in descriptions)

    return first_of(_TAKEN), first_of(_DIGITISED)
