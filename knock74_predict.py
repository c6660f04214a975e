"""Step 74: label new text.

Reads   theta.npy; texts from the arguments, from stdin (one a line), from a prompt, or from tables (see docs/input.md)
Prints  label<TAB>probability for each text
Example python knock74_predict.py "a warm and clever film"
        python knock74_predict.py --input new.csv --output labelled.csv
        python knock74_predict.py --input shards/ --keep good --threshold 0.9 --output good.parquet
"""

import knocklib.start  # first, so that Ctrl-C during the other imports is quiet

import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from knocklib.base.messages import KnockError, note
from knocklib.cli import Checked, param, run_step, show_settings, without
from knocklib.formats import corpus, folder, freshness
from knocklib.formats.model import Model
from knocklib.formats.tasks import Task
from knocklib.scoring import choice, explanation
from knocklib.scoring.predictions import Predictions
from knocklib.text import tokens


@dataclass(frozen=True)
class Params(Checked):
    texts: tuple[str, ...] = param((), "texts to label (default: stdin)", positional=True, metavar="TEXT", quiet=True)
    theta: Path | None = param(None, "the model (default: theta.npy in --dir)", metavar="FILE")
    explain: bool = param(False, "show each feature's share of the score")
    top: int | None = param(None, "show the K likeliest labels", at_least=1, metavar="K")
    threshold: float | None = param(
        None,
        "say the positive class, or each of several labels, from this probability up; of many classes, say ? below it",
        at_least=0,
        at_most=1,
        metavar="P",
    )
    positive: str | None = param(None, "of two classes, the one that --threshold and --explain mean", metavar="LABEL")
    json: bool = param(False, "print a JSON object for each text")
    input: tuple[Path, ...] = param(
        (), "a table to label, a folder of them, or - for stdin; repeatable", metavar="TABLE"
    )
    output: Path | None = param(None, "the labelled table, in the format of its name (default: stdout)", metavar="FILE")
    probability: tuple[str, ...] = param((), "add a column with this label's probability; repeatable", metavar="LABEL")
    keep: str | None = param(None, "write only the rows that get this label, or reach --threshold", metavar="LABEL")
    verbatim: bool = param(False, "leave the cells that a spreadsheet would run as formulas")
    sheet: str | None = param(None, "which sheet of a workbook, or which table of a JSON object", metavar="S")
    text_column: tuple[str, ...] = param((), "the table's text, by name or number; repeat to join", metavar="C")
    separator: str | None = param(None, "the table's separator, if it is an unusual one", metavar="S")
    header: bool | None = param(None, "whether the table's first row names its columns, if that is unclear")
    encoding: str = param("utf-8", "of stdin or the table", metavar="E", quiet=True)
    dir: Path = param(Path("data"), "the folder that the steps share")


TABLE_FLAGS = ["output", "probability", "keep", "verbatim", "sheet", "text_column", "separator", "header"]


def sigmoid(z: np.ndarray) -> np.ndarray:
    """1 / (1 + e^-z), in a form that cannot overflow."""
    return np.exp(np.minimum(z, 0)) / (1 + np.exp(-np.abs(z)))


def softmax(z: np.ndarray) -> np.ndarray:
    powers = np.exp(z - z.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def class_probabilities(scores: np.ndarray, task: Task) -> np.ndarray:
    """(m, K) a probability for each label."""
    if task is Task.TWO_CLASSES:  # the one score is the positive class's
        return sigmoid(np.hstack([-scores, scores]))
    return softmax(scores) if task is Task.MANY_CLASSES else sigmoid(scores)


def predict(trained: Model, texts: Sequence[bytes], params: Params) -> Predictions:
    scores = trained.scores(texts)
    probabilities = class_probabilities(scores, trained.task)
    chosen = choice.chosen(trained, probabilities, params.threshold)
    top = choice.likeliest(probabilities, params.top) if params.top else None
    reasons = explanation.of_answers(trained, texts, scores, chosen, top) if params.explain else None
    return Predictions(trained.task, trained.labels, probabilities, chosen, top, reasons)


def qualifying(found: Predictions, label: str, threshold: float | None) -> np.ndarray:
    """(m,) whether --keep keeps each text. Of many classes, one may reach the threshold and not be likeliest."""
    number = choice.number_of(label, found.labels, "--keep")
    if found.task is Task.SEVERAL_LABELS:
        return found.chosen[:, number]
    if found.task is Task.MANY_CLASSES and threshold is not None:
        return found.probabilities[:, number] >= threshold
    return found.chosen == number


def as_bytes(text: str) -> bytes:
    """An argument arrives with any bytes that the locale could not read held as surrogates."""
    try:
        return corpus.one_line(text).encode(errors="surrogateescape").decode().encode()
    except UnicodeError:
        raise KnockError("a text is not UTF-8; pass it on stdin with --encoding") from None


def batches_of_texts(params: Params) -> Iterable[list[bytes]]:
    if not params.texts or params.texts == ("-",):
        from knocklib.sources import stdin

        return stdin.batches(params.encoding)
    for name in filter(os.path.isfile, params.texts[:1]):
        note(f"note: {name} is labelled as a text; to label what is in that file, give --input {name}")
    return [list(map(as_bytes, params.texts))]


def label_tables(trained: Model, params: Params) -> None:
    from knocklib.sources import labelling, streams, table  # slow to import, and single texts do not need them

    def answer(texts: list[bytes]) -> labelling.Answers:
        found = predict(trained, texts, params)
        is_kept = None if params.keep is None else qualifying(found, params.keep, params.threshold).tolist()
        return labelling.as_columns(found, params.probability), is_kept

    files, output = labelling.files_in(params.input), params.output or streams.STANDARD_STREAM
    if output != streams.STANDARD_STREAM:
        folder.check_output(output, params.dir, inputs=[params.theta, *params.input, *(file.path() for file in files)])
    options = table.Options(params.encoding, params.separator, params.header, params.sheet, params.text_column)
    job = labelling.Labelling(answer, options, trained.text_columns, params.verbatim)
    job.run(files, output)
    note(job.report(output))


def checked(params: Params) -> Params:
    if not params.input:
        params = without(params, TABLE_FLAGS, "without --input")
    elif all(map(os.path.exists, params.texts)):  # as the shell expands --input *.csv
        params = replace(params, input=(*params.input, *map(Path, params.texts)), texts=())
        params = without(params, ["explain", "json"], "with --input")
    else:
        raise KnockError("give either texts or --input, not both")
    return without(params, ["threshold"], "with --top") if params.top and params.keep is None else params


def run(params: Params) -> None:
    params = checked(params)
    if sys.stderr.isatty():  # as a filter in a pipe, this step says nothing unless something is amiss
        show_settings(params)
    trained = choice.with_positive(freshness.read_model(params.dir, params.theta), params.positive)
    if params.keep is not None and params.positive is None and trained.task is Task.TWO_CLASSES:
        kept = choice.number_of(params.keep, trained.labels, "--keep")
        trained = choice.with_positive(trained, trained.labels[kept])  # so that a threshold is about that class
    choice.check_threshold(trained, params.threshold)
    if params.input:
        label_tables(trained, params)
        return
    for batch in batches_of_texts(params):
        for texts in tokens.in_blocks(batch) if params.explain else [batch]:
            found = predict(trained, texts, params)
            print("\n".join(found.as_json() if params.json else found.as_text()), flush=True)


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv, is_filter=True)


if __name__ == "__main__":
    sys.exit(main())
