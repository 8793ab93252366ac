"""Dates in filters. Metadata holds a time as ISO 8601 text, so all times within a span begin with the same text."""

import re
from typing import Any

_CLOCK = r"(?:[T ](\d\d?)(?::(\d\d)(?::(\d\d))?)?)?"
_SPAN = re.compile(rf"([12]\d\d\d)(?:[-/:](\d\d?)(?:[-/:](\d\d?){_CLOCK})?)?")
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d)?(?:[.,]\d+)?(?:Z|[-+][\d:]+)?)?")


def span_prefix(value: Any) -> str | None:
    """What every time in a year, month, day, hour, minute or second begins with. None if the value names no span."""
    match = _SPAN.fullmatch(str(value)) if isinstance(value, str | int) else None
    if match is None:
        return None
    year, *parts = match.groups()
    return year + "".join(mark + part.zfill(2) for mark, part in zip("--T::", parts, strict=True) if part)


def to_the_second(value: Any) -> str | None:
    """A stored date or time as `2024-06-11T09:00:00`, by its own clock. None for any other value."""
    match = _TIME.fullmatch(value) if isinstance(value, str) else None
    return match and f"{match[1]}T{match[2] or '00:00'}{match[3] or ':00'}"
