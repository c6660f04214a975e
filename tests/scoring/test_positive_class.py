"""Which of two classes the figures and thresholds are about, and which rows may compare two models."""

import json
import re

import pytest
from made_up import featurised, reviews, run, trained, write

import knock74_predict
import knock75_weights
import knock76_label
import knock77_score
import knock78_crossval
import knock79_curve

WORDS = ("--recipe", "lecture", "--ngrams", 1, "--min-count", 1)
NB = ("--model", "nb")


@pytest.fixture
def said(tmp_path, capsys):
    def output(script, *args, status=0):
        capsys.readouterr()
        assert run(script, tmp_path, *args) == status
        return capsys.readouterr()

    return output


@pytest.fixture
def unclear(tmp_path):
    """Nothing tells which class is meant, and one label in seven is wrong."""
    rows = [("hq" if row % 7 == 0 else label, text) for row, (label, text) in enumerate(reviews(classes=("hq", "lq")))]
    trained(featurised(tmp_path, rows, *WORDS), *NB)
    assert run(knock76_label, tmp_path) == 0


@pytest.mark.parametrize("labeller", [knock76_label, knock78_crossval])
def test_the_headline_is_about_a_rare_class_and_says_so(tmp_path, said, labeller):
    trained(featurised(tmp_path, reviews(200, ("excited", "other"), shares=0.05), *WORDS), *NB)
    assert 'positive class: "excited"' in said(labeller).err
    assert json.loads(said(knock77_score, "--json").out)["positive"] == "excited"
    assert 'positive class: "excited"' in said(knock77_score).err and "for excited" in said(knock79_curve).out


def test_a_bare_result_is_about_its_rare_class(tmp_path, said):
    (tmp_path / "result.txt").write_text("other\tother\t0.9\n" * 98 + "excited\tother\t0.9\n" * 2)
    scores = json.loads(said(knock77_score, "--json").out)
    assert (scores["positive"], scores["f1"]) == ("excited", 0)


@pytest.mark.parametrize(
    ("script", "args"),
    [(knock74_predict, ["--threshold", 0.9, "w1"]), (knock76_label, ["--threshold", 0.9])]
    + [(knock79_curve, ["--precision", 0.9])],
)
def test_a_threshold_asks_for_its_class(unclear, said, script, args):
    assert "name the class with --positive" in said(script, *args, status=2).err
    assert 'there is no label "mq"' in said(script, *args, "--positive", "mq", status=2).err


@pytest.mark.parametrize("positive", ["hq", "lq"])
def test_a_threshold_is_on_the_positive_class(unclear, tmp_path, said, positive):
    said(knock76_label, "--threshold", 0.9, "--positive", positive.upper())
    rows = [line.split("\t") for line in (tmp_path / "result.txt").read_text().splitlines()]
    assert all(float(chance) >= 0.9 if label == positive else float(chance) > 0.1 for _, label, chance in rows)
    assert any(label != positive and float(chance) < 0.5 for _, label, chance in rows)
    texts = [text for _, text in reviews()]
    assert said(knock74_predict, "--threshold", 0.9, "--positive", positive, *texts).out.split() == [
        field for row in rows for field in row[1:]
    ]
    assert json.loads(said(knock77_score, "--json").out)["positive"] == positive


@pytest.mark.parametrize("positive", ["hq", "lq"])
def test_steps_77_and_79_take_either_class_from_the_same_results(unclear, said, positive):
    out, err = said(knock77_score, "--json", "--positive", positive)
    scores = json.loads(out)
    assert scores["recall"] == scores["classes"][positive]["recall"] and f'positive class: "{positive}"' in err
    f1, flags = re.search(r"(\S+) with (.*):", said(knock79_curve, "--positive", positive).out).groups()
    said(knock76_label, *flags.split())
    assert f1 == f"{json.loads(said(knock77_score, '--json').out)['f1']:.6f}"


def test_a_model_of_many_classes_has_no_positive_one(tmp_path, said):
    trained(featurised(tmp_path, reviews(classes="abc"), *WORDS), *NB)
    assert "--positive is for a model of two classes" in said(knock76_label, "--positive", "a", status=2).err


def test_a_diff_leaves_out_the_rows_that_either_model_saw(tmp_path, said):
    def learnt(rows, name):
        trained(featurised(tmp_path, rows, *WORDS), *NB)
        return (tmp_path / "theta.npy").rename(tmp_path / name)

    noise = [(f"{(-1) ** row:+}", f"only{row}") for row in range(200)]  # can only be learnt by heart
    old, new = learnt(reviews() + noise[:20], "old.npy"), learnt(reviews() + noise[20:], "new.npy")
    out, err = said(
        knock75_weights, "--diff", old, new, write(tmp_path / "test.txt", noise + reviews(50, seed=1)), status=1
    )
    assert "no more than chance" in out and "on 50 rows" in out and "200 of these 250 texts are left out" in err
    out = said(knock75_weights, "--diff", old, new, write(tmp_path / "test.txt", noise), status=1).out
    assert "none can compare them" in out and "chance" not in out
