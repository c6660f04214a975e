"""Parquet, workbooks and compression, in and out. Each is written, or read back, by its own library."""

import bz2
import datetime
import gzip
import importlib
import io
import json
import lzma
import subprocess
import sys
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from step70 import ROWS, TEXT_FIRST, Step70, as_json_lines, as_records, as_table, write
from steps import ROOT
from test_label_table import always, label, parsed

from knocklib.base.messages import KnockError
from knocklib.formats import corpus
from knocklib.sources import extra, halves, streams, writers

pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
openpyxl, zstd = pytest.importorskip("openpyxl"), pytest.importorskip(extra.ZSTD)
PACKERS = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
HEADED = [("text", "label"), *TEXT_FIRST]


@pytest.fixture
def step(tmp_path):
    return Step70(tmp_path)


def as_parquet(table, **options):
    content = io.BytesIO()
    pq.write_table(table if isinstance(table, pa.Table) else pa.Table.from_pylist(table), content, **options)
    return content.getvalue()


def as_workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def hub_table(rows, feature, numbers):
    note = json.dumps({"info": {"features": {"text": {"_type": "Value"}, "label": feature}}})
    columns = {"text": [text for _, text in rows], "label": [numbers[label] for label, _ in rows]}
    return pa.table(columns, metadata={"huggingface": note})


CLASS_LABEL = {"_type": "ClassLabel", "names": ["negative", "positive"]}
NUMBERS = {"negative": 0, "positive": 1, "hidden": -1}


@pytest.mark.parametrize("suffix", PACKERS)
def test_compression_in_and_out(step, suffix):
    source = step.file("a.jsonl" + suffix, PACKERS[suffix].compress(as_json_lines(as_records()).encode()))
    assert step.build(source) == sorted(ROWS)
    label([source], step.root / f"b.csv{suffix}")
    rows = parsed(PACKERS[suffix].decompress((step.root / f"b.csv{suffix}").read_bytes()).decode())
    assert [tuple(row[:2]) for row in rows] == HEADED
    assert "cut short" in step.refusal(step.file("cut.jsonl" + suffix, source.read_bytes()[:-9]))


def test_shards_from_the_hub_have_their_class_names(step):
    parts = {"train-00000-of-00002": ROWS[:4], "train-00001-of-00002": ROWS[4:], "validation-00000-of-00001": ROWS[:2]}
    for name, rows in (parts | {"test-00000-of-00001": [("hidden", "who knows")]}).items():
        step.file(f"in/data/{name}.parquet", as_parquet(hub_table(rows, CLASS_LABEL, NUMBERS)))
    step.file("in/README.md", "About")
    assert step.build(step.root / "in") == sorted(ROWS) and step.held_out() == sorted(ROWS[:2])


@pytest.mark.parametrize("feature", [[CLASS_LABEL], {"_type": "Sequence", "feature": CLASS_LABEL}])
def test_lists_of_class_numbers_have_names_too(step, feature):
    step.run(step.file("a.parquet", as_parquet(hub_table(ROWS, feature, {"negative": [0], "positive": [0, 1]}))))
    assert corpus.read(step.dir / "sentiment.txt").counts() == {"negative": 8, "positive": 4}


def test_a_data_set_saved_to_disk(step):
    for split, rows in [("train", ROWS), ("test", ROWS[:2])]:
        table = hub_table(rows, CLASS_LABEL, NUMBERS)
        step.file(f"in/{split}/state.json", "{}")
        with pa.ipc.new_stream(step.root / f"in/{split}/data-00000-of-00001.arrow", table.schema) as writer:
            writer.write_table(table)
    assert step.build(step.root / "in") == sorted(ROWS) and step.held_out() == sorted(ROWS[:2])


