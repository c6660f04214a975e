"""Step 70: turn labelled texts into one shuffled file of `LABEL text` lines.

Reads   the bundled sample; `polarity` or `imdb`, downloaded once; or your own files, folders and archives:
        CSV, TSV, JSON, fastText or `LABEL text` lines, a folder or a file per class (see docs/input.md)
Writes  sentiment.txt, and test.txt if there is a test half

    python knock70_build_data.py reviews.csv --map 1-2=bad --map 4-5=good --drop 3 --test-fraction 0.2
"""

import itertools
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

import numpy as np

from knocklib import cli
from knocklib.base.messages import KnockError, note, printable, progress
from knocklib.cli import Checked, param
from knocklib.formats import corpus, folder, labels
from knocklib.formats.corpus import Corpus
from knocklib.formats.tasks import Task
from knocklib.sources import download, examples, layout, streams
from knocklib.sources.layout import Group
from knocklib.sources.tables import ASCII_SPACE, Options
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
    text_column: tuple[str, ...] = param((), "by name, or by number from 1; repeat it to join several", metavar="C")
    label_column: str | None = param(None, "by name, or by number from 1", metavar="C")
    coarse: bool = param(False, "cut each label at its first colon: TREC's NUM:date becomes NUM")
    map: tuple[str, ...] = param((), "rename or merge labels, as in 1,2=bad or 4-5=good; repeatable", metavar="OLD=NEW")
    drop: tuple[str, ...] = param((), "leave out the rows with these labels; repeatable", metavar="LABELS")
    accept: tuple[str, ...] = param((), "rare labels that are classes, not slips; repeatable", metavar="LABELS")
    positive: str | None = param(None, "which of two classes precision and recall are about", metavar="LABEL")
    out: Path | None = param(None, "write just this file and leave the folder alone; - for stdout", metavar="FILE")
    dir: Path = param(Path("data"), "folder of the pipeline's files")


SAMPLE = Path(corpus.__file__).parent.with_name("sample.txt")
OUTPUT_NAMES = ("sentiment.txt", "test.txt", "sentiment.json")
MOVIE_LABELS: dict[object, str] = {"pos": "+1", "neg": "-1"}
TOTALS = ("total", "totals", "grand total", "sum")
WIDEST_LABEL = 50  # in the report; a longer one pushes only its own line
NUMBER_RANGE = re.compile(r"\s*([-+]?\d+(?:\.\d+)?)-([-+]?\d+(?:\.\d+)?)\s*")

Written = str | tuple[str, ...]  # a row's label as the source has it, or its several labels
LabelSet = tuple[str, ...]


# Labelling


@dataclass
class Rule:
    """One --map or --drop."""

    flag: str
    old: str  # a label, or labels and ranges of numbers between commas
    new: str | None
    is_used: bool = False

    def covers(self, label: str) -> bool:
        key, number = labels.class_of(label), labels.number_in(label)
        for part in [self.old, *self.old.split(",")]:
            span = NUMBER_RANGE.fullmatch(part)
            is_inside = span and number is not None and Decimal(span[1]) <= number <= Decimal(span[2])
            if is_inside or labels.class_of(part) == key:
                return True
        return False


def rules_of(params: Params) -> list[Rule]:
    rules = [Rule(f"--drop {old}", old, None) for old in params.drop]
    for mapping in params.map:
        old, _, new = mapping.rpartition("=")
        if not old.strip() or not new.strip():
            raise KnockError(f"--map {mapping} must have the form OLD=NEW, as in --map 1,2=bad")
        rules.append(Rule(f"--map {mapping}", old, examples.tidy_label(new, "--map")))
    return rules


def relabelled(label: str, rules: list[Rule]) -> str | None:
    """The first rule that covers a label decides. None drops the row."""
    for rule in rules:
        if rule.covers(label):
            rule.is_used = True
            return rule.new
    return label


def labels_of(written: Written, where: str, rules: list[Rule], coarse: bool) -> LabelSet | str:
    """A row's labels, or else the reason to skip it. A text with a list of labels stays, even with none left."""
    tidy = [examples.tidy_label(label, where) for label in ([written] if isinstance(written, str) else written)]
    if coarse:
        tidy = [label.partition(":")[0].strip() for label in tidy]
    kept = tuple(filter(None, [relabelled(label, rules) for label in tidy if label]))
    if isinstance(written, str) and not kept:
        return "dropped by --drop" if tidy[0] else "with no label"
    return kept


