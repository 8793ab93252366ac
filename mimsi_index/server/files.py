"""The files that requests bring and take away. Each lives in a private temporary folder."""

from __future__ import annotations

import mimetypes
import os
import shutil
import tempfile
import weakref
from pathlib import Path

from starlette.responses import FileResponse

from mimsi_index import Damaged, InvalidInput, MimsiError

_MEDIA_TYPES = {".jsonl": "application/x-ndjson"}


class Scratch:
    """A temporary folder. As a `with` block, it keeps its own path out of the library's error messages.

    It is deleted when this object is, so that even a response which is never sent leaves nothing behind.
    """

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="mimsi-"))
        self._delete = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is None:
            return
        # A damaged upload is the request's fault, and not that of the server's disk.
        is_bad_upload = isinstance(error, Damaged) and any(file.name in str(error) for file in self.path.iterdir())
        self._delete()
        if isinstance(error, MimsiError):
            kind = InvalidInput if is_bad_upload else type(error)
            raise kind(str(error).replace(f"{self.path}{os.sep}", "")) from error


class Download(FileResponse):
    """A file of a scratch folder, as an attachment."""

    def __init__(self, scratch: Scratch, name: str, headers: dict[str, str]) -> None:
        media_type = _MEDIA_TYPES.get(Path(name).suffix) or mimetypes.guess_type(name)[0] or "application/octet-stream"
        super().__init__(scratch.path / name, headers=headers, media_type=media_type, filename=name)
        self._scratch = scratch
