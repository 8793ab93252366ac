"""Write a benchmark's tables and plots into its page under docs/benchmarks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parents[2] / "docs" / "benchmarks"


def publish(page: str, name: str, text: str) -> None:
    """Replace what stands between a page's two markers of that name."""
    path, pattern = FOLDER / page, re.compile(rf"(<!-- {name} -->\n).*?(<!-- /{name} -->)", re.DOTALL)
    path.write_text(pattern.sub(lambda match: f"{match[1]}\n{text}\n\n{match[2]}", path.read_text("utf-8")), "utf-8")


@contextmanager
def figure(file: str, size: tuple[float, float]) -> Iterator[Any]:
    """A matplotlib figure, saved as a small SVG that is the same for the same numbers."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "mimsi", "font.size": 8}):
        drawn = Figure(size, layout="constrained")
        yield drawn
        drawn.savefig(FOLDER / file, metadata={"Date": None})
