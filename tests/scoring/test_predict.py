"""Steps 74 and 76."""

import csv
import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import made_up
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import DESCENT, NBPLUS, featurised, reviews, trained
from steps import command, knock, refusal

import knock70_build_data
import knock72_features
import knock76_label
from knocklib.formats import labels


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    folder = featurised(tmp_path_factory.mktemp("two"), reviews(classes=("very bad", "very good")))
    trained(folder, *NBPLUS)
    return folder


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    folder = featurised(tmp_path_factory.mktemp("three"), reviews(classes=("a", "=b", "c")), "--recipe", "lecture")
    trained(folder, "--model", "logistic", *DESCENT)
    return folder


def answers(folder, *args, **options):
    return [line.split("\t") for line in knock(74, "--dir", folder, *args, **options).stdout.split("\n")[:-1]]


def objects(folder, *args):
    return [json.loads(line) for line in knock(74, "--dir", folder, "--json", *args).stdout.split("\n")[:-1]]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_line_out_for_each_line_in(two, end):
    texts = ["c1x1 c1x2", "", "zzqx\x85\u2028\x0c", "c0x1 c0x2"]
    found = answers(two, stdin="\ufeff" + end.join(texts))
    assert found == answers(two, *texts)
    assert (len(found), found[0][0], found[3][0]) == (4, "very good", "very bad")


def test_bytes_in_another_encoding(two):
    done = knock(74, "--dir", two, stdin=b"fine\rgood\rcaf\xe9\rlast", status=2)
    assert (done.stdout.count("\n"), "line 3" in done.stderr, "--encoding" in done.stderr) == (2, True, True)
    assert answers(two, "--encoding", "utf-16", stdin="c1x1 é\n".encode("utf-16")) == answers(two, "c1x1 é")


def test_an_ascii_locale_gives_the_same_bytes(two):
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert answers(two, "--explain", "c1x1，很好", env=plain) == answers(two, "--explain", "c1x1，很好")


@pytest.mark.parametrize("name", ["two", "three"])
def test_shares_and_bias_add_up_to_the_score(name, request):
    folder = request.getfixturevalue(name)
    texts = ["c1x1 w2 w2 c0x3 w9", "c2x1 w1", "zzqx"]
    explained = objects(folder, "--explain", *texts)
    for why, plain in zip(explained, objects(folder, *texts), strict=True):
        assert why["bias"] + sum(why["features"].values()) == pytest.approx(why["score"], abs=1e-12)
        assert (why["label"], why["probability"]) == (plain["label"], plain["probability"])
        if name == "two":
            assert why["probability"] == pytest.approx(1 / (1 + math.exp(-abs(why["score"]))))
    assert "c1x1" in explained[0]["features"]
    assert "no feature" in knock(74, "--dir", folder, "--explain", "zzqx").stdout


def test_top_and_threshold(two, three):
    (top,) = [answer["top"] for answer in objects(three, "--top", 5, "c2x1 c2x2")]
    chances = [entry["probability"] for entry in top]
    assert (top[0]["label"], len(top), sum(chances)) == ("c", 3, pytest.approx(1))
    assert chances == sorted(chances, reverse=True)
    assert answers(three, "--threshold", 1, "c2x1 c2x2") == [["?", repr(chances[0])]]
    ((_, sure),), ((label, chance),) = (
        answers(two, "c1x1"),
        answers(two, "--threshold", 1, "--positive", "very good", "c1x1"),
    )
    assert (label, float(chance)) == ("very bad", pytest.approx(1 - float(sure)))


def started(folder):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command(74, "--dir", folder), **pipes)


def test_a_program_that_waits_gets_its_answer(two):
    with started(two) as process:
        for text, label in [(b"c1x1 c1x2\n", b"very good"), (b"c0x1 c0x2\n", b"very bad")]:
            process.stdin.write(text)
            process.stdin.flush()
            assert process.stdout.readline().startswith(label)