def test_parquet_keeps_every_type(tmp_path):
    table = pa.table(
        {
            "text": pa.array(["good", None, "bad"], pa.large_string()),
            "at": pa.array([1, 2, None], pa.timestamp("ns", "UTC")),
            "kind": pa.array(["a", "b", "a"]).dictionary_encode(),
            "meta": [{"tags": ["x"], "raw": b"\xff"}, None, {"tags": [], "raw": b""}],
            "small": pa.array([1.5, float("inf"), None], pa.float32()),
        }
    )
    source = write(tmp_path / "a.parquet", as_parquet(table, row_group_size=2))
    label([source, source], tmp_path / "b.parquet")
    found = pq.read_table(tmp_path / "b.parquet")
    assert found.select(table.column_names).equals(pa.concat_tables([pq.read_table(source)] * 2))
    assert found["label"].to_pylist() == ["+1", None, "-1"] * 2


def test_a_workbook_with_a_title_and_a_sheet_of_notes(step):
    rows = [(datetime.date(2024, 3, 1), text, 5 if label == "positive" else 1.0) for label, text in ROWS]
    sheets = {"About": [["Made by hand"]], "May": [["Shop reviews"], [], ["Date", "Comment", "Stars"], *rows]}
    assert step.read("a.xlsx", as_workbook(**sheets)) == sorted((str(int(stars)), text) for _, text, stars in rows)
    assert '"About"' in step.said
    source = step.file("b.xlsx", as_workbook(May=HEADED[:3], June=HEADED))
    assert step.build(source, "--sheet", "june") == step.build(source, "--sheet", 3) == sorted(ROWS)
    assert '"May", "June"' in step.refusal(source, "--sheet", "July")


def test_a_workbook_holds_no_formula_and_keeps_text_as_it_is(tmp_path):
    source = write(tmp_path / "a.xlsx", as_workbook(Sheet1=[("text", "id"), ("=1+1", 10**15), ("#N/A", 2)]))
    assert label([source], tmp_path / "b.xlsx", always("-x")).cells_escaped == 3
    rows = list(openpyxl.load_workbook(tmp_path / "b.xlsx").active.rows)
    assert [cell.value for cell in rows[1]] == ["=1+1", str(10**15), "-x", 0.125]
    assert {cell.data_type for row in rows for cell in row} == {"s", "n"} and rows[1][0].quotePrefix


def test_what_a_format_cannot_hold_is_refused_not_cut(tmp_path, monkeypatch):
    with pytest.raises(KnockError, match="line 2: .*32,767"):
        label([write(tmp_path / "a.csv", "id,text\n1," + "long " * 7000)], tmp_path / "b.xlsx")
    monkeypatch.setattr("knocklib.sources.labelling.BLOCK_BYTES", 1)
    for first, later in [(1, 1.5), ({"a": 1}, {"a": 1, "b": 2})]:
        source = write(tmp_path / "a.jsonl", as_json_lines({"text": "good", "n": n} for n in (first, later)))
        with pytest.raises(KnockError, match="line 2: .*column n"):
            label([source], tmp_path / "b.parquet")


def as_text_cells(rows):
    """openpyxl would take some of them for formulas."""
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cell in (cell for row in book.active.rows for cell in row):
        cell.data_type = "s"
    book.save(content)
    return content.getvalue()


