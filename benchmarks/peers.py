"""The other classifiers, each from raw `LABEL text` files to predictions, as its best users would write it.

python -m benchmarks.peers NAME FOLDER [MODEL]     reads sentiment.txt and test.txt; writes predicted.txt, and MODEL
python -m benchmarks.peers NAME_each_label FOLDER  for several labels a text; writes chances.npy, (texts, labels)
python -m benchmarks.peers fasttext_on_stdin MODEL

Each peer imports only what it needs, so that its process pays for nothing else.
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

# The test texts' labels, and a way to save the model, which is no part of the race.
Answer = tuple[Sequence[str], Callable[[str], object]]

# fastText's own normalize_text. Vowpal Wabbit reserves `|` and `:`.
SPACED_MARKS, DROPPED_MARKS = (b"'", b".", b",", b"(", b")", b"!", b"?"), b'";:|'
LECTURE_MARKS = "“”¨«»®´·º½¾¿¡§£₤‘’"
THREADS = 2
MANY_CLASSES = 10  # past this fastText needs wider vectors
LARGE_CORPUS = 20_000  # from this many texts the 5 epochs of fastText's own benchmark suffice; fewer need 25


def read_bytes(path: Path) -> tuple[list[str], list[bytes]]:
    rows = [line.split(b" ", 1) for line in path.read_bytes().split(b"\n")[:-1]]
    return [label.decode() for label, _ in rows], [text for _, text in rows]


def read(path: Path) -> tuple[list[str], list[str]]:
    labels, texts = read_bytes(path)
    return labels, [text.decode() for text in texts]


def is_chinese(texts: Sequence[str]) -> bool:
    """A Chinese character takes three bytes."""
    opening = "".join(texts[:100])
    return len(opening.encode()) > 2 * len(opening)


def normalised(content: bytes) -> bytes:
    """Lower case, with spaces round a few marks and between Chinese characters: a whole file at once."""
    if is_chinese([content[:1000].decode(errors="ignore")]):
        content = " ".join(content.decode()).encode()
    content = content.lower().replace(b"<br />", b" ").translate(bytes.maketrans(DROPPED_MARKS, b"    "))
    for mark in SPACED_MARKS:
        content = content.replace(mark, b" " + mark + b" ")
    return content


def write_normalised(path: Path, starts: Sequence[str], texts: list[bytes]) -> str:
    """Write each text after its start, which is the peer's way to give a label."""
    lines = normalised(b"\n".join(texts)).split(b"\n")
    path.write_bytes(b"".join([b"%s %s\n" % (start.encode(), line) for start, line in zip(starts, lines, strict=True)]))
    return str(path)


def pickler(model: object) -> Callable[[str], object]:
    import pickle

    return lambda path: Path(path).write_bytes(pickle.dumps(model))


def tfidf(texts: Sequence[str]) -> Any:
    """Words and pairs, beside runs of letters. In Chinese a character is the word."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_union

    words = TfidfVectorizer(analyzer="char" if is_chinese(texts) else "word", ngram_range=(1, 2), sublinear_tf=True)
    return make_union(words, TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True))


def logistic(X: Any, y: Any, c: float = 2.0) -> Any:
    """A weight of C on every row is C, in words that no version of scikit-learn deprecates."""
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(solver="newton-cg").fit(X, y, sample_weight=c)


def fitted_svm(texts: Sequence[str], labels: Any) -> Any:
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    return make_pipeline(tfidf(texts), LinearSVC(C=0.5, random_state=0)).fit(texts, labels)


def fitted_logistic(texts: Sequence[str], labels: Any) -> Any:
    """For where probabilities are wanted."""
    from sklearn.pipeline import make_pipeline

    features = tfidf(texts)
    return make_pipeline(features, logistic(features.fit_transform(texts), labels))


def sklearn_tfidf(folder: Path) -> Answer:
    labels, texts = read(folder / "sentiment.txt")
    model = fitted_svm(texts, labels)
    return model.predict(read(folder / "test.txt")[1]), pickler(model)


def sklearn_nbsvm(folder: Path) -> Answer:
    """The lecture's trigram NBSVM; one class against the rest when there are more than two."""
    import re
    import string

    import numpy as np
    from sklearn.feature_extraction.text import CountVectorizer

    labels, texts = read(folder / "sentiment.txt")
    marks = re.escape(string.punctuation) + LECTURE_MARKS
    token = r"\S" if is_chinese(texts) else rf"[^\s{marks}]+|\S"
    counter = CountVectorizer(token_pattern=token, ngram_range=(1, 3), max_features=800_000)
    X = counter.fit_transform(texts).sign()
    classes, y = np.unique(labels, return_inverse=True)
    weights, biases = np.zeros((X.shape[1], len(classes))), np.zeros(len(classes))
    for k in [1] if len(classes) == 2 else range(len(classes)):
        p, q = (1 + np.asarray(X[rows].sum(axis=0)).ravel() for rows in (y == k, y != k))
        r = np.log((p / p.sum()) / (q / q.sum()))
        fit = logistic(X.multiply(r).tocsr(), y == k, c=0.1)
        weights[:, k], biases[k] = fit.coef_[0] * r, fit.intercept_[0]
    scores = counter.transform(read(folder / "test.txt")[1]).sign() @ weights + biases
    return classes[scores.argmax(axis=1)], pickler((counter, weights[:, weights.any(axis=0)], biases))


