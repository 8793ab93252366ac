"""Kills, Ctrl-C and sharing, with real processes. `tools.soak` runs the same trials for longer."""

import gc
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from mimsi_index import Busy, Index
from mimsi_index.learn.measures import Statistics
from tests.collection import ColorEncoder, picture
from tools.soak import kills, sharing, threads
from tools.soak.ledger import CONCEPT, KINDS, Ledger, search_files_from
from tools.soak.processes import FORK, PATIENCE, finish, start


@pytest.mark.parametrize("trial", [kills.kill, kills.interrupt])
def test_a_call_cut_short_loses_nothing_and_stores_no_half(tmp_path, trial):
    with search_files_from(100):
        outcomes = trial(tmp_path / "cut.mimsi", 24)
    assert [outcomes[kind, "cut short"] for kind in KINDS] == [6] * 4


def test_four_writers_and_four_readers_beside_maintenance(tmp_path):
    with search_files_from(100):
        counts = sharing.share(tmp_path / "shared.mimsi", rounds=6)
    assert counts["writes"] == 144
    assert counts["reads"] and counts["compact"] and counts["backup"]


def test_threads_share_one_handle_through_every_kind_of_call(tmp_path):
    with search_files_from(100):
        assert threads.crowd(tmp_path / "crowded.mimsi", rounds=20)


def hold_the_write_lock(path, holding):
    with Index.open(path) as index, index._engine.write() as view:
        view.header.count = 0
        holding.set()
        signal.pause()


def test_readers_do_not_wait_for_a_writer_and_its_lock_dies_with_it(tmp_path):
    path, holding = tmp_path / "held.mimsi", FORK.Event()
    Ledger.create(path).close()
    writer = start(hold_the_write_lock, path, holding)
    try:
        assert holding.wait(PATIENCE)
        with Index.open(path, timeout=0.01) as index:
            assert Ledger().matches(index)
            Ledger().require_sound(index)
            index.backup(tmp_path / "backup")
            with pytest.raises(Busy, match="another writer"):
                index.feedback(CONCEPT, "5")
            writer.kill()
            writer.join()
            index.feedback(CONCEPT, "5")
    finally:
        writer.kill()


def test_children_forked_while_other_threads_read_and_write_can_write(index):
    stop = threading.Event()

    def repeat(call, *arguments):
        while not stop.is_set():
            call(*arguments)

    with ThreadPoolExecutor() as pool:
        busy = [pool.submit(repeat, index.update, "i0", {"a": 1}), pool.submit(repeat, index.ids)]
        codes = [finish(start(os_exit_after, index.update, f"i{n}", {"child": True})) for n in range(10)]
        stop.set()
    assert [future.exception() for future in busy] == [None, None]
    assert codes == [0] * 10
    assert len(index.ids(where={"child": True})) == 10


def os_exit_after(call, *arguments):
    call(*arguments)
    os._exit(0)  # or the child would wait for the threads of its parent's executor


@pytest.mark.parametrize("transaction", ["read", "write"])
def test_a_fork_does_not_wait_for_a_long_call_and_the_child_can_read_and_write(index, transaction):
    inside, forked, has_read = threading.Event(), threading.Event(), FORK.Event()

    def long_call():
        with getattr(index._engine, transaction)() as view:
            inside.set()
            assert forked.wait(PATIENCE) and has_read.wait(PATIENCE)
            return view.txn.records([0])[0].id

    def child():
        assert index.query(like="i1", k=1)
        has_read.set()
        index.update("i1", {"child": True})
        index.close()
        with Index.open(index.path) as again:
            assert finish(start_in_child(again.update, "i2", {"child": True})) == 0

    with ThreadPoolExecutor() as pool:
        call = pool.submit(long_call)
        assert inside.wait(PATIENCE)
        process = start(os_exit_after, child)
        forked.set()
        assert call.result() == "i0" and finish(process) == 0
    assert sorted(index.ids(where={"child": True})) == ["i1", "i2"] and index.verify() == []


