"""Step 78: cross-validate, to score the model's settings on texts that it has not seen.

The rows are dealt into folds. For each fold, the real steps 72 and 73 learn from all the other rows, in a temporary
folder and with the settings recorded in theta.npy. Step 76 then labels the fold.

Reads   sentiment.txt, theta.npy
Writes  result.txt and result.json, with every row labelled by a model that never saw it; prints the scores
Example python knock78_crossval.py --folds 10
"""

import json
import math
import os
import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from knocklib.base import parallel
from knocklib.base.messages import KnockError, note, printable, progress
from knocklib.cli import Checked, flag, param, run_step, show_settings
from knocklib.formats import corpus, features, freshness, labels, model, results
from knocklib.formats.corpus import Corpus
from knocklib.formats.model import Model
from knocklib.scoring import metrics, report
from knocklib.training import examples


@dataclass(frozen=True)
class Params(Checked):
    folds: int = param(5, "how many parts the rows are dealt into", at_least=2, metavar="N")
    seed: int = param(0, "for dealing the rows", at_least=0, metavar="N")
    plain: bool = param(False, "let the copies of a text fall in different folds, as published tables do")
    jobs: int | None = param(None, "folds at once (default: enough for every core)", at_least=1, metavar="N")
    theta: Path | None = param(None, "the model whose settings to use (default: theta.npy in --dir)", metavar="FILE")
    json: bool = param(False, "print one JSON object, as step 77 does")
    dir: Path = param(Path("data"), "the folder that the steps share")


SCRIPTS = Path(__file__).resolve().parent
LABELLER = "knock76_label.py"

Answers = tuple[np.ndarray, np.ndarray]  # some rows' predicted labels, and the probability of each


def stratified_folds(y: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """(m,) each row's fold. Groups of rows are dealt like cards: class by class, the largest first, else at random."""
    _, first_rows, group_of_row, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    if len(sizes) < folds:
        raise KnockError(f"{len(sizes)} different texts cannot fill {folds} folds; lower --folds, or add texts")
    order = np.lexsort((np.random.default_rng(seed).permutation(len(sizes)), -sizes, y[first_rows]))
    return (order.argsort() % folds)[group_of_row]


def learnable_classes(rows: Corpus, is_training: np.ndarray) -> list[int]:
    """The classes that a fold trains on, the commonest first.

    Holding rows out can leave a class so small that step 72 would take its label for a slip. The fold then does
    without its rarest classes, which can only lower the score.
    """
    counts = np.bincount(rows.y[is_training]).tolist()
    kept = sorted(np.flatnonzero(counts).tolist(), key=lambda c: -counts[c])
    while len(kept) > 1:
        try:
            labels.check_classes({rows.labels[c]: counts[c] for c in kept}, str)
            break
        except KnockError:
            kept.pop()
    return kept


def as_flags(settings: dict[str, Any]) -> list[str]:
    flags = []
    for name, setting in settings.items():
        if isinstance(setting, bool):
            flags.append(flag(name if setting else f"no_{name}"))
        else:
            flags += [f"{flag(name)}={value}" for value in (setting if isinstance(setting, list) else [setting])]
    return flags


def without_weights_for(absent: set[str], settings: dict[str, Any]) -> dict[str, Any]:
    """Step 73 refuses a weight for a class that it does not meet."""
    if not isinstance(weights := settings.get("class_weight"), list):
        return settings
    gone = set(map(labels.class_of, absent))
    return settings | {"class_weight": [w for w in weights if labels.class_of(str(w).rpartition("=")[0]) not in gone]}


def trainer_of(trained: Model) -> str:
    """A model may come from anywhere, so the script that it names must be one of the trainers beside this one."""
    script = f"{trained.trainer}.py"
    if script not in [path.name for path in SCRIPTS.glob("knock73*.py")]:
        raise KnockError(f"the model's trainer, {script}, is not a knock73*.py in {SCRIPTS}; run {model.STEP}")
    return script


class Steps:
    """Runs scripts from any thread, and can end them all."""

    def __init__(self) -> None:
        self.warnings: set[str] = set()
        self._started: list[subprocess.Popen[bytes]] = []
        self._lock = threading.Lock()
        self._stopped = False

    def run(self, script: str, folder: Path, flags: Sequence[str], *paths: str) -> None:
        # The paths come last, so that no recorded setting can send a file elsewhere.
        command = [sys.executable, str(SCRIPTS / script), *flags, *paths, f"--dir={folder}"]
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # no step uses BLAS, and its threads slow the start
        with self._lock:
            if self._stopped:
                raise KnockError("stopped")
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=environment
            )
            self._started.append(process)
        said = process.communicate()[1].decode(errors="replace").replace(f"{folder}{os.sep}", "").strip().split("\n")
        if process.returncode < 0:
            raise KnockError(f"{script} was killed in a fold; if memory ran out, use --jobs 1")
        if process.returncode:
            raise KnockError(f"{script} failed in a fold: {said[-1].removeprefix('error: ')}")
        self.warnings.update(line for line in said if line.startswith("warning: "))

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for process in self._started:
                process.kill()


