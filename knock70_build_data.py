"""Step 70: turn labelled texts into one shuffled file of `LABEL text` lines.

Reads   the bundled sample; `polarity` or `imdb`, downloaded once; or your own files, folders and archives:
        CSV, JSON, Parquet, Excel, fastText or `LABEL text` lines, a folder or a file per class (see docs/input.md)
Writes  sentiment.txt, and test.txt if there is a test half

    python knock70_build_data.py reviews.csv --map 1-2=bad --map 4-5=good --drop 3 --test-fraction 0.2
"""

import knocklib.start  # first, so that Ctrl-C during the other imports is quiet

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from knocklib import cli
from knocklib.base import arrays, files
from knocklib.base.messages import KnockError, note, printable, progress
from knocklib.cli import Checked, param
from knocklib.formats import corpus, folder, labels
from knocklib.formats.corpus import Corpus
from knocklib.formats.tasks import Task
from knocklib.sources import download, halves, layout, streams
from knocklib.sources.columns import NoLabels
from knocklib.sources.halves import Half, Relabelling
from knocklib.sources.layout import Group, Split
from knocklib.sources.table import Options
from knocklib.training import near_copies


@dataclass(frozen=True)
class Params(Checked):
    sources: tuple[str, ...] = param(
        ("sample",),
        "sample, polarity, imdb, files, folders, archives, or - for stdin",
        positional=True,
        metavar="SOURCE",
    )
    test: str | None = param(None, "a second source, read alike and written to test.txt", metavar="FILE")
    test_fraction: float | None = param(None, "share of the texts to put in test.txt", above=0, below=1, metavar="F")
    seed: int = param(0, "seed of the shuffle and the split", at_least=0, metavar="N")
    encoding: str | None = param(None, "encoding of the sources, if it is not UTF-8", metavar="E")
    separator: str | None = param(None, "what parts the columns, such as @ or tab; space for `LABEL text`", metavar="S")
    header: bool | None = param(None, "whether a table's first row names its columns (default: found out)")
    sheet: str | None = param(None, "which sheet of a workbook, or which table of a JSON object", metavar="S")
    text_column: tuple[str, ...] = param((), "by name, or by number from 1; repeat it to join several", metavar="C")
    label_column: tuple[str, ...] = param((), "likewise; repeat it for columns of 0 and 1, one a label", metavar="C")
    label_separator: str | None = param(None, "what parts several labels in one cell; none for nothing", metavar="S")
    coarse: bool = param(False, "cut each label at its first colon: TREC's NUM:date becomes NUM")
    map: tuple[str, ...] = param((), "rename or merge labels, as in 1,2=bad or 4-5=good; repeatable", metavar="OLD=NEW")
    drop: tuple[str, ...] = param((), "leave out the rows with these labels; repeatable", metavar="LABELS")
    accept: tuple[str, ...] = param((), "rare labels that are classes, not slips; repeatable", metavar="LABELS")
    positive: str | None = param(None, "which of two classes precision and recall are about", metavar="LABEL")
    out: Path | None = param(None, "write just this file and leave the folder alone; - for stdout", metavar="FILE")
    dir: Path = param(Path("data"), "folder of the pipeline's files")


SAMPLE = Path(corpus.__file__).parent.with_name("sample.txt")
OUTPUT_NAMES = ("sentiment.txt", "test.txt", "sentiment.json")
WIDEST_LABEL = 50  # in the report; a longer one pushes only its own line


def positive_class(asked_for: str | None, rows: Corpus) -> str | None:
    if asked_for is None:
        return None
    matching = [label for label in rows.labels if labels.class_of(label) == labels.class_of(asked_for)]
    if rows.task is not Task.TWO_CLASSES or not matching:
        found = labels.listed(rows.counts())
        raise KnockError(f"--positive {asked_for} must be one of two classes, but the labels are {found}")
    return matching[0]


# Splitting and shuffling


