"""Rank the settings that step 78 tried, and say which of their differences are within chance."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from knocklib.formats.results import Results
from knocklib.formats.tasks import Task
from knocklib.scoring import metrics, report, significance
from knocklib.scoring.weights import spelled


class Trial(NamedTuple):
    settings: dict[str, Any]  # the values that were tried, by name
    found: Results


def ranked(trials: Sequence[Trial], groups: np.ndarray) -> list[dict[str, Any]]:
    """Each trial's settings and scores, the best first. Of equals, the one that was given first wins."""
    trials = sorted(trials, key=lambda trial: -metrics.main_score(trial.found))
    # Copies of a text are right or wrong together, so they are one piece of evidence.
    one_of_each = np.unique(groups, return_index=True)[1]
    best, entries = trials[0].found.subset(one_of_each), []
    for settings, found in trials:
        p = significance.p_value(best, found.subset(one_of_each))
        entries.append(
            {"settings": settings, "p": p, "within_chance": p >= significance.LEVEL} | metrics.summary(found)
        )
    return entries


def as_text(entries: list[dict[str, Any]], task: Task) -> str:
    """`ranked`, for people."""
    if task is Task.SEVERAL_LABELS:
        figures = {"micro_f1": "micro F1", "macro_f1": "macro F1"}
    else:
        figures = {"accuracy": "accuracy", "f1": "F1" if task is Task.TWO_CLASSES else "macro F1"}
    names = [name.replace("_", "-") for name in entries[0]["settings"]]
    rows = [[*names, *figures.values(), "against the best"]]
    for entry in entries:
        verdict = f"{'within chance' if entry['within_chance'] else 'worse'} (p = {entry['p']:.2g})"
        cells = [*map(spelled, entry["settings"].values()), *(f"{entry[name]:.6f}" for name in figures)]
        rows.append([*cells, "the best" if entry is entries[0] else verdict])
    return report.table(rows, "<" * len(names) + ">><")
