"""Step 74: label new text.

Reads   theta.npy; texts from the arguments, from stdin (one a line), from a prompt, or from a table
Prints  label<TAB>probability for each text
Example python knock74_predict.py "a warm and clever film"
        python knock74_predict.py --input new.csv --output labelled.csv
"""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from knocklib.base import files
from knocklib.base.messages import KnockError, note, printable
from knocklib.cli import Checked, param, run_step, show_settings, without
from knocklib.formats import corpus, labels, model
from knocklib.formats.model import Model
from knocklib.text import tokens


@dataclass(frozen=True)
class Params(Checked):
    texts: tuple[str, ...] = param((), "texts to label (default: stdin)", positional=True, metavar="TEXT", quiet=True)
    theta: Path | None = param(None, "the model (default: theta.npy in --dir)", metavar="FILE")
    explain: bool = param(False, "show each feature's share of the score")
    top: int | None = param(None, "show the K likeliest labels", at_least=1, metavar="K")
    threshold: float | None = param(
        None,
        "of two classes, say the positive one from this probability up; of more, say ? below it",
        at_least=0,
        at_most=1,
        metavar="P",
    )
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


def class_probabilities(scores: np.ndarray) -> np.ndarray:
    """(m, K) from scores of (m, 1) for two classes, or (m, K) for more."""
    return sigmoid(np.hstack([-scores, scores])) if scores.shape[1] == 1 else softmax(scores)


def ranked(scores: np.ndarray, params: Params) -> tuple[list[list[int]], list[list[float]]]:
    """For each text, the chosen class (-1 for none), or with --top the likeliest ones; and their probabilities."""
    probabilities = class_probabilities(scores)
    if params.top:
        classes = (-probabilities).argsort(axis=1, kind="stable")[:, : params.top]
    else:
        classes = model.chosen_classes(probabilities, params.threshold)[:, None]
    shown = np.where(classes < 0, probabilities.argmax(axis=1, keepdims=True), classes)
    return classes.tolist(), np.take_along_axis(probabilities, shown, axis=1).tolist()


def explained(trained: Model, texts: Sequence[bytes]) -> tuple[np.ndarray, list[dict[str, Any]]]:
    """The scores, and how the bias and the features' shares add up to each.

    With two classes that is the positive class's score; with more, the likeliest class's.
    """
    X = trained.features.block_matrix(texts, trained.counts)
    scores, factors = trained.scores_of(X), model.length_factors(X, trained.mean_length)
    theta = trained.weights
    names = np.array(trained.features.vocabulary.names(X.columns), object)
    explanations = []
    for row, k in enumerate(scores.argmax(axis=1).tolist()):
        entries = slice(X.bounds[row], X.bounds[row + 1])
        columns, first, counts = np.unique(X.columns[entries], return_index=True, return_counts=True)
        shares = factors[row] * counts * theta[1 + columns, k]
        order = (-np.abs(shares)).argsort(kind="stable")
        explanations.append(
            {
                "score_of": trained.labels[k if theta.shape[1] > 1 else 1],
                "score": float(scores[row, k]),
                "bias": float(theta[0, k]),
                "features": dict(zip(names[entries][first[order]], shares[order].tolist(), strict=True)),
            }
        )
    return scores, explanations


def explanation_lines(why: dict[str, Any]) -> str:
    shares = [f"  {share:+.6f}  " + printable(name.replace("\t", ": ")) for name, share in why["features"].items()]
    total = f"  {why['score']:+.6f}  = the score of {printable(why['score_of'])}"
    return "\n".join([*(shares or ["  no feature of this text is known"]), f"  {why['bias']:+.6f}  (bias)", total])


def answers(trained: Model, texts: Sequence[bytes], params: Params) -> list[str]:
    scores, reasons = explained(trained, texts) if params.explain else (trained.scores(texts), [{}] * len(texts))
    names = [*trained.labels, None]
    fields = [*map(labels.as_field, trained.labels), model.no_answer(trained.labels)]
    lines = []
    for classes, chances, why in zip(*ranked(scores, params), reasons, strict=True):
        if params.json:
            top = [{"label": names[k], "probability": chance} for k, chance in zip(classes, chances, strict=True)]
            lines.append(json.dumps(top[0] | ({"top": top} if params.top else {}) | why, ensure_ascii=False))
        else:
            line = "\t".join([f"{fields[k]}\t{chance!r}" for k, chance in zip(classes, chances, strict=True)])
            lines.append(f"{line}\n{explanation_lines(why)}" if why else line)
    return lines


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

    names = [*trained.labels, model.no_answer(trained.labels)]

    def predict(texts: list[str]) -> list[tuple[str, float]]:
        scores = trained.scores([corpus.one_line(text).encode(errors="replace") for text in texts])
        return [(names[classes[0]], chances[0]) for classes, chances in zip(*ranked(scores, params), strict=True)]

    if params.output:
        files.refuse_to_overwrite(params.output, [params.theta or params.dir / "theta.npy"])
    options: dict[str, Any] = {"encoding": params.encoding, "separator": params.separator, "header": params.header}
    count = label_table(
        table, params.output, predict, text_columns=params.text_column, trained_on=trained.text_columns, **options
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
    trained = model.read_from(params.dir, params.theta)
    if params.input:
        label_a_table(trained, params.input, params)
        return
    for batch in batches_of_texts(params):
        for texts in tokens.in_blocks(batch) if params.explain else [batch]:
            print("\n".join(answers(trained, texts, params)), flush=True)


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
