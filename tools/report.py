"""Time a call, and print results as a Markdown table, ready for the docs."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]], digits: int = 3) -> str:
    """Print the table and return it."""

    def line(cells: Sequence[object]) -> str:
        return "| " + " | ".join(f"{c:,.{digits}f}" if isinstance(c, float) else str(c) for c in cells) + " |"

    text = "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])
    print(f"\n{title}\n\n{text}", flush=True)
    return text


def milliseconds(call: Callable[[int], object], repeats: int) -> float:
    """The median time of `call(0)`, `call(1)` and so on."""
    seconds = []
    for repeat in range(repeats):
        start = time.perf_counter()
        call(repeat)
        seconds.append(time.perf_counter() - start)
    return 1000 * statistics.median(seconds)
