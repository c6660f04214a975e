"""One file, in every format and as people really save it."""

import csv
import gzip
import io
import json
import zipfile

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from step70 import ROWS, TEXT_FIRST, Step70, as_json_lines, as_lines, as_records, as_table, rows_in, run

from knocklib.formats import corpus, labels
from knocklib.sources import json_rows
from knocklib.sources.cells import MISSING_WORDS
from knocklib.sources.table import SAMPLE_ROWS


@pytest.fixture
def step(tmp_path):
    return Step70(tmp_path)


def export(names, cells):
    return as_table([names] + [cells(number, label, text) for number, (label, text) in enumerate(ROWS)])


HEADED = [("text", "label"), *TEXT_FIRST]
COLUMNS = {key: [record[key] for record in as_records()] for key in ("text", "label")}
LINE_FORMATS = {
    "header.csv": as_table(HEADED),
    "label-first.csv": as_table([("label", "text"), *ROWS]),
    "bare.csv": as_table(ROWS),
    "bare-label-last.csv": as_table(TEXT_FIRST),
    "quoted.csv": as_table(HEADED, quoting=csv.QUOTE_ALL),
    "semicolons.csv": as_table(HEADED, ";"),
    "bare-semicolons.csv": as_table(TEXT_FIRST, ";"),
    "bars.txt": as_table(ROWS, "|"),
    "excel.tsv": as_table(HEADED, "\t"),
    "tabs.txt": as_lines("{text}\t{label}"),
    "tabs-label-first.txt": as_lines("{label}\t{text}"),
    "typed.csv": as_lines("{label},{text}"),
    "typed-with-spaces.txt": as_lines("{label}, {text}"),
    "typed-label-last.csv": "text,label\n" + as_lines("{text},{label}"),
    "typed-bare-label-last.csv": as_lines("{text},{label}"),
    "lines.txt": as_lines("{label} {text}"),
    "lines-with-header.txt": "label text\n" + as_lines("{label} {text}"),
    "no-break-spaces.txt": as_lines("{label}\xa0{text}"),
    "fasttext.txt": as_lines("__label__{label} {text}"),
    "fasttext-tabs.txt": as_lines("__label__{label}\t{text}"),
    "fasttext-label-last.txt": as_lines("{text} __label__{label}"),
    "fasttext.csv": as_table([("__label__" + label, text) for label, text in ROWS]),
    "records.jsonl": as_json_lines(as_records()),
    "records.txt": as_json_lines(as_records()),
    "pairs.jsonl": as_json_lines(TEXT_FIRST),
    "array.json": json.dumps(as_records(), indent=2),
}
OTHER_FORMATS = {
    "minified.json": json.dumps(as_records()),
    "pairs.json": json.dumps(ROWS),
    "wrapped.json": json.dumps({"count": 8, "data": as_records()}),
    "lists.json": json.dumps(COLUMNS),
    "pandas.json": json.dumps({key: dict(enumerate(column)) for key, column in COLUMNS.items()}),
    "pandas-index.json": json.dumps(dict(enumerate(as_records()))),
    "pandas-split.json": json.dumps({"columns": ["label", "text"], "index": list(range(8)), "data": ROWS}),
    "nested.jsonl": as_json_lines({"user": {"id": 7}, "review": {"body": t}, "labels": [y]} for y, t in ROWS),
    "title.csv": "Customer reviews\n\n" + as_table(HEADED),
    "padded-title.csv": "Reviews,\n,\n" + as_table(HEADED),
    "details.csv": "Exported by,Ana\nDate,2024-05-01\n\n" + as_table(HEADED),
    "title-no-header.csv": "Customer reviews\n\n" + as_table(ROWS),
    "header-spelling.csv": as_table([(" Review Text ", "SENTIMENT "), *TEXT_FIRST]),
    "unknown-header.csv": as_table([("Meinung", "Urteil"), *TEXT_FIRST]),
    "survey.csv": as_table([("What did you think of your order?", "Sentiment"), *TEXT_FIRST]),
    "questions.csv": as_table([("What did you think of your order?", "How do you feel about us?"), *TEXT_FIRST]),
    "remarks.csv": export(["Mood", "Sentiment (by hand)", "Review (optional)"], lambda n, *row: [n % 2, *row]),
    "class-id.csv": as_table([("text", "class_id"), *TEXT_FIRST]),
    "numbered.csv": export(["", "0", "1"], lambda n, label, text: [n, text, label]),
    "hint.csv": "sep=;\n" + as_table(HEADED, ";"),
    "trailing-separator.csv": as_table([(*row, "") for row in HEADED]) + ",,\n,,\n",
    "trailing-separator-in-rows.csv": "text,label\n" + as_table([(*row, "") for row in TEXT_FIRST]),
    "joined.csv": as_table(HEADED[:5]) + as_table(HEADED[:1] + HEADED[5:]),
    "pandas.csv": export(["", "Meinung", "Urteil"], lambda n, label, text: [n, text, label]),
    "short-rows.csv": export(["label", "text", "note"], lambda n, label, text: [label, text, "seen"][: 2 + n % 2]),
    "shop.csv": export(
        ["review_id", "review_date", "author", "verified", "sentiment", "review_title", "review_body"],
        lambda n, label, text: [n, f"2024-03-0{n % 2 + 1}", f"Jo Lee {n}", n % 2, label, f"Order {n}", text],
    ),
    "hub.csv": export(["text", "label", "label_text"], lambda n, label, text: [text, label, label.upper()]),
    "bare-wide.csv": as_table([(n, "2024-03-01", label, text) for n, (label, text) in enumerate(ROWS)]),
}
SAVED_AGAIN = {
    "mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no final newline": lambda text: text.rstrip("\n"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n"),
    "trailing spaces": lambda text: text.replace("\n", " \n"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("name", [*LINE_FORMATS, *OTHER_FORMATS])
def test_every_format_gives_the_same_bytes(step, name):
    step.read("reference.txt", as_lines("{label} {text}", ROWS[::-1]))
    expected = (step.dir / "sentiment.txt").read_bytes()
    assert step.read(name, (LINE_FORMATS | OTHER_FORMATS)[name]) == sorted(ROWS)
    assert (step.dir / "sentiment.txt").read_bytes() == expected


@pytest.mark.parametrize("name", LINE_FORMATS)
def test_a_file_saved_another_way_gives_the_same_rows(step, name):
    for way, save in SAVED_AGAIN.items():
        assert step.read(name, save(LINE_FORMATS[name].replace("\r\n", "\n"))) == sorted(ROWS), way


def test_it_says_which_columns_it_took(step):
    step.read("shop.csv", OTHER_FORMATS["shop.csv"])
    assert 'text is column 7 "review_body"' in step.said and 'label column 5 "sentiment"' in step.said


def test_columns_are_given_by_name_or_number_and_texts_are_joined(step):
    flags = ["--text-column", "Review Title", "--text-column", "7", "--label-column", "verified"]
    rows = step.read("shop.csv", OTHER_FORMATS["shop.csv"], *flags)
    assert rows == sorted((str(n % 2), f"Order {n} {text}") for n, (_, text) in enumerate(ROWS))


def test_the_header_can_be_declared_or_denied(step):
    doubtful = as_table([("how it went", "what they wrote to us"), *ROWS])
    assert step.read("a.csv", doubtful, "--header") == sorted(ROWS)
    assert ("topic", "text") in step.read("b.csv", as_table([("topic", "text"), *ROWS]), "--no-header")


@pytest.mark.parametrize(
    "first",
    [
        ("neutral", "ok"),
        ("positive", "review"),
        ("billing", "my last message"),
        ("question", "is it in stock this week?"),
        ("comment", "It came on a wet day"),
    ],
)
def test_a_short_first_row_is_no_header(step, first):
    assert step.read("a.csv", as_table([first, *ROWS])) == sorted([first, *ROWS])


@pytest.mark.parametrize("separator", ["@", ":::"])
def test_any_separator_can_be_given_and_may_recur_in_the_text(step, separator):
    rows = [*ROWS, ("negative", f"Wrote to help{separator}shop twice")]
    assert step.read("a.txt", as_lines("{text}" + separator + "{label}", rows), "--separator", separator) == sorted(
        rows
    )


@pytest.mark.parametrize("names", [("+1", "-1"), ("pos", "neg"), ("praise", "complaint"), ("5", "1")])
@pytest.mark.parametrize("copies", [1, 10])
def test_label_text_lines_with_a_comma_in_every_text(step, names, copies):
    texts = ["good, really", "slow, sadly", "fine, thanks", "dull, I think"]
    rows = list(zip(names * 2, texts, strict=True)) * copies
    assert step.read("a.txt", as_lines("{label} {text}", rows)) == sorted(rows)


@pytest.mark.parametrize("form", ["{label},{text}", "{text},{label}"])
def test_a_typed_table_with_a_comma_in_every_text(step, form):
    rows = [(label, f"part {n} of it, then {n} more") for n, (label, _) in enumerate(ROWS)]
    assert step.read("a.csv", as_lines(form, rows)) == sorted(rows)


def test_a_first_text_of_more_lines_than_the_sample(step):
    rows = [("positive", "on and on\n" * SAMPLE_ROWS + "end"), *ROWS]
    expected = sorted((label, corpus.one_line(text)) for label, text in rows)
    assert step.read("a.csv", as_table(row[::-1] for row in rows)) == expected


def test_a_key_that_the_first_records_lack(step):
    records = [{"text": "unrated"}] * SAMPLE_ROWS + as_records()
    assert step.read("a.jsonl", as_json_lines(records), "--label-column", "label") == sorted(ROWS)


def test_a_file_sorted_by_class_past_the_sample(step):
    rows = [(label, f"{label} note number {n}") for label in ("billing", "post") for n in range(SAMPLE_ROWS + 5)]
    for name, form in [("a.csv", "{text},{label}"), ("b.txt", "{label} {text}"), ("c.txt", "{label}\t{text}")]:
        assert step.read(name, as_lines(form, rows)) == sorted(rows)


def test_json_labels_may_be_numbers_or_booleans(step):
    for high, low, expected in [(1, 0, {"1", "0"}), (True, False, {"true", "false"}), (4.5, 1.0, {"4.5", "1.0"})]:
        records = [{"text": text, "label": high if label == "positive" else low} for label, text in ROWS]
        assert {label for label, _ in step.read("a.jsonl", as_json_lines(records))} == expected


def test_json_records_may_straddle_blocks_and_keep_their_line_numbers(step, monkeypatch):
    monkeypatch.setattr(json_rows, "BLOCK", 7)
    assert step.read("a.json", json.dumps(as_records([*ROWS, ("positive", "")]), indent=1)) == sorted(ROWS)
    assert "line 34" in step.said


def test_half_a_surrogate_pair_in_json_is_kept_as_written(step):
    assert ("positive", r"cut \ud83d") in step.read(
        "a.jsonl", as_json_lines(as_records([*ROWS, ("positive", "cut \ud83d")]))
    )


@pytest.mark.parametrize("inside", ["\x85", "\u2028", "\f", "\t", "\0"])
@pytest.mark.parametrize("form", ["{label} {text}", "{label}\t{text}", "{text}\t{label}", "__label__{label} {text}"])
def test_only_line_ends_end_an_example(step, inside, form):
    rows = [*ROWS, ("positive", f"one{inside}example")]
    assert step.read("a.txt", as_lines(form, rows)) == sorted(rows)


@pytest.mark.parametrize("separator", ",;\t")
def test_a_line_break_in_a_quoted_field(step, separator):
    table = as_table([("positive", f"one{separator}two\r\nthree\nfour"), *ROWS], separator)
    assert step.read("a.csv", table) == sorted([("positive", f"one{separator}two three four"), *ROWS])


def test_stray_quotes_in_a_tab_file_lose_no_row(step):
    strays = [("negative", '"Never closed'), *ROWS, ("positive", '"Great" stuff'), ("negative", '"Open')]
    strays += [("positive", "between"), ("negative", 'a crack of 5"'), ("positive", '"Open to the end')]
    assert step.read("a.txt", as_lines("{text}\t{label}", strays)) == sorted(strays)
    assert step.read("a.txt", as_lines("{label}\t{text}", strays)) == sorted(strays)


def test_a_large_field_and_texts_that_look_like_something_else(step):
    rows = [
        *ROWS,
        ("positive", "long, " * 40_000 + "end"),
        ("negative", "NA"),
        ("negative", "null"),
        ("positive", "=1+1"),
    ]
    assert step.read("a.csv", as_table([("label", "text"), *rows])) == sorted(rows)


def test_a_totals_row_is_no_example(step):
    rows = [(str(n % 2), text) for n, (_, text) in enumerate(ROWS)]
    assert step.read("a.tsv", as_lines("{text}\t{label}", [*rows, ("4", "Total")])) == sorted(rows)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "gb18030"])
def test_another_encoding_needs_its_flag(step, encoding):
    source = step.file("a.csv", as_table(HEADED).encode(encoding))
    assert "--encoding" in step.refusal(source)
    assert step.build(source, "--encoding", encoding) == sorted(ROWS)


def document():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("word/document.xml", "<document/>")
    return content.getvalue()


SIGNED = as_lines("{label} {text}", [("+1" if label == "positive" else "-1", text) for label, text in ROWS])
REFUSED = {
    "late-byte.csv": (("label,text\r\n" + "pos,fine\r\n" * 5000).encode() + b"neg,caf\xe9", "line 5002", "--encoding"),
    "open-quote.csv": ('label,text\npos,fine\nneg,"never closed\npos,good\n', "line 3", "quote"),
    "quote-closed-by-another.csv": ('label,text\nneg,"never closed\npos,"good, yes"\n', "line 2", "quote"),
    "long-row.csv": ("id,text,label\n1,fine,pos\n2,bad, very,neg\n", "line 3", "4 fields"),
    "extra-cell.csv": ("text,label\nfine,pos\nawful,neg,checked\n", "line 3", "3 fields"),
    "stray.txt": (SIGNED.replace("+1 My", "+l My"), "line 7", '"+l"'),
    "two-texts.csv": ("a,b\nthe red one,some blue hat\nmy old car,her new bike\n", "--text-column", "--label-column"),
    "two-labels.csv": (
        "text,rating,topic\nfine,5,food\nbad,1,food\nok,5,bar\npoor,1,bar\n",
        '"topic"',
        "--label-column",
    ),
    "ids.csv": ("text,label\n" + as_lines("{text},x{label}", enumerate(["aa", "bb", "cc", "dd"])), "different", '"x0"'),
    "no-labels.txt": ("The food was cold\nThis is fine\nThe end\nWe liked it\n" * 5, "no labels", "--separator"),
    "no-labels.csv": ("text\nfine food\ncold soup\n", "no labels"),
    "one-class.csv": ("text,label\nfine,pos\ngood,pos\n", "one class", '"pos" (2)', "--label-column"),
    "broken.jsonl": (as_json_lines(as_records()) + '{"text": oops}\n', "line 9", "not valid JSON"),
    "cut.json": (json.dumps(as_records())[:-1], "cut short"),
    "deep.json": ("[" * 100_000, "nested"),
    "deep.jsonl": ('{"a":' * 200 + "1" + "}" * 200, "nested"),
    "cut.csv.gz": (gzip.compress(as_table(HEADED).encode())[:-12], "cut short"),
    "letter.docx": (document(), "zip file", "save it as CSV"),
    "book.xls": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Excel", "save it as CSV"),
    "picture.png": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "save it as CSV"),
    "empty.csv": ("", "no row"),
    "header-only.csv": ("text,label\n", "no row"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_cause(step, name):
    content, *expected = REFUSED[name]
    message = step.refusal(step.file(name, content))
    assert all(words in message for words in expected), message
    assert not (step.dir / "sentiment.txt").exists()


def test_a_wrong_column_name_lists_the_columns(step):
    message = step.refusal(step.file("a.csv", as_table(HEADED)), "--label-column", "stars")
    assert '1 "text" ("Loved it' in message and '2 "label" ("positive")' in message


@pytest.mark.parametrize("name, start", [("a.txt", "+1 "), ("a.jsonl", '{"label": 1, "text": "')])
def test_a_line_past_the_limit_is_refused(step, name, start):
    message = step.refusal(step.file(name, start + "x" * (corpus.MAX_LINE_BYTES + 9)))
    assert "line 1" in message and f"{corpus.MAX_LINE_BYTES:,}" in message


def test_too_many_classes_are_refused(step):
    lines = as_lines("{label},{text}", [(f"c{n // 2}", "some text") for n in range(2 * labels.MAX_CLASSES + 2)])
    assert f"{labels.MAX_CLASSES:,} classes" in step.refusal(step.file("a.csv", "label,text\n" + lines))


FRAGMENTS = [*'\n\n\n\r\t,,;|""  []{}:\\\0', "text", "label", "pos", "neg", "1", "+1", "__label__", "é", "sep=", "null"]
JUNK = st.lists(st.sampled_from(FRAGMENTS), max_size=40).map(lambda parts: "".join(parts).encode())
JSON_VALUES = st.recursive(
    st.sampled_from([None, True, 1, 2.5, "", "pos", "a b"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["text", "label", "0"]), inner),
)
ANY_CONTENT = st.binary() | JUNK | JUNK.map(gzip.compress) | JSON_VALUES.map(lambda value: json.dumps(value).encode())


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.json", "a.tar.gz", "a.zip", "in/a.pos", "in/pos/a.txt"])
@given(content=ANY_CONTENT)
def test_any_bytes_end_in_a_result_or_one_line(tmp_path_factory, name, content):
    step = Step70(tmp_path_factory.mktemp("any"))
    step.file(name, content)
    step.file(name.replace("pos", "neg") if "/" in name else "other", "poor thing\n")
    status, said = run(step.root / name.split("/")[0], "--dir", step.dir)
    if status == 0:
        assert len({label for label, _ in rows_in(step.dir / "sentiment.txt")}) >= 2
    else:
        assert status == 2 and said.split("\n")[-2].startswith("error: ")


AWKWARD = st.text(st.characters(codec="utf-8") | st.sampled_from('\n\r\t",;|\\ \x85\u2028[{'), min_size=1)
WRITERS = {
    "a.csv": lambda rows: as_table([("label", "text"), *rows]),
    "a.tsv": lambda rows: as_table([("text", "label"), *(row[::-1] for row in rows)], "\t"),
    "a.jsonl": lambda rows: as_json_lines(as_records(rows)),
}


@pytest.mark.parametrize("name", WRITERS)
@given(label=AWKWARD.filter(str.strip), texts=st.lists(AWKWARD.filter(str.strip), min_size=1, max_size=4))
def test_any_text_and_label_survive_as_one_row(tmp_path_factory, name, label, texts):
    assume(labels.class_of(label) != "other" and "\ufeff" not in label and label.strip()[0] != "[")
    assume(label.strip() not in MISSING_WORDS)
    step = Step70(tmp_path_factory.mktemp("any"))
    rows = [(each, text) for each in (label, "other") for text in texts]
    expected = sorted((each.strip(), corpus.one_line(text.strip(" \t\n\r\f\v"))) for each, text in rows)
    assert step.read(name, WRITERS[name](rows)) == expected
    assert step.read("again", (step.dir / "sentiment.txt").read_bytes(), "--separator", "space") == expected
