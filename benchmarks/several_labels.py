"""Print the scores on several labels a text, beside scikit-learn's and fastText's, with time and memory.

A peer's thresholds are chosen as ours are, on training rows that it held out. That takes a second fit, and counts.

Example: KNOCK_CORPORA=~/corpora python -m benchmarks.several_labels --side ours
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score, precision_recall_curve

from benchmarks import made_up
from benchmarks.contestants import by_scripts, cleared, predicted_in
from benchmarks.corpora import TEST, TRAIN, Rows, as_list, fold_of, goemotions, rows_in, written
from benchmarks.measure import SIDES, WORK, Cost, cells, in_turn, measured, print_rows
from benchmarks.peers import label_matrix, label_names, read
from knocklib.cli import Checked, param, run_step

PARTS = ("goemotions", "many")


@dataclass(frozen=True)
class Params(Checked):
    part: tuple[str, ...] = param(PARTS, "which tables to print; repeat for more", choices=PARTS)
    side: tuple[str, ...] = param(SIDES, "whose rows to print", choices=SIDES)
    work: Path = param(WORK, "where prepared corpora are kept between runs")


PEERS = {"scikit-learn TF-IDF": "sklearn_each_label", "fastText one-vs-all": "fasttext_each_label"}
HELD_OUT_ONE_IN = 5
MANY_LABELS, MANY_TEXTS, MANY_TEST_TEXTS = 500, 50_000, 5_000

Row = tuple[str, dict[str, str]]


def scored(true: np.ndarray, chosen: np.ndarray, cost: Cost) -> dict[str, str]:
    scores = {kind: f1_score(true, chosen, average=kind, zero_division=0) for kind in ("micro", "macro")}
    scores["mean of the two"] = sum(scores.values()) / 2
    return {f"F1, {kind}": f"{score:.3f}" for kind, score in scores.items()} | cells(cost)


def best_threshold(true: np.ndarray, chances: np.ndarray) -> float:
    precision, recall, thresholds = precision_recall_curve(true.ravel(), chances.ravel())
    f1 = 2 * precision * recall / np.maximum(precision + recall, np.finfo(float).tiny)
    return thresholds[f1[:-1].argmax()]


def our_rows(folder: Path, names: list[str]) -> Iterator[Row]:
    cost = by_scripts()(folder)
    true = label_matrix(read(folder / TEST)[0], names)
    yield "default", scored(true, label_matrix(predicted_in(folder), names), cost)


def peers_rows(folder: Path, names: list[str]) -> Iterator[Row]:
    trial = written(folder / "held-out", *fold_of(rows_in(folder / TRAIN), 0, HELD_OUT_ONE_IN))
    true, trial_true = (label_matrix(read(place / TEST)[0], names) for place in (folder, trial))
    for name, peer in PEERS.items():
        cost, trial_cost = (measured("-m", "benchmarks.peers", peer, cleared(place)) for place in (folder, trial))
        chances, trial_chances = (np.load(place / "chances.npy") for place in (folder, trial))
        one = best_threshold(trial_true, trial_chances)
        each = np.array([best_threshold(*columns) for columns in zip(trial_true.T, trial_chances.T, strict=True)])
        yield f"{name}, at 0.5", scored(true, chances >= 0.5, cost)
        for rule, thresholds in {"one threshold": one, "one for each label": each, "halfway": (one + each) / 2}.items():
            yield f"{name}, {rule}", scored(true, chances >= thresholds, in_turn(cost, trial_cost))


def print_sides(title: str, folder: Path, sides: tuple[str, ...]) -> None:
    names = label_names(read(folder / TRAIN)[0])
    rows = {"ours": our_rows, "peers": peers_rows}
    print_rows(title, {name: row for side in sides for name, row in rows[side](folder, names)})


def emotion_rows(split: str) -> Rows:
    return [(as_list(labels), text) for labels, text in zip(*goemotions(split), strict=True)]


def run(params: Params) -> None:
    work = params.work.resolve()
    if "goemotions" in params.part:
        folder = written(work / "GoEmotions", emotion_rows("train"), emotion_rows("test"))
        print_sides("GoEmotions", folder, params.side)
    if "many" in params.part:
        catalogue = made_up.Catalogue(MANY_LABELS, work)
        folder = written(work / "many-labels", *map(catalogue.with_several_labels, (MANY_TEXTS, MANY_TEST_TEXTS)))
        print_sides(f"{MANY_LABELS} labels on {MANY_TEXTS:,} made-up titles", folder, ("ours",))


if __name__ == "__main__":
    sys.exit(run_step(Params, run, None))
