"""Read lines from stdin in batches: large ones when input is plentiful, single lines when someone is waiting."""

import codecs
import io
import queue
import sys
import threading
from collections.abc import Iterator

from knocklib.base.messages import KnockError, note
from knocklib.formats.corpus import MAX_LINE_BYTES
from knocklib.sources.streams import check_encoding

PROMPT = "text> "
BAD_BYTES = "\udcff"  # marks where decoding failed, so that the lines before it are still answered
CHUNK_BYTES = 1 << 16
CHUNKS_PER_BATCH = 60
MOST_LINES = 32_768  # short lines must not make a batch's answers large


def batches(encoding: str) -> Iterator[list[bytes]]:
    """The lines that have arrived so far, as UTF-8 without their line ends. A terminal gets a prompt before each."""
    if not sys.stdin.isatty():
        yield from _batches(encoding)
        return
    note(f"Type a text and press Enter. {'Ctrl-Z and Enter' if sys.platform == 'win32' else 'Ctrl-D'} ends.")
    print(PROMPT, end="", file=sys.stderr, flush=True)
    for batch in _batches(encoding):
        yield batch
        print(PROMPT, end="", file=sys.stderr, flush=True)
    print(file=sys.stderr)


def _batches(encoding: str) -> Iterator[list[bytes]]:
    check_encoding(encoding)
    codecs.register_error("mark", lambda error: (BAD_BYTES, getattr(error, "end", 0)))
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("mark"), translate=True)
    unfinished, count = b"", 0
    for chunk in _arrivals():
        try:
            text, fault, _ = decoder.decode(chunk, final=not chunk).partition(BAD_BYTES)
            *lines, unfinished = (unfinished + text.encode()).split(b"\n")
        except UnicodeError:  # such as UTF-16 without its byte-order mark
            lines, fault = [], BAD_BYTES
        if len(unfinished) > MAX_LINE_BYTES:
            raise KnockError(f"stdin, line {count + len(lines) + 1}: over {MAX_LINE_BYTES:,} bytes; split the text")
        if unfinished and not chunk and not fault:
            lines.append(unfinished)
        if lines and not count:
            lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
        count += len(lines)
        for start in range(0, len(lines), MOST_LINES):
            yield lines[start : start + MOST_LINES]
        if fault:
            raise KnockError(f"stdin, line {count + 1}: not {encoding}; name its encoding with --encoding")


def _arrivals() -> Iterator[bytes]:
    """All that is ready each time, then b"". A thread keeps reading while the last batch is worked on."""
    ready: queue.Queue[bytes | OSError] = queue.Queue(CHUNKS_PER_BATCH)

    # Not the buffered stream, whose lock a waiting thread would hold as Python exits. On a Windows console the raw
    # one still gives UTF-8, and ends at Ctrl-Z.
    raw = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)

    def read() -> None:
        try:
            while chunk := raw.read(CHUNK_BYTES):
                ready.put(chunk)
            ready.put(b"")
        except OSError as error:
            ready.put(error)

    threading.Thread(target=read, daemon=True).start()
    chunks: list[bytes] = []
    while chunk := ready.get():
        if isinstance(chunk, OSError):
            raise chunk
        chunks.append(chunk)
        if ready.empty() or len(chunks) == CHUNKS_PER_BATCH:
            yield b"".join(chunks)
            chunks = []
    if chunks:
        yield b"".join(chunks)
    yield b""
