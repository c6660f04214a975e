"""The sums behind recipe `pretrained`: its vectors as columns of X, and its two models as one theta."""

import math

import numpy as np

LEAST_VARIANCE = 1e-3  # less is the rounding of texts that all say the same


class Standardised:
    """An encoder's vectors all point much the same way. These columns are centred, with a mean squared length of 1."""

    def __init__(self, vectors: np.ndarray) -> None:
        self.centre = vectors.mean(axis=0, dtype=float)
        self.spread = math.sqrt(max(1 - np.sum(self.centre**2), LEAST_VARIANCE))  # as each vector has length 1
        self.columns = (vectors - self.centre.astype(np.float32)) / self.spread

    def theta(self, bias: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(1 + d, k) what gives the vectors themselves the scores that these give the columns."""
        weights = weights.astype(float) / self.spread
        return np.vstack([bias - np.einsum("d,dk->k", self.centre, weights), weights])


def scores(vectors: np.ndarray, theta: np.ndarray) -> np.ndarray:
    return theta[0] + np.einsum("md,dk->mk", vectors, theta[1:])


def added(prior: np.ndarray, trust: np.ndarray, of_vectors: np.ndarray, of_words: np.ndarray) -> np.ndarray:
    """The theta whose scores are the prior, plus what each of the two models adds to it, times its trust."""
    bias = prior + trust[0] * (of_vectors[0] - prior) + trust[1] * (of_words[0] - prior)
    return np.vstack([bias, trust[1] * of_words[1:], trust[0] * of_vectors[1:]])
