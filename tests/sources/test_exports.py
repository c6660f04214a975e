"""Files in the shapes that other programs write: R, pandas, MySQL, Kaggle, Hugging Face and annotation tools."""

import itertools
import json

import pytest
from step70 import ROWS, TEXT_FIRST, Step70, as_json_lines, as_lines, as_records, as_table

OTHERS = [("positive", "Sturdy and quiet too"), ("negative", "Smells of old glue")]
MORE = [("positive", "Arrived a day early"), ("negative", "The lid never fitted")]


@pytest.fixture
def step(tmp_path):
    return Step70(tmp_path)


def folder(step, contents):
    for path, content in contents.items():
        step.file(f"in/{path}", content)
    return step.root / "in"


def backslashed(cell):
    return '"' + cell.replace('"', '\\"') + '"'


def written_by_r(separator):
    rows = [[str(n), text, label] for n, (label, text) in enumerate(ROWS, 1)]
    return "".join(separator.join(map(backslashed, row)) + "\n" for row in [["text", "label"], *rows])


def studio_task(number, label, text):
    result = [{"value": {"choices": [label]}, "from_name": "sentiment", "to_name": "text", "type": "choices"}]
    return {"id": number, "annotations": [{"completed_by": number % 2, "result": result}], "data": {"text": text}}


