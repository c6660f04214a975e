"""Step 70's own decisions: labels, the split, the report, and what it writes."""

import gzip
import os
from collections import Counter

import pytest
from step70 import ROWS, Step70, as_lines, as_table, rows_in, run
from steps import knock

import knock70_build_data
from knocklib.formats import corpus

STARS = [(str(n % 5 + 1), f"review number {n}") for n in range(50)]
OTHERS = [("positive", "Sturdy and quiet"), ("negative", "Smells of glue")]


@pytest.fixture
def step(tmp_path):
    return Step70(tmp_path)


def table(step, rows, name="in.csv"):
    return step.file(name, as_table([("label", "text"), *rows]))


def counts(rows):
    return Counter(label for label, _ in rows)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


def test_the_sample_needs_no_file(step):
    assert step.build("sample") == rows_in(knock70_build_data.SAMPLE)
    assert set(counts(step.build("sample"))) == {"+1", "-1"}


def test_the_seed_decides_the_order(step):
    outputs = []
    for seed in (1, 1, 2):
        step.build(table(step, STARS), "--seed", seed)
        outputs.append((step.dir / "sentiment.txt").read_bytes())
    assert outputs[0] == outputs[1] != outputs[2]


def test_the_bytes_depend_on_neither_locale_nor_hash_seed(step):
    for number, (label, text) in enumerate(ROWS * 2):
        step.file(f"in/{label} é/{number}.txt", text)
    flags = [step.root / "in", "--test-fraction", 0.3]
    step.build(*flags)
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONHASHSEED": "7"}
    knock(70, *flags, "--dir", step.root / "other", env=plain)
    assert contents(step.root / "other") == contents(step.dir)


def test_it_works_in_a_pipe(step):
    source = table(step, ROWS)
    step.build(source)
    done = knock(70, "-", "--out", "-", stdin=gzip.compress(source.read_bytes()), cwd=step.root)
    assert done.stdout.encode() == (step.dir / "sentiment.txt").read_bytes()


@pytest.mark.parametrize(
    "spellings, expected",
    [
        (["very good", "very bad"], {"very good": 2, "very bad": 2}),
        (["1", "5"], {"1": 2, "5": 2}),
        (["1", "1", "1.0", "0"], {"1": 6, "0": 2}),
        (["Positive", "Positive", "positive ", "Ｐositive", "bad"], {"Positive": 8, "bad": 2}),
    ],
)
def test_spellings_of_labels(step, spellings, expected):
    rows = [(label, f"text {n}") for n, label in enumerate(spellings * 2)]
    assert counts(step.build(table(step, rows))) == expected


def test_the_test_half_is_spelled_like_the_training_half(step):
    step.build(table(step, ROWS), "--test", table(step, [("POSITIVE", "fine")], "new.csv"))
    assert step.held_out() == [("positive", "fine")]


@pytest.mark.parametrize("low, high", [("1,2", "4,5.0"), ("1-2", "4-5")])
def test_stars_become_two_classes(step, low, high):
    rows = step.build(table(step, STARS), "--map", f"{low}=bad", "--map", f"{high}=very good", "--drop", "3")
    assert rows == sorted(("bad" if label < "3" else "very good", text) for label, text in STARS if label != "3")
    assert "10 dropped" in step.said


def test_labels_can_be_swapped_and_cut(step):
    source = table(step, [("a:x", "one"), ("b:y", "two")])
    assert step.build(source, "--coarse", "--map", "a=b", "--map", "b=a") == [("a", "two"), ("b", "one")]


def test_a_rare_rating_is_a_class(step):
    rows = [row for row in STARS if row[0] > "3"] + [("1", "the only poor one")]
    assert counts(step.build(table(step, rows))) == {"1": 1, "4": 10, "5": 10}


def test_the_positive_class_is_kept_until_the_next_build(step):
    source = table(step, ROWS)
    step.build(source, "--positive", "NEGATIVE")
    assert corpus.read(step.dir / "sentiment.txt").labels == ["positive", "negative"]
    step.build(source)
    assert corpus.read(step.dir / "sentiment.txt").labels == ["negative", "positive"]


@pytest.mark.parametrize(
    "flags, expected",
    [
        (["--positive", "great"], '"negative" (4)'),
        (["--map", "postive=good"], "matches no"),
        (["--map", "positive"], "OLD=NEW"),
        (["--drop", "positive"], "one class"),
        (["--encoding", "klingon"], "--encoding klingon"),
        (["--encoding", "hex"], "--encoding hex"),
        (["--separator", ""], "--separator"),
        (["--text-column", "1", "--label-column", "label"], "both"),
        (["--test-fraction", "0.01"], "no row to test on"),
        (["--test-fraction", "0.2", "--test", "x"], "not both"),
        (["--test-fraction", "0.2", "--out", "x"], "--out"),
    ],
)
def test_flags_that_cannot_work_are_refused(step, flags, expected):
    assert expected in step.refusal(table(step, ROWS), *flags)


