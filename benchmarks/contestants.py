"""The corpora, and everything that is run on them from raw text to result.txt."""

from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import Cost, corpora, in_turn, measured, step
from knocklib.training.examples import CACHE

# Step 70's source, under KNOCK_CORPORA, and its flags. Those without a test half are cross-validated.
CORPORA = {
    "IMDB": ["aclImdb.tar.gz"],
    "polarity": ["rt-polaritydata"],
    "CR": ["cr"],
    "Subj": ["subj"],
    "MPQA": ["mpqa"],
    "waimai": ["waimai/waimai_10k.csv"],
    "TREC": ["trec", "--coarse", "--encoding", "latin-1"],
    "Banking77": ["banking77"],
    "SST-5": ["sst5"],
}


def built(name: str, work: Path) -> Path:
    """A folder with the corpus's sentiment.txt, and its test.txt if it has one."""
    folder = work / name
    if not folder.exists():
        source, *flags = CORPORA[name]
        step(70, folder, corpora() / source, *flags)
    return folder


def ours(features: str, training: str = "", trainer: str = "73") -> Callable[[Path], Cost]:
    def run(folder: Path) -> Cost:
        for name in (CACHE, "features.txt", "features.json", "theta.npy"):
            (folder / name).unlink(missing_ok=True)
        first = step(72, folder, *features.split())
        return in_turn(first, step(trainer, folder, *training.split()), step(76, folder, folder / "test.txt"))

    return run


def peer(name: str) -> Callable[[Path], Cost]:
    return lambda folder: measured("-m", "benchmarks.peers", name, folder)


CONTESTANTS = {
    "default": ours(""),
    "`fast`": ours("--recipe fast"),
    "`lecture`, `nbsvm`": ours("--recipe lecture", "--model nbsvm"),
    "`lecture`, `logistic`, words": ours("--recipe lecture --ngrams 1", "--model logistic"),
    "`lecture`, `logistic`": ours("--recipe lecture", "--model logistic"),
    "`lecture`, `nb`": ours("--recipe lecture", "--model nb"),
    "`lecture`, DotProdNB": ours("--recipe lecture", trainer="73b"),
    "scikit-learn TF-IDF": peer("sklearn_tfidf"),
    "scikit-learn NBSVM": peer("sklearn_nbsvm"),
    "fastText": peer("fasttext"),
    "Vowpal Wabbit": peer("vowpal_wabbit"),
}


def results_in(folder: Path) -> list[list[str]]:
    return [line.split("\t") for line in (folder / "result.txt").read_text("utf-8").split("\n")[:-1]]


def accuracy(results: list[list[str]]) -> float:
    return 100 * sum(row[0] == row[1] for row in results) / len(results)