@dataclass(frozen=True)
class Experiment:
    rows: Corpus
    trained: Model
    steps: Steps
    scratch: Path
    too_rare: set[str] = field(default_factory=set)  # the classes that some fold had to do without

    def write_rows(self, path: Path, which: np.ndarray, y: np.ndarray) -> None:
        starts = [f"{labels.as_word(label)} ".encode() for label in self.rows.labels]
        with open(path, "wb") as file:
            pairs = zip(which.tolist(), y.tolist(), strict=True)
            file.writelines(starts[c] + self.rows.texts[row] + b"\n" for row, c in pairs)

    def choose_features(self, folder: Path, which: np.ndarray) -> None:
        """Step 72 on some of the rows."""
        self.write_rows(folder / "sentiment.txt", which, self.rows.y[which])
        if len(self.trained.labels) == 2:
            corpus.write_choices(folder / "sentiment.txt", corpus.Choices(self.trained.labels[1]))
        (folder / "stopwords.txt").write_bytes("\n".join(sorted(self.trained.features.stop_words)).encode())
        self.steps.run(features.STEP, folder, as_flags(self.trained.features.asked))

    def deleted_features(self) -> set[bytes]:
        """The lines that the user took out of features.txt.

        The lines that were kept would not do: they were chosen with the held-out rows in sight.
        """
        if not self.trained.features.edited:
            return set()
        if not self.trained.has_seen(self.rows).all():
            raise KnockError(
                f"{self.rows.path} has changed since the model's features were edited, so the deleted ones "
                f"cannot be told; run {features.STEP} and {model.STEP}"
            )
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            self.choose_features(Path(name), np.arange(len(self.rows.y)))
            written = set(Path(name, "features.txt").read_bytes().splitlines())
        kept = {line.encode() for line in self.trained.features.names()}
        note(f"note: features deleted by hand stay out of every fold: {len(written - kept):,}")
        if kept - written:
            note(f"note: features added by hand are not carried into the folds: {len(kept - written):,}")
        return written - kept

    def answers(self, is_held_out: np.ndarray, deleted: set[bytes]) -> Answers:
        """Learn from the other rows, and label these."""
        held_out, classes = np.flatnonzero(is_held_out), learnable_classes(self.rows, ~is_held_out)
        absent = set(self.rows.labels) - {self.rows.labels[c] for c in classes}
        self.too_rare.update(absent)
        if len(classes) == 1:  # all that can be learnt is to say that class
            return np.array([self.rows.labels[classes[0]]], object), np.ones(1)
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            folder = Path(name)
            self.choose_features(folder, np.flatnonzero(~is_held_out & np.isin(self.rows.y, classes)))
            if deleted:
                lines = (folder / "features.txt").read_bytes().splitlines()
                (folder / "features.txt").write_bytes(b"".join(line + b"\n" for line in lines if line not in deleted))
            flags = as_flags(without_weights_for(absent, self.trained.settings))
            self.steps.run(trainer_of(self.trained), folder, flags, f"--out={folder / 'theta.npy'}")
            # Every held-out text gets the same stand-in label: the true ones never enter the folder.
            self.write_rows(folder / "test.txt", held_out, np.full(len(held_out), classes[0]))
            self.steps.run(LABELLER, folder, [], str(folder / "test.txt"))
            found = results.read(folder / "result.txt")
        return np.array([*found.labels, results.no_answer_among(self.rows.labels)], object)[
            found.predicted
        ], found.probability


