"""Run the steps' scripts for step 78: as a shell would, but without starting Python and numpy afresh for each."""

import contextlib
import io
import os
import runpy
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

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
    """Run a script on a folder, and return its warnings. It takes over the process, so see `processes`."""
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
