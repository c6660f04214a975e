"""From bytes to lines and back: stdin and stdout, compression, the encoding, and the limits on size."""

import contextlib
import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import IO, Any

from knocklib.base import files
from knocklib.base.messages import KnockError
from knocklib.formats.corpus import MAX_LINE_BYTES
from knocklib.sources import extra

STANDARD_STREAM = Path("-")
START_BYTES = 512  # enough to tell a file's kind
BUFFER_BYTES = 1 << 16
# Real text shrinks about threefold, and a table of repeated cells perhaps fiftyfold. Small files may do as they like.
MAX_EXPANSION, HARMLESS_BYTES = 200, 200_000_000
PACKINGS = {  # suffix: the module, and how its files start
    ".gz": ("gzip", re.compile(rb"\x1f\x8b")),
    ".bz2": ("bz2", re.compile(rb"BZh\d(1AY&SY|\x17rE8P)")),
    ".xz": ("lzma", re.compile(rb"\xfd7zXZ\0")),
    ".zst": (extra.ZSTD, re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")),
}
IS_PACKED = re.compile(b"|".join(mark.pattern for _, mark in PACKINGS.values()))
SAVE_AS_CSV = "save it as CSV (UTF-8)"


def suffix_of(name: str) -> str:
    """The suffix that tells the format: `.csv` of `Reviews.CSV.gz`."""
    path = PurePath(name.lower())
    return PurePath(path.stem).suffix if path.suffix in PACKINGS else path.suffix


@contextlib.contextmanager
def writing(output: Path) -> Iterator[Any]:
    """Open stdout, or a file that appears only when whole and is compressed as its name says."""
    if output == STANDARD_STREAM:
        yield sys.stdout.buffer
        return
    suffix = output.suffix.lower()
    module = extra.load(PACKINGS[suffix][0], str(output)) if suffix in PACKINGS else None
    with files.replacing(output) as file:
        if module is None:
            yield file
            return
        # gzip would otherwise record the time and the temporary name, and work hard for little gain.
        with module.GzipFile("", "wb", 6, file, mtime=0) if suffix == ".gz" else module.open(file, "wb") as packed:
            yield packed


def unpacked(name: str, file: IO[bytes]) -> tuple[bytes, IO[bytes]]:
    """The first bytes of a file's content, and all of it. Compression is told by its mark, not by the name."""
    start = file.read(START_BYTES)
    for module, mark in PACKINGS.values():
        if mark.match(start):
            file = extra.load(module, name).open(_Resumed(start, file))
            with catching_damage(name):
                start = file.read(START_BYTES)
            break
    return start, io.BufferedReader(_Resumed(start, file), BUFFER_BYTES)


class _Resumed(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek. Closing it leaves the stream open."""

    def __init__(self, start: bytes, rest: Any) -> None:
        self.start, self.rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self.start.readinto(buffer) or self.rest.readinto(buffer)


def pieces(name: str, content: IO[bytes], encoding: str) -> Iterator[str]:
    """Yield lines with their ends, cut at CR and LF only. A line past the limit comes in several pieces."""
    text, number = io.TextIOWrapper(content, encoding, newline=""), 1
    with catching_damage(name):
        try:
            while piece := text.readline(MAX_LINE_BYTES + 1):
                yield piece
                number += 1
        except UnicodeError as error:
            raise _undecodable(name, number, encoding, error) from None


def whole_lines(name: str, lines: Iterator[str]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE_BYTES:
            raise too_long(name, number)
        yield line


def whole_text(name: str, file: IO[bytes], encoding: str) -> str:
    """Read a file that is one text."""
    content = file.read(BUFFER_BYTES)  # asking for the whole limit at once costs more than reading a small file
    if len(content) == BUFFER_BYTES:
        content += file.read(MAX_LINE_BYTES)
    if IS_PACKED.match(content):
        with catching_damage(name):
            content = unpacked(name, io.BytesIO(content))[1].read(MAX_LINE_BYTES + 1)
    if len(content) > MAX_LINE_BYTES:
        raise too_long(name, 1)
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise _undecodable(name, 1, encoding, error) from None


@contextlib.contextmanager
def catching_damage(name: str) -> Iterator[None]:
    """The libraries that unpack files raise errors of every kind on a damaged one."""
    try:
        yield
    except (KnockError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0][:120] or type(error).__name__
        raise KnockError(f"{name} is damaged or cut short ({cause}); get a whole copy") from None


def check_expansion(name: str, packed: int, unpacked: int, cost: int = 1) -> None:
    """`cost` is the memory that reading takes for each unpacked byte."""
    if cost * unpacked > HARMLESS_BYTES and unpacked > MAX_EXPANSION * packed:
        raise KnockError(f"{name} unpacks to over {MAX_EXPANSION} times its size; unpack it yourself, or {SAVE_AS_CSV}")


def check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise KnockError(f"--encoding {encoding} is unknown; try utf-8, cp1252, latin-1, utf-16 or gb18030") from None


def too_long(name: str, number: int) -> KnockError:
    return KnockError(f"{name}, line {number}: longer than {MAX_LINE_BYTES:,} bytes; split the text")


def _undecodable(name: str, number: int, encoding: str, error: UnicodeError) -> KnockError:
    mend = "give its encoding with --encoding, such as cp1252, utf-16 or utf-8"
    if isinstance(error, UnicodeDecodeError):
        before = error.object[: error.start].decode(error.encoding, "ignore")
        number += before.count("\n") + before.count("\r") - before.count("\r\n")
        if b"\0" in error.object:
            mend += f", or if it is binary, {SAVE_AS_CSV}"
    return KnockError(f"{name}, line {number}: not {encoding.upper()} text; {mend}")
