"""Hits as thumbnails: HTML for a notebook, and a contact sheet."""

from __future__ import annotations

import base64
import html
import io
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING

from PIL import Image, ImageDraw, ImageFont

from mimsi_index.errors import InvalidInput, MimsiError, StorageError
from mimsi_index.paths import expanded

if TYPE_CHECKING:
    from mimsi_index.results import Hit

Thumbnail = Callable[[str, int], Image.Image]
Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

MAX_IN_NOTEBOOK = 60
MAX_ON_SHEET = 500

_SIDE = 256
_GAP = 16
_LINE = 20
_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "arial.ttf")  # Pillow's own font has no accented letters
_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
_FRAME = "width:160px;height:160px;margin:0;border-radius:6px;background:#8882"


def as_html(hits: Sequence[Hit], thumbnail: Thumbnail) -> str:
    """The first hits as a grid that needs nothing outside itself."""
    shown = hits[:MAX_IN_NOTEBOOK]
    figures = "".join(map(_figure, range(len(shown)), shown, _pictures(shown, thumbnail)))
    rest = f"<p>The first {len(shown)} of {len(hits):,} hits.</p>" if len(hits) > len(shown) else ""
    # The two classes keep MathJax from reading a name such as $5 and $6.jpg as a formula.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="display:flex;flex-wrap:wrap;gap:12px">'
        f"{figures or 'No image matches.'}</div>{rest}"
    )


def save_sheet(hits: Sequence[Hit], thumbnail: Thumbnail, path: str | os.PathLike[str]) -> None:
    """Write the hits as one picture, in the format that the name ends with."""
    path = expanded(path)
    if path.suffix.lower() not in _FORMATS:
        raise InvalidInput(f"Cannot tell the format of {path}. End its name with .png, .jpg or .webp.")
    if len(hits) > MAX_ON_SHEET:
        raise InvalidInput(f"A contact sheet holds at most {MAX_ON_SHEET} hits, not {len(hits):,}. Ask for fewer.")
    if any(hit.path and hit.path.resolve() == path.resolve() for hit in hits):
        raise InvalidInput(f"{path} is one of the hits. Choose another name for the contact sheet.")
    try:
        _sheet(hits, thumbnail).save(path, _FORMATS[path.suffix.lower()])
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}.") from error


def font(size: int) -> Font:
    """A font for names."""
    for name in _FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)


def _pictures(hits: Sequence[Hit], thumbnail: Thumbnail) -> list[Image.Image | None]:
    def picture(hit: Hit) -> Image.Image | None:
        try:
            return thumbnail(hit.id, _SIDE)
        except MimsiError:
            return None

    if not all(hit.path for hit in hits):  # a host's loader may be bound to its thread
        return list(map(picture, hits))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(picture, hits))


def _captions(place: int, hit: Hit) -> tuple[str, str]:
    """The place and name; the score, the answer and, for a file, the id to answer with."""
    details = [f"{hit.score:.3f}", {True: "yes", False: "no", None: ""}[hit.judgment], hit.id if hit.path else ""]
    lines = f"{place + 1}. {hit.path.name if hit.path else hit.id}", " · ".join(filter(None, details))
    first, second = ("".join(c if c.isprintable() else "?" for c in line) for line in lines)
    return first, second


def _figure(place: int, hit: Hit, picture: Image.Image | None) -> str:
    name, details = map(html.escape, _captions(place, hit))
    frame = f'<div style="{_FRAME};text-align:center;line-height:160px">no picture</div>'
    if picture is not None:
        jpeg = io.BytesIO()
        picture.save(jpeg, "JPEG", quality=80)
        source = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
        frame = f'<img src="{source}" alt="{name}" style="{_FRAME};object-fit:contain">'
    return (
        f'<figure style="margin:0;width:160px;font-size:12px;overflow-wrap:anywhere">{frame}'
        f'<figcaption>{name}<br><span style="opacity:.7">{details}</span></figcaption></figure>'
    )


def _sheet(hits: Sequence[Hit], thumbnail: Thumbnail) -> Image.Image:
    columns = max(1, min(len(hits), max(5, math.isqrt(len(hits)))))
    width, height = _SIDE + _GAP, _SIDE + 2 * _LINE + _GAP
    rows = max(1, math.ceil(len(hits) / columns))
    sheet = Image.new("RGB", (columns * width + _GAP, rows * height + _GAP), "white")
    draw, face = ImageDraw.Draw(sheet), font(14)
    if not hits:
        draw.text((_GAP, _GAP), "No image matches.", "#666", face)
    for place, (hit, picture) in enumerate(zip(hits, _pictures(hits, thumbnail), strict=True)):
        x, y = _GAP + place % columns * width, _GAP + place // columns * height
        draw.rectangle((x, y, x + _SIDE - 1, y + _SIDE - 1), "#f0f0f0")
        if picture is None:
            draw.text((x + _SIDE // 2, y + _SIDE // 2), "no picture", "#666", face, "mm")
        else:
            zoom = _SIDE // max(picture.size)
            picture = picture.resize((picture.width * zoom, picture.height * zoom))
            sheet.paste(picture, (x + (_SIDE - picture.width) // 2, y + (_SIDE - picture.height) // 2))
        for line, (text, color) in enumerate(zip(_captions(place, hit), ("black", "#666"), strict=True)):
            draw.text((x, y + _SIDE + 4 + line * _LINE), _shortened(text, face), color, face)
    return sheet


def _shortened(text: str, face: Font) -> str:
    """Cut from the middle, since file names differ at their ends."""
    kept = 40
    short = text if len(text) <= 2 * kept else f"{text[:kept]}…{text[-kept:]}"
    while face.getlength(short) > _SIDE:
        kept = min(kept, len(text) // 2) - 1
        short = f"{text[:kept]}…{text[len(text) - kept :]}"
    return short
