"""Our own classifier, called as the peers are: one process from raw files to predictions.

python -m benchmarks.through_api RECIPE FOLDER    reads sentiment.txt and test.txt; writes predicted.txt
"""

import sys
from pathlib import Path

from benchmarks.peers import read
from sentiment_knocks import TextClassifier


def main(recipe: str, place: str) -> None:
    labels, texts = read(Path(place, "sentiment.txt"))
    predicted = TextClassifier(recipe=recipe).fit(texts, labels).predict(read(Path(place, "test.txt"))[1])
    Path(place, "predicted.txt").write_text("".join(f"{label}\n" for label in predicted), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
