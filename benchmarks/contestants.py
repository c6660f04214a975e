"""Everything that is run, as whole processes, from a folder's raw text to labels for its test.txt."""

from collections.abc import Callable
from pathlib import Path

from benchmarks.corpora import TEST, TRAIN
from benchmarks.measure import Cost, in_turn, measured, step
from benchmarks.peers import read

TFIDF, NBSVM, FASTTEXT, VOWPAL_WABBIT = "scikit-learn TF-IDF", "scikit-learn NBSVM", "fastText", "Vowpal Wabbit"
PEERS = {TFIDF: "sklearn_tfidf", NBSVM: "sklearn_nbsvm", FASTTEXT: "fasttext", VOWPAL_WABBIT: "vowpal_wabbit"}


def cleared(folder: Path) -> Path:
    """Leave only the corpus, so that no run gains from an earlier one's cache or is scored on its answers."""
    for path in folder.iterdir():
        if path.is_file() and path.name not in (TRAIN, TEST):
            path.unlink()
    return folder


def by_scripts(features: str = "", training: str = "", trainer: str = "73") -> Callable[[Path], Cost]:
    def run(folder: Path) -> Cost:
        first = step(72, cleared(folder), *features.split())
        return in_turn(first, step(trainer, folder, *training.split()), step(76, folder, folder / TEST))

    return run


def by_api(recipe: str) -> Callable[[Path], Cost]:
    return lambda folder: measured("-m", "benchmarks.through_api", recipe, cleared(folder))


def by_peer(name: str, *save_as: Path) -> Callable[[Path], Cost]:
    return lambda folder: measured("-m", "benchmarks.peers", PEERS[name], cleared(folder), *save_as)


def predicted_in(folder: Path) -> list[str]:
    if (folder / "predicted.txt").exists():
        return [line.decode() for line in (folder / "predicted.txt").read_bytes().splitlines()]
    return [line.split(b"\t")[1].decode() for line in (folder / "result.txt").read_bytes().splitlines()]


def marks_in(folder: Path) -> list[bool]:
    """Whether each of the last run's answers is right."""
    return [true == guess for true, guess in zip(read(folder / TEST)[0], predicted_in(folder), strict=True)]


def percent(marks: list[bool]) -> float:
    return 100 * sum(marks) / len(marks)
