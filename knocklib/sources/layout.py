"""Tell from their names what the files of a source are: classes, a training and a test half, or no data."""

import enum
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from knocklib.base.messages import KnockError, note
from knocklib.base.spreadsheets import words_in
from knocklib.formats import labels
from knocklib.sources import json_rows, opening, streams, trees
from knocklib.sources.table import Options
from knocklib.sources.trees import File


class Split(enum.Enum):
    """By the words that say so in a name."""

    TRAIN = ("train", "training")
    TEST = ("test", "testing")
    DEV = ("dev", "val", "valid", "validation", "eval", "holdout")


SPLIT_WORDS = [word for split in Split for word in split.value]
SPLIT_IN_NAME = re.compile(rf"(^|[._ -])({'|'.join(SPLIT_WORDS)})(?=$|[._ -])", re.IGNORECASE)
FORMAT_IN_NAME = re.compile(r"(\.(txt|text|csv|tsv|json|jsonl|ndjson|parquet|xlsx))?(\.(gz|bz2|xz|zst))?$", re.I)
BESIDE_DATA = (".md", ".py", ".ipynb", ".sh", ".pdf", ".docx", ".xlsx", ".png", ".jpg", *trees.ARCHIVE_SUFFIXES)
# In the names of parallel files, such as train_text.txt and train_labels.txt, or x_train.csv and y_train.csv.
TEXT_FILE_WORDS = {"text", "texts", "sentences", "reviews", "tweets", "data", "seq", "in", "x"}
LABEL_FILE_WORDS = {"label", "labels", "target", "targets", "y"}
MOST_OTHER_NAMES = 100  # beside more files than this, a name with `test` in it is just a document's


@dataclass(frozen=True)
class Group:
    """Files that are read alike: those of one class's folder, or those that lie side by side."""

    files: list[File]
    folder_label: str | None = None
    split: Split = Split.TRAIN


def groups_in(sources: Sequence[Path], options: Options) -> list[Group]:
    """One folder, archive or JSON object may hold splits. Several sources are joined, like a folder's contents."""
    if len(sources) == 1 and sources[0] != streams.STANDARD_STREAM:
        return list(_groups(_with_json_splits(trees.files_in(sources[0]), options)))
    loose = [file for source in sources if not trees.is_tree(source) for file in trees.files_in(source)]
    groups = [Group(loose)] if loose else []
    for source in filter(trees.is_tree, sources):
        files = trees.files_in(source)
        is_class = source.is_dir() and not loose and not _is_corpus(files) and all(len(f.parts) == 1 for f in files)
        label = trees.as_text(os.path.basename(os.path.abspath(source)))
        groups += [Group(files, label)] if is_class else _groups(files)
    return groups


def parallel_pairs(files: list[File]) -> list[tuple[File, File]]:
    """Each file of texts with the file of its labels: their names agree but for saying which they are."""
    by_rest: dict[tuple[str, ...], list[File]] = defaultdict(list)
    for file in files:
        words = words_in(FORMAT_IN_NAME.sub("", "".join(file.parts[-1:]), 1))
        by_rest[
            tuple(word for word in words if word not in TEXT_FILE_WORDS | LABEL_FILE_WORDS or words == ["y"])
        ].append(file)
    couples = [sorted(two, key=_holds_labels) for two in by_rest.values() if len(two) == 2]
    return [(texts, marks) for texts, marks in couples if _holds_labels(marks) and not _holds_labels(texts)]


def is_test_name(name: str) -> bool:
    return _says(name, Split.TEST.value + Split.DEV.value)


def class_names(files: list[File]) -> list[str]:
    """What tells the names apart: `reviews.pos` and `reviews.neg` give `pos` and `neg`."""
    stems = [FORMAT_IN_NAME.sub("", file.parts[-1], 1) for file in files]
    names = [(SPLIT_IN_NAME.sub("", stem).strip("._ -") or stem).split(".") for stem in stems]
    for end in (-1, 0):
        while all(len(name) > 1 and name[end] == names[0][end] for name in names):
            for name in names:
                del name[end]
    return [".".join(name) for name in names]


