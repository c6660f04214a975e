"""The folder that the steps share: which step owns each file, and how one is replaced without losing anyone's work.

A step replaces only what it wrote itself. A link, or a file edited or made by hand, first moves to a free name.
"""

import contextlib
import itertools
import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from knocklib.base import files
from knocklib.base.messages import KnockError, note

MODEL = "theta.npy"
OWNERS = {
    "sentiment.txt": 70,
    "sentiment.json": 70,
    "test.txt": 70,
    "stopwords.txt": 71,
    "features.txt": 72,
    "features.json": 72,
    "cache.npy": 72,
    MODEL: 73,
    "theta.npy.json": 73,
    "result.txt": 76,
    "result.json": 76,
    "result.npy": 76,
}
# How a step knows its own work again. These files have their digest in a companion,
# under that key. All the others have theirs in RECORD.
COMPANIONS = {"features.txt": ("features.json", "features"), "result.txt": ("result.json", "result_digest")}
RECORD = ".written.json"
NEVER_BY_HAND = {"features.json", "cache.npy", "theta.npy.json", "result.json", "result.npy"}


def check_output(output: Path, folder: Path, step: int | None = None, inputs: Iterable[Path | None] = ()) -> None:
    """Before the work is done, refuse an output flag that names a folder, an input or another step's file."""
    files.refuse_to_overwrite(output, filter(None, inputs))
    if output.is_dir():
        raise KnockError(f"{output} is a folder; give the name of a file")
    for name, owner in OWNERS.items():
        is_named = any(path.name == name and is_shared(path, folder) for path in (output, _resolved(output)))
        if owner != step and (is_named or _is_same_file(output, folder / name)):
            raise KnockError(f"{output} is step {owner}'s {name}, one of the steps' inputs; choose another output")


def is_shared(path: Path, folder: Path) -> bool:
    """Whether a path names one of the steps' files: in `folder`, or in another where they have been at work."""
    is_theirs = (path.parent / RECORD).exists() or (path.parent / "features.json").exists()
    return path.name in OWNERS and (is_theirs or _resolved(path.parent) == _resolved(folder))


@contextlib.contextmanager
def replacing(path: Path, folder: Path) -> Iterator[BinaryIO]:
    """`files.replacing` for a path that the user may have chosen, with the care of `write` if it is a step's file."""
    if is_shared(path, folder):
        with staged(path.parent, [path.name]) as temporaries, open(temporaries[path.name], "wb") as file:
            yield file
    else:
        with files.replacing(path) as file:
            yield file


def write(folder: Path, contents: Mapping[str, bytes | Iterable[bytes] | None], outdated: Collection[str] = ()) -> None:
    """Replace a file, and after it any that belong with it. None removes a file; the `outdated` move to free names."""
    given = {name: content for name, content in contents.items() if content is not None}
    with staged(folder, list(given), contents.keys() - given.keys(), outdated) as temporaries:
        for name, content in given.items():
            with open(temporaries[name], "wb") as file:
                file.writelines([content] if isinstance(content, bytes) else content)


@contextlib.contextmanager
def staged(
    folder: Path, names: list[str], removed: Collection[str] = (), outdated: Collection[str] = ()
) -> Iterator[dict[str, Path]]:
    """Yield a temporary path for each name, and swap them all in if the block ends without an error.

    A kill may leave the later files missing, but never beside a first file that they do not belong with.
    """
    with contextlib.ExitStack() as lock, contextlib.ExitStack() as swaps:  # they end last to first

        def stage(name: str) -> Path:
            return swaps.enter_context(files.staged(folder / name, through_link=False))

        recorded = [name for name in names if name not in {*COMPANIONS, *NEVER_BY_HAND}]
        new_record = stage(RECORD) if recorded else None
        temporaries = {name: stage(name) for name in reversed(names)}
        yield temporaries
        lock.enter_context(files.locked(folder))
        if new_record:
            digests = {name: files.digest_of_file(temporaries[name]) for name in recorded}
            new_record.write_text(json.dumps(_facts(folder / RECORD) | digests, indent=1, sort_keys=True))
        for name in outdated:
            _move_aside(folder / name, "belongs to the earlier corpus")
        for name in [*names, *removed]:
            if _would_be_lost(folder / name, temporaries.get(name)):
                _move_aside(folder / name, "is not as this step last wrote it")
        for name in [*names[1:], *removed]:
            (folder / name).unlink(missing_ok=True)


def is_as_written(path: Path) -> bool:
    """Whether a file is just as its step last wrote it."""
    if path.is_symlink() or not path.is_file():
        return False
    record, key = COMPANIONS.get(path.name, (RECORD, path.name))
    return _facts(path.parent / record).get(key) == files.digest_of_file(path)


def _would_be_lost(path: Path, successor: Path | None) -> bool:
    if not os.path.lexists(path) or path.name in NEVER_BY_HAND or is_as_written(path):
        return False
    if successor is None or path.is_symlink() or not path.is_file():
        return True
    return files.digest_of_file(path) != files.digest_of_file(successor)


def _move_aside(path: Path, reason: str) -> None:
    free = next(name for name in _spare_names(path) if not os.path.lexists(name))
    os.replace(path, free)
    note(f"note: {path} {reason}, so it is kept as {free}")


def _spare_names(path: Path) -> Iterator[Path]:
    """features.edited.txt, features.edited2.txt and so on; but test.old1.txt, since it need not have been edited."""
    for number in itertools.count(1):
        mark = "edited" if number == 1 else f"edited{number}"
        yield path.with_stem(f"test.old{number}" if path.name == "test.txt" else f"{path.stem}.{mark}")


def _facts(path: Path) -> dict[str, Any]:
    """A JSON object. One that is missing or damaged vouches for nothing."""
    with contextlib.suppress(OSError, ValueError, TypeError, RecursionError):
        return dict(json.loads(path.read_bytes()))
    return {}


def _resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _is_same_file(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and one.samefile(other)
