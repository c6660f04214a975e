"""The other classifiers, each from raw `LABEL text` files to predictions, as its users would write it.

python -m benchmarks.peers NAME FOLDER      reads sentiment.txt and test.txt, writes result.txt
"""

import pickle
import re
import string
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

LECTURE_MARK = re.compile(f"([{re.escape(string.punctuation)}“”¨«»®´·º½¾¿¡§£₤‘’])")
# fastText and Vowpal Wabbit only split at spaces. The latter reserves `|` and `:`.
TOKEN = re.compile(r"[\u4e00-\u9fff]|[\w']+|[^\s|:]")


def read(path: Path) -> tuple[list[str], list[str]]:
    with open(path, encoding="utf-8", newline="\n") as file:
        rows = [line.rstrip("\n").split(" ", 1) for line in file]
    return [label for label, _ in rows], [text for _, text in rows]


def lecture_tokens(text: str) -> list[str]:
    return LECTURE_MARK.sub(r" \1 ", text).split()


def spaced(text: str) -> str:
    return " ".join(TOKEN.findall(text.lower()))


def fitted_nbsvm(labels: list[str], texts: list[str]) -> tuple[Any, Any, Any, Any]:
    """The lecture's trigram NBSVM; one class against the rest when there are more than two."""
    import numpy as np
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression

    vectoriser = CountVectorizer(tokenizer=lecture_tokens, token_pattern=None, ngram_range=(1, 3), max_features=800_000)
    X = vectoriser.fit_transform(texts).sign()
    classes, y = np.unique(labels, return_inverse=True)
    weights, biases = [], []
    for k in range(len(classes) == 2, len(classes)):
        p, q = (1 + np.asarray(X[rows].sum(axis=0)).ravel() for rows in (y == k, y != k))
        r = np.log((p / p.sum()) / (q / q.sum()))
        fit = LogisticRegression(C=0.1, solver="liblinear", dual=True, random_state=0).fit(
            X.multiply(r).tocsr(), y == k
        )
        weights.append(fit.coef_[0] * r)
        biases.append(fit.intercept_[0])
    return vectoriser, classes, np.array(weights).T, np.array(biases)


def nbsvm_labels(fitted: tuple[Any, Any, Any, Any], texts: list[str]) -> Sequence[str]:
    vectoriser, classes, weights, biases = fitted
    scores = vectoriser.transform(texts).sign() @ weights + biases
    return list(classes[scores.argmax(axis=1) if len(classes) > 2 else (scores[:, 0] > 0).astype(int)])


def sklearn_nbsvm(labels: list[str], texts: list[str], new: list[str], folder: Path) -> Sequence[str]:
    return nbsvm_labels(fitted_nbsvm(labels, texts), new)


def sklearn_tfidf(labels: list[str], texts: list[str], new: list[str], folder: Path) -> Sequence[str]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    pipeline = make_pipeline(make_union(words, characters), LinearSVC(C=0.5, random_state=0))
    return list(pipeline.fit(texts, labels).predict(new))


def fasttext(labels: list[str], texts: list[str], new: list[str], folder: Path) -> Sequence[str]:
    from fasttext import train_supervised

    path = folder / "fasttext.txt"
    path.write_text("".join(f"__label__{y} {spaced(text)}\n" for y, text in zip(labels, texts, strict=True)), "utf-8")
    # Many classes need wider vectors, and a small corpus more epochs.
    dim, epoch = 10 if len(set(labels)) <= 10 else 100, 10 if len(texts) > 20_000 else 25
    trained = train_supervised(str(path), wordNgrams=2, lr=0.5, epoch=epoch, dim=dim, thread=2, verbose=0)
    return [found[0].removeprefix("__label__") for found in trained.predict(list(map(spaced, new)))[0]]


def vowpal_wabbit(labels: list[str], texts: list[str], new: list[str], folder: Path) -> Sequence[str]:
    """One pass with bigrams, for labels +1 and -1."""
    from vowpalwabbit import Workspace

    train, test, model, scores = (str(folder / f"vw.{name}") for name in ("train", "test", "model", "scores"))
    Path(train).write_text("".join(f"{int(y)} | {spaced(t)}\n" for y, t in zip(labels, texts, strict=True)), "utf-8")
    Path(test).write_text("".join(f"| {spaced(text)}\n" for text in new), "utf-8")
    learn = ["--loss_function", "logistic", "--ngram", "2", "-b", "24"]
    Workspace(arg_list=["-d", train, "-f", model, "--quiet", *learn]).finish()
    Workspace(arg_list=["-d", test, "-i", model, "-t", "-p", scores, "--quiet"]).finish()
    return ["+1" if float(score) > 0 else "-1" for score in Path(scores).read_text().split()]


PEERS: dict[str, Callable[[list[str], list[str], list[str], Path], Sequence[str]]] = {
    peer.__name__: peer for peer in (sklearn_nbsvm, sklearn_tfidf, fasttext, vowpal_wabbit)
}


def main(name: str, folder: Path) -> None:
    if name == "save_nbsvm":
        (folder / "nbsvm.pickle").write_bytes(pickle.dumps(fitted_nbsvm(*read(folder / "sentiment.txt"))))
    elif name == "nbsvm_on_stdin":
        fitted = pickle.loads((folder / "nbsvm.pickle").read_bytes())
        print("\n".join(nbsvm_labels(fitted, sys.stdin.buffer.read().decode().split("\n")[:-1])))
    else:
        true, new = read(folder / "test.txt")
        predicted = PEERS[name](*read(folder / "sentiment.txt"), new, folder)
        (folder / "result.txt").write_text(
            "".join(f"{a}\t{b}\n" for a, b in zip(true, predicted, strict=True)), "utf-8"
        )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