EXPORTS = {
    "r.tsv": written_by_r("\t"),
    "r.txt": written_by_r(" "),
    "r.csv": as_table([["", "text", "label"], *([n, *row] for n, row in enumerate(TEXT_FIRST, 1))]),
    "spark.csv": "".join(f"{n},{backslashed(text)},{label}\n" for n, (label, text) in enumerate(ROWS)),
    "studio.json": json.dumps([studio_task(n, *row) for n, row in enumerate(ROWS)]),
    "pandas-table.json": json.dumps({"schema": {"fields": [{"name": "text"}]}, "data": as_records()}),
    "tweets.csv": as_table(
        [["tweet_id", "airline_sentiment", "airline_sentiment_confidence", "name", "text", "tweet_created", "place"]]
        + [
            [10**17 + n, y, n / 9, f"jo{n}", t, "2015-02-24 11:35:52 -0800", "New York, NY"]
            for n, (y, t) in enumerate(ROWS)
        ]
    ),
    "bare-tweets.csv": as_table(
        [
            [y, 1467810369 + n, f"Mon Apr 06 22:19:4{n} PDT 2009", "NO_QUERY", f"user_{n}", t]
            for n, (y, t) in enumerate(ROWS)
        ]
    ),
    "messages.csv": as_table([["v1", "v2", "", ""], *([*row, "", ""] for row in ROWS)]),
    "app.csv": as_table(
        [["userName", "content", "label", "replyContent"]]
        + [["Jo Ann Lee", t, y, f"Thank you for {t}"] for y, t in ROWS]
    ),
    "votes.tsv": "".join(f'q{n:04}\t{y}\t{t}\t{{"yes": {n}, "no": 2}}\n' for n, (y, t) in enumerate(ROWS)),
    "named-like-a-class.csv": as_table(
        [["comments", "seen", "positive"], *([t, n, y] for n, (y, t) in enumerate(ROWS))]
    ),
    "complaints.csv": as_table([("Product", "Consumer complaint narrative"), *ROWS]),
    "x-and-y.csv": as_table([("x", "y"), *TEXT_FIRST]),
    "chinese-header.csv": as_table([("评论内容", "情感"), *TEXT_FIRST]),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_needs_no_flags(step, name):
    assert step.read(name, EXPORTS[name]) == sorted(ROWS)


def test_short_phrases_are_the_text_where_nothing_is_longer(step):
    rows = [("pos", "superb"), ("neg", "awful"), ("pos", "well worth it"), ("neg", "too slow")]
    assert step.read("a.csv", as_table((n, f"u{n}", *row) for n, row in enumerate(rows))) == sorted(rows)


def test_a_known_name_decides_even_where_texts_recur(step):
    rows = [(f"Mary Jo Lee {n}", text, label, f"it was {label}") for n, (label, text) in enumerate(ROWS * 3)]
    assert step.read("a.csv", as_table([("who", "review", "label", "label_text"), *rows])) == sorted(ROWS * 3)


def test_a_text_without_spaces_is_prose(step):
    rows = [
        ("1", "料理がとても美味しい"),
        ("0", "店員の態度が悪い"),
        ("1", "値段が手頃で良い"),
        ("0", "待ち時間が長すぎる"),
    ]
    content = "".join(f'{label}\t{text}\t{{"0": 1, "1": {n}}}\ttrain\n' for n, (label, text) in enumerate(rows))
    assert step.read("a.tsv", content) == sorted(rows)


@pytest.mark.parametrize("word", ["NA", "N/A", "NaN", "null", "NULL", "\\N", "<NA>"])
def test_a_missing_label_is_no_class(step, word):
    assert step.read("a.csv", as_table([("label", "text"), *ROWS, (word, "not yet rated")])) == sorted(ROWS)
    assert "1 with no label" in step.said


def test_rows_that_prodigy_rejected_are_skipped_unless_that_is_the_label(step):
    records = [record | {"answer": "accept"} for record in as_records()]
    source = step.file(
        "a.jsonl", as_json_lines(records + [record | {"answer": "reject"} for record in as_records(MORE)])
    )
    assert step.build(source) == sorted(ROWS) and "2 rejected" in step.said
    assert len(step.build(source, "--label-column", "answer")) == 10


def test_a_dotted_path_leads_through_lists(step):
    records = [{"text": text, "votes": ["x", label], "runs": [{}] * 5 + [{"verdict": label}]} for label, text in ROWS]
    source = step.file("a.jsonl", as_json_lines(records * 200))
    for path in ("votes.1", "runs.5.verdict", "runs.-1.verdict"):
        assert step.build(source, "--label-column", path) == sorted(ROWS * 200)
    assert "not one column" in step.refusal(source, "--label-column", "runs.6.verdict")
    assert "not one column" in step.refusal(source, "--text-column", "text", "--text-column", "titel")


def test_a_stray_quote_that_closes_later_swallows_no_rows(step):
    rows = [*ROWS, ("negative", '"Never closed'), *OTHERS, ("positive", 'A good 12"'), *MORE]
    content = as_table([("text", "label"), *TEXT_FIRST]) + as_lines("{text},{label}", rows[len(ROWS) :])
    assert step.read("a.csv", content) == sorted(rows)
    assert "line 10" in step.said


def test_a_text_of_several_lines_with_commas_stays_whole(step):
    rows = [*ROWS, *[("positive", "Hi, team\nThanks, team")] * 3]
    assert ("positive", "Hi, team Thanks, team") in step.read("a.csv", as_table(row[::-1] for row in rows))


TABLE = as_table([("id", "label", "text"), *((n, *row) for n, row in enumerate(ROWS))])


@pytest.mark.parametrize(
    "test",
    [
        "id,text\n1,so hot today\n2,call for help\n",
        "keyword,text\nfire,so hot today\nfire,call for help\n",
        "label,text\n-1,so hot today\n-1,call for help\n",
        "label,text\n,so hot today\n,call for help\n",
    ],
)
def test_a_test_split_without_labels_gives_way_to_the_dev_split(step, test):
    source = folder(step, {"train.csv": TABLE, "test.csv": test, "sample_submission.csv": "id,label\n1,0\n2,0\n"})
    assert step.build(source) == sorted(ROWS)
    assert "test.csv has no labels" in step.said and not (step.dir / "test.txt").exists()
    step.build(source, "--test-fraction", 0.5)
    step.build(folder(step, {"validation.csv": as_table([("label", "text"), *OTHERS])}))
    assert step.held_out() == sorted(OTHERS) and "validation.csv is the test half" in step.said
    assert "test.csv" in step.refusal(source / "train.csv", "--test", source / "test.csv")


@pytest.mark.parametrize(
    "form",
    [
        as_records,
        lambda rows: [row[::-1] for row in rows],
        lambda rows: dict(zip(["label", "text"], zip(*rows, strict=True), strict=True)),
    ],
)
def test_a_json_object_of_splits(step, form):
    splits = {"val": form(MORE), "train": form(ROWS), "oos_train": form(MORE), "test": form(OTHERS)}
    source = step.file("a.json", json.dumps(splits))
    assert step.build(source) == sorted(ROWS) and step.held_out() == sorted(OTHERS)
    assert step.build(source, "--sheet", "val") == sorted(MORE)


@pytest.mark.parametrize(
    "texts, marks",
    [("{}_text.txt", "{}_labels.txt"), ("x_{}.txt", "y_{}.txt"), ("{}/seq.in", "{}/label"), ("{}.txt", "{}.labels")],
)
def test_parallel_files_are_paired_by_line(step, texts, marks):
    contents = {"mapping.txt": "0\tnegative\n1\tpositive\n"}
    for split, rows in [("train", [*ROWS[:3], ("positive", ""), *ROWS[3:]]), ("test", OTHERS)]:
        contents[texts.format(split)] = as_lines("{text}", rows)
        contents[marks.format(split)] = as_lines("{label}", rows) + "\n"
    assert step.build(folder(step, contents)) == sorted(ROWS)
    assert step.held_out() == sorted(OTHERS)


def test_parallel_files_must_match(step):
    texts = step.file("texts.txt", as_lines("{text}"))
    assert "line 8" in step.refusal(texts, step.file("labels.txt", as_lines("{label}", ROWS[1:])))
    texts = step.file("a.csv", as_table([("id", "text"), *((n, text) for n, (_, text) in enumerate(ROWS))]))
    marks = [(n, label) for n, (label, _) in enumerate(ROWS)]
    assert step.build(texts, step.file("a_labels.csv", as_table([("id", "label"), *marks]))) == sorted(ROWS)
    assert "line 2" in step.refusal(texts, step.file("a_labels.csv", as_table([("id", "label"), *marks[::-1]])))


def test_label_text_lines_of_more_classes_than_the_first_lines_show(step):
    names = ["".join(letters) for letters in itertools.product("bcdfghjklm", repeat=3)]
    rows = [(name, f"part number {n}") for n in range(3) for name in names]
    assert step.read("a.txt", as_lines("{label} {text}", rows)) == sorted(rows)


def test_a_small_test_file_need_not_repeat_the_labels_of_training(step):
    rows = [(name, "some words here") for name in ("billing", "post", "stock", "staff")]
    train = step.file("a.csv", as_table([("label", "text"), *rows, *rows]))
    step.build(train, "--test", step.file("b.txt", as_lines("{label} {text}", rows)))
    assert step.held_out() == sorted(rows)


def test_shards_are_never_taken_for_classes(step):
    shards = {f"part-{n}.csv": as_table([["text"], *([text] for _, text in ROWS)]) for n in range(2)}
    assert "no labels" in step.refusal(folder(step, shards))


@pytest.mark.parametrize(
    "content, expected",
    [
        ("<!DOCTYPE html>\n<html>\n" + '<div class="a">x y</div>\n<p class="b">x y</p>\n' * 20, "web page"),
        ("% about\n@relation shop\n@attribute text string\n@data\npos,'fine'\n", "ARFF"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n", "git lfs pull"),
        ('<div class="a">x y</div>\n<p class="b">x y</p>\n' * 20, "no labels"),
        ("".join(f"2024-01-0{n % 3 + 1} job {n} ended\n" for n in range(30)), "no labels"),
        ("".join(f"id{n} some words here\n" for n in range(30)), "no labels"),
        ("".join(f"{'Wort' + 'abcdefghij'[n] if n < 10 else 'Das'} ist Satz {n}\n" for n in range(30)), "no labels"),
        (as_lines("{label} {text}") * 130 + "".join(f"w{n} and so on\n" for n in range(500)), "no labels"),
    ],
)
def test_what_holds_no_labels_is_never_read_as_label_text_lines(step, content, expected):
    assert expected in step.refusal(step.file("a.txt", content))
