"""Print how the default holds on data unlike the usual benchmarks, beside scikit-learn on the same draws.

Example: KNOCK_CORPORA=~/corpora python -m benchmarks.shapes --part rare --side ours
"""

import json
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks import made_up, peers, probes
from benchmarks.contestants import TFIDF, by_peer, by_scripts, cleared, marks_in, percent
from benchmarks.corpora import TRAIN, Rows, built, drawn, fold_of, goemotions, halves, rows_in, written
from benchmarks.measure import SIDES, WORK, Cost, cells, output_of, print_rows, step
from knocklib.cli import Checked, param, run_step
from sentiment_knocks import TextClassifier

PARTS = ("rare", "few", "titles", "more_titles", "stray", "copies", "tiny", "negation")


@dataclass(frozen=True)
class Params(Checked):
    part: tuple[str, ...] = param(PARTS, "which tables to print; repeat for more", choices=PARTS)
    side: tuple[str, ...] = param(SIDES, "whose rows to print", choices=SIDES)
    work: Path = param(WORK, "where prepared corpora are kept between runs")


RARE_EMOTIONS = ("excitement", "disgust", "surprise", "sadness")
FEW_ROWS = (("CLINC150", 5), ("CLINC150", 15), ("Banking77", 10))
DRAWS, TINY_DRAWS = 3, 10  # a model of a few dozen rows varies more
FOLDS = 5
STRAY_ROWS = [("stray", "where is my parcel"), ("stray", "call me back tomorrow"), ("stray", "wrong address on it")]


@dataclass(frozen=True)
class Side:
    name: str
    fit: Callable[[Sequence[str], Any], Any]
    fit_probabilities: Callable[[Sequence[str], Any], Any]
    as_processes: Callable[[Path], Cost]
    reported: Callable[[Path], dict[str, float]]  # the accuracy that a user is told of a corpus, by each way to ask


def columns(rows: Rows) -> tuple[list[str], list[str]]:
    """Texts, then labels, as `fit` and `score` take them."""
    return [text for _, text in rows], [label for label, _ in rows]


def accuracy(side: Side, train: Rows, test: Rows) -> float:
    return 100 * side.fit(*columns(train)).score(*columns(test))


def fitted_default(texts: Sequence[str], labels: Any) -> Any:
    return TextClassifier().fit(texts, labels)


def reported_by_scripts(folder: Path) -> dict[str, float]:
    """One held-out fifth of a small corpus is too noisy to compare, so take the mean over several seeds."""
    step(72, cleared(folder))
    step(73, folder)
    by_folds, marks = json.loads(output_of(78, folder, "--folds", FOLDS, "--json"))["accuracy"], []
    for seed in range(FOLDS):
        split = folder / "split"
        shutil.rmtree(split, ignore_errors=True)
        step(70, split, folder / TRAIN, "--test-fraction", 1 / FOLDS, "--seed", seed)
        by_scripts()(split)
        marks += marks_in(split)
    return {"5 folds": 100 * by_folds, "a fifth held out": percent(marks)}


def reported_by_peer(folder: Path) -> dict[str, float]:
    rows = rows_in(folder / TRAIN)
    return {"5 folds": sum(accuracy(PEER, *fold_of(rows, fold, FOLDS)) for fold in range(FOLDS)) / FOLDS}


OURS = Side("default", fitted_default, fitted_default, by_scripts(), reported_by_scripts)
PEER = Side(TFIDF, peers.fitted_svm, peers.fitted_logistic, by_peer(TFIDF), reported_by_peer)


def sample(work: Path) -> Rows:
    step(70, work / "sample", "sample")
    return rows_in(work / "sample" / TRAIN)


def rare(side: Side, work: Path) -> dict[str, str]:
    """Average precision (mean probability / true rate)"""
    (tags, texts), (true_tags, new) = goemotions("train"), goemotions("dev")
    row, precisions = {}, []
    for emotion in RARE_EMOTIONS:
        chances = side.fit_probabilities(texts, [emotion in found for found in tags]).predict_proba(new)[:, 1]
        true = np.array([emotion in found for found in true_tags])
        precisions.append(average_precision_score(true, chances))
        row[f"{emotion}, {true.mean():.1%}"] = f"{precisions[-1]:.3f} ({chances.mean() / true.mean():.2f})"
    return row | {"Mean": f"{np.mean(precisions):.3f}"}


