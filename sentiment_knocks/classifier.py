"""Steps 72, 73 and 74 without their files."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

import knock72_features
import knock73_train
import knock74_predict
from knocklib.base import messages
from knocklib.formats import bare_weights
from knocklib.formats.model import Model
from knocklib.formats.tasks import Task
from knocklib.scoring import choice
from knocklib.scoring.predictions import Predictions
from knocklib.training import near_copies, training_set
from sentiment_knocks import inputs, keywords, targets
from sentiment_knocks.estimator import Estimator, not_fitted
from sentiment_knocks.inputs import InputError

LABELS, REASONS = knock74_predict.Params(), knock74_predict.Params(explain=True)


class TextClassifier(Estimator):
    """A linear text classifier, and a scikit-learn estimator.

        model = TextClassifier().fit(["a warm film", "a dull film"], ["good", "bad"])
        model.predict(["so warm"])

    X is texts: a list, a generator, or a column of numpy, pandas, polars or Arrow. y has a string, an integer or a
    boolean for each; or for several labels a text, a list for each, or a matrix of 0 and 1.

    The keywords are the parameters of steps 72 and 73. One that is left at None follows the recipe and the corpus.

    """

    __doc__ = (__doc__ or "") + keywords.described().lstrip()

    classes_: np.ndarray  # sorted, or in the order of a matrix's columns; the columns of every result follow it
    model_: Model  # as theta.npy holds it

    def fit(self, X: Iterable[str], y: Iterable[Any], sample_weight: Iterable[float] | None = None) -> Self:
        """Choose the features and learn their weights. A row whose weight is 0 is left out."""
        with self._as_library():
            feature_params, training_params = keywords.for_scripts(self.get_params())
            stop_words = keywords.stop_words(self.stopwords)
            texts = inputs.texts_of(X)
            given = targets.read(y, len(texts))
            rows, weights = targets.as_corpus(texts, given), None
            if sample_weight is not None:
                weights = inputs.weights_of(sample_weight, len(texts))
                rows, weights = rows.subset(weights > 0), weights[weights > 0]
            targets.check_learnable(rows)

            groups = near_copies.groups(rows.texts, rows.text_ids)
            chosen, matrix = knock72_features.choose_features(
                rows.texts, feature_params, stop_words, len(rows.labels), groups
            )
            vectors = chosen.encoder.vectors(rows.texts) if chosen.encoder else None
            data = training_set.of(rows, chosen, matrix, groups, weights, vectors)
            trained = knock73_train.train(data, training_params)
        return self._holding(replace(trained, python_labels=given.python_labels()))

    def predict(self, X: Iterable[str]) -> Any:
        """An array of each text's label. For several labels a text, lists or a matrix, as `fit` was given."""
        chosen = self._predictions(X).chosen
        if self.model_.task is not Task.SEVERAL_LABELS:
            return self.classes_[self._columns.argsort()[chosen]]
        if matrix := self.model_.python_labels.get("matrix"):
            return chosen[:, self._columns].astype(bool if matrix == "bool" else int)
        return [self.classes_[is_given].tolist() for is_given in chosen[:, self._columns]]

    def predict_proba(self, X: Iterable[str]) -> np.ndarray:
        """(texts, classes) the probability of each of `classes_`."""
        return self._predictions(X).probabilities[:, self._columns]

    def decision_function(self, X: Iterable[str]) -> np.ndarray:
        """(texts, classes) the scores that give the probabilities. For two classes, the log-odds of `classes_[1]`."""
        with self._as_library():
            scores = self._fitted().scores(inputs.texts_of(X))
        if self.model_.task is Task.TWO_CLASSES:
            return scores[:, 0] if self._columns[1] == 1 else -scores[:, 0]
        return scores[:, self._columns]

    def score(self, X: Iterable[str], y: Iterable[Any], sample_weight: Iterable[float] | None = None) -> float:
        """The accuracy. With several labels, a text is right only if all of its labels are."""
        chosen = self._predictions(X).chosen
        weights = None if sample_weight is None else inputs.weights_of(sample_weight, len(chosen))
        return float(np.average(targets.are_right(chosen, targets.read(y, len(chosen)), self.model_), weights=weights))

    def explain(self, text: str) -> Any:
        """Why one text got its score: a dict in which the `bias` and the `features`' shares add up to the `score`.

        `score_of` is `classes_[1]` for two classes, and otherwise the likeliest. With several labels a text, the
        result is a list of such dicts, one for each label that the text is given, or else for the likeliest.
        """
        if not isinstance(text, str):
            raise InputError(f"explain takes one string, not {type(text).__name__}")
        trained = self._fitted()
        classes = {targets.name_of(label): label for label in self.classes_.tolist()}
        with self._as_library():
            if trained.task is Task.TWO_CLASSES:
                trained = choice.with_positive(trained, list(classes)[1])
            (reasons,) = knock74_predict.predict(trained, inputs.texts_of([text]), REASONS).reasons or []
        reasons = [why | {"score_of": classes[why["score_of"]]} for why in reasons]
        return reasons if trained.task is Task.SEVERAL_LABELS else reasons[0]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as a theta.npy, which the scripts read too. Nothing in it is pickled."""
        with self._as_library():
            bare_weights.write(Path(path), self._fitted(), by_step=False)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a theta.npy, from `save` or from the scripts, with the keywords that it was trained with."""
        os.stat(path)  # for Python's usual error if there is no such file
        classifier = cls()
        with classifier._as_library():
            trained = bare_weights.read(Path(path))
        return classifier.set_params(**keywords.of_model(trained))._holding(trained)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _holding(self, trained: Model) -> Self:
        self.model_, self.classes_ = trained, targets.classes_of(trained)
        self._columns = targets.places(map(targets.name_of, self.classes_.tolist()), trained.labels)  # the model's
        return self

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise not_fitted(self)
        return self.model_

    def _predictions(self, X: Iterable[str]) -> Predictions:
        with self._as_library():
            return knock74_predict.predict(self._fitted(), inputs.texts_of(X), LABELS)

    @contextlib.contextmanager
    def _as_library(self) -> Iterator[None]:
        """Run the scripts' functions quietly, and raise their failures in a caller's terms."""
        try:
            with messages.silenced(not self.verbose):
                yield
        except messages.KnockError as error:
            raise InputError(keywords.without_flags(str(error))) from None
