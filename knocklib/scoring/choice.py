"""From probabilities to labels: the one rule that steps 74, 75 and 76 and the API share."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knocklib.base.messages import KnockError
from knocklib.formats import labels, results
from knocklib.formats.corpus import Corpus
from knocklib.formats.model import Model
from knocklib.formats.results import NO_ANSWER, Results
from knocklib.formats.tasks import Task


def chosen(trained: Model, probabilities: np.ndarray, threshold: float | None = None) -> np.ndarray:
    """Each text's answer, in the form of the task's y, from probabilities of (m, K).

    Of classes, it is the likeliest. With a threshold: of two, the positive one if its probability reaches that; of
    many, NO_ANSWER unless the likeliest's does. Of several labels, it is each that reaches the threshold, or its own.
    """
    if trained.task is Task.SEVERAL_LABELS:
        return probabilities >= (np.array(trained.thresholds) if threshold is None else threshold)
    if threshold is None:
        return probabilities.argmax(axis=1)
    check_threshold(trained, threshold)
    if trained.task is Task.TWO_CLASSES:
        return (probabilities[:, 1] >= threshold).astype(int)
    return np.where(probabilities.max(axis=1) >= threshold, probabilities.argmax(axis=1), NO_ANSWER)


def probability_of(classes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """(m,) each text's probability of its chosen class, or with NO_ANSWER, of its likeliest."""
    return np.where(classes == NO_ANSWER, probabilities.max(axis=1), probabilities[np.arange(len(classes)), classes])


def likeliest(probabilities: np.ndarray, most: int) -> np.ndarray:
    """(m, at most `most`) the labels' numbers, from the likeliest down."""
    return (-probabilities).argsort(axis=1, kind="stable")[:, :most]


def check_threshold(trained: Model, threshold: float | None) -> None:
    if threshold is not None and trained.task is Task.TWO_CLASSES and trained.why_positive is None:
        raise which_is_positive(trained.labels)


def which_is_positive(classes: Sequence[str]) -> KnockError:
    """A threshold on the wrong one of two classes would do the opposite of what was meant."""
    first, second = map(labels.shortened, classes[:2])
    return KnockError(f"nothing tells whether a threshold is for {first} or {second}; name the class with --positive")


def with_positive(trained: Model, label: str | None) -> Model:
    """The same model of two classes, with this one as the positive class. Its log-odds are the other's, negated."""
    if label is None:
        return trained
    if trained.task is not Task.TWO_CLASSES:
        raise KnockError(f"--positive is for a model of two classes, and this one has {trained.task}; leave it out")
    if number_of(label, trained.labels, "--positive") == 0:
        trained = replace(trained, labels=trained.labels[::-1], theta=-trained.theta)
    return replace(trained, why_positive=labels.CHOSEN_AS_POSITIVE)


def about(found: Results, label: str | None) -> Results:
    """The same results, with this label as the one that the main figures are about."""
    if label is None:
        return found
    known = found.labels[:2] if found.task is Task.TWO_CLASSES else found.labels
    return replace(found, positive=number_of(label, known, "--positive"), why_positive=labels.CHOSEN_AS_POSITIVE)


def number_of(label: str, known: Sequence[str], flag: str) -> int:
    """The place of a label that the user gave to this flag, however they spelled it."""
    (number,) = labels.numbers_among([label], known)
    if number < 0:
        shown = ", ".join(map(labels.shortened, known[: labels.FEW_CLASSES]))
        more = ", ..." if len(known) > labels.FEW_CLASSES else ""
        raise KnockError(f"{flag}: there is no label {labels.shortened(label)}; choose from {shown}{more}")
    return number


def judged(trained: Model, rows: Corpus, probabilities: np.ndarray, threshold: float | None = None) -> Results:
    """The model's answers for these rows, beside their true labels."""
    task, every = trained.task, results.with_others(trained.labels, rows.labels)
    answers = chosen(trained, probabilities, threshold)
    if task is Task.SEVERAL_LABELS:
        probability = results.renumbered(task, probabilities, trained.labels, every)
    else:
        probability = probability_of(answers, probabilities)
    true = results.renumbered(task, rows.y, rows.labels, every)
    found = Results(task, every, true, results.renumbered(task, answers, trained.labels, every), probability)
    return replace(found, positive=1, why_positive=trained.why_positive) if task is Task.TWO_CLASSES else found
