import contextlib
import unittest

import joblib
import made_up
import numpy as np
import pytest
import sklearn
from sklearn import metrics
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

from sentiment_knocks import TextClassifier

ROWS = made_up.reviews(classes=("no", "good"))  # the positive class sorts first
TEXTS, LABELS = [text for _, text in ROWS], [label for label, _ in ROWS]


def spelled(X):
    """Each row of numbers as words that say which thresholds it passes."""
    table = np.asarray(X, float)
    steps = np.arange(-12, 12, 0.5)
    return [
        " ".join(f"x{j}{'up' if x > step else 'down'}{k}" for j, x in enumerate(row) for k, step in enumerate(steps))
        for row in table.reshape(len(table), -1)
    ]


class OnNumbers(TextClassifier):
    """scikit-learn's checks feed tables of numbers, and would all be skipped for an estimator of text."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(spelled(X), y, sample_weight)

    def predict(self, X):
        return super().predict(spelled(X))

    def predict_proba(self, X):
        return super().predict_proba(spelled(X))

    def decision_function(self, X):
        return super().decision_function(spelled(X))

    def score(self, X, y, sample_weight=None):
        return super().score(spelled(X), y, sample_weight)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags = sklearn.utils.InputTags()
        tags.no_validation = True  # of numbers
        return tags


NOT_FOR_TEXT = {
    "check_estimator_sparse_tag",
    "check_estimator_sparse_array",
    "check_estimator_sparse_matrix",
    "check_array_api_input",
    "check_sample_weight_equivalence_on_dense_data",  # a repeated text counts once, by design
}


@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit")
def test_scikit_learns_own_checks():
    checks = estimator_checks.estimator_checks_generator(OnNumbers(recipe="fast", ngrams=1, min_count=1))
    for estimator, check in checks:
        if check.func.__name__ not in NOT_FOR_TEXT:
            with contextlib.suppress(unittest.SkipTest):  # one needs pandas
                check(estimator)


def test_a_clone_has_the_keywords_and_no_model():
    fitted = TextClassifier(ngrams=1, class_weight={"no": 2}).fit(TEXTS, LABELS)
    twin = clone(fitted)
    assert is_classifier(twin) and twin.get_params() == fitted.get_params()
    with pytest.raises(sklearn.exceptions.NotFittedError):
        twin.predict(TEXTS)


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "f1_macro"])
def test_scorers_agree_on_which_class_is_which(scoring):
    assert cross_val_score(TextClassifier(), TEXTS, LABELS, cv=2, scoring=scoring).min() > 0.85


def test_a_search_over_a_pipeline_in_two_processes(tmp_path):
    pd = pytest.importorskip("pandas")
    pipeline = make_pipeline(FunctionTransformer(pd.DataFrame.get, kw_args={"key": "text"}), TextClassifier())
    table = pd.DataFrame({"text": TEXTS, "other": 0})
    grid = {"textclassifier__max_features": np.array([1, 1000])}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(table, LABELS)
    assert search.best_params_ == {"textclassifier__max_features": 1000}
    joblib.dump(search, tmp_path / "search")
    for mode in (None, "r"):
        assert joblib.load(tmp_path / "search", mmap_mode=mode).score(table, LABELS) > 0.9


@pytest.mark.parametrize("routing", [False, True])
def test_calibration_with_weights(routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        calibrated = CalibratedClassifierCV(TextClassifier(), cv=2).fit(TEXTS, LABELS, sample_weight=np.ones(120))
    assert metrics.log_loss(LABELS, calibrated.predict_proba(TEXTS)) < 0.3


def test_a_matrix_of_labels_cross_validates():
    matrix = np.array([["c0x0" in text, label == "no"] for label, text in ROWS], int)
    probabilities = cross_val_predict(TextClassifier(), TEXTS, matrix, cv=2, method="predict_proba")
    assert metrics.roc_auc_score(matrix, probabilities) > 0.85
