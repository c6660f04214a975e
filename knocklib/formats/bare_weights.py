"""Weights alone, as np.save writes them, made into a model by the files beside them."""

from pathlib import Path

import numpy as np

from knocklib.base.messages import KnockError
from knocklib.formats import features, model
from knocklib.formats.model import STEP, Model
from knocklib.formats.tasks import Task


def read(path: Path) -> Model:
    """A whole model, or one put together round weights alone."""
    try:
        return model.read(path)
    except model.OnlyWeightsError:
        folder = path.parent
        if (folder / "features.json").exists() or not (folder / "features.txt").exists():
            raise
    theta, chosen = np.load(path), features.read_tutorial(folder)
    if theta.shape != (chosen.vocabulary.size + 1,) or theta.dtype != np.float64 or not model.is_in_range(theta):
        raise KnockError(f"{path} does not fit the {chosen.vocabulary.size:,} features beside it; run {STEP}")
    trainer = STEP.removesuffix(".py")
    return Model(
        theta, Task.TWO_CLASSES, ["-1", "+1"], trainer, {}, chosen, None, why_positive="it is the larger number"
    )
