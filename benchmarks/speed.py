"""Print the speed tables: whole processes, run in turn on the same files, as medians.

Example KNOCK_CORPORA=~/corpora python -m benchmarks.speed --part peers --repeats 5
"""

import functools
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import large_inputs
from benchmarks.contestants import CONTESTANTS, accuracy, built, results_in
from benchmarks.measure import Cost, corpora, in_turn, measured, median, print_table, step
from knocklib.base.messages import KnockError
from knocklib.cli import Checked, param, run_step

PARTS = ("peers", "tutorial", "loop", "scale", "steps")


@dataclass(frozen=True)
class Params(Checked):
    part: tuple[str, ...] = param(PARTS, "which tables to print; repeat for more", choices=PARTS)
    repeats: int = param(3, "runs of each; the largest inputs run once", at_least=1)


def cells(cost: Cost) -> list[str]:
    return [f"{cost.seconds:.3g} s", f"{cost.megabytes:,.0f} MB"]


def raced(runs: Mapping[str, Callable[[], Cost]], repeats: int) -> dict[str, Cost]:
    """Take turns, so that a slow spell of the machine falls on all alike."""
    rounds = [{name: run() for name, run in runs.items()} for _ in range(repeats)]
    return {name: median(costs[name] for costs in rounds) for name in runs}


def split_polarity(work: Path) -> Path:
    step(70, work / "polarity-split", corpora() / "rt-polaritydata", "--test-fraction", 0.1)
    return work / "polarity-split"


@functools.cache
def ten_times_imdb(work: Path) -> Path:
    source = built("IMDB", work) / "sentiment.txt"
    large_inputs.write_corpus(work / "ten/sentiment.txt", large_inputs.recombined(source, 250_000, 10))
    large_inputs.write_corpus(work / "ten/test.txt", large_inputs.recombined(source.with_name("test.txt"), 250_000, 10))
    return work / "ten"


def race_on(title: str, folder: Path, own: list[str], others: list[str], repeats: int) -> None:
    scores = {}

    def scored(name: str) -> Cost:
        cost = CONTESTANTS[name](folder)
        scores[name] = accuracy(results_in(folder))
        return cost

    costs = raced({name: functools.partial(scored, name) for name in own + others}, repeats)
    rows = []
    for name, cost in costs.items():
        ratios = [f"{costs[other].seconds / cost.seconds:.1f}x" if name in own else "" for other in others]
        rows.append([name, f"{scores[name]:.2f}", *cells(cost), *ratios])
    print_table([title, "Accuracy", "Time", "Memory", *(f"Speed-up on {other}" for other in others)], rows)


def peers(work: Path, repeats: int) -> None:
    own, others = ["default", "`fast`", "`lecture`, `nbsvm`"], ["scikit-learn NBSVM", "fastText", "Vowpal Wabbit"]
    race_on("IMDB", built("IMDB", work), own, others, repeats)
    for title, folder in [("Banking77", built("Banking77", work)), ("polarity, 90/10", split_polarity(work))]:
        race_on(title, folder, ["default", "`fast`"], ["scikit-learn TF-IDF", "fastText"], repeats)


def tutorial(work: Path, repeats: int) -> None:
    folder = built("polarity", work)
    step(71, folder)
    step(72, folder, "--recipe", "knock")
    runs: dict[str, Callable[[], Cost]] = {
        "step 73 on a dense matrix": lambda: measured("-m", "benchmarks.dense_tutorial", folder),
        "step 73": lambda: step(73, folder),
        "step 78, five folds": lambda: step(78, folder),
    }
    costs = raced(runs, repeats)
    if not np.allclose(np.load(folder / "dense.npy"), np.load(folder / "theta.npy"), rtol=0, atol=1e-9):
        raise KnockError("step 73 and the dense method disagree; have its defaults been edited?")
    dense = costs["step 73 on a dense matrix"].seconds
    rows = [[name, *cells(cost), f"{dense / cost.seconds:.1f}x"] for name, cost in costs.items()]
    print_table(["The tutorial", "Time", "Memory", "Speed-up"], rows)


