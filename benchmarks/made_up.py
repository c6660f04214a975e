"""Corpora of shapes and sizes that no public one has, made from the words and sentences of those that we have."""

import csv
import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.corpora import TRAIN, Rows, as_list, built, rows_in
from benchmarks.peers import read

FILLER_WORDS, KEYWORDS_A_CLASS = 1500, 4
RARE_WORD_SLOPE = 0.12  # of a Pareto distribution: this flat, new words keep coming however many are drawn


def recombined(corpus: Path, count: int, sentences: int, words: int | None = None) -> Iterator[tuple[str, str]]:
    """Texts of random sentences from one class, with made-up rare words so that the vocabulary keeps growing.

    With `words`, a text is instead the openings of its sentences, each that long.
    """
    pool: dict[str, list[str]] = {}
    for label, text in rows_in(corpus):
        pool.setdefault(label, []).extend(" ".join(part.split()[:words]) for part in text.split(". ") if part.strip())
    chance, labels = random.Random(0), sorted(pool)
    for _ in range(count):
        label = chance.choice(labels)
        parts = chance.choices(pool[label], k=sentences)
        rare = [f"zq{int(chance.paretovariate(RARE_WORD_SLOPE)) % 16**8:x}" for _ in range(1 + sentences // 3)]
        yield label, ". ".join(parts) + " " + " ".join(rare)


class Catalogue:
    """Classes that each have a few keywords. A title holds two of each of its classes', among five filler words."""

    def __init__(self, classes: int, work: Path) -> None:
        seen = set(" ".join(read(built("polarity", work) / TRAIN)[1]).split())
        words = sorted(word for word in seen if word.isascii() and word.isalpha() and len(word) >= 4)
        self.chance = random.Random(0)
        self.chance.shuffle(words)
        self.filler, others = words[:FILLER_WORDS], words[FILLER_WORDS:]
        self.keywords = {f"class{n}": self.chance.sample(others, KEYWORDS_A_CLASS) for n in range(classes)}

    def title(self, labels: list[str]) -> str:
        words = self.chance.choices(self.filler, k=5)
        for label in labels:
            words += self.chance.sample(self.keywords[label], 2)
        return " ".join(self.chance.sample(words, len(words)))

    def of_each_class(self, count: int) -> Rows:
        return [(label, self.title([label])) for label in self.keywords for _ in range(count)]

    def with_several_labels(self, count: int) -> Rows:
        names = list(self.keywords)
        label_sets = [self.chance.sample(names, self.chance.randint(1, 3)) for _ in range(count)]
        return [(as_list(labels), self.title(labels)) for labels in label_sets]


def with_near_copies(rows: Rows) -> Rows:
    """Each text three times: as it is, and twice as a retweet, with a reference or link, or a word more or less."""
    chance, copies = random.Random(0), []
    for label, text in rows:
        words = text.split()
        place, number = chance.randrange(len(words)), chance.randrange(10**6)
        forms = [
            f"RT @user{number}: {text}",
            f"{text} (ref {number})",
            f"{text} https://example.com/{number:x}",
            " ".join(words[:place] + words[place + 1 :]) or text,
            " ".join([*words[:place], "honestly", *words[place:]]),
        ]
        copies += [(label, form) for form in [text, *chance.sample(forms, 2)]]
    return chance.sample(copies, len(copies))


def write_table(path: Path, corpus: Path) -> Path:
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("label", "text"), *rows_in(corpus)])
    return path


def write_texts(path: Path, texts: list[str]) -> Path:
    path.write_bytes("".join(f"{text}\n" for text in texts).encode())
    return path
