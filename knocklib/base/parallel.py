"""Use every core. numpy lets go of the interpreter's lock, so threads are enough."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from knocklib.base.messages import progress

Item = TypeVar("Item")
Result = TypeVar("Result")
Other = TypeVar("Other")

MOST_THREADS = 8  # beyond this they only queue for the lock


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def both(first: Callable[[], Result], second: Callable[[], Other], in_turn: bool = False) -> tuple[Result, Other]:
    if in_turn:
        return first(), second()
    results: list[Any] = each(lambda job: job(), [first, second])
    return results[0], results[1]


def each(function: Callable[[Item], Result], items: Sequence[Item], what: str | None = None) -> list[Result]:
    """`[function(item) for item in items]`. Callers cut their work by size, never by the number of cores.

    Unlike a ThreadPoolExecutor's, these threads are not waited for after Ctrl-C.
    """
    if len(items) < 2:
        return [function(item) for item in items]
    results: dict[int, Result] = {}
    failures: list[BaseException] = []
    waiting = iter(range(len(items)))

    def work(indices: Iterable[int]) -> None:
        try:
            for index in indices:
                if failures:
                    return
                results[index] = function(items[index])
        except BaseException as failure:
            failures.append(failure)

    threads = min(cores(), len(items), MOST_THREADS)
    helpers = [threading.Thread(target=work, args=[waiting], daemon=True) for _ in range(threads - 1)]
    for helper in helpers:
        helper.start()
    work(progress(waiting, what, len(items) // threads + 1) if what else waiting)
    for helper in helpers:
        if not failures:
            helper.join()
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]
