"""Step 70: turn labelled texts into one shuffled file of `LABEL text` lines.

Reads   the bundled sample; `polarity` or `imdb`, downloaded once; or your own files, folders and archives:
        CSV, TSV, JSON, fastText or `LABEL text` lines, a folder or a file per class (see docs/input.md)
Writes  sentiment.txt, and test.txt if there is a test half

    python knock70_build_data.py reviews.csv --map 1-2=bad --map 4-5=good --drop 3 --test-fraction 0.2
"""

import contextlib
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
from knocklib.base import files
from knocklib.base.messages import KnockError, note, printable, progress
from knocklib.cli import Checked, param
from knocklib.formats import corpus, labels
from knocklib.sources import download, examples, layout, streams
from knocklib.sources.layout import Group
from knocklib.sources.tables import ASCII_SPACE, Options


@dataclass(frozen=True)
class Params(Checked):
    sources: tuple[str, ...] = param(
        ("sample",),
        "sample, polarity, imdb, files, folders, archives, or - for stdin",
        positional=True,
        metavar="SOURCE",
    )
    test: str | None = param(None, "a second source, read alike and written to test.txt", metavar="FILE")
    test_fraction: float | None = param(None, "share of each class to put in test.txt", above=0, below=1, metavar="F")
    seed: int = param(0, "seed of the shuffle and the split", at_least=0, metavar="N")
    encoding: str | None = param(None, "encoding of the sources, if it is not UTF-8", metavar="E")
    separator: str | None = param(None, "what parts the columns, such as @ or tab; space for `LABEL text`", metavar="S")
    header: bool | None = param(None, "whether a table's first row names its columns (default: found out)")
    text_column: tuple[str, ...] = param((), "by name, or by number from 1; repeat it to join several", metavar="C")
    label_column: str | None = param(None, "by name, or by number from 1", metavar="C")
    coarse: bool = param(False, "cut each label at its first colon: TREC's NUM:date becomes NUM")
    map: tuple[str, ...] = param((), "rename or merge labels, as in 1,2=bad or 4-5=good; repeatable", metavar="OLD=NEW")
    drop: tuple[str, ...] = param((), "leave out the rows with these labels; repeatable", metavar="LABELS")
    positive: str | None = param(None, "which of two classes precision and recall are about", metavar="LABEL")
    out: Path | None = param(None, "write just this file and leave the folder alone; - for stdout", metavar="FILE")
    dir: Path = param(Path("data"), "folder of the pipeline's files")


SAMPLE = Path(corpus.__file__).parent.with_name("sample.txt")
OUTPUT_NAMES = ("sentiment.txt", "test.txt", "sentiment.json")
MOVIE_LABELS = {"pos": "+1", "neg": "-1"}
TOTALS = ("total", "totals", "grand total", "sum")
NUMBER_RANGE = re.compile(r"\s*([-+]?\d+(?:\.\d+)?)-([-+]?\d+(?:\.\d+)?)\s*")

Classes = dict[str, list[bytes]]  # each label's texts, in UTF-8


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


@dataclass
class Half:
    """The rows read for training, or for testing."""

    classes: Classes = field(default_factory=dict)
    first_line: dict[str, str] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    first_skipped: dict[str, str] = field(default_factory=dict)

    def counts(self) -> dict[str, int]:
        return {label: len(texts) for label, texts in self.classes.items()}

    def skip(self, reason: str, name: str, number: int) -> None:
        self.skipped[reason] += 1
        self.first_skipped.setdefault(reason, f"{name}, line {number}")


def read_half(groups: list[Group], rules: list[Rule], params: Params) -> Half:
    options = Options(params.encoding, params.separator, params.header, params.text_column, params.label_column)
    half = Half()
    for group in groups:
        signs = MOVIE_LABELS if examples.is_movie_corpus(group) else {}
        label_of: dict[str, str | None] = {}  # labels recur, so each spelling is worked out once
        for name, number, written, text in progress(examples.examples_in(group, options), "rows read"):
            text = text.strip(ASCII_SPACE)
            if not text or text.isspace():
                half.skip("with no text", name, number)
                continue
            if written not in label_of:
                if text.casefold() in TOTALS and labels.number_in(written) not in (None, -1, 0, 1):
                    half.skip("with a spreadsheet's total", name, number)
                    continue
                tidy = examples.tidy_label(signs.get(written, written), f"{name}, line {number}")
                tidy = tidy.partition(":")[0].strip() if params.coarse else tidy
                label_of[written] = tidy and relabelled(tidy, rules)
            if not (label := label_of[written]):
                half.skip("dropped by --drop" if label is None else "with no label", name, number)
                continue
            if label not in half.classes:
                half.classes[label], half.first_line[label] = [], f"{name}, line {number}"
                if len(half.classes) > 2 * labels.MAX_CLASSES:  # too many even if some are spellings of one class
                    labels.check_classes(half.counts(), half.first_line.__getitem__)
            encoded = corpus.one_line(text).encode(errors="backslashreplace")
            if len(encoded) + 6 * len(label) + 3 > corpus.MAX_LINE_BYTES:  # the label at its longest, escaped
                raise streams.too_long(name, number)
            half.classes[label].append(encoded)
    return half


