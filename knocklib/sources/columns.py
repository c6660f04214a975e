"""Judge a table by its first rows: where its header is, and which columns hold the text and the label."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import zip_longest

from knocklib.base.messages import KnockError
from knocklib.formats import labels

MAX_TITLE_ROWS = 20
FAIR_NAME, GOOD_NAME = 1, 2  # how much a cell such as `id`, or such as `text`, speaks for a header


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


TEXT_NAMES = _set(
    "text texts sentence sentences review reviews body content contents comment comments message messages tweet "
    "tweets description document doc phrase utterance query question feedback post sms narrative texte texto"
)
LABEL_NAMES = _set(
    "label labels class target sentiment polarity category intent topic tag emotion rating stars star score overall"
)
OTHER_NAMES = _set("id index idx no number key date time timestamp at created author user username name url email")
KNOWN_NAMES = TEXT_NAMES | LABEL_NAMES | OTHER_NAMES | {"title", "subject", "summary", "headline"}
NOT_PROSE = re.compile(r"[-+\d\s.,:/TZ]+|https?://\S+|\S+@\S+\.\w+|[\da-fA-F-]{16,}|\d+ \w{3} \d{4}")
SEVERAL_WORDS = re.compile(r"\S+\s.*", re.DOTALL)
DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}.*|\d+ \w{3} \d{4}")


class Likeness(IntEnum):
    """How much a column looks like labels."""

    NONE = 0
    REPEATS = 1  # short values that recur
    USUAL = 2  # a few numbers, or words such as `pos` and `neg`


def likeness(cells: Sequence[str]) -> Likeness:
    counts = Counter(cell.strip().casefold() for cell in cells if cell.strip())
    rows = counts.total()
    if rows <= len(cells) / 4 or _share(cells, DATE) > 0.5 or _mean_length(cells) > 60:
        return Likeness.NONE
    repeats = sum(count == 1 for count in counts.values()) <= 0.4 * rows
    usual = sum(n for value, n in counts.items() if labels.is_usual(value) or repeats and _is_number(value))
    return Likeness.USUAL if usual > 0.75 * rows else Likeness(repeats)


def words_in(name: str) -> list[str]:
    """`reviewText`, `Review Text` and `review_text` are the same words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W_]+", spaced.casefold())


def is_named(cell: str, names: frozenset[str]) -> bool:
    """The last word says what a column is: `review_id` is an id."""
    words = words_in(cell.partition("(")[0]) if len(cell) < 40 else []
    return 0 < len(words) <= 3 and words[-1] in names


def transposed(rows: Sequence[list[str]]) -> list[tuple[str, ...]]:
    return list(zip_longest(*rows, fillvalue=""))


def filled_width(row: list[str]) -> int:
    """The number of cells, but for empty ones at the end."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def find_header(rows: list[list[str]], asked_for: Sequence[str], declared: bool | None) -> tuple[int | None, bool]:
    """The header's place among the rows, and whether its names leave no doubt. Titles may stand above it."""
    if declared is False or not rows:
        return None, False
    if is_numbering(rows[0]):
        return 0, False
    wanted = [words_in(name) for name in asked_for if not name.isdecimal()]
    # Copies of a row count once, since joined files repeat their header.
    distinct = transposed([list(row) for row in dict.fromkeys(map(tuple, rows))])
    label_counts = {
        place: Counter(distinct[place]) for place, cells in enumerate(transposed(rows)) if likeness(cells[1:])
    }
    best, best_score = None, 0.0
    for index, row in enumerate(rows[:MAX_TITLE_ROWS]):
        cells = [cell.strip() for cell in row if cell.strip()]
        if len(cells) < 2 and (index > 0 or len(row) < 2):
            continue
        score = sum(GOOD_NAME if words_in(cell) in wanted else _name_score(cell, cells) for cell in cells)
        if score < 2 * GOOD_NAME:
            if any(
                cell.strip() and (label_counts[place][cell] > 1 or _is_value(cell))
                for place, cell in enumerate(row)
                if place in label_counts
            ):
                break  # the data has begun
            if score < FAIR_NAME:
                score = FAIR_NAME / 2 if best is None and _looks_like_header(row, rows[index + 1 :]) else 0
            rows_like_it_above = sum(filled_width(other) == filled_width(row) for other in rows[:index])
            if rows_like_it_above > 1 or 2 * sum(map(_is_number, cells)) >= len(cells):
                score = 0
        if score > best_score:
            best, best_score = index, score
    if best is None and declared:
        best = next((index for index, row in enumerate(rows) if len(row) > 1), 0)
    return best, best_score >= GOOD_NAME


