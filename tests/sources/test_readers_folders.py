"""Folders, archives and several sources."""

import gzip
import io
import shutil
import zipfile
from collections import Counter

import pytest
from step70 import ROWS, Step70, as_lines, as_table

from knocklib.sources import trees


@pytest.fixture
def step(tmp_path):
    return Step70(tmp_path)


def folder(step, contents, name="in"):
    for path, content in contents.items():
        step.file(f"{name}/{path}", content)
    return step.root / name


def texts_of(wanted):
    return as_lines("{text}", [row for row in ROWS if row[0] == wanted])


def renamed(positive, negative):
    return sorted((positive if label == "positive" else negative, text) for label, text in ROWS)


CLUTTER = {"README.md": "About", ".DS_Store": b"\xff\0", "LICENSE": "Mine", ".git/config": "x", "__MACOSX/a": b"\xff"}
DOCUMENTS = {f"{label}/{number}.txt": text + "\n" for number, (label, text) in enumerate(ROWS)}
OTHERS = [("positive", "Sturdy and quiet"), ("negative", "Smells of glue")]
TABLE, OTHER_TABLE = (as_table([("label", "text"), *rows]) for rows in (ROWS, OTHERS))


def test_a_folder_per_class(step):
    source = folder(step, DOCUMENTS | CLUTTER | {"positive/.hidden": "x", "positive/readme.txt": "x", "notes.txt": "x"})
    assert step.build(source) == sorted(ROWS)
    assert "left out: notes.txt" in step.said
    assert step.build(source / "negative", source / "positive") == sorted(ROWS)


def test_a_document_of_several_lines_is_one_text(step):
    source = folder(step, {"a/1.txt": "\ufeffone\r\ntwo", "b/old/1.txt.gz": gzip.compress(b"three\n")})
    assert step.build(source) == [("a", "one two"), ("b", "three")]


def test_a_long_document_is_read_whole(step):
    text = "on and " * 30_000 + "end"
    assert step.build(folder(step, {"a/1.txt": text, "b/1.txt": "short"})) == [("a", text), ("b", "short")]


def test_a_link_back_up_is_not_followed(step):
    source = folder(step, DOCUMENTS)
    (source / "positive" / "up").symlink_to(source)
    assert step.build(source) == sorted(ROWS)


@pytest.mark.parametrize(
    "names, expected",
    [
        (("positive.txt", "negative.txt"), ("positive", "negative")),
        (("shop.pos", "shop.neg"), ("pos", "neg")),
        (("praise.tok.v2", "complaints.tok.v2"), ("praise", "complaints")),
        (("very good.txt", "very bad.TXT"), ("very good", "very bad")),
        (("5.txt", "1.txt"), ("5", "1")),
        (("praise.csv", "complaints.csv"), ("praise", "complaints")),
    ],
)
def test_a_file_per_class(step, names, expected):
    source = folder(
        step, {names[0]: texts_of("positive"), names[1]: texts_of("negative"), "split.py": "pass"} | CLUTTER
    )
    assert step.build(source) == renamed(*expected)
    assert step.build(*(source / name for name in names)) == renamed(*expected)


def test_first_words_that_recur_in_class_files_are_no_labels(step):
    starts = {"sport": ["goal", "match"], "food": ["soup", "bread"], "pos": ["good", "fresh"], "neg": ["bad", "no"]}
    for classes in (["sport", "food"], ["pos", "neg"]):
        rows = [(label, f"{word} number {n}") for label in classes for word in starts[label] for n in range(9)]
        files = {f"{label}.txt": as_lines("{text}", [row for row in rows if row[0] == label]) for label in classes}
        assert step.build(folder(step, files, classes[0])) == sorted(rows)


def test_class_files_may_be_tables_without_labels(step):
    files = {
        f"{wanted}.csv": as_table([("id", "text"), *((n, text) for n, (y, text) in enumerate(ROWS) if y == wanted)])
        for wanted in ("positive", "negative")
    }
    assert step.build(folder(step, files)) == sorted(ROWS)


def test_labelled_files_are_joined(step):
    source = folder(step, {"a.csv": TABLE, "b.txt": as_lines("{label} {text}", OTHERS), "empty.csv": ""})
    assert step.build(source) == sorted(ROWS + OTHERS)
    assert step.build(folder(step, {"2023/a.csv": TABLE, "2024/a.csv": OTHER_TABLE}, "years")) == sorted(ROWS + OTHERS)


def test_a_file_without_labels_among_labelled_ones_is_named(step):
    source = folder(step, {"a.csv": TABLE, "notes.txt": "This was exported in May\nThe rest will follow\n"})
    assert "notes.txt" in step.refusal(source)


@pytest.mark.parametrize(
    "contents",
    [
        {"train.csv": TABLE, "test.csv": OTHER_TABLE, "dev.csv": TABLE, "categories.json": "[]"},
        {"shop.train": TABLE, "shop.valid": OTHER_TABLE},
        {"train/a.csv": TABLE, "test/a.csv": OTHER_TABLE},
        {f"train/{path}": text for path, text in DOCUMENTS.items()} | {f"test/{y}/1.txt": text for y, text in OTHERS},
        {f"train_{y}.txt": texts_of(y) for y, _ in OTHERS} | {f"test_{y}.txt": text for y, text in OTHERS},
    ],
)
def test_a_training_and_a_test_half(step, contents):
    assert step.build(folder(step, contents)) == sorted(ROWS)
    assert step.held_out() == sorted(OTHERS)


