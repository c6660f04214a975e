"""The three kinds of task. Each has its own form of y, and its own number of scores a text."""

import enum

import numpy as np


class Task(enum.StrEnum):
    TWO_CLASSES = "two classes"  # y is (m,) of 0 and 1; one score, the positive class's, through the sigmoid
    MANY_CLASSES = "many classes"  # y is (m,) of class numbers; a score for each class, through softmax
    SEVERAL_LABELS = "several labels"  # y is (m, K) of booleans; a score for each label, each through the sigmoid

    @staticmethod
    def of_classes(count: int) -> "Task":
        """The task of texts that have one label each."""
        return Task.TWO_CLASSES if count == 2 else Task.MANY_CLASSES

    def scored(self, labels: list[str]) -> list[str]:
        """The labels that have a score, and so a column of theta."""
        return labels[1:] if self is Task.TWO_CLASSES else labels

    def targets(self, y: np.ndarray, labels: int) -> np.ndarray:
        """(m, k) True where a text has the label of that score."""
        if self is Task.SEVERAL_LABELS:
            return y
        if self is Task.TWO_CLASSES:
            return y[:, None] == 1
        return y[:, None] == np.arange(labels)
