"""Make stdin, stdout and stderr behave alike in every locale, and whether or not anyone is at their other end."""

import errno
import io
import os
import sys
from typing import Any, TextIO

# Windows reports a closed pipe as an invalid argument.
CLOSED_PIPE = {errno.EPIPE, errno.EINVAL} if sys.platform == "win32" else {errno.EPIPE}
UTF8: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace", "newline": "\n"}


class ReaderLeft(BaseException):
    """A filter's stdout was closed. Like SystemExit, it is no error for a handler on the way to catch."""


def prepare(is_filter: bool) -> None:
    """A stream that was closed from the start becomes the null device, so that no other file takes its number."""
    sys.stdin = sys.stdin or open(os.devnull)  # noqa: SIM115
    sys.stdout = _prepared(sys.stdout, sys.__stdout__, is_filter)
    sys.stderr = _prepared(sys.stderr, sys.__stderr__, is_filter=False)


def _prepared(stream: TextIO | None, original: TextIO | None, is_filter: bool) -> TextIO:
    if stream is None:
        return open(os.devnull, "w", **UTF8)
    if stream is not original or not isinstance(stream, io.TextIOWrapper):  # the caller's own choice
        return stream
    stream.reconfigure(**UTF8)
    if stream.isatty():
        return stream
    is_prompt = stream.line_buffering or stream.write_through
    return io.TextIOWrapper(io.BufferedWriter(_Outlet(stream.fileno(), is_filter)), line_buffering=is_prompt, **UTF8)


class _Outlet(io.FileIO):
    """An output whose reader may leave."""

    def __init__(self, descriptor: int, is_filter: bool) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self.is_filter = is_filter

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            with open(os.devnull, "wb") as null:  # later writes go nowhere, and so does Python's last as it exits
                os.dup2(null.fileno(), self.fileno())
            if error.errno not in CLOSED_PIPE:
                raise
            if self.is_filter:
                raise ReaderLeft from None
            return len(data)
