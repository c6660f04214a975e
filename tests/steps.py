"""Run the scripts as users do."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def command(step, *args):
    """`step` is a number such as 72 or "73b", or a script's path from the project's root."""
    script = ROOT / step if str(step).endswith(".py") else next(ROOT.glob(f"knock{step}_*.py"))
    return [sys.executable, str(script), *map(str, args)]


def knock(step, *args, stdin=b"", env=None, status=0, cwd=None):
    """Run a step, check its exit status, and return the process with its output as text."""
    done = subprocess.run(
        command(step, *args),
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=600,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def refusal(step, *args, **options):
    """Run a step that must fail, and return its one line of error."""
    last_line = knock(step, *args, status=2, **options).stderr.rstrip("\n").split("\n")[-1]
    assert last_line.startswith("error: ")
    return last_line
