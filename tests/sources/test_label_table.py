"""Adding answers to a user's tables, with a stand-in for the model."""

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
from knocklib.base.spreadsheets import is_formula
from knocklib.sources import labelling
from knocklib.sources.table import Options


def by_word(texts):
    chances = [0.75 if b"good" in text else 0.5 for text in texts]
    return {"label": ["+1" if chance > 0.5 else "-1" for chance in chances], "probability": chances}, None


def always(label):
    return lambda texts: ({"label": [label] * len(texts), "probability": [0.125] * len(texts)}, None)


def label(sources, output, answer=by_word, verbatim=False, **options):
    job = labelling.Labelling(answer, Options(**options), verbatim=verbatim)
    job.run(labelling.files_in(sources), output)
    return job


def labelled(folder, name, content, answer=by_word, output="out", **options):
    label([write(folder / name, content)], folder / output, answer, **options)
    return (folder / output).read_bytes().decode()


def parsed(text, separator=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))


GOOD, BAD = '"label": "+1", "probability": 0.7500', '"label": "-1", "probability": 0.5000'
NONE = '"label": null, "probability": null'
CASES = {
    "plain.csv": ("id,text\n1,good\n2,\n3,bad", "id,text,label,probability\n1,good,+1,0.7500\n2,,,\n3,bad,-1,0.5000\n"),
    "excel.csv": (
        '\ufeffsep=;\r\nMay\r\n"id";"Body"\r\n007;"so\r\ngood"\r\n\r\n8\r\n',
        '\ufeffsep=;\r\nMay\r\n"id";"Body";label;probability\r\n007;"so\r\ngood";+1;0.7500\r\n8;;;\r\n',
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
        'review,label,probability\n"so, good",+1,0.7500\n,,\n"bad, sadly",-1,0.5000\n',
    ),
    "lines.txt": ("so, good\n\nbad, sadly\n", "so, good\t+1\t0.7500\n\t\t\nbad, sadly\t-1\t0.5000\n"),
    "prices.txt": ("good at 1,000\nbad at 2,500\n", "good at 1,000\t+1\t0.7500\nbad at 2,500\t-1\t0.5000\n"),
    "tab.txt": ("fine\nso\tgood\nbad\n", 'fine\t-1\t0.5000\n"so\tgood"\t+1\t0.7500\nbad\t-1\t0.5000\n'),
    "header-only.csv": ("id,text\n", "id,text,label,probability\n"),
    "empty.csv": ("", ""),
    "records.jsonl": (
        '{"n": 1.50, "text": "good"}\n{"text": null}\n{}\n',
        f'{{"n": 1.50, "text": "good", {GOOD}}}\n{{"text": null, {NONE}}}\n{{{NONE}}}\n',
    ),
    "array.json": (
        '[\n {"text": "good"\n },{"text": "x"}]\n',
        f'[\n{{"text": "good", {GOOD}}},\n{{"text": "x", {BAD}}}\n]\n',
    ),
    "texts.json": ('["good", "x"]', f'[\n{{"text": "good", {GOOD}}},\n{{"text": "x", {BAD}}}\n]\n'),
    "wrapped.json": ('{"data": [{"text": "good"}]}', f'[\n{{"text": "good", {GOOD}}}\n]\n'),
    "pairs.jsonl": ('[1, "so good"]\n[2, "bad"]\n', '[1, "so good", "+1", 0.7500]\n[2, "bad", "-1", 0.5000]\n'),
    "empty.json": ("[]", "[]\n"),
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
    unclear = "left,right\nso very good,a bit poor\n"
    with pytest.raises(KnockError, match="--text-column"):
        labelled(tmp_path, "b.csv", unclear)
    assert parsed(labelled(tmp_path, "b.csv", unclear, text_columns=("right",)))[1][2] == "-1"
    assert parsed(labelled(tmp_path, "b.csv", unclear, text_columns=("right", "1")))[1][2] == "+1"


def test_dates_and_prices_are_no_text(tmp_path):
    with pytest.raises(KnockError, match='--text-column.*2 "day" \\("2024-03-01"\\)'):
        labelled(tmp_path, "a.csv", "id,day,price\n1,2024-03-01,3.50\n2,2024-03-02,7.00\n")


@pytest.mark.parametrize("name, separator", [("a.csv", None), ("a.csv", ","), ("a.txt", None)])
def test_a_lone_column_is_found_by_its_name(tmp_path, name, separator):
    output = labelled(
        tmp_path, name, "Meinung\nso, good\nso, bad\n" + "poor\n" * 2, text_columns=("Meinung",), separator=separator
    )
    rows = parsed(output, "," if name == "a.csv" else "\t")
    assert rows[:2] == [["Meinung", "label", "probability"], ["so, good", "+1", "0.7500"]]


def test_the_model_does_not_see_a_lines_own_label(tmp_path):
    assert labelled(tmp_path, "a.txt", "__label__good dull\n") == "__label__good dull\t-1\t0.5000\n"


def test_no_cell_can_run_as_a_formula_unless_that_is_asked_for(tmp_path):
    source = write(tmp_path / "a.csv", '=title\n@id,text\n-1,=mine\n2, "+x"\n3,"a\n=b"\n')
    job = label([source], tmp_path / "out.csv", always("=1+1"))
    rows = parsed((tmp_path / "out.csv").read_text())
    assert [row[:3] for row in rows] == [
        ["'=title"],
        ["'@id", "text", "label"],
        ["-1", "'=mine", "'=1+1"],
        ["2", "'+x", "'=1+1"],
        ["3", "a\n=b", "'=1+1"],
    ]
    assert "7 cells escaped" in job.report(tmp_path / "out.csv")
    label([source], tmp_path / "out.csv", always("=1+1"), verbatim=True)
    assert "'" not in (tmp_path / "out.csv").read_text()


def test_a_row_that_a_spreadsheet_would_cut_elsewhere_is_written_again(tmp_path):
    assert parsed(labelled(tmp_path, "a.csv", 'id,text\n1, "a,=1"\n'))[1][:2] == ["1", "a,=1"]


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.tsv"])
@given(lines=st.lists(st.text('="@ ,\ta1', max_size=8), max_size=5))
def test_no_quoting_lets_a_formula_through(tmp_path_factory, name, lines):
    separator = "," if name == "a.csv" else "\t"
    content = "\n".join([f"text{separator}note", *lines])
    try:
        output = labelled(tmp_path_factory.mktemp("any"), name, content, output="out" + name[1:])
    except KnockError:
        return
    assert not any(is_formula(cell) for row in parsed(output, separator) for cell in row)


def test_gzip_and_other_encodings(tmp_path):
    source = write(tmp_path / "a.csv.gz", gzip.compress("id,text\n1,good café\n".encode("cp1252")))
    assert label([source], tmp_path / "b.csv.gz", encoding="cp1252").rows_written == 1
    assert gzip.decompress((tmp_path / "b.csv.gz").read_bytes()).decode().endswith("1,good café,+1,0.7500\n")


def test_several_files_become_one_table_under_the_first_ones_columns(tmp_path):
    write(tmp_path / "in/a.csv", "id,text\n1,good\n")
    write(tmp_path / "in/b.tsv", "text\tid\nso, bad\t2\n")
    write(tmp_path / "in/notes.txt", "about these")
    label([tmp_path / "in", write(tmp_path / "c.jsonl", '{"text": "good"}')], tmp_path / "out.csv")
    assert [row[:3] for row in parsed((tmp_path / "out.csv").read_text())] == [
        ["id", "text", "label"],
        ["1", "good", "+1"],
        ["2", "so, bad", "-1"],
        ["", "good", "+1"],
    ]


def test_a_column_that_comes_too_late_for_the_header_is_not_lost(tmp_path):
    content = '{"text": "good"}\n' * 1500 + '{"text": "good", "late": 1}\n'
    with pytest.raises(KnockError, match=r'line 1501.*"late".*\.jsonl'):
        labelled(tmp_path, "a.jsonl", content, output="out.csv")
    assert '"late": 1' in labelled(tmp_path, "a.jsonl", content, output="out.jsonl")


def test_it_streams_from_stdin_to_stdout(monkeypatch, capsys):
    monkeypatch.setattr(labelling, "BLOCK_BYTES", 100_000)
    stdin = io.BytesIO(b"id,text\n" + (b"1," + b"good " * 20 + b"\n") * 20_000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stdin))
    bytes_read = []

    def answer(texts):
        bytes_read.append(stdin.tell())
        return by_word(texts)

    assert label([Path("-")], Path("-"), answer).rows_written == 20_000
    assert len(bytes_read) > 10 and bytes_read[1] < bytes_read[-1] / 4
    assert capsys.readouterr().out.count(",+1,0.7500\n") == 20_000


