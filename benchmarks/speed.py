"""Print the speed tables: whole processes, run in turn on the same files, as medians.

Example: KNOCK_CORPORA=~/corpora python -m benchmarks.speed --part steps --corpus polarity --against ../older
"""

import dataclasses
import functools
import shutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import made_up
from benchmarks.contestants import (
    FASTTEXT,
    NBSVM,
    TFIDF,
    VOWPAL_WABBIT,
    by_api,
    by_peer,
    by_scripts,
    cleared,
    marks_in,
    percent,
)
from benchmarks.corpora import TEST, TRAIN, built, splits, written
from benchmarks.measure import ROOT, WORK, Cost, cells, measured, print_rows, raced, step
from benchmarks.peers import read
from knocklib.base.messages import KnockError, note
from knocklib.cli import Checked, param, run_step

PARTS = ("peers", "labelling", "tutorial", "scale", "steps", "features")
RACED = ("IMDB", "polarity", "Banking77", "CLINC150")
STEPPED = ("polarity", "waimai", "Banking77", "IMDB", "long")


@dataclass(frozen=True)
class Params(Checked):
    part: tuple[str, ...] = param(PARTS, "which tables to print; repeat for more", choices=PARTS)
    corpus: tuple[str, ...] = param((), "only this, in peers, steps and features", choices=sorted({*RACED, *STEPPED}))
    repeats: int = param(3, "runs of each, but for the slow ones", at_least=1)
    against: Path | None = param(None, "another checkout of this project, whose steps take turns with these")
    work: Path = param(WORK, "where prepared corpora are kept between runs")

    def among(self, corpora: tuple[str, ...]) -> list[str]:
        return [name for name in corpora if name in (self.corpus or corpora)]


OURS = {
    "default, scripts": by_scripts(),
    "default, API": by_api("best"),
    "`fast`, scripts": by_scripts("--recipe fast"),
    "`fast`, API": by_api("fast"),
}
A_TEXT = "a warm and clever film"
COPIES_TO_LABEL = 3  # of IMDB's test half: enough that loading a model hardly counts
TEXTS_TO_EXPLAIN = 1000

Calls = Mapping[str, list[object]]  # a row's name, which begins with a step's number or API, and the arguments


def peers(params: Params) -> None:
    for corpus in params.among(RACED):
        others = [NBSVM, FASTTEXT, VOWPAL_WABBIT] if corpus == "IMDB" else [TFIDF, FASTTEXT]
        contestants = OURS | {name: by_peer(name) for name in others}
        folder = splits(corpus, params.work)[0]
        runs = {name: functools.partial(checked, name, run, folder) for name, run in contestants.items()}
        costs = raced(runs, params.repeats)
        rows = {name: cells(cost) for name, cost in costs.items()}
        for name in OURS:
            for peer in others:
                rows[name][f"Speed-up on {peer}"] = f"{costs[peer].seconds / costs[name].seconds:.2f}x"
        print_rows(corpus, rows)


def checked(name: str, contestant: Callable[[Path], Cost], folder: Path) -> Cost:
    cost = contestant(folder)
    note(f"{name}: {percent(marks_in(folder)):.2f}% right in {cost.seconds:.2f} s")
    return cost


def labelling(params: Params) -> None:
    imdb, work = built("IMDB", params.work), params.work
    models = {"default": work / "best.npy", "`fast`": work / "fast.npy"}
    for model in models.values():
        step(72, cleared(imdb), "--recipe", model.stem)
        step(73, imdb, "--out", model)
    by_peer(FASTTEXT, work / "fasttext.bin")(imdb)
    texts = made_up.write_texts(work / "texts.txt", read(imdb / TEST)[1] * COPIES_TO_LABEL)
    commands = {name: [next(ROOT.glob("knock74_*.py")), "--theta", model] for name, model in models.items()}
    commands[FASTTEXT] = ["-m", "benchmarks.peers", "fasttext_on_stdin", work / "fasttext.bin"]
    rows: dict[str, dict[str, str]] = {name: {} for name in commands}
    for lines in (texts, made_up.write_texts(work / "text.txt", [A_TEXT])):
        runs = {name: functools.partial(measured, *command, stdin=lines) for name, command in commands.items()}
        for name, cost in raced(runs, params.repeats).items():
            if lines == texts:
                rows[name] |= {"MB a second": f"{texts.stat().st_size / 1e6 / cost.seconds:.1f}"} | cells(cost)
            else:
                rows[name]["One text"] = cells(cost)["Time"]
    print_rows(f"Labelling {texts.stat().st_size / 1e6:.0f} MB", rows)


def remade_imdb(name: str, counts: tuple[int, int], sentences: int, work: Path, words: int | None = None) -> Path:
    """`counts` are the numbers of training and test texts."""
    halves = zip((TRAIN, TEST), counts, strict=True)
    return written(work / name, *(made_up.recombined(built("IMDB", work) / h, n, sentences, words) for h, n in halves))