def records_of(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def rows_of(records):
    return [list(records[0]), *(list(record.values()) for record in records)]


FORMATS = {  # how to write rows, and how to read them back
    ".csv": (as_table, lambda content: parsed(content.decode())),
    ".tsv": (lambda rows: as_table(rows, "\t"), lambda content: parsed(content.decode(), "\t")),
    ".json": (lambda rows: json.dumps(records_of(rows), indent=1), lambda content: rows_of(json.loads(content))),
    ".jsonl.zst": (
        lambda rows: zstd.compress(as_json_lines(records_of(rows)).encode()),
        lambda content: rows_of([json.loads(line) for line in zstd.decompress(content).splitlines()]),
    ),
    ".parquet": (
        lambda rows: as_parquet(records_of(rows)),
        lambda content: rows_of(pq.read_table(io.BytesIO(content)).to_pylist()),
    ),
    ".xlsx": (as_text_cells, lambda content: list(openpyxl.load_workbook(io.BytesIO(content)).active.values)),
}
CELLS = st.text(
    st.characters(categories=["L", "N", "P", "S"]) | st.sampled_from('\n\t",;|\\ \x85\u2028[{='), max_size=9
)
PAIRS = st.lists(st.tuples(CELLS.map("a{}".format), CELLS.map("b{}z".format)), min_size=1, max_size=4)


@pytest.mark.parametrize("suffix", FORMATS)
@settings(max_examples=25)
@given(pairs=PAIRS, other=st.sampled_from(list(FORMATS)))
def test_any_cells_survive_from_any_format_into_this_one_and_into_a_corpus(tmp_path_factory, suffix, pairs, other):
    step = Step70(tmp_path_factory.mktemp("any"))
    rows = [["id", "text", "class"], *([*pair, name] for pair in pairs for name in ("one", "two"))]
    output = step.root / f"b{suffix}"
    label([step.file(f"a{other}", FORMATS[other][0](rows))], output, always("x"), verbatim=True)
    assert [list(row[:3]) for row in FORMATS[suffix][1](output.read_bytes())] == rows
    expected = sorted((name, corpus.one_line(text)) for _, text, name in rows[1:])
    assert step.build(output, "--label-column", "class") == expected


@pytest.mark.parametrize("suffix", [".parquet", ".xlsx", ".jsonl.zst"])
@settings(max_examples=40)
@given(place=st.floats(0, 1), junk=st.binary(max_size=8), is_cut=st.booleans())
def test_damage_ends_in_a_result_or_one_line(tmp_path_factory, suffix, place, junk, is_cut):
    content = FORMATS[suffix][0](HEADED)
    at = int(place * len(content))
    folder = tmp_path_factory.mktemp("any")
    source = write(folder / f"a{suffix}", content[:at] + junk + (b"" if is_cut else content[at + len(junk) :]))
    try:
        assert label([source], folder / "b.jsonl").rows_written == (folder / "b.jsonl").read_bytes().count(b"\n")
    except KnockError as error:
        assert str(error).startswith(str(source))


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


LONG = "and so on " * 200_000
SWELLING = {
    "one-cell.parquet": lambda: as_parquet([{"text": LONG, "label": 1}], compression="zstd"),
    "repeated.parquet": lambda: as_parquet(
        [{"text": LONG[:9000], "label": n % 2} for n in range(900)], compression="zstd"
    ),
    "a.xlsx": lambda: zipped(**{"xl/workbook.xml": "", "xl/sharedStrings.xml": LONG}),
    "a.zip": lambda: zipped(**{"a.txt": LONG}),
    "a.txt.zst": lambda: zstd.compress(b"+1 good\n-1 bad\n" * 20_000),
}


@pytest.mark.parametrize("name", SWELLING)
def test_a_file_that_unpacks_to_far_more_than_its_size_is_refused(step, monkeypatch, name):
    monkeypatch.setattr(streams, "HARMLESS_BYTES", 1_000_000)
    assert "times its size" in step.refusal(step.file(name, SWELLING[name]()))


def test_the_corpus_has_a_limit(step, monkeypatch):
    monkeypatch.setattr(halves, "MAX_CORPUS_BYTES", 1000)
    assert "over 1,000 bytes" in step.refusal(step.file("a.csv", as_table(HEADED)))


def test_a_sheet_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(writers, "MAX_ROWS", 5)
    with pytest.raises(KnockError, match="line 6"):
        label([write(tmp_path / "a.csv", as_table(HEADED))], tmp_path / "b.xlsx")


@pytest.mark.parametrize("suffix", [".parquet", ".xlsx", ".jsonl.zst"])
def test_without_the_extra_it_gives_the_command(step, monkeypatch, suffix):
    source = step.file(f"a{suffix}", FORMATS[suffix][0](HEADED))
    monkeypatch.setattr(importlib, "import_module", lambda name: __import__("no_such_module"))
    assert f"{sys.executable} -m pip install --editable '{ROOT}[formats]'" in step.refusal(source)


def test_make_can_ask_whether_a_source_needs_the_extra(tmp_path):
    write(tmp_path / "in/deep/a.parquet", "")

    def status(*flags, source):
        return subprocess.run([sys.executable, *flags, "-m", extra.__name__, source], cwd=ROOT).returncode

    assert status("-S", source=tmp_path / "in") == 1  # -S hides the installed libraries
    assert status("-S", source="a.csv") == status(source=tmp_path / "in") == 0
