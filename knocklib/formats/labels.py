"""Labels: how they are spelled in files, when two are one class, and which class is positive."""

import json
import os
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from decimal import Decimal, InvalidOperation

from knocklib.base.messages import KnockError

MAX_CLASSES = 10_000
MAX_LABELS = 2_000  # where a text has several: each label is a model of its own, with its own threshold
FEW_CLASSES = 10  # among more, a rare label that resembles another is most likely a class of its own
CLEARLY_RARER = 3  # with this many times fewer rows, a class is the one that is being looked for
CHOSEN_AS_POSITIVE = "it was chosen with --positive"
NEGATIONS = {"not", "non", "no"}
POSITIVE_WORDS = {"pos", "positive", "good", "yes", "y", "true", "spam", "fresh", "like", "liked"}
SENTIMENT_WORDS = {"pos", "positive", "neg", "negative", "neutral"}
USUAL_WORDS = POSITIVE_WORDS | SENTIMENT_WORDS | {"bad", "no", "n", "false", "ham", "rotten", "mixed"}
# First words of a text that has lost its label.
SENTENCE_STARTS = {"the", "this", "these", "there", "they", "that", "what", "it's", "i'm", "i've", "you", "very", "we"}


def number_in(label: str) -> Decimal | None:
    try:
        number = Decimal(label)
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def is_usual(label: str) -> bool:
    return label in ("+1", "-1", "0", "1") or label.casefold() in USUAL_WORDS


def class_of(label: str) -> Decimal | str:
    """Labels with the same key are one class: `1` and `1.0`, or `Positive` and `positive `."""
    number = number_in(label)
    is_whole = number is not None and number == number.to_integral_value()  # as codes, 1.1 and 1.10 differ
    return number if number is not None and is_whole else unicodedata.normalize("NFKC", label).strip().casefold()


def numbers_among(names: Iterable[str], known: Iterable[str]) -> list[int]:
    """Each label's place among the known ones, however they spell it, or -1."""
    position = {class_of(label): index for index, label in enumerate(known)}
    return [position.get(class_of(label), -1) for label in names]


def commonest_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each label, the spelling of its class that most rows use."""
    commonest: dict[object, str] = {}
    ranked = sorted(counts, key=lambda label: (-counts[label], label))
    return {label: commonest.setdefault(class_of(label), label) for label in ranked}


def in_order(labels: Iterable[str], positive: str | None = None) -> list[str]:
    """`ranked`, for labels whose counts are unknown."""
    return ranked(dict.fromkeys(labels, 1), positive)[0]


def ranked(counts: Mapping[str, int], positive: str | None = None) -> tuple[list[str], str | None]:
    """The classes in order, and why the last of two is the positive one: None if nothing tells."""
    ordered = by_value(counts)
    if len(ordered) == 2:
        for first, last in (ordered, ordered[::-1]):
            if positive is not None and class_of(last) == class_of(positive):
                return [first, last], CHOSEN_AS_POSITIVE
        if None not in map(number_in, ordered):
            return ordered, "it is the larger number"
        for why, holds in POSITIVE_SIGNS.items():
            for first, last in (ordered, ordered[::-1]):
                if holds(last) and not holds(first):
                    return [first, last], why
        rarer, commoner = sorted(ordered, key=counts.__getitem__)
        if CLEARLY_RARER * counts[rarer] <= counts[commoner]:
            return [commoner, rarer], "it is much the rarer"
    return ordered, None


def by_value(labels: Iterable[str]) -> list[str]:
    """Numbers by value, and then the other labels by code point."""
    return sorted(labels, key=lambda label: (number_in(label) is None, number_in(label) or 0, label))


def _words(label: str) -> list[str]:
    return label.casefold().replace("_", " ").replace("-", " ").split()


# What marks one of two labels as the positive class if the other lacks it, the strongest sign first.
POSITIVE_SIGNS: dict[str, Callable[[str], bool]] = {
    "the other label is a negation": lambda label: NEGATIONS.isdisjoint(_words(label)),
    "its name says so": lambda label: not POSITIVE_WORDS.isdisjoint(_words(label)),
}


def positive_note(classes: list[str], why: str | None) -> str:
    """Say which of two classes is the positive one."""
    if why is None:
        return f"positive class: {shortened(classes[1])}, though nothing tells which is meant; choose with --positive"
    return f"positive class: {shortened(classes[1])}, because {why}"


def as_word(label: str) -> str:
    """Spell a label for `LABEL text` lines, where a space would end it and brackets could make it a list."""
    is_plain = " " not in label and not (label.startswith("[") and label.endswith("]"))
    return as_field(label) if is_plain else json.dumps(label, ensure_ascii=False)


def as_list(labels: Iterable[str]) -> str:
    """Spell a text's several labels, in any file."""
    return json.dumps(list(labels), ensure_ascii=False)


