"""Print the tables of recipe `pretrained`, beside the default recipe, plain sentence-transformers and SetFit.

The parts that measure accuracy share one folder of kept vectors, so only their first run is slow.

Example: KNOCK_CORPORA=~/corpora python -m benchmarks.pretrained --part whole --corpus CR
"""

import random
import shutil
import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import encoder_peers, several_labels
from benchmarks.contestants import by_api, by_scripts, cleared, marks_in, percent, predicted_in
from benchmarks.corpora import TEST, TRAIN, Rows, built, drawn, fold_of, rows_in, written
from benchmarks.measure import WORK, Cost, cells, corpora, in_turn, measured, print_rows, step
from benchmarks.peers import label_matrix, label_names, read, read_bytes
from knocklib.base.messages import note
from knocklib.cli import Checked, param, run_step
from knocklib.formats import vectors
from knocklib.scoring import metrics

PARTS = ("whole", "few", "setfit", "pile", "multilingual", "labels", "speed")
CORPORA = ("polarity", "CR", "TREC", "Banking77", "CLINC150", "tweet emotion", "waimai")


@dataclass(frozen=True)
class Params(Checked):
    part: tuple[str, ...] = param(PARTS, "which tables to print; repeat for more", choices=PARTS)
    corpus: tuple[str, ...] = param(CORPORA, "repeat for more", choices=CORPORA)
    work: Path = param(WORK, "where prepared corpora and their vectors are kept between runs")


FOLDS = DRAWS = 5
ROWS_A_CLASS = 10
FOR_SETFIT = ("CR", "tweet emotion")  # its pairs grow as the square of the rows
FOR_THE_PILE = ("polarity", "CR", "tweet emotion")
TIMED_TEXTS = {"polarity": 3000, "IMDB": 300}
RECIPE = "--recipe pretrained"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_TEST_ROWS = 200  # of each fold, so that the second encoder has little to do

Column = dict[str, str]  # a corpus's cell in each row of a table


def tweets(part: str) -> Rows:
    labels, texts = (corpora() / f"tweeteval-emotion/{part}_{name}.txt" for name in ("labels", "text"))
    pairs = zip(labels.read_bytes().splitlines(), texts.read_bytes().splitlines(), strict=True)
    return [(label.decode(), text.decode().strip()) for label, text in pairs]


def splits(corpus: str, work: Path) -> list[tuple[Rows, Rows]]:
    """The training and test rows of the official split, or else of each fold."""
    if corpus == "tweet emotion":
        return [(tweets("train"), tweets("test"))]
    folder = built(corpus, work)
    rows = sorted(rows_in(folder / TRAIN))
    if (folder / TEST).exists():
        return [(rows, rows_in(folder / TEST))]
    random.Random(0).shuffle(rows)
    return [fold_of(rows, fold, FOLDS) for fold in range(FOLDS)]


def draws(corpus: str, work: Path) -> Iterator[tuple[Rows, Rows, Rows]]:
    """A few rows a class; the other training rows; and the test rows, which are a fold of its own if need be."""
    found = splits(corpus, work)
    for seed in range(DRAWS):
        train, test = found[seed % len(found)]
        few = drawn(train, ROWS_A_CLASS, seed)
        taken = set(few)
        yield few, [row for row in train if row not in taken], test


def prepared(work: Path, train: Rows, test: Rows, share_vectors: bool = True) -> Path:
    """A fresh folder for one run."""
    folder = work / "pretrained"
    shutil.rmtree(folder, ignore_errors=True)
    written(folder, train, test)
    if share_vectors:
        (work / vectors.FOLDER).mkdir(exist_ok=True)
        (folder / vectors.FOLDER).symlink_to(work / vectors.FOLDER)
    return folder


def marks(run: Callable[[Path], Cost], folder: Path) -> list[bool]:
    run(folder)
    return marks_in(folder)


def chances_in(folder: Path) -> list[float]:
    """The probability of each of the last run's answers."""
    return [float(line.split(b"\t")[2]) for line in (folder / "result.txt").read_bytes().splitlines()]


def by_peer(name: str) -> Callable[[Path], Cost]:
    return lambda folder: measured("-m", "benchmarks.encoder_peers", name, cleared(folder))


def marks_of_regression(folder: Path) -> list[bool]:
    """scikit-learn's, on the very vectors that step 72 keeps."""
    encoder = vectors.encoder_named(folder, encoder_peers.ENCODER)
    (labels, texts), (truth, new) = read_bytes(folder / TRAIN), read_bytes(folder / TEST)
    known, unknown = (vectors.of(folder, encoder, part).astype(np.float32) for part in (texts, new))
    predicted = encoder_peers.logistic_regression(known, labels, unknown)
    return [true == guess for true, guess in zip(truth, predicted, strict=True)]


def accuracies(work: Path, halves: list[tuple[Rows, Rows]]) -> Column:
    ours, default, regression, chances = [], [], [], []
    for train, test in halves:
        folder = prepared(work, train, test)
        ours += marks(by_scripts(RECIPE), folder)
        chances += chances_in(folder)
        default += marks(by_scripts(), folder)
        regression += marks_of_regression(folder)
    return {
        "`pretrained`": f"{percent(ours):.1f}",
        "default": f"{percent(default):.1f}",
        "scikit-learn on the same vectors": f"{percent(regression):.1f}",
        "calibration error of `pretrained`": f"{metrics.calibration_of(np.array(chances), np.array(ours)).error:.3f}",
    }


def whole(corpus: str, work: Path) -> Column:
    return accuracies(work, splits(corpus, work))


