"""Gather labelled texts into a training half and a test half, renaming, dropping and checking their labels."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from knocklib.base.messages import KnockError, note, progress
from knocklib.formats import corpus, labels
from knocklib.formats.corpus import Corpus
from knocklib.sources import cells, labelled, streams
from knocklib.sources.columns import NoLabels
from knocklib.sources.label_cells import NO_SEPARATOR, Written
from knocklib.sources.layout import Group
from knocklib.sources.table import ROW_BYTES, Options

MAX_CORPUS_BYTES = 4_000_000_000  # of a half, which is held in memory to be shuffled
MOVIE_LABELS: dict[object, str] = {"pos": "+1", "neg": "-1"}
TOTALS = ("total", "totals", "grand total", "sum")
NUMBER_RANGE = re.compile(r"\s*([-+]?\d+(?:\.\d+)?)-([-+]?\d+(?:\.\d+)?)\s*")
LIST_SEPARATORS, OTHER_JOINERS = ",;|", " +/&"

LabelSet = tuple[str, ...]


@dataclass
class Rule:
    """One --map or --drop."""

    flag: str
    old: str  # a label, or labels and ranges of numbers between commas
    new: str | None
    is_used: bool = False

    def covers(self, label: str) -> bool:
        key, number = labels.class_of(label), labels.number_in(label)
        for part in [self.old, *self.old.split(",")]:
            span = NUMBER_RANGE.fullmatch(part)
            is_inside = span and number is not None and Decimal(span[1]) <= number <= Decimal(span[2])
            if is_inside or labels.class_of(part) == key:
                return True
        return False


class Relabelling:
    """What the user wants done to labels."""

    def __init__(self, drops: Sequence[str], mappings: Sequence[str], coarse: bool) -> None:
        self.coarse, self.rules = coarse, [Rule(f"--drop {old}", old, None) for old in drops]
        for mapping in mappings:
            old, _, new = mapping.rpartition("=")
            if not old.strip() or not new.strip():
                raise KnockError(f"--map {mapping} must have the form OLD=NEW, as in --map 1,2=bad")
            self.rules.append(Rule(f"--map {mapping}", old, _tidy(new)))

    def labels_of(self, written: Written) -> LabelSet | str:
        """A row's labels, or else the reason to skip it. A text with a list of labels stays, even with none left."""
        if not isinstance(written, str):
            return tuple(label for each in map(self.labels_of, written) if not isinstance(each, str) for label in each)
        label = _tidy(written.partition(":")[0] if self.coarse else written)
        if not label:
            return "with no label"
        for rule in self.rules:
            if rule.covers(label):
                rule.is_used = True
                return "dropped by --drop" if rule.new is None else (rule.new,)
        if label in cells.MISSING_WORDS:
            return f"with no label but {label} (--map '{label}={label}' keeps it as a class)"
        return (label,)


def _tidy(written: str) -> str:
    """Joined files have byte-order marks in the middle, and JSON can hold half of a surrogate pair."""
    label = written.removeprefix("\ufeff").strip() or written.strip()
    return label.encode(errors="backslashreplace").decode()


@dataclass
class Half:
    """The rows read for training, or for testing."""

    source: str  # its first file
    texts: dict[LabelSet, list[bytes]] = field(default_factory=lambda: defaultdict(list))  # in UTF-8
    size: int = 0  # in memory
    has_lists: bool = False  # whether a text may have several labels, or none
    first_line: dict[str, str] = field(default_factory=dict)  # of each label
    written: set[str] = field(default_factory=set)  # its labels before --map and the like
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    first_skipped: dict[str, str] = field(default_factory=dict)

    def counts(self) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for label_set, texts in self.texts.items():
            counts.update(dict.fromkeys(label_set, len(texts)))
        return counts

    def skip(self, reason: str, name: str, number: int) -> None:
        self.skipped[reason] += 1
        self.first_skipped.setdefault(reason, f"{name}, line {number}")

    def report(self) -> str:
        kept, skipped = sum(map(len, self.texts.values())), self.skipped.total()
        reasons = [f"{count:,} {why} (first at {self.first_skipped[why]})" for why, count in self.skipped.items()]
        totals = f"{kept + skipped:,} rows read, {kept:,} kept, {skipped:,} skipped"
        return f"{totals}: {'; '.join(reasons)}" if skipped else totals

    def as_corpus(self) -> Corpus:
        """The rows in sorted order, so that neither the format nor the order of the source shows in the result."""
        place = {label: index for index, label in enumerate(labels.in_order(self.counts()))}
        label_sets = sorted(self.texts, key=lambda label_set: [place[label] for label in label_set])
        texts = [text for label_set in label_sets for text in sorted(self.texts[label_set])]
        row_labels = [label_set for label_set in label_sets for _ in self.texts[label_set]]
        if self.has_lists:
            return corpus.of_several_labels(texts, row_labels)
        return corpus.of_classes(texts, [label for (label,) in row_labels])