def merge_spellings(halves: Sequence[Half]) -> None:
    """`Positive` and `positive` are one class, spelled the way that is commonest in the first half that has it."""
    commonest: dict[object, str] = {}
    for half in halves:
        merged: Classes = defaultdict(list)
        for spelling in sorted(half.classes, key=lambda label: (-len(half.classes[label]), label)):
            label = commonest.setdefault(labels.class_of(spelling), spelling)
            if label != spelling:
                note(printable(f"the label {labels.shortened(spelling)} is read as {labels.shortened(label)}"))
            merged[label] += half.classes[spelling]
            half.first_line.setdefault(label, half.first_line[spelling])
        half.classes = dict(merged)


def positive_class(asked_for: str | None, counts: dict[str, int]) -> str | None:
    if asked_for is None:
        return None
    matching = [label for label in counts if labels.class_of(label) == labels.class_of(asked_for)]
    if len(counts) != 2 or not matching:
        raise KnockError(f"--positive {asked_for} must be one of two classes, but they are {labels.listed(counts)}")
    return matching[0]


# Splitting and shuffling


@dataclass(frozen=True)
class Rows:
    labels: list[str]
    y: np.ndarray  # (m,) index into labels
    texts: list[bytes]

    @staticmethod
    def of(classes: Classes) -> "Rows":
        """Sorted, so that neither the format nor the order of the source shows in the result."""
        names = labels.in_order(classes)
        y = np.repeat(np.arange(len(names)), [len(classes[name]) for name in names])
        return Rows(names, y, [text for name in names for text in sorted(classes[name])])

    def where(self, chosen: np.ndarray) -> "Rows":
        return Rows(self.labels, self.y[chosen], list(itertools.compress(self.texts, chosen.tolist())))


def first_copies(texts: list[bytes]) -> np.ndarray:
    """(m,) for each row, the first row with the same text. Hashes of 64 bits take far less memory than a dict."""
    hashes = np.fromiter(map(hash, texts), np.int64, len(texts))
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    return first[inverse]


def split(rows: Rows, fraction: float, seed: int) -> tuple[Rows, Rows]:
    """Hold out that share of each class, with all the copies of a text on one side, and never a whole class."""
    first = first_copies(rows.texts)
    copies = np.bincount(first, minlength=len(first))
    sizes = np.bincount(rows.y[first], minlength=len(rows.labels))
    room = np.minimum(np.floor(fraction * sizes + 0.5), sizes - 1).tolist()
    order = np.random.default_rng(seed).permutation(np.flatnonzero(copies))
    is_held = np.zeros(len(first), bool)
    for row, label, size in zip(order.tolist(), rows.y[order].tolist(), copies[order].tolist(), strict=True):
        if size <= room[label]:
            room[label] -= size
            is_held[row] = True
    is_held = is_held[first]
    is_lost = np.bincount(rows.y[~is_held], minlength=len(rows.labels)) == 0  # its texts went with another class's
    is_held &= ~np.isin(first, first[is_lost[rows.y]])
    if not is_held.any():
        raise KnockError(f"--test-fraction {fraction} leaves no row to test on; raise it, or add distinct texts")
    if untested := np.setdiff1d(rows.y, rows.y[is_held]).tolist():
        sizes_by_label = corpus.class_sizes(rows.labels, rows.y)
        counts = {rows.labels[label]: sizes_by_label[rows.labels[label]] for label in untested}
        note(printable(f"note: too rare to have a test row, so step 78 scores them better: {labels.listed(counts)}"))
    return rows.where(~is_held), rows.where(is_held)


def shuffled_lines(rows: Rows, seed: int) -> Iterator[bytes]:
    starts = [corpus.as_line(label, "").removesuffix("\n").encode() for label in rows.labels]
    order = np.random.default_rng(seed).permutation(len(rows.texts))
    for block in progress(np.array_split(order, 100), "writing", 100):
        pairs = zip(rows.y[block].tolist(), block.tolist(), strict=True)
        yield b"".join([b"%b%b\n" % (starts[label], rows.texts[row]) for label, row in pairs])


# Reporting


def reading_report(half: Half) -> str:
    kept, skipped = sum(half.counts().values()), half.skipped.total()
    reasons = [f"{count:,} {reason} (first at {half.first_skipped[reason]})" for reason, count in half.skipped.items()]
    return (
        f"{kept + skipped:,} rows read, {kept:,} kept, {skipped:,} skipped" + ": " * bool(skipped) + "; ".join(reasons)
    )


