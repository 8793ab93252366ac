"""Calls cut short at random moments, by SIGKILL or by Ctrl-C."""

from __future__ import annotations

import itertools
import random
import signal
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from mimsi_index import Index
from tools.soak.ledger import KINDS, Ledger
from tools.soak.processes import FORK, finish, start

Outcomes = Counter[tuple[str, str]]  # (kind of call, outcome) -> times


def kill(path: Path, times: int, seed: int = 0) -> Outcomes:
    """Kill writers. Half of the time this process has the index open, so that LMDB must recover their locks."""
    chance, outcomes = random.Random(seed), Outcomes()
    with Ledger.create(path) as index:
        ledger, seconds = _timed(index)
    for kind in itertools.islice(itertools.cycle(KINDS), times):
        with Index.open(path) if chance.random() < 0.5 else nullcontext():
            receiver, sender = FORK.Pipe(duplex=False)
            child = start(_write_for_ever, path, ledger, kind, sender)
            sender.close()
            returned = [receiver.recv()]
            time.sleep(3 * seconds[kind] * chance.random() ** 3)  # favours the start of a call, where facts commit
            child.kill()
            assert finish(child) == -signal.SIGKILL, "the writer failed before it was killed"
            with receiver, suppress(EOFError):
                while True:
                    returned.append(receiver.recv())
            for done in returned:
                ledger = ledger.after(done)
            outcomes[kind, "acknowledged"] += len(returned)
            with Index.open(path, timeout=0) as index:
                ledger = _settle(index, ledger, kind, outcomes)
    return outcomes


def interrupt(path: Path, times: int, seed: int = 0) -> Outcomes:
    """Raise KeyboardInterrupt inside calls, and go on with the same handle. Needs the main thread."""
    chance, outcomes = random.Random(seed), Outcomes()
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with Ledger.create(path) as index:
            ledger, seconds = _timed(index)
            for kind in itertools.islice(itertools.cycle(KINDS), times):
                with suppress(KeyboardInterrupt):
                    # Repeats, as Python drops an interrupt that strikes inside a finaliser.
                    signal.setitimer(signal.ITIMER_REAL, chance.uniform(1e-4, seconds[kind]), 1)
                    while True:
                        ledger.call(index, kind)
                        ledger = ledger.after(kind)
                signal.setitimer(signal.ITIMER_REAL, 0)
                ledger = _settle(index, ledger, kind, outcomes)
                assert finish(start(_take_both_locks, path)) == 0
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
    return outcomes


def _timed(index: Index) -> tuple[Ledger, dict[str, float]]:
    """How long each kind of call takes, once warm."""
    ledger, seconds = Ledger(), {}
    for kind in KINDS * 2:
        began = time.perf_counter()
        ledger.call(index, kind)
        ledger, seconds[kind] = ledger.after(kind), time.perf_counter() - began
    ledger.require_sound(index)
    return ledger, seconds


def _write_for_ever(path: Path, ledger: Ledger, kind: str, sender: Connection) -> None:
    """Starts with an answer, so that every kill has an acknowledged write to lose."""
    index = Index.open(path)
    calls: Iterator[str] = itertools.chain(["feedback"], itertools.repeat(kind))
    for call in calls:
        ledger.call(index, call)
        sender.send(call)
        ledger = ledger.after(call)


def _settle(index: Index, ledger: Ledger, kind: str, outcomes: Outcomes) -> Ledger:
    """The call that was cut short has happened in full or not at all."""
    outcomes[kind, "cut short"] += 1
    if not ledger.matches(index):
        ledger = ledger.after(kind)
        assert ledger.matches(index), f"a write was lost, or half of a call to {kind} was stored"
        outcomes[kind, "stored"] += 1
    ledger.require_sound(index)
    return ledger


def _take_both_locks(path: Path) -> None:
    with Index.open(path, timeout=0) as index:
        index.compact()
