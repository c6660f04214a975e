"""Why a text got its score: in a linear model, the bias and the features' shares add up to it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from knocklib.base.messages import printable
from knocklib.formats import model
from knocklib.formats.model import Model
from knocklib.formats.tasks import Task

# `score_of`, a label; its `score`; the `bias`; and `features`, each name with its share, the largest first.
Explanation = dict[str, Any]


def of_answers(
    trained: Model,
    texts: Sequence[bytes],
    scores: np.ndarray,
    chosen: np.ndarray | None = None,
    top: np.ndarray | None = None,
) -> list[list[Explanation]]:
    """For each text, one explanation: of the positive class's score, or of many classes, the likeliest's.

    Of several labels, there is one for each label in `top`, or else in `chosen`, or else for the likeliest.
    """
    columns = scores.argmax(axis=1)[:, None].tolist()
    if trained.task is Task.SEVERAL_LABELS and top is not None:
        columns = top.tolist()
    elif trained.task is Task.SEVERAL_LABELS and chosen is not None:
        columns = [np.flatnonzero(row).tolist() or best for row, best in zip(chosen, columns, strict=True)]
    return [
        [_explained(trained, names, lines, values, k, float(row_scores[k])) for k in wanted]
        for (names, lines, values), row_scores, wanted in zip(_rows(trained, texts), scores, columns, strict=True)
    ]


def _rows(trained: Model, texts: Sequence[bytes]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each text: the names of its features, their rows of theta, and what those weights are multiplied by."""
    X = trained.features.matrix(texts, trained.counts)
    factors = model.length_factors(X, trained.mean_length)
    names = np.array(trained.features.vocabulary.names(X.columns), object)
    for row in range(len(texts)):
        entries = slice(X.bounds[row], X.bounds[row + 1])
        columns, first, counts = np.unique(X.columns[entries], return_index=True, return_counts=True)
        yield names[entries][first], 1 + columns, factors[row] * counts


def _explained(
    trained: Model, names: np.ndarray, lines: np.ndarray, values: np.ndarray, k: int, score: float
) -> Explanation:
    bias = float(trained.weights[0, k])
    shares = dict(zip(names, (values * trained.weights[lines, k]).tolist(), strict=True))
    if trained.features.encoder:  # the numbers of its vector mean nothing one by one
        shares["(encoder)"] = score - bias - sum(shares.values())
    return {
        "score_of": trained.task.scored(trained.labels)[k],
        "score": score,
        "bias": bias,
        "features": dict(sorted(shares.items(), key=lambda share: -abs(share[1]))),
    }


def as_text(why: Explanation) -> str:
    shares = [f"  {share:+.6f}  " + printable(name.replace("\t", ": ")) for name, share in why["features"].items()]
    total = f"  {why['score']:+.6f}  = the score of {printable(why['score_of'])}"
    return "\n".join([*(shares or ["  no feature of this text is known"]), f"  {why['bias']:+.6f}  (bias)", total])
