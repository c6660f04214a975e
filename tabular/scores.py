"""Kaggle's score, and the simple forecast that a model has to beat."""

import numpy as np

from tabular.extra import pl
from tabular.roles import Roles


def rmspe(actual: np.ndarray, forecast: np.ndarray) -> float:
    """The root mean square of (actual - forecast) / actual."""
    return float(np.sqrt(np.mean((1 - forecast / actual) ** 2)))


def median_forecast(train: pl.DataFrame, rows: pl.DataFrame, roles: Roles) -> np.ndarray:
    """The median of the training rows with the same group, weekday and first event, or failing that of all."""
    medians = train.group_by(roles.baseline).agg(pl.col(roles.target).median())
    forecast = rows.select(roles.baseline).join(medians, on=roles.baseline, how="left", maintain_order="left")
    return forecast[roles.target].fill_null(train[roles.target].median()).to_numpy()