def test_a_closed_pipe_is_no_error(two, tmp_path):
    (tmp_path / "many.txt").write_text("c1x1 w2\n" * 100_000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with (
        open(tmp_path / "many.txt") as many,
        subprocess.Popen(command(74, "--dir", two), stdin=many, **pipes) as process,
    ):
        assert process.stdout.readline().startswith(b"very good")
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_prompt(two):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"c1x1 c1x2\n\x04")
    done = subprocess.run(command(74, "--dir", two), stdin=terminal, capture_output=True, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert done.stdout.startswith(b"very good\t")
    assert done.stderr.count(b"text> ") == 2


def test_a_table_keeps_its_cells_and_gains_no_formula(three, tmp_path):
    rows = [["id", "text"], ["1", "c0x1,\nc0x2"], ["2", ""], ["3", "c1x1 c1x2"]]
    with open(tmp_path / "new.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)
    knock(74, "--dir", three, "--input", tmp_path / "new.csv", "--output", tmp_path / "out.csv")
    with open(tmp_path / "out.csv", newline="") as file:
        found = list(csv.reader(file))
    assert [row[:2] for row in found] == rows
    assert (found[1][2], found[3][2]) == ("a", "'=b")
    assert "inputs" in refusal(74, "--dir", three, "--input", tmp_path / "new.csv", "--output", three / "theta.npy")
    assert "--output" in refusal(74, "--dir", three, "--output", tmp_path / "out.csv", "text")


def test_a_table_is_read_by_the_columns_of_training(tmp_path):
    lines = ["subject,body,label", *(f"{text},Sent from my phone as ever,{label}" for label, text in reviews())]
    (tmp_path / "old.csv").write_text("\n".join(lines))
    knock(70, tmp_path / "old.csv", "--dir", tmp_path, "--text-column", "subject", "--text-column", "body")
    assert made_up.run(knock72_features, tmp_path, "--recipe", "best") == 0
    trained(tmp_path, *NBPLUS)
    flags = ["--dir", tmp_path, "--input", "-"]
    found = knock(74, *flags, stdin="Body,Subject\nSent from my desk,c0x1 c0x2\nSent from my desk,c1x1 c1x2\n").stdout
    assert [row[2] for row in csv.reader(found.splitlines())] == ["label", "-1", "+1"]
    assert "subject + body" in refusal(74, *flags, stdin="title,text\nc0x1,c0x2 w1\n")


def test_one_column_under_a_name_of_its_own(two, tmp_path):
    (tmp_path / "new.csv").write_text("Kommentar\nc1x1 c1x2\nc0x1 c0x2\n")
    assert knock(74, "--dir", two, "--input", tmp_path / "new.csv").stdout.startswith("Kommentar,label,probability\n")
    assert ".csv" in refusal(74, "--dir", two, "--input", tmp_path / "new.csv", "--output", tmp_path / "out.xls")


@pytest.mark.parametrize("pair", [("not good", "good"), ("not spam", "Spam"), ("non-toxic", "abusive"), ("-1", "+1")])
def test_a_negated_label_is_not_the_positive_class(pair):
    assert labels.in_order(pair) == labels.in_order(pair[::-1]) == list(pair)


def test_step_76_agrees_with_74_and_reports_what_spoils_a_score(two, tmp_path):
    rows = [*reviews(3, ("very bad", "very good")), ("VERY GOOD", "c1x1 new"), ("so so", "w1 new")]
    done = knock(76, made_up.write(tmp_path / "test.txt", rows), "--dir", tmp_path, "--theta", two / "theta.npy")
    found = [line.split("\t") for line in (tmp_path / "result.txt").read_text().split("\n")[:-1]]
    assert [row[1:] for row in found] == answers(two, *(text for _, text in rows))
    assert [row[0] for row in found[3:]] == ["very good", "so so"]
    assert "3 of these 5 texts are also training texts" in done.stderr
    assert '"so so" (1)' in done.stderr
    assert "inputs" in refusal(76, tmp_path / "result.txt", "--dir", tmp_path, "--theta", two / "theta.npy")


def test_step_76_does_not_misread_a_table(two, tmp_path):
    (tmp_path / "test.csv").write_text("text,label\nc1x1 w2,very good\n")
    assert "knock70" in refusal(76, tmp_path / "test.csv", "--dir", two)


UNICODE = st.text(st.characters(codec="utf-8"), max_size=12)


@settings(max_examples=25)
@given(UNICODE, UNICODE)
def test_any_text_and_label_survive_steps_70_to_76(text, label):
    label = f"<{label}>"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [{"text": f"{n} {text}", "label": each} for n in range(3) for each in (label, "other")]
        (folder / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        assert made_up.run(knock70_build_data, folder, folder / "in.jsonl") == 0
        assert made_up.run(knock72_features, folder, "--recipe", "fast", "--min-count", 1) == 0
        trained(folder, *NBPLUS)
        assert made_up.run(knock76_label, folder) == 0
        lines = (folder / "result.txt").read_bytes().decode().split("\n")[:-1]
    assert sorted(labels.from_spelling(line.split("\t")[0]) for line in lines) == [label] * 3 + ["other"] * 3
