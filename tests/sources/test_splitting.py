"""Step 70's --test-fraction, and the checks that the user can overrule."""

import random
import string
from collections import Counter

import made_up
import pytest
from step70 import ROWS, Step70, as_table, rows_in, run

import knock72_features
import knock73_train


@pytest.fixture
def step(tmp_path):
    return Step70(tmp_path)


def table(step, rows):
    return step.file("in.csv", as_table([("label", "text"), *rows]))


def unrelated(classes):
    """A row for each label given; a longer list starts with the rows of a shorter one."""
    draw = random.Random(0)
    words = ["".join(draw.choices(string.ascii_lowercase, k=5)) for _ in range(300)]
    return [(label, " ".join(draw.choices(words, k=12))) for label in classes]


def test_the_split_takes_its_share_of_each_class_and_loses_nothing(step):
    rows = unrelated(["ok"] * 1500 + ["spam"] * 500 + ["odd"])
    train = step.build(table(step, rows), "--test-fraction", 0.2)
    held = Counter(label for label, _ in step.held_out())
    assert held == {"ok": pytest.approx(300, abs=50), "spam": pytest.approx(100, abs=30)}
    assert sorted(train + step.held_out()) == sorted(rows)


def test_a_text_keeps_its_side_as_the_corpus_grows(step):
    rows = unrelated(["a", "b"] * 200)
    train = step.build(table(step, rows[:200]), "--test-fraction", 0.3)
    test = step.held_out()
    assert set(train) < set(step.build(table(step, rows), "--test-fraction", 0.3))
    assert set(test) < set(step.held_out())


def test_every_small_class_keeps_a_training_row(step):
    rows = unrelated([f"class {n}" for n in range(40)] * 2)
    assert len({label for label, _ in step.build(table(step, rows), "--test-fraction", 0.7)}) == 40


def test_near_copies_are_counted_and_stay_on_one_side(step):
    rows = unrelated(["a", "b"] * 50)
    train = step.build(table(step, rows + [(label, f"RT @me {text}!") for label, text in rows]), "--test-fraction", 0.5)
    assert set(Counter(text.removeprefix("RT @me ").rstrip("!") for _, text in train).values()) == {2}
    assert f"near-copies of another text: {len(train) // 2}\n" in step.said


def test_a_text_that_says_total_is_a_text(step):
    rows = [("5", "Total"), *unrelated("15" * 5), ("1", "total")]
    assert step.build(table(step, rows)) == sorted(rows)


def test_accepted_labels_hold_in_the_later_steps(step):
    source = table(step, unrelated([*"12345" * 120, *["unsure"] * 5]))
    assert "--accept" in step.refusal(source)
    assert sum(label == "unsure" for label, _ in step.build(source, "--accept", "Unsure")) == 5
    assert made_up.run(knock72_features, step.dir, "--recipe", "fast") == 0
    assert made_up.run(knock73_train, step.dir) == 0


@pytest.mark.parametrize("name", ["test.txt", "new.txt"])
def test_the_name_of_the_output_does_not_change_the_checks(step, name):
    assert run(table(step, ROWS[:1]), "--drop", "neutral", "--out", step.root / name)[0] == 0
    assert rows_in(step.root / name) == ROWS[:1]
    assert "stray" in step.refusal(table(step, [*ROWS, ("postive", "fine")]), "--out", step.root / name)


def test_the_report_names_the_positive_class(step):
    step.build(table(step, unrelated(["excited"] * 2 + ["other"] * 98)))
    assert 'positive class: "excited", because' in step.said
