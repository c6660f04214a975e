"""The numbered scripts as one Python class. It calls their own functions, and holds no maths."""

from sentiment_knocks.classifier import TextClassifier

__all__ = ["TextClassifier"]
