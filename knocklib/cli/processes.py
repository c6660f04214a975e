"""Do jobs side by side, each in a process of its own. On Linux that is a fork, which has numpy loaded already."""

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
    """`[job() for job in jobs]`. However this ends, no process outlives it."""
    waiting = iter(enumerate(jobs))
    running: dict[Any, tuple[int, multiprocessing.Process]] = {}  # by the pipe that will bring its result
    results: dict[int, Result] = {}
    try:
        for _ in progress(jobs, "folds", len(jobs)):
            while len(running) < at_once and (turn := next(waiting, None)):
                index, job = turn
                receiver, sender = multiprocessing.Pipe(duplex=False)
                process = multiprocessing.Process(target=_work, args=(job, sender, at_once))
                with sender:  # once only the process holds it, its death ends the pipe
                    process.start()
                running[receiver] = index, process
            ready = wait(list(running))[0]
            index, process = running[ready]
            results[index] = _received(ready)
            process.join()
            del running[ready]
    finally:
        for _, process in running.values():
            process.kill()
            process.join()
    return [results[index] for index in range(len(jobs))]


def _received(receiver: Any) -> Any:
    try:
        with receiver:
            result = receiver.recv()
    except (EOFError, OSError):
        raise KnockError("a fold was killed; if memory ran out, use --jobs 1") from None
    if isinstance(result, Exception):
        raise result
    return result


def _work(job: Callable[[], Result], sender: Connection, at_once: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends this process
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Threads beyond its share of the cores would only take more memory.
    parallel.MOST_THREADS = min(parallel.MOST_THREADS, math.ceil(parallel.cores() / at_once))
    try:
        sender.send(job())
    except (KnockError, OSError, MemoryError) as error:  # the parent's step reports these in one line
        sender.send(error)


def _end_with_parent() -> None:
    """A parent that was killed outright could not end this process."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
