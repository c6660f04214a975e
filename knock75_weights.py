"""Step 75: look inside a model, or see what changed between two.

Reads   theta.npy; with --diff, two models and, if one is given, a file of `LABEL text` lines
Prints  the heaviest features of each class, every weight, or the difference
Status  with --diff: 0 the same, 1 different, 2 trouble
Example python knock75_weights.py --top 20
        python knock75_weights.py --diff old.npy data/theta.npy data/test.txt
"""

import knocklib.start  # first, so that Ctrl-C during the other imports is quiet

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from knocklib.base import arrays, parallel
from knocklib.base.messages import KnockError, note, printable
from knocklib.cli import Checked, param, run_step, show_settings, without
from knocklib.formats import corpus, freshness, labels, results
from knocklib.formats.corpus import Corpus
from knocklib.formats.model import Model
from knocklib.formats.tasks import Task
from knocklib.scoring import choice, difference, metrics, report, significance
from knocklib.scoring.weights import centred, largest, settings_in, shown_names, spelled


@dataclass(frozen=True)
class Params(Checked):
    file: Path | None = param(None, "the model; with --diff, labelled texts", positional=True, metavar="FILE")
    theta: Path | None = param(None, "the model (default: theta.npy in --dir)", metavar="FILE")
    top: int = param(10, "how many features each list shows", at_least=1, metavar="N")
    all: bool = param(False, "print every weight at full precision, sorted by feature")
    diff: tuple[Path, Path] | None = param(None, "compare two models", metavar=("OLD", "NEW"))
    tolerance: float = param(0.0, "with --diff, weights this close count as equal", at_least=0, metavar="T")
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


def heaviest(trained: Model, most: int) -> Iterator[str]:
    """A list for each label of the features that speak most for it."""
    weights = trained.word_weights  # the numbers of an encoder's vector mean nothing one by one
    if trained.task is Task.MANY_CLASSES:
        weights = centred(weights)
    if trained.task is Task.TWO_CLASSES:  # a weight below 0 speaks for the other class
        lists = [(weights[:, 0], largest(-weights[:, 0], most)), (weights[:, 0], largest(weights[:, 0], most))]
    else:
        lists = [(column, largest(column, most)) for column in weights.T]
    names = iter(shown_names(trained, np.concatenate([top for _, top in lists])))
    for label, (column, top) in zip(trained.labels, lists, strict=True):
        rows = [[f"{weight:+.4f}", next(names)] for weight in column[top]]
        yield printable(f"heaviest for {label}") + "\n" + (report.table(rows, "><") or "none")


def every_weight(trained: Model) -> Iterator[str]:
    """Blocks of lines that change only where the model does, so that any diff tool can compare them."""
    facts = settings_in(trained) | {"stop words": " ".join(sorted(trained.features.stop_words)) or None}
    yield "\n".join(printable(f"# {name}: {spelled(value)}") for name, value in facts.items() if value is not None)
    weights = trained.weights
    headings = [printable(labels.as_field(label)) for label in trained.task.scored(trained.labels)]
    yield "# " + "\t".join([*headings, "feature"])
    yield "\t".join([*map(repr, weights[0].tolist()), "(bias)"])
    names = trained.features.names()
    order = np.array(sorted(range(len(names)), key=names.__getitem__))
    for part in arrays.cache_sized(len(order)):
        fields = [map(repr, column) for column in weights[order[part] + 1].T.tolist()]
        lines = ["\t".join(map(printable, names[column].split("\t"))) for column in order[part].tolist()]
        yield "\n".join(map("\t".join, zip(*fields, lines, strict=True)))


def contest(old: Model, new: Model, rows: Corpus) -> str:
    """How the two models do on the same labelled texts."""
    before, after = (
        choice.judged(trained, rows, class_probabilities(trained.scores(rows.texts), trained.task))
        for trained in (old, new)
    )
    every = results.with_others(after.labels, before.labels)
    answers = [results.renumbered(found.task, found.predicted, found.labels, every) for found in (before, after)]
    flipped = np.sum((answers[0] != answers[1]).reshape(len(rows.y), -1).any(axis=1))
    mended, broken = np.sum(~before.is_right & after.is_right), np.sum(before.is_right & ~after.is_right)
    old_score, new_score, p = metrics.main_score(before), metrics.main_score(after), significance.p_value(before, after)
    verdict = "no more than chance"
    if p < significance.LEVEL:
        verdict = f"the {'new' if new_score > old_score else 'old'} model is better by more than chance"
    facts = [
        ["predictions flipped", f"{flipped:,}: {mended:,} now right, {broken:,} now wrong"],
        [metrics.main_score_name(new.task), f"{old_score:.6f} -> {new_score:.6f}"],
        ["paired test" if new.task is Task.SEVERAL_LABELS else "McNemar's exact test", f"p = {p:.3g}: {verdict}"],
    ]
    return printable(f"on {report.described(len(rows.y))} of {rows.path}") + "\n" + report.table(facts, "<<")


def contest_on_file(old: Model, new: Model, path: Path) -> str:
    """Only on the texts that neither model was trained on, since the others would favour the one that saw them."""
    if (old.task is Task.SEVERAL_LABELS) != (new.task is Task.SEVERAL_LABELS):
        raise KnockError(f"only one of the models gives a text several labels, so {path} cannot suit both")
    known = results.with_others(new.labels, old.labels)
    rows = corpus.read_for(path, known, new.task)
    is_seen = old.has_seen(rows) | new.has_seen(rows)
    if is_seen.all():
        return printable(f"every text of {path} is a training text of one model or both, so none can compare them")
    if is_seen.any():
        note(f"note: {is_seen.sum():,} of these {len(is_seen):,} texts are left out, as training texts of either model")
    if unknown := {label: count for label, count in rows.counts().items() if label not in known}:
        note(f"note: labels that neither model knows count as wrong: {labels.listed(unknown)}")
    return contest(old, new, rows.subset(~is_seen))


def run(params: Params) -> int:
    if params.diff:
        show_settings(without(params, ["theta", "all"], "with --diff"))
        old, new = parallel.each(lambda path: freshness.read_model(params.dir, path), params.diff)
        parts, differ = difference.between(old, new, params.tolerance, params.top)
        if params.file:
            parts.append(contest_on_file(old, new, params.file))
        within = f", to within {params.tolerance:g}" if params.tolerance else ""
        print(*parts, "the models differ" if differ else f"the models are the same{within}", sep="\n\n")
        return int(differ)

    params = without(params, ["tolerance"], "without --diff")
    if params.file:
        params = without(params, ["theta"], "when the model is given as FILE")
    if params.all:  # no settings on stderr: git would show them in the middle of its diff
        params = without(params, ["top"], "with --all")
        for block in every_weight(freshness.read_model(params.dir, params.file or params.theta)):
            print(block)
    else:
        show_settings(params)
        print(*heaviest(freshness.read_model(params.dir, params.file or params.theta), params.top), sep="\n\n")
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
