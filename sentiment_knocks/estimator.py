"""What scikit-learn asks of an estimator, met without depending on it."""

import sys
from typing import Any, Self

from sentiment_knocks.inputs import InputError
from sentiment_knocks.keywords import FIELDS, Keywords


class Estimator(Keywords):
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Every keyword, with its value."""
        return {name: getattr(self, name) for name in FIELDS}

    def set_params(self, **keywords: Any) -> Self:
        """Change keywords, for the next `fit`."""
        if unknown := sorted(keywords.keys() - FIELDS.keys()):
            raise InputError(f"there is no parameter {unknown[0]!r}; choose from {', '.join(FIELDS)}")
        vars(self).update(keywords)
        return self

    def __repr__(self) -> str:
        shown = {name: repr(value) for name, value in self.get_params().items()}
        changed = [f"{name}={value}" for name, value in shown.items() if value != repr(FIELDS[name].default)]
        return f"{type(self).__name__}({', '.join(changed)})"

    # Only scikit-learn calls the rest, so it is there to be imported.

    _estimator_type = "classifier"  # its tags, before version 1.6

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(multi_label=True),
            input_tags=InputTags(one_d_array=True, two_d_array=False, string=True),
        )

    def get_metadata_routing(self) -> Any:
        """With scikit-learn's routing switched on, `fit` and `score` take any `sample_weight` that is passed."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.fit.add_request(param="sample_weight", alias=True)
        request.score.add_request(param="sample_weight", alias=True)
        return request


class NotFittedError(ValueError, AttributeError):
    """Stands in for scikit-learn's in a program that has not imported it."""


def not_fitted(estimator: Estimator) -> Exception:
    kind = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", NotFittedError)
    return kind(f"this {type(estimator).__name__} is not fitted yet; call fit, or use {type(estimator).__name__}.load")
