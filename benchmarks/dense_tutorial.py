"""The tutorial's way to do step 73, for comparison: a dense matrix, filled word by word.

python -m benchmarks.dense_tutorial FOLDER      after step 72 with --recipe knock; writes dense.npy
"""

import sys
from pathlib import Path

import numpy as np
from snowballstemmer.english_stemmer import EnglishStemmer


def lines(path: Path) -> list[str]:
    return path.read_bytes().decode().split("\n")[:-1]


def main(folder: Path) -> None:
    column = {name: index for index, name in enumerate(lines(folder / "features.txt"), 1)}
    stop_words, stemmer = set(lines(folder / "stopwords.txt")), EnglishStemmer()
    rows = [line.split(" ") for line in lines(folder / "sentiment.txt")]
    X, y = np.zeros((len(rows), 1 + len(column))), np.array([label == "+1" for label, *_ in rows], float)
    X[:, 0] = 1
    for row, (_, *words) in enumerate(rows):
        for word in map(str.strip, words):
            if word.lower() not in stop_words:
                X[row, column.get(stemmer.stemWord(word), 0)] = 1
    theta = np.zeros(X.shape[1])
    for _ in range(1000):
        theta -= 6.0 * (1 / (1 + np.exp(-X.dot(theta))) - y).dot(X) / len(y)
    np.save(folder / "dense.npy", theta)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
