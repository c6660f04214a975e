"""Print the accuracy table: every contestant on the same training and test files, with the size of its model.

A corpus without a test half gets plain 10-fold cross-validation, and the size is that of the first fold's model.

Example: KNOCK_CORPORA=~/corpora python -m benchmarks.accuracy --side ours --corpus polarity
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.contestants import PEERS, VOWPAL_WABBIT, by_peer, by_scripts, marks_in, percent
from benchmarks.corpora import CORPORA, TEST, TRAIN, splits
from benchmarks.measure import SIDES, WORK, Cost, print_rows
from benchmarks.peers import read
from knocklib.base.messages import note
from knocklib.cli import Checked, param, run_step
from knocklib.scoring import metrics
from sentiment_knocks import TextClassifier


@dataclass(frozen=True)
class Params(Checked):
    corpus: tuple[str, ...] = param(tuple(CORPORA), "repeat for more", choices=tuple(CORPORA))
    side: tuple[str, ...] = param(SIDES, "whose rows to print", choices=SIDES)
    work: Path = param(WORK, "where prepared corpora are kept between runs")


SMALL_MODEL_BYTES = 2_000_000
SHRINK_MARGIN = 0.98  # size is not quite in proportion to the features, so aim a little under
LECTURE_ON_IMDB = {
    "`lecture`, `nbsvm`": by_scripts("--recipe lecture", "--model nbsvm"),
    "`lecture`, `logistic`, words": by_scripts("--recipe lecture --ngrams 1", "--model logistic"),
    "`lecture`, `logistic`": by_scripts("--recipe lecture", "--model logistic"),
    "`lecture`, `nb`": by_scripts("--recipe lecture", "--model nb"),
    "`lecture`, DotProdNB": by_scripts("--recipe lecture", trainer="73b"),
}


def cell(marks: list[bool], size: int) -> str:
    megabytes = size / 1e6
    return f"{percent(marks):.2f} ({megabytes:.{0 if megabytes >= 10 else 1}f})"


def as_processes(contestant: Callable[[Path], Cost], folder: Path, model: Path) -> tuple[list[bool], int]:
    """Which answers are right, and the size of the model file."""
    contestant(folder)
    size = model.stat().st_size
    model.unlink()
    return marks_in(folder), size


def in_this_process(folders: list[Path], model: Path, **settings: Any) -> tuple[list[bool], list[float], int]:
    """Which answers are right, their probabilities, and the model's size. The API's weights are the scripts' own."""
    marks, confidences = [], []
    for folder in folders:
        (labels, texts), (true, new) = read(folder / TRAIN), read(folder / TEST)
        fitted = TextClassifier(**settings).fit(texts, labels)
        chances = fitted.predict_proba(new)
        marks += list(fitted.classes_[chances.argmax(axis=1)] == true)
        confidences += list(chances.max(axis=1))
        if folder == folders[0]:
            fitted.save(model)
    return marks, confidences, model.stat().st_size


def our_cells(corpus: str, folders: list[Path], model: Path) -> Iterator[tuple[str, str]]:
    marks, confidences, size = in_this_process(folders, model)
    yield "default", cell(marks, size)
    yield "default's calibration error", f"{metrics.calibration_of(np.array(confidences), np.array(marks)).error:.3f}"
    if len(folders) == 1:
        while size > SMALL_MODEL_BYTES:
            most = int(len(np.load(model)) * SHRINK_MARGIN * SMALL_MODEL_BYTES / size)
            note(f"{corpus}: --max-features {most}")
            marks, _, size = in_this_process(folders, model, max_features=most)
        yield "default, cut to 2 MB", cell(marks, size)
    marks, _, size = in_this_process(folders, model, recipe="fast")
    yield "`fast`", cell(marks, size)
    if corpus == "IMDB":
        for name, contestant in LECTURE_ON_IMDB.items():
            yield name, cell(*as_processes(contestant, folders[0], folders[0] / "theta.npy"))


def peers_cells(corpus: str, folders: list[Path], model: Path) -> Iterator[tuple[str, str]]:
    for name in PEERS:
        if name != VOWPAL_WABBIT or corpus == "IMDB":
            marks, size = as_processes(by_peer(name, model), folders[0], model)
            for folder in folders[1:]:
                by_peer(name)(folder)
                marks += marks_in(folder)
            yield name, cell(marks, size)


def run(params: Params) -> None:
    work = params.work.resolve()
    sides = {"ours": our_cells, "peers": peers_cells}
    table: dict[str, dict[str, str]] = {}
    for side in params.side:
        for corpus in params.corpus:
            for name, text in sides[side](corpus, splits(corpus, work), work / f"model-of-{side}.npy"):
                table.setdefault(name, {})[corpus] = text
                note(f"{corpus}, {name}: {text}")
    print_rows("Accuracy, % (model, MB)", table)


if __name__ == "__main__":
    sys.exit(run_step(Params, run, None))
