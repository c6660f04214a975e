"""What a model says of some texts, as Python values, as lines of text and as JSON."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from knocklib.formats import labels, results
from knocklib.formats.tasks import Task
from knocklib.scoring import choice, explanation
from knocklib.scoring.explanation import Explanation


@dataclass(frozen=True)
class Predictions:
    task: Task
    labels: list[str]
    probabilities: np.ndarray  # (m, K)
    chosen: np.ndarray  # see `choice.chosen`
    top: np.ndarray | None = None  # see `choice.likeliest`
    reasons: list[list[Explanation]] | None = None  # see `explanation.of_answers`

    def answers(self) -> list[tuple[Any, Any]]:
        """Each text's label and its probability, or of several labels, a list of each.

        Where no class reaches the threshold, they are None and the likeliest's probability.
        """
        if self.task is Task.SEVERAL_LABELS:
            return [self._named(row, np.flatnonzero(is_given)) for row, is_given in enumerate(self.chosen)]
        names = np.array([*self.labels, None], object)[self.chosen]
        return list(zip(names.tolist(), choice.probability_of(self.chosen, self.probabilities).tolist(), strict=True))

    def top_answers(self) -> list[list[tuple[str, float]]]:
        """Each text's likeliest labels with their probabilities; empty unless they were asked for."""
        if self.top is None:
            return []
        return [list(zip(*self._named(row, numbers), strict=True)) for row, numbers in enumerate(self.top)]

    def as_text(self) -> list[str]:
        """`label<TAB>probability` for each text, as in result.txt, and under it any explanation."""
        fields = {label: labels.as_field(label) for label in self.labels}
        if self.top is not None:
            lines = ["\t".join(f"{fields[label]}\t{chance!r}" for label, chance in top) for top in self.top_answers()]
        elif self.task is Task.SEVERAL_LABELS:
            lines = [f"{_json(names)}\t{_json(chances)}" for names, chances in self.answers()]
        else:
            no_answer = results.no_answer_among(self.labels)
            lines = [f"{fields.get(label, no_answer)}\t{chance!r}" for label, chance in self.answers()]
        for row, reasons in enumerate(self.reasons or []):
            lines[row] = "\n".join([lines[row], *map(explanation.as_text, reasons)])
        return lines

    def as_json(self) -> list[str]:
        is_several = self.task is Task.SEVERAL_LABELS
        keys = ("labels", "probabilities") if is_several else ("label", "probability")
        objects = [dict(zip(keys, answer, strict=True)) for answer in self.answers()]
        for row, top in enumerate(self.top_answers()):
            objects[row]["top"] = [{"label": label, "probability": chance} for label, chance in top]
        for row, reasons in enumerate(self.reasons or []):
            objects[row] |= {"explanations": reasons} if is_several else reasons[0]
        return list(map(_json, objects))

    def _named(self, row: int, numbers: np.ndarray) -> tuple[list[str], list[float]]:
        return [self.labels[number] for number in numbers], self.probabilities[row, numbers].tolist()


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
