"""Labels: how they are spelled in files, when two are one class, and which class is positive."""

import json
import os
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal, InvalidOperation

from knocklib.base.messages import KnockError

MAX_CLASSES = 10_000
FEW_CLASSES = 10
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


def in_order(labels: Iterable[str], positive: str | None = None) -> list[str]:
    """Sort distinct labels, numbers by value. Of two, the positive class comes last."""
    ordered = sorted(labels, key=lambda label: (number_in(label) is None, number_in(label) or 0, label))
    if len(ordered) == 2:
        ordered.sort(key=_positiveness)
        ordered.sort(key=lambda label: positive is not None and class_of(label) == class_of(positive))
    return ordered


def _positiveness(label: str) -> tuple[bool, bool]:
    words = label.casefold().replace("_", " ").replace("-", " ").split()
    return {"not", "non", "no"}.isdisjoint(words), not POSITIVE_WORDS.isdisjoint(words)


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

    def refusal(fault: str, mend: str) -> KnockError:
        file = first_line(next(iter(counts))).rpartition(", line ")[0]
        return KnockError(f"{file}: {fault}: {listed(counts)}; {mend}")

    rows = sum(counts.values())
    if len(counts) == 1:
        raise refusal("one class only", "give step 70 a source with two or more, or check its --label-column")
    if len(counts) > MAX_CLASSES:
        raise refusal(f"more than {MAX_CLASSES:,} classes", "check step 70's --label-column, or merge them with --map")
    singles = sum(count == 1 for count in counts.values())
    if len(counts) > 2 and singles > 0.8 * rows:
        raise refusal(
            f"{'every' if singles == rows else 'nearly every'} label is different",
            "a class needs several rows; check step 70's --label-column and --separator",
        )
    if (stray := _stray(counts)) is not None:
        others = {label: count for label, count in counts.items() if label != stray}
        raise KnockError(
            f"{first_line(stray)}: stray label {shortened(stray)} among {listed(others)}; "
            "mend the line, or use step 70's --map or --drop"
        )


def _stray(counts: dict[str, int]) -> str | None:
    """A label that is rare beside established classes, and that looks like a slip rather than a class.

    Rarity alone is no evidence: a single one-star review is a real class.
    """
    rows = sum(counts.values())
    numbers = {label: number for label in counts if (number := number_in(label)) is not None}
    words = sorted(counts.keys() - numbers.keys())
    if len(numbers) > 1 and sum(counts[word] for word in words) <= min(max(2, rows / 100), rows / 4) and words:
        return words[0]
    established = {label for label, count in counts.items() if count > max(1, rows / 1000)}
    if not 2 <= len(established) <= FEW_CLASSES:
        return None
    for label in sorted(counts.keys() - established):
        if established == {"+1", "-1"} and numbers.get(label) not in (0, 2, -2):
            return label
        if label.casefold() in SENTENCE_STARTS or any(_is_typo(label, other) for other in established):
            return label
    return None


def _is_typo(label: str, word: str) -> bool:
    """One character wrong, missing, added or swapped. Codes and short words (`P1`, `cat`) differ so by design."""
    label, word = label.casefold(), word.casefold()
    if not word.isalpha() or (len(word) < 5 and word not in USUAL_WORDS) or len(word) < 3:
        return False
    start = len(os.path.commonprefix([label, word]))
    label, word = label[start:], word[start:]
    return label[1:] in (word, word[1:]) or label == word[1:] or label == word[1::-1] + word[2:]