def held_out(rows: Corpus, groups: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """(m,) whether each row is for testing. The rows of a group go together.

    A group's lot comes from its own words and the seed, so it keeps its side when other rows come and go.
    But a label whose rows would all be held out keeps the one with the highest lot for training.
    """
    lots = groups * (corpus.text_ids([b"%d" % seed]) | np.uint64(1)) / 2.0**64  # (m,) evenly spread from 0 to 1
    is_held = lots < fraction
    for label, count in rows.subset(~is_held).counts().items():
        if count == 0:
            is_held &= lots != lots[rows.have(label)].max()
    return is_held


def split(rows: Corpus, groups: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    is_held = held_out(rows, groups, fraction, seed)
    if not is_held.any():
        is_held = held_out(rows, rows.text_ids, fraction, seed)
        if not is_held.any():
            raise KnockError(f"--test-fraction {fraction} leaves no row to test on; raise it, or add distinct texts")
        note("note: the texts are so alike that only exact copies could be kept on one side")
    sizes = rows.counts()
    if untested := {label: sizes[label] for label, count in rows.subset(is_held).counts().items() if count == 0}:
        note(f"note: too rare to have a test row, so step 78 scores them better: {labels.listed(untested)}")
    return is_held


def shuffled_lines(rows: Corpus, seed: int) -> Iterator[bytes]:
    order = np.random.default_rng(seed).permutation(len(rows.texts))
    return progress(corpus.as_lines(rows, np.array_split(order, 100)), "writing", 100)


# Reporting


def file_report(path: Path, rows: Corpus, groups: np.ndarray) -> Iterator[str]:
    counts, size = {labels.as_word(label): count for label, count in rows.counts().items() if count}, len(rows.y)
    yield f"{path}: {size:,} rows, {len(counts):,} {'labels' if rows.task is Task.SEVERAL_LABELS else 'classes'}"
    width = min(max(map(len, counts), default=0), WIDEST_LABEL)
    for label, count in counts.items():
        yield f"  {label:<{width}} {count:>9,} {count / size:>7.1%}"
    # Hashes of 64 bits take far less memory than a dict of the texts.
    _, firsts, text_numbers = np.unique(list(map(hash, rows.texts)), return_index=True, return_inverse=True)
    if repeats := size - len(firsts):
        differs = (rows.y != rows.y[firsts[text_numbers]]).reshape(size, -1).any(axis=1)
        conflicts = len(arrays.distinct(text_numbers[differs]))
        yield f"  rows that repeat a text: {repeats:,}; texts with conflicting labels: {conflicts:,}"
    if near := len(firsts) - len(arrays.distinct(groups)):
        yield f"  near-copies of another text: {near:,}"


# Writing


def has_rows(path: Path, rows: Corpus) -> bool:
    """Whether a file holds just these rows. Another seed changes the order of the lines, not the corpus."""
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        lines = (line for block in shuffled_lines(rows, 0) for line in block.splitlines(keepends=True))
        return sum(map(hash, file)) == sum(map(hash, lines))


def write_corpus(directory: Path, parts: list[Corpus], choices: corpus.Choices, seed: int) -> None:
    """An earlier test.txt stays only while it belongs to the corpus."""
    contents = {name: shuffled_lines(rows, seed) for name, rows in zip(OUTPUT_NAMES, parts, strict=False)}
    is_outdated = (directory / "test.txt").exists() and not has_rows(directory / list(contents)[-1], parts[-1])
    folder.write(directory, {**contents, "sentiment.json": choices.as_json()}, ["test.txt"] if is_outdated else [])


def write_one_file(path: Path, rows: Corpus, choices: corpus.Choices, params: Params) -> None:
    lines = shuffled_lines(rows, params.seed)
    if path.name == "sentiment.txt":
        folder.write(path.parent, {path.name: lines, "sentiment.json": choices.as_json()})
        return
    with folder.replacing(path, params.dir) if folder.is_shared(path, params.dir) else streams.writing(path) as file:
        file.writelines(lines)


# The step


def path_of(source: str) -> Path:
    if source != "sample" and source not in download.ARCHIVES:
        return Path(source)
    if Path(source).exists():
        note(f"{source} means the built-in corpus; write ./{source} for the one in this folder")
    return SAMPLE if source == "sample" else download.fetch(download.ARCHIVES[source])


def check_flags(params: Params) -> None:
    if params.encoding is not None:
        streams.check_encoding(params.encoding)
    if params.test is not None and params.test_fraction is not None:
        raise KnockError("give --test or --test-fraction, not both")
    if params.out is not None and (params.test is not None or params.test_fraction is not None):
        raise KnockError("--out writes one file, so it cannot go with --test or --test-fraction; use --dir")
    if params.out is not None and params.out.name != "sentiment.txt" and params.positive is not None:
        raise KnockError("--positive is kept beside sentiment.txt only; leave it out with --out")
    if [*params.sources, params.test].count("-") > 1:
        raise KnockError("stdin (-) can be read only once")
    if params.out is not None and params.out != streams.STANDARD_STREAM:
        folder.check_output(params.out, params.dir, step=70)


def refuse_to_overwrite(inputs: list[Path], params: Params) -> None:
    for output in [params.out] if params.out else [params.dir / name for name in OUTPUT_NAMES]:
        files.refuse_to_overwrite(output, inputs)


def find_groups(source_names: Sequence[str], options: Options, params: Params) -> dict[Split, list[Group]]:
    sources = list(map(path_of, source_names))
    refuse_to_overwrite(sources, params)
    groups = layout.groups_in(sources, options)
    refuse_to_overwrite([file.path() for group in groups if not group.folder_label for file in group.files], params)
    return {split: own for split in Split if (own := [group for group in groups if group.split is split])}


def first_with_labels(candidates: list[list[Group]], read: Callable[[list[Group]], Half]) -> list[Half]:
    """A competition keeps its test labels to itself; its dev split, if it has one, is then the test half."""
    for place, groups in enumerate(candidates):
        try:
            half = read(groups)
        except NoLabels as fault:
            note(f"note: {groups[0].files[0].title()} has no labels, and is left out ({str(fault).partition('; ')[0]})")
            continue
        layout.say_left_out([file.title() for later in candidates[place + 1 :] for file in later[0].files])
        if groups[0].split is Split.DEV:
            note(f"note: {half.source} is the test half")
        return [half]
    return []


def read_halves(params: Params, relabelling: Relabelling) -> list[Half]:
    """The training half, then the test half if there is one; or just the half that --out asks for."""
    columns = params.text_column, params.label_column, params.label_separator
    options = Options(params.encoding, params.separator, params.header, params.sheet, *columns)
    own_train, *own_tests = find_groups(params.sources, options, params).values()
    is_test_file = params.out is not None and layout.is_test_name(params.out.name)
    has_test_file = any(layout.is_test_name(Path(source).name) for source in params.sources)
    if len(params.sources) > 1 and has_test_file and not is_test_file:
        note("all the sources are joined for training; give a test file with --test")
    train = halves.read(own_train, options, relabelling)

    def read_test(groups: list[Group]) -> Half:
        return halves.read_test(groups, options, relabelling, train)

    if own_tests and (params.test or (params.out and not is_test_file)):
        note("the source's test half is left out")
        own_tests = []
    test = first_with_labels(own_tests, read_test)
    if test and params.test_fraction is not None:
        raise KnockError("the source has a test half; leave out --test-fraction, or give only its training half")
    if params.test is not None:
        given = find_groups([params.test], options, params)
        test = [read_test(given.get(Split.TEST) or given.get(Split.DEV) or given[Split.TRAIN])]
    halves.merge_spellings([train, *test])
    if is_test_file and own_tests:
        if not test:
            raise KnockError(f"the source has no labelled test half to write to {params.out}")
        note("the source's training half is left out")
        return test
    return [train, *test]


def check_labels(half: Half, relabelling: Relabelling, params: Params) -> None:
    counts, first_line = half.counts(), half.first_line.__getitem__
    if not half.has_lists and params.label_separator is None:
        halves.refuse_combinations(half)
    try:
        if unused := [rule.flag for rule in relabelling.rules if not rule.is_used]:
            raise KnockError(f"{unused[0]} matches no row's label; there are {labels.listed(counts)}")
        if not half.has_lists:
            labels.check_learnable(counts, first_line)
    except KnockError as error:
        if params.out is None or len(counts) > labels.MAX_CLASSES:
            raise
        note(f"note, in case this file is for training: {error}")  # a few rows to test on need not have every class
    if not half.has_lists:
        mapped = [rule.new for rule in relabelling.rules if rule.new]
        labels.check_strays(counts, first_line, [*params.accept, *",".join(params.accept).split(","), *mapped])


def run(params: Params) -> None:
    cli.show_settings(params)
    check_flags(params)
    relabelling = Relabelling(params.drop, params.map, params.coarse)
    found = read_halves(params, relabelling)
    check_labels(found[0], relabelling, params)
    parts = [half.as_corpus() for half in found]
    positive = positive_class(params.positive, parts[0])

    every_group = near_copies.groups([text for rows in parts for text in rows.texts])
    groups = np.split(every_group, [len(parts[0].texts)])
    if params.test_fraction is not None:
        is_held = split(parts[0], every_group, params.test_fraction, params.seed)
        parts, groups = [parts[0].subset(~is_held), parts[0].subset(is_held)], [groups[0][~is_held], groups[0][is_held]]

    # The labels have passed, so the later steps must not take one that the split made rarer for a slip.
    counts = parts[0].counts()
    choices = corpus.Choices(positive, params.text_column, () if found[0].has_lists else tuple(labels.strays(counts)))
    if params.out is None:
        write_corpus(params.dir, parts, choices, params.seed)
    else:
        write_one_file(params.out, parts[0], choices, params)

    report = [what + half.report() for what, half in zip(("", "test half: "), found, strict=False)]
    for name, rows, own_groups in zip(OUTPUT_NAMES, parts, groups, strict=False):
        report += file_report(params.out or params.dir / name, rows, own_groups)
    if leaked := np.count_nonzero(np.isin(groups[1], groups[0])):
        report.append(f"  copies or near-copies of a training text, which flatter a score: {leaked:,}")
    if parts[0].task is Task.TWO_CLASSES and (params.out is None or params.out.name == "sentiment.txt"):
        report.append(labels.positive_note(*labels.ranked(counts, positive)))
    for line in report:
        print(printable(line), file=sys.stderr if params.out == streams.STANDARD_STREAM else sys.stdout)


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