def are_sentiments(names: Sequence[str]) -> bool:
    return len(set(names)) > 1 and all(_says(name, labels.USUAL_WORDS) for name in names)


def say_left_out(names: list[str]) -> None:
    if names:
        note(f"left out: {', '.join(names[:6])}" + (f" and {len(names) - 6:,} more" if names[6:] else ""))


def _with_json_splits(files: list[File], options: Options) -> list[File]:
    """A lone JSON object with a table named `train` is like a folder with a file for each table."""
    file = files[0]
    if len(files) > 1 or streams.suffix_of(file.name) != ".json" or not file.size():
        return files
    try:
        with file.open() as stream:
            opening.open_table(file.name, stream, options, seeks_labels=True)
    except json_rows.SeveralTables as several:
        splits = [key for key in several.keys if key.casefold() in SPLIT_WORDS]
        if any(_says(key, Split.TRAIN.value) for key in splits):
            say_left_out([key for key in several.keys if key not in splits])
            return [file._replace(parts=(key,), sheet=key) for key in splits]
    except KnockError:  # it is met again when the file is read
        pass
    return files


def _groups(files: list[File]) -> Iterator[Group]:
    names = list(_entries(files))
    if not (splits := _splits(names)):
        yield from _unsplit_groups(files)
        return
    say_left_out([name for name in names if name not in splits])
    for split in Split:
        if own := [file for file in files if splits.get(file.parts[0]) is split]:
            yield from (replace(group, split=split) for group in _unsplit_groups(own))


def _unsplit_groups(files: list[File]) -> Iterator[Group]:
    loose = [file for file in files if len(file.parts) == 1]
    beside = [file.parts[0] for file in loose if file.name.lower().endswith(BESIDE_DATA)]
    folders = {name: inside for name, inside in _entries(files).items() if inside}
    if loose and len(folders) < 2 and not any(map(_is_corpus, folders.values())):
        beside = beside if len(beside) < len(loose) else []
        say_left_out(beside + list(folders))
        yield Group([file for file in loose if file.parts[0] not in beside])
        return
    say_left_out([file.parts[0] for file in loose])
    for name, inside in folders.items():
        yield from _groups(inside) if len(folders) == 1 or _is_corpus(inside) else [Group(inside, name)]


def _entries(files: list[File]) -> dict[str, list[File]]:
    """A folder's own files and subfolders, each with the files inside it."""
    entries: dict[str, list[File]] = defaultdict(list)
    for parts, name, content, sheet in files:
        inside = entries[parts[0]]
        if len(parts) > 1:
            inside.append(File(parts[1:], name, content, sheet))
    return entries


def _splits(names: list[str]) -> dict[str, Split]:
    """The split of each name that says one; nothing unless there is one to train on and one to test on."""
    found = {}
    for count, name in enumerate(names):
        if said := [split for split in (Split.TEST, Split.TRAIN, Split.DEV) if _says(name, split.value)]:
            found[name] = said[0]
        elif count - len(found) >= MOST_OTHER_NAMES:
            return {}
    return found if Split.TRAIN in found.values() and len(set(found.values())) > 1 else {}


def _is_corpus(files: list[File]) -> bool:
    """Whether a folder holds classes or halves of its own, and so is no class."""
    names = sorted({file.parts[0] for file in files})
    if _splits(names):
        return True
    subfolders = sorted({file.parts[0] for file in files if len(file.parts) > 1})
    kinds = {word for name in subfolders or names[:4] for word in words_in(name) if word in labels.SENTIMENT_WORDS}
    return len(kinds) > 1 and len(subfolders or names) <= 3


def _says(name: str, words: Collection[str]) -> bool:
    return any(word in words for word in words_in(name))


def _holds_labels(file: File) -> bool:
    return _says("".join(file.parts[-1:]), LABEL_FILE_WORDS)
