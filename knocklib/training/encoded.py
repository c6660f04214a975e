"""The sums behind recipe `pretrained`: its vectors as columns of X, and its two models as one theta.

No product uses BLAS, whose sums change with the number of threads.
"""

import math

import numpy as np

from knocklib.formats.tasks import Task
from knocklib.training.rows import Rows

LEAST_VARIANCE = 1e-3  # less is the rounding of texts that all say the same
WHITENED_FROM_CLASSES = 20  # it helps to tell many like topics apart, and harms a few classes of opinion


class Standardised:
    """An encoder's vectors all point much the same way. These columns are centred, with a mean squared length of 1."""

    def __init__(self, rows: Rows) -> None:
        self.centre = rows.vectors.mean(axis=0, dtype=float)
        columns = rows.vectors - self.centre.astype(np.float32)
        self.mixing = np.eye(len(self.centre), dtype=np.float32)  # from the centred vectors to the columns
        if rows.task is Task.MANY_CLASSES and rows.y.shape[1] >= WHITENED_FROM_CLASSES:
            self.mixing = whitening(columns[rows.order], rows.y[rows.order].argmax(axis=1))
            columns = np.einsum("md,de->me", columns, self.mixing)
        self.spread = np.float32(math.sqrt(_mean_squared_length(columns)))
        self.columns = columns / self.spread

    def theta(self, bias: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(1 + d, k) what gives the vectors themselves the scores that these give the columns."""
        weights = np.einsum("de,ek->dk", self.mixing, weights.astype(float)) / self.spread
        return np.vstack([bias - np.einsum("d,dk->k", self.centre, weights), weights])


def whitening(centred: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """(d, d) shrinks the directions in which the texts of one class differ, such as their length or politeness."""
    m, d = centred.shape
    sums = np.zeros((classes.max() + 1, d), np.float32)
    np.add.at(sums, classes, centred)
    within = centred - sums[classes] / np.bincount(classes).astype(np.float32)[classes, None]
    covariance = np.einsum("md,me->de", within, within) / (m * _mean_squared_length(centred))
    covariance += np.eye(d) / d  # the mean variance of a column, so that a direction without any is not blown up
    mixing = np.eye(d, dtype=np.float32)
    for i in range(d):  # Gram-Schmidt: scale each column to variance 1, and take it out of the later ones
        deviation = math.sqrt(covariance[i, i])
        shared = covariance[i, i + 1 :] / deviation
        mixing[:, i] /= deviation
        mixing[:, i + 1 :] -= np.outer(mixing[:, i], shared)
        covariance[i + 1 :, i + 1 :] -= np.outer(shared, shared)
    return mixing


def _mean_squared_length(vectors: np.ndarray) -> float:
    return max(math.fsum(np.einsum("md,md->m", vectors, vectors)) / len(vectors), LEAST_VARIANCE)


def scores(vectors: np.ndarray, theta: np.ndarray) -> np.ndarray:
    return theta[0] + np.einsum("md,dk->mk", vectors, theta[1:])


def added(prior: np.ndarray, trust: np.ndarray, of_vectors: np.ndarray, of_words: np.ndarray) -> np.ndarray:
    """The theta whose scores are the prior, plus what each of the two models adds to it, times its trust."""
    bias = prior + trust[0] * (of_vectors[0] - prior) + trust[1] * (of_words[0] - prior)
    return np.vstack([bias, trust[1] * of_words[1:], trust[0] * of_vectors[1:]])
