"""The main job, command by command: add pictures, search, answer, search again, label and annotate.

python -m tools.demo [FOLDER]
"""

from __future__ import annotations

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from mimsi_index import Index
from tools.data import samples


def main(folder: Path | None, workplace: Path) -> None:
    """The answers are the script's own, so they go into a new index under `workplace`, never into one in use."""

    def mimsi(*words: object) -> None:
        arguments = list(map(str, words))
        print(f"\n$ mimsi {shlex.join(arguments)}", flush=True)
        subprocess.run([sys.executable, "-m", "mimsi_index", *arguments], cwd=workplace, check=True)

    def leaders(phrase: str) -> list[str]:
        with Index.open(workplace / name) as index:
            return [hit.id for hit in index.query(phrase, k=5)]

    name, phrase, tag = "demo.mimsi", "space travel", "space"
    if folder is None:
        samples.write(workplace / "pictures")
    else:
        phrase, tag = "people outdoors", "outdoors"
    mimsi("add", name, folder or "pictures")
    mimsi("query", name, phrase, "-k", 5)
    found = leaders(phrase)
    if len(found) < 4:
        sys.exit("The rest of the demo needs at least four pictures.")
    mimsi("feedback", name, phrase, "--relevant", found[1], "--irrelevant", found[-1])
    mimsi("query", name, phrase, "-k", 5)
    mimsi("label", name, tag, *found[1:3])
    mimsi("annotate", name, found[0], "--min-score", 0)
    program = Path(sys.executable).with_name("mimsi")
    print(f"\nTo go on in a browser:\n\n    {shlex.join([str(program), 'review', str(workplace / name)])}")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        sys.exit("Name one folder, or none for the sample pictures.")
    try:
        main(Path(sys.argv[1]).absolute() if sys.argv[1:] else None, Path(tempfile.mkdtemp(prefix="mimsi-demo-")))
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