def start_in_child(*call):
    FORK.current_process().daemon = False  # multiprocessing lets no daemon have children
    return start(os_exit_after, *call)


def test_a_child_leaves_the_snapshots_of_its_parents_threads_alone(index):
    inside, rewritten = threading.Event(), threading.Event()

    def long_read():
        with index._engine.read() as view:
            inside.set()
            assert rewritten.wait(PATIENCE)
            return view.txn.records([0])[0].metadata

    def rewrite():
        for number in range(30):
            index.update("i0", {"text": str(number) * 2000})
        index.close()

    index.update("i0", {"text": "first"})
    with ThreadPoolExecutor() as pool:
        call = pool.submit(long_read)
        assert inside.wait(PATIENCE)
        code = finish(start(os_exit_after, rewrite))
        rewritten.set()
        assert code == 0 and call.result()["text"] == "first"


FORK_AND_EXIT = """
import os, sys, threading
from mimsi_index import Index

index, inside, done = Index.open(sys.argv[1]), threading.Event(), threading.Event()

def write():
    with index._engine.write():
        inside.set()
        done.wait()

threading.Thread(target=write).start()
inside.wait()
if not os.fork():
    sys.exit(0 if len(index) else 1)
code = os.wait()[1]
done.set()
sys.exit(bool(code))
"""


def test_a_child_forked_during_a_write_ends_in_the_ordinary_way(index):
    subprocess.run([sys.executable, "-c", FORK_AND_EXIT, index.path], check=True, timeout=PATIENCE)


FORK_DURING_FIRST_CALLS = """
import os, signal, sys, threading, time
from mimsi_index import Index

def work():
    index.query("words", k=5)
    index.suggest("words")

index, children = Index.open(sys.argv[1], readonly=True), []
thread = threading.Thread(target=work)
thread.start()
while thread.is_alive() and len(children) < 6:
    if not (child := os.fork()):
        signal.alarm(int(sys.argv[2]))
        work()
        os._exit(0)
    children.append(child)
    time.sleep(0.005)
sys.exit(any([os.waitpid(child, 0)[1] for child in children]))
"""


def test_children_forked_while_a_first_call_imports_its_libraries_can_make_that_call(index):
    index.feedback("words", ["i1", "i2"], ["i3"])
    subprocess.run([sys.executable, "-c", FORK_DURING_FIRST_CALLS, index.path, str(PATIENCE)], check=True)


FORK_DURING_MATRIX_PRODUCTS = """
import os, sys, threading
import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits
from mimsi_index import Index

def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool.get("threading_layer") == "pthreads"}

index, stop = Index.create(sys.argv[1], encoder="vectors"), threading.Event()
index.add_vectors(range(1500), np.random.default_rng(0).normal(size=(1500, 128)))
index.refresh()
threadpool_limits(2, "blas")
before = threads()

def refresh():
    while not stop.is_set():
        index.refresh()

thread = threading.Thread(target=refresh, daemon=True)
thread.start()
for _ in range(15):
    if not os.fork():
        os._exit(len(index.query(like=1, k=5)) != 5 or threads() != before)
    assert os.wait()[1] == 0 and threads() == before
stop.set()
thread.join()
"""


def test_a_fork_during_matrix_products_on_several_threads_hangs_nobody(tmp_path):
    program = [sys.executable, "-c", FORK_DURING_MATRIX_PRODUCTS, tmp_path / "busy.mimsi"]
    subprocess.run(program, check=True, timeout=5 * PATIENCE)


