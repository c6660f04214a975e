"""What a step says beside its results: errors, notes and progress, all on stderr."""

import contextlib
import contextvars
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

ERASE_LINE = "\r\x1b[K"
SECONDS_BETWEEN_UPDATES = 0.3


class KnockError(Exception):
    """An expected failure. Its message is one line that names the file, the line and the mend."""


_is_silent = contextvars.ContextVar("is_silent", default=False)


@contextlib.contextmanager
def silenced(silent: bool = True) -> Iterator[None]:
    """Drop the notes and progress of this thread, while the block lasts."""
    token = _is_silent.set(silent)
    try:
        yield
    finally:
        _is_silent.reset(token)


def note(message: str) -> None:
    """Say one line. It may quote users' text as it is."""
    if not _is_silent.get():
        print(ERASE_LINE + printable(message) if sys.stderr.isatty() else printable(message), file=sys.stderr)


def printable(text: str) -> str:
    """Escape control characters, so that users' text cannot break a line or drive the terminal."""
    if text.isprintable():
        return text
    return "".join(ascii(char)[1:-1] if _is_control(char) else char for char in text)


def _is_control(char: str) -> bool:
    return char < " " or "\x7f" <= char <= "\x9f" or char in "\u2028\u2029"


def progress(items: Iterable[Item], what: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, counting them on a terminal once the work proves slow."""
    if _is_silent.get() or not sys.stderr.isatty():
        yield from items
        return
    last_update = time.monotonic()
    try:
        for done, item in enumerate(items):
            if time.monotonic() - last_update > SECONDS_BETWEEN_UPDATES:
                count = f"{min(done / total, 0.99):.0%}" if total else f"{done:,}"
                print(f"{ERASE_LINE}{what}: {count}\r", end="", file=sys.stderr, flush=True)
                last_update = time.monotonic()
            yield item
    finally:
        print(ERASE_LINE, end="", file=sys.stderr, flush=True)
