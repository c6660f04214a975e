"""Time predictions from Python, one text at a time and many at once, and weigh a long run of single calls.

Example KNOCK_CORPORA=~/corpora python -m benchmarks.calls --calls 100000
"""

import itertools
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks import corpora, peers
from benchmarks.measure import WORK, measured, print_rows
from knocklib.cli import Checked, param, run_step
from sentiment_knocks import TextClassifier

Predict = Callable[[list[str]], object]
AT_ONCE = 100_000
REPEATS = 3

# Each text has a word that no earlier one had, which is what would swell a cache.
SINGLE_CALLS = """
import sys
from sentiment_knocks import TextClassifier
model, letters = TextClassifier.load(sys.argv[1]), str.maketrans("0123456789", "abcdefghij")
for call in range(int(sys.argv[2])):
    model.predict([f"a warm and {str(call).translate(letters)} film"])
"""


@dataclass(frozen=True)
class Params(Checked):
    corpus: str = param("polarity", "to train on and to label", choices=tuple(corpora.CORPORA))
    calls: int = param(1_000_000, "single calls in the run whose memory is weighed", at_least=10, metavar="N")


def peers_fitted(texts: list[str], labels: list[str]) -> dict[str, Predict]:
    words_alone = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC(C=0.5))
    fasttext = peers.fitted_fasttext(WORK, [f"__label__{label}" for label in labels], [text.encode() for text in texts])
    return {
        "scikit-learn TF-IDF, words and letters": peers.fitted_svm(texts, labels).predict,
        "scikit-learn TF-IDF, words alone": words_alone.fit(texts, labels).predict,
        "fastText": lambda texts: peers.fasttext_labels(fasttext, "\n".join(texts).encode()),
    }


def seconds(predict: Predict, texts: list[str]) -> float:
    began = time.perf_counter()
    predict(texts)
    return time.perf_counter() - began


def run(params: Params) -> None:
    train, test = corpora.halves(params.corpus, WORK)
    texts, labels, unseen = [text for _, text in train], [label for label, _ in train], [text for _, text in test]
    default, fast = TextClassifier().fit(texts, labels), TextClassifier(recipe="fast").fit(texts, labels)
    contestants = {"default": default.predict, "`fast`": fast.predict, **peers_fitted(texts, labels)}
    many = list(itertools.islice(itertools.cycle(unseen + texts), AT_ONCE))

    rows = {}
    for name, predict in contestants.items():
        one = statistics.median(seconds(predict, [text]) for text in unseen)
        batch = statistics.median(seconds(predict, many) for _ in range(REPEATS))
        rows[name] = {"One text": f"{1e6 * one:,.0f} µs", f"{AT_ONCE:,} at once": f"{batch:.3g} s"}
    print_rows("`predict`", rows)

    default.save(WORK / "calls.npy")
    peaks = {
        f"{calls:,}": {"Peak memory": f"{measured('-c', SINGLE_CALLS, WORK / 'calls.npy', calls).megabytes:.0f} MB"}
        for calls in (params.calls // 10, params.calls)
    }
    print_rows("Single calls", peaks)


if __name__ == "__main__":
    sys.exit(run_step(Params, run, None))
