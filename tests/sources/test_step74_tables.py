"""Step 74's flags for tables, checked against its answers for the same texts as arguments."""

import io
import json
import subprocess
import sys

import made_up
import pytest
from step70 import as_json_lines, write
from steps import command

import knock74_predict
from knocklib.sources import stdin

TEXTS = [text for _, text in made_up.reviews(30, "abc", seed=5)]
SEVERAL = [
    ([label] if n % 3 else sorted({label, "a"}), text) for n, (label, text) in enumerate(made_up.reviews(90, "abc"))
]
CORPORA = {"two": made_up.reviews(classes=("hq", "lq")), "many": made_up.reviews(classes="abc"), "several": SEVERAL}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folders = {name: made_up.featurised(tmp_path_factory.mktemp(name), rows) for name, rows in CORPORA.items()}
    for folder in folders.values():
        made_up.trained(folder)
    return folders


@pytest.fixture
def step(models, tmp_path, capsys):
    source = write(tmp_path / "a.jsonl", as_json_lines({"text": text} for text in [*TEXTS, " "]))

    def run(model, *flags, table=True):
        capsys.readouterr()
        assert made_up.run(knock74_predict, models[model], *(["--input", source] if table else []), *flags) == 0
        out, run.said = capsys.readouterr()
        return [json.loads(line) for line in out.splitlines()]

    return run


def chances(step, model):
    """For each text, every label's probability, from the likeliest down."""
    found = step(model, "--json", "--top", 9, *TEXTS, table=False)
    return [{each["label"]: each["probability"] for each in answer["top"]} for answer in found]


@pytest.mark.parametrize("model, label", [("two", "hq"), ("two", "lq"), ("many", "b"), ("several", "c")])
def test_probability_and_keep_are_about_the_label_named(step, model, label):
    expected = [each[label] for each in chances(step, model)]
    rows = step(model, "--probability", label.upper())
    assert [row[f"probability_of_{label}"] for row in rows] == pytest.approx([*expected, None], abs=1e-4)
    assert rows[-1]["label"] is None and "1 with no text" in step.said

    winners = [row["text"] for row in rows[:-1] if label in (row["label"] if model == "several" else [row["label"]])]
    assert [row["text"] for row in step(model, "--keep", label)] == winners != []
    for threshold in (sorted(expected)[5] + 1e-12, sorted(expected)[-5] - 1e-12):
        reaching = [text for text, chance in zip(TEXTS, expected, strict=True) if chance >= threshold]
        assert [row["text"] for row in step(model, "--keep", label, "--threshold", threshold)] == reaching
        assert f"{len(reaching)} of 31 rows" in step.said


@pytest.mark.parametrize("model", ["many", "several"])
def test_top_adds_the_runners_up(step, model):
    for row, expected in zip(step(model, "--top", 2), chances(step, model), strict=False):
        assert [row["label"], row["label_2"]] == list(expected)[:2] and "label_3" not in row
        assert row["probability_2"] == pytest.approx(expected[row["label_2"]], abs=1e-4)


def test_several_labels_are_lists_in_every_format(step, tmp_path):
    expected = [answer["labels"] for answer in step("several", "--json", *TEXTS, table=False)]
    assert [row["label"] for row in step("several")] == [*expected, None]
    step("several", "--output", tmp_path / "b.tsv")
    assert [json.loads(line.split("\t")[1]) for line in (tmp_path / "b.tsv").read_text().splitlines()[1:-1]] == expected
    parquet = pytest.importorskip("pyarrow.parquet")
    step("several", "--threshold", 1, "--output", tmp_path / "b.parquet")
    assert parquet.read_table(tmp_path / "b.parquet")["label"].to_pylist() == [[]] * len(TEXTS) + [None]


def test_every_input_is_read_whether_the_flag_is_repeated_or_not(step, tmp_path):
    other = write(tmp_path / "b.csv", "id,text\n7,w1 w2\n")
    assert step("two", "--input", other)[-1]["id"] == step("two", other)[-1]["id"] == "7"


def test_a_file_name_given_as_a_text_gets_a_word_about_input(step, tmp_path):
    assert len(step("two", "--json", tmp_path / "a.jsonl", table=False)) == 1
    assert f"--input {tmp_path / 'a.jsonl'}" in step.said


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
@pytest.mark.parametrize("flags", [[], ["--input", "-"]])
def test_closed_stdin_is_no_input(models, flags):
    done = subprocess.run(
        ["sh", "-c", '"$@" <&-', "sh", *command(74, "--dir", models["two"], *flags)], capture_output=True
    )
    assert (done.returncode, done.stdout) == (0, b"")


def test_a_windows_console_is_read_through_its_own_stream(monkeypatch, capsys):
    class Console(io.BytesIO):  # it has no descriptor that would give UTF-8
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Console("café\r\n".encode()))))
    monkeypatch.setattr(sys, "platform", "win32")
    assert list(stdin.batches("utf-8")) == [["café".encode()]]
    assert "Ctrl-Z" in capsys.readouterr().err
