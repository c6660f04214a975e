"""Labels: how they are spelled in files, when two are one class, and which class is positive."""

import json
import unicodedata
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation

MAX_CLASSES = 10_000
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