def file_report(path: Path, rows: Rows) -> Iterator[str]:
    counts = np.bincount(rows.y, minlength=len(rows.labels))
    yield f"{path}: {len(rows.y):,} rows, {np.count_nonzero(counts):,} classes"
    width = max(len(labels.as_word(label)) for label in rows.labels)
    for label, count in zip(rows.labels, counts.tolist(), strict=True):
        if count:
            yield f"  {labels.as_word(label):<{min(width, 50)}} {count:>9,} {count / len(rows.y):>7.1%}"
    first = first_copies(rows.texts)
    if repeats := np.count_nonzero(first != np.arange(len(first))):
        conflicts = len(np.unique(first[rows.y != rows.y[first]]))
        yield f"  rows that repeat a text: {repeats:,}; texts with conflicting labels: {conflicts:,}"


# Writing


def same_rows(old: Path, new: Path) -> bool:
    """Another seed changes the order of the lines, not the corpus."""

    def fingerprint(path: Path) -> int:
        with open(path, "rb") as file:
            return sum(map(hash, file))

    return old.is_file() and old.stat().st_size == new.stat().st_size and fingerprint(old) == fingerprint(new)


def set_aside(path: Path) -> None:
    names = (path.with_suffix(f".old{number}.txt") for number in itertools.count(1))
    free = next(name for name in names if not name.exists() and not name.is_symlink())
    path.rename(free)
    note(printable(f"moved {path}, which belongs to the earlier corpus, to {free}"))


def write_corpus(folder: Path, train: Rows, test: Rows | None, choices: corpus.Choices, seed: int) -> None:
    """Write both files in full, then swap them in an order that never pairs one corpus with another's test.txt."""
    train_path, test_path = folder / "sentiment.txt", folder / "test.txt"

    def stage(stack: contextlib.ExitStack, path: Path, rows: Rows) -> Path:
        temporary = stack.enter_context(files.staged(path))
        with open(temporary, "wb") as file:
            file.writelines(shuffled_lines(rows, seed))
        return temporary

    with contextlib.ExitStack() as test_swap, contextlib.ExitStack() as train_swap:
        new_test = stage(test_swap, test_path, test) if test else None
        new_train = stage(train_swap, train_path, train)
        with files.locked(folder):
            if test_path.exists():
                is_current = same_rows(test_path, new_test) if new_test else same_rows(train_path, new_train)
                if not is_current:
                    set_aside(test_path)
            corpus.write_choices(train_path, choices)
            train_swap.close()
            test_swap.close()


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


def find_halves(params: Params, is_test_file: bool) -> tuple[list[Group], list[Group]]:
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


def read_halves(params: Params) -> list[Half]:
    """The training half, then the test half if there is one; or just the file that --out asks for."""
    is_test_file = params.out is not None and layout.is_test_name(params.out.name)
    rules = rules_of(params)
    train, test = find_halves(params, is_test_file)
    halves = [read_half(groups, rules, params) for groups in (train, test) if groups]
    merge_spellings(halves)
    for half, groups in zip(halves, (train, test), strict=False):
        if not half.classes:
            raise KnockError(f"{groups[0].files[0].name}: no row has a text and a label; {reading_report(half)}")
    counts = halves[0].counts()
    for rule in rules:
        if not rule.is_used and not is_test_file:
            raise KnockError(f"{rule.flag} matches no row's label; there are {labels.listed(counts)}")
    if not is_test_file or len(counts) > labels.MAX_CLASSES:
        labels.check_classes(counts, halves[0].first_line.__getitem__)
    if test and (unseen := {label: n for label, n in halves[1].counts().items() if label not in counts}):
        if len(unseen) == len(halves[1].classes):
            raise KnockError(
                f"{test[0].files[0].name}: none of its labels, {labels.listed(unseen)}, is a training label; "
                "give --label-column, or only the training file"
            )
        note(printable(f"test labels that no training row has: {labels.listed(unseen)}"))
    return halves


def run(params: Params) -> None:
    cli.show_settings(params)
    check_flags(params)
    halves = read_halves(params)
    choices = corpus.Choices(positive_class(params.positive, halves[0].counts()), params.text_column)
    parts = [Rows.of(half.classes) for half in halves]
    if params.test_fraction is not None:
        parts = list(split(parts[0], params.test_fraction, params.seed))
    if params.out is None:
        write_corpus(params.dir, parts[0], parts[1] if parts[1:] else None, choices, params.seed)
    else:
        with streams.writing(params.out) as file:
            file.writelines(shuffled_lines(parts[0], params.seed))
        if params.out.name == "sentiment.txt":
            corpus.write_choices(params.out, choices)
    report = [what + reading_report(half) for what, half in zip(("", "test half: "), halves, strict=False)]
    for rows, name in zip(parts, OUTPUT_NAMES, strict=False):
        report += file_report(params.out or params.dir / name, rows)
    for line in report:
        print(printable(line), file=sys.stderr if params.out == streams.STANDARD_STREAM else sys.stdout)


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
