"""Set up a virtual environment in .venv, then try mimsi-index or test it. Needs only Python 3.11 or later.

python3 run.py demo [FOLDER]            index a folder, or sample pictures; search it, teach it and tag a picture
python3 run.py test [OPTION...]         run the tests; options go to pytest
python3 run.py test-lowest [OPTION...]  the same on the lowest versions that pyproject.toml allows (Python 3.11 or 3.12)
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PROJECT = ROOT / "pyproject.toml"
LOCK = ROOT / "requirements-dev.txt"


def install(folder: str, purpose: str, *arguments: str) -> Path:
    """Install once, and again whenever the declared dependencies change. Returns the environment's Python."""
    environment = ROOT / folder
    python = environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    declared = PROJECT.read_bytes() + LOCK.read_bytes()
    marker = environment / f"installed-{purpose}"
    if marker.exists() and marker.read_bytes() == declared:
        return python
    print(f"Installing into {environment} ...", flush=True)
    if not python.exists():
        venv.create(environment, with_pip=True)
    pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "--editable", ".", *arguments], cwd=ROOT, check=True)
    marker.write_bytes(declared)
    return python


def lowest_versions() -> list[str]:
    """Every dependency at its floor, the test tools, and an old transformers that must install beside them.

    The `fast` extra is left out, so that this run tests the code that stands in for it.
    """
    import tomllib

    declared = tomllib.loads(PROJECT.read_text(encoding="utf-8"))
    project, extras = declared["project"], declared["project"]["optional-dependencies"]
    floors = [*project["dependencies"], *extras["arrow"], *extras["dask"], *extras["geo"]]
    floors += [*extras["films"], *extras["raw"]]
    pins = [floor.replace(">=", "==") for floor in floors]
    return [*pins, *declared["dependency-groups"]["test"], "transformers==4.57.*"]


def main(command: str = "", *arguments: str) -> int:
    if command == "demo":
        python = install(".venv", "demo", "--constraint", LOCK.name, "scikit-image")
        folders = [str(Path(folder).expanduser().absolute()) for folder in arguments]
        return subprocess.call([python, "-m", "tools.demo", *folders], cwd=ROOT)
    if command == "test":
        python = install(".venv", "test", "--requirement", LOCK.name)
        return subprocess.call([python, "-m", "pytest", *arguments], cwd=ROOT)
    if command == "test-lowest":
        python = install(".venv-lowest", "test", *lowest_versions())
        models = {"MIMSI_CACHE": str(ROOT / ".venv-lowest" / "cache")}  # so that these versions build the models too
        return subprocess.call([python, "-m", "pytest", *arguments], cwd=ROOT, env=os.environ | models)
    print(__doc__, file=sys.stderr)
    return 2


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 (this script is where an older Python is told)
        sys.exit("mimsi-index needs Python 3.11 or later.")
    try:
        sys.exit(main(*sys.argv[1:]))
    except subprocess.CalledProcessError:
        sys.exit("The set-up failed; the lines above say why.")
    except KeyboardInterrupt:
        sys.exit(130)
