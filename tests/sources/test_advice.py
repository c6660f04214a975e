"""Each message that names a flag is followed, and then the step must work."""

import json
import re
import shlex

import pytest
from step70 import ROWS, TEXT_FIRST, Step70, as_lines, as_table
from test_label_table import label

from knocklib.base.messages import KnockError

TABLE = as_table([("text", "label"), *TEXT_FIRST])
NUMBERED = [(n, f"Some title {n}", *row, n % 2) for n, row in enumerate(TEXT_FIRST)]
TAGS = as_table([("text", "tags"), *((text, ["a", "b", "a;b"][n % 3]) for n, (_, text) in enumerate(ROWS))])
SINGLES = as_lines("{label} {text}", [("abcdefgh"[n // 2 if n < 4 else n], text) for n, (_, text) in enumerate(ROWS)])
MANY = as_table([("text", "label"), *(("some words", n) for n in range(20_002))])
MISNAMED = as_table([("text", "label", "mood"), *((text, n, label) for n, (label, text) in enumerate(ROWS))])
ONE_CLASS = as_table([("text", "label", "mood"), *((text, "x", label) for label, text in ROWS)])
TWO_TABLES = json.dumps({"may": TEXT_FIRST, "june": TEXT_FIRST})

# The file, the flags that it fails with, words of the message, and the flags that follow its advice.
CASES = [
    ("a.csv", TABLE.encode("cp1252"), "", "--encoding, such as cp1252", "--encoding cp1252"),
    ("a.csv", TABLE.replace("é", "e").encode("utf-16-le"), "", "--encoding utf-16-le", "--encoding utf-16-le"),
    ("a.csv", TABLE, "--encoding utf9", "try utf-8", "--encoding utf-8"),
    ("a.tsv", as_table(ROWS, "\t"), "--separator ''", "`tab`", "--separator tab"),
    ("a.txt", as_lines("{text}@{label}"), "", "--separator @", "--separator @"),
    ("a.txt", SINGLES, "", "--separator space", "--separator space"),
    ("a.csv", as_table(NUMBERED), "", "--text-column and", "--text-column 3 --label-column 4"),
    (
        "a.csv",
        as_table(NUMBERED),
        "--label-column 4",
        '--text-column: 2 ("Some title 0"), 3',
        "--label-column 4 --text-column 3",
    ),
    (
        "a.csv",
        as_table((t, n % 2, n // 4) for n, (_, t) in enumerate(ROWS)),
        "",
        "--label-column: 2",
        "--label-column 2",
    ),
    ("a.csv", TABLE, "--label-column stars", 'name or number: 1 "text"', "--label-column label"),
    ("a.csv", TABLE, "--text-column 2 --label-column 2", "both", "--text-column 1 --label-column 2"),
    ("a.csv", TABLE, "--label-column label --label-column label", "--label-column once", "--label-column label"),
    ("a.csv", MISNAMED, "", "--label-column", "--label-column mood"),
    ("a.csv", ONE_CLASS, "", "--label-column", "--label-column mood"),
    ("a.csv", MANY, "", "--map", "--map 0-9999=low --map 10000-20001=high"),
    ("a.csv", TAGS, "", "--label-separator ';'", "--label-separator ';'"),
    ("a.csv", TAGS, "", "--label-separator none", "--label-separator none"),
    ("a.json", TWO_TABLES, "", '--sheet: "may", "june"', "--sheet june"),
    ("a.csv", TABLE, "--map positive", "--map 1,2=bad", "--map positive=good"),
]


@pytest.mark.parametrize("name, content, flags, words, mended", CASES, ids=[case[3] for case in CASES])
def test_step_70_works_once_its_advice_is_followed(tmp_path, name, content, flags, words, mended):
    step = Step70(tmp_path)
    source = step.file(name, content)
    assert words in step.refusal(source, *shlex.split(flags))
    step.run(source, *shlex.split(mended))
    assert " 0 skipped" in step.said


@pytest.mark.parametrize("word", ["NA", "\\N", "<NA>"])
def test_the_report_says_how_to_keep_a_label_that_looks_missing(tmp_path, word):
    step = Step70(tmp_path)
    source = step.file("a.csv", TABLE.replace("negative", word) + "so so really,other\n")
    step.build(source)
    advice = shlex.split(re.search(r"--map \S+", step.said)[0])
    assert {label for label, _ in step.build(source, *advice)} == {"positive", "other", word}


def test_advice_about_a_test_half(tmp_path):
    step = Step70(tmp_path)
    train, test = step.file("in/train.csv", TABLE), step.file("in/test.csv", TABLE)
    assert "only its training half" in step.refusal(train.parent, "--test-fraction", 0.5)
    step.run(train, "--test-fraction", 0.5)
    step.file("in/test.csv", TABLE.replace("positive", "1").replace("negative", "0"))
    assert "--map" in step.refusal(train, "--test", test)
    step.run(train, "--test", test, "--map", "1=positive", "--map", "0=negative")
    assert step.held_out() == sorted(ROWS)


def test_each_ending_that_is_offered_for_the_output_can_be_written(tmp_path):
    pytest.importorskip("pyarrow"), pytest.importorskip("openpyxl")
    source = Step70(tmp_path).file("a.csv", TABLE)
    with pytest.raises(KnockError, match="--output") as refusal:
        label([source], tmp_path / "b.xls")
    for ending in str(refusal.value).partition("one of ")[2].split(", "):
        assert label([source], tmp_path / f"b{ending}").rows_written == len(ROWS)