def folds_at_once(folds: int, cores: int) -> int:
    """Five folds on two cores run as three and two, since a last fold alone would leave a core idle."""
    return math.ceil(folds / max(folds // cores, 1))


def out_of_fold(rows: Corpus, trained: Model, fold_of_row: np.ndarray, params: Params) -> Answers:
    predicted, probability = np.empty(len(rows.y), object), np.empty(len(rows.y))
    steps = Steps()
    with (
        tempfile.TemporaryDirectory(prefix="knock78-") as scratch,
        ThreadPoolExecutor(params.jobs or folds_at_once(params.folds, parallel.cores())) as pool,
    ):
        experiment = Experiment(rows, trained, steps, Path(scratch))

        def fill(fold: int, deleted: set[bytes]) -> None:
            is_held_out = fold_of_row == fold
            predicted[is_held_out], probability[is_held_out] = experiment.answers(is_held_out, deleted)

        try:
            # On the pool too: Ctrl-C comes to this thread, which must be free to end the steps.
            deleted = pool.submit(experiment.deleted_features).result()
            jobs = [pool.submit(fill, fold, deleted) for fold in range(params.folds)]
            for job in progress(as_completed(jobs), "folds", len(jobs)):
                job.result()
        finally:
            steps.stop()
            pool.shutdown(cancel_futures=True)
    if experiment.too_rare:
        counts = corpus.class_sizes(rows.labels, rows.y)
        rare = labels.listed({label: counts[label] for label in experiment.too_rare})
        note(printable(f"note: some classes have too few texts to be learnt in every fold: {rare}"))
    for warning in sorted(steps.warnings):
        note(printable(warning))
    return predicted, probability


def count_split_copies(text_ids: np.ndarray, fold_of_row: np.ndarray) -> int:
    """How many rows have their text in another fold too."""
    _, first_rows, text_of_row = np.unique(text_ids, return_index=True, return_inverse=True)
    is_split = np.bincount(text_of_row, fold_of_row != fold_of_row[first_rows][text_of_row]) > 0
    return int(is_split[text_of_row].sum())


def run(params: Params) -> None:
    show_settings(params)
    rows = examples.read_corpus(params.dir)
    if not (path := params.theta or params.dir / "theta.npy").exists():
        raise KnockError(f"{path} is missing, and the folds take their settings from it; run {model.STEP}")
    trained = freshness.read_model(params.dir, params.theta)
    for script, settings in [(features.STEP, trained.features.asked), (trainer_of(trained), trained.settings)]:
        note(printable(f"each fold runs: {shlex.join([script, *as_flags(settings)])}"))

    text_ids = corpus.text_ids(rows.texts)
    groups = np.arange(len(rows.y)) if params.plain else text_ids
    fold_of_row = stratified_folds(rows.y, groups, params.folds, params.seed)
    predicted, probability = out_of_fold(rows, trained, fold_of_row, params)

    classes = labels.in_order(rows.labels, trained.labels[1]) if len(trained.labels) == 2 else rows.labels
    answers = zip(np.array(rows.labels, object)[rows.y], predicted, probability.tolist(), strict=True)
    results.write(params.dir, answers, classes, rows, results.OUT_OF_FOLD, count_split_copies(text_ids, fold_of_row))
    note(f"wrote {len(rows.y):,} {results.OUT_OF_FOLD} rows to {params.dir / 'result.txt'}")

    found = results.read(params.dir / "result.txt")
    report.note_flattery(found)
    by_fold = (np.bincount(fold_of_row, found.is_right) / np.bincount(fold_of_row)).tolist()
    scores = metrics.summary(found) | {"fold_accuracies": by_fold}
    if params.json:
        print(json.dumps(scores, ensure_ascii=False))
    else:
        print(f"{report.as_text(scores)}\n\naccuracy by fold  " + "  ".join(f"{share:.4f}" for share in by_fold))


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