@dataclass
class Half:
    """The rows read for training, or for testing."""

    texts: dict[LabelSet, list[bytes]] = field(default_factory=lambda: defaultdict(list))  # in UTF-8
    has_lists: bool = False  # of labels, in any row
    first_line: dict[str, str] = field(default_factory=dict)  # of each label
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    first_skipped: dict[str, str] = field(default_factory=dict)

    def counts(self) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for label_set, texts in self.texts.items():
            counts.update(dict.fromkeys(label_set, len(texts)))
        return counts

    def skip(self, reason: str, name: str, number: int) -> None:
        self.skipped[reason] += 1
        self.first_skipped.setdefault(reason, f"{name}, line {number}")


def read_group(group: Group, half: Half, rules: list[Rule], params: Params) -> None:
    options = Options(params.encoding, params.separator, params.header, params.text_column, params.label_column)
    signs = MOVIE_LABELS if examples.is_movie_corpus(group) else {}
    known: dict[Written, LabelSet | str] = {}  # labels recur, so each spelling is worked out once
    rows, one_ahead = itertools.tee(progress(examples.examples_in(group, options), "rows read"))
    next(one_ahead, None)
    for name, number, written, text in rows:
        is_last = next(one_ahead, None) is None
        text = text.strip(ASCII_SPACE)
        if not text or text.isspace():
            half.skip("with no text", name, number)
            continue
        if written not in known:
            if is_last and is_total(written, text):
                half.skip("with a spreadsheet's total", name, number)
                continue
            where = f"{name}, line {number}"
            known[written] = found = labels_of(signs.get(written, written), where, rules, params.coarse)
            half.has_lists |= not isinstance(written, str)
            for label in () if isinstance(found, str) else found:
                half.first_line.setdefault(label, where)
            if len(half.first_line) > 2 * labels.MAX_CLASSES:  # too many even if some are spellings of one class
                labels.check_learnable(half.counts(), half.first_line.__getitem__)
        if isinstance(found := known[written], str):
            half.skip(found, name, number)
            continue
        half.texts[found].append(encoded := corpus.encoded(text))
        if len(encoded) > corpus.MAX_LINE_BYTES:
            raise streams.too_long(name, number)


def is_total(written: Written, text: str) -> bool:
    """Of a last row, with a label that no other has."""
    return isinstance(written, str) and text.casefold() in TOTALS and labels.number_in(written) is not None


def merge_spellings(halves: Sequence[Half]) -> None:
    """`Positive` and `positive` are one class, spelled the way that is commonest in the first half that has it."""
    commonest: dict[object, str] = {}
    for half in halves:
        spelling = {}
        for label, usual in labels.commonest_spellings(half.counts()).items():
            spelling[label] = commonest.setdefault(labels.class_of(label), usual)
            half.first_line.setdefault(spelling[label], half.first_line[label])
            if spelling[label] != label:
                note(f"the label {labels.shortened(label)} is read as {labels.shortened(spelling[label])}")
        merged: dict[LabelSet, list[bytes]] = defaultdict(list)
        for label_set, texts in half.texts.items():
            merged[tuple(sorted({spelling[label] for label in label_set}))] += texts
        half.texts = merged


def as_corpus(half: Half, has_lists: bool) -> Corpus:
    """The rows in sorted order, so that neither the format nor the order of the source shows in the result."""
    place = {label: index for index, label in enumerate(labels.in_order(half.counts()))}
    label_sets = sorted(half.texts, key=lambda label_set: [place[label] for label in label_set])
    texts = [text for label_set in label_sets for text in sorted(half.texts[label_set])]
    row_labels = [label_set for label_set in label_sets for _ in half.texts[label_set]]
    if has_lists:
        return corpus.of_several_labels(texts, row_labels)
    return corpus.of_classes(texts, [label for (label,) in row_labels])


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
        is_held = held_out(rows, corpus.text_ids(rows.texts), fraction, seed)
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


def reading_report(half: Half) -> str:
    kept, skipped = sum(map(len, half.texts.values())), half.skipped.total()
    reasons = [f"{count:,} {reason} (first at {half.first_skipped[reason]})" for reason, count in half.skipped.items()]
    totals = f"{kept + skipped:,} rows read, {kept:,} kept, {skipped:,} skipped"
    return f"{totals}: {'; '.join(reasons)}" if skipped else totals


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
        conflicts = len(np.unique(text_numbers[differs]))
        yield f"  rows that repeat a text: {repeats:,}; texts with conflicting labels: {conflicts:,}"
    if near := len(firsts) - len(np.unique(groups)):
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


