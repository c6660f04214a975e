"""Whether a file is still that of its inputs, and if not, which step is due."""

from pathlib import Path

from knocklib.base.messages import KnockError, note
from knocklib.formats import bare_weights, features, model
from knocklib.formats.model import Model


def read_model(folder: Path, chosen: Path | None) -> Model:
    """The model that the user chose, or else the folder's own, with a word if that is out of date."""
    own = folder / "theta.npy"
    trained = bare_weights.read(chosen or own)
    if (chosen or own).resolve() == own.resolve() and _features_changed(folder, trained):
        note(f"note: the features in {folder} have changed since this model was trained; {model.STEP} is due")
    return trained


def _features_changed(folder: Path, trained: Model) -> bool:
    try:
        return features.read(folder).digest != trained.features.digest
    except KnockError:
        return False  # a model needs no features.txt beside it
