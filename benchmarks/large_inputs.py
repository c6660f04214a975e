"""Large inputs for timing, made from IMDB's training half."""

import csv
import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.peers import read


def recombined(corpus: Path, count: int, sentences: int, words: int | None = None) -> Iterator[tuple[str, str]]:
    """Texts of random sentences from one class, with made-up rare words so that the vocabulary keeps growing.

    With `words`, a text is instead the openings of its sentences, each that long.
    """
    pool: dict[str, list[str]] = {}
    for label, text in zip(*read(corpus), strict=True):
        pool.setdefault(label, []).extend(" ".join(part.split()[:words]) for part in text.split(". ") if part.strip())
    chance, labels = random.Random(0), sorted(pool)
    for _ in range(count):
        label = chance.choice(labels)
        parts = chance.choices(pool[label], k=sentences)
        rare = [f"zq{int(chance.paretovariate(0.12)) % 16**8:x}" for _ in range(1 + sentences // 3)]
        yield label, ". ".join(parts) + " " + " ".join(rare)


def write_corpus(path: Path, rows: Iterator[tuple[str, str]]) -> None:
    path.parent.mkdir(exist_ok=True)
    with open(path, "w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{label} {text}\n" for label, text in rows)


def write_table(path: Path, corpus: Path) -> Path:
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("label", "text"), *zip(*read(corpus), strict=True)])
    return path


def write_texts(path: Path, corpus: Path, most: int | None = None) -> Path:
    path.write_bytes("".join(f"{text}\n" for text in read(corpus)[1][:most]).encode())
    return path
