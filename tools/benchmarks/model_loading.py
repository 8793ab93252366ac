"""What a new process waits for: building a model, loading it, and a search for new words. Linux only.

python -m tools.benchmarks.model_loading

The published files are fetched beforehand, since that time is the network's.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mimsi_index.encoders import sources
from tools import report
from tools.data import datasets

_REPEATS = 5


def measured(*arguments: object, cache: Path) -> tuple[float, float, int]:
    """The seconds, the CPU seconds and the peak resident megabytes of one Python process."""
    start = time.perf_counter()
    environment = os.environ | {"MIMSI_CACHE": str(cache)}
    with subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1000


def main(folder: Path) -> None:
    def row(title: str, *arguments: object, repeats: int = _REPEATS) -> None:
        rows.append((title, *sorted(measured(*arguments, cache=folder) for _ in range(repeats))[repeats // 2]))

    rows: list[tuple[str, float, float, int]] = []
    pictures = datasets.corel5k().paths[:21]
    for name in "dinov2", "siglip2":
        sources.BUILT_IN[name].files(None)
        load = "-c", f"from mimsi_index.encoders import named; named({name!r}).load()"
        row(f"{name}: check, build and load", *load, repeats=1)
        row(f"{name}: load", *load)
    words = "from mimsi_index.encoders import named; named('siglip2').encode_text(['tiger in the grass'])"
    row("siglip2: only the vector of some words", "-c", words)
    index, mimsi = folder / "first.mimsi", ("-m", "mimsi_index")
    row("`mimsi add` of one picture to a new index", *mimsi, "add", index, pictures[0], repeats=1)
    measured(*mimsi, "add", index, *pictures[1:], cache=folder)
    measured(*mimsi, "label", index, "known", pictures[0], cache=folder)
    row("`mimsi query` for a known concept, which loads no model", *mimsi, "query", index, "known")
    row("`mimsi query` for new words", *mimsi, "query", index, "tiger in the grass")
    peer = (
        "from tools.benchmarks.peers.torch_models import Reference; Reference('siglip2').texts(['tiger in the grass'])"
    )
    row("transformers: only the vector of those words", "-c", peer, repeats=1)
    report.table("A new process", ("work", "seconds", "CPU seconds", "peak MB"), rows, 2)
    for model in sorted((folder / "models").iterdir()):
        print(f"{model.name}: {sum(file.stat().st_size for file in model.rglob('*.*')) / 1e6:.0f} MB on disk")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
