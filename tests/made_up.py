"""Small seeded corpora, and the steps run on them in this process."""

import random

import numpy as np

import knock71_stopwords
import knock72_features
import knock73_train
from knocklib.formats import corpus, model


def reviews(count=120, classes=("-1", "+1"), seed=0, shares=None):
    """Texts of filler words, with a few that belong to the text's class and one that may belong to another."""
    chance = random.Random(seed)
    rows = []
    for index in range(count):
        k = index % len(classes) if shares is None else int(index >= shares * count)
        words = [f"w{chance.randrange(40)}" for _ in range(chance.randint(2, 8))]
        words += [f"c{k}x{chance.randrange(6)}" for _ in range(2)] + [f"c{chance.randrange(len(classes))}x0"]
        chance.shuffle(words)
        rows.append((classes[k], " ".join(words)))
    return rows


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(corpus.as_line(label, text) for label, text in rows).encode())
    return path


def run(script, folder, *args):
    return script.main(["--dir", str(folder), *map(str, args)])


def featurised(folder, rows, *args):
    write(folder / "sentiment.txt", rows)
    assert run(knock71_stopwords, folder) == 0
    assert run(knock72_features, folder, *(args or ("--recipe", "best"))) == 0
    return folder


def trained(folder, *args):
    assert run(knock73_train, folder, *args) == 0
    return model.read(folder / "theta.npy")


def accuracy(found, rows):
    scores = found.scores([text.encode() for _, text in rows])
    chosen = scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(int)
    return np.mean([found.labels[k] == label for k, (label, _) in zip(chosen, rows, strict=True)])


def dense(X):
    result = np.zeros((len(X), X.width))
    np.add.at(result, (np.repeat(np.arange(len(X)), X.lengths), X.columns), 1)
    return result


def weights_by_name(found):
    return dict(zip(["", *found.features.vocabulary.names()], found.theta.tolist(), strict=True))


# Spelled out, so that the tests hold whatever the scripts' defaults are edited to.
DESCENT = ("--learning-rate", 0.05, "--iterations", 4, "--batch-size", 8, "--steps", "adagrad", "--c", 0.1)
NBPLUS = ("--model", "nbplus", *DESCENT)
TUTORIAL_FEATURES = ("--recipe", "knock", "--ngrams", 1, "--min-count", 6, "--stopwords")
TUTORIAL = ("--model", "logistic", "--learning-rate", 6, "--iterations", 1000, "--steps", "fixed")