def few(corpus: str, work: Path) -> Column:
    return accuracies(work, [(train, test) for train, _, test in draws(corpus, work)])


def setfit(corpus: str, work: Path) -> Column:
    found = [marks(by_peer("setfit"), prepared(work, train, test)) for train, _, test in draws(corpus, work)]
    return {"SetFit": f"{statistics.mean(map(percent, found)):.1f}"}


def pile(corpus: str, work: Path) -> Column:
    """The walkthrough: a model of few labels labels the other training rows, and its least sure are labelled next."""
    found: dict[str, list[bool]] = {}
    for labelled, unlabelled, test in draws(corpus, work):
        folder = prepared(work, labelled, unlabelled)
        by_scripts(RECIPE)(folder)
        guessed = [(label, text) for label, (_, text) in zip(predicted_in(folder), unlabelled, strict=True)]
        least_sure = [unlabelled[row] for row in np.argsort(chances_in(folder), kind="stable")[: len(labelled)]]
        at_random = random.Random(0).sample(unlabelled, len(labelled))
        for name, flags, more in [
            ("default, on those and the model-labelled pile", "", guessed),
            ("`pretrained`, with as many again at random", RECIPE, at_random),
            ("`pretrained`, with as many again of the least sure", RECIPE, least_sure),
        ]:
            found.setdefault(name, []).extend(marks(by_scripts(flags), prepared(work, labelled + more, test)))
    return {name: f"{percent(right):.1f}" for name, right in found.items()}


def multilingual(corpus: str, work: Path) -> Column:
    halves = [(train, test[:MULTILINGUAL_TEST_ROWS]) for train, _, test in draws(corpus, work)]
    column = {}
    for name, flags in {"default": "", "English": RECIPE, "multilingual": f"{RECIPE} --encoder {MULTILINGUAL}"}.items():
        right = [mark for half in halves for mark in marks(by_scripts(flags), prepared(work, *half))]
        column[name] = f"{percent(right):.1f}"
    return column


def print_by_corpus(title: str, column: Callable[[str, Path], Column], names: list[str], work: Path) -> None:
    table: dict[str, dict[str, str]] = {}
    for corpus in names:
        for row, cell in column(corpus, work).items():
            table.setdefault(row, {})[corpus] = cell
            note(f"{corpus}, {row}: {cell}")
    print_rows(title, table)


def print_several_labels(work: Path) -> None:
    folder = prepared(work, several_labels.emotion_rows("train"), several_labels.emotion_rows("test"))
    cost, names = by_scripts(RECIPE)(folder), label_names(read(folder / TRAIN)[0])
    true, chosen = (label_matrix(labels, names) for labels in (read(folder / TEST)[0], predicted_in(folder)))
    print_rows("GoEmotions", {"`pretrained`": several_labels.scored(true, chosen, cost)})


def print_race(work: Path) -> None:
    """From raw text to predictions, with no vector kept from before."""
    table = {}
    runs = {"scripts": by_scripts(RECIPE), "API": by_api("pretrained"), "sentence-transformers": by_peer("plain")}
    for name, run in runs.items():
        folder = prepared(work, *splits("polarity", work)[0], share_vectors=False)
        table[name] = cells(run(folder)) | {"Accuracy, %": f"{percent(marks_in(folder)):.1f}"}
    print_rows("A fold of polarity", table)


def print_training_times(work: Path) -> None:
    train, _, test = next(draws("CR", work))
    folder = prepared(work, train, test, share_vectors=False)
    ours = in_turn(step(72, folder, *RECIPE.split()), step(73, folder))
    table = {"`pretrained`": cells(ours), "SetFit": cells(by_peer("setfit_training")(folder))}
    print_rows(f"Training on {len(train)} rows of CR", table)


def print_texts_a_second(work: Path) -> None:
    """Step 74's pace, less the time that it takes for one text."""
    table: dict[str, dict[str, str]] = {}
    folder = prepared(work, *splits("CR", work)[0])
    for name, flags in {"`pretrained`": RECIPE, "default": ""}.items():
        by_scripts(flags)(folder)
        start = step(74, folder, "one text").seconds
        table[name] = {"Start-up": f"{start:.2g} s"}
        for corpus, count in TIMED_TEXTS.items():
            texts = read_bytes(built(corpus, work) / TRAIN)[1][: count if flags else None]
            (folder / "new.txt").write_bytes(b"\n".join(texts))
            seconds = step(74, folder, stdin=folder / "new.txt").seconds - start
            table[name][corpus] = f"{len(texts) / seconds:,.0f}"
    print_rows("Texts a second", table)


def run(params: Params) -> None:
    work = params.work.resolve()
    for part, title, column, suited in [
        ("whole", "Accuracy, %", whole, CORPORA),
        ("few", f"{ROWS_A_CLASS} rows a class", few, CORPORA),
        ("setfit", f"{ROWS_A_CLASS} rows a class", setfit, FOR_SETFIT),
        ("pile", f"From {ROWS_A_CLASS} rows a class", pile, FOR_THE_PILE),
        ("multilingual", f"{ROWS_A_CLASS} rows a class", multilingual, ("waimai",)),
    ]:
        if part in params.part:
            print_by_corpus(title, column, [name for name in params.corpus if name in suited], work)
    if "labels" in params.part:
        print_several_labels(work)
    if "speed" in params.part:
        print_race(work)
        print_training_times(work)
        print_texts_a_second(work)


if __name__ == "__main__":
    sys.exit(run_step(Params, run, None))