def few(side: Side, work: Path) -> dict[str, str]:
    """Accuracy, %"""
    scores = {}
    for corpus, per_class in FEW_ROWS:
        train, test = halves(corpus, work)
        draws = [accuracy(side, drawn(train, per_class, seed), test) for seed in range(DRAWS)]
        scores[f"{corpus}, {per_class} a class"] = sum(draws) / DRAWS
    scores["CLINC150, whole"] = accuracy(side, *halves("CLINC150", work))
    scores["Mean"] = sum(scores.values()) / len(scores)
    return {name: f"{score:.2f}" for name, score in scores.items()}


def titles(side: Side, work: Path, classes: int = 1000, per_class: int = 3) -> dict[str, str]:
    """Made-up titles, 1,000 classes of 3"""
    catalogue = made_up.Catalogue(classes, work)
    folder = written(work / f"titles-{classes}", catalogue.of_each_class(per_class), catalogue.of_each_class(1))
    cost = side.as_processes(folder)
    return {"Accuracy, %": f"{percent(marks_in(folder)):.1f}"} | cells(cost)


def more_titles(side: Side, work: Path) -> dict[str, str]:
    """Made-up titles, 3,000 classes of 5"""
    return titles(side, work, classes=3000, per_class=5)


def stray(side: Side, work: Path) -> dict[str, str]:
    """Accuracy, %, without and with a stray class"""
    rows = sample(work)
    corpora = {
        "the sample": [fold_of(rows, fold, FOLDS) for fold in range(FOLDS)],
        "polarity": [halves("polarity", work)],
        "SST-5": [halves("SST-5", work)],
    }
    row = {}
    for name, parts in corpora.items():
        scores = [np.mean([accuracy(side, train + more, test) for train, test in parts]) for more in ([], STRAY_ROWS)]
        row[name] = ", ".join(f"{score:.1f}" for score in scores)
    return row


def copies(side: Side, work: Path) -> dict[str, str]:
    """Reported accuracy, %, as it is and three times over"""
    row: dict[str, str] = {}
    for name, rows in {"the sample": sample(work), "CR": rows_in(built("CR", work) / TRAIN)}.items():
        plain = side.reported(written(work / f"{name} once", rows))
        copied = side.reported(written(work / f"{name} thrice", made_up.with_near_copies(rows)))
        row |= {f"{name}, {way}": f"{plain[way]:.1f}, {copied[way]:.1f}" for way in plain}
    return row


def tiny(side: Side, work: Path) -> dict[str, str]:
    """Accuracy (mean confidence)"""
    row = {}
    for corpus in ("polarity", "Subj"):
        train, test = halves(corpus, work)
        new, true = columns(test)
        for count in (10, 20, 50):
            right, sure = [], []
            for seed in range(TINY_DRAWS):
                model = side.fit_probabilities(*columns(drawn(train, count // 2, seed)))
                chances = model.predict_proba(new)
                right.append(model.classes_[chances.argmax(axis=1)] == true)
                sure.append(chances.max(axis=1))
            row[f"{corpus}, {count} rows"] = f"{np.mean(right):.2f} ({np.mean(sure):.2f})"
    return row


def negation(side: Side, work: Path) -> dict[str, str]:
    """Probes right, %"""
    model = side.fit(*columns(rows_in(built("polarity", work) / TRAIN)))
    return {kind: f"{100 * model.score(*columns(rows)):.0f}" for kind, rows in probes.by_kind().items()}


def run(params: Params) -> None:
    parts = {part.__name__: part for part in (rare, few, titles, more_titles, stray, copies, tiny, negation)}
    sides = [{"ours": OURS, "peers": PEER}[name] for name in params.side]
    for name in params.part:
        print_rows(str(parts[name].__doc__), {side.name: parts[name](side, params.work.resolve()) for side in sides})


if __name__ == "__main__":
    sys.exit(run_step(Params, run, None))
