"""Each step imports this first, to prepare for its other imports. It leaves alone a program that only uses a step.

Pythons that are too old must be able to read this file, so that it can tell them so.
"""

import atexit
import gc
import os
import signal
import sys

OLDEST_PYTHON = (3, 11)
STEPS = {f"knock7{digit}" for digit in [*"0123456789", "3b"]} | {f"sales{digit}" for digit in "01234"}

if sys.version_info < OLDEST_PYTHON:
    needed, found = (".".join(map(str, version[:2])) for version in (OLDEST_PYTHON, sys.version_info))
    print(f"error: this needs Python {needed} or newer, but {sys.executable} is {found}", file=sys.stderr)
    sys.exit(2)

# knock72_features.py as a script, knock72 as a command, or knock72.exe.
_is_starting = os.path.basename(sys.argv[0]).replace(".", "_").split("_")[0] in STEPS
if _is_starting:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # there is nothing to clear up yet, so Ctrl-C just ends the step
    gc.disable()  # imports make many objects and no garbage
    # The threads of numpy's BLAS would spin for 2^26 cycles after starting and after each job, on cores that ours need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")


def finish() -> None:
    """The imports are done, and the step is ready to handle Ctrl-C."""
    global _is_starting
    if _is_starting:
        _is_starting = False
        gc.freeze()  # spares searching the modules for garbage, which takes longest at the exit
        atexit.register(gc.freeze)  # likewise for an extra that is imported later, such as torch
        gc.enable()
        if signal.getsignal(signal.SIGINT) is signal.SIG_DFL:
            signal.signal(signal.SIGINT, signal.default_int_handler)
