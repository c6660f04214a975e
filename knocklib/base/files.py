"""Write files so that a failed, killed or concurrent run never leaves a half-made one."""

import contextlib
import hashlib
import os
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from knocklib.base import parallel
from knocklib.base.messages import KnockError

ABANDONED_AFTER_SECONDS = 3600
DIGEST_PART = 1 << 22


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that takes the place of `path` if the block ends without an error."""
    if path.exists() and not path.is_file():  # a device or a pipe must not be renamed over
        with open(path, "wb") as file:
            yield file
        return
    with staged(path) as temporary, open(temporary, "wb") as file:
        yield file


@contextlib.contextmanager
def staged(path: Path, through_link: bool = True) -> Iterator[Path]:
    """Like `replacing`, but yield the temporary name. The new file gets the permissions of the one that it replaces."""
    target = Path(os.path.realpath(path)) if through_link else path
    target.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(target)
    temporary = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        temporary.touch()
        mode = (target if target.is_file() else temporary).stat().st_mode
        _set_mode(temporary, mode | stat.S_IWUSR)  # a private file is private while it is written, too
        yield temporary
        _set_mode(temporary, mode)
        os.replace(temporary, target)
    except OSError as error:
        if error.filename not in (None, str(temporary)):
            raise
        raise KnockError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        temporary.unlink(missing_ok=True)


def _set_mode(path: Path, mode: int) -> None:
    if path.stat().st_mode != mode:  # a file system without permissions may refuse the call
        path.chmod(mode)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def _remove_abandoned(target: Path) -> None:
    """A run that was killed outright could not remove its own temporary file."""
    for other in target.parent.glob(".*.tmp"):
        with contextlib.suppress(OSError):
            is_ours = other.name.rsplit(".", 2)[0] == f".{target.name}"
            if is_ours and time.time() - other.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                other.unlink()


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out while files that belong together are swapped or read. Not re-entrant."""
    if sys.platform == "win32":
        import msvcrt

        with open(folder / ".lock", "wb") as file:
            msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
            yield
    else:
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        try:
            with contextlib.suppress(OSError):  # some network file systems have no locks
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def read_output_of(step: str, path: Path) -> bytes:
    """Read a file that an earlier step makes; if it is missing or empty, name that step."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        raise KnockError(f"{path} is missing; run {step}") from None
    if not content or content.isspace():
        raise KnockError(f"{path} is empty; run {step}")
    return content


def refuse_to_overwrite(output: Path, inputs: Iterable[Path]) -> None:
    for source in inputs:
        if output.exists() and source.exists() and output.samefile(source):
            raise KnockError(f"{output} is one of this step's inputs; choose another output")


def digest(*contents: bytes | memoryview) -> str:
    """A fingerprint of the contents: the SHA-256 of the SHA-256s of their parts, which all cores can share."""
    views = [memoryview(content) for content in contents]
    parts = [view[start : start + DIGEST_PART] for view in views for start in range(0, len(view), DIGEST_PART)]
    hashes = parallel.each(_sha256, parts) if len(parts) > len(views) else map(_sha256, parts)
    return _sha256(b"".join(hashes)).hex()


def digest_of_file(path: Path) -> str:
    """`digest` of a file's contents, without holding them."""
    with open(path, "rb") as file:
        return _sha256(b"".join(map(_sha256, iter(lambda: file.read(DIGEST_PART), b"")))).hex()


def _sha256(content: bytes | memoryview) -> bytes:
    return hashlib.sha256(content).digest()
