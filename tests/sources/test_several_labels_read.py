"""The forms in which a text has several labels, or none."""

import json
import random

import pytest
from step70 import ROWS, Step70, as_json_lines, as_table

from knocklib.formats import corpus
from knocklib.formats.tasks import Task

NAMES = ["cost", "post", "quality"]
SETS = [["cost"], ["cost", "post"], [], ["quality"], NAMES, ["post"], ["quality"], ["cost", "quality"]]
TAGGED = [(tags, text) for tags, (_, text) in zip(SETS, ROWS, strict=True)]


@pytest.fixture
def step(tmp_path):
    return Step70(tmp_path)


def table(spell, separator=","):
    return as_table([("text", "tags"), *((text, spell(tags)) for tags, text in TAGGED)], separator)


def lines(spell):
    return "".join(f"{spell(tags)} {text}\n" for tags, text in TAGGED)


def tagged(step, name, content, *flags):
    step.run(step.file(name, content), *flags)
    rows = corpus.read(step.dir / "sentiment.txt")
    assert rows.task is Task.SEVERAL_LABELS
    sets = [[label for label, has in zip(rows.labels, y, strict=True) if has] for y in rows.y]
    return sorted(zip(sets, map(bytes.decode, rows.texts), strict=True))


TICKS = as_table([["id", "text", *NAMES], *([7, text, *(int(n in tags) for n in NAMES)] for tags, text in TAGGED)])
FORMS = {
    "marks.txt": (lines(lambda tags: " ".join("__label__" + tag for tag in tags)),),
    "marks.tsv": (table(lambda tags: " ".join("__label__" + tag for tag in tags), "\t"),),
    "own.txt": (lines(json.dumps),),
    "lists.jsonl": (as_json_lines({"text": text, "labels": tags} for tags, text in TAGGED),),
    "json-in-a-cell.csv": (table(json.dumps),),
    "pandas.csv": (table(str),),
    "numpy.csv": (table(lambda tags: str(tags).replace(",", "")),),
    "semicolons.csv": (table("; ".join), "--label-separator", ";"),
    "spaces.csv": (table(" ".join), "--label-separator", "space"),
    "commas.tsv": (table(",".join, "\t"), "--label-separator", ","),
    "ticks.csv": (TICKS, *(part for name in NAMES for part in ("--label-column", name))),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_labels(step, name):
    assert tagged(step, name, *FORMS[name]) == sorted(TAGGED)


def test_lists_of_one_label_are_classes_even_if_one_is_dropped(step):
    records = [{"text": text, "labels": [label]} for label, text in [*ROWS, ("unsure", "who can say")]]
    assert step.read("a.jsonl", as_json_lines(records), "--drop", "unsure") == sorted(ROWS)
    assert "1 with no label left" in step.said


def test_a_missing_list_is_not_an_empty_one(step):
    content = FORMS["lists.jsonl"][0] + '{"text": "not yet tagged", "labels": null}\n'
    assert tagged(step, "a.jsonl", content) == sorted(TAGGED)
    assert tagged(step, "a.csv", TICKS + "8,not scored,-1,-1,-1\n", *FORMS["ticks.csv"][1:]) == sorted(TAGGED)


def test_a_vector_of_zeros_and_ones_names_labels_by_place(step):
    records = [{"text": text, "labels": [int(name in tags) for name in NAMES]} for tags, text in TAGGED]
    expected = [([str(NAMES.index(tag)) for tag in tags], text) for tags, text in TAGGED]
    assert tagged(step, "a.jsonl", as_json_lines(records)) == sorted(expected)


def test_a_column_of_ticks_holds_nothing_else(step):
    flags = FORMS["ticks.csv"][1:]
    assert "line 10" in step.refusal(step.file("a.csv", TICKS + "8,so so,0,0.5,1\n"), *flags)


@pytest.mark.parametrize("joiner", [",", ", ", ";", "|", " ", "+"])
def test_combinations_are_not_taken_for_classes(step, joiner):
    assert "--label-separator" in step.refusal(step.file("a.csv", table(joiner.join)))


@pytest.mark.parametrize(
    "classes",
    [
        ["good", "very good", "very bad"],
        ["Loans", "Loans, cards or debts", "Savings"],
        ["sport|golf", "sport|chess", "food|soup"],
        ["+1", "-1", "1+"],
    ],
)
def test_classes_that_merely_hold_a_separator_are_kept(step, classes):
    rows = [(label, f"text number {n}") for n, label in enumerate(random.Random(0).sample(classes * 9, 27))]
    assert step.read("a.tsv", as_table([("label", "text"), *rows], "\t")) == sorted(rows)


def test_goemotions(step, corpora):
    step.run(corpora / "goemotions", "--label-separator", ",")
    assert corpus.read(step.dir / "sentiment.txt").y.shape == (43_410, 28)
    assert len(corpus.read(step.dir / "test.txt").texts) == 5_427
