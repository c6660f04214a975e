"""The folder vectors/: what an encoder has made of each text, so that no text is encoded twice.

Each block of texts is one small file, written whole and never changed. So a run that is interrupted keeps what it had
done, several runs can share the folder, and a damaged file costs only its own texts.
"""

import contextlib
import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from knocklib.base import files
from knocklib.base.messages import KnockError, note
from knocklib.formats import bundle, corpus
from knocklib.text import encoder, network
from knocklib.text.encoder import Encoder

FOLDER = "vectors"
STEP = "knock72_features.py"
NAME_LENGTH = 16  # of a digest's hexadecimal digits


def encoder_named(folder: Path, name: str) -> Encoder:
    """`encoder.named`, without loading the network if this folder has met it before."""
    name = encoder.full_name(name)
    way = [name, network.revision_of(name), network.PROMPT, network.LAYERS, network.LONGEST_WINDOW, encoder.PROBES]
    path = folder / FOLDER / f"encoder-{_short_digest(repr(way).encode())}.npy"
    with contextlib.suppress(OSError, *bundle.DAMAGE):
        return Encoder(**bundle.read(path)[0] or {})
    found = encoder.named(name)
    bundle.write(path, dataclasses.asdict(found), [found.probes])
    return found


def of(folder: Path, chosen: Encoder, texts: Sequence[bytes]) -> np.ndarray:
    """(m, size) the texts' vectors. Those that the folder lacks are encoded, and kept."""
    ids = corpus.text_ids(texts).tolist()
    found = _kept(folder, chosen, set(ids))
    missing = {number: text for number, text in zip(ids, texts, strict=True) if number not in found}
    if missing:
        note(f"encoding {len(missing):,} texts with {chosen.name}; {len(found):,} were kept from before")
    for block, vectors in chosen.in_blocks(list(missing.values())):
        new_ids = corpus.text_ids(block)
        path = folder / FOLDER / f"{_prefix(chosen)}-{_short_digest(new_ids.tobytes())}.npy"
        bundle.write(path, {}, [vectors, new_ids])
        found.update(zip(new_ids.tolist(), vectors, strict=True))
    return np.array([found[number] for number in ids])


def read(folder: Path, chosen: Encoder, text_ids: np.ndarray) -> np.ndarray:
    """`of`, for a step that must not run the encoder."""
    ids = text_ids.tolist()
    found = _kept(folder, chosen, set(ids))
    if missing := len(set(ids)) - len(found):
        raise KnockError(f"{folder / FOLDER} lacks the vectors of {missing:,} texts; run {STEP} --recipe pretrained")
    return np.array([found[number] for number in ids])


def lend(folder: Path, borrower: Path) -> None:
    """Let the steps that run in another folder find this one's vectors."""
    (folder / FOLDER).mkdir(exist_ok=True)
    try:
        (borrower / FOLDER).symlink_to((folder / FOLDER).resolve(), target_is_directory=True)
    except OSError:  # Windows keeps links for administrators
        shutil.copytree(folder / FOLDER, borrower / FOLDER)


def _kept(folder: Path, chosen: Encoder, wanted: set[int]) -> dict[int, np.ndarray]:
    found = {}
    for path in sorted((folder / FOLDER).glob(f"{_prefix(chosen)}-*.npy")):
        with contextlib.suppress(OSError, *bundle.DAMAGE):
            _, (vectors, ids) = bundle.read(path)
            found.update({number: vectors[row] for row, number in enumerate(ids.tolist()) if number in wanted})
    return found


def _prefix(chosen: Encoder) -> str:
    return _short_digest(f"{chosen.revision} {chosen.probed}".encode())


def _short_digest(content: bytes) -> str:
    return files.digest(content)[:NAME_LENGTH]
