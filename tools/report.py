"""Print a benchmark's results as a Markdown table, ready for the docs."""

from collections.abc import Iterable, Sequence


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]], digits: int = 3) -> str:
    """Print the table and return it."""

    def line(cells: Sequence[object]) -> str:
        return "| " + " | ".join(f"{c:,.{digits}f}" if isinstance(c, float) else str(c) for c in cells) + " |"

    text = "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])
    print(f"\n{title}\n\n{text}", flush=True)
    return text