@pytest.mark.parametrize("bad", ['{"text": "cut', '{"text": "cut"', '{"text": oops}', "oops"])
def test_a_bad_line_is_named_by_its_own_number_and_the_output_stays(tmp_path, bad):
    source = write(tmp_path / "a.jsonl", '{"text": "good"}\n' * 2000 + f"{bad}\n\n" + '{"text": "good"}\n' * 5)
    output = write(tmp_path / "out.jsonl", "earlier")
    with pytest.raises(KnockError, match="line 2001:"):
        label([source], output)
    assert output.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("separator", ",;\t")
@given(rows=st.lists(st.tuples(AWKWARD, AWKWARD), max_size=4), name=AWKWARD.map("x".__add__))
def test_any_cells_come_through_unchanged(tmp_path_factory, separator, rows, name):
    rows = [("note", "text"), *((f"a{note}", f"b{text}") for note, text in rows)]
    output = labelled(tmp_path_factory.mktemp("any"), "a.csv", as_table(rows, separator), always(name))
    assert parsed(output, separator)[1:] == [[*row, name, "0.1250"] for row in rows[1:]]


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.json"])
@given(content=ANY_CONTENT)
def test_any_bytes_end_in_a_result_or_an_error(tmp_path_factory, name, content):
    folder = tmp_path_factory.mktemp("any")
    try:
        job = label([write(folder / name, content)], folder / "out", always("found"))
    except KnockError:
        assert not (folder / "out").exists()
    else:
        assert (folder / "out").read_bytes().count(b"0.1250") == job.rows_written - job.rows_without_text