def scale(params: Params) -> None:
    folders = {
        "IMDB": built("IMDB", params.work),
        "ten times IMDB, both halves": remade_imdb("tenfold", (250_000, 250_000), 10, params.work),
        "two million short texts, 200,000 to test": remade_imdb("short", (2_000_000, 200_000), 2, params.work, words=7),
    }
    costs = raced({name: functools.partial(by_scripts(), folder) for name, folder in folders.items()}, params.repeats)
    times = {name: f"{cost.seconds / costs['IMDB'].seconds:.1f}x" for name, cost in costs.items()}
    print_rows("The default at scale", {name: cells(costs[name]) | {"Over IMDB's": times[name]} for name in costs})
    for folder in folders.values():
        cleared(folder)  # their caches take gigabytes


def usual_calls(folder: Path, label: str) -> Calls:
    return {
        "70": [folder / "table.csv"],
        "72": [],
        "73b": ["--out", folder / "old.npy"],
        "73": [],
        "74, one text": [A_TEXT],
        f"74 `--explain`, {TEXTS_TO_EXPLAIN:,} texts": ["--explain"],
        "74 on the corpus as a table": ["--input", folder / "table.csv", "--output", folder / "labelled.csv"],
        "75": [],
        "75 `--all`": ["--all"],
        "75 `--diff`": ["--diff", folder / "old.npy", folder / "theta.npy"],
        "76": [],
        "77": [],
        "78": [],
        "79": [],
        "72 `--recipe fast`": ["--recipe", "fast"],
        "73 on `fast`": [],
    }


def feature_calls(folder: Path, label: str) -> Calls:
    table = ["--input", folder / "table.csv", "--output", folder / "labelled.csv"]
    return {
        "70 `--test-fraction`": [folder / "table.csv", "--test-fraction", 0.2],
        "72 `--own-features`": ["--own-features"],
        "73 on those": [],
        "74 `--probability --top 2`": [*table, "--probability", label, "--top", 2],
        "74 `--keep`": [*table, "--keep", label],
        "76 on those": [folder / TEST],
        "79 `--precision`": ["--precision", 0.6, "--positive", label],
        "78 `--try`, 3 values, 2 folds": ["--try", "learning-rate=0.03,0.1,0.3", "--folds", 2],
        "API, fit and predict": ["best"],
        "API, the same with `fast`": ["fast"],
    }


def tutorial_calls(folder: Path, label: str) -> Calls:
    return {"70": [folder / "table.csv"], "71": [], "72": ["--recipe", "knock"], "73": [], "78, five folds": []}


def called(name: str, arguments: list[object], folder: Path, texts: Path, checkout: Path) -> Cost:
    script = name.split()[0].rstrip(",")
    if script == "API":
        return measured("-m", "benchmarks.through_api", *arguments, folder)
    return step(script, folder, *arguments, stdin=texts, checkout=checkout)


def timed(calls_in: Callable[[Path, str], Calls], corpora: list[str], params: Params) -> dict[str, dict[str, str]]:
    """Each checkout works in a folder of its own. With two, a cell also gives the first's time over the second's."""
    checkouts = [ROOT, params.against.resolve()] if params.against else [ROOT]
    rows: dict[str, dict[str, str]] = {}
    for corpus in corpora:
        source = remade_imdb("long", (200, 0), 400, params.work) if corpus == "long" else built(corpus, params.work)
        labels, all_texts = read(source / TRAIN)
        texts = made_up.write_texts(params.work / "texts.txt", all_texts[:TEXTS_TO_EXPLAIN])
        runs: dict[str, dict[str, Callable[[], Cost]]] = {}
        for number, checkout in enumerate(checkouts):
            folder = params.work / f"steps-{number}"
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            made_up.write_table(folder / "table.csv", source / TRAIN)
            for name, arguments in calls_in(folder, labels[0]).items():
                run = functools.partial(called, name, arguments, folder, texts, checkout)
                runs.setdefault(name, {})[folder.name] = run
        for name, rivals in runs.items():
            first, *others = raced(rivals, params.repeats).values()
            ratios = [f"({first.seconds / other.seconds:.2f}x)" for other in others]
            rows.setdefault(name, {})[corpus] = " ".join([cells(first)["Time"], *ratios])
            note(f"{corpus}, {name}: {rows[name][corpus]}")
    return rows


def steps(params: Params) -> None:
    print_rows("Step", timed(usual_calls, params.among(STEPPED), params))


def features(params: Params) -> None:
    """Another checkout need not have these, so it is not asked."""
    print_rows("Feature", timed(feature_calls, params.among(STEPPED), dataclasses.replace(params, against=None)))


def tutorial(params: Params) -> None:
    rows, folder = timed(tutorial_calls, ["polarity"], params), params.work / "steps-0"
    rows["73 on a dense matrix"] = {"polarity": cells(measured("-m", "benchmarks.dense_tutorial", folder))["Time"]}
    if not np.allclose(np.load(folder / "dense.npy"), np.load(folder / "theta.npy"), rtol=0, atol=1e-9):
        raise KnockError("step 73 and the dense method disagree; have its defaults been edited?")
    print_rows("The tutorial's step", rows)


def run(params: Params) -> None:
    parts = {part.__name__: part for part in (peers, labelling, tutorial, scale, steps, features)}
    for name in params.part:
        parts[name](dataclasses.replace(params, work=params.work.resolve()))


if __name__ == "__main__":
    sys.exit(run_step(Params, run, None))
