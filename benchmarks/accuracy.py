"""Print the accuracy table: every contestant on the same training and test files.

A corpus without a test half gets plain 10-fold cross-validation over step 70's shuffle.
Example KNOCK_CORPORA=~/corpora python -m benchmarks.accuracy --corpus polarity --contestant default
"""

import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.contestants import CONTESTANTS, CORPORA, accuracy, built, results_in
from benchmarks.measure import print_table
from knocklib.base import parallel
from knocklib.base.messages import note
from knocklib.cli import Checked, param, run_step
from knocklib.scoring import metrics

FOLDS = 10
EVERYWHERE = ("default", "`fast`", "scikit-learn TF-IDF", "scikit-learn NBSVM", "fastText")


@dataclass(frozen=True)
class Params(Checked):
    corpus: tuple[str, ...] = param(tuple(CORPORA), "repeat for more", choices=tuple(CORPORA))
    contestant: tuple[str, ...] = param(tuple(CONTESTANTS), "repeat for more", choices=tuple(CONTESTANTS))


def splits(folder: Path) -> list[Path]:
    if (folder / "test.txt").exists():
        return [folder]
    lines = (folder / "sentiment.txt").read_bytes().splitlines(keepends=True)
    for fold in range(FOLDS):
        (folder / str(fold)).mkdir()
        (folder / f"{fold}/test.txt").write_bytes(b"".join(lines[fold::FOLDS]))
        (folder / f"{fold}/sentiment.txt").write_bytes(b"".join(x for i, x in enumerate(lines) if i % FOLDS != fold))
    return [folder / str(fold) for fold in range(FOLDS)]


def calibration_error(results: list[list[str]]) -> float:
    is_right = np.array([row[0] == row[1] for row in results])
    return metrics.calibration_of(np.array([float(row[2]) for row in results]), is_right).error


def run(params: Params) -> None:
    table: dict[str, dict[str, str]] = {name: {} for name in params.contestant}
    with tempfile.TemporaryDirectory() as work:
        for corpus in params.corpus:
            folders = splits(built(corpus, Path(work)))
            for name in params.contestant:
                if name not in EVERYWHERE and corpus != "IMDB":
                    continue
                parallel.each(CONTESTANTS[name], folders)
                results = [row for folder in folders for row in results_in(folder)]
                table[name][corpus] = f"{accuracy(results):.2f}"
                if name == "default":
                    table.setdefault("default's calibration error", {})[corpus] = f"{calibration_error(results):.3f}"
                note(f"{corpus}, {name}: {table[name][corpus]}")
            shutil.rmtree(Path(work) / corpus)
    rows = [[name, *(cells.get(corpus, "") for corpus in params.corpus)] for name, cells in table.items() if cells]
    print_table(["Accuracy, %", *params.corpus], rows)


if __name__ == "__main__":
    sys.exit(run_step(Params, run, None))
