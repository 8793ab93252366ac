"""Capture time, camera, size and position as flat, filterable values."""

import math
from typing import Any

from PIL.ExifTags import GPS, IFD, Base

from mimsi_index.images import times

PREFIX = "photo."
KEYS = frozenset(PREFIX + key for key in ("width", "height", "time", "utc_offset", "camera", "latitude", "longitude"))

Metadata = dict[str, str | int | float]

_MAX_TEXT = 128


def photo_metadata(tags: dict[int, Any], size: tuple[int, int], gps: bool) -> Metadata:
    """The keys that a picture of this upright size and these EXIF tags has values for."""
    taken, digitised, saved = (
        times.parsed(_text(tags.get(tag))) for tag in (Base.DateTimeOriginal, Base.DateTimeDigitized, Base.DateTime)
    )
    xmp_taken, xmp_digitised = (None, None) if taken and not taken.is_date else times.in_xmp(tags.get(Base.XMLPacket))
    time = times.first_known([taken, xmp_taken, digitised, xmp_digitised]) or saved
    values = {
        "width": size[0],
        "height": size[1],
        "time": time.clock if time else None,
        "utc_offset": _text(tags.get(Base.OffsetTimeOriginal)).strip(": ") or (time.utc_offset if time else None),
        "camera": _camera(_text(tags.get(Base.Make)), _text(tags.get(Base.Model))) or None,
        **(_position(tags.get(IFD.GPSInfo) or {}) if gps else {}),
    }
    return {PREFIX + key: value for key, value in values.items() if value is not None}


def from_sidecar(packet: bytes, own: Metadata) -> Metadata:
    """The values that an XMP sidecar changes in a picture's own metadata. People correct a camera's clock there."""
    (taken, digitised), own_clock = times.in_xmp(packet), str(own.get("photo.time", ""))
    is_earlier = digitised and (not own_clock or digitised.clock < own_clock)  # so the picture's is a time of saving
    time = times.first_known([taken, digitised if taken or is_earlier else None])
    if time is None or time.clock == own_clock or (time.is_date and time.clock[:10] == own_clock[:10]):
        return {}
    values = {"photo.time": time.clock, "photo.utc_offset": time.utc_offset}
    return {key: value for key, value in values.items() if value}


def without_photo_keys(metadata: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in metadata.items() if key not in KEYS}


def _text(value: object) -> str:
    if isinstance(value, str):
        value = value.encode("latin-1", "replace")  # Pillow reads EXIF text as Latin-1; cameras write UTF-8
    if not isinstance(value, bytes):
        return ""
    return " ".join(value.partition(b"\0")[0].decode(errors="replace").split())[:_MAX_TEXT]


def _camera(make: str, model: str) -> str:
    brand = make.partition(" ")[0].casefold()
    return model if brand in model.casefold() else f"{make} {model}".strip()


def _position(tags: dict[int, Any]) -> dict[str, float]:
    latitude = _degrees(tags.get(GPS.GPSLatitude), _text(tags.get(GPS.GPSLatitudeRef)))
    longitude = _degrees(tags.get(GPS.GPSLongitude), _text(tags.get(GPS.GPSLongitudeRef)))
    if abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude):  # without a fix, phones write zeros
        return {"latitude": latitude, "longitude": longitude}
    return {}


def _degrees(parts: Any, side: str) -> float:
    try:
        degrees = sum(float(part) / 60**place for place, part in enumerate(parts))
    except (TypeError, ValueError):
        return math.nan
    return -degrees if side.upper() in ("S", "W") else degrees
