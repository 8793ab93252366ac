"""onnxruntime sessions: quiet, on one thread, and exact on every x86."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from mimsi_index.arrays import Matrix
from mimsi_index.errors import ModelUnavailable

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, by the import below

import onnxruntime

CPU = "CPUExecutionProvider"


def check(providers: Sequence[str]) -> None:
    """onnxruntime itself would warn and carry on without a provider that it lacks."""
    available = onnxruntime.get_available_providers()
    for provider in providers:
        if provider not in available:
            raise ModelUnavailable(f"The installed onnxruntime has no {provider}; it offers {', '.join(available)}.")


class Session:
    """Callers bring the threads, so a session owns none: it may be shared by threads and inherited by a fork.

    Without `prepack` the weights stay mapped from their file: loading is faster and each run a little slower.
    """

    def __init__(self, model: Path | bytes, providers: Sequence[str] = (CPU,), *, prepack: bool = True) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        # Without VNNI, products of unsigned and signed bytes saturate at 16 bits. There, this makes both unsigned.
        options.add_session_config_entry("session.x64quantprecision", "1")
        options.add_session_config_entry("session.disable_prepacking", "0" if prepack else "1")
        self._session = onnxruntime.InferenceSession(model, options, list(providers), enable_fallback=False)
        for provider in providers:
            if provider not in self._session.get_providers():
                raise ModelUnavailable(f"onnxruntime could not start {provider}; check the device and its drivers.")

    def __call__(self, **inputs: Matrix) -> list[Matrix]:
        return self._session.run(None, inputs)