def find_halves(params: Params) -> tuple[list[Group], list[Group]]:
    is_test_file = params.out is not None and layout.is_test_name(params.out.name)
    sources = [path_of(source) for source in params.sources]
    train, test = by_half(layout.groups_in(sources))
    if test and params.test_fraction is not None:
        raise KnockError("the source has a test half; leave out --test-fraction, or give only its training half")
    if len(sources) > 1 and not is_test_file and any(layout.is_test_name(source.name) for source in sources):
        note("all the sources are joined for training; give a test file with --test")
    if test and (params.out or params.test):
        note(f"the source's {'training' if is_test_file else 'test'} half is left out")
        train, test = test if is_test_file else train, []
    if params.test is not None:
        sources.append(path_of(params.test))
        whole, own_test = by_half(layout.groups_in(sources[-1:]))
        test = own_test or whole
    inputs = sources + [Path(file.name) for group in train + test for file in group.files if not group.folder_label]
    for output in [params.out] if params.out else [params.dir / name for name in OUTPUT_NAMES]:
        streams.refuse_to_overwrite(output, inputs)
    return train, test


def by_half(groups: list[Group]) -> tuple[list[Group], list[Group]]:
    return [group for group in groups if not group.is_test], [group for group in groups if group.is_test]


def read_halves(params: Params, rules: list[Rule]) -> list[Half]:
    """The training half, then the test half if there is one; or just the file that --out asks for."""
    halves = []
    for groups in filter(None, find_halves(params)):
        halves.append(half := Half())
        for group in groups:
            read_group(group, half, rules, params)
        if not half.texts:
            raise KnockError(f"{groups[0].files[0].name}: no row has a text and a label; {reading_report(half)}")
    merge_spellings(halves)
    return halves


def check_labels(halves: list[Half], has_lists: bool, rules: list[Rule], params: Params) -> None:
    counts, first_line = halves[0].counts(), halves[0].first_line.__getitem__
    try:
        if unused := [rule.flag for rule in rules if not rule.is_used]:
            raise KnockError(f"{unused[0]} matches no row's label; there are {labels.listed(counts)}")
        if not has_lists:
            labels.check_learnable(counts, first_line)
    except KnockError as error:
        if params.out is None or len(counts) > labels.MAX_CLASSES:
            raise
        note(f"note, in case this file is for training: {error}")  # a few rows to test on need not have every class
    if not has_lists:
        named = [*params.accept, *",".join(params.accept).split(","), *(rule.new for rule in rules if rule.new)]
        labels.check_strays(counts, first_line, named)
    for test in halves[1:]:
        if unseen := {label: count for label, count in test.counts().items() if label not in counts}:
            if len(unseen) == len(test.counts()):
                raise KnockError(
                    f"{test.first_line[next(iter(unseen))]}: none of this file's labels, {labels.listed(unseen)}, "
                    "is a training label; give --label-column, or only the training file"
                )
            note(f"test labels that no training row has: {labels.listed(unseen)}")


def run(params: Params) -> None:
    cli.show_settings(params)
    check_flags(params)
    rules = rules_of(params)
    halves = read_halves(params, rules)
    has_lists = any(half.has_lists for half in halves)
    check_labels(halves, has_lists, rules, params)
    parts = [as_corpus(half, has_lists) for half in halves]
    positive = positive_class(params.positive, parts[0])

    every_group = near_copies.groups([text for rows in parts for text in rows.texts])
    groups = np.split(every_group, [len(parts[0].texts)])
    if params.test_fraction is not None:
        is_held = split(parts[0], every_group, params.test_fraction, params.seed)
        parts, groups = [parts[0].subset(~is_held), parts[0].subset(is_held)], [groups[0][~is_held], groups[0][is_held]]

    # The labels have passed, so the later steps must not take one that the split made rarer for a slip.
    counts = parts[0].counts()
    choices = corpus.Choices(positive, params.text_column, () if has_lists else tuple(labels.strays(counts)))
    if params.out is None:
        write_corpus(params.dir, parts, choices, params.seed)
    else:
        write_one_file(params.out, parts[0], choices, params)

    report = [what + reading_report(half) for what, half in zip(("", "test half: "), halves, strict=False)]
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
