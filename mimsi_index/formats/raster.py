"""The classes of a scene's tiles as a raster, a PNG with a legend, or a GeoTIFF."""

from __future__ import annotations

import colorsys
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from mimsi_index.arrays import Matrix, Rows
from mimsi_index.errors import InvalidInput
from mimsi_index.formats import drafts

if TYPE_CHECKING:
    from PIL.Image import Image

Color = tuple[int, int, int]

_MAX_CELLS_A_TILE_SIDE = 10
_MAP_SIDE = 1024
_LINE = 26
_MAX_LEGEND_NAME = 48
_MAX_CLASSES = 255
_SHADES = ((0.65, 0.85), (0.8, 0.58), (0.35, 0.97))  # saturation and value


@dataclass(frozen=True, eq=False)
class ClassRaster:
    """A scene in square cells of `cell` pixels, counted from its top left corner.

    `classes[row, column]` is 1 for `names[0]`, 2 for `names[1]`, and 0 where no tile has a class.
    `confidence` is that class's mean membership over the tiles that cover the middle of the cell. If people have
    confirmed any of those tiles, the cell takes the class of the one with the nearest centre, with confidence 1.
    """

    scene: Path
    names: tuple[str, ...]
    cell: int
    classes: NDArray[np.uint8]
    confidence: Matrix
    colors: list[Color]  # red, green and blue for each name

    @classmethod
    def of_tiles(
        cls, scene: Path, names: tuple[str, ...], windows: Rows, memberships: Matrix, colors: Sequence[str] = ()
    ) -> ClassRaster:
        """Takes n >= 1 pixel windows (left, top, right, bottom) and (n, k) memberships. Costs O(k (n + cells)).

        A membership of 1 is a person's answer, as in `ClusterSet.memberships`. `colors` may give each name's "#rrggbb".
        """
        if len(names) > _MAX_CLASSES:
            raise InvalidInput(f"A class map shows {_MAX_CLASSES} classes at most, not {len(names)}.")
        cell = _cell_side(windows)
        left, right, middles_x = _covered(windows[:, 0], windows[:, 2], cell)
        top, bottom, middles_y = _covered(windows[:, 1], windows[:, 3], cell)

        def sums(values: NDArray[np.floating]) -> NDArray[np.float64]:
            corners = np.zeros((len(middles_y) + 1, len(middles_x) + 1))
            for y, x, sign in ((top, left, 1), (top, right, -1), (bottom, left, -1), (bottom, right, 1)):
                np.add.at(corners, (y, x), sign * values.astype(np.float64))
            return corners.cumsum(axis=0).cumsum(axis=1)[:-1, :-1]

        tiles = sums(np.sign(memberships.max(axis=1)))
        classes, best = np.zeros(tiles.shape, np.uint8), np.zeros(tiles.shape)
        for value, column in enumerate(memberships.T, start=1):
            total = sums(column)
            ahead = (total > best) & (tiles > 0)
            classes[ahead], best[ahead] = value, total[ahead]
        confidence = np.minimum(best / np.maximum(tiles, 1), 1).astype(np.float32)

        # Of equally near tiles the first wins, as in `tiles_at`, so correcting the tile it names corrects the cell.
        nearest = np.full(classes.shape, np.inf)
        centers = (windows[:, :2] + windows[:, 2:]) / 2
        for tile in np.flatnonzero(memberships.max(axis=1) >= 1):
            down, across = slice(top[tile], bottom[tile]), slice(left[tile], right[tile])
            distances = (middles_y[down, None] - centers[tile, 1]) ** 2 + (middles_x[across] - centers[tile, 0]) ** 2
            nearer = distances < nearest[down, across]
            nearest[down, across][nearer] = distances[nearer]
            classes[down, across][nearer] = memberships[tile].argmax() + 1
        confidence[np.isfinite(nearest)] = 1
        channels = (bytes.fromhex(color.removeprefix("#")) for color in colors or map(default_color, range(len(names))))
        return cls(scene, names, cell, classes, confidence, [(red, green, blue) for red, green, blue in channels])

    def image(self, *, legend: bool = True) -> Image:
        """The map in colours. Without a legend it has one pixel a cell, transparent where there is no class."""
        from PIL import Image, ImageDraw

        from mimsi_index.images.sheet import font as sheet_font

        palette = np.array([(0, 0, 0, 0), *((*color, 255) for color in self.colors)], np.uint8)
        cells = Image.fromarray(palette[self.classes])
        if not legend:
            return cells
        zoom = max(1, _MAP_SIDE // max(cells.size))
        cells = cells.resize((cells.width * zoom, cells.height * zoom), Image.Resampling.NEAREST)
        counts = np.bincount(self.classes.ravel(), minlength=len(palette))[1:]
        lines = [
            f"{' '.join(name.split())[:_MAX_LEGEND_NAME]}  {count / max(counts.sum(), 1):.1%}"
            for name, count in zip(self.names, counts, strict=True)
        ]
        font, x = sheet_font(15), cells.width + _LINE
        width = x + 2 * _LINE + round(max(map(font.getlength, lines)))
        sheet = Image.new("RGB", (width, max(cells.height, _LINE * (len(lines) + 1))), "white")
        sheet.paste(cells, (0, 0), cells)
        draw = ImageDraw.Draw(sheet)
        for place, (line, color) in enumerate(zip(lines, self.colors, strict=True), start=1):
            draw.rectangle((x, place * _LINE - 9, x + 18, place * _LINE + 9), fill=color)
            draw.text((x + _LINE, place * _LINE), line, fill="black", font=font, anchor="lm")
        return sheet

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a `.png` with a legend, or a `.tif` in the scene's coordinates, which needs the extra `[geo]`.

        The GeoTIFF's bands are the classes, with a colour table, and the confidence in percent. The class names
        go in its tags and in `PATH.aux.xml`, where QGIS looks for them. An existing file needs `overwrite`.
        """
        path = drafts.named(path)
        if path.exists() and self.scene.exists() and path.samefile(self.scene):
            raise InvalidInput(f"{path} is the scene itself. Choose another name for its class map.")
        if path.suffix.lower() == ".png":
            with drafts.writing(path, overwrite=overwrite) as file:
                self.image().save(file, "PNG")
        elif path.suffix.lower() in (".tif", ".tiff"):
            content = self._geotiff()
            with drafts.writing(path, overwrite=overwrite) as file:
                file.write(content)
            with drafts.writing(path.with_name(f"{path.name}.aux.xml"), overwrite=True) as file:
                file.write(self._category_names())
        else:
            raise InvalidInput(f"Cannot tell the format of {path}. End its name with .png or .tif.")

    def _geotiff(self) -> bytes:
        try:
            import rasterio
            from rasterio.transform import Affine
        except ImportError:
            raise InvalidInput("Writing a GeoTIFF needs rasterio. Install mimsi-index[geo].") from None
        from mimsi_index.images.quiet import reading

        with reading(str(self.scene)), rasterio.open(self.scene.absolute()) as source:
            crs, transform = source.crs, source.transform
        if transform.is_identity:
            raise InvalidInput(f"{self.scene} has no map grid to place a GeoTIFF on. Save the class map as .png.")
        height, width = self.classes.shape
        coarse = Affine(*np.multiply(transform[:6], [self.cell, self.cell, 1] * 2))
        grid = {"width": width, "height": height, "crs": crs, "transform": coarse}
        with rasterio.MemoryFile() as file:
            with file.open(
                driver="GTiff", count=2, dtype="uint8", nodata=0, compress="deflate", photometric="palette", **grid
            ) as target:
                target.write_colormap(1, dict(enumerate(self.colors, start=1)))
                target.write(np.stack([self.classes, np.rint(100 * self.confidence).astype(np.uint8)]))
                target.descriptions = ("class", "confidence in percent")
                target.update_tags(1, **{f"CLASS_{value}": name for value, name in enumerate(self.names, start=1)})
            return bytes(file.read())

    def _category_names(self) -> bytes:
        root = ElementTree.Element("PAMDataset")
        categories = ElementTree.SubElement(ElementTree.SubElement(root, "PAMRasterBand", band="1"), "CategoryNames")
        for name in ("", *self.names):
            ElementTree.SubElement(categories, "Category").text = name
        return bytes(ElementTree.tostring(root, encoding="utf-8"))


def default_color(place: int) -> str:
    """As "#rrggbb". Hues step by the golden angle, so that neighbours in a legend differ most."""
    shares = colorsys.hsv_to_rgb((0.58 + 0.382 * place) % 1, *_SHADES[place // 4 % len(_SHADES)])
    return f"#{bytes(round(255 * share) for share in shares).hex()}"


def _cell_side(windows: Rows) -> int:
    """The step between tiles. The last row and column are left out: they are moved back to the scene's edge."""
    side = int((windows[:, 2] - windows[:, 0]).min())
    step = int(np.gcd.reduce(np.concatenate([np.unique(edges)[:-1] for edges in windows[:, :2].T]))) or side
    return max(min(step, side), side // _MAX_CELLS_A_TILE_SIDE)


def _covered(starts: Rows, ends: Rows, cell: int) -> tuple[Rows, Rows, Rows]:
    """Along one axis: the range of cells whose middles each tile covers, and the middles of all cells."""
    middles = np.minimum(np.arange(0, ends.max(), cell) + cell // 2, ends.max() - 1)
    return np.searchsorted(middles, starts), np.searchsorted(middles, ends), middles
