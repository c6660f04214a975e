"""Fetch the two movie-review corpora from their authors, once."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from knocklib.base import files
from knocklib.base.messages import KnockError, note, progress

TIMEOUT_SECONDS = 30
BLOCK = 1 << 16


@dataclass(frozen=True)
class Archive:
    url: str
    size: int
    sha256: str


ARCHIVES = {
    "polarity": Archive(
        "https://www.cs.cornell.edu/people/pabo/movie-review-data/rt-polaritydata.tar.gz",
        487_770,
        "a05befe52aafda71d458d188a1c54506a998b1308613ba76bbda2e5029409ce9",
    ),
    "imdb": Archive(
        "https://ai.stanford.edu/~amaas/data/sentiment/aclImdb_v1.tar.gz",
        84_125_825,
        "c40f74a18d3b61f90feba1e17730e0d38e8b97c05fde7008942e91923d1658fe",
    ),
}


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sentiment-knocks"


def fetch(archive: Archive) -> Path:
    """Return the path of a checked copy, downloading it if there is none."""
    path = cache_folder() / archive.url.rpartition("/")[2]
    if path.is_file() and _sha256(path) == archive.sha256:
        return path
    note(f"downloading {archive.url} ({archive.size / 1e6:.1f} MB) to {path}")
    with files.staged(path) as temporary:
        fault = _download(archive, temporary)
        if fault is None and _sha256(temporary) != archive.sha256:
            fault = "its SHA-256 is not the published one"
        if fault is not None:
            raise KnockError(
                f"cannot download {archive.url}: {fault}; get it another way and give its path as the source, "
                f"as in `knock70_build_data.py {path.name}` or `make SOURCE={path.name}`"
            )
    return path


def _download(archive: Archive, path: Path) -> str | None:
    """Return what went wrong, if anything did."""
    import http.client  # slow to import, and seldom needed
    import urllib.request

    size = 0
    try:
        with urllib.request.urlopen(archive.url, timeout=TIMEOUT_SECONDS) as response, open(path, "wb") as file:
            for block in progress(iter(lambda: response.read(BLOCK), b""), "downloading", archive.size // BLOCK + 1):
                if (size := size + len(block)) > archive.size:
                    return f"it is longer than the published {archive.size:,} bytes"
                file.write(block)
    except (OSError, http.client.HTTPException) as error:
        return str(error)
    return None if size == archive.size else f"it ended after {size:,} of {archive.size:,} bytes"


def _sha256(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
