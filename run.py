"""Set up a virtual environment in .venv, then try mimsi-index or test it. Needs only Python 3.11 or later.

python3 run.py demo [FOLDER]    index a folder, or sample pictures; search it, teach it and tag a picture
python3 run.py test [OPTION...] run the tests; options go to pytest
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
LOCK = ROOT / "requirements-dev.txt"


def install(name: str, *arguments: str) -> None:
    """Install once, and again whenever the declared dependencies change."""
    declared = (ROOT / "pyproject.toml").read_bytes() + LOCK.read_bytes()
    marker = ENVIRONMENT / f"installed-{name}"
    if marker.exists() and marker.read_bytes() == declared:
        return
    print(f"Installing into {ENVIRONMENT} ...", flush=True)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "--editable", ".", *arguments], cwd=ROOT, check=True)
    marker.write_bytes(declared)


def main(command: str = "", *arguments: str) -> int:
    if command == "demo":
        install("demo", "--constraint", LOCK.name, "scikit-image")
        folders = [str(Path(folder).expanduser().absolute()) for folder in arguments]
        return subprocess.call([PYTHON, "-m", "tools.demo", *folders], cwd=ROOT)
    if command == "test":
        install("test", "--requirement", LOCK.name)
        return subprocess.call([PYTHON, "-m", "pytest", *arguments], cwd=ROOT)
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
