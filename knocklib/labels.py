"""Labels: how they are spelled in files, when two are one class, and which class is positive."""

import json
import os
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal, InvalidOperation

from knocklib.messages import KnockError

MAX_CLASSES = 10_000
FEW_CLASSES = 10
POSITIVE_WORDS = {"pos", "positive", "good", "yes", "y", "true", "spam", "fresh", "like", "liked"}


def number_in(label: str) -> Decimal | None:
    try:
        number = Decimal(label)
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def class_of(label: str) -> Decimal | str:
    """Labels with the same key are one class: `1` and `1.0`, or `Positive` and `positive `."""
    number = number_in(label)
    return unicodedata.normalize("NFC", label).strip().casefold() if number is None else number


def in_order(labels: Iterable[str], positive: str | None = None) -> list[str]:
    """Sort distinct labels, numbers by value. Of two, the positive class comes last."""
    ordered = sorted(labels, key=lambda label: (number_in(label) is None, number_in(label) or 0, label))
    if len(ordered) == 2:
        ordered.sort(key=lambda label: not POSITIVE_WORDS.isdisjoint(label.casefold().split()))
        ordered.sort(key=lambda label: positive is not None and class_of(label) == class_of(positive))
    return ordered


def as_word(label: str) -> str:
    """Spell a label for `LABEL text` lines, where a space would end it."""
    return as_field(label) if " " not in label else json.dumps(label, ensure_ascii=False)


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


def check_classes(counts: dict[str, int], first_line: Callable[[str], str]) -> None:
    """Refuse labels that nothing can be learnt from. `first_line(label)` gives "file, line N"."""
    rows = sum(counts.values())
    if len(counts) < 2:
        raise KnockError(
            f"one class only, {listed(counts)}; give step 70 a source with two or more, or check its --label-column"
        )
    if len(counts) > MAX_CLASSES:
        raise KnockError(
            f"more than {MAX_CLASSES:,} classes: {listed(counts)}; check step 70's --label-column, "
            "or merge classes with its --map"
        )
    singles = sum(count == 1 for count in counts.values())
    if len(counts) > 2 and singles > 0.8 * rows:
        raise KnockError(
            f"{'every' if singles == rows else 'nearly every'} label is different: {listed(counts)}; "
            "each line must be `LABEL text`, or name the labels' column with step 70's --label-column"
        )
    if (stray := _stray(counts)) is not None:
        others = {label: count for label, count in counts.items() if label != stray}
        raise KnockError(
            f"{first_line(stray)}: stray label {shortened(stray)} among {listed(others)}; "
            "mend the line, or use step 70's --map or --drop"
        )


def _stray(counts: dict[str, int]) -> str | None:
    """A label that is rare beside a few established classes, and that looks like a slip rather than a class.

    Rarity alone is no evidence: a single one-star review is a real class.
    """
    rare = max(1, sum(counts.values()) // 1000)
    established = [label for label, count in counts.items() if count > rare]
    if len(established) < 2:
        return None
    all_numbers = all(number_in(label) is not None for label in established)
    for label in sorted(counts.keys() - established):
        if number_in(label) is not None:
            continue
        if all_numbers or (len(established) <= FEW_CLASSES and any(_is_typo(label, other) for other in established)):
            return label
    return None


def _is_typo(label: str, word: str) -> bool:
    """One letter wrong, missing, added or swapped. Codes such as `P1` and `P4`, or `A` and `B`, differ so by design."""
    label, word = label.casefold(), word.casefold()
    if len(word) < 3 or not (label + word).isalpha():
        return False
    start = len(os.path.commonprefix([label, word]))
    label, word = label[start:], word[start:]
    return label[1:] in (word, word[1:]) or label == word[1:] or label == word[1::-1] + word[2:]
