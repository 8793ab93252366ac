"""Where the published weights come from: the Hugging Face hub, or a folder that holds the same files."""

from __future__ import annotations

import hashlib
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from mimsi_index.errors import ModelUnavailable

WEIGHTS, TOKENIZER = "model.safetensors", "tokenizer.json"

_DOWNLOAD = """
import os, sys
from huggingface_hub import hf_hub_download
try:
    sys.stdout.buffer.write(os.fsencode(hf_hub_download(sys.argv[1], sys.argv[2], revision=sys.argv[3])))
except Exception as error:
    sys.exit(str(error.__cause__ or error).strip().splitlines()[0].split(". ")[0])
"""


@dataclass(frozen=True)
class Source:
    """A pinned revision of a model, and the SHA-256 of each file that is used."""

    repository: str
    revision: str
    digests: dict[str, str]

    def file(self, name: str, folder: Path | None) -> Path:
        """The checked file: other weights under this revision's name would mix unlike vectors in one index."""
        path = self._download(name) if folder is None else self.inside(folder, name)
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != self.digests[name]:
                raise ModelUnavailable(
                    f"{path} is damaged or is not the {name} of {self.repository} at revision {self.revision[:7]}; "
                    "delete it and download it again."
                )
        return path

    def inside(self, folder: Path, name: str) -> Path:
        if not (folder / name).is_file():
            raise ModelUnavailable(f"There is no {name} in {folder}; put the files of {self.repository} there.")
        return folder / name

    def _download(self, name: str) -> Path:
        # The hub client's telemetry, progress bars and warnings can be turned off only for a whole process,
        # and this process belongs to the host.
        quiet = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
        child = subprocess.run(
            [sys.executable, "-P", "-c", _DOWNLOAD, self.repository, name, self.revision],
            env=os.environ | quiet | {"PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if child.returncode:
            lines = child.stderr.decode(errors="replace").splitlines() or ["the download was stopped"]
            raise ModelUnavailable(
                f"The model {self.repository} cannot be downloaded ({lines[-1].rstrip('.')}); "
                "check the connection, or name a folder that holds its files as the model directory."
            )
        return Path(os.fsdecode(child.stdout))


SIGLIP = Source(
    "google/siglip-base-patch16-224",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    {
        WEIGHTS: "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
        TOKENIZER: "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920",
    },
)
DINOV2 = Source(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    {WEIGHTS: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"},
)
