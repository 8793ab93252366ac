"""Capture time, camera, size and position as flat, filterable values."""

import math
import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from PIL.ExifTags import GPS, IFD, Base

PREFIX = "photo."
KEYS = frozenset(PREFIX + key for key in ("width", "height", "time", "utc_offset", "camera", "latitude", "longitude"))

Metadata = dict[str, str | int | float]

_MAX_TEXT = 128
_TIME = re.compile(r"(\d{4})\D(\d\d?)\D(\d\d?)(?:\D+(\d\d?)\D(\d\d?)(?:[:.](\d\d?))?)?")


def photo_metadata(tags: dict[int, Any], size: tuple[int, int], gps: bool) -> Metadata:
    """The keys that a picture of this upright size and these EXIF tags has values for."""
    times = (_time(tags.get(tag)) for tag in (Base.DateTimeOriginal, Base.DateTimeDigitized, Base.DateTime))
    values = {
        "width": size[0],
        "height": size[1],
        "time": next(filter(None, times), None),
        "utc_offset": _text(tags.get(Base.OffsetTimeOriginal)).strip(": ") or None,
        "camera": _camera(_text(tags.get(Base.Make)), _text(tags.get(Base.Model))) or None,
        **(_position(tags.get(IFD.GPSInfo) or {}) if gps else {}),
    }
    return {PREFIX + key: value for key, value in values.items() if value is not None}


def _text(value: object) -> str:
    if isinstance(value, str):
        value = value.encode("latin-1", "replace")  # Pillow reads EXIF text as Latin-1; cameras write UTF-8
    if not isinstance(value, bytes):
        return ""
    return " ".join(value.partition(b"\0")[0].decode(errors="replace").split())[:_MAX_TEXT]


def _time(value: object) -> str | None:
    """The camera's clock without a zone, so that the strings sort in time."""
    if match := _TIME.match(_text(value)):
        year, month, day, hour, minute, second = map(int, match.groups("0"))
        with suppress(ValueError):  # an unset clock writes zeros
            return datetime(year, month, day, hour, minute, second).isoformat()
    return None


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