def is_numbering(row: list[str]) -> bool:
    """The header that pandas writes for columns without names."""
    numbers = row if row[0] else row[1:]
    return len(numbers) > 1 and numbers == [str(place) for place in range(len(numbers))]


def _name_score(cell: str, row: list[str]) -> float:
    if not is_named(cell, KNOWN_NAMES):
        return 0
    if is_named(cell, TEXT_NAMES) and any(map(_is_long, row)):  # `question` is the label of that text
        return FAIR_NAME / 4
    if " " in cell and not KNOWN_NAMES.issuperset(words_in(cell)):  # `great review` could as well be a text
        return FAIR_NAME if is_named(cell, LABEL_NAMES) else FAIR_NAME / 4
    return GOOD_NAME if is_named(cell, TEXT_NAMES | LABEL_NAMES) else FAIR_NAME


def _looks_like_header(row: list[str], below: list[list[str]]) -> bool:
    """Unknown names: words above numbers, or short cells above a few well-filled classes."""
    if not below or filled_width(row) < filled_width(below[0]):
        return False
    if any(_is_long(cell) and not cell.rstrip().endswith(("?", ":")) for cell in row):  # a survey's questions are long
        return False
    for cell, column in zip(row, transposed(below), strict=False):
        if not re.match(r"\s*[^\W\d]", cell) or cell.strip().casefold() in ("na", "n/a", "nan", "null", "none"):
            continue
        counts = Counter(filter(None, map(labels.class_of, column)))
        if sum(map(_is_number, column)) > 0.9 * len(column):
            return True
        is_name = cell.endswith("?") or all(len(other.split()) <= 1 or other.istitle() for other in row)
        if is_name and likeness(column) and labels.class_of(cell) not in counts and 1 not in counts.values():
            return True
    return False


