"""Two errors of a forecast, and the simple forecast that a model has to beat."""

import numpy as np

from saleslib.extra import pl
from saleslib.roles import Roles


def rmspe(actual: np.ndarray, forecast: np.ndarray) -> float:
    """Kaggle's score: the root mean square of (actual - forecast) / actual. It has to pass over the zeros."""
    counted = actual > 0
    return float(np.sqrt(np.mean((1 - forecast[counted] / actual[counted]) ** 2))) if counted.any() else np.nan


def wape(actual: np.ndarray, forecast: np.ndarray) -> float:
    """The sum of the absolute errors over the sum of the actual values. Zeros count."""
    return float(np.abs(actual - forecast).sum() / actual.sum()) if actual.any() else np.nan


def median_forecast(train: pl.DataFrame, rows: pl.DataFrame, roles: Roles) -> np.ndarray:
    """The median of the training rows with the same group, weekday and first event, or failing that of all."""
    medians = train.group_by(roles.baseline).agg(pl.col(roles.target).median())
    forecast = rows.select(roles.baseline).join(medians, on=roles.baseline, how="left", maintain_order="left")
    return forecast[roles.target].fill_null(train[roles.target].median()).to_numpy()
