"""What step 75 needs to show a model, whether alone or beside another."""

import json
from typing import Any

import numpy as np

from knocklib.formats.model import Model
from knocklib.formats.tasks import Task

SAMPLE_STEP = 64  # `largest` first sorts one value in this many


def largest(values: np.ndarray, most: int) -> np.ndarray:
    """The indices of the largest values above 0, the largest first. Of equal ones, the earliest win."""
    sample = np.sort(
        values[::SAMPLE_STEP]
    )  # whatever misses a sample's top cannot be in the whole's, so few need sorting
    cut_off = sample[-most] if most <= len(sample) else 0
    found = np.flatnonzero(values >= cut_off if cut_off > 0 else values > 0)
    return found[np.argsort(-values[found], kind="stable")[:most]]


def centred(weights: np.ndarray) -> np.ndarray:
    """Softmax ignores whatever a feature adds to every class alike."""
    return weights - weights.mean(axis=1, keepdims=True)


def shown_names(trained: Model, columns: np.ndarray) -> list[str]:
    return [name.replace("\t", ": ") for name in trained.features.names(columns)]


def settings_in(trained: Model) -> dict[str, Any]:
    """All that a model holds beside its classes, features and weights."""
    return {
        **{
            f"step 72 --{name.replace('_', '-')}": value for name, value in trained.features.settings.as_flags().items()
        },
        "encoder's revision": trained.features.encoder and trained.features.encoder.revision,
        "features.txt edited": trained.features.edited,
        "trainer": trained.trainer,
        **{f"step 73 --{name.replace('_', '-')}": value for name, value in trained.settings.items() if value != []},
        "positive class": trained.labels[1] if trained.task is Task.TWO_CLASSES else None,
        **{f"threshold of {label}": value for label, value in zip(trained.labels, trained.thresholds, strict=False)},
        "counts repeats": trained.counts,
        "mean length": trained.mean_length,
    }


def spelled(setting: Any) -> str:
    return "unset" if setting is None else setting if isinstance(setting, str) else json.dumps(setting)
