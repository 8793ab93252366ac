"""Fetch published files from the Hugging Face hub, in a process of their own.

The hub client's telemetry and warnings can be turned off only for a whole process, and ours belongs to the host.
Ctrl-C also reaches a child, whereas a download on a worker thread could not be stopped.
The models are public, so the user's Hugging Face token is never sent.
"""

from __future__ import annotations

import json
import logging
import os
import subprocess
import sys
import time
from collections.abc import Container
from multiprocessing.spawn import get_executable
from pathlib import Path
from typing import Any

from mimsi_index.errors import ModelUnavailable

_log = logging.getLogger(__package__)
_SECONDS_BETWEEN_REPORTS = 5


def download(repository: str, revision: str, name: str) -> Path:
    """The file in the hub's cache. One that is there already under a commit's hash costs no request."""
    report = _fetched(repository, revision, name)
    if "path" not in report:
        raise _unavailable(repository, report["error"])
    return Path(report["path"])


def download_if_present(repository: str, revision: str, name: str, absent: Container[int]) -> Path | None:
    """As `download`, but None if the hub answers with one of the HTTP statuses in `absent`."""
    report = _fetched(repository, revision, name)
    if "path" not in report and report.get("status") not in absent:
        raise _unavailable(repository, report["error"])
    return Path(report["path"]) if "path" in report else None


def _fetched(repository: str, revision: str, name: str) -> dict[str, Any]:
    python = os.fsdecode(get_executable() or "")
    if not Path(python).name.lower().startswith("python"):  # it would start a second copy of the host's application
        raise _unavailable(repository, "this program has no Python interpreter to download it with")
    environment = os.environ | {
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "TQDM_POSITION": "-1",  # how the hub client is told to keep a progress bar without a terminal
        "PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path))),
    }
    report: dict[str, Any] = {"error": "the download was stopped"}
    with subprocess.Popen(
        [python, "-P", "-m", __name__, repository, revision, name],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as child:
        try:
            for line in child.stdout or ():
                report |= (news := json.loads(line) if line.startswith(b"{") else {})
                if "total" in news:
                    _log.info("Downloading %s: %.0f of %.0f MB.", name, news["done"] / 1e6, news["total"] / 1e6)
        except BaseException:
            child.kill()
            raise
    return report


def _unavailable(repository: str, reason: str) -> ModelUnavailable:
    return ModelUnavailable(
        f"The model {repository} cannot be downloaded ({reason}); "
        "try again, or use a folder that holds its files: as the encoder, or for a built-in one as model_dir."
    )


def _child(repository: str, revision: str, name: str) -> None:
    """Writes lines of JSON: any number with `done` and `total`, then one with `path` or `error`."""
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    due = time.monotonic() + _SECONDS_BETWEEN_REPORTS

    def report_progress(bar: tqdm, *_arguments: Any, **_options: Any) -> None:
        nonlocal due
        if bar.total and time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_REPORTS
            _report(done=bar.n, total=bar.total)

    tqdm.display = report_progress  # this process is ours; hub clients before 1.0 take no progress bar of the caller's
    try:
        _report(path=hf_hub_download(repository, name, revision=revision, token=False))
    except Exception as error:  # the client raises its own errors, its HTTP library's and the system's
        cause = error.__cause__ or error
        reason = (str(cause).strip() or type(cause).__name__).splitlines()[0].split(". ")[0].rstrip(".")
        _report(error=reason, status=getattr(getattr(cause, "response", None), "status_code", None))


def _report(**news: Any) -> None:
    print(json.dumps(news), flush=True)


if __name__ == "__main__":
    _child(*sys.argv[1:])
