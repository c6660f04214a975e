"""From bytes to lines: stdin and stdout, gzip, the encoding, and the limit on a line's length."""

import contextlib
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from knocklib.base import files
from knocklib.base.messages import KnockError
from knocklib.formats.corpus import MAX_LINE_BYTES

STANDARD_STREAM = Path("-")
SMALL_FILE = 1 << 16
GZIP = b"\x1f\x8b"
GZIP_ERRORS = (gzip.BadGzipFile, EOFError, zlib.error)
SAVE_AS_CSV = "save it as CSV (UTF-8)"
NOT_TEXT = {
    b"PK\x03\x04": f"an Excel workbook or another zip file; {SAVE_AS_CSV}, or unpack it",
    b"\xd0\xcf\x11\xe0": f"an Excel workbook or another Office file; {SAVE_AS_CSV}",
    b"PAR1\x15": f"a Parquet file; {SAVE_AS_CSV}",
    b"SQLite format 3\0": f"a database; {SAVE_AS_CSV}",
    b"%PDF-": f"a PDF file; {SAVE_AS_CSV}",
    b"{\\rtf": f"rich text; {SAVE_AS_CSV}, or as plain text",
    b"<?xml ": f"XML; {SAVE_AS_CSV}",
    b"\xfd7zXZ\0": "packed with xz; unpack it",
    b"BZh91AY": "packed with bzip2; unpack it",
}


def name_of(source: Path) -> str:
    return "stdin" if source == STANDARD_STREAM else str(source)


def reading(source: Path) -> contextlib.AbstractContextManager[IO[bytes]]:
    return contextlib.nullcontext(sys.stdin.buffer) if source == STANDARD_STREAM else open(source, "rb")


@contextlib.contextmanager
def writing(output: Path) -> Iterator[Any]:
    """Open stdout, or a file that appears only when whole; a `.gz` name is compressed."""
    if output == STANDARD_STREAM:
        yield sys.stdout.buffer
        return
    with files.replacing(output) as file:
        if output.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                yield packed
        else:
            yield file


def refuse_to_overwrite(output: Path, sources: list[Path]) -> None:
    if output != STANDARD_STREAM:
        files.refuse_to_overwrite(output, [Path("/dev/stdin") if each == STANDARD_STREAM else each for each in sources])


def check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise KnockError(f"--encoding {encoding} is unknown; try utf-8, cp1252, latin-1, utf-16 or gb18030") from None


def pieces(name: str, file: IO[bytes], encoding: str) -> Iterator[str]:
    """Yield lines with their ends, cut at CR and LF only. A line past the limit comes in several pieces."""
    number = 0
    try:
        text = io.TextIOWrapper(_unpacked(name, file), encoding, newline="")
        while piece := text.readline(MAX_LINE_BYTES + 1):
            number += 1
            yield piece
    except UnicodeError as error:
        raise _undecodable(name, number, encoding, error) from None
    except GZIP_ERRORS as error:
        raise _damaged(name, error) from None


def whole_lines(name: str, lines: Iterator[str]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE_BYTES:
            raise too_long(name, number)
        yield line


def whole_text(name: str, file: IO[bytes], encoding: str) -> str:
    """Read a file that is one text."""
    content = file.read(SMALL_FILE)  # asking for the whole limit at once costs more than reading a small file
    if len(content) == SMALL_FILE:
        content += file.read(MAX_LINE_BYTES)
    if content.startswith(GZIP):
        content = _unpacked_start(name, content)
    _refuse_binary(name, content)
    if len(content) > MAX_LINE_BYTES:
        raise too_long(name, 1)
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise _undecodable(name, 0, encoding, error) from None


def too_long(name: str, number: int) -> KnockError:
    return KnockError(f"{name}, line {number}: longer than {MAX_LINE_BYTES:,} bytes; split the text")


def refuse_nuls(name: str, start: str) -> None:
    """UTF-16 and some binary files decode without an error, into text that is half NULs."""
    if start.count("\0") > 0.4 * len(start):
        raise KnockError(f"{name}, line 1: not text; give --encoding utf-16-le, or if it is binary, {SAVE_AS_CSV}")


class _Resumed(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek. Closing it leaves the stream open."""

    def __init__(self, start: bytes, rest: Any) -> None:
        self.start, self.rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self.start.readinto(buffer) or self.rest.readinto(buffer)


def _unpacked(name: str, file: Any) -> IO[bytes]:
    start = file.read(32)
    if start.startswith(GZIP):
        file = gzip.GzipFile(fileobj=io.BufferedReader(_Resumed(start, file)))
        start = file.read(32)
    _refuse_binary(name, start)
    return io.BufferedReader(_Resumed(start, file), 1 << 18)


def _unpacked_start(name: str, content: bytes) -> bytes:
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_LINE_BYTES + 1)
    except GZIP_ERRORS as error:
        raise _damaged(name, error) from None


def _refuse_binary(name: str, start: bytes) -> None:
    if start.startswith(tuple(NOT_TEXT)):
        raise KnockError(f"{name} is " + next(kind for magic, kind in NOT_TEXT.items() if start.startswith(magic)))


def _damaged(name: str, error: Exception) -> KnockError:
    return KnockError(f"{name}: the gzip data is damaged or cut short ({error}); get a whole copy")


def _undecodable(name: str, lines_read: int, encoding: str, error: UnicodeError) -> KnockError:
    number, mend = lines_read + 1, "give its encoding with --encoding, such as cp1252, utf-16 or utf-8"
    if isinstance(error, UnicodeDecodeError):
        before = error.object[: error.start].decode(error.encoding, "ignore")
        number += before.count("\n") + before.count("\r") - before.count("\r\n")
        if b"\0" in error.object:
            mend += f", or if it is binary, {SAVE_AS_CSV}"
    return KnockError(f"{name}, line {number}: not {encoding.upper()} text; {mend}")
