"""Tell from their names what the files of a source are: classes, a training and a test half, or no data."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from knocklib.base.messages import KnockError, note, printable
from knocklib.formats import labels
from knocklib.sources import streams, trees
from knocklib.sources.columns import words_in
from knocklib.sources.trees import File

TRAIN, TEST, DEV = {"train", "training"}, {"test", "testing"}, {"dev", "val", "valid", "validation", "eval", "holdout"}
HALF_IN_NAME = re.compile(rf"(^|[._ -])({'|'.join(sorted(TRAIN | TEST | DEV))})(?=$|[._ -])", re.IGNORECASE)
BESIDE_DATA = (".md", ".py", ".ipynb", ".sh", ".pdf", ".docx", ".xlsx", ".png", ".jpg", ".zip", *trees.TAR_SUFFIXES)
FORMAT_IN_NAME = re.compile(r"(\.(txt|text|csv|tsv|json|jsonl|ndjson))?(\.gz)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Group:
    """Files that are read alike: those of one class's folder, or those that lie side by side."""

    files: list[File]
    folder_label: str | None = None
    is_test: bool = False


def groups_in(sources: Sequence[Path]) -> list[Group]:
    """One folder or archive may hold two halves. Several sources are joined, like the contents of one folder."""
    loose, folders = [], []
    for source in sources:
        if source == streams.STANDARD_STREAM:
            loose.append(File((), "stdin"))
        elif not source.exists():
            raise KnockError(f"{source}: no such file or folder; a source is a path, -, sample, polarity or imdb")
        elif not trees.is_tree(source):
            loose.append(File((trees.as_text(source.name),), str(source)))
        elif files := trees.files_in(source):
            folders.append((source, files))
        else:
            raise KnockError(f"{source} holds no data files")
    if len(sources) == 1 and folders:
        return list(_groups(folders[0][1]))
    groups = [Group(loose)] if loose else []
    for source, files in folders:
        is_class = source.is_dir() and not loose and not _is_corpus(files) and all(len(f.parts) == 1 for f in files)
        label = trees.as_text(os.path.basename(os.path.abspath(source)))
        groups += [Group(files, label)] if is_class else _groups(files)
    return groups


def is_test_name(name: str) -> bool:
    return _says(name, TEST | DEV)


def class_names(files: list[File]) -> list[str]:
    """What tells the names apart: `reviews.pos` and `reviews.neg` give `pos` and `neg`."""
    stems = [FORMAT_IN_NAME.sub("", file.parts[-1], 1) for file in files]
    names = [(HALF_IN_NAME.sub("", stem).strip("._ -") or stem).split(".") for stem in stems]
    for end in (-1, 0):
        while all(len(name) > 1 and name[end] == names[0][end] for name in names):
            for name in names:
                del name[end]
    return [".".join(name) for name in names]


def are_sentiments(names: Sequence[str]) -> bool:
    return len(set(names)) > 1 and all(_says(name, labels.USUAL_WORDS) for name in names)


def _groups(files: list[File]) -> Iterator[Group]:
    entries = _entries(files)
    if halves := _halves(list(entries)):
        _say_left_out([name for name in entries if name not in halves[0] + halves[1]])
        for names, is_test in zip(halves, (False, True), strict=True):
            half = [file for file in files if file.parts[0] in names]
            yield from (replace(group, is_test=is_test) for group in _unsplit_groups(half))
    else:
        yield from _unsplit_groups(files)


def _unsplit_groups(files: list[File]) -> Iterator[Group]:
    loose = [file for file in files if len(file.parts) == 1]
    beside = [file.parts[0] for file in loose if file.name.lower().endswith(BESIDE_DATA)]
    folders = {name: inside for name, inside in _entries(files).items() if inside}
    if loose and len(folders) < 2 and not any(map(_is_corpus, folders.values())):
        beside = beside if len(beside) < len(loose) else []
        _say_left_out(beside + list(folders))
        yield Group([file for file in loose if file.parts[0] not in beside])
        return
    _say_left_out([file.parts[0] for file in loose])
    for name, inside in folders.items():
        yield from _groups(inside) if len(folders) == 1 or _is_corpus(inside) else [Group(inside, name)]


def _entries(files: list[File]) -> dict[str, list[File]]:
    """A folder's own files and subfolders, each with the files inside it."""
    entries: dict[str, list[File]] = defaultdict(list)
    for parts, name, content in files:
        inside = entries[parts[0]]
        if len(parts) > 1:
            inside.append(File(parts[1:], name, content))
    return entries


def _halves(names: list[str]) -> tuple[list[str], list[str]] | None:
    if len(names) > 100:  # documents, two of which happen to have such names
        return None
    train = [name for name in names if _says(name, TRAIN) and not _says(name, TEST)]
    others = [name for name in names if name not in train]
    test = [name for name in others if _says(name, TEST)] or [name for name in others if _says(name, DEV)]
    return (train, test) if train and test else None


def _is_corpus(files: list[File]) -> bool:
    """Whether a folder holds classes or halves of its own, and so is no class."""
    names = sorted({file.parts[0] for file in files})
    if _halves(names):
        return True
    subfolders = sorted({file.parts[0] for file in files if len(file.parts) > 1})
    kinds = {word for name in subfolders or names[:4] for word in words_in(name) if word in labels.SENTIMENT_WORDS}
    return len(kinds) > 1 and len(subfolders or names) <= 3


def _says(name: str, words: set[str]) -> bool:
    return not words.isdisjoint(words_in(name))


def _say_left_out(names: list[str]) -> None:
    if names:
        note(printable(f"left out: {', '.join(names[:6])}" + (f" and {len(names) - 6:,} more" if names[6:] else "")))
