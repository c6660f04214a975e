"""sentiment.txt, and labelled texts in memory."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from knocklib.base.messages import KnockError
from knocklib.formats import corpus, labels
from knocklib.formats.tasks import Task

LABELS = st.text('ab1[]", \\é\t', min_size=1, max_size=5)
TEXTS = st.text('ab[]" é\t\x0b\u2028', max_size=6)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "sentiment.txt"

    def read_text(text, *model):
        path.write_bytes(text.encode())
        return corpus.read_for(path, *model) if model else corpus.read(path)

    return read_text


def label_sets(rows):
    return [{rows.labels[column] for column in np.flatnonzero(row)} for row in rows.y]


@given(st.lists(st.tuples(LABELS, TEXTS), min_size=1), st.sampled_from(["\n", "\r\n", "\r"]))
def test_single_labels_come_back(read, rows, line_end):
    found = read("".join(corpus.as_line(*row) for row in rows).replace("\n", line_end))
    assert found.task is not Task.SEVERAL_LABELS
    assert [labels.class_of(found.labels[c]) for c in found.y] == [labels.class_of(label) for label, _ in rows]
    assert found.texts == [text.encode() for _, text in rows]


@given(st.lists(st.tuples(st.lists(LABELS, max_size=3), TEXTS), min_size=1))
def test_several_labels_come_back(read, rows):
    found = read("".join(corpus.as_line(*row) for row in rows))
    assert found.task is Task.SEVERAL_LABELS
    assert [set(map(labels.class_of, row)) for row in label_sets(found)] == [
        set(map(labels.class_of, row)) for row, _ in rows
    ]
    assert found.texts == [text.encode() for _, text in rows]


def test_lists_as_people_type_them(read):
    rows = read('[8,20] a\n\n[ "Joy" , "joy" ]\tb\n[] c\n["joy"]')
    assert label_sets(rows) == [{"8", "20"}, {"joy"}, set(), {"joy"}]
    assert (rows.texts, rows.line_numbers.tolist()) == ([b"a", b"b", b"c", b""], [1, 3, 4, 5])
    with pytest.raises(KnockError, match="line 2: this line needs a list"):
        read('["a", "b"] one\n["a, "b"] two\n')


def test_pasted_and_joined_lines_keep_their_labels(read):
    rows = read("\ufeffgood\u00a0one\n\ufeffbad\u3000two\n\u00a0\n  good\tthree\nbad")
    assert (rows.labels, rows.y.tolist(), rows.texts) == (
        ["bad", "good"],
        [1, 0, 1, 0],
        [b"one", b"two", b"three", b""],
    )


@pytest.mark.parametrize("pair", [("[ham]", "[spam]"), ("[1]", "[2]"), ("[]", "x"), ('["a"]', "b"), ("[a", "[b")])
def test_a_single_label_may_start_with_a_bracket(read, pair):
    rows = read(f"{pair[0]} one] two\n{pair[1]} three\n")
    assert (rows.task, rows.labels, rows.texts) == (Task.TWO_CLASSES, list(pair), [b"one] two", b"three"])


@pytest.mark.parametrize(
    ("counts", "positive", "why"),
    [
        ({"excited": 2, "other": 98}, "excited", "rarer"),
        ({"good": 98, "poor": 2}, "good", "name"),
        ({"10": 98, "9": 2}, "10", "larger"),
        ({"abusive": 98, "non-toxic": 2}, "abusive", "negation"),
        ({"hq": 45, "lq": 55}, "lq", None),
    ],
)
def test_the_positive_class_of_a_hand_written_corpus(read, counts, positive, why):
    rows = read("".join(f"{label} text\n" * count for label, count in counts.items()))
    assert rows.labels[1] == positive
    assert rows.y.sum() == counts[positive]
    assert rows.why_positive is None if why is None else why in rows.why_positive


def test_a_subset_keeps_the_labels_and_the_positive_class():
    rows = corpus.of_classes([b"a", b"b", b"c", b"d"], ["x", "z", "Z", "z"])
    part = rows.subset(np.array([True, False, False, True]))
    assert (part.labels, part.y.tolist(), part.texts) == (["z", "x"], [1, 0], [b"a", b"d"])
    fewer = corpus.of_classes([b"a", b"b", b"c"], ["x", "y", "z"]).subset(np.array([2, 0])).without_absent_labels()
    assert (fewer.task, fewer.labels, fewer.y.tolist()) == (Task.TWO_CLASSES, ["x", "z"], [1, 0])


def test_a_file_is_read_for_the_models_task(read):
    assert label_sets(read("JOY a\nfear b\n", ["joy", "love"], Task.SEVERAL_LABELS)) == [{"joy"}, {"fear"}]
    assert label_sets(read("[] a\n", ["joy", "love"], Task.SEVERAL_LABELS)) == [set()]
    with pytest.raises(KnockError, match="lists of labels"):
        read('["joy"] a\n', ["joy", "love"], Task.TWO_CLASSES)


def test_too_many_labels_are_refused():
    with pytest.raises(KnockError, match=f"limit of {labels.MAX_LABELS:,}"):
        corpus.of_several_labels([b"text"], [list(map(str, range(labels.MAX_LABELS + 1)))])
