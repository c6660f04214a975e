"""Use every core. numpy lets go of the interpreter's lock, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from knocklib.messages import progress

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def each(function: Callable[[Item], Result], items: Sequence[Item], what: str | None = None) -> list[Result]:
    """`[function(item) for item in items]`. Callers cut their work by size, never by the number of cores."""
    if len(items) < 2:
        return [function(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor  # slow to import, and one prediction can do without

    pool = ThreadPoolExecutor(min(cores(), 8))
    try:
        results = pool.map(function, items)
        return list(progress(results, what, len(items)) if what else results)
    finally:
        pool.shutdown(cancel_futures=True)
