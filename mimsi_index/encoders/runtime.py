"""onnxruntime sessions: quiet, on one thread, and exact on every x86."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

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


def saturates(probe: Path) -> bool:
    """Whether sums of unsigned times signed bytes overflow here, as they do on an x86 without VNNI.

    onnxruntime's remedy, `unsigned` below, gives the same numbers everywhere, but it more than doubles the time of
    a layer on processors that do not need it.
    """
    rows = np.ones((8, 64), np.float32)
    return not np.allclose(Session(probe)(rows=rows)[0], 64, rtol=1e-3)


class Session:
    """Callers bring the threads, so a session owns none: it may be shared by threads and inherited by a fork.

    Without `prepack` the weights stay mapped from their file: loading is faster and each run a little slower.
    """

    def __init__(
        self, model: Path | bytes, providers: Sequence[str] = (CPU,), *, prepack: bool = True, unsigned: bool = False
    ) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        options.add_session_config_entry("session.x64quantprecision", str(int(unsigned)))
        options.add_session_config_entry("session.disable_prepacking", str(int(not prepack)))
        try:
            self._session = onnxruntime.InferenceSession(model, options, list(providers), enable_fallback=False)
        except Exception as error:  # onnxruntime's errors share no narrower base
            reason = str(error).strip().partition("\n")[0].rstrip(".")
            raise ModelUnavailable(f"onnxruntime cannot load the model on {providers[0]} ({reason}).") from error
        for provider in providers:
            if provider not in self._session.get_providers():
                raise ModelUnavailable(f"onnxruntime could not start {provider}; check the device and its drivers.")

    def __call__(self, **inputs: Matrix) -> list[Matrix]:
        return self._session.run(None, inputs)