def test_a_child_can_use_a_cached_property_that_a_thread_of_its_parent_was_computing():
    inside, forked = threading.Event(), threading.Event()

    class Slow:
        @property
        def ndim(self):
            inside.set()
            forked.wait(PATIENCE)

    ones = np.ones(3, np.float32)
    with ThreadPoolExecutor() as pool:
        pool.submit(lambda: Statistics(ones, ones, Slow()).weights)
        assert inside.wait(PATIENCE)
        child = start(os_exit_after, lambda: Statistics(ones, ones, ones).weights)
        forked.set()
    assert finish(child) == 0


def test_children_forked_during_a_refresh_and_a_compaction_can_search(tmp_path):
    stop = threading.Event()

    def maintain():
        while not stop.is_set():
            index.refresh()
            index.compact()

    def search():
        for _ in range(10):
            assert index.query(like="3", k=1)

    with search_files_from(100), Ledger.create(tmp_path / "busy.mimsi") as index, ThreadPoolExecutor() as pool:
        index.refresh()
        index.compact()
        search()
        busy = pool.submit(maintain)
        codes = [finish(start(os_exit_after, search)) for _ in range(10)]
        stop.set()
        busy.result()
    assert codes == [0] * 10


def test_a_lock_does_not_live_on_in_its_holders_child(index):
    finished, ready = FORK.Event(), FORK.Event()

    def fork_and_die():
        with index._engine.store.write_lock.hold(1):
            if not os.fork():
                ready.set()
                finished.wait(PATIENCE)
            os._exit(0)

    child = start(fork_and_die)
    try:
        assert ready.wait(PATIENCE)
        with Index.open(index.path, timeout=10) as other:
            assert other.feedback("x", "i1").relevant == 1
    finally:
        finished.set()
        finish(child)


def test_the_map_grows_under_a_process_that_only_reads(tmp_path, monkeypatch, collection):
    monkeypatch.setattr("mimsi_index.store.environment.MAP_SIZE", 1 << 19)

    def fill(index):
        for place in range(120):
            index.add_vectors(place, collection.vectors[place], metadata={"text": "x" * 20_000})

    with Index.create(tmp_path / "growing.mimsi", encoder="vectors") as index:
        with index.bulk():
            assert finish(start(fill, index)) == 0
            assert len(index) == 120
        assert index.info().bytes > 4 << 19
        assert index.verify() == []


def test_processes_that_create_one_index_at_once_share_it(tmp_path, collection):
    path, barrier = tmp_path / "raced.mimsi", FORK.Barrier(4)

    def create(place):
        barrier.wait(PATIENCE)
        with Index.create(path, encoder="vectors", exist_ok=True) as index:
            collection.add_to(index, [place])

    assert [finish(child) for child in [start(create, place) for place in range(4)]] == [0] * 4
    with Index.open(path) as index:
        assert sorted(index.ids()) == collection.ids[:4]


def test_200_indexes_are_open_on_one_encoder(tmp_path):
    encoder, before = ColorEncoder(), psutil.Process().num_fds()
    indexes = [Index.create(tmp_path / f"{number}.mimsi", encoder) for number in range(200)]
    for number, index in enumerate(indexes):
        index.add_images([number], [picture("red", number)])
    assert [index.query("red")[0].id for index in indexes] == list(map(str, range(200)))
    assert psutil.Process().num_fds() - before <= 3 * 200 + 8
    for index in indexes:
        index.close()


def test_1000_opens_and_closes_leak_nothing(tmp_path):
    path, process = tmp_path / "reopened.mimsi", psutil.Process()

    def cycle(times):
        for time in range(times):
            index = Index.open(path)
            assert index.query(like="3", k=1)
            if time % 10:  # the others are left to the garbage collector
                index.close()
        del index
        gc.collect()
        return process.num_fds(), process.num_threads(), process.memory_info()

    with search_files_from(100):
        Ledger.create(path).close()
        files, threads, memory = cycle(50)
        later_files, later_threads, later_memory = cycle(1000)
    assert later_files <= files and later_threads <= threads
    assert later_memory.rss - memory.rss < 4 << 20
    assert later_memory.vms - memory.vms < 64 << 20