def test_the_report(step):
    extra = [("positive", ""), ("negative",), ("", "unrated"), ROWS[0], ("positive", ROWS[1][1])]
    step.build(table(step, ROWS + extra))
    assert "13 rows read, 10 kept, 3 skipped" in step.said
    assert "2 with no text" in step.said and "line 10" in step.said and "1 with no label" in step.said
    assert ["positive", "6", "60.0%"] in [line.split() for line in step.said.split("\n")]
    assert "repeat a text: 2" in step.said and "conflicting labels: 1" in step.said


@pytest.mark.parametrize("seed", range(5))
def test_repeated_texts_stay_on_one_side(step, seed):
    rows = STARS * 2 + [("1", text) for _, text in STARS[:20]] + [("9", STARS[0][1])]
    train = step.build(table(step, rows), "--test-fraction", 0.5, "--seed", seed)
    assert {text for _, text in train}.isdisjoint(text for _, text in step.held_out())
    assert set(counts(train)) == set(counts(rows)) and len(step.held_out()) > 20


def test_each_earlier_test_file_is_moved_aside_and_kept(step):
    kept = []
    for seed in range(3):
        step.build(table(step, STARS), "--test-fraction", 0.2, "--seed", seed)
        kept.append((step.dir / "test.txt").read_bytes())
    step.build(table(step, ROWS))
    assert not (step.dir / "test.txt").exists() and "test.old3.txt" in step.said
    assert [(step.dir / f"test.old{n}.txt").read_bytes() for n in (1, 2, 3)] == kept


def test_out_writes_one_file_which_stays_while_the_corpus_does(step):
    step.build(table(step, ROWS), "--positive", "negative")
    before = contents(step.dir)
    step.build(table(step, OTHERS[:1], "new.csv"), "--out", step.dir / "test.txt")
    assert contents(step.dir) == before | {"test.txt": b"positive Sturdy and quiet\n"}
    step.build(table(step, ROWS), "--seed", 5)
    assert step.held_out() == OTHERS[:1]


def test_its_files_read_back_through_it(step):
    rows = [("very good" if label == "positive" else 'so "so"', text) for label, text in ROWS]
    step.build(table(step, rows * 2), "--test-fraction", 0.5)
    again = Step70(step.root / "again")
    again.build(step.dir / "sentiment.txt", "--test", step.dir / "test.txt")
    assert contents(again.dir) == contents(step.dir)


@pytest.mark.parametrize("name", ["sentiment.txt", "test.txt", "sentiment.json"])
def test_an_output_that_is_an_input_is_refused(step, name):
    source = step.file(f"out/{name}", as_lines("{label} {text}"))
    for arguments in ([source], [step.dir], [table(step, ROWS), "--test", source], [source, "--out", source]):
        assert "inputs" in step.refusal(*arguments)
    assert contents(step.dir) == {name: as_lines("{label} {text}").encode()}


@pytest.mark.parametrize("renames_allowed", range(5))
def test_a_kill_at_any_rename_never_pairs_two_corpora(step, monkeypatch, renames_allowed):
    step.build(table(step, STARS), "--test-fraction", 0.2)
    old = contents(step.dir)
    renames = iter(range(renames_allowed))

    def mortal(rename):
        def renaming(*paths):
            if next(renames, None) is None:
                raise KeyboardInterrupt
            rename(*paths)

        return renaming

    monkeypatch.setattr(os, "rename", mortal(os.rename))
    monkeypatch.setattr(os, "replace", mortal(os.replace))
    status, _ = run(table(step, ROWS), "--test", table(step, OTHERS, "new.csv"), "--dir", step.dir)
    now = contents(step.dir)
    assert status == (0 if renames_allowed == 4 else 130)
    assert old["test.txt"] in now.values()
    assert now["sentiment.txt"] == old["sentiment.txt"] or rows_in(step.dir / "sentiment.txt") == sorted(ROWS)
    if "test.txt" in now:
        assert (now["sentiment.txt"] == old["sentiment.txt"]) == (now["test.txt"] == old["test.txt"])


def test_a_full_disk_leaves_the_earlier_files(step, monkeypatch):
    step.build(table(step, STARS), "--test-fraction", 0.2)
    before = contents(step.dir)

    def until_full(rows, seed):
        yield b"half a li"
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(knock70_build_data, "shuffled_lines", until_full)
    assert "No space" in step.refusal(table(step, ROWS))
    assert contents(step.dir) == before
