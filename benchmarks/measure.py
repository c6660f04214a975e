"""Time whole processes, and print tables."""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from knocklib.base.messages import KnockError

ROOT = Path(__file__).resolve().parent.parent
WORK = Path("data-bench")  # prepared corpora stay here between runs
SIDES = ("ours", "peers")
SLOW_SECONDS = 8  # a run this long is steady enough, and too dear, to repeat
# pip compiled the peers as it installed them. Our scripts must be allowed to keep their bytecode too.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}

# A child's peak memory starts from its parent's, so a small go-between starts it, and reports on it.
GO_BETWEEN = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
seconds, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
print(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
sys.exit(status)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # of the largest process


def measured(*args: object, stdin: Path | None = None, statuses: Sequence[int] = (0,)) -> Cost:
    """Run Python with these arguments from the project's root."""
    command = [sys.executable, "-c", GO_BETWEEN, sys.executable, *map(str, args)]
    with open(stdin or os.devnull, "rb") as source:
        done = subprocess.run(command, stdin=source, capture_output=True, text=True, cwd=ROOT, env=ENVIRONMENT)
    if done.returncode not in statuses:
        raise KnockError(f"{' '.join(map(str, args))} failed: {done.stderr.strip()[-300:]}")
    return Cost(*map(float, done.stdout.split()))


def step(number: int | str, folder: Path, *args: object, stdin: Path | None = None, checkout: Path = ROOT) -> Cost:
    script = next(checkout.glob(f"knock{number}_*.py"))
    return measured(script, "--dir", folder, *args, stdin=stdin, statuses=(0, 1) if "--diff" in args else (0,))


def output_of(number: int, folder: Path, *args: object) -> bytes:
    script = next(ROOT.glob(f"knock{number}_*.py"))
    return subprocess.run([sys.executable, script, "--dir", folder, *map(str, args)], capture_output=True).stdout


def in_turn(*costs: Cost) -> Cost:
    return Cost(sum(c.seconds for c in costs), sum(c.cpu_seconds for c in costs), max(c.megabytes for c in costs))


def median(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def raced(runs: Mapping[str, Callable[[], Cost]], repeats: int) -> dict[str, Cost]:
    """The median of each. They take turns, so that a slow spell of the machine falls on all alike."""
    costs: dict[str, list[Cost]] = {name: [] for name in runs}
    for _ in range(repeats):
        for name, run in runs.items():
            if all(cost.seconds < SLOW_SECONDS for cost in costs[name]):
                costs[name].append(run())
    return {name: median(found) for name, found in costs.items()}


def cells(cost: Cost) -> dict[str, str]:
    return {"Time": f"{cost.seconds:.3g} s", "Memory": f"{cost.megabytes:,.0f} MB"}


def print_rows(title: str, rows: Mapping[str, Mapping[str, str]]) -> None:
    """A table of named rows, each with its cells by column. A cell that a row lacks is blank."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print_table([title, *columns], [[name, *(row.get(c, "") for c in columns)] for name, row in rows.items() if row])


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(cells) + " |")
    print(flush=True)


def corpora() -> Path:
    if not os.environ.get("KNOCK_CORPORA"):
        raise KnockError("set KNOCK_CORPORA to the folder of public corpora; docs/benchmarks.md lists them")
    return Path(os.environ["KNOCK_CORPORA"]).resolve()
