"""Adding predictions to a user's table."""

import csv
import gzip
import io
import json
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from step70 import as_table, write
from test_readers_formats import ANY_CONTENT, AWKWARD

from knocklib.base.messages import KnockError
from knocklib.sources import label_table as module


def by_word(texts):
    return [("+1", 0.75) if "good" in text else ("-1", 0.5) for text in texts]


def label(source, output, predict=by_word, **options):
    options = {"text_columns": (), "encoding": "utf-8", "separator": None, "header": None} | options
    return module.label_table(source, output, predict, **options)


def labelled(folder, name, content, predict=by_word, **options):
    label(write(folder / name, content), folder / "out", predict, **options)
    return (folder / "out").read_bytes().decode()


def parsed(text, separator=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))


GOOD, BAD = '"label": "+1", "probability": 0.7500', '"label": "-1", "probability": 0.5000'
CASES = {
    "plain.csv": (
        "id,text\n1,good\n2,\n3,bad",
        "id,text,label,probability\n1,good,+1,0.7500\n2,,-1,0.5000\n3,bad,-1,0.5000\n",
    ),
    "excel.csv": (
        '\ufeffsep=;\r\nMay\r\n"id";"Body"\r\n007;"so\r\ngood"\r\n\r\n8\r\n',
        '\ufeffsep=;\r\nMay\r\n"id";"Body";label;probability\r\n007;"so\r\ngood";+1;0.7500\r\n\r\n8;;-1;0.5000\r\n',
    ),
    "clash.tsv": (
        "text\tLabel\ngood\tx\n",
        "text\tLabel\tpredicted_label\tpredicted_probability\ngood\tx\t+1\t0.7500\n",
    ),
    "bare.csv": ('1,"so, good"\n2,very bad\n', '1,"so, good",+1,0.7500\n2,very bad,-1,0.5000\n'),
    "unquoted.csv": (
        "id,text\n1,so, good\n2,bad,\n",
        'id,text,label,probability\n1,"so, good",+1,0.7500\n2,bad,-1,0.5000\n',
    ),
    "one-column.csv": (
        'review\n"so, good"\n\nbad, sadly\n',
        'review,label,probability\n"so, good",+1,0.7500\n,-1,0.5000\n"bad, sadly",-1,0.5000\n',
    ),
    "lines.txt": ("so, good\n\nbad, sadly\n", "so, good\t+1\t0.7500\n\t-1\t0.5000\nbad, sadly\t-1\t0.5000\n"),
    "prices.txt": ("good at 1,000\nbad at 2,500\n", "good at 1,000\t+1\t0.7500\nbad at 2,500\t-1\t0.5000\n"),
    "tab.txt": ("fine\nso\tgood\nbad\n", 'fine\t-1\t0.5000\n"so\tgood"\t+1\t0.7500\nbad\t-1\t0.5000\n'),
    "header-only.csv": ("id,text\n", "id,text,label,probability\n"),
    "empty.csv": ("", ""),
    "records.jsonl": (
        '{"n": 1.50, "text": "good"}\n{"text": null}\n{}\n',
        f'{{"n": 1.50, "text": "good", {GOOD}}}\n{{"text": null, {BAD}}}\n{{{BAD}}}\n',
    ),
    "array.json": (
        '[\n {"text": "good"\n },{"text": "x"}]\n',
        f'[\n {{"text": "good", {GOOD}\n }},{{"text": "x", {BAD}}}]\n',
    ),
    "texts.json": ('["good", "x"]', f'[{{"text": "good", {GOOD}}}, {{"text": "x", {BAD}}}]'),
    "pairs.jsonl": ('[1, "so good"]\n[2, "bad"]\n', '[1, "so good", "+1", 0.7500]\n[2, "bad", "-1", 0.5000]\n'),
    "empty.json": ("[]", "[]"),
}


@pytest.mark.parametrize("name", CASES)
def test_only_the_two_columns_are_added(tmp_path, name):
    content, expected = CASES[name]
    assert labelled(tmp_path, name, content) == expected


def test_a_key_that_clashes_only_late_is_kept(tmp_path):
    content = '{"text": "good"}\n' * 1500 + '{"text": "good", "label": "mine"}\n'
    last = json.loads(labelled(tmp_path, "a.jsonl", content).split("\n")[-2])
    assert (last["label"], last["predicted_label"]) == ("mine", "+1")


