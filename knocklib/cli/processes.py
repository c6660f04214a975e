"""Do jobs side by side in other processes. On Linux those are forks, which have numpy loaded already."""

import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from knocklib.base import parallel
from knocklib.base.messages import KnockError, progress

Result = TypeVar("Result")


def each(jobs: Sequence[Callable[[], Result]], at_once: int = 1) -> list[Result]:
    """`[job() for job in jobs]`, dealt out among `at_once` processes. However this ends, none outlives it."""
    processes = []
    owed: dict[Any, list[int]] = {}  # for each process's pipe, the jobs whose results are still to come
    results: dict[int, Result] = {}
    try:
        for first in range(min(at_once, len(jobs))):
            receiver, sender = multiprocessing.Pipe(duplex=False)
            process = multiprocessing.Process(target=_work, args=(jobs[first::at_once], sender, at_once))
            with sender:  # once only the process holds it, its death ends the pipe
                process.start()
            processes.append(process)
            owed[receiver] = list(range(first, len(jobs), at_once))
        for _ in progress(jobs, "folds", len(jobs)):
            ready = wait([receiver for receiver, indices in owed.items() if indices])[0]
            results[owed[ready].pop(0)] = _received(ready)
    finally:
        for process in processes:
            process.kill()
            process.join()
        for receiver in owed:
            receiver.close()
    return [results[index] for index in range(len(jobs))]


def _received(receiver: Any) -> Any:
    try:
        result = receiver.recv()
    except (EOFError, OSError):
        raise KnockError("a fold was killed; if memory ran out, use --jobs 1") from None
    if isinstance(result, Exception):
        raise result
    return result


def _work(jobs: Sequence[Callable[[], Result]], sender: Connection, at_once: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends this process
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Threads beyond its share of the cores would only take more memory.
    parallel.MOST_THREADS = min(parallel.MOST_THREADS, math.ceil(parallel.cores() / at_once))
    try:
        for job in jobs:
            sender.send(job())
    except (KnockError, OSError, MemoryError) as error:  # the parent's step reports these in one line
        sender.send(error)


def _end_with_parent() -> None:
    """A parent that was killed outright could not end this process."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
