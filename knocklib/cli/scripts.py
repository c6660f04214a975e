"""Run the steps' scripts for step 78: as a shell would, but without starting Python and numpy afresh for each."""

import contextlib
import io
import math
import multiprocessing
import os
import runpy
import signal
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

from knocklib.base import parallel
from knocklib.base.messages import KnockError
from knocklib.cli.params import flag


def as_flags(settings: Mapping[str, Any]) -> list[str]:
    flags = []
    for name, setting in settings.items():
        if isinstance(setting, bool):
            flags.append(flag(name if setting else f"no_{name}"))
        else:
            flags += [f"{flag(name)}={value}" for value in (setting if isinstance(setting, list) else [setting])]
    return flags


def run(script: Path, arguments: Sequence[str], folder: Path) -> set[str]:
    """Run a script on a folder, and return its warnings. It takes over the process meanwhile, so use `workers`."""
    # The folder comes last, so that no setting that a model records can send a file elsewhere.
    sys.argv = [str(script), *arguments, f"--dir={folder}"]
    stderr, status = io.StringIO(), None
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(stderr):
        try:
            runpy.run_path(str(script), run_name="__main__")
        except SystemExit as end:
            status = end.code
        except Exception as error:  # a slip in an edited script
            status = f"{type(error).__name__}: {error}"
    said = stderr.getvalue().replace(f"{folder}{os.sep}", "").strip().split("\n")
    if status:
        reason = status if isinstance(status, str) else said[-1].removeprefix("error: ")
        raise KnockError(f"{script.name} failed in a fold: {reason}")
    return {line for line in said if line.startswith("warning: ")}


@contextlib.contextmanager
def workers(count: int) -> Iterator[Executor]:
    """Processes that take one job after another. However the block ends, they end with it."""
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(count, initializer=_start_worker, initargs=(math.ceil(parallel.cores() / count),))
    try:
        yield pool
    except BrokenProcessPool:
        raise KnockError("a fold was killed; if memory ran out, use --jobs 1") from None
    except BaseException:
        for process in set(multiprocessing.active_children()) - others:
            process.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(cores: int) -> None:
    parallel.MOST_THREADS = min(parallel.MOST_THREADS, cores)  # threads beyond its share would only take more memory
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends its workers
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A parent that was killed outright could not end its workers."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
