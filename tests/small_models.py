"""Small checkpoints of every supported architecture, with random weights, and what transformers makes of them.

`python -m tools.benchmarks.encoder_fidelity --fixture` writes FIXTURE. It holds the text files that transformers saved
for each model and the names and shapes of its tensors. The tensors' values are generated here.
"""

import json
import zlib
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

FIXTURE = Path(__file__).with_name("small_models.npz")
NAMES = ("clip", "clip-vision", "siglip", "siglip-classifier", "naflex", "dinov2-swiglu", "dinov2-registers")
TEXTS = ["a red car", "The Cat's hat, 42!", "", "over " * 50]

_TYPES = {"F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}


def write(name, folder, description=None):
    description = description or json.loads(str(expected(name, "description")))
    folder.mkdir(exist_ok=True)
    for file, text in description["texts"].items():
        (folder / file).write_text(text, "utf-8")
    for file, tensors in description["tensors"].items():
        arrays = {key: np.asarray(_values(key, shape), _TYPES[kind]) for key, (kind, shape) in tensors.items()}
        save_file(arrays, folder / file, {"format": "pt"})
    return folder


def expected(name, key):
    with np.load(FIXTURE) as saved:
        return saved.get(f"{name}/{key}")


def _values(key, shape):
    noise = np.asarray(np.random.RandomState(zlib.crc32(key.encode())).standard_normal(shape))
    if len(shape) > 1:
        return noise / np.sqrt(np.prod(shape[1:]))
    return 0.2 * noise + key.endswith(("weight", "lambda1"))
