"""Where the published weights come from: the Hugging Face hub, or a folder that holds the same files."""

from __future__ import annotations

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

from mimsi_index.errors import ModelUnavailable

WEIGHTS, TOKENIZER = "model.safetensors", "tokenizer.json"

_log = logging.getLogger(__package__)


@dataclass(frozen=True)
class Source:
    """A pinned revision of a model, the size of the files that are used, and the SHA-256 of each."""

    repository: str
    revision: str
    megabytes: int
    digests: dict[str, str]

    def files(self, folder: Path | None) -> dict[str, Path]:
        """The checked files: other weights under this revision's name would mix unlike vectors in one index."""
        if folder is None:
            from mimsi_index.encoders.download import download

            _log.info("Fetching the model %s (%d MB). This happens once.", self.repository, self.megabytes)
            files = {name: download(self.repository, self.revision, name) for name in self.digests}
        else:
            files = {name: self._inside(folder, name) for name in self.digests}
        for name, path in files.items():
            if _sha256(path) != self.digests[name]:
                raise ModelUnavailable(
                    f"{path.resolve()} is damaged or is not the {name} of {self.repository} "
                    f"at revision {self.revision[:7]}; delete it and download it again."
                )
        return files

    def stamp(self, folder: Path | None) -> str:
        """Names the published weights. Those in a folder are checked anew whenever the file changes."""
        if folder is None:
            return self.revision[:12]
        status = self._inside(folder, WEIGHTS).stat()
        return f"{self.revision[:12]}-{status.st_size:x}-{int(status.st_mtime):x}"

    def _inside(self, folder: Path, name: str) -> Path:
        if not (folder / name).is_file():
            raise ModelUnavailable(
                f"There is no {name} in {folder}; put {' and '.join(self.digests)} of {self.repository} there."
            )
        return folder / name


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ModelUnavailable(f"{path} cannot be read: {error.strerror}.") from error


SIGLIP = Source(
    "google/siglip-base-patch16-224",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    815,
    {
        WEIGHTS: "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
        TOKENIZER: "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920",
    },
)
DINOV2 = Source(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    88,
    {WEIGHTS: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"},
)