@dataclass(frozen=True)
class Columns:
    """A table's columns, with a sample of each."""

    source: str
    names: list[str]  # empty strings where there is no header
    samples: list[tuple[str, ...]]
    is_whole: bool  # whether the samples are all of the table

    def title(self, place: int) -> str:
        return f"{place + 1} {labels.shortened(self.names[place])}" if self.names[place] else str(place + 1)

    def names_a_label(self) -> bool:
        return any(is_named(name, LABEL_NAMES) for name in self.names)

    def text_places(self, asked_for: Sequence[str], taken: int | None = None) -> list[int]:
        places = [self._place(name, "--text-column") for name in asked_for]
        if not places and (place := self._text([other for other in self._filled() if other != taken])) is not None:
            places = [place]
        if not places:
            raise self._unclear("text", "--text-column" + " and --label-column" * (taken is None))
        return places

    def text_and_label(self, text_names: Sequence[str], label_name: str | None) -> tuple[list[int], int]:
        texts = self.text_places(text_names) if text_names else []
        free = [place for place in self._filled() if place not in texts]
        label = self._named_label() if label_name is None else self._place(label_name, "--label-column")
        if label in texts and label_name is not None:
            raise KnockError(f"{self.source}: --text-column and --label-column are both column {label_name}")
        if label is None or label in texts:
            label = self._label_of_two(free) if not texts else None
        texts = texts or self.text_places((), label)
        if label is None:
            label = self._unnamed_label([place for place in free if place not in texts])
        if label is None:
            raise self._unclear("label", "--label-column")
        return texts, label

    def _filled(self) -> list[int]:
        return [place for place, sample in enumerate(self.samples) if any(map(str.strip, sample))]

    def _place(self, name: str, flag: str) -> int:
        for places in (
            [place for place, own in enumerate(self.names) if own == name],
            [int(name) - 1] if name.isdecimal() and len(name) < 9 and 1 <= int(name) <= len(self.names) else [],
            [place for place, own in enumerate(self.names) if words_in(own) == words_in(name) != []],
        ):
            if len(places) == 1:
                return places[0]
        raise KnockError(f"{self.source}: {flag} {name} is not one column; choose by name or number: {self._listed()}")

    def _named(self, places: Sequence[int], plainest: str, names: frozenset[str]) -> list[int]:
        exact = [place for place in places if words_in(self.names[place]) == [plainest]]
        return exact or [place for place in places if is_named(self.names[place], names)]

    def _named_label(self) -> int | None:
        named = self._named(range(len(self.names)), "label", LABEL_NAMES)
        if len(named) > 1:  # `sentiment` beside a `sentiment_score` that never repeats
            named = [place for place in named if likeness(self.samples[place])] or named
        if len(named) > 1:
            raise self._unclear("label", "--label-column")
        return named[0] if named else None

    def _label_of_two(self, places: list[int]) -> int | None:
        """A label may well be longer than its text, so repetition speaks first."""
        places = [place for place in places if not self._is_bookkeeping(place)]
        if len(places) != 2 or self._named(places, "text", TEXT_NAMES):
            return None
        for label, text in (places, places[::-1]):
            own, other = self.samples[label], self.samples[text]
            if likeness(own) > likeness(other) or likeness(own) == likeness(other) and 2 * len({*own}) <= len({*other}):
                return label
        return None

    def _unnamed_label(self, places: list[int]) -> int | None:
        places = [place for place in places if not self._is_bookkeeping(place)]
        if len(places) > 1:
            places = [place for place in places if likeness(self.samples[place])]
        if len(places) > 1 and self.is_whole:  # else a constant column may be the labels of a file sorted by class
            places = [place for place in places if len(set(self.samples[place])) > 1]
        if len(places) > 1:
            places = [p for p in places if set(map(labels.class_of, self.samples[p])) <= labels.SENTIMENT_WORDS]
        return places[0] if len(places) == 1 else None

    def _is_bookkeeping(self, place: int) -> bool:
        name, sample = self.names[place], self.samples[place]
        is_index = place == 0 and any(self.names) and words_in(name) in ([], ["unnamed", "0"])
        is_other = is_named(name, OTHER_NAMES - {"name"}) and LABEL_NAMES.isdisjoint(words_in(name))  # not `class_id`
        return is_index or is_other or _share(sample, DATE) > 0.5

    def _text(self, places: list[int]) -> int | None:
        empty = [place for place in range(len(self.names)) if place not in self._filled()]
        prose = [place for place in places if _share(self.samples[place], NOT_PROSE) <= 0.5]
        places = (
            self._named(places + empty, "text", frozenset())
            or self._named([place for place in prose if "reply" not in words_in(self.names[place])], "text", TEXT_NAMES)
            or self._named(empty, "text", TEXT_NAMES if not prose else frozenset())
            or [place for place in prose if not is_named(self.names[place], OTHER_NAMES)]
            or prose
            or places
        )
        ranked = sorted(places, key=lambda place: -_mean_length(self.samples[place]))
        if len(ranked) > 1:
            first, second = self.samples[ranked[0]], self.samples[ranked[1]]
            if _mean_length(first) < 2 * _mean_length(second) or not _mean_length(first):
                ranked = [place for place in ranked if _share(self.samples[place], SEVERAL_WORDS) > 0.5]
                return ranked[0] if len(ranked) == 1 else None
        return ranked[0] if ranked else None

    def _listed(self, most: int = 40) -> str:
        shown = [
            self.title(place) if name else f"{place + 1} (such as {labels.shortened(next(filter(None, sample), ''))})"
            for place, (name, sample) in enumerate(zip(self.names[:most], self.samples, strict=False))
        ]
        return ", ".join(shown) + (", ..." if len(self.names) > most else "")

    def _unclear(self, what: str, flags: str) -> KnockError:
        return KnockError(f"{self.source}: cannot tell which column is the {what}; give {flags}: {self._listed()}")


def _is_number(cell: str) -> bool:
    return len(cell) < 40 and labels.number_in(cell) is not None


def _is_long(cell: str) -> bool:
    return len(cell.split()) > 4


def _is_value(cell: str) -> bool:
    return _is_number(cell) or cell.strip().casefold() in labels.USUAL_WORDS - {"y", "spam", "liked", "like"}


def _share(cells: Sequence[str], pattern: re.Pattern[str]) -> float:
    filled = [cell.strip()[:200] for cell in cells if cell.strip()]
    return sum(bool(pattern.fullmatch(cell)) for cell in filled) / max(len(filled), 1)


def _mean_length(cells: Sequence[str]) -> float:
    return sum(len(cell.strip()) for cell in cells) / max(len(cells), 1)
