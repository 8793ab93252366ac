"""Encoding on the host's executor gives the index that a local build gives."""

import multiprocessing
import os
import signal
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest

from mimsi_index import Index, MimsiError
from tests.collection import ColorEncoder, picture
from tests.folders import counts, write_pictures


class FatalEncoder(ColorEncoder):
    """Kills the first worker process that meets a square picture."""

    def __init__(self, fuse):
        self.fuse, self.host = fuse, os.getpid()

    def encode(self, image):
        if image.width == image.height and os.getpid() != self.host and not self.fuse.exists():
            self.fuse.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().encode(image)


@pytest.fixture
def folder(tmp_path):
    paths = write_pictures(tmp_path / "photos", 30)
    picture("red", 77, (64, 64)).save(paths[20])
    (tmp_path / "photos/bad.jpg").write_text("junk")
    return tmp_path / "photos"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    places = {"local_directory": str(tmp_path_factory.mktemp("dask")), "host": "127.0.0.1"}
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **places, **quiet) as cluster:
        yield cluster


def contents(index):
    images = map(index.get, index.ids())
    return [(own.id, own.paths, own.metadata, own.window, own.vector.tolist(), own.boxes is None) for own in images]


def built_locally(place, *paths, encoder=None, **options):
    with Index.create(place / "local.mimsi", encoder or ColorEncoder()) as index:
        index.add(*paths, **options)
        return contents(index)


def test_tasks_in_flight_are_bounded_and_carry_no_path(folder, tmp_path):
    class Lazy(ThreadPoolExecutor):
        """Runs a task only when its result is asked for."""

        waiting = most = 0

        def submit(self, function, encoder, task):
            assert not isinstance(task.source, str | Path)
            self.waiting += 1
            self.most = max(self.most, self.waiting)

            def result():
                self.waiting -= 1
                return function(encoder, task)

            future = Future()
            future.result = result
            return future

    with Index.create(tmp_path / "i.mimsi", ColorEncoder()) as index, Lazy() as executor:
        assert counts(index.add(folder, executor=executor, in_flight=5)) == {"added": 30, "skipped": 1}
        assert executor.most == 5
        assert contents(index) == built_locally(tmp_path, folder)


def test_a_broken_process_pool_keeps_the_finished_work(folder, tmp_path):
    with Index.create(tmp_path / "i.mimsi", FatalEncoder(tmp_path / "fuse")) as index:
        pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with pool, pytest.raises(MimsiError, match="worker of the executor died"):
            index.add(folder, executor=pool)
        assert counts(index.add(folder)) == {"added": 10, "unchanged": 20, "skipped": 1}
        assert contents(index) == built_locally(tmp_path, folder)


def test_a_killed_dask_worker_loses_and_duplicates_nothing(cluster, folder, tmp_path):
    with Index.create(tmp_path / "i.mimsi", FatalEncoder(tmp_path / "fuse")) as index, cluster.get_client() as client:
        assert counts(index.add(folder, executor=client.get_executor())) == {"added": 30, "skipped": 1}
        assert (tmp_path / "fuse").exists()
        assert contents(index) == built_locally(tmp_path, folder)


def test_tiles_on_dask_from_the_command_line(cluster, folder, tmp_path, mimsi):
    from mimsi_index.encoders import named

    options = "--encoder", "classic", "--features", "paper2", "--tile", 32, "--dask", cluster.scheduler_address
    assert mimsi("add", tmp_path / "i.mimsi", folder / "p000.jpg", *options).stdout == "Added 15 images.\n"
    with Index.open(tmp_path / "i.mimsi") as index:
        local = built_locally(tmp_path, folder / "p000.jpg", encoder=named("classic", features="paper2"), tiles=32)
        assert contents(index) == local