def fitted_fasttext(folder: Path, starts: Sequence[str], texts: list[bytes], **changes: object) -> Any:
    from fasttext import train_supervised

    settings = {
        "dim": 100 if len(set(starts)) > MANY_CLASSES else 10,
        "epoch": 5 if len(texts) >= LARGE_CORPUS else 25,
        "lr": 0.5,
    }
    path = write_normalised(folder / "fasttext.txt", starts, texts)
    return train_supervised(path, wordNgrams=2, thread=THREADS, verbose=0, **(settings | changes))


def fasttext_labels(model: Any, content: bytes) -> list[str]:
    return [found[0].removeprefix("__label__") for found in model.predict(normalised(content).decode().split("\n"))[0]]


def fasttext(folder: Path) -> Answer:
    labels, texts = read_bytes(folder / "sentiment.txt")
    model = fitted_fasttext(folder, [f"__label__{label}" for label in labels], texts)
    return fasttext_labels(model, b"\n".join(read_bytes(folder / "test.txt")[1])), model.save_model


def fasttext_on_stdin(path: Path) -> None:
    from fasttext import load_model

    print("\n".join(fasttext_labels(load_model(str(path)), sys.stdin.buffer.read().removesuffix(b"\n"))))


def vowpal_wabbit(folder: Path) -> Answer:
    """One pass with bigrams, for labels +1 and -1."""
    from vowpalwabbit import Workspace

    (labels, texts), (_, new) = read_bytes(folder / "sentiment.txt"), read_bytes(folder / "test.txt")
    train = write_normalised(folder / "vw.train", [f"{int(label)} |" for label in labels], texts)
    test = write_normalised(folder / "vw.test", ["|"] * len(new), new)
    model, scores = folder / "vw.model", folder / "vw.scores"
    learn = ["--loss_function", "logistic", "--ngram", "2", "-b", "22"]
    Workspace(arg_list=["-d", train, "-f", str(model), "--quiet", *learn]).finish()
    Workspace(arg_list=["-d", test, "-i", str(model), "-t", "-p", str(scores), "--quiet"]).finish()
    return ["+1" if float(score) > 0 else "-1" for score in scores.read_bytes().split()], model.rename


def label_matrix(label_lists: list[str], names: list[str]) -> Any:
    """(texts, names) of booleans, from a JSON list for each text."""
    import json

    import numpy as np

    return np.array([[name in labels for name in names] for labels in map(json.loads, label_lists)])


def label_names(label_lists: list[str]) -> list[str]:
    import json

    return sorted({name for labels in set(label_lists) for name in json.loads(labels)})


def sklearn_each_label(folder: Path) -> None:
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np
    from threadpoolctl import threadpool_limits

    labels, texts = read(folder / "sentiment.txt")
    features = tfidf(texts)
    X, new = features.fit_transform(texts), features.transform(read(folder / "test.txt")[1])
    with threadpool_limits(1), ThreadPoolExecutor(THREADS) as pool:
        fits = list(pool.map(lambda y: logistic(X, y), label_matrix(labels, label_names(labels)).T))
    np.save(folder / "chances.npy", np.column_stack([fit.predict_proba(new)[:, 1] for fit in fits]))


def fasttext_each_label(folder: Path) -> None:
    import json

    import numpy as np

    labels, texts = read_bytes(folder / "sentiment.txt")
    starts = [" ".join(f"__label__{name}" for name in json.loads(names)) for names in labels]
    model = fitted_fasttext(folder, starts, texts, loss="ova")
    new = normalised(b"\n".join(read_bytes(folder / "test.txt")[1])).decode().split("\n")
    chances = [dict(zip(*answer, strict=True)) for answer in zip(*model.predict(new, k=-1), strict=True)]
    marks = [f"__label__{name}" for name in label_names(labels)]
    np.save(folder / "chances.npy", [[found.get(mark, 0) for mark in marks] for found in chances])


def main(name: str, place: str, model: str | None = None) -> None:
    others = {job.__name__: job for job in (fasttext_on_stdin, sklearn_each_label, fasttext_each_label)}
    if name in others:
        others[name](Path(place))
        return
    peers = {peer.__name__: peer for peer in (sklearn_nbsvm, sklearn_tfidf, fasttext, vowpal_wabbit)}
    predicted, save = peers[name](Path(place))
    Path(place, "predicted.txt").write_text("".join(f"{label}\n" for label in predicted), "utf-8")
    if model:
        save(model)


if __name__ == "__main__":
    main(*sys.argv[1:])
