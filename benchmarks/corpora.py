"""The public corpora, each as a folder of `LABEL text` files that is made once and kept."""

import json
import random
from collections.abc import Iterable
from pathlib import Path

from benchmarks.measure import corpora, step
from benchmarks.peers import read

Rows = list[tuple[str, str]]  # label, text
TRAIN, TEST = "sentiment.txt", "test.txt"

# Step 70's source, under KNOCK_CORPORA, and its flags.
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
    "CLINC150": ["clinc150/data_full.json"],
}
FOLDS = 10


def built(name: str, work: Path) -> Path:
    """A folder with the corpus's sentiment.txt, and its test.txt if it has one."""
    folder = work / name
    if not (folder / TRAIN).exists():
        source, *flags = CORPORA[name]
        step(70, folder, corpora() / source, *flags)
    return folder


def rows_in(path: Path) -> Rows:
    return list(zip(*read(path), strict=True))


def written(folder: Path, train: Iterable[tuple[str, str]], test: Iterable[tuple[str, str]] = ()) -> Path:
    """Keep the rows in `folder`, unless it has them from an earlier run."""
    if not (folder / TRAIN).exists():
        folder.mkdir(parents=True, exist_ok=True)
        for name, rows in ((TEST, test), (TRAIN, train)):
            if content := "".join(f"{label} {text}\n" for label, text in rows):
                (folder / name).write_bytes(content.encode())
    return folder


def fold_of(rows: Rows, fold: int, folds: int) -> tuple[Rows, Rows]:
    """The rows to train on, and those to test on."""
    return [row for number, row in enumerate(rows) if number % folds != fold], rows[fold::folds]


def splits(name: str, work: Path) -> list[Path]:
    """The official split, or else plain folds over step 70's shuffle."""
    folder = built(name, work)
    if (folder / TEST).exists():
        return [folder]
    rows = rows_in(folder / TRAIN)
    return [written(folder / str(fold), *fold_of(rows, fold, FOLDS)) for fold in range(FOLDS)]


def halves(name: str, work: Path) -> tuple[Rows, Rows]:
    """The training and test rows of the corpus's first split."""
    folder = splits(name, work)[0]
    return rows_in(folder / TRAIN), rows_in(folder / TEST)


def drawn(rows: Rows, per_class: int, seed: int) -> Rows:
    """So many rows of each class, whatever order the rows came in."""
    by_class: dict[str, Rows] = {}
    for row in sorted(rows):
        by_class.setdefault(row[0], []).append(row)
    chance = random.Random(seed)
    return [row for members in by_class.values() for row in chance.sample(members, per_class)]


def goemotions(split: str) -> tuple[list[list[str]], list[str]]:
    """Each text's emotions, and the texts."""
    names = (corpora() / "goemotions/labels.txt").read_text("utf-8").split()
    rows = [line.decode().split("\t") for line in (corpora() / f"goemotions/{split}.tsv").read_bytes().splitlines()]
    return [[names[int(number)] for number in row[1].split(",")] for row in rows], [row[0] for row in rows]


def as_list(labels: list[str]) -> str:
    """Several labels in place of one. With no space among them, `read` can still split the line."""
    return json.dumps(labels, separators=(",", ":"))
