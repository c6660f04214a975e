"""List the files in a folder or an archive. Nothing is unpacked to disk."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, NamedTuple

from knocklib.base.messages import KnockError, progress
from knocklib.sources import streams

TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_ARCHIVE_BYTES = 4_000_000_000
# Hidden files, what file managers leave, documentation, and the unlabelled part of the IMDB corpus.
NO_DATA = re.compile(
    r"\..*|~\$.*|.*~|__MACOSX|__pycache__|thumbs\.db|desktop\.ini|unsup|.*\.feat|(.*[._-])?readme([._-].*)?"
    r"|(licen[cs]e|copying|changelog|citation)(\.\w+)?",
    re.IGNORECASE | re.DOTALL,
)


class File(NamedTuple):
    parts: tuple[str, ...]  # its path below the source
    name: str  # for messages; on disk, also its path
    content: bytes | None = None  # of a file in an archive

    def open(self) -> AbstractContextManager[IO[bytes]]:
        if self.content is not None:
            return io.BytesIO(self.content)
        return open(self.name, "rb") if self.parts else streams.reading(streams.STANDARD_STREAM)


def is_tree(source: Path) -> bool:
    return source.is_dir() or source.name.lower().endswith((*TAR_SUFFIXES, ".zip"))


def files_in(source: Path) -> list[File]:
    """The files that may hold data, in order of their paths."""
    if source.is_dir():
        return sorted(_in_folder(str(source), (), frozenset()))
    found, size = [], 0
    for file in progress(_in_archive(source), f"reading {source.name}"):
        found.append(file)
        if (size := size + len(file.content or b"")) > MAX_ARCHIVE_BYTES:
            raise _too_big(source)
    return sorted(found)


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
    import lzma
    import tarfile
    import zipfile

    damage = (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, OSError, RuntimeError, ValueError, KeyError)
    with open(source, "rb") as file:
        try:
            if source.suffix.lower() == ".zip":
                with zipfile.ZipFile(file) as zipped:
                    for entry in zipped.infolist():
                        if not entry.is_dir() and (parts := _data_parts(source, entry.filename, entry.file_size)):
                            yield File(parts, f"{source}/{entry.filename}", zipped.read(entry))
                return
            with tarfile.open(fileobj=file, encoding="utf-8", errors="backslashreplace") as archive:
                for member in archive:
                    parts = _data_parts(source, member.name, member.size)
                    if parts and (member.isfile() or member.islnk()) and (content := archive.extractfile(member)):
                        yield File(parts, f"{source}/{member.name}", content.read())
                while archive.fileobj.read(1 << 20):  # the checksum is at the very end
                    pass
        except (*damage, *streams.GZIP_ERRORS) as error:
            cause = str(error).partition("\n")[0].rstrip(":")
            raise KnockError(f"{source}: not a whole archive ({cause}); get a new copy, or unpack it") from None


def _data_parts(source: Path, name: str, size: int) -> tuple[str, ...]:
    if size > MAX_ARCHIVE_BYTES:
        raise _too_big(source)
    parts = tuple(part for part in name.split("/") if part not in ("", "."))
    return () if any(map(NO_DATA.fullmatch, parts)) else parts


def _too_big(source: Path) -> KnockError:
    return KnockError(f"{source} holds more than {MAX_ARCHIVE_BYTES:,} bytes; unpack it and give the folder")