def from_list(spelled: str) -> list[str]:
    """Undo `as_list`. Numbers are taken as they are written. Raises ValueError on anything else."""
    found = json.loads(spelled, parse_int=str, parse_float=str)
    if not isinstance(found, list) or not all(isinstance(label, str) for label in found):
        raise ValueError("not a list of labels")
    return found


def as_field(label: str) -> str:
    """Spell a label for tab-separated lines: as it is, unless it would break the line."""
    is_plain = label and label.isprintable() and not label.startswith('"')
    return label if is_plain else json.dumps(label, ensure_ascii=False)


def from_spelling(spelled: str) -> str:
    """Undo `as_word` or `as_field`. Raises ValueError on a broken JSON string."""
    return str(json.loads(spelled)) if spelled.startswith('"') else spelled


def shortened(text: str, most: int = 30) -> str:
    """Quote users' text in a message."""
    return json.dumps(text if len(text) <= most else text[:most] + "...", ensure_ascii=False)


def listed(counts: dict[str, int], most: int = 8) -> str:
    """The commonest labels with their counts, short enough for a one-line message."""
    ranked = sorted(counts, key=lambda label: (-counts[label], label))
    shown = ", ".join(f"{shortened(label)} ({counts[label]:,})" for label in ranked[:most])
    return shown + (", ..." if len(ranked) > most else "")


def check_classes(counts: dict[str, int], first_line: Callable[[str], str], accepted: Collection[str] = ()) -> None:
    """Refuse labels that are not fit to train on. `first_line(label)` gives "file, line N"."""
    check_learnable(counts, first_line, accepted)
    check_strays(counts, first_line, accepted)


def check_learnable(counts: dict[str, int], first_line: Callable[[str], str], accepted: Collection[str] = ()) -> None:
    def refusal(fault: str, mend: str) -> KnockError:
        file = first_line(next(iter(counts))).rpartition(", line ")[0]
        return KnockError(f"{file}: {fault}: {listed(counts)}; {mend}")

    rows = sum(counts.values())
    if len(counts) == 1:
        raise refusal("one class only", "give step 70 a source with two or more, or check its --label-column")
    if len(counts) > MAX_CLASSES:
        raise refusal(f"more than {MAX_CLASSES:,} classes", "check step 70's --label-column, or merge them with --map")
    singles = sum(counts[label] == 1 for label in counts.keys() - set(accepted))
    if len(counts) > 2 and singles > 0.8 * rows:
        raise refusal(
            f"{'every' if singles == rows else 'nearly every'} label is different",
            "a class needs several rows; check step 70's --label-column and --separator",
        )


def check_strays(counts: dict[str, int], first_line: Callable[[str], str], accepted: Collection[str]) -> None:
    vouched_for = set(map(class_of, accepted))
    if doubtful := [label for label in strays(counts) if class_of(label) not in vouched_for]:
        stray = doubtful[0]
        others = {label: count for label, count in counts.items() if label != stray}
        raise KnockError(
            f"{first_line(stray)}: stray label {shortened(stray)} among {listed(others)}; "
            "mend the line, or use step 70's --map or --drop, or its --accept if this is a class"
        )


def strays(counts: dict[str, int]) -> list[str]:
    """The labels that are rare beside established classes, and that look like slips rather than classes.

    Rarity alone is no evidence: a single one-star review is a real class.
    """
    rows = sum(counts.values())
    numbers = {label: number for label in counts if (number := number_in(label)) is not None}
    words = sorted(counts.keys() - numbers.keys())
    if len(numbers) > 1 and sum(counts[word] for word in words) <= min(max(2, rows / 100), rows / 4) and words:
        return words
    established = {label for label, count in counts.items() if count > max(1, rows / 1000)}
    if not 2 <= len(established) <= FEW_CLASSES:
        return []

    def is_slip(label: str) -> bool:
        if established == {"+1", "-1"} and numbers.get(label) not in (0, 2, -2):
            return True
        return label.casefold() in SENTENCE_STARTS or any(_is_typo(label, other) for other in established)

    return list(filter(is_slip, sorted(counts.keys() - established)))


def _is_typo(label: str, word: str) -> bool:
    """One character wrong, missing, added or swapped. Codes and short words (`P1`, `cat`) differ so by design."""
    label, word = label.casefold(), word.casefold()
    if not word.isalpha() or (len(word) < 5 and word not in USUAL_WORDS) or len(word) < 3:
        return False
    start = len(os.path.commonprefix([label, word]))
    label, word = label[start:], word[start:]
    return label[1:] in (word, word[1:]) or label == word[1:] or label == word[1::-1] + word[2:]