def read(groups: list[Group], options: Options, relabelling: Relabelling, has_lists: bool = False) -> Half:
    """`has_lists` says that the task is known to be one of several labels."""
    is_split = options.label_separator not in (None, NO_SEPARATOR)
    half = Half(groups[0].files[0].title(), has_lists=has_lists or is_split or len(options.label_columns) > 1)
    for group in groups:
        _read_group(group, half, options, relabelling)
    if not half.has_lists and (emptied := half.texts.pop((), None)):  # lists of one label, which was dropped
        half.skipped["with no label left"] = len(emptied)
    if not half.texts:
        raise NoLabels(f"{half.source}: no row has a text and a label; {half.report()}")
    return half


def read_test(groups: list[Group], options: Options, relabelling: Relabelling, train: Half) -> Half:
    test = read(groups, replace(options, known_labels=frozenset(train.written)), relabelling, train.has_lists)
    known, counts = set(map(labels.class_of, train.first_line)), test.counts()
    unseen = {label: count for label, count in counts.items() if labels.class_of(label) not in known}
    if unseen and len(unseen) == len(counts):
        raise NoLabels(
            f"{test.source}: none of its labels, {labels.listed(unseen)}, is a training label; "
            "give --label-column or --map, or only the training file"
        )
    if unseen:
        note(f"test labels that no training row has: {labels.listed(unseen)}")
    train.has_lists = test.has_lists
    return test


def _read_group(group: Group, half: Half, options: Options, relabelling: Relabelling) -> None:
    signs = MOVIE_LABELS if labelled.is_movie_corpus(group) else {}
    known: dict[Written | None, LabelSet | str] = {None: "rejected by their annotator"}  # each is worked out once
    rows, one_ahead = itertools.tee(progress(labelled.examples_in(group, options), "rows read"))
    next(one_ahead, None)
    for name, number, written, text in rows:
        is_last = next(one_ahead, None) is None
        if not text or text.isspace():
            half.skip("with no text", name, number)
            continue
        if written not in known and written is not None:
            if is_last and text.casefold() in TOTALS and isinstance(written, str) and cells.is_number(written.strip()):
                half.skip("with a spreadsheet's total", name, number)
                continue
            known[written] = relabelling.labels_of(signs.get(written, written))
            _note_labels(half, written, known[written], f"{name}, line {number}")
        if isinstance(found := known[written], str):
            half.skip(found, name, number)
            continue
        half.texts[found].append(encoded := corpus.encoded(text))
        half.size += len(encoded) + ROW_BYTES
        if len(encoded) > corpus.MAX_LINE_BYTES:
            raise streams.too_long(name, number)
        if half.size > MAX_CORPUS_BYTES:
            raise KnockError(f"{name}, line {number}: the corpus is over {MAX_CORPUS_BYTES:,} bytes; give fewer rows")


def _note_labels(half: Half, written: Written, found: LabelSet | str, where: str) -> None:
    row_labels = [written] if isinstance(written, str) else written
    half.written.update(row_labels)
    half.has_lists |= len(row_labels) != 1
    if not found:
        half.first_skipped.setdefault("with no label left", where)
    for label in () if isinstance(found, str) else found:
        half.first_line.setdefault(label, where)
    if len(half.first_line) > 2 * labels.MAX_CLASSES:  # too many even if some are spellings of one class
        refuse_combinations(half)
        raise NoLabels(
            f"{where}: more than {labels.MAX_CLASSES:,} classes; check --label-column, or merge them with --map"
        )


def merge_spellings(halves: Sequence[Half]) -> None:
    """`Positive` and `positive` are one class, spelled the way that is commonest in the first half that has it."""
    commonest: dict[object, str] = {}
    for half in halves:
        spelling = {}
        for label, usual in labels.commonest_spellings(half.counts()).items():
            spelling[label] = commonest.setdefault(labels.class_of(label), usual)
            half.first_line.setdefault(spelling[label], half.first_line[label])
            if spelling[label] != label:
                note(f"the label {labels.shortened(label)} is read as {labels.shortened(spelling[label])}")
        merged: dict[LabelSet, list[bytes]] = defaultdict(list)
        for label_set, texts in half.texts.items():
            merged[tuple(sorted({spelling[label] for label in label_set}))] += texts
        half.texts = merged


def refuse_combinations(half: Half) -> None:
    """`joy,love` beside `joy` is two labels in one cell, far more often than it is a class."""
    classes = half.first_line
    for joiner in LIST_SEPARATORS + OTHER_JOINERS:
        parts_of = {label: {part.strip() for part in label.split(joiner)} for label in classes}
        uses = Counter(part for parts in parts_of.values() for part in parts)
        for label, parts in parts_of.items():
            is_combination = parts <= classes.keys()
            if joiner in LIST_SEPARATORS:  # but `Credit reporting, and repair` is a class
                is_tight = joiner + " " not in label
                is_combination |= any(part in classes for part in parts) and (
                    is_tight or min(uses[part] for part in parts) > 1
                )
            if len(parts) > 1 and is_combination:
                raise KnockError(
                    f"{classes[label]}: {labels.shortened(label)} looks like several labels; give "
                    f"--label-separator '{joiner}' if it is, or --label-separator {NO_SEPARATOR} if it is one"
                )
