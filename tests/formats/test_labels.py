import pytest
from hypothesis import given
from hypothesis import strategies as st

from knocklib.base.messages import KnockError
from knocklib.formats import labels


def check(counts):
    return labels.check_classes(counts, lambda label: f"here, line of {label}")


@pytest.mark.parametrize("one, other", [("1", "1.0"), ("+1", "1"), ("Positive", "positive "), ("café", "cafe\u0301")])
def test_spellings_of_one_class(one, other):
    assert labels.class_of(one) == labels.class_of(other) != labels.class_of("-1")


def test_numbers_sort_by_value_and_the_positive_class_is_last():
    assert labels.in_order(["10", "other", "9", "-1"]) == ["-1", "9", "10", "other"]
    assert labels.in_order(["good", "poor"]) == ["poor", "good"]
    assert labels.in_order(["good", "poor"], positive="POOR") == ["good", "poor"]


@given(st.text())
def test_any_label_is_spelled_on_one_line_and_comes_back(label):
    for spelled in (labels.as_word(label), labels.as_field(label)):
        assert labels.from_spelling(spelled) == label
        assert not set(spelled) & set("\t\r\n")


@pytest.mark.parametrize(
    "counts",
    [
        {"ok": 98, "spam": 2},
        {"ok": 99, "spam": 1},
        {"+1": 1, "-1": 1},
        {"+1": 50, "-1": 50, "0": 1},
        {"pos": 500, "neg": 500, "neutral": 1},
        {"5": 900, "4": 90, "1": 1},
        {"P1": 40, "P2": 40, "P4": 1},
        {"cat": 40, "dog": 40, "car": 1},
        {"1": 40, "2": 40, "unsure": 20},
        {f"topic_{n}": 30 if n < 60 else 1 for n in range(70)},
    ],
)
def test_real_classes_pass(counts):
    assert check(counts) is None


@pytest.mark.parametrize(
    "counts, expected",
    [
        ({"pos": 9}, "one class"),
        (dict.fromkeys("abcde", 1), "every label is different"),
        ({f"w{n}": 1 for n in range(95)} | {"the": 5}, "nearly every"),
        ({f"c{n}": 2 for n in range(labels.MAX_CLASSES + 1)}, "classes"),
        ({"+1": 3, "-1": 3, "+l": 1}, "line of +l"),
        ({"+1": 5, "-1": 1, "+l": 1}, "line of +l"),
        ({"+1": 30, "-1": 30, "+11": 1}, "line of +11"),
        ({"positive": 30, "negative": 30, "postiive": 1}, "line of postiive"),
        ({"pos": 30, "neg": 30, "The": 1}, "line of The"),
    ],
)
def test_labels_that_cannot_be_meant_are_refused(counts, expected):
    with pytest.raises(KnockError) as refusal:
        check(counts)
    assert expected in str(refusal.value) and len(str(refusal.value)) < 300
