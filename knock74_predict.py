"""Step 74: label new text.

Reads   theta.npy; texts from the arguments, from stdin (one a line), from a prompt, or from a table
Prints  label<TAB>probability for each text
Example python knock74_predict.py "a warm and clever film"
        python knock74_predict.py --input new.csv --output labelled.csv
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from knocklib.base import files
from knocklib.base.messages import KnockError, note
from knocklib.cli import Checked, param, run_step, show_settings, without
from knocklib.formats import corpus, freshness, results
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
    input: Path | None = param(None, "a table to label, or - for stdin", metavar="TABLE")
    output: Path | None = param(None, "where the labelled table goes (default: stdout)", metavar="TABLE")
    text_column: tuple[str, ...] = param((), "the table's text, by name or number; repeat to join", metavar="C")
    separator: str | None = param(None, "the table's separator, if it is an unusual one", metavar="S")
    header: bool | None = param(None, "whether the table's first row names its columns, if that is unclear")
    encoding: str = param("utf-8", "of stdin or the table", metavar="E", quiet=True)
    dir: Path = param(Path("data"), "the folder that the steps share")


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


def as_bytes(text: str) -> bytes:
    """An argument arrives with any bytes that the locale could not read held as surrogates."""
    try:
        return corpus.one_line(text).encode(errors="surrogateescape").decode().encode()
    except UnicodeError:
        raise KnockError("a text is not UTF-8; pass it on stdin with --encoding") from None


def batches_of_texts(params: Params) -> Iterator[list[bytes]]:
    if params.texts and params.texts != ("-",):
        yield list(map(as_bytes, params.texts))
        return
    from knocklib.sources import stdin

    prompt = "text> " if sys.stdin.isatty() else ""
    if prompt:
        note("Type a text and press Enter. Ctrl-D ends.")
    print(prompt, end="", file=sys.stderr, flush=True)
    for batch in stdin.batches(params.encoding):
        yield batch
        print(prompt, end="", file=sys.stderr, flush=True)
    print(end="\n" if prompt else "", file=sys.stderr)


def label_a_table(trained: Model, table: Path, params: Params) -> None:
    from knocklib.sources.label_table import label_table

    no_answer = results.no_answer_among(trained.labels)

    def answers(texts: list[str]) -> list[tuple[str, float]]:
        found = predict(trained, [corpus.one_line(text).encode(errors="replace") for text in texts], params)
        return [(no_answer if label is None else label, chance) for label, chance in found.answers()]

    if params.output:
        files.refuse_to_overwrite(params.output, [params.theta or params.dir / "theta.npy"])
    options: dict[str, Any] = {"encoding": params.encoding, "separator": params.separator, "header": params.header}
    count = label_table(
        table, params.output, answers, text_columns=params.text_column, trained_on=trained.text_columns, **options
    )
    if params.output:
        note(f"wrote {count:,} labelled rows to {params.output}")


def run(params: Params) -> None:
    if params.input and params.texts:
        raise KnockError("give either texts or --input, not both")
    if params.input:
        params = without(params, ["explain", "top", "json"], "with --input")
    else:
        params = without(params, ["output", "text_column", "separator", "header"], "without --input")
    if params.top:
        params = without(params, ["threshold"], "with --top")
    if sys.stderr.isatty():  # as a filter in a pipe, this step says nothing unless something is amiss
        show_settings(params)
    trained = choice.with_positive(freshness.read_model(params.dir, params.theta), params.positive)
    choice.check_threshold(trained, params.threshold)
    if params.input:
        label_a_table(trained, params.input, params)
        return
    for batch in batches_of_texts(params):
        for texts in tokens.in_blocks(batch) if params.explain else [batch]:
            found = predict(trained, texts, params)
            print("\n".join(found.as_json() if params.json else found.as_text()), flush=True)


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv, is_filter=True)


if __name__ == "__main__":
    sys.exit(main())
