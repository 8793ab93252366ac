"""The path that a GPU takes, with a stand-in provider that runs on the CPU."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from mimsi_index import Index, InvalidInput
from mimsi_index.encoders import named, runtime
from mimsi_index.encoders.batching import Batched
from tests import small_models
from tests.reference_inputs import pictures

GPU = "StandInExecutionProvider"


@pytest.fixture
def loaded_on_gpu(models, monkeypatch):
    """The files of the models that were loaded with the stand-in."""
    files, real = [], runtime.onnxruntime.InferenceSession

    class Session(real):
        def __init__(self, model, options, providers, **more):
            super().__init__(model, options, [runtime.CPU], **more)
            files.extend([model] * (GPU in providers))

        def get_providers(self):
            return [GPU, runtime.CPU]

    monkeypatch.setattr(runtime.onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(runtime.onnxruntime, "get_available_providers", lambda: [GPU, runtime.CPU])
    return files


@pytest.mark.parametrize("made_with", [{"providers": GPU, "precision": "fp16"}, {"precision": "int8"}])
def test_one_index_serves_both_kinds_of_machine(loaded_on_gpu, tmp_path, made_with):
    folder, (house, part) = small_models.write("siglip", tmp_path / "siglip"), pictures()
    Index.create(tmp_path / "own.mimsi", folder, encoder_options=made_with).close()
    with Index.open(tmp_path / "own.mimsi", encoder_options={"providers": GPU}) as index:
        index.add_images(["house", "part"], [house, part])
        assert len(index.query("a red car")) == 2
    operators = {node.op_type for file in loaded_on_gpu for node in onnx.load(file).graph.node}
    assert "Cast" in operators and "DynamicQuantizeMatMul" not in operators
    with Index.open(tmp_path / "own.mimsi") as index:
        index.add_images("again", [house])
        assert index.get("again").vector @ index.get("house").vector > 0.99
        assert index.query(like=part, k=1)[0].id == "part"


def test_a_vector_does_not_depend_on_its_batch(loaded_on_gpu, tmp_path):
    encoder = named(small_models.write("clip", tmp_path / "clip"), providers=GPU)
    images = [pictures()[0].rotate(angle) for angle in range(0, 200, 10)]
    with ThreadPoolExecutor(len(images)) as pool:
        together = list(pool.map(encoder.encode, images))
    for image, encoding in zip(images[::5], together[::5], strict=True):
        np.testing.assert_array_equal(encoder.encode(image).bag, encoding.bag)


def test_int8_is_refused_rather_than_run_on_the_cpu():
    with pytest.raises(InvalidInput, match="would run on the CPU"):
        named("siglip2", providers=GPU, precision="int8")


@pytest.mark.parametrize("fails", [False, True])
def test_callers_that_wait_share_a_run_and_its_failure(fails):
    runs, release = [], threading.Event()

    def model(rows):
        runs.append(rows.shape)
        release.wait(60)
        if fails:
            raise MemoryError
        return [2 * rows]

    batched = Batched(model, 4)
    with ThreadPoolExecutor(9) as pool:
        calls = [pool.submit(batched, rows=np.full((1, 1), number)) for number in range(9)]
        release.wait(1)
        release.set()
    if fails:
        assert all(isinstance(call.exception(), MemoryError) for call in calls)
    else:
        assert [call.result()[0].item() for call in calls] == list(range(0, 18, 2))
    assert set(runs) == {(4, 1)} and len(runs) < 9
