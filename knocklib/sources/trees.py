"""List the files in a folder or an archive. Nothing is unpacked to disk."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from knocklib.base.messages import KnockError, progress
from knocklib.sources import streams

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_ARCHIVE_BYTES = 4_000_000_000
ZIP_NAME_IS_UTF8 = 0x800
# Hidden files, what file managers leave, documentation, Kaggle's and Hugging Face's notes, and IMDB's unlabelled part.
NO_DATA = re.compile(
    r"\..*|~\$.*|.*~|__MACOSX|__pycache__|_SUCCESS|thumbs\.db|desktop\.ini|unsup|.*\.feat|(.*[._-])?readme([._-].*)?"
    r"|(licen[cs]e|copying|changelog|citation)(\.\w+)?|sample_?submission\..*|(dataset_(infos?|dict)|state)\.json",
    re.IGNORECASE | re.DOTALL,
)


class File(NamedTuple):
    parts: tuple[str, ...]  # its path below the source; none for stdin
    name: str  # for messages; on disk, also its path
    content: bytes | None = None  # of a file in an archive
    sheet: str | None = None  # which of its tables is meant

    def open(self) -> AbstractContextManager[IO[bytes]]:
        if self.content is not None:
            return io.BytesIO(self.content)
        return open(self.name, "rb") if self.parts else nullcontext(sys.stdin.buffer)

    def size(self) -> int | None:
        """None for a pipe, which can be read only once."""
        if self.content is not None:
            return len(self.content)
        return os.path.getsize(self.name) if self.parts and os.path.isfile(self.name) else None

    def title(self) -> str:
        return f"{self.name} ({self.sheet})" if self.sheet else self.name

    def path(self) -> Path:
        return Path(self.name if self.parts else "/dev/stdin")


def is_tree(source: Path) -> bool:
    return source.is_dir() or source.name.lower().endswith(ARCHIVE_SUFFIXES)


def files_in(source: Path) -> list[File]:
    """The source itself, or the files in it that may hold data, in order of their paths."""
    if source == streams.STANDARD_STREAM:
        return [File((), "stdin")]
    if not source.exists():
        raise KnockError(f"{source}: no such file or folder")
    if not is_tree(source):
        return [File((as_text(source.name),), str(source))]
    found = _in_folder(str(source), (), frozenset()) if source.is_dir() else _in_archive(source)
    if not (files := sorted(progress(found, f"reading {source.name}"), key=lambda file: file.parts)):
        raise KnockError(f"{source} holds no data files")
    return files


def as_text(file_name: str) -> str:
    """Read a file's name as UTF-8, whatever the locale."""
    return file_name if file_name.isascii() else os.fsencode(file_name).decode(errors="backslashreplace")


def _in_folder(folder: str, parts: tuple[str, ...], ancestors: frozenset[str]) -> Iterator[File]:
    real = os.path.realpath(folder)
    if real in ancestors:  # a link that leads back up
        return
    with os.scandir(folder) as scan:
        entries = [entry for entry in scan if not NO_DATA.fullmatch(entry.name)]
    for entry in entries:
        if entry.is_dir():
            yield from _in_folder(entry.path, (*parts, as_text(entry.name)), ancestors | {real})
        elif entry.is_file():
            yield File((*parts, as_text(entry.name)), entry.path)


def _in_archive(source: Path) -> Iterator[File]:
    packed, unpacked = source.stat().st_size, 0
    with open(source, "rb") as file, streams.catching_damage(str(source)):
        for name, size, read in _in_zip(file) if source.suffix.lower() == ".zip" else _in_tar(file):
            if (unpacked := unpacked + size) > MAX_ARCHIVE_BYTES:
                raise KnockError(f"{source} holds more than {MAX_ARCHIVE_BYTES:,} bytes; unpack it and give the folder")
            streams.check_expansion(str(source), packed, unpacked)
            parts = tuple(part for part in name.split("/") if part not in ("", "."))
            if parts and not any(map(NO_DATA.fullmatch, parts)):
                yield File(parts, f"{source}/{name}", read())


def _in_zip(file: IO[bytes]) -> Iterator[tuple[str, int, Callable[[], bytes]]]:
    import zipfile

    archive = zipfile.ZipFile(file)
    for entry in archive.infolist():
        # macOS and Linux write UTF-8 names without saying so, and zipfile then takes them for cp437.
        name = entry.filename.encode("utf-8" if entry.flag_bits & ZIP_NAME_IS_UTF8 else "cp437")
        if not entry.is_dir():
            yield name.decode(errors="backslashreplace"), entry.file_size, partial(archive.read, entry)


def _in_tar(file: IO[bytes]) -> Iterator[tuple[str, int, Callable[[], bytes]]]:
    import tarfile

    with tarfile.open(fileobj=file, encoding="utf-8", errors="backslashreplace") as archive:
        for member in archive:
            if (member.isfile() or member.islnk()) and (content := archive.extractfile(member)):
                yield member.name, member.size, content.read
        while archive.fileobj.read(streams.BUFFER_BYTES):  # the checksum is at the very end
            pass