def loop(work: Path, repeats: int) -> None:
    """Edit and re-run, predict once, predict in bulk."""
    imdb, polarity, lecture = built("IMDB", work), built("polarity", work), work / "lecture"
    shutil.copytree(imdb, lecture)
    for folder, recipe in [(polarity, "best"), (lecture, "lecture")]:
        step(72, folder, "--recipe", recipe)
        step(73, folder)
    measured("-m", "benchmarks.peers", "save_nbsvm", lecture)
    texts = large_inputs.write_texts(work / "texts.txt", imdb / "test.txt")
    more_texts = large_inputs.write_texts(work / "more.txt", ten_times_imdb(work) / "test.txt")
    first, numpy, peer = "steps 72 and 73 on IMDB", '`python -c "import numpy"`', "25,000 texts on stdin, scikit-learn"
    runs: dict[str, tuple[str, Callable[[], Cost]]] = {
        first: (first, lambda: in_turn(step(72, imdb), step(73, imdb))),
        "step 73 again, at another rate": (first, lambda: step(73, imdb, "--learning-rate", 0.05)),
        numpy: (numpy, lambda: measured("-c", "import numpy")),
        "one prediction, polarity model": (numpy, lambda: step(74, polarity, "a warm and clever film")),
        "one prediction, IMDB model": (numpy, lambda: step(74, imdb, "a warm and clever film")),
        peer: (peer, lambda: measured("-m", "benchmarks.peers", "nbsvm_on_stdin", lecture, stdin=texts)),
        "25,000 texts on stdin, the same model": (peer, lambda: step(74, lecture, stdin=texts)),
        "250,000 texts on stdin, the same model": (peer, lambda: step(74, lecture, stdin=more_texts)),
    }
    costs: dict[str, Cost] = {}
    for base, times in [(first, repeats), (numpy, 7 * repeats), (peer, repeats)]:
        costs |= raced({name: run for name, (against, run) in runs.items() if against == base}, times)
    rows = [[name, *cells(cost), f"{cost.seconds / costs[runs[name][0]].seconds:.2f}"] for name, cost in costs.items()]
    print_table(["Daily use", "Time", "Memory", "Time over its yardstick's"], rows)


def scale(work: Path, repeats: int) -> None:
    imdb = built("IMDB", work)
    for name, count in [("sentiment.txt", 2_000_000), ("test.txt", 200_000)]:
        large_inputs.write_corpus(work / "short" / name, large_inputs.recombined(imdb / name, count, 2, words=7))
    base = median(CONTESTANTS["default"](imdb) for _ in range(repeats))
    costs = {"IMDB": base, "ten times IMDB, both halves": CONTESTANTS["default"](ten_times_imdb(work))}
    costs["two million short texts, 200,000 to test"] = CONTESTANTS["default"](work / "short")
    rows = [[name, *cells(cost), f"{cost.seconds / base.seconds:.1f}x"] for name, cost in costs.items()]
    print_table(["The default at scale", "Time", "Memory", "Time over IMDB's"], rows)


def steps(work: Path, repeats: int) -> None:
    """Everything else that users call."""
    with tarfile.open(corpora() / "aclImdb.tar.gz") as archive:
        archive.extractall(work, filter="data")
    big_table = large_inputs.write_table(work / "big.csv", ten_times_imdb(work) / "sentiment.txt")
    sources = {"a CSV of 340 MB": big_table, "IMDB's 50,000 files": work / "aclImdb", "the sample": "sample"}
    runs = {f"70 on {name}": functools.partial(step, 70, work / "70", source) for name, source in sources.items()}
    print_table(["Step", "Time", "Memory"], [[name, *cells(cost)] for name, cost in raced(runs, 1).items()])

    names, columns = ("polarity", "waimai", "Banking77", "IMDB"), []
    for corpus in names:
        folder = built(corpus, work)
        rows, old = folder / "sentiment.txt", folder / "old.npy"
        table = large_inputs.write_table(work / "table.csv", rows)
        texts = large_inputs.write_texts(work / "texts.txt", rows, 1000)
        calls: dict[str, list[object]] = {
            "72": [],
            "73b": ["--out", old],
            "73": [],
            "74 `--explain`, 1,000 texts": ["--explain"],
            "74 on the corpus as a table": ["--input", table, "--output", work / "labelled.csv"],
            "75": [],
            "75 `--all`": ["--all"],
            "75 `--diff`": ["--diff", old, folder / "theta.npy"],
            "76": [],
            "77": [],
            "78": [],
            "79": [],
        }
        runs = {name: functools.partial(step, name.split()[0], folder, *a, stdin=texts) for name, a in calls.items()}
        columns.append(raced(runs, 1))
    print_table(["Step", *names], [[name, *(cells(costs[name])[0] for costs in columns)] for name in columns[0]])


def run(params: Params) -> None:
    parts = {part.__name__: part for part in (peers, tutorial, loop, scale, steps)}
    with tempfile.TemporaryDirectory() as work:
        for name in params.part:
            parts[name](Path(work), params.repeats)


if __name__ == "__main__":
    sys.exit(run_step(Params, run, None))