@pytest.mark.parametrize("kind", ["gztar", "tar", "zip"])
def test_imdb_from_a_folder_or_its_archive(step, kind):
    signs = {"positive": "pos", "negative": "neg"}
    contents = {f"train/{signs[label]}/{n}_7.txt": text for n, (label, text) in enumerate(ROWS)}
    contents |= {f"test/{signs[label]}/0_7.txt": text for label, text in OTHERS}
    contents |= {"train/unsup/0_0.txt": "unrated", "train/urls_pos.txt": "x", "train/labeledBow.feat": "1 0:2"}
    source = folder(step, contents | {"imdb.vocab": "the", "imdbEr.txt": "0.1", "README": "About"}, "aclImdb")
    assert step.build(source) == renamed("+1", "-1")
    expected = [(step.dir / name).read_bytes() for name in ("sentiment.txt", "test.txt")]
    shutil.rmtree(step.dir)
    step.build(shutil.make_archive(step.root / "packed", kind, step.root, "aclImdb"))
    assert [(step.dir / name).read_bytes() for name in ("sentiment.txt", "test.txt")] == expected


def test_polarity_is_cp1252_and_loses_only_ascii_spaces(step):
    contents = {"data/rt-polarity.pos": b"\xa0a caf\xe9 \x85 fine \n", "data/rt-polarity.neg": b"dull \x96 flat \n"}
    source = folder(step, contents | {"rt-polaritydata.README.1.0.txt": "About"})
    expected = [("+1", "\xa0a café … fine"), ("-1", "dull – flat")]
    assert step.build(source) == step.build(shutil.make_archive(step.root / "packed", "gztar", source)) == expected


def test_a_zip_whose_names_are_utf8_without_saying_so(step):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in DOCUMENTS.items():
            archive.writestr(path.replace("positive", "XXXXXX"), text)
    packed = content.getvalue().replace(b"XXXXXX", "好评".encode())
    assert step.read("a.zip", packed) == renamed("好评", "negative")


def test_a_cut_or_oversized_archive_is_refused(step, monkeypatch):
    shutil.make_archive(step.root / "packed", "gztar", folder(step, DOCUMENTS))
    whole = step.root / "packed.tar.gz"
    for missing in (4, 100):
        assert "cut short" in step.refusal(step.file("cut.tar.gz", whole.read_bytes()[:-missing]))
    monkeypatch.setattr(trees, "MAX_ARCHIVE_BYTES", 50)
    assert "unpack it" in step.refusal(whole)


def test_a_missing_or_empty_source_is_named(step):
    assert "nowhere.csv" in step.refusal(step.root / "nowhere.csv")
    assert "no data files" in step.refusal(folder(step, CLUTTER))


LATIN = ["--encoding", "latin-1"]


@pytest.mark.parametrize(
    "source, flags, classes, rows, test_rows",
    [
        ("rt-polaritydata", [], {"+1": 5331, "-1": 5331}, 10662, 0),
        ("aclImdb.tar.gz", [], {"+1": 12500, "-1": 12500}, 25000, 25000),
        ("subj", [], {"plot": 5000, "quote": 5000}, 10000, 0),
        ("cr", [], {"pos": 2405, "neg": 1366}, 3771, 0),
        ("mpqa", [], {"pos": 3311, "neg": 7292}, 10603, 0),
        ("trec", ["--coarse", *LATIN], 6, 5452, 500),
        ("banking77", [], 77, 10003, 3080),
        ("sst5", [], 5, 8544, 2210),
        ("clinc150", [], 150, 15000, 4500),
        ("tweeteval-emotion", [], 4, 3257, 1421),
        ("waimai", [], 2, 11987, 0),
        ("uci", [], 2, 3000, 0),
        ("uci/imdb_labelled.txt", [], 2, 1000, 0),
        ("phrasebank/all-data.csv", LATIN, 3, 4846, 0),
        ("phrasebank/Sentences_50Agree.txt", ["--separator", "@", *LATIN], 3, 4846, 0),
    ],
)
def test_public_corpora(step, corpora, source, flags, classes, rows, test_rows):
    counts = Counter(label for label, _ in step.build(corpora / source, *flags))
    assert (counts if isinstance(classes, dict) else len(counts)) == classes
    assert counts.total() == rows
    assert (len(step.held_out()) if (step.dir / "test.txt").exists() else 0) == test_rows


def test_polarity_gives_the_tutorials_lines(step, corpora):
    step.build(corpora / "rt-polaritydata")
    tutorial = (corpora / "tutorial" / "sentiment.txt").read_bytes().decode("cp1252").encode()
    assert sorted((step.dir / "sentiment.txt").read_bytes().splitlines()) == sorted(tutorial.splitlines())