def test_the_text_column_is_named_or_asked_for(tmp_path, capsys):
    labelled(tmp_path, "a.csv", "id,date,author,title,body\n1,2024-01-01,Ann Lee,good,a long and dreary wait\n")
    assert 'column 5 "body"' in capsys.readouterr().err
    unclear = "left,right\nso very good,rather poor\n"
    with pytest.raises(KnockError, match="--text-column"):
        labelled(tmp_path, "b.csv", unclear, header=True)
    assert parsed(labelled(tmp_path, "b.csv", unclear, text_columns=("right",)))[1][2] == "-1"
    assert parsed(labelled(tmp_path, "b.csv", unclear, text_columns=("right", "1")))[1][2] == "+1"


@pytest.mark.parametrize("name, separator", [("a.csv", None), ("a.csv", ","), ("a.txt", None)])
def test_a_lone_column_is_found_by_its_name(tmp_path, name, separator):
    output = labelled(
        tmp_path, name, "Meinung\nso, good\nso, bad\n" + "poor\n" * 2, text_columns=("Meinung",), separator=separator
    )
    rows = parsed(output, "," if name == "a.csv" else "\t")
    assert rows[:2] == [["Meinung", "label", "probability"], ["so, good", "+1", "0.7500"]]


def test_the_model_does_not_see_a_lines_own_label(tmp_path):
    assert labelled(tmp_path, "a.txt", "__label__good dull\n") == "__label__good dull\t-1\t0.5000\n"


@pytest.mark.parametrize("name", ["=1+1", "@cmd", "+1+1", "-x", " =a", "\t1"])
def test_no_added_cell_is_a_formula(tmp_path, name):
    rows = parsed(labelled(tmp_path, "a.csv", "id,text\n1,=mine\n", lambda texts: [(name, 1.0)]))
    assert rows[1] == ["1", "=mine", "'" + name, "1.0000"]


def test_gzip_and_other_encodings(tmp_path):
    source = write(tmp_path / "a.csv.gz", gzip.compress("id,text\n1,good café\n".encode("cp1252")))
    assert label(source, tmp_path / "b.csv.gz", encoding="cp1252") == 1
    assert gzip.decompress((tmp_path / "b.csv.gz").read_bytes()).decode().endswith("1,good café,+1,0.7500\n")


def test_it_streams_from_stdin_to_stdout(monkeypatch, capsys):
    monkeypatch.setattr(module, "BATCH_SIZE", 100_000)
    stdin = io.BytesIO(b"id,text\n" + (b"1," + b"good " * 20 + b"\n") * 20_000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stdin))
    bytes_read = []

    def predict(texts):
        bytes_read.append(stdin.tell())
        return by_word(texts)

    assert label(Path("-"), None, predict) == 20_000
    assert len(bytes_read) > 10 and bytes_read[0] < bytes_read[-1] / 4
    assert capsys.readouterr().out.count(",+1,0.7500\n") == 20_000


def test_a_refusal_leaves_the_files_whole(tmp_path):
    source = write(tmp_path / "a.csv", "id,text,day\n" + "1,good,x\n" * 2000 + "2,too,many,cells\n")
    output = write(tmp_path / "out.csv", "earlier")
    with pytest.raises(KnockError, match="line 2002"):
        label(source, output)
    with pytest.raises(KnockError, match="inputs"):
        label(output, output)
    assert output.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("separator", ",;\t")
@given(rows=st.lists(st.tuples(AWKWARD, AWKWARD), max_size=4), name=AWKWARD.map("x".__add__))
def test_any_cells_come_through_unchanged(tmp_path_factory, separator, rows, name):
    rows = [("note", "text"), *((f"a{note}", f"b{text}") for note, text in rows)]
    content = as_table(rows, separator)
    output = labelled(tmp_path_factory.mktemp("any"), "a.csv", content, lambda texts: [(name, 0.5)] * len(texts))
    assert parsed(output, separator)[1:] == [[*row, name, "0.5000"] for row in rows[1:]]


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.json"])
@given(content=ANY_CONTENT)
def test_any_bytes_end_in_a_result_or_an_error(tmp_path_factory, name, content):
    folder = tmp_path_factory.mktemp("any")
    try:
        rows = label(write(folder / name, content), folder / "out", lambda texts: [("found", 0.125)] * len(texts))
    except KnockError:
        assert not (folder / "out").exists()
    else:
        assert (folder / "out").read_bytes().count(b"0.1250") == rows
