"""Run a step so that it either finishes its job, or says in one line why not."""

import signal
import sys
from collections.abc import Callable, Sequence

from knocklib import start
from knocklib.base.messages import KnockError, note
from knocklib.cli import flags, standard_streams
from knocklib.cli.params import Params

FAILED = 2  # 1 is left for an answer, such as "these models differ"
SIGNALLED = 128  # plus the signal's number, as shells report it


def run_step(
    kind: type[Params], run: Callable[[Params], int | None], argv: Sequence[str] | None, is_filter: bool = False
) -> int:
    """Parse the flags, run the step, and return its exit status.

    When stdout's reader leaves, as `head` does, a filter has no job left and ends. Any other step goes on unheard.
    """
    # Unwinding on SIGTERM lets a half-written temporary file be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(SIGNALLED + number))
    standard_streams.prepare(is_filter)
    try:
        start.finish()
        try:
            return run(flags.parse(kind, argv, run.__globals__.get("__doc__"))) or 0
        finally:
            sys.stdout.flush()
    except standard_streams.ReaderLeft:
        return 0
    except KeyboardInterrupt:
        note("interrupted")
        return SIGNALLED + signal.SIGINT
    except KnockError as error:
        return _fail(str(error))
    except MemoryError:
        return _fail("out of memory; use fewer rows or fewer features")
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _fail(message: str) -> int:
    note(f"error: {message}")
    return FAILED
