"""The files that requests bring and take away. Each lives in a private temporary folder."""

from __future__ import annotations

import mimetypes
import shutil
import tempfile
import weakref
from pathlib import Path

from starlette.responses import FileResponse

_MEDIA_TYPES = {".jsonl": "application/x-ndjson"}


class Scratch:
    """A folder that is deleted when this object is, so that a response which is never sent leaves nothing."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="mimsi-"))
        self.delete = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


class Download(FileResponse):
    """A file of a scratch folder, as an attachment."""

    def __init__(self, scratch: Scratch, name: str, headers: dict[str, str]) -> None:
        media_type = _MEDIA_TYPES.get(Path(name).suffix) or mimetypes.guess_type(name)[0] or "application/octet-stream"
        super().__init__(scratch.path / name, headers=headers, media_type=media_type, filename=name)
        self._scratch = scratch
